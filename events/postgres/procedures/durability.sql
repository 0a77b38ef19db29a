-- Which history of the log this server holds. A managed server may hide either part, which is then 0.
CREATE OR REPLACE FUNCTION flashsale_log.epoch(OUT system bigint, OUT timeline bigint) LANGUAGE plpgsql AS $$
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'the server is a standby';
    END IF;
    system := 0;
    timeline := 0;
    BEGIN
        system := (pg_control_system()).system_identifier;
        -- The control file has the new timeline only after the first checkpoint.
        timeline := ('x' || left(pg_walfile_name(pg_current_wal_insert_lsn()), 8))::bit(32)::bigint;
    EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR undefined_function OR object_not_in_prerequisite_state THEN
        NULL;
    END;
END
$$;

-- Every procedure calls this before it writes. Whatever the database's defaults are, the commit then waits for the disk
-- and for the synchronous standbys, and the client gets the warning that is the only sign of a wait cut short.
CREATE OR REPLACE FUNCTION flashsale_log.begin_write(OUT system bigint, OUT timeline bigint) LANGUAGE plpgsql AS $$
DECLARE
    epoch record := flashsale_log.epoch();
BEGIN
    SET LOCAL lock_timeout = '10s';
    SET LOCAL client_min_messages = warning;
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    system := epoch.system;
    timeline := epoch.timeline;
END
$$;

-- Ends once the synchronous standbys have all that was committed before it. While they are away, only one caller waits
-- for them. The others queue behind that one, or return at once without confirmed.
CREATE OR REPLACE PROCEDURE flashsale_log.await_standbys(
    queue boolean, INOUT confirmed boolean, INOUT found_system bigint, INOUT found_timeline bigint
) LANGUAGE plpgsql AS $$
BEGIN
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SELECT system, timeline INTO found_system, found_timeline FROM flashsale_log.begin_write();
    confirmed := true;
    IF current_setting('synchronous_standby_names') = '' THEN
        RETURN;
    ELSIF queue THEN
        PERFORM pg_advisory_xact_lock(1718840423, 4);
    ELSE
        confirmed := pg_try_advisory_xact_lock(1718840423, 4);
    END IF;
    IF confirmed THEN
        -- Postgres waits only for a commit that has written to the WAL. Locking a row does, and leaves no dead row.
        INSERT INTO flashsale_log.commit_marker VALUES (true) ON CONFLICT (only_row) DO UPDATE SET only_row = true WHERE false;
    END IF;
    COMMIT;
END
$$;
