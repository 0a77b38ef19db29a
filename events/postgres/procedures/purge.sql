-- Swaps rows for others with the same numbers, if the purge is in the log and the rows are as they were read. It adds
-- no number, so it needs no turn among the appends.
CREATE OR REPLACE PROCEDURE flashsale_log.replace_rows(
    purge_number bigint, purge_id bytea, old_numbers bigint[], old_ids bytea[], old_streams text[], old_sizes bigint[],
    numbers bigint[], last_ids bytea[], streams text[], revisions bigint[], payloads bytea[],
    INOUT written boolean, INOUT found_system bigint, INOUT found_timeline bigint
) LANGUAGE plpgsql AS $$
DECLARE
    deleted bigint;
BEGIN
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL enable_seqscan = off;
    SELECT system, timeline INTO found_system, found_timeline FROM flashsale_log.begin_write();
    -- Two removals can share holes, and would deadlock over them.
    PERFORM pg_advisory_xact_lock(1718840423, 3);
    written := EXISTS (SELECT FROM flashsale_log.appends WHERE number = purge_number AND last_id = purge_id);
    IF written THEN
        DELETE FROM flashsale_log.appends AS stored
            USING unnest(old_numbers, old_ids, old_streams, old_sizes) AS given (number, last_id, stream, size)
            WHERE stored.number = ANY (old_numbers) AND stored.number = given.number AND stored.last_id = given.last_id
                AND stored.stream = given.stream COLLATE "C" AND octet_length(stored.data) = given.size;
        GET DIAGNOSTICS deleted = ROW_COUNT;
        written := deleted = cardinality(old_numbers);
    END IF;
    IF written THEN
        INSERT INTO flashsale_log.appends (number, last_id, stream, revision, data)
            SELECT * FROM unnest(numbers, last_ids, streams, revisions, payloads);
        COMMIT;
    ELSE
        ROLLBACK;
    END IF;
END
$$;

-- Adds a row of one event at any revision above its stream's head, if the log ends where the caller expects.
CREATE OR REPLACE PROCEDURE flashsale_log.insert_row(
    after_number bigint, after_id bytea, given_id bytea, given_stream text, given_revision bigint, given_data bytea,
    INOUT written boolean, INOUT found_system bigint, INOUT found_timeline bigint
) LANGUAGE plpgsql AS $$
BEGIN
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL enable_seqscan = off;
    SELECT system, timeline INTO found_system, found_timeline FROM flashsale_log.begin_write();
    PERFORM pg_advisory_xact_lock(1718840423, 1);
    written := coalesce(
            (SELECT number = after_number AND last_id = after_id FROM flashsale_log.appends ORDER BY number DESC LIMIT 1),
            after_number = 0)
        AND NOT EXISTS (SELECT FROM flashsale_log.appends WHERE stream = given_stream COLLATE "C" AND revision >= given_revision);
    IF written THEN
        INSERT INTO flashsale_log.appends (number, last_id, stream, revision, data)
            VALUES (after_number + 1, given_id, given_stream, given_revision, given_data);
    END IF;
    COMMIT;
END
$$;
