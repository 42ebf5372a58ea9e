-- The folder that the session works on, unless its path is too long for PostgreSQL to index.
ALTER TABLE sessions ADD COLUMN repo TEXT;
-- The `seq` of its newest run that came from the command line and has no parent.
ALTER TABLE sessions ADD COLUMN terminal_run INTEGER;

-- A damaged entry must not keep the others from being read.
UPDATE sessions SET
    repo = CASE WHEN NOT json_valid(doc) THEN NULL
        WHEN octet_length(doc ->> '$.session.repo') <= 2048 THEN doc ->> '$.session.repo' END,
    terminal_run = (
        SELECT max(runs.seq) FROM runs INDEXED BY runs_session
        JOIN records ON records.run_id = runs.id AND records.later = 0 AND records.seq = 1
        WHERE runs.session_id = sessions.id AND runs.parent_id IS NULL
        AND CASE WHEN json_valid(records.doc) THEN records.doc ->> '$.channel' END = 'terminal'
    );
CREATE INDEX sessions_repo ON sessions (repo, terminal_run) WHERE repo IS NOT NULL;

-- A patch that is too large for one write. A smaller one is a blob.
CREATE TABLE patch_pieces (
    run_id TEXT NOT NULL,
    -- Of the whole patch, since a run that is closed again after a crash may have another.
    digest TEXT NOT NULL,
    seq INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (run_id, digest, seq)
) STRICT;

-- What a call gave back: its result, a command's fuller output or a diff, in UTF-8.
CREATE TABLE results (
    seq INTEGER PRIMARY KEY,
    run_id TEXT NOT NULL,
    digest TEXT NOT NULL,
    -- In seconds since 1970.
    kept_at INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    UNIQUE (run_id, digest)
) STRICT;
