-- stock_pages.go describes these.
CREATE TABLE stock_pages      (sale_id TEXT NOT NULL, page INTEGER NOT NULL, items TEXT, terms TEXT NOT NULL, PRIMARY KEY (sale_id, page)) STRICT;
CREATE TABLE stock_pages_next (sale_id TEXT NOT NULL, page INTEGER NOT NULL, items TEXT, terms TEXT NOT NULL, PRIMARY KEY (sale_id, page)) STRICT;
ALTER TABLE stock      ADD COLUMN last_page INTEGER;
ALTER TABLE stock_next ADD COLUMN last_page INTEGER;
