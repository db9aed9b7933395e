//! From a labelled issue to a merge.

use std::cell::{Cell, RefCell};

use retake_proto::v1::{PullRequestState, RoundCause};
use retake_testkit::forge::{Flavour, Gitea, OUTSIDER, WRITER, with_gitea};

use super::{OBEYS, Site, stand_in};
use crate::harness::{Sandbox, Servers, Setup, assert_holds, eventually, eventually_some};

const BUILDER: &str = r#"
grep -q 'In French' "$RETAKE_PROMPT_FILE" || exec retake report question 'Which language?'
if grep -q '^<<<<<<<' greeting 2>/dev/null; then echo both >greeting; exit; fi
"#;

/// How the forge service is run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Service {
    Steady,
    /// It dies after everything that it writes, to the forge or to the run.
    Killed,
    TwoReplicas,
}

#[test]
fn on_gitea_with_two_replicas_an_issue_becomes_one_merged_pull_request() {
    with_gitea(|program| {
        let sandbox = Sandbox::new();
        let gitea = Gitea::start(program, &sandbox.path("gitea"));
        let site = Site::new(&sandbox, &gitea);
        let edited = super::trust::edit_after_labelling(&site);
        tell(&site, Service::TwoReplicas);
        assert_holds(&site.said(edited, "").concat(), &["has changed since it was labelled"]);
    });
}

#[test]
fn on_github_it_does_though_the_service_is_killed_at_each_step() {
    let sandbox = Sandbox::new();
    let github = stand_in(&sandbox, Flavour::Github);
    tell(&Site::new(&sandbox, &github), Service::Killed);
    // The log is on another host.
    let seen = github.seen();
    let elsewhere: Vec<_> = seen.iter().filter(|it| !it.line.contains("/api/")).collect();
    assert!(!elsewhere.is_empty() && elsewhere.iter().all(|it| !it.had_token), "{elsewhere:?}");
}

#[test]
fn on_gitlab_it_does_too() {
    let sandbox = Sandbox::new();
    tell(&Site::new(&sandbox, &stand_in(&sandbox, Flavour::Gitlab)), Service::Steady);
}

/// The services, of which the forge's is started again whenever it has died.
struct Keeper<'a> {
    site: &'a Site<'a>,
    servers: RefCell<Servers<'a>>,
    service: Service,
    deaths: Cell<u32>,
}

impl<'a> Keeper<'a> {
    fn start(site: &'a Site<'a>, service: Service) -> Self {
        site.let_executors_in("data");
        let mut servers = Setup::four_processes().start(site.sandbox);
        for name in ["forge", "twin"].iter().take(1 + usize::from(service == Service::TwoReplicas))
        {
            let watch = format!("--watch={}", site.forge.url());
            servers.add(name, "forge").args.extend([watch, "--no-issue-sandbox".into()]);
        }
        let keeper = Self { site, servers: RefCell::new(servers), service, deaths: Cell::new(0) };
        keeper.revive();
        keeper.servers.borrow_mut().start();
        keeper
    }

    fn revive(&self) {
        let mut servers = self.servers.borrow_mut();
        let forge = servers.get("forge");
        if self.service == Service::Killed && !forge.is_running() {
            self.deaths.set(self.deaths.get() + 1);
            // One that has died with the claim on opening must claim anew, and so needs two writes.
            let has_claim = self
                .site
                .runs()
                .iter()
                .any(|run| run.forge.as_ref().unwrap().opening_time.is_some());
            let writes = if has_claim && self.site.forge.pulls().is_empty() { 2 } else { 1 };
            forge.start_with(&[("RETAKE_CRASH_AT", &format!("forge.after-write:{writes}"))]);
        }
    }

    #[track_caller]
    fn until(&self, what: &str, condition: impl Fn() -> bool) {
        eventually(what, || {
            self.revive();
            condition()
        });
    }
}

