-- +goose Up
SET LOCAL lock_timeout = '300ms';

-- Queries lock a SQL view before its table, so this must too.
LOCK TABLE flashsale_views.orders, flashsale_views.stock;

-- All are null where there is nothing to say, as in every row from before.
ALTER TABLE flashsale_views.order_rows
    -- From item to quantity. Unlike jsonb, json keeps their order.
    ADD COLUMN lines            json,
    ADD COLUMN metadata         json,
    -- Set only for metadata that text cannot hold.
    ADD COLUMN metadata_bytes   bytea,
    -- What refunds took that left the buyer something.
    ADD COLUMN refunded_in_part bigint,
    -- From item to the units that were refunded without restock.
    ADD COLUMN unrestocked      json;
ALTER TABLE flashsale_views.order_rows_next
    ADD COLUMN lines            json,
    ADD COLUMN metadata         json,
    ADD COLUMN metadata_bytes   bytea,
    ADD COLUMN refunded_in_part bigint,
    ADD COLUMN unrestocked      json;

ALTER TABLE flashsale_views.stock_rows      ADD COLUMN items json;
ALTER TABLE flashsale_views.stock_rows_next ADD COLUMN items json;

CREATE OR REPLACE VIEW flashsale_views.orders AS
SELECT id, sale_id, user_id, quantity, status, reference, created_at, expires_at, key,
       coalesce(refunded_in_part, 0) + CASE status WHEN 'refunded' THEN quantity ELSE 0 END AS refunded_quantity,
       coalesce(metadata::jsonb, '{}') AS metadata
FROM flashsale_views.order_rows;

CREATE VIEW flashsale_views.order_lines AS
SELECT o.id, o.sale_id, o.user_id, line.item, line.quantity, o.status, line.unrestocked,
       line.unrestocked + CASE o.status WHEN 'confirmed' THEN line.quantity ELSE 0 END AS sold,
       o.created_at, o.key
FROM flashsale_views.order_rows AS o, LATERAL (
    SELECT part.item, sum(part.quantity)::bigint AS quantity, sum(part.unrestocked)::bigint AS unrestocked
    FROM (
        SELECT '', o.quantity, 0 WHERE o.lines IS NULL
        UNION ALL SELECT kept.key, kept.value::bigint, 0 FROM json_each_text(o.lines) AS kept
        UNION ALL SELECT gone.key, 0, gone.value::bigint FROM json_each_text(o.unrestocked) AS gone
    ) AS part (item, quantity, unrestocked)
    GROUP BY part.item
) AS line;

CREATE VIEW flashsale_views.stock_items AS
SELECT s.sale_id, i.id AS item, i.total, i.total - i.held - i.sold AS remaining, i.held, i.sold, i.place
FROM flashsale_views.stock_rows AS s,
     ROWS FROM (json_to_recordset(s.items) AS (id text, total bigint, held bigint, sold bigint))
         WITH ORDINALITY AS i (id, total, held, sold, place)
UNION ALL
SELECT sale_id, '', total, total - held - sold, held, sold, 1 FROM flashsale_views.stock_rows WHERE items IS NULL;
