-- Columns named for a domain type hold it as JSON. Times are milliseconds since 1970.

-- File contents, histories and test reports, compressed with zstd.
CREATE TABLE blobs (
    digest BLOB NOT NULL UNIQUE,
    data BLOB NOT NULL
) STRICT;

-- Who needs a blob or a test result: a run, or '' for a task. It goes with its last holder.
CREATE TABLE holdings (
    digest BLOB NOT NULL,
    run TEXT NOT NULL,
    PRIMARY KEY (digest, run)
) STRICT, WITHOUT ROWID;
CREATE INDEX holdings_by_run ON holdings (run);

-- Deleted runs whose steps and holdings are still to be removed.
CREATE TABLE deleted (
    run TEXT PRIMARY KEY,
    first_step INTEGER NOT NULL,
    end_step INTEGER NOT NULL
) STRICT;

CREATE TABLE suites (
    name TEXT PRIMARY KEY,
    suite TEXT NOT NULL
) STRICT;

-- Every task definition that a suite or a run has had. A run outlives edits to its suite.
CREATE TABLE tasks (
    key BLOB PRIMARY KEY,
    task TEXT NOT NULL,
    -- NULL until the task is checked.
    brief TEXT,
    checked TEXT
) STRICT;

-- Reports that may be reused, by a hash of all that went into them.
CREATE TABLE test_results (
    key BLOB PRIMARY KEY,
    report BLOB NOT NULL
) STRICT, WITHOUT ROWID;

-- The images that Longhaul pulled, and so may remove.
CREATE TABLE images (
    name TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    used INTEGER NOT NULL
) STRICT;

-- A worker's row is its lease on all that names it.
CREATE TABLE workers (
    id TEXT PRIMARY KEY,
    heartbeat INTEGER NOT NULL,
    -- Why it takes no trials.
    waiting TEXT
) STRICT;

CREATE TABLE users (
    name TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    -- An Argon2 hash.
    password TEXT,
    github INTEGER UNIQUE,
    disabled INTEGER NOT NULL DEFAULT false,
    created INTEGER NOT NULL
) STRICT;

-- Sessions, API tokens and one-time links.
CREATE TABLE credentials (
    id TEXT PRIMARY KEY,
    -- The SHA-256 of the secret.
    hash BLOB NOT NULL UNIQUE,
    purpose TEXT NOT NULL,
    user TEXT REFERENCES users,
    label TEXT NOT NULL,
    created INTEGER NOT NULL,
    expires INTEGER
) STRICT;
CREATE INDEX credentials_by_user ON credentials (user);

CREATE TABLE endpoints (
    id TEXT PRIMARY KEY,
    user TEXT NOT NULL REFERENCES users,
    endpoint TEXT NOT NULL,
    -- Encrypted with master.key.
    key BLOB NOT NULL
) STRICT;
CREATE INDEX endpoints_by_user ON endpoints (user);

-- A line for each run that was ever created. It outlives the run.
CREATE TABLE starts (
    submitter TEXT,
    suite TEXT NOT NULL,
    at INTEGER NOT NULL
) STRICT;
CREATE INDEX starts_by_submitter ON starts (submitter, suite);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    suite TEXT NOT NULL REFERENCES suites,
    spec TEXT NOT NULL,
    state TEXT NOT NULL,
    status TEXT NOT NULL AS (state ->> 'state'),
    submitter TEXT AS (spec ->> 'submitter'),
    submitter_runs INTEGER NOT NULL DEFAULT 0,
    approved INTEGER NOT NULL,
    publication_requested INTEGER NOT NULL DEFAULT false,
    public INTEGER NOT NULL DEFAULT false,
    created INTEGER NOT NULL,
    -- The command line that waits for this run, and alone works on it.
    worker TEXT REFERENCES workers ON DELETE SET NULL,
    -- Whose turns and money it uses: its submitter's name, or '' for the operator and the admins.
    payer TEXT NOT NULL DEFAULT '',
    -- Encrypted with master.key.
    keys BLOB NOT NULL
) STRICT;
CREATE INDEX runs_by_suite ON runs (suite, created);
CREATE INDEX runs_by_status ON runs (status, created);
CREATE INDEX runs_by_worker ON runs (worker) WHERE worker IS NOT NULL;
CREATE INDEX runs_by_submitter ON runs (submitter, created, id);
CREATE INDEX runs_undecided ON runs (created, id)
    WHERE status = 'awaiting_approval' OR publication_requested;

-- Whatever pauses or resumes a run that no admin has approved, it goes on waiting.
CREATE TRIGGER run_unapproved AFTER UPDATE OF state ON runs
WHEN NOT new.approved AND new.status NOT IN ('awaiting_approval', 'cancelled')
BEGIN UPDATE runs SET state = '{"state":"awaiting_approval"}' WHERE id = new.id; END;

