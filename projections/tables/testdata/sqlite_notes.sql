-- +goose Up

-- The released binary inserts by position, so this column alone would stop it.
ALTER TABLE orders      ADD COLUMN note_count INTEGER NOT NULL DEFAULT 0;
ALTER TABLE orders_next ADD COLUMN note_count INTEGER NOT NULL DEFAULT 0;
CREATE INDEX IF NOT EXISTS orders_by_notes_1 ON orders (note_count) WHERE note_count > 0;
CREATE INDEX IF NOT EXISTS orders_by_notes_2 ON orders_next (note_count) WHERE note_count > 0;

CREATE TABLE order_notes      (key INTEGER PRIMARY KEY, note TEXT NOT NULL) STRICT;
CREATE TABLE order_notes_next (key INTEGER PRIMARY KEY, note TEXT NOT NULL) STRICT;
