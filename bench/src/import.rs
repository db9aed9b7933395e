//! Importing a long task list, and refusing one that is too long.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::lab::{Lab, median, millis};

const ROUNDS: usize = 5;

pub fn measure() -> Result<()> {
    let item =
        |number: usize| format!("- [ ] T{number} Add part {number} in src/part{number}.rs\n");
    let phase = |number: usize| {
        let items: String = (0..10).map(|it| item(number * 10 + it)).collect();
        format!("## Phase {number}: Parts\n\n{items}\n")
    };
    let task = |id: usize| json!({ "id": id, "title": "Add a part", "dependencies": [id / 2] });
    let task_master = |count| json!({ "tasks": Vec::from_iter((0..count).map(task)) }).to_string();
    for (name, text, fits) in [
        ("10,000 items in phases", (0..1_000).map(phase).collect(), true),
        ("10,000 items, each a task", (0..10_000).map(item).collect(), true),
        ("10,000 of Task Master's", task_master(10_000), true),
        ("200,000 items, each a task", (0..200_000).map(item).collect(), false),
        ("200,000 of Task Master's", task_master(200_000), false),
        ("100 MB", item(1).repeat(2_700_000), false),
    ] {
        let lab = Lab::new()?;
        let file = lab.path().join("tasks.md");
        std::fs::write(&file, text)?;
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            let start = Instant::now();
            let code = lab.retake()?.arg("import").arg(&file).output()?.status.code();
            times.push(start.elapsed());
            ensure!(code == Some(if fits { 0 } else { 2 }), "{name} ended with {code:?}");
        }
        println!(
            "{}",
            json!({ "list": name, "imported": fits, "median_ms": millis(median(times)) })
        );
    }
    Ok(())
}
