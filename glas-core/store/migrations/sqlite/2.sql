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

-- The next three tables are what runs are found and added up by, and `seq` is that of `runs`. Their
-- rows are short, so that many can be read at once. The program fills them for the runs of format 1.
CREATE TABLE run_summaries (
    seq INTEGER PRIMARY KEY,
    -- In microseconds since 1970.
    started_at INTEGER NOT NULL,
    actor TEXT NOT NULL,
    -- Its session's actor, where that is another.
    owner TEXT,
    -- Its session's folder or git URL.
    repo TEXT,
    profile TEXT NOT NULL,
    model TEXT,
    subagent INTEGER NOT NULL,
    -- An `observed` agent has worked in it, so its use is not known.
    observed INTEGER NOT NULL,
    -- From here on, the sum of its own records so far, without its subagents'.
    input_tokens INTEGER NOT NULL DEFAULT 0,
    cached_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    -- In billionths of a dollar, so that every order of adding gives the same sum.
    cost INTEGER NOT NULL DEFAULT 0,
    -- Whether any use has a price, whether any has none, and whether any was estimated.
    priced INTEGER NOT NULL DEFAULT 0,
    unpriced INTEGER NOT NULL DEFAULT 0,
    estimated INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX run_summaries_started ON run_summaries (started_at);
CREATE INDEX run_summaries_owner ON run_summaries (owner) WHERE owner IS NOT NULL;
CREATE INDEX run_summaries_repo ON run_summaries (repo);

CREATE TABLE run_titles (
    seq INTEGER PRIMARY KEY,
    -- Its start, without letter case.
    title TEXT NOT NULL
) STRICT;

CREATE TABLE run_terms (
    -- `ref:` and a reference, or `path:` and a changed file or a folder above one. A long one is its digest.
    term TEXT NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (term, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX run_terms_run ON run_terms (seq);
