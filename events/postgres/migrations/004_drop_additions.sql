-- There the release of format 2 listed what it had made without a migration.
DROP TABLE IF EXISTS flashsale_log.additions;
