-- The release of format 2 made this table without a migration.
CREATE TABLE IF NOT EXISTS flashsale_log.checkpoints (
    name    text COLLATE "C" PRIMARY KEY,
    version bigint           NOT NULL,
    value   bytea            NOT NULL
);
