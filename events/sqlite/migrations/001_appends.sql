-- +goose Up
-- One row for each append. number, last_id and revision are those of its last event; data is a StoredAppend.
CREATE TABLE appends (
    number   INTEGER PRIMARY KEY,
    last_id  BLOB    NOT NULL,
    stream   TEXT    NOT NULL,
    revision INTEGER NOT NULL,
    data     BLOB    NOT NULL
) STRICT;

CREATE UNIQUE INDEX appends_by_stream ON appends (stream, revision);
