//! A run's changes through the API, and comments on their lines.
//!
//! `RETAKE_TEST_DIFFS=FROM..TO` chooses other seeds.

use fastrand::Rng;
use retake_proto::v1::{
    DiffName, GetPatchRequest, ListChangedFilesRequest, RejectionCause, Run, RunState,
};
use retake_rpc::RunClient;
use retake_testkit::Repo;
use tonic::Code;

use crate::harness::{RunExt, Sandbox, Setup, assert_holds, block_on};

/// Resolves a conflict by keeping both sides, and otherwise does what its seed chose for it.
const BUILDER: &str = r#"if grep -q '^<<<<<<<' shared; then
        grep -v '^[<=>|]\{7\}' shared >merged; mv merged shared; exit
    fi
    key=${RETAKE_TASK##*/}; . "$SANDBOX/step-$key""#;

/// What one task may do. Siblings that both add to `shared` conflict.
const STEPS: [&str; 9] = [
    r#"echo "$key $RETAKE_JOB" >>shared"#,
    r#"echo "$key $RETAKE_JOB" >>shared; seq "$RETAKE_JOB" 50 >"$key.rs""#,
    r#"echo "$key $RETAKE_JOB" >>shared; printf 'no line break %s' "$RETAKE_JOB" >"a b $key""#,
    r#"printf -- '-- a\n++ b\ndiff --git a/x b/x\n@@ %s\r\n' "$RETAKE_JOB" >"tab	$key""#,
    r#"mv "old-$key" "new-$key" || true; echo "$RETAKE_JOB" >>"new-$key""#,
    r#"rm -f "old-$key"; printf '\0%s' "$RETAKE_JOB" >"$key.bin""#,
    r#"rm -f "old-$key"; ln -s "job-$RETAKE_JOB" "old-$key""#,
    r#"touch "old-$key" "empty-$RETAKE_JOB"; chmod +x "old-$key" || true"#,
    r#"echo "unfinished $RETAKE_JOB" >"saved-$key"; [ "$key" = . ]"#,
];

/// A nested run with conflicts, crashes that leave saved work, and up to three rounds.
pub fn random_run(sandbox: &Sandbox, repo: &Repo, seed: u64) -> Run {
    let mut rng = Rng::with_seed(seed);
    let keys = [".", "a", "b", "c", "d", "e", "group", "inner", "more"];
    for key in keys {
        // One run in three has crashes.
        let steps = &STEPS[..STEPS.len() - usize::from(!seed.is_multiple_of(3))];
        let step = if ["a", "b"].contains(&key) { STEPS[0] } else { rng.choice(steps).unwrap() };
        sandbox.write(&format!("step-{key}"), step);
        repo.write(&format!("old-{key}"), format!("{key} of seed {seed}\n").repeat(20));
    }
    repo.commit_file("shared", format!("seed {seed}\n"));
    // Both start from the same commit, so one of them conflicts.
    let meet = r#"case $RETAKE_TASK in */[ab]) touch "$SANDBOX/$RETAKE_RUN-${RETAKE_TASK##*/}"
        until [ -e "$SANDBOX/$RETAKE_RUN-a" ] && [ -e "$SANDBOX/$RETAKE_RUN-b" ]; do sleep 0.05; done
    esac"#;
    sandbox.agent("builder", &format!("{meet}\n{BUILDER}"));
    let leaf = |key| format!("{{key: {key}, prompt: Task {key}}}");
    let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(leaf);
    let mut prompt = || if rng.bool() { "prompt: Finish.," } else { "" };
    let inner = format!("{{key: inner, {} tasks: [{c}, {d}]}}", prompt());
    let group = format!("{{key: group, {} tasks: [{a}, {b}, {inner}]}}", prompt());
    let mut run = sandbox.run(&format!(
        "{{repo: repo, agent: builder, retries: 0, {} tasks: [{group}, {e}]}}",
        prompt()
    ));
    if run.state() == RunState::Completed {
        sandbox.retake(&["reject", &run.id, "--feedback", "Once more."]).ok();
        run = sandbox.wait(&run.id);
    }
    if rng.bool() {
        sandbox.retake(&["add", &run.id, "--key", "more", "-p", "More."]).ok();
        run = sandbox.wait(&run.id);
    }
    run
}

fn patch(api: &mut RunClient, mut request: GetPatchRequest) -> String {
    let mut data = Vec::new();
    loop {
        let page = block_on(api.get_patch(request.clone())).unwrap().into_inner();
        assert_eq!(page.shortfall, "");
        data.extend(page.data);
        (request.offset, request.commit) = (data.len() as u64, page.commit);
        if !page.has_more {
            return String::from_utf8(data).unwrap();
        }
    }
}

#[test]
fn every_change_of_a_random_run_is_that_of_retake_diff_with_the_counts_of_git() {
    let sandbox = Sandbox::new();
    let (repo, mut servers) = (sandbox.repo(), Setup::one_process().start(&sandbox));
    let mut api = servers.api();
    let seeds = std::env::var("RETAKE_TEST_DIFFS").unwrap_or("0..3".into());
    let (from, to) = seeds.split_once("..").unwrap();
    for seed in from.parse().unwrap()..to.parse().unwrap() {
        let run = random_run(&sandbox, &repo, seed);
        let causes = || run.tasks.iter().filter_map(|task| Some(task.rejection.as_ref()?.cause()));
        assert!(causes().any(|cause| cause == RejectionCause::Conflict), "seed {seed}");
        for task in [None].into_iter().chain(run.tasks.iter().map(Some)) {
            let attempt = task.map(|task| format!("--attempt={}", task.attempt));
            let mut args = vec!["diff", &run.id];
            args.extend(task.map(|task| &*task.path).into_iter().chain(attempt.as_deref()));
            let expected = sandbox.retake(&args).ok().stdout;

            let task_id = task.map_or(0, |task| task.id);
            let (run_id, diff) = (run.id.clone(), Some(DiffName { task_id, ..Default::default() }));
            let whole = GetPatchRequest { run_id, diff, page_size: 1_500, ..Default::default() };
            assert_eq!(patch(&mut api, whole.clone()), expected, "seed {seed}: {args:?}");

            let list =
                ListChangedFilesRequest { run_id: run.id.clone(), diff, ..Default::default() };
            let list = block_on(api.list_changed_files(list)).unwrap().into_inner();
            let Some(last) = list.files.last() else {
                assert_eq!(expected, "", "seed {seed}: {args:?}");
                continue;
            };
            let first_file = list.files.len() as u32 - 1;
            let one = patch(&mut api, GetPatchRequest { first_file, file_count: 1, ..whole });
            assert!(expected.ends_with(&one) && one.len() as u64 == last.patch_size, "{one}");
            let counts = repo.git(&["diff", "--numstat", "-M", &list.base_commit, &list.commit]);
            let column = |at| counts.lines().filter_map(move |line| line.split('\t').nth(at));
            let sum = |at| column(at).filter_map(|count| count.parse::<u32>().ok()).sum::<u32>();
            let added: u32 = list.files.iter().map(|file| file.added_lines).sum();
            let removed: u32 = list.files.iter().map(|file| file.removed_lines).sum();
            assert_eq!((added, removed), (sum(0), sum(1)), "seed {seed}: {args:?}");
        }
    }
}

#[test]
fn cancelled_work_is_shown_with_secrets_masked_and_never_an_older_turn_in_its_place() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.commit_file("notes", "a-secret-that-was-committed\n");
    sandbox.write("data/executor/secrets/default/key", "a-secret-that-was-committed");
    let mut servers = Setup::one_process().start(&sandbox);
    sandbox.agent(
        "builder",
        "if grep -q first notes; then echo second >>notes; hold second; fi
        echo first >>notes; retake report question 'Go on?'",
    );
    let id = sandbox.run("{repo: repo, agent: builder, prompt: Work.}").id;
    let asked_at = sandbox.status(&id).task(".").commit.clone();
    sandbox.retake(&["answer", &id, ".", "Yes"]).ok();
    sandbox.gate("second").reached(1);
    sandbox.retake(&["cancel", &id]).ok();

    let (mut api, request) = (servers.api(), GetPatchRequest { run_id: id, ..Default::default() });
    let saved = patch(&mut api, request.clone());
    assert!(saved.contains("+first\n+second\n") && !saved.contains("a-secret"), "{saved}");
    let stale = api.get_patch(GetPatchRequest { commit: asked_at, ..request.clone() });
    assert_holds(block_on(stale).unwrap_err().message(), &["has moved on"]);

    for dir in ["repo", "data/executor/git"] {
        std::fs::remove_dir_all(sandbox.path(dir)).unwrap();
    }
    let refusal = block_on(api.get_patch(request)).unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);
    assert_holds(refusal.message(), &["cannot be read", "cannot see a git repository"]);
}

#[test]
fn comments_on_lines_reach_the_builder_as_findings_of_one_rejection() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("builder", r#"echo "$RETAKE_ATTEMPT" >a:b"#);
    let id = sandbox.run("{repo: repo, agent: builder, prompt: Work., approval: true}").id;
    let reject = |flags: &[&str]| sandbox.retake(&[&["reject", &id], flags].concat());
    reject(&["--comment", "no line"]).exits(2).complains(&["src/lib.rs:12:"]);
    reject(&["--comment", "a:b:1: "]).exits(2).complains(&["the text is empty"]);
    reject(&["--comment=a:1:x"; 51]).exits(2).complains(&["at most 50 comments"]);
    reject(&["--comment", "a:b:1: Say 2:30: twice", "--comment", "README.md:0:Mention it"]).ok();
    assert_eq!(sandbox.wait(&id).attempts(".").len(), 2);
    let findings = ["from tester] a:b:1: Say 2:30: twice", "from tester] README.md: Mention it"];
    assert_holds(&sandbox.starts()[1].prompt, &findings);
}
