-- +goose Up
-- SQLite's own index cost each commit a page for every stream in it. This one is written later, many rows at a time.
-- A row is a run of a stream's appends: revision and number are those of the last, and earlier has the others'.
CREATE TABLE stream_index (
    stream   TEXT    NOT NULL,
    revision INTEGER NOT NULL,
    number   INTEGER NOT NULL,
    earlier  BLOB    NOT NULL,
    PRIMARY KEY (stream, revision)
) STRICT, WITHOUT ROWID;

-- stream_index has every append up to this number. The writer fills it when it opens the log.
CREATE TABLE indexed (through INTEGER NOT NULL) STRICT;
INSERT INTO indexed VALUES (0);

-- Zeroing the index would take as much free space as it has. The first purge zeroes all free pages.
PRAGMA secure_delete = 0;
DROP INDEX appends_by_stream;
PRAGMA secure_delete = 1;
