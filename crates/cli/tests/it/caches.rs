//! An object cache that an agent has damaged.

use crate::harness::{RunExt, Sandbox};

const PLAN: &str = "{repo: repo, agent: builder, prompt: Note., retries: 0}";
/// Goes to the cache that a checkout borrows from.
const ENTER: &str = r#"cd "$(cat .git/objects/info/alternates)/..""#;

#[test]
fn the_job_whose_agent_damages_the_cache_rebuilds_it_and_keeps_the_work() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let damages =
        ["rm -rf objects/*", "rm HEAD", "echo [ >>config", r#"rm -rf "$(dirname "$PWD")""#];
    for (earlier, damage) in damages.into_iter().enumerate() {
        sandbox.agent(
            "builder",
            &format!("echo once >>notes; {ENTER}; pwd -P | grep /executor/git/; {damage}"),
        );
        let run = sandbox.run(PLAN).completed();
        assert_eq!(repo.show(&run.branch, "notes"), "once", "{damage}");
        assert_eq!((sandbox.starts().len(), run.failures()), (earlier + 1, vec![]), "{damage}");
    }
}

#[test]
fn a_later_run_rebuilds_a_cache_in_which_a_files_content_is_damaged() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent(
        "builder",
        &format!(
            r#"file=objects/$(git rev-parse HEAD:README.md | sed 's|..|&/|'); {ENTER}
            echo "$PWD/$file" >"$SANDBOX/object""#
        ),
    );
    sandbox.run(PLAN).completed();
    let object = sandbox.read("object");
    std::fs::remove_file(object.trim_end()).unwrap();
    std::fs::write(object.trim_end(), "not an object").unwrap();

    sandbox.agent("builder", "cp README.md copy");
    let run = sandbox.run(PLAN).completed();
    assert_eq!(repo.show(&run.branch, "copy"), repo.show("HEAD", "README.md"));
}
