-- ANALYZE copies samples of each column into pg_stats, where buyers' ids would outlive a purge. Setting a column's type
-- drops its samples, and rewrites nothing if the type stays the same.
DO $$
BEGIN
    ALTER TABLE flashsale_log.appends ALTER COLUMN data TYPE bytea;
    ALTER TABLE flashsale_log.appends ALTER COLUMN data SET STORAGE EXTERNAL, ALTER COLUMN data SET STATISTICS 0;
EXCEPTION WHEN feature_not_supported THEN
    NULL; -- A user's view reads the column. Sampling then goes on, so that new samples at least replace the old.
END
$$;
