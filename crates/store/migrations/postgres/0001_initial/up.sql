-- Times are microseconds since the Unix epoch. Deadlines and leases are microseconds on the service clock.

-- Every id that a run ever had. One with no row in `runs` is the tombstone of a deleted run.
CREATE TABLE run_ids (
    id TEXT COLLATE "C" NOT NULL PRIMARY KEY
);

CREATE TABLE runs (
    id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    version BIGINT NOT NULL,
    format BIGINT NOT NULL,
    namespace TEXT COLLATE "C" NOT NULL,
    state BIGINT NOT NULL,
    needs_person BOOLEAN NOT NULL,
    has_ready_jobs BOOLEAN NOT NULL,
    create_time BIGINT NOT NULL,
    update_time BIGINT NOT NULL,
    summary BYTEA NOT NULL
);
CREATE INDEX runs_by_create_time ON runs (create_time, id);
CREATE INDEX runs_by_update_time ON runs (update_time);
CREATE INDEX runs_by_namespace ON runs (namespace, create_time, id);
CREATE INDEX runs_by_state ON runs (state, create_time, id);
CREATE INDEX runs_needing_a_person ON runs (create_time, id) WHERE needs_person;
CREATE INDEX runs_with_ready_jobs ON runs (create_time, id) WHERE has_ready_jobs;

CREATE TABLE labels (
    run_id TEXT COLLATE "C" NOT NULL REFERENCES runs ON DELETE CASCADE,
    key TEXT COLLATE "C" NOT NULL,
    value TEXT COLLATE "C" NOT NULL,
    -- The run's, so that an index lists the runs with a label in order.
    run_create_time BIGINT NOT NULL,
    PRIMARY KEY (run_id, key)
);
CREATE INDEX labels_by_value ON labels (key, value, run_create_time, run_id);

CREATE TABLE event_batches (
    run_id TEXT COLLATE "C" NOT NULL REFERENCES runs ON DELETE CASCADE,
    version BIGINT NOT NULL,
    events BYTEA NOT NULL,
    PRIMARY KEY (run_id, version)
);

-- No reference to `runs`: the answer to a deletion outlives its run.
CREATE TABLE answers (
    namespace TEXT COLLATE "C" NOT NULL,
    request_id TEXT COLLATE "C" NOT NULL,
    run_id TEXT COLLATE "C" NOT NULL,
    run BYTEA NOT NULL,
    purpose TEXT NOT NULL,
    PRIMARY KEY (request_id, namespace)
);
CREATE INDEX answers_by_run ON answers (run_id);

CREATE TABLE executors (
    id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    name TEXT COLLATE "C" NOT NULL,
    -- An encoded `Executor` with its labels and slots.
    offer BYTEA NOT NULL,
    connection BIGINT NOT NULL,
    draining BOOLEAN NOT NULL,
    lease BIGINT NOT NULL,
    lease_end BIGINT NOT NULL,
    heartbeat_time BIGINT NOT NULL
);
-- This makes `connection` a key column. So changing it waits for every commit that holds the row FOR KEY SHARE,
-- which is the fence, while renewing a lease waits for none.
CREATE UNIQUE INDEX executors_fence ON executors (id, connection);
CREATE INDEX executors_by_name ON executors (name);
CREATE INDEX executors_by_lease_end ON executors (lease_end);

CREATE TABLE jobs (
    run_id TEXT COLLATE "C" NOT NULL REFERENCES runs ON DELETE CASCADE,
    job_id BIGINT NOT NULL,
    executor_id TEXT COLLATE "C" NOT NULL,
    connection BIGINT NOT NULL,
    stopping BOOLEAN NOT NULL,
    deadline BIGINT NOT NULL,
    PRIMARY KEY (run_id, job_id)
);
CREATE INDEX jobs_by_executor ON jobs (executor_id, run_id, job_id);
CREATE INDEX jobs_by_deadline ON jobs (deadline);

-- No reference to `runs`: a result may name a run that does not exist.
CREATE TABLE pending_results (
    run_id TEXT COLLATE "C" NOT NULL,
    job_id BIGINT NOT NULL,
    presumed BOOLEAN NOT NULL,
    result BYTEA NOT NULL,
    PRIMARY KEY (run_id, job_id)
);

CREATE TABLE pauses (
    key TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    end_time BIGINT NOT NULL
);
CREATE INDEX pauses_by_end_time ON pauses (end_time);

-- One row, which tells this database from any other.
CREATE TABLE store_identity (
    id TEXT COLLATE "C" NOT NULL PRIMARY KEY
);
INSERT INTO store_identity (id) VALUES (gen_random_uuid()::text);

CREATE TABLE service_clock (
    id BIGINT NOT NULL PRIMARY KEY CHECK (id = 1),
    elapsed BIGINT NOT NULL,
    sweep_time BIGINT
);
INSERT INTO service_clock (id, elapsed) VALUES (1, 0);

CREATE TABLE log_chunks (
    run_id TEXT COLLATE "C" NOT NULL REFERENCES runs ON DELETE CASCADE,
    job_id BIGINT NOT NULL,
    stream BIGINT NOT NULL,
    start BIGINT NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (run_id, job_id, stream, start)
);

CREATE TABLE task_sessions (
    id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    run_id TEXT COLLATE "C" NOT NULL REFERENCES runs ON DELETE CASCADE
);
CREATE INDEX task_sessions_by_run ON task_sessions (run_id);

CREATE TABLE subagent_contexts (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    task_session_id TEXT COLLATE "C" NOT NULL REFERENCES task_sessions ON DELETE CASCADE,
    agent_execution_id TEXT COLLATE "C" NOT NULL,
    tool_call_id TEXT COLLATE "C" NOT NULL,
    -- The task session's, so that an index lists a run's rows in order.
    run_id TEXT COLLATE "C" NOT NULL,
    task_id BIGINT NOT NULL,
    turn_id TEXT COLLATE "C",
    parent_tool_call_id TEXT COLLATE "C",
    subagent_type TEXT COLLATE "C",
    description TEXT COLLATE "C",
    agent_id TEXT COLLATE "C",
    child_session_id TEXT COLLATE "C",
    model TEXT COLLATE "C",
    is_async BOOLEAN NOT NULL,
    tool_status TEXT COLLATE "C",
    agent_status TEXT COLLATE "C",
    total_tokens BIGINT,
    tool_use_count BIGINT,
    duration_ms BIGINT,
    source TEXT COLLATE "C" NOT NULL,
    observed_at BIGINT NOT NULL,
    settled_at BIGINT,
    updated_at BIGINT NOT NULL,
    UNIQUE (task_session_id, agent_execution_id, tool_call_id)
);
CREATE INDEX subagent_contexts_by_run ON subagent_contexts (run_id, observed_at);
CREATE INDEX subagent_contexts_by_task_session ON subagent_contexts (task_session_id, observed_at);
CREATE INDEX subagent_contexts_by_turn ON subagent_contexts (turn_id, observed_at);
CREATE INDEX subagent_contexts_unsettled ON subagent_contexts (run_id, agent_execution_id) WHERE settled_at IS NULL;
