-- stock_pages.go describes these.
CREATE TABLE flashsale_views.stock_pages (sale_id text, page bigint, items json, terms json NOT NULL, PRIMARY KEY (sale_id, page));
CREATE TABLE flashsale_views.stock_pages_next (LIKE flashsale_views.stock_pages INCLUDING ALL);
ALTER TABLE flashsale_views.stock_rows      ADD COLUMN last_page bigint;
ALTER TABLE flashsale_views.stock_rows_next ADD COLUMN last_page bigint;
