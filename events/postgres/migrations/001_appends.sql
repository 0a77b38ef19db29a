-- +goose Up
-- One row for each append. number, last_id and revision are those of its last event; data is a StoredAppend.
CREATE TABLE flashsale_log.appends (
    number   bigint           CONSTRAINT appends_in_order PRIMARY KEY,
    revision bigint           NOT NULL,
    last_id  bytea            NOT NULL,
    stream   text COLLATE "C" NOT NULL,
    data     bytea            NOT NULL,
    CONSTRAINT appends_by_stream UNIQUE (stream, revision)
) WITH (toast_tuple_target = 8160);

-- Compression would run while the lock below is held.
ALTER TABLE flashsale_log.appends ALTER COLUMN data SET STORAGE EXTERNAL;

-- Writers number their events under one lock, which is released only once the commit is visible. So numbers appear
-- in order, and a follower cannot pass one that is still to come. The procedure commits by itself, so the lock never
-- waits for a client.
-- +goose StatementBegin
CREATE PROCEDURE flashsale_log.append(
    streams text[], expected_revisions bigint[], counts bigint[], last_ids bytea[], payloads bytea[],
    only_after_number bigint, only_after_id bytea,
    INOUT before_number bigint, INOUT before_id bytea, INOUT written boolean[]
) LANGUAGE plpgsql AS $$
DECLARE
    end_number bigint;
    item record;
    head bigint;
BEGIN
    -- A stricter default isolation would hide what the last holder of the lock wrote.
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = '10s';
    -- Plans are kept, and may be made while the table is empty.
    SET LOCAL enable_seqscan = off;
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    PERFORM pg_advisory_xact_lock(1718840423, 1);

    SELECT number, last_id INTO before_number, before_id FROM flashsale_log.appends ORDER BY number DESC LIMIT 1;
    before_number := coalesce(before_number, 0);
    end_number := before_number;
    written := array_fill(false, ARRAY[cardinality(streams)]);

    IF only_after_number IS NULL OR only_after_number = before_number AND (before_id IS NULL OR only_after_id = before_id) THEN
        FOR item IN
            SELECT * FROM unnest(streams, expected_revisions, counts, last_ids, payloads)
                WITH ORDINALITY AS given (stream, expected, count, last_id, data, place)
        LOOP
            SELECT revision INTO head FROM flashsale_log.appends
                WHERE stream = item.stream COLLATE "C" ORDER BY revision DESC LIMIT 1;
            CONTINUE WHEN coalesce(head, -1) <> item.expected;
            end_number := end_number + item.count;
            INSERT INTO flashsale_log.appends (number, revision, last_id, stream, data)
                VALUES (end_number, item.expected + item.count, item.last_id, item.stream, item.data);
            written[item.place] := true;
        END LOOP;
    END IF;
    COMMIT;
END
$$;
-- +goose StatementEnd
