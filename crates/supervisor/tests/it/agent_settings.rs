//! Whose settings agents get: a reviewer the base's, and every agent the user's own rules.

use retake_proto::v1::job::Work;
use retake_proto::v1::*;
use retake_testkit::Repo;
use serde_json::{Value, json};

use crate::world::*;

/// Commits what each script does in turn, and gives the second commit. The first is the base.
pub fn base_and_candidate(world: &mut World, base: &str, candidate: &str) -> String {
    world.repo.sh(base);
    world.base = world.repo.commit("Base");
    world.repo.sh(candidate);
    let commit = world.repo.commit("Candidate");
    world.repo.git(&["checkout", "--quiet", "--detach", &world.base]);
    commit
}

/// Has a reviewer of `commit` run `script`, and gives what that printed and the reviewer's prompt.
fn review(world: &World, commit: &str, script: &str) -> (String, String) {
    let script = format!("({script}) >$T/seen 2>&1; retake report verdict approve");
    let review = ReviewJob { commit: commit.into(), ..world.review(&script) };
    let ended = world.run(&Job { warm: true, ..world.job(Work::Evaluate(review)) });
    ended.verdict();
    (world.read("seen"), ended.log(LogStream::Prompt))
}

/// Prints each file that holds the word `new`.
const NEW_FILES: &str = "grep -rlw new . --exclude-dir=.git | sort";

#[test]
fn a_reviewer_has_the_bases_settings_and_its_git_shows_the_whole_change() {
    let mut world = World::new();
    let commit = base_and_candidate(
        &mut world,
        "mkdir .claude src; echo old | tee CLAUDE.md .claude/settings.json src/AGENTS.md src/code",
        "rm src/AGENTS.md; mkdir src/.gemini
         echo new | tee CLAUDE.md .claude/settings.json .mcp.json src/.gemini/x src/code",
    );
    let script = format!(
        "git status --short; git stash -uq; git reset -q --hard; git clean -fdq
         {NEW_FILES}; cat CLAUDE.md .claude/settings.json src/AGENTS.md
         git diff --name-only $RETAKE_BASE HEAD | xargs; git diff --name-only $RETAKE_BASE | xargs
         git show HEAD:CLAUDE.md; git clone -q . $T/clone 2>/dev/null; cat $T/clone/.mcp.json"
    );
    let (seen, prompt) = review(&world, &commit, &script);
    let changed = ".claude/settings.json .mcp.json CLAUDE.md src/.gemini/x src/AGENTS.md src/code";
    assert_eq!(seen, format!("./src/code\nold\nold\nold\n{changed}\n{changed}\nnew\nnew\n"));
    assert!(prompt.contains("\".mcp.json\"\n\"CLAUDE.md\"") && !prompt.contains("src/code"));
}

#[test]
fn an_arbiter_has_the_bases_settings_too() {
    let mut world = World::new();
    let commit = base_and_candidate(&mut world, "echo old >AGENTS.md", "echo new >AGENTS.md");
    let review = world.review("cp AGENTS.md $T/seen; retake report verdict approve");
    world.run(&world.job(Work::Arbitrate(ReviewJob { commit, ..review }))).verdict();
    assert_eq!(world.read("seen"), "old\n");
}

#[test]
fn a_change_that_leaves_settings_alone_is_reviewed_as_it_is() {
    let mut world = World::new();
    let commit = base_and_candidate(&mut world, "echo see @a >CLAUDE.md", "echo new >code");
    assert_eq!(review(&world, &commit, NEW_FILES), ("./code\n".into(), "Do it.".into()));
}

