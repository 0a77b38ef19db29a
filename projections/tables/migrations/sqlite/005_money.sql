-- All are null where there is nothing to say. postgres/005_money.sql describes them.
ALTER TABLE orders      ADD COLUMN currency             TEXT;
ALTER TABLE orders      ADD COLUMN subtotal             INTEGER;
ALTER TABLE orders      ADD COLUMN unit_prices          TEXT;
ALTER TABLE orders      ADD COLUMN confirmed_at_us      INTEGER;
ALTER TABLE orders      ADD COLUMN payment_reference    TEXT;
ALTER TABLE orders      ADD COLUMN amount               INTEGER;
ALTER TABLE orders      ADD COLUMN amount_refunded      INTEGER;
ALTER TABLE orders      ADD COLUMN paid_at_us           INTEGER;
ALTER TABLE orders      ADD COLUMN charge_updated_at_us INTEGER;
ALTER TABLE orders_next ADD COLUMN currency             TEXT;
ALTER TABLE orders_next ADD COLUMN subtotal             INTEGER;
ALTER TABLE orders_next ADD COLUMN unit_prices          TEXT;
ALTER TABLE orders_next ADD COLUMN confirmed_at_us      INTEGER;
ALTER TABLE orders_next ADD COLUMN payment_reference    TEXT;
ALTER TABLE orders_next ADD COLUMN amount               INTEGER;
ALTER TABLE orders_next ADD COLUMN amount_refunded      INTEGER;
ALTER TABLE orders_next ADD COLUMN paid_at_us           INTEGER;
ALTER TABLE orders_next ADD COLUMN charge_updated_at_us INTEGER;

CREATE INDEX orders_by_payment_1 ON orders (payment_reference) WHERE payment_reference <> reference;
CREATE INDEX orders_by_paid_at_1 ON orders (paid_at_us) WHERE charge_updated_at_us IS NOT NULL;
CREATE INDEX orders_by_sale_paid_at_1 ON orders (key >> 40, paid_at_us) WHERE charge_updated_at_us IS NOT NULL;
CREATE INDEX orders_by_payment_2 ON orders_next (payment_reference) WHERE payment_reference <> reference;
CREATE INDEX orders_by_paid_at_2 ON orders_next (paid_at_us) WHERE charge_updated_at_us IS NOT NULL;
CREATE INDEX orders_by_sale_paid_at_2 ON orders_next (key >> 40, paid_at_us) WHERE charge_updated_at_us IS NOT NULL;

CREATE TABLE order_charges (
    key INTEGER NOT NULL, number INTEGER NOT NULL, created_at_us INTEGER NOT NULL, updated_at_us INTEGER NOT NULL,
    status TEXT NOT NULL, reference TEXT NOT NULL, reference_bytes BLOB, amount INTEGER, amount_refunded INTEGER, paid_at_us INTEGER,
    code TEXT, decimal_amount TEXT, decimal_amount_refunded TEXT, refunded_in_full INTEGER, amount_from_refund INTEGER, other_currency TEXT,
    PRIMARY KEY (key, number)
) STRICT, WITHOUT ROWID;
CREATE INDEX order_charges_by_status_1 ON order_charges (status, created_at_us);
CREATE INDEX order_charges_by_sale_1 ON order_charges (key >> 40, status, created_at_us);
CREATE INDEX order_charges_by_reference_1 ON order_charges (reference);

CREATE TABLE order_charges_next (
    key INTEGER NOT NULL, number INTEGER NOT NULL, created_at_us INTEGER NOT NULL, updated_at_us INTEGER NOT NULL,
    status TEXT NOT NULL, reference TEXT NOT NULL, reference_bytes BLOB, amount INTEGER, amount_refunded INTEGER, paid_at_us INTEGER,
    code TEXT, decimal_amount TEXT, decimal_amount_refunded TEXT, refunded_in_full INTEGER, amount_from_refund INTEGER, other_currency TEXT,
    PRIMARY KEY (key, number)
) STRICT, WITHOUT ROWID;
CREATE INDEX order_charges_by_status_2 ON order_charges_next (status, created_at_us);
CREATE INDEX order_charges_by_sale_2 ON order_charges_next (key >> 40, status, created_at_us);
CREATE INDEX order_charges_by_reference_2 ON order_charges_next (reference);

ALTER TABLE stock      ADD COLUMN revenue           TEXT;
ALTER TABLE stock      ADD COLUMN goods             TEXT;
ALTER TABLE stock      ADD COLUMN charges_to_return INTEGER;
ALTER TABLE stock_next ADD COLUMN revenue           TEXT;
ALTER TABLE stock_next ADD COLUMN goods             TEXT;
ALTER TABLE stock_next ADD COLUMN charges_to_return INTEGER;

-- The statuses are confirmed and refunded.
ALTER TABLE checkpoints ADD COLUMN outdated INTEGER NOT NULL DEFAULT 0;
UPDATE checkpoints SET outdated = 1 WHERE name = 'orders' AND (copy = 'next'
    OR EXISTS (SELECT 1 FROM orders WHERE status IN (2, 5) AND expires_at_us <> 0)
    OR EXISTS (SELECT 1 FROM stock_totals WHERE name = 'served' AND total > 0));
INSERT INTO checkpoints (name, copy, generation, started_at_us, notice, outdated)
SELECT name, 'next', random(), unixepoch() * 1000000, 'a rebuild was started, because the rows of an earlier release lack their payments', 1
FROM checkpoints WHERE outdated AND copy = 'live' ON CONFLICT DO NOTHING;

-- A smaller index of statuses, which sqlite_statuses.go describes.
CREATE TABLE order_statuses      (status INTEGER, block INTEGER, PRIMARY KEY (status, block)) STRICT, WITHOUT ROWID;
CREATE TABLE order_statuses_next (status INTEGER, block INTEGER, PRIMARY KEY (status, block)) STRICT, WITHOUT ROWID;
INSERT OR IGNORE INTO order_statuses      SELECT status, key >> 11 FROM orders;
INSERT OR IGNORE INTO order_statuses_next SELECT status, key >> 11 FROM orders_next;
DROP INDEX IF EXISTS orders_by_status_1;
DROP INDEX IF EXISTS orders_by_status_2;
