-- +goose Up

-- Null in a sale that has never had a line.
ALTER TABLE stock      ADD COLUMN line TEXT;
ALTER TABLE stock_next ADD COLUMN line TEXT;
