//! Every difference between what an agent left and what was committed is accounted for.

use retake_proto::v1::{Run, WarningKind};
use retake_testkit::Repo;

use crate::harness::{RunExt, Sandbox, assert_holds};

const PLAN: &str = "{repo: repo, prompt: Work., agent: builder}";

/// A file that the root's first warning says is kept.
fn kept(run: &Run, file: &str) -> String {
    let text = &run.attempts(".")[0].warnings[0].text;
    let dir = text.split_once("They are kept in ").unwrap().1.trim_end_matches('.');
    std::fs::read_to_string(format!("{dir}/{file}")).unwrap()
}

fn findings(run: &Run) -> Vec<&str> {
    let rejection = run.attempts(".")[0].rejection.as_ref().unwrap();
    rejection.findings.iter().map(|finding| &*finding.file).collect()
}

#[test]
fn an_ignored_source_file_is_kept_and_named_to_all_until_it_is_committed() {
    let sandbox = Sandbox::new();
    sandbox.repo().commit_file(".gitignore", "lib/\n*.local.json\n");
    sandbox.agent(
        "builder",
        "case $RETAKE_ATTEMPT in
           1) mkdir -p src/lib; echo 'x = 1' >src/lib/util.py; echo {} >db.local.json
              echo 'import lib.util; open(\"db.local.json\")' >src/main.py
              retake report summary Work >$SANDBOX/reply ;;
           2) echo {} >db.local.json; git add -f db.local.json ;;
         esac",
    );
    sandbox.agent("judge", "retake report verdict $(test $RETAKE_ATTEMPT = 1 && echo reject --finding No || echo approve)");
    let review = "review: {evaluators: [{name: e, agent: judge}]}";
    let run = sandbox
        .run(&format!("{{repo: repo, prompt: Work., agent: builder, {review}}}"))
        .completed();

    assert_holds(&sandbox.read("reply"), &["git add -f", "src/lib/util.py"]);
    for told in [&sandbox.starts_of("judge")[0], &sandbox.starts_of("builder")[1]] {
        assert_holds(&told.prompt, &["src/lib/util.py", "db.local.json"]);
    }
    assert_eq!(run.warnings("."), [(WarningKind::Ignored, "src/lib/util.py".into())]);
    assert_eq!(kept(&run, "src/lib/util.py"), "x = 1\n");
}

#[test]
fn an_ignored_file_that_the_task_names_is_work_whatever_it_looks_like() {
    let sandbox = Sandbox::new();
    sandbox.repo().commit_file(".gitignore", ".env*\nbin/\n.vscode/\n*.sql\ndist/\n");
    let named = [".env.example", ".vscode/launch.json", "bin/deploy", "ids.sql"];
    let files = named.join(" ");
    sandbox.agent(
        "builder",
        &format!("mkdir .vscode bin dist; echo 'generated always' | tee work dist/cli.js {files}"),
    );
    let plan = format!(
        "{{repo: repo, agent: builder, prompt: 'Add {files}.', checks: 'true dist/cli.js'}}"
    );
    let run = sandbox.run(&plan).completed();
    assert_eq!(run.task(".").warnings[0].paths, named);
}

#[test]
fn an_ignored_source_file_outlives_a_turn_that_crashes() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.commit_file(".gitignore", "lib/\n");
    sandbox.agent(
        "builder",
        "if [ -e begun ]; then git add -f lib; else mkdir lib; touch begun lib/a.py; exit 1; fi",
    );
    let run = sandbox.run(PLAN).completed();
    assert_eq!(repo.files(&run.branch), [".gitignore", "README.md", "begun", "lib/a.py"]);
}

#[test]
fn a_linked_worktree_is_left_out_and_named_if_it_has_work_of_its_own() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent(
        "builder",
        "git worktree add -q trees/merged; git worktree add -q trees/busy
         echo one >trees/merged/one; git -C trees/merged add one; git -C trees/merged commit -qm One
         git merge -q merged; echo two >trees/busy/two",
    );
    let run = sandbox.run(PLAN).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "one"]);
    assert_eq!(run.warnings("."), [(WarningKind::Worktree, "trees/busy".into())]);
    assert_eq!(kept(&run, "trees/busy/two"), "two\n");
}

