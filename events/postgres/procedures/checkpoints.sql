-- Like an append, it commits by itself, durably, whatever the database's defaults are.
CREATE OR REPLACE PROCEDURE flashsale_log.write_checkpoint(
    given_name text, given_version bigint, given_value bytea,
    INOUT written boolean, INOUT found_system bigint, INOUT found_timeline bigint
) LANGUAGE plpgsql AS $$
BEGIN
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SELECT system, timeline INTO found_system, found_timeline FROM flashsale_log.begin_write();
    IF given_version = 0 THEN
        INSERT INTO flashsale_log.checkpoints VALUES (given_name, 1, given_value) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE flashsale_log.checkpoints SET version = version + 1, value = given_value
            WHERE name = given_name COLLATE "C" AND version = given_version;
    END IF;
    written := FOUND;
    COMMIT;
END
$$;
