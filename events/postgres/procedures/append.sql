-- Writers number their events under one lock, which is released only once the commit is visible. So numbers appear
-- in order, and a follower cannot pass one that is still to come. The procedure commits by itself, so the lock never
-- waits for a client.
--
-- An append is written only in its epoch, right after its after_id, and if the events that it needs are in the log.
-- A system of 0 and an empty id are not checked. Appends are counted from 1: need_indexes says which has each need, and
-- stream_indexes which is the first to the same stream.
--
-- Starting a statement costs more than a row does, so no statement is run for each append.
CREATE OR REPLACE PROCEDURE flashsale_log.append(
    streams text[], stream_indexes bigint[], expected_revisions bigint[], counts bigint[], last_ids bytea[], payloads bytea[],
    systems bigint[], timelines bigint[], after_ids bytea[],
    need_indexes bigint[], need_streams text[], need_revisions bigint[], need_ids bytea[],
    only_after_number bigint, only_after_id bytea,
    INOUT before_number bigint, INOUT before_id bytea, INOUT written boolean[],
    INOUT found_system bigint, INOUT found_timeline bigint
) LANGUAGE plpgsql AS $$
DECLARE
    unfounded boolean[] := array_fill(false, ARRAY[cardinality(streams)]);
    follows_head boolean[];
    -- By stream index: the last append of this call that its stream has taken.
    latest bigint[] := array_fill(0::bigint, ARRAY[cardinality(streams)]);
    numbers bigint[] := latest;
    end_number bigint;
    lacking bigint;
    prior bigint;
BEGIN
    -- A stricter default isolation would hide what the last holder of the lock wrote.
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    -- Plans are made once, and maybe while the table is empty.
    SET LOCAL plan_cache_mode = force_generic_plan;
    SET LOCAL enable_seqscan = off;
    SELECT system, timeline INTO found_system, found_timeline FROM flashsale_log.begin_write();
    IF cardinality(need_indexes) > 0 THEN
        -- Most needed events end their row, and then its data is not read.
        FOR lacking IN
            SELECT need.index FROM unnest(need_indexes, need_streams, need_revisions, need_ids) AS need (index, stream, revision, id)
            WHERE (SELECT CASE WHEN last_id = need.id THEN true ELSE position(need.id IN data) > 0 END
                FROM flashsale_log.appends WHERE stream = need.stream COLLATE "C" AND revision >= need.revision
                ORDER BY revision LIMIT 1) IS NOT TRUE
        LOOP
            unfounded[lacking] := true;
        END LOOP;
    END IF;
    PERFORM pg_advisory_xact_lock(1718840423, 1);

    SELECT coalesce(log_end.number, 0), log_end.last_id, ARRAY(
            SELECT coalesce(
                (SELECT revision = given.expected AND (length(given.after_id) = 0 OR last_id = given.after_id)
                    FROM flashsale_log.appends WHERE stream = given.stream COLLATE "C" ORDER BY revision DESC LIMIT 1),
                given.expected = -1)
            FROM unnest(streams, expected_revisions, after_ids) WITH ORDINALITY AS given (stream, expected, after_id, index)
            ORDER BY index)
        INTO before_number, before_id, follows_head
        FROM (SELECT) AS one
        LEFT JOIN (SELECT number, last_id FROM flashsale_log.appends ORDER BY number DESC LIMIT 1) AS log_end ON true;
    end_number := before_number;
    written := array_fill(false, ARRAY[cardinality(streams)]);
    IF only_after_number IS NULL OR only_after_number = before_number AND (before_id IS NULL OR only_after_id = before_id) THEN
        FOR i IN 1..cardinality(streams) LOOP
            prior := latest[stream_indexes[i]];
            CONTINUE WHEN unfounded[i]
                OR systems[i] <> 0 AND found_system <> 0 AND (systems[i] <> found_system OR timelines[i] <> found_timeline)
                OR NOT CASE prior WHEN 0 THEN follows_head[i] ELSE expected_revisions[i] = expected_revisions[prior] + counts[prior]
                    AND (length(after_ids[i]) = 0 OR after_ids[i] = last_ids[prior]) END;
            end_number := end_number + counts[i];
            numbers[i] := end_number;
            latest[stream_indexes[i]] := i;
            written[i] := true;
        END LOOP;
        INSERT INTO flashsale_log.appends (number, revision, last_id, stream, data)
            SELECT * FROM (
                SELECT unnest(numbers) AS number, unnest(expected_revisions) + unnest(counts), unnest(last_ids), unnest(streams), unnest(payloads)
            ) AS given WHERE number > 0;
    END IF;
    COMMIT;
END
$$;
