//! A story with real supervisors, git and trivial commands, on a large repository.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use retake_testkit::Repo;
use serde_json::json;

use crate::lab::{Lab, median_of, memory, millis, round, until};

const FILES: usize = 20_000;

const STORY: &str = r#"
repo: repo
prompt: Tell a story.
agent: script
review: {preset: standard, arbiter: {agent: script}}
agents:
  script:
    command: |
      case $RETAKE_PHASE.$RETAKE_ATTEMPT in
        build.*) echo "$RETAKE_ATTEMPT" > story.txt ;;
        *.1) retake report verdict reject --finding "Once more." ;;
        *) retake report verdict approve ;;
      esac
"#;

/// The same phases, each in a fresh worktree, with the evaluators at once.
const SCRIPT: &str = r#"
phase() {
    flock .git/add.lock git worktree add -q --detach --no-checkout "../$1" "$head"
    (cd "../$1" && git reset -q --hard && eval "$2")
    find "../$1" -delete
}
head=HEAD
for attempt in 1 2; do
    head=$(phase build "echo $attempt > story.txt && git add -A && git commit -qm Story && git rev-parse HEAD")
    git worktree prune
    for evaluator in 1 2 3 4; do phase "evaluator$evaluator" true & done
    wait
    phase arbiter true
    git worktree prune
done
"#;

/// Its agent names its supervisor, and then waits until that file is gone.
const WAITING: &str = r#"
repo: repo
prompt: Wait.
agent: script
agents:
  script:
    command: cp "$RETAKE_TASK_DIR/../meta/ai.pid" ~/pid; while [ -e ~/pid ]; do sleep 0.1; done
"#;

pub async fn measure() -> Result<()> {
    let lab = Lab::new()?;
    let repo = large_repository(&lab.path().join("repo"));
    std::fs::write(lab.path().join("story.yaml"), STORY)?;
    std::fs::write(lab.path().join("waiting.yaml"), WAITING)?;
    let _server = lab.serve(&[])?;
    lab.client().await?;

    let script = median_of(3, async || {
        repo.sh(SCRIPT);
        Ok(())
    });
    let script = script.await?;
    let start = Instant::now();
    lab.run(&["run", "story.yaml"])?;
    let first = start.elapsed();
    let later = median_of(3, async || lab.run(&["run", "story.yaml"])).await?;
    for (run, time) in [("first", first), ("later", later)] {
        let line = json!({
            "files": FILES,
            "run": run,
            "story_ms": millis(time),
            "script_ms": millis(script),
            "ratio": round(time.div_duration_f64(script)),
        });
        println!("{line}");
    }

    lab.run(&["submit", "waiting.yaml"])?;
    let (file, mut pid) = (lab.path().join("pid"), None);
    until("the agent", async || {
        pid = std::fs::read_to_string(&file).ok().and_then(|text| text.trim().parse().ok());
        pid.is_some()
    })
    .await?;
    println!("{}", json!({ "waiting_supervisor_own_mib": memory(pid.unwrap_or(0), "RssAnon")? }));
    std::fs::remove_file(file)?;
    lab.run(&["wait", "last"]).map(drop)
}

/// Files of about 2 KiB, fifty to a directory, packed as a clone would be.
fn large_repository(path: &Path) -> Repo {
    let repo = Repo::new(path);
    repo.git(&["config", "gc.auto", "0"]);
    for index in 0..FILES {
        let content: String =
            (0..64).map(|line| format!("This is line {line} of file {index}.\n")).collect();
        repo.write(&format!("{}/{}/{index}.txt", index / 1_000, index / 50), content);
    }
    repo.commit("Add many files");
    repo.git(&["gc", "--quiet"]);
    repo
}