#[test]
fn files_that_cannot_be_committed_go_back_to_the_builder_with_their_paths() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent(
        "builder",
        "if [ $RETAKE_ATTEMPT = 2 ]; then exit; fi
         echo work >work; dd if=/dev/null of=huge bs=1 seek=1073741824; rm README.md; mkfifo README.md",
    );
    let run = sandbox.run(PLAN).completed();
    assert_eq!(findings(&run), ["README.md", "huge"]);
    assert_holds(
        &sandbox.starts()[1].prompt,
        &["huge: These are not in the commit", "1 GiB", "a pipe"],
    );
    assert_eq!(repo.git(&["diff", "--name-only", "HEAD", &run.branch]), "work");
    let left_out = ["README.md", "huge"].map(|path| (WarningKind::Unstorable, path.to_owned()));
    assert_eq!(run.warnings("."), left_out);
}

#[test]
fn a_secret_reaches_no_repository_and_goes_back_to_the_builder() {
    const SECRET: &str = "sk-live-9f8e7d6c5b4a";
    for crash in ["", "test -e $SANDBOX/crashed || { touch $SANDBOX/crashed; exit 1; }"] {
        let sandbox = Sandbox::new();
        let repo = sandbox.repo();
        repo.commit_file(".env.example", "DEV_TOKEN=dev-token-123\n");
        sandbox.set_env("SHOP_API_KEY", SECRET);
        sandbox.set_env("DEV_TOKEN", "dev-token-123");
        sandbox.agent(
            "builder",
            &format!(
                "echo $DEV_TOKEN >known
                 case $RETAKE_ATTEMPT in
                   1) echo \"key = $SHOP_API_KEY\" >config; {crash} ;;
                   2) echo '# Mended.' >>config ;;
                   3) cp config $SANDBOX/found; echo 'key = env()' >config ;;
                 esac"
            ),
        );
        let run = sandbox.run(PLAN).completed();

        assert_eq!(findings(&run), ["config"]);
        assert_holds(
            &sandbox.starts().last().unwrap().prompt,
            &["config: The builder wrote a secret"],
        );
        assert_eq!(sandbox.read("found"), "key = ***\n# Mended.\n");
        assert_eq!(repo.show(&run.branch, "known"), "dev-token-123");
        let objects = repo.sh("git cat-file --batch-all-objects --batch | tr -cd '[:print:]'");
        assert!(objects.contains("key = env()") && !objects.contains(SECRET));
    }
}

/// A repository whose own settings have a filter, which needs a key from its git directory.
fn with_filter(sandbox: &Sandbox) -> Repo {
    let repo = sandbox.repo();
    let rot13 = r#"tr $(cat "$(git rev-parse --git-dir)/key")"#;
    repo.write(".git/key", "a-z n-za-m");
    repo.git(&["config", "filter.vault.clean", rot13]);
    repo.git(&["config", "filter.vault.smudge", rot13]);
    repo.write(".gitattributes", "*.key filter=vault\n*.enc filter=git-crypt\n");
    repo.commit_file("old.key", "old\n");
    repo
}

#[test]
fn a_new_file_passes_the_filter_that_only_the_clone_has() {
    let sandbox = Sandbox::new();
    let repo = with_filter(&sandbox);
    let before = repo.fingerprint();
    sandbox.agent(
        "builder",
        "if [ $RETAKE_ATTEMPT = 1 ]; then echo clear >new.key; else touch done; fi",
    );
    let run = sandbox
        .run("{repo: repo, prompt: Work., agent: builder, checks: test -e done}")
        .completed();
    assert_eq!(repo.show(&run.branch, "new.key"), "pyrne");
    assert_eq!(repo.show(&run.branch, "old.key"), "byq");
    assert!(repo.fingerprint() == before, "the clone was changed");
}

#[test]
fn an_edit_to_ciphertext_and_a_file_that_nothing_can_encrypt_are_refused() {
    let sandbox = Sandbox::new();
    let repo = with_filter(&sandbox);
    sandbox.agent("builder", "echo clear >>old.key; echo clear >new.enc");
    let run = sandbox.run(PLAN).failed();
    assert_eq!(findings(&run), ["new.enc", "old.key"]);
    assert!(
        !repo.sh("git cat-file --batch-all-objects --batch | tr -cd '[:print:]'").contains("clear")
    );
}
