-- await_standbys locks this table's one row.
CREATE TABLE IF NOT EXISTS flashsale_log.commit_marker (only_row boolean PRIMARY KEY);
