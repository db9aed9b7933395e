//! `import`, and `run` of a task list. The `import` crate has the tests of each format.

use retake_proto::v1::Plan;

use crate::harness::{RunExt, Sandbox, assert_holds};

const LIST: &str = "# Search\n\n## 1. Index\n- [ ] 1.1 Ünïcode: \"quoted\" #not a comment\n\n## 2. Query\n- [ ] 2.1 Parse\n";

#[test]
fn a_list_is_run_in_order_and_its_prompts_point_to_the_documents_beside_it() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "cat >$RETAKE_TASK");
    repo.write(
        ".retake.yaml",
        "{agents: {builder: {command: exec builder}}, agent: builder, review: none}",
    );
    repo.write("changes/search/design.md", "");
    repo.commit_file("changes/search/tasks.md", LIST);
    let run = sandbox
        .ended(sandbox.retake(&["run", "repo/changes/search/tasks.md", "--json"]))
        .completed();
    assert_eq!(
        (&*run.title, &*run.task("task-2").need_ids),
        ("Search", &[run.task("task-1").id][..])
    );
    let prompt = repo.show(&run.branch, "task-1");
    assert_holds(
        &prompt,
        &["- [ ] 1.1 Ünïcode: \"quoted\" #not a comment", "`changes/search/design.md`"],
    );
}

#[test]
fn the_printed_plan_reads_back_as_the_same_tasks_however_the_list_was_saved() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let tasks = |args: &[&str]| sandbox.retake(args).ok().json::<Plan>().root.unwrap().tasks;
    repo.write("tasks.md", LIST);
    let clean = tasks(&["import", "repo/tasks.md", "--json"]);
    let printed = sandbox.retake(&["import", "repo/tasks.md"]).ok().stdout;
    let plan = retake_core::plan::parse(&printed).unwrap();
    assert_eq!(Plan::from(&plan).root.unwrap().tasks, clean);

    let windows = format!("\u{feff}{}", LIST.replace('\n', "\r\n"));
    for saved in
        [windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        repo.write("tasks.md", saved);
        assert_eq!(tasks(&["import", "repo/tasks.md", "--json"]), clean);
    }
}

#[test]
fn a_file_with_nothing_to_do_suggests_a_prompt() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    for text in ["", "# Idea\n\nMake it faster.\n", "- [x] Done\n"] {
        repo.write("notes.md", text);
        for command in ["import", "run"] {
            sandbox.retake(&[command, "repo/notes.md"]).exits(2).complains(&["notes.md", "`-p -`"]);
        }
    }
}
