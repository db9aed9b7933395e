//! Random frames, with repeats, against a plain model of the rules.

use std::collections::BTreeMap;

use fastrand::Rng;
use retake_proto::v1::{SubagentContext, SubagentFrame, UpsertSubagentContextsRequest as Frames};

use crate::subagents::{list, send, with_task_sessions};
use crate::support::*;

suite! {
    random_frames_give_the_models_rows,
}

const FINAL: [&str; 6] = ["complete", "completed", "success", "error", "failed", "cancelled"];

#[derive(Default)]
struct Model(BTreeMap<[String; 3], SubagentContext>);

impl Model {
    fn send(&mut self, request: &Frames) -> [u32; 4] {
        let [mut skipped, mut persisted, mut anomalies] = [0; 3];
        for frame in &request.frames {
            if request.task_session_id.is_empty()
                || request.task_id == 0
                || frame.tool_call_id.is_empty()
            {
                skipped += 1;
                continue;
            }
            let metrics = [frame.total_tokens, frame.tool_use_count, frame.duration_ms];
            anomalies += u32::from(metrics.iter().any(|metric| metric.unwrap_or(0) < 0));
            persisted += 1;
            merge(self.row(request, frame), request, frame);
        }
        [skipped, persisted, 0, anomalies]
    }

    fn row(&mut self, request: &Frames, frame: &SubagentFrame) -> &mut SubagentContext {
        let execution = given(&request.agent_execution_id).unwrap_or("unknown".into());
        let key = [frame.tool_call_id.clone(), execution.clone(), request.task_session_id.clone()];
        self.0.entry(key).or_insert(SubagentContext {
            task_session_id: request.task_session_id.clone(),
            agent_execution_id: execution,
            tool_call_id: frame.tool_call_id.clone(),
            task_id: request.task_id,
            source: if request.backfill { "backfill" } else { "live" }.into(),
            observed_at: frame.time,
            ..SubagentContext::default()
        })
    }

    fn list(&self, [run, session, turn]: [&str; 3]) -> Vec<SubagentContext> {
        let mut rows: Vec<_> = self.0.values().cloned().collect();
        rows.retain(|row| {
            row.task_session_id.starts_with(run) && row.task_session_id.starts_with(session)
        });
        rows.retain(|row| turn.is_empty() || row.turn_id() == turn);
        rows.sort_by_key(|row| row.observed_at.unwrap().seconds);
        rows
    }
}

fn given(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

fn merge(row: &mut SubagentContext, request: &Frames, frame: &SubagentFrame) {
    if row.settled_at.is_none() {
        row.tool_status = given(&frame.tool_status).or(row.tool_status.take());
        row.settled_at = frame.time.filter(|_| FINAL.contains(&frame.tool_status.as_str()));
    }
    row.turn_id = row.turn_id.take().or(given(&request.turn_id));
    row.is_async |= frame.is_async;
    row.updated_at = frame.time;
    for (stored, text) in [
        (&mut row.parent_tool_call_id, &frame.parent_tool_call_id),
        (&mut row.subagent_type, &frame.subagent_type),
        (&mut row.description, &frame.description),
        (&mut row.agent_id, &frame.agent_id),
        (&mut row.child_session_id, &frame.child_session_id),
        (&mut row.model, &frame.model),
        (&mut row.agent_status, &frame.agent_status),
    ] {
        *stored = given(text).or(stored.take());
    }
    for (stored, metric, least) in [
        (&mut row.total_tokens, frame.total_tokens, 1),
        (&mut row.tool_use_count, frame.tool_use_count, 0),
        (&mut row.duration_ms, frame.duration_ms, 1),
    ] {
        *stored = metric.filter(|&value| value >= least).or(*stored);
    }
}

fn pick(random: &mut Rng, texts: &[&str]) -> String {
    texts[random.usize(..texts.len())].into()
}

fn random_frame(random: &mut Rng) -> SubagentFrame {
    let text = |random: &mut Rng| pick(random, &["", "", "", "x", "y\0", "'?$1", "completed"]);
    let metric = |random: &mut Rng| {
        [None, None, Some(-5), Some(0), Some(7), Some(i64::MAX)][random.usize(..6)]
    };
    let statuses: &[&str] =
        if random.u8(..4) == 0 { &FINAL } else { &["", "running", "Completed"] };
    SubagentFrame {
        time: Some(at(random.i64(0..4))),
        tool_call_id: pick(random, &["", "a", "B", "a\0", "a\x01", "é", "_"]),
        parent_tool_call_id: text(random),
        subagent_type: text(random),
        description: text(random),
        agent_id: text(random),
        child_session_id: text(random),
        model: text(random),
        is_async: random.u8(..6) == 0,
        tool_status: pick(random, statuses),
        agent_status: text(random),
        total_tokens: metric(random),
        tool_use_count: metric(random),
        duration_ms: metric(random),
    }
}

fn random_request(random: &mut Rng) -> Frames {
    Frames {
        task_session_id: pick(random, &["run.1", "run.1", "run.1", "run.2", "other.1", ""]),
        agent_execution_id: pick(random, &["run.7", "run.7", ""]),
        task_id: random.u32(..8),
        turn_id: pick(random, &["", "run.1.1", "run.1.2"]),
        backfill: random.bool(),
        frames: (0..random.usize(..6)).map(|_| random_frame(random)).collect(),
    }
}

fn random_frames_give_the_models_rows(place: &Place) {
    let mut db = with_task_sessions(place);
    for seed in 0..20 {
        place.run("DELETE FROM subagent_contexts");
        let (random, mut model) = (&mut Rng::with_seed(seed), Model::default());
        let requests: Vec<_> = (0..40).map(|_| random_request(random)).collect();
        for _ in 0..60 {
            let request = random.choice(&requests).unwrap();
            assert_eq!(send(&mut db, request), model.send(request), "seed {seed}");
        }
        for filter in
            [["run", "", ""], ["", "run.1", ""], ["", "", "run.1.2"], ["other", "run.1", ""]]
        {
            let mut rows = list(&mut db, filter);
            rows.iter_mut().for_each(|row| row.id.clear());
            assert_eq!(rows, model.list(filter), "seed {seed}, {filter:?}");
        }
    }
}
