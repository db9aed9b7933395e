//! Rules for the keys and `needs` of one list of tasks.

use std::collections::{HashMap, HashSet};

use super::Checked;
use super::values::{each, require, segment};
use crate::plan::error::Under;
use crate::plan::{PlanError, TaskSpec};

/// Checks that keys are unique, and that `needs` can be met, by these or by `earlier` ones.
pub fn check(tasks: &[TaskSpec], earlier: &HashSet<&str>) -> Checked {
    let mut positions = HashMap::with_capacity(tasks.len());
    each(tasks, |task| {
        require(!task.key.is_empty(), "a subtask needs a `key`: a short name such as `api`")
            .and_then(|()| segment(&task.key, "a key"))
            .under("key")?;
        match positions.insert(task.key.as_str(), positions.len()) {
            None => Ok(()),
            Some(first) => Err(PlanError::new(format!(
                "duplicate key `{}`: tasks[{first}] has it too; rename one",
                task.key
            ))
            .under("key")),
        }
    })?;
    let mut edges = Vec::with_capacity(tasks.len());
    each(tasks, |task| {
        edges.push(needed(task, tasks, &positions, earlier).under("needs")?);
        Ok(())
    })?;
    acyclic(tasks, &edges)
}

/// The positions of the siblings that `task` needs.
fn needed(
    task: &TaskSpec,
    siblings: &[TaskSpec],
    positions: &HashMap<&str, usize>,
    earlier: &HashSet<&str>,
) -> Result<Vec<usize>, PlanError> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    each(&task.needs, |need| {
        require(*need != task.key, "a task cannot need itself; remove this")?;
        require(seen.insert(need), "this is in `needs` twice; remove one")?;
        if earlier.contains(need.as_str()) {
            return Ok(());
        }
        found.push(*positions.get(need.as_str()).ok_or_else(|| {
            let others = siblings.iter().map(|other| &*other.key).filter(|key| *key != task.key);
            PlanError::unknown(
                "task",
                need,
                others.chain(earlier.iter().copied()),
                "`needs` takes keys from the same list of tasks",
            )
        })?);
        Ok(())
    })?;
    Ok(found)
}

#[derive(Clone, Copy)]
enum Visit {
    Unseen,
    /// On the trail, at this depth.
    Open(usize),
    Done,
}

/// A depth-first search with its own stack, since a chain can be as long as the plan.
fn acyclic(tasks: &[TaskSpec], edges: &[Vec<usize>]) -> Checked {
    let mut visits = vec![Visit::Unseen; tasks.len()];
    // Each task on the way here, and how many of its needs have been followed.
    let mut trail = Vec::new();
    for start in 0..tasks.len() {
        if let Visit::Unseen = visits[start] {
            visits[start] = Visit::Open(0);
            trail.push((start, 0));
        }
        while let Some((task, followed)) = trail.pop() {
            let Some(&need) = edges[task].get(followed) else {
                visits[task] = Visit::Done;
                continue;
            };
            trail.push((task, followed + 1));
            match visits[need] {
                Visit::Done => {}
                Visit::Unseen => {
                    visits[need] = Visit::Open(trail.len());
                    trail.push((need, 0));
                }
                Visit::Open(depth) => {
                    let keys: Vec<_> =
                        trail[depth..].iter().map(|&(i, _)| &*tasks[i].key).collect();
                    return Err(cycle(&keys).item(followed).under("needs").item(task));
                }
            }
        }
    }
    Ok(())
}

fn cycle(keys: &[&str]) -> PlanError {
    let chain = match keys {
        [a, b, c, hidden @ .., y, z] if hidden.len() > 3 => {
            format!("{a} -> {b} -> {c} -> ({} more) -> {y} -> {z}", hidden.len())
        }
        _ => keys.join(" -> "),
    };
    PlanError::new(format!(
        "`needs` forms a cycle, so none of these could start: {chain} -> {}; remove one link",
        keys[0]
    ))
}