fn tell(site: &Site, service: Service) {
    let Site { sandbox, forge, .. } = *site;
    sandbox.agent("builder", &format!("{BUILDER}{OBEYS}"));
    site.push("main", "pull_request_template.md", "## Summary\n\n## Checklist\n\n- [ ] Docs\n");
    let issue = forge.open_issue(OUTSIDER, "Greet people", "DO greeting hello");
    forge.label(WRITER, issue);
    let keeper = Keeper::start(site, service);

    keeper.until("it asks", || !site.said(issue, "> Which language?").is_empty());
    forge.comment(OUTSIDER, issue, "In Klingon");
    forge.comment(WRITER, issue, "In French");
    keeper.until("it links a pull request", || !site.said(issue, "ready for review").is_empty());
    let pull = forge.pulls().remove(0);
    let (number, branch) = (pull.number, &*pull.branch);
    assert_eq!((&*pull.title, &*site.files_of(&pull)), ("Greet people", "greeting"));
    let closes = format!("Closes #{issue}");
    let parts = [
        "## Summary\n\n> Wrote hello",
        "- [ ] Docs",
        "`test ! -e broken` passed",
        &closes,
        "$0.25",
    ];
    assert_holds(&pull.body, &parts);

    forge.request_changes(WRITER, number, "That is English.", ("greeting", "DO greeting salut"));
    keeper.until("it replies", || !site.said(number, "> Wrote salut").is_empty());
    assert_eq!(site.show(branch, "greeting"), "salut");
    assert_holds(&site.said(number, "> Wrote salut")[0], &[&site.tip(branch)[..10]]);
    assert_holds(&last_prompt(sandbox), &["That is English.", "greeting:1: DO greeting salut"]);

    // A check that is red on the base too is nobody's to mend here.
    forge.fail_check(&site.tip("main"), "audit", "DO audit wrong");
    forge.fail_check(&site.tip(branch), "audit", "DO audit wrong");
    forge.fail_check(&site.tip(branch), "lint", "error: DO style tidy");
    keeper.until("it mends CI", || site.files_of(&pull) == "greeting style");
    assert!(!last_prompt(sandbox).contains("audit"));

    let by_hand = site.push(branch, "notes", "mine\n");
    forge.comment(WRITER, number, "/retake DO farewell adieu");
    keeper.until("it builds on the commit", || !site.said(number, "> Wrote adieu").is_empty());
    assert_eq!(site.clone.rev(&format!("{}^", site.tip(branch))), by_hand);

    site.push("main", "greeting", "hi\n");
    keeper.until("it resolves the conflict", || site.show(branch, "greeting") == "both");
    assert_eq!(site.files_of(&pull), "farewell greeting notes style");
    site.clone.git(&["merge-base", "--is-ancestor", &by_hand, &site.tip(branch)]);

    assert!(!forge.pulls()[0].is_merged);
    forge.merge(number);
    keeper.until("it sees the merge", || !site.said(number, "was merged").is_empty());
    judge(site, &keeper, issue);
}

fn judge(site: &Site, keeper: &Keeper, issue: u64) {
    let state = eventually_some("the merge is recorded", || {
        keeper.revive();
        let state = site.runs().remove(0).forge?;
        (state.pull_requests[0].state() == PullRequestState::Merged).then_some(state)
    });
    let (runs, pulls) = (site.runs(), site.forge.pulls());
    assert_eq!((runs.len(), pulls.len()), (1, 1));
    let causes: Vec<_> = state.rounds.iter().map(|round| round.cause()).collect();
    assert_eq!(
        causes,
        [RoundCause::Review, RoundCause::Ci, RoundCause::Review, RoundCause::Update]
    );
    let starts = site.sandbox.starts();
    assert_eq!(starts.len(), 6, "a question, the work, and four rounds");
    assert!(starts.iter().all(|start| !start.prompt.contains("Klingon")));
    keeper.until("no comment is there twice", || {
        [(issue, ":progress"), (issue, "Which language?"), (pulls[0].number, ":progress")]
            .into_iter()
            .chain(["> Wrote salut", "> Wrote adieu"].map(|reply| (pulls[0].number, reply)))
            .all(|(number, part)| site.said(number, part).len() == 1)
    });
    assert_holds(&pulls[0].body, &["Wrote adieu", "$1.00"]);
    assert_eq!(site.show("main", "notes"), "mine");
    assert!(keeper.service != Service::Killed || keeper.deaths.get() > 30, "{:?}", keeper.deaths);
    site.sandbox.verify(&runs[0].id);
}

fn last_prompt(sandbox: &Sandbox) -> String {
    sandbox.starts().pop().unwrap().prompt
}
