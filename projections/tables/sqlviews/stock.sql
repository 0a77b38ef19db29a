-- See orders.sql.

CREATE OR REPLACE VIEW flashsale_views.stock AS
SELECT sale_id, total, total - held - sold AS remaining, held, sold,
       timestamptz 'epoch' + created_at_us * interval '1 microsecond' AS created_at, terms, segments,
       coalesce((line ->> 'waiting')::bigint, 0) AS waiting, coalesce((line ->> 'served')::bigint, 0) AS served,
       coalesce((line ->> 'draw_entries')::bigint, 0) AS draw_entries,
       line ->> 'seed' AS seed, (line ->> 'drawn_at')::timestamptz AS drawn_at,
       nullif(replace(terms::text, E'\\u0000', E'\\u0020')::json ->> 'currency', '') AS currency, -- No NUL, or ->> would fail.
       coalesce(revenue, 0) AS revenue, coalesce(goods, 0) AS goods, coalesce(charges_to_return, 0) AS charges_to_return
FROM flashsale_views.stock_rows
WHERE segments::text <> '[]'; -- A sale has none until its list of items is whole.

CREATE OR REPLACE VIEW flashsale_views.stock_items AS
SELECT s.sale_id, i.id AS item, i.total, i.total - i.held - i.sold AS remaining, i.held, i.sold, page.before + i.place AS place,
       coalesce(i.waiting, 0) AS waiting
FROM flashsale_views.stock_rows AS s,
     LATERAL (SELECT 0::bigint AS before, s.items
              UNION ALL SELECT 256 * p.page, p.items FROM flashsale_views.stock_pages AS p WHERE p.sale_id = s.sale_id) AS page,
     ROWS FROM (json_to_recordset(page.items) AS (id text, total bigint, held bigint, sold bigint, waiting bigint))
         WITH ORDINALITY AS i (id, total, held, sold, waiting, place)
WHERE s.segments::text <> '[]'
UNION ALL
SELECT sale_id, '', total, total - held - sold, held, sold, 1, coalesce((line ->> 'waiting')::bigint, 0)
FROM flashsale_views.stock_rows WHERE items IS NULL;
