//! The tables, as the migrations of both databases leave them. A test compares the two with this.

use diesel::{allow_tables_to_appear_in_same_query, table};

table! {
    use crate::values::sql_types::*;
    run_ids (id) {
        id -> Escaped,
    }
}

table! {
    use crate::values::sql_types::*;
    runs (id) {
        id -> Escaped,
        version -> BigInt,
        format -> BigInt,
        namespace -> Escaped,
        state -> BigInt,
        needs_person -> Bool,
        has_ready_jobs -> Bool,
        create_time -> BigInt,
        update_time -> BigInt,
        summary -> Binary,
        stats -> Nullable<Binary>,
    }
}

table! {
    use crate::values::sql_types::*;
    labels (run_id, key) {
        run_id -> Escaped,
        key -> Escaped,
        value -> Escaped,
        run_create_time -> BigInt,
    }
}

table! {
    use crate::values::sql_types::*;
    run_texts (run_create_time, run_id) {
        run_create_time -> BigInt,
        run_id -> Escaped,
        text -> Escaped,
    }
}

table! {
    use crate::values::sql_types::*;
    event_batches (run_id, version) {
        run_id -> Escaped,
        version -> BigInt,
        events -> Binary,
    }
}

table! {
    use crate::values::sql_types::*;
    answers (request_id, namespace) {
        namespace -> Escaped,
        request_id -> Escaped,
        run_id -> Escaped,
        run -> Binary,
        purpose -> Escaped,
    }
}

table! {
    use crate::values::sql_types::*;
    executors (id) {
        id -> Escaped,
        name -> Escaped,
        offer -> Binary,
        connection -> BigInt,
        draining -> Bool,
        lease -> BigInt,
        lease_end -> BigInt,
        heartbeat_time -> BigInt,
    }
}

table! {
    use crate::values::sql_types::*;
    jobs (run_id, job_id) {
        run_id -> Escaped,
        job_id -> BigInt,
        executor_id -> Escaped,
        connection -> BigInt,
        stopping -> Bool,
        deadline -> BigInt,
    }
}

table! {
    use crate::values::sql_types::*;
    pending_results (run_id, job_id) {
        run_id -> Escaped,
        job_id -> BigInt,
        presumed -> Bool,
        result -> Binary,
    }
}

table! {
    use crate::values::sql_types::*;
    pauses (key) {
        key -> Escaped,
        end_time -> BigInt,
    }
}

table! {
    use crate::values::sql_types::*;
    store_identity (id) {
        id -> Escaped,
    }
}

table! {
    use crate::values::sql_types::*;
    service_clock (id) {
        id -> BigInt,
        elapsed -> BigInt,
        sweep_time -> Nullable<BigInt>,
    }
}

table! {
    use crate::values::sql_types::*;
    log_chunks (run_id, job_id, stream, start) {
        run_id -> Escaped,
        job_id -> BigInt,
        stream -> BigInt,
        start -> BigInt,
        data -> Binary,
    }
}

table! {
    use crate::values::sql_types::*;
    task_sessions (id) {
        id -> Escaped,
        run_id -> Escaped,
    }
}

table! {
    use crate::values::sql_types::*;
    subagent_contexts (id) {
        id -> BigInt,
        task_session_id -> Escaped,
        agent_execution_id -> Escaped,
        tool_call_id -> Escaped,
        run_id -> Escaped,
        task_id -> BigInt,
        turn_id -> Nullable<Escaped>,
        parent_tool_call_id -> Nullable<Escaped>,
        subagent_type -> Nullable<Escaped>,
        description -> Nullable<Escaped>,
        agent_id -> Nullable<Escaped>,
        child_session_id -> Nullable<Escaped>,
        model -> Nullable<Escaped>,
        is_async -> Bool,
        tool_status -> Nullable<Escaped>,
        agent_status -> Nullable<Escaped>,
        total_tokens -> Nullable<BigInt>,
        tool_use_count -> Nullable<BigInt>,
        duration_ms -> Nullable<BigInt>,
        source -> Escaped,
        observed_at -> BigInt,
        settled_at -> Nullable<BigInt>,
        updated_at -> BigInt,
    }
}

allow_tables_to_appear_in_same_query!(executors, jobs, pending_results);
allow_tables_to_appear_in_same_query!(labels, run_ids, run_texts, runs);
