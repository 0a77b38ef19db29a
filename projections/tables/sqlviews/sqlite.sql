-- The two SQL views about money, with the columns that orders.sql gives them, so that one query serves both databases.
-- Renaming a table rewrites the views over it, so this runs after every swap too. Times are RFC 3339 text in UTC.

DROP VIEW IF EXISTS order_lines;
CREATE VIEW order_lines AS
SELECT printf('%s.%02x%08x%016x', s.sale_id, o.key & 255, (o.key >> 8) & 4294967295, o.nonce) AS id, s.sale_id, o.user_id,
       line.key AS item, line.value AS quantity,
       json_array('', 'held', 'confirmed', 'cancelled', 'expired', 'refunded', 'waiting', 'unserved') ->> o.status AS status,
       strftime('%Y-%m-%dT%H:%M:%S', o.created_at_us / 1000000, 'unixepoch') || printf('.%06dZ', o.created_at_us % 1000000) AS created_at,
       o.key, o.currency, coalesce(price.value, o.subtotal / o.quantity) AS unit_price,
       coalesce(price.value, o.subtotal / o.quantity) * iif(o.status = 2, line.value, 0) AS goods,
       strftime('%Y-%m-%dT%H:%M:%S', o.confirmed / 1000000, 'unixepoch') || printf('.%06dZ', o.confirmed % 1000000) AS confirmed_at
FROM order_sales AS s
JOIN (SELECT *, coalesce(confirmed_at_us, iif(status IN (2, 5) AND expires_at_us = 0, created_at_us, NULL)) AS confirmed FROM orders) AS o
    ON o.key BETWEEN s.number << 40 AND (s.number << 40) + 1099511627775
JOIN json_each(coalesce(o.lines, json_object('', o.quantity))) AS line
LEFT JOIN json_each(o.unit_prices) AS price ON price.key = line.key;

DROP VIEW IF EXISTS charges;
CREATE VIEW charges AS
SELECT s.sale_id, printf('%s.%02x%08x%016x', s.sale_id, c.key & 255, (c.key >> 8) & 4294967295, c.nonce) AS reservation_id,
       c.user_id, c.number, c.reference, c.status, c.currency, c.amount, c.amount_refunded,
       iif(c.status = 'accepted', coalesce(c.amount - coalesce(c.amount_refunded, 0), 0), 0) AS revenue, c.code,
       strftime('%Y-%m-%dT%H:%M:%S', c.paid_at_us / 1000000, 'unixepoch') || printf('.%06dZ', c.paid_at_us % 1000000) AS paid_at,
       strftime('%Y-%m-%dT%H:%M:%S', c.created_at_us / 1000000, 'unixepoch') || printf('.%06dZ', c.created_at_us % 1000000) AS created_at,
       strftime('%Y-%m-%dT%H:%M:%S', c.updated_at_us / 1000000, 'unixepoch') || printf('.%06dZ', c.updated_at_us % 1000000) AS updated_at, c.key
FROM order_sales AS s JOIN (
    SELECT key, nonce, user_id, currency, 0 AS number, coalesce(payment_reference, '') AS reference, 'accepted' AS status, amount,
           amount_refunded, NULL AS code, paid_at_us, paid_at_us AS created_at_us, charge_updated_at_us AS updated_at_us
    FROM orders WHERE charge_updated_at_us IS NOT NULL
    UNION ALL
    SELECT key, o.nonce, o.user_id, coalesce(c.other_currency, o.currency), c.number, c.reference, c.status, c.amount,
           coalesce(c.amount_refunded, iif(c.decimal_amount_refunded IS NULL AND c.refunded_in_full IS NULL, 0, NULL)),
           c.code, c.paid_at_us, c.created_at_us, c.updated_at_us
    FROM order_charges AS c JOIN orders AS o USING (key)
) AS c ON c.key >> 40 = s.number;