#[test]
fn what_the_bases_settings_link_to_import_or_run_is_the_bases_too() {
    let mut world = World::new();
    let hook = r#"{"command": "\"$CLAUDE_PROJECT_DIR\"/bin/lint src", "deny": ["Edit(src/a)"]}"#;
    world.repo.write("config/claude/settings.json", hook);
    world.repo.write(".gemini/settings.json", r#"{"context": {"fileName": ["RULES.txt"]}}"#);
    let files = "docs/deep docs/other bin/lint skills/x/SKILL.md src/a src/RULES.txt";
    let commit = base_and_candidate(
        &mut world,
        &format!(
            "mkdir -p docs bin src skills/x; echo old | tee {files}
             ln -s config/claude .claude; ln -s ../../skills config/claude/skills
             ln -s docs/guide CLAUDE.md; ln -s loop loop
             echo 'Read @docs/style.md, @absent/notes.md, @loop and @../outside.' >docs/guide
             echo '@deep @guide' >docs/style.md"
        ),
        &format!(
            "mkdir absent; echo new | tee {files} docs/guide docs/style.md absent/notes.md \
             config/claude/more.json skills/y"
        ),
    );
    let (seen, _) = review(&world, &commit, &format!("{NEW_FILES}; cat docs/deep bin/lint"));
    assert_eq!(seen, "./docs/other\n./src/a\nold\nold\n");
}

#[test]
fn a_candidates_links_lead_to_no_settings_and_nothing_is_written_through_them() {
    let mut world = World::new();
    let outside = world.file("outside");
    let commit = base_and_candidate(
        &mut world,
        "mkdir .claude docs; echo old | tee .claude/settings.json docs/rules
         echo @docs/rules @later/rules >CLAUDE.md; echo old >.codex",
        &format!(
            "rm -r .claude docs .codex; mkdir own .codex {0}; echo new | tee own/rules .codex/x
             ln -s {0} .claude; ln -s own docs; ln -s own later; ln -s own .github
             ln -s own/rules AGENTS.md",
            outside.display()
        ),
    );
    let script = "find . -type l; git status --short; cat .claude/settings.json docs/rules .codex";
    assert_eq!(review(&world, &commit, script).0, "old\nold\nold\n");
    assert_eq!(outside.read_dir().unwrap().count(), 0);
}

#[test]
fn a_submodule_brings_no_settings_of_the_candidates() {
    let mut world = World::new();
    let library = Repo::new(world.file("library"));
    library.sh("mkdir src; echo new | tee settings.json src/CLAUDE.md src/code");
    library.commit("Fill");
    let add = format!("git -c protocol.file.allow=always submodule -q add {}", library.url());
    let commit = base_and_candidate(&mut world, ":", &format!("{add} .claude; {add} lib"));
    let (seen, prompt) = review(&world, &commit, NEW_FILES);
    assert_eq!(seen, "./lib/settings.json\n./lib/src/code\n");
    assert!(prompt.contains("lib/src/CLAUDE.md"), "{prompt}");
}

#[test]
fn the_job_that_reuses_a_reviewers_files_has_its_own_commits_settings() {
    let mut world = World::new();
    let commit = base_and_candidate(
        &mut world,
        "for n in $(seq 600); do echo text >file-$n; done; echo old | tee CLAUDE.md GEMINI.md",
        "rm GEMINI.md; echo new | tee CLAUDE.md AGENTS.md",
    );
    world.repo.write("CLAUDE.local.md", "mine\n");
    let identity = "stat -c '%i %z' file-1";
    let (first, _) = review(&world, &commit, identity);
    world.repo.sh("rm CLAUDE.local.md");
    world.base = commit.clone();
    let (second, _) =
        review(&world, &commit, &format!("{identity}; grep . *.md; git status --short"));
    assert_eq!(second, first + "AGENTS.md:new\nCLAUDE.md:new\nREADME.md:# Test\n");
}

#[test]
fn the_users_uncommitted_rules_and_notes_reach_agents_and_no_commit() {
    let world = World::new();
    let local = json!({
        "permissions": {"deny": ["Bash(make:*)"], "ask": ["WebFetch"], "allow": ["Read"]},
        "env": {"KEY": "private"},
    });
    world.repo.write(".claude/settings.local.json", local.to_string());
    world.repo.write(".claude/settings.json", r#"{"permissions": {"deny": ["Read(.env)"]}}"#);
    world.repo.write("CLAUDE.local.md", "mine\n");
    let look = "git status --short; cat CLAUDE.local.md .claude/settings.local.json";
    let assert_given = |seen: String| {
        let settings: Value = seen.strip_prefix("mine\n").unwrap().parse().unwrap();
        let rules = json!({"deny": ["Read(.env)", "Bash(make:*)"], "ask": ["WebFetch"]});
        assert_eq!(settings, json!({"permissions": rules}));
    };

    let work = "echo more >>CLAUDE.local.md; touch code; git add -f .; git commit -qm All";
    let built = world.run(&world.build(&format!("({look}) >$T/seen; {work}")));
    let commit = &built.built().commit;
    assert_given(world.read("seen"));
    assert_eq!(world.repo.files(commit), ["README.md", "code"]);
    assert_given(review(&world, commit, look).0);
}

#[test]
fn a_candidate_cannot_replace_the_users_rules_for_its_reviewer() {
    let mut world = World::new();
    let replace = "mkdir .claude; echo {} >.claude/settings.local.json";
    let commit = base_and_candidate(&mut world, ":", replace);
    let rules = r#"{"permissions":{"deny":["Bash"]}}"#;
    world.repo.write(".claude/settings.local.json", rules);
    assert_eq!(review(&world, &commit, "cat .claude/settings.local.json").0, rules);
}

#[test]
fn local_settings_that_the_plan_copies_arrive_whole() {
    let world = World::new();
    let settings = r#"{"permissions": {"deny": ["Bash"]}, "model": "small"}"#;
    world.repo.write(".claude/settings.local.json", settings);
    let mut job = world.build("cp .claude/settings.local.json $T/seen");
    job.repository.as_mut().unwrap().copy = vec![".claude".into()];
    world.run(&job).built();
    assert_eq!(world.read("seen"), settings);
}

#[test]
fn local_settings_that_cannot_be_read_are_named_in_the_log() {
    let world = World::new();
    world.repo.write(".claude/settings.local.json", "{");
    let ended = world.run(&world.build("touch code"));
    ended.built();
    assert!(ended.output().contains("settings.local.json do not hold"), "{}", ended.output());
}
