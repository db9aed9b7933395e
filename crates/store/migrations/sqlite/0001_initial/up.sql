-- Times are microseconds since the Unix epoch. Deadlines and leases are microseconds on the service clock.

-- Every id that a run ever had. One with no row in `runs` is the tombstone of a deleted run.
CREATE TABLE run_ids (
    id TEXT NOT NULL PRIMARY KEY
) STRICT, WITHOUT ROWID;

CREATE TABLE runs (
    id TEXT NOT NULL PRIMARY KEY,
    version INTEGER NOT NULL,
    format INTEGER NOT NULL,
    namespace TEXT NOT NULL,
    state INTEGER NOT NULL,
    needs_person INTEGER NOT NULL,
    has_ready_jobs INTEGER NOT NULL,
    create_time INTEGER NOT NULL,
    update_time INTEGER NOT NULL,
    summary BLOB NOT NULL
) STRICT;
CREATE INDEX runs_by_create_time ON runs (create_time, id);
CREATE INDEX runs_by_update_time ON runs (update_time);
CREATE INDEX runs_by_namespace ON runs (namespace, create_time, id);
CREATE INDEX runs_by_state ON runs (state, create_time, id);
CREATE INDEX runs_needing_a_person ON runs (create_time, id) WHERE needs_person;
CREATE INDEX runs_with_ready_jobs ON runs (create_time, id) WHERE has_ready_jobs;

CREATE TABLE labels (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    -- The run's, so that an index lists the runs with a label in order.
    run_create_time INTEGER NOT NULL,
    PRIMARY KEY (run_id, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX labels_by_value ON labels (key, value, run_create_time, run_id);

CREATE TABLE event_batches (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    version INTEGER NOT NULL,
    events BLOB NOT NULL,
    PRIMARY KEY (run_id, version)
) STRICT;

-- No reference to `runs`: the answer to a deletion outlives its run.
CREATE TABLE answers (
    namespace TEXT NOT NULL,
    request_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    run BLOB NOT NULL,
    purpose TEXT NOT NULL,
    PRIMARY KEY (request_id, namespace)
) STRICT;
CREATE INDEX answers_by_run ON answers (run_id);

CREATE TABLE executors (
    id TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    -- An encoded `Executor` with its labels and slots.
    offer BLOB NOT NULL,
    connection INTEGER NOT NULL,
    draining INTEGER NOT NULL,
    lease INTEGER NOT NULL,
    lease_end INTEGER NOT NULL,
    heartbeat_time INTEGER NOT NULL
) STRICT;
CREATE INDEX executors_by_name ON executors (name);
CREATE INDEX executors_by_lease_end ON executors (lease_end);

CREATE TABLE jobs (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    job_id INTEGER NOT NULL,
    executor_id TEXT NOT NULL,
    connection INTEGER NOT NULL,
    stopping INTEGER NOT NULL,
    deadline INTEGER NOT NULL,
    PRIMARY KEY (run_id, job_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX jobs_by_executor ON jobs (executor_id, run_id, job_id);
CREATE INDEX jobs_by_deadline ON jobs (deadline);

-- No reference to `runs`: a result may name a run that does not exist.
CREATE TABLE pending_results (
    run_id TEXT NOT NULL,
    job_id INTEGER NOT NULL,
    presumed INTEGER NOT NULL,
    result BLOB NOT NULL,
    PRIMARY KEY (run_id, job_id)
) STRICT;

CREATE TABLE pauses (
    key TEXT NOT NULL PRIMARY KEY,
    end_time INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX pauses_by_end_time ON pauses (end_time);

-- One row, which tells this database from any other.
CREATE TABLE store_identity (
    id TEXT NOT NULL PRIMARY KEY
) STRICT;
INSERT INTO store_identity (id) VALUES (lower(hex(randomblob(16))));

CREATE TABLE service_clock (
    id INTEGER NOT NULL PRIMARY KEY CHECK (id = 1),
    elapsed INTEGER NOT NULL,
    sweep_time INTEGER
) STRICT;
INSERT INTO service_clock (id, elapsed) VALUES (1, 0);

CREATE TABLE log_chunks (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    job_id INTEGER NOT NULL,
    stream INTEGER NOT NULL,
    start INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (run_id, job_id, stream, start)
) STRICT;

CREATE TABLE task_sessions (
    id TEXT NOT NULL PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
CREATE INDEX task_sessions_by_run ON task_sessions (run_id);

CREATE TABLE subagent_contexts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task_session_id TEXT NOT NULL REFERENCES task_sessions ON DELETE CASCADE,
    agent_execution_id TEXT NOT NULL,
    tool_call_id TEXT NOT NULL,
    -- The task session's, so that an index lists a run's rows in order.
    run_id TEXT NOT NULL,
    task_id INTEGER NOT NULL,
    turn_id TEXT,
    parent_tool_call_id TEXT,
    subagent_type TEXT,
    description TEXT,
    agent_id TEXT,
    child_session_id TEXT,
    model TEXT,
    is_async INTEGER NOT NULL,
    tool_status TEXT,
    agent_status TEXT,
    total_tokens INTEGER,
    tool_use_count INTEGER,
    duration_ms INTEGER,
    source TEXT NOT NULL,
    observed_at INTEGER NOT NULL,
    settled_at INTEGER,
    updated_at INTEGER NOT NULL,
    UNIQUE (task_session_id, agent_execution_id, tool_call_id)
) STRICT;
CREATE INDEX subagent_contexts_by_run ON subagent_contexts (run_id, observed_at);
CREATE INDEX subagent_contexts_by_task_session ON subagent_contexts (task_session_id, observed_at);
CREATE INDEX subagent_contexts_by_turn ON subagent_contexts (turn_id, observed_at);
CREATE INDEX subagent_contexts_unsettled ON subagent_contexts (run_id, agent_execution_id) WHERE settled_at IS NULL;
