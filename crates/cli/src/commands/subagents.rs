//! `subagents`.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use retake_proto::v1::{ListSubagentContextsRequest, SubagentContext};
use retake_rpc::RunClient;

use crate::api::PAGE_SIZE;
use crate::context::Context;
use crate::output;
use crate::view::line::{Line, Tone};
use crate::view::model::RunView;
use crate::view::table::Table;
use crate::view::tree::outline;
use crate::view::words::{self, count};

pub async fn subagents(context: &Context, name: &str) -> Result<()> {
    let api = context.api()?;
    let run_id = api.find(name).await?.id;
    let mut request =
        ListSubagentContextsRequest { run_id, page_size: PAGE_SIZE, ..Default::default() };
    let mut subagents = Vec::new();
    loop {
        let page = api.call(request.clone(), RunClient::list_subagent_contexts).await?;
        subagents.extend(page.subagent_contexts);
        if page.next_page_token.is_empty() {
            break;
        }
        request.page_token = page.next_page_token;
    }
    if context.json {
        return output::json_list("subagentContexts", &subagents);
    }
    if subagents.is_empty() {
        output::note([Line::of(Tone::Faint, "No agent of this run has launched a subagent.")]);
        return Ok(());
    }
    let view = RunView::new(api.run(&request.run_id).await?);
    output::print(tree(&subagents, &view, output::width()))
}

/// A row, by the index of a subagent: its own, or that of the job in which it was the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Node {
    Job(usize),
    Subagent(usize),
}

fn tree(subagents: &[SubagentContext], view: &RunView, width: Option<usize>) -> Vec<Line> {
    let mut table = Table::default();
    for (branch, node) in outline(&children(subagents)) {
        table.row(match node {
            Node::Job(index) => job_row(&subagents[index], view),
            Node::Subagent(index) => row(&subagents[index], &branch),
        });
    }
    table.fit(width, &[1, 3])
}

/// Each subagent under the one that launched it, or else under its job.
fn children(subagents: &[SubagentContext]) -> BTreeMap<Option<Node>, Vec<Node>> {
    let keys = subagents.iter().map(|it| (&it.agent_execution_id, &it.tool_call_id));
    let calls: HashMap<_, usize> = keys.zip(0..).collect();
    let parent = |index: usize| {
        let it = &subagents[index];
        calls.get(&(&it.agent_execution_id, it.parent_tool_call_id.as_ref()?)).copied()
    };
    let (mut jobs, mut children) = (HashMap::new(), BTreeMap::<_, Vec<_>>::new());
    for (index, subagent) in subagents.iter().enumerate() {
        let job = *jobs.entry(&subagent.agent_execution_id).or_insert_with(|| {
            children.entry(None).or_default().push(Node::Job(index));
            Node::Job(index)
        });
        // An agent's stream can claim anything, also that a subagent is its own ancestor.
        let mut seen = HashSet::new();
        let is_rooted =
            std::iter::successors(Some(index), |&at| parent(at)).all(|at| seen.insert(at));
        let above = parent(index).filter(|_| is_rooted).map_or(job, Node::Subagent);
        children.entry(Some(above)).or_default().push(Node::Subagent(index));
    }
    children
}

fn job_row(first: &SubagentContext, view: &RunView) -> [Line; 4] {
    let job = first.agent_execution_id.rsplit('.').next().unwrap_or_default();
    let (name, attempt) = view.task(first.task_id).map_or(("?", 1), |it| (&it.path, it.attempt));
    let facts = Line::of(Tone::Faint, format!("attempt {attempt} · job {job}"));
    [Line::of(Tone::Strong, words::task_name(name)), facts, Line::default(), Line::default()]
}

fn row(subagent: &SubagentContext, branch: &str) -> [Line; 4] {
    let unsigned = |number: i64| u64::try_from(number).unwrap_or_default();
    let facts = [
        subagent.is_async.then(|| "background".to_owned()),
        subagent.total_tokens.map(|number| words::tokens(unsigned(number))),
        subagent.tool_use_count.map(|number| count(unsigned(number), "tool call")),
        subagent.duration_ms.map(|ms| words::span(ms / 1_000)),
        subagent.model.clone(),
    ];
    let status = subagent.agent_status.as_ref().or(subagent.tool_status.as_ref());
    [
        Line::of(Tone::Faint, branch)
            .plain(subagent.subagent_type.as_deref().unwrap_or("subagent")),
        Line::of(Tone::Plain, subagent.description()),
        Line::of(Tone::Busy, status.map_or("", String::as_str)),
        Line::of(Tone::Faint, facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")),
    ]
}

#[cfg(test)]
mod tests {
    use retake_proto::v1::TaskState;

    use super::*;
    use crate::view::fixtures::{run, task, text};

    fn subagent(call: &str, parent: Option<&str>) -> SubagentContext {
        SubagentContext {
            agent_execution_id: "3f9a1c07be.4".into(),
            task_id: 1,
            tool_call_id: call.into(),
            parent_tool_call_id: parent.map(Into::into),
            subagent_type: Some(call.into()),
            ..Default::default()
        }
    }

    fn draw(subagents: &[SubagentContext]) -> String {
        text(&tree(subagents, &RunView::new(run([task(1, 0, "api", TaskState::Running)])), None))
    }

    #[test]
    fn a_subagent_is_under_its_parent_with_only_what_was_reported() {
        let counted = SubagentContext { tool_use_count: Some(0), ..subagent("b", None) };
        assert_eq!(
            draw(&[subagent("c", Some("a")), subagent("a", None), counted]),
            "api      attempt 1 · job 4\n├─ a\n│  └─ c\n└─ b                        0 tool calls\n"
        );
    }

    #[test]
    fn subagents_in_a_cycle_or_without_their_parent_are_still_shown() {
        let odd = [subagent("a", Some("b")), subagent("b", Some("a")), subagent("c", Some("gone"))];
        assert_eq!(draw(&odd).lines().count(), 4);
    }
}
