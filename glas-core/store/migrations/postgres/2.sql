-- The SQLite store's migration says what these mean.

ALTER TABLE sessions ADD COLUMN repo TEXT COLLATE "C", ADD COLUMN terminal_run BIGINT;

-- PostgreSQL reads no field of a document that has a NUL anywhere, and indexes no long value.
UPDATE sessions SET
    repo = (
        SELECT path FROM (
            SELECT replace(sessions.doc, E'\\u0000', E'\\ufffd')::json #>> '{session,repo}' AS path
        ) AS named WHERE octet_length(path) <= 2048
    ),
    terminal_run = (
        SELECT max(runs.seq) FILTER (
            WHERE replace(records.doc, E'\\u0000', E'\\ufffd')::json ->> 'channel' = 'terminal'
        )
        FROM runs JOIN records ON records.run_id = runs.id AND NOT records.later AND records.seq = 1
        WHERE runs.session_id = sessions.id AND runs.parent_id IS NULL
    );
CREATE INDEX sessions_repo ON sessions (repo, terminal_run) WHERE repo IS NOT NULL;

CREATE TABLE patch_pieces (
    run_id TEXT COLLATE "C" NOT NULL,
    digest TEXT COLLATE "C" NOT NULL,
    seq BIGINT NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (run_id, digest, seq)
);
