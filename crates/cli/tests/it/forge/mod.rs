//! Pull requests and issues, on a real Gitea and on stand-ins for GitHub and GitLab.

mod backlog;
mod dashboard;
mod local;
mod story;
mod trust;

use retake_proto::v1::{ListRunsResponse, Run, RunState};
use retake_testkit::Repo;
use retake_testkit::forge::{Flavour, Forge, Pull, RETAKE, StandIn, WRITER};

use crate::harness::{Sandbox, eventually_some};

/// Does what the last `DO FILE TEXT` in its prompt says, which is the latest thing that was asked.
const OBEYS: &str = r#"
set -- $(grep -o 'DO [a-z.]* [a-z]*' "$RETAKE_PROMPT_FILE" | tail -1)
echo "$3" >"$2"
retake report usage --usd 0.25
retake report summary "Wrote $3 in $2."
"#;

fn stand_in(sandbox: &Sandbox, flavour: Flavour) -> StandIn {
    StandIn::start(flavour, &sandbox.path("forge"))
}

/// A forge, and what a test has on its own machine.
struct Site<'a> {
    sandbox: &'a Sandbox,
    forge: &'a dyn Forge,
    /// The clone of a person with write access, which plans name as `repo: repo`.
    clone: Repo,
}

impl<'a> Site<'a> {
    /// With the agent `builder` as the repository's default, and Retake's token in the environment.
    fn new(sandbox: &'a Sandbox, forge: &'a dyn Forge) -> Self {
        let clone = Repo::init(sandbox.path("repo"), &[]);
        clone.git(&["remote", "add", "origin", &format!("{}.git", forge.url())]);
        let site = Self { sandbox, forge, clone };
        sandbox.agent("builder", OBEYS);
        sandbox.set_env(forge.variable(), forge.token(RETAKE));
        sandbox.set_env("RETAKE_FORGE_POLL", "200ms");
        let settings = "agents: {builder: {command: exec builder}}\nagent: builder\nreview: none\n\
                        checks: [test ! -e broken]\n";
        site.push("main", ".retake.yaml", settings);
        site
    }

    /// Gives an executor's git the password of the repository, as on a server.
    fn let_executors_in(&self, data_dir: &str) {
        let file = format!("{data_dir}/executor/secrets/default/git-credentials");
        let login = self.forge.remote(WRITER);
        self.sandbox.write(&file, login.split("/ann/").next().unwrap());
    }

    /// Fetches a branch, and returns its tip.
    fn tip(&self, branch: &str) -> String {
        self.clone.git(&["fetch", "--quiet", &self.forge.remote(WRITER), branch]);
        self.clone.rev("FETCH_HEAD")
    }

    fn show(&self, branch: &str, file: &str) -> String {
        self.clone.show(&self.tip(branch), file)
    }

    /// Has a person push one commit, and returns it.
    fn push(&self, branch: &str, file: &str, content: &str) -> String {
        let own = if branch == "main" { "main" } else { "by-hand" };
        self.clone.git(&["checkout", "--quiet", "-B", own, &self.tip(branch)]);
        let commit = self.clone.commit_file(file, content);
        self.clone.git(&["push", "--quiet", &self.forge.remote(WRITER), &format!("HEAD:{branch}")]);
        self.clone.git(&["checkout", "--quiet", "main"]);
        commit
    }

    /// The files that a pull request's page shows as changed.
    fn files_of(&self, pull: &Pull) -> String {
        let range = format!("{}...{}", self.tip(&pull.base), self.tip(&pull.branch));
        self.clone.git(&["diff", "--name-only", &range]).replace('\n', " ")
    }

    /// Runs a plan of one task with a pull request, and returns both.
    fn open(&self, more: &str) -> (Run, Pull) {
        let run = self.sandbox.run(&format!("{{repo: repo, prompt: DO greeting hello, {more}}}"));
        assert_eq!(run.state(), RunState::Completed, "{}", run.reason);
        (run, self.forge.pulls().pop().unwrap())
    }

    /// What Retake has said in a thread that has `part` in it.
    fn said(&self, number: u64, part: &str) -> Vec<String> {
        self.forge.said_by_retake(number).into_iter().filter(|it| it.contains(part)).collect()
    }

    #[track_caller]
    fn hears(&self, number: u64, part: &str) -> String {
        eventually_some(&format!("Retake says `{part}`"), || self.said(number, part).pop())
    }

    /// Has the service look at a run, and returns the run as it is then.
    #[track_caller]
    fn sync(&self, run: &str) -> Run {
        self.sandbox.retake(&["pr", "sync", run, "--json"]).ok().json()
    }

    fn runs(&self) -> Vec<Run> {
        self.sandbox.retake(&["list", "--json"]).ok().json::<ListRunsResponse>().runs
    }
}

fn rounds(run: &Run) -> usize {
    run.forge.as_ref().map_or(0, |state| state.rounds.len())
}
