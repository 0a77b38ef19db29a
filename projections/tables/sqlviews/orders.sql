-- What SQL users read. This runs after every migration and swap, and replaces each view in place, which keeps its grants
-- and users' views over it. Postgres allows that only if new columns go at the end.

CREATE OR REPLACE VIEW flashsale_views.orders AS
SELECT id, sale_id, user_id, quantity, status, reference, created_at, expires_at, key,
       coalesce(refunded_in_part, 0) + CASE status WHEN 'refunded' THEN quantity ELSE 0 END AS refunded_quantity,
       coalesce(metadata::jsonb, '{}') AS metadata,
       currency, subtotal,
       coalesce(timestamptz 'epoch' + confirmed_at_us * interval '1 microsecond',
                CASE WHEN status IN ('confirmed', 'refunded') AND expires_at IS NULL THEN created_at END) AS confirmed_at,
       payment_reference, amount, amount_refunded, timestamptz 'epoch' + paid_at_us * interval '1 microsecond' AS paid_at,
       coalesce(weight, 1) AS weight
FROM flashsale_views.order_rows;

CREATE OR REPLACE VIEW flashsale_views.order_lines AS
SELECT o.id, o.sale_id, o.user_id, line.item, line.quantity, o.status, line.unrestocked,
       line.unrestocked + CASE o.status WHEN 'confirmed' THEN line.quantity ELSE 0 END AS sold,
       o.created_at, o.key, o.currency, price.unit_price,
       CASE WHEN o.currency IS NULL THEN NULL WHEN o.status = 'confirmed' THEN coalesce(price.unit_price, 0) * line.quantity ELSE 0 END AS goods,
       coalesce(timestamptz 'epoch' + o.confirmed_at_us * interval '1 microsecond',
                CASE WHEN o.status IN ('confirmed', 'refunded') AND o.expires_at IS NULL THEN o.created_at END) AS confirmed_at
FROM flashsale_views.order_rows AS o, LATERAL (
    SELECT part.item, sum(part.quantity)::bigint AS quantity, sum(part.unrestocked)::bigint AS unrestocked
    FROM (
        SELECT '', o.quantity, 0 WHERE o.lines IS NULL
        UNION ALL SELECT kept.key, kept.value::bigint, 0 FROM json_each_text(o.lines) AS kept
        UNION ALL SELECT gone.key, 0, gone.value::bigint FROM json_each_text(o.unrestocked) AS gone
    ) AS part (item, quantity, unrestocked)
    GROUP BY part.item
) AS line, LATERAL (
    SELECT CASE WHEN o.lines IS NULL THEN o.subtotal / o.quantity ELSE (o.unit_prices ->> line.item)::bigint END AS unit_price
) AS price;

CREATE OR REPLACE VIEW flashsale_views.charges AS
SELECT sale_id, id AS reservation_id, user_id, number, reference, status, currency, amount, amount_refunded,
       CASE status WHEN 'accepted' THEN coalesce(amount - coalesce(amount_refunded, 0), 0) ELSE 0 END AS revenue, code,
       timestamptz 'epoch' + paid_at_us * interval '1 microsecond' AS paid_at,
       timestamptz 'epoch' + created_at_us * interval '1 microsecond' AS created_at,
       timestamptz 'epoch' + updated_at_us * interval '1 microsecond' AS updated_at, key
FROM (
    SELECT key, id, sale_id, user_id, currency, 0::bigint AS number, coalesce(payment_reference, '') AS reference,
           text 'accepted' COLLATE "C" AS status, amount, amount_refunded, NULL::text AS code,
           paid_at_us, paid_at_us AS created_at_us, charge_updated_at_us AS updated_at_us
    FROM flashsale_views.order_rows WHERE charge_updated_at_us IS NOT NULL
    UNION ALL
    SELECT key, o.id, o.sale_id, o.user_id, coalesce(c.other_currency, o.currency), c.number, c.reference, c.status, c.amount,
           coalesce(c.amount_refunded, CASE WHEN c.decimal_amount_refunded IS NULL AND c.refunded_in_full IS NULL THEN 0 END),
           c.code, c.paid_at_us, c.created_at_us, c.updated_at_us
    FROM flashsale_views.order_rows AS o JOIN flashsale_views.order_charges AS c USING (key)
) AS charge;

-- Finds a row by its reservation id, without one more index to keep up.
CREATE OR REPLACE FUNCTION flashsale_views.order_key(reservation_id text) RETURNS bigint
LANGUAGE sql STABLE STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT (number << 40) | ('x' || substr(digits, 3, 8) || substr(digits, 1, 2))::bit(40)::bigint
    FROM flashsale_views.order_sales, substring(reservation_id FROM '\.([0-9a-f]{26})$') AS digits
    WHERE sale_id = split_part(reservation_id, '.', 1)
$$;
