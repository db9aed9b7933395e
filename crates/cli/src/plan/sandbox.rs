//! Whether this machine can enforce the sandboxes that a plan asks for.

use retake_core::plan::{Isolation, Plan, Settings, TaskSpec};
use retake_sandbox::Machine;

/// Says what it lacks, if it cannot.
pub fn find_means(plan: &Plan) -> Result<(), String> {
    let needed = most_needed(&plan.root, &Settings::default());
    if needed == Isolation::None {
        return Ok(());
    }
    let machine = Machine::examine(true);
    if machine.isolation() >= needed {
        return Ok(());
    }
    Err(format!("this machine cannot enforce the plan's `sandbox`: {}", machine.lacks()))
}

fn most_needed(task: &TaskSpec, inherited: &Settings) -> Isolation {
    let settings = inherited.with(&task.overrides);
    // A task that asks for labels may be meant for another machine.
    let own = settings.runs_on.is_empty().then(|| settings.sandbox.isolation());
    task.tasks.iter().map(|it| most_needed(it, &settings)).chain(own).max().unwrap_or_default()
}
