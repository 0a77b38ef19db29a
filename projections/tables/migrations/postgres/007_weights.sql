-- Null unless the order entered a draw with a weight above 1.
ALTER TABLE flashsale_views.order_rows      ADD COLUMN weight bigint;
ALTER TABLE flashsale_views.order_rows_next ADD COLUMN weight bigint;
