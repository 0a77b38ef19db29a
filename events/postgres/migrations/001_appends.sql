-- One row for each append. number, last_id and revision are those of its last event; data is a StoredAppend.
CREATE TABLE flashsale_log.appends (
    number   bigint           CONSTRAINT appends_in_order PRIMARY KEY,
    revision bigint           NOT NULL,
    last_id  bytea            NOT NULL,
    stream   text COLLATE "C" NOT NULL,
    data     bytea            NOT NULL,
    CONSTRAINT appends_by_stream UNIQUE (stream, revision)
) WITH (toast_tuple_target = 8160);

-- Compression would run while an append holds the lock.
ALTER TABLE flashsale_log.appends ALTER COLUMN data SET STORAGE EXTERNAL;
