-- Null unless the order entered a draw with a weight above 1.
ALTER TABLE orders      ADD COLUMN weight INTEGER;
ALTER TABLE orders_next ADD COLUMN weight INTEGER;
