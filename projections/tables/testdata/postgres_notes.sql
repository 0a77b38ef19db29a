-- +goose Up
SET LOCAL lock_timeout = '300ms';

ALTER TABLE flashsale_views.order_rows      ADD COLUMN note_count bigint NOT NULL DEFAULT 0;
ALTER TABLE flashsale_views.order_rows_next ADD COLUMN note_count bigint NOT NULL DEFAULT 0;
CREATE INDEX ON flashsale_views.order_rows (note_count) WHERE note_count > 0;
CREATE INDEX ON flashsale_views.order_rows_next (note_count) WHERE note_count > 0;

CREATE TABLE flashsale_views.order_notes (key bigint PRIMARY KEY, note text NOT NULL);
CREATE TABLE flashsale_views.order_notes_next (LIKE flashsale_views.order_notes INCLUDING ALL);

-- The released binary's swap would leave this view on the emptied twin.
CREATE VIEW flashsale_views.noted_orders AS
SELECT id, note_count, note FROM flashsale_views.order_rows LEFT JOIN flashsale_views.order_notes USING (key);