CREATE TRIGGER run_paid AFTER INSERT ON runs
WHEN (SELECT role FROM users WHERE name = new.submitter) IS NOT 'admin'
BEGIN UPDATE runs SET payer = coalesce(submitter, '') WHERE id = new.id; END;

-- When each payer last got a slot, as a count of all leases.
CREATE TABLE turns (
    payer TEXT PRIMARY KEY,
    turn INTEGER NOT NULL UNIQUE
) STRICT;

-- By UTC day. It outlives runs. Tokens are an endpoint's word, and could overflow an integer.
CREATE TABLE usage (
    day TEXT NOT NULL,
    payer TEXT NOT NULL,
    requests INTEGER NOT NULL,
    unpriced INTEGER NOT NULL,
    tokens REAL NOT NULL,
    cost REAL NOT NULL,
    PRIMARY KEY (day, payer)
) STRICT, WITHOUT ROWID;

-- Apart from runs, since they are large and only boards read them.
CREATE TABLE summaries (
    run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    summary TEXT NOT NULL
) STRICT;

CREATE TABLE trials (
    -- A run's trials have consecutive keys.
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    task BLOB NOT NULL REFERENCES tasks,
    worker TEXT REFERENCES workers ON DELETE SET NULL,
    -- Counts leases. A write must bring the current one.
    lease INTEGER NOT NULL DEFAULT 0,
    -- Faults of ours since the last checkpoint, and pauses for the endpoint in all.
    faults INTEGER NOT NULL DEFAULT 0,
    outages INTEGER NOT NULL DEFAULT 0,
    not_before INTEGER NOT NULL DEFAULT 0,
    name TEXT NOT NULL,
    replicate INTEGER NOT NULL,
    steps INTEGER NOT NULL DEFAULT 0,
    usage TEXT NOT NULL,
    tally TEXT NOT NULL,
    -- The stored check that the trial started under.
    frozen BLOB,
    outcome TEXT
) STRICT;
CREATE INDEX trials_by_run ON trials (run);
CREATE INDEX trials_open ON trials (run) WHERE outcome IS NULL;
CREATE INDEX trials_by_worker ON trials (worker) WHERE worker IS NOT NULL;

CREATE TABLE rounds (
    trial INTEGER NOT NULL REFERENCES trials ON DELETE CASCADE,
    number INTEGER NOT NULL,
    round TEXT NOT NULL,
    PRIMARY KEY (trial, number)
) STRICT;

CREATE TABLE steps (
    -- The trial's key times 2^32, plus the step's number: a trial or a run is one range.
    id INTEGER PRIMARY KEY,
    round INTEGER NOT NULL,
    role TEXT NOT NULL,
    tool TEXT,
    error INTEGER NOT NULL,
    at INTEGER NOT NULL,
    event TEXT NOT NULL
) STRICT;

-- Which trigrams each step has, by its id. It narrows a search; the steps themselves settle it.
CREATE VIRTUAL TABLE step_text USING fts5 (
    text, content = '', contentless_delete = 1, detail = none,
    tokenize = 'trigram case_sensitive 1'
);

CREATE TABLE activities (
    trial INTEGER NOT NULL REFERENCES trials ON DELETE CASCADE,
    round INTEGER NOT NULL,
    activity TEXT NOT NULL,
    PRIMARY KEY (trial, round)
) STRICT, WITHOUT ROWID;

CREATE TABLE shares (
    id TEXT PRIMARY KEY,
    -- The SHA-256 of the link's token.
    hash BLOB NOT NULL UNIQUE,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    trial TEXT,
    created INTEGER NOT NULL
) STRICT;
CREATE INDEX shares_by_run ON shares (run);

-- Counts the writes that can change a board, whichever process makes them.
CREATE TABLE revision (number INTEGER NOT NULL) STRICT;
INSERT INTO revision VALUES (0);
CREATE TRIGGER suite_added AFTER INSERT ON suites BEGIN UPDATE revision SET number = number + 1; END;
CREATE TRIGGER suite_changed AFTER UPDATE ON suites BEGIN UPDATE revision SET number = number + 1; END;
CREATE TRIGGER task_checked AFTER UPDATE ON tasks BEGIN UPDATE revision SET number = number + 1; END;
CREATE TRIGGER run_changed AFTER UPDATE ON runs BEGIN UPDATE revision SET number = number + 1; END;
CREATE TRIGGER run_deleted AFTER DELETE ON runs BEGIN UPDATE revision SET number = number + 1; END;
CREATE TRIGGER run_summarized AFTER INSERT ON summaries BEGIN UPDATE revision SET number = number + 1; END;
