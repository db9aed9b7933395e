use retake_core::decide::{Action, Refusal};
use retake_core::outcome::{Built, Checked, Failure, FailureKind, Outcome};
use retake_core::plan::{self, TaskSpec};
use retake_core::prompt;
use retake_core::run::{Ask, Phase, RunState, Stage};

use crate::story::*;

#[test]
fn a_question_holds_no_slot_and_its_answer_starts_the_next_turn() {
    let mut story = Story::new("tasks: [{key: a, prompt: A}]");
    story.finish("a", Outcome::Built(Built { question: Some("Tabs?".into()), ..built("half") }));
    assert_eq!((story.run.state, story.run.jobs_in_flight().len()), (RunState::Waiting, 0));

    story.say("", Action::Answer("Spaces.".into())).unwrap();
    let task = story.task("a");
    assert_eq!((task.session.as_ref().unwrap().turn.number, task.draft.amend), (2, true));
    for prompt in [story.prompt("a"), prompt::resume(&story.run, task.id)] {
        assert!(
            prompt.contains("Tabs?") && prompt.contains("tester answered: Spaces."),
            "{prompt}"
        );
    }
}

#[test]
fn an_approval_names_the_commit_that_was_seen() {
    let mut story = Story::new("prompt: P\napproval: true");
    story.build(".", "r1");
    assert_eq!(story.stage("."), Stage::Waiting(Ask::Approval));
    let stale = story.say(".", Action::Approve { commit: "r0".into(), override_rejection: false });
    assert!(matches!(stale, Err(Refusal::NotNow(_))));
    story.say(".", approve(false)).unwrap();
    assert_eq!(
        (&*story.task(".").words[0].subject, story.stage(".")),
        ("r1", Stage::Ready(Phase::Publish))
    );
}

#[test]
fn only_an_explicit_override_lands_a_rejected_candidate() {
    let mut story = Story::new("prompt: P\nreview: light\nmax_attempts: 1");
    story.build(".", "r1");
    story.finish(".", rejection(&["no"]));
    assert!(story.say(".", approve(false)).unwrap_err().to_string().contains("--override"));
    story.say(".", approve(true)).unwrap();
    assert_eq!(story.run.head, commit("r1"));
}

#[test]
fn rejecting_a_completed_run_gives_a_second_branch() {
    let mut story = Story::new("prompt: P\nmax_attempts: 1");
    story.build(".", "r1");
    story.finish(".", Outcome::Published(story.run.next_branch()));
    story.say("", Action::Reject("Also the docs.".into())).unwrap();
    let fix = story.task(".");
    assert_eq!(
        (story.run.state, &fix.draft.base, fix.draft.amend),
        (RunState::Running, &commit("r1"), false)
    );
    assert!(story.prompt(".").contains("Also the docs."));
    assert_eq!(story.run.next_branch(), "retake/abc123-2");
}

#[test]
fn a_completed_task_cannot_be_rejected_once_its_parent_has_moved_on() {
    let mut story = Story::new("prompt: P\ntasks: [{key: a, prompt: A}]");
    story.build("a", "a1");
    assert!(matches!(story.say("a", Action::Reject("late".into())), Err(Refusal::NotNow(_))));
}

#[test]
fn guidance_reaches_subtasks_and_reviewers_and_can_interrupt() {
    let mut story = Story::new("review: light\ntasks: [{key: a, prompt: A}]");
    story.say(".", Action::Tell { text: "No new crates.".into(), interrupt: false }).unwrap();
    story.build("a", "a1");
    assert!(prompt::evaluate(&story.run, story.task("a").id, 0).contains("No new crates."));

    story.say("a", Action::Tell { text: "Start over.".into(), interrupt: true }).unwrap();
    story.finish("a", approval());
    assert_eq!(story.stage("a"), Stage::Ready(Phase::Build), "the overtaken verdict is dropped");
    assert!(story.prompt("a").contains("Start over."));
}

#[test]
fn cancel_and_retry_keep_what_had_landed() {
    let plan = "tasks: [{key: a, prompt: A}, {key: b, prompt: B}, {key: c, prompt: C, needs: [b]}]";
    let mut story = Story::new(plan);
    story.build("a", "a1");
    story.say("", Action::Cancel).unwrap();
    story.finish("b", failed(FailureKind::Stopped));
    assert_eq!((story.run.state, story.stage("c")), (RunState::Cancelled, Stage::Cancelled));

    story.say("", retry()).unwrap();
    let stages = [".", "a", "b", "c"].map(|path| story.stage(path));
    assert_eq!(
        stages,
        [Stage::Blocked, Stage::Completed, Stage::Ready(Phase::Build), Stage::Pending]
    );
}

#[test]
fn retry_can_change_the_agent_to_one_that_the_plan_has() {
    let mut story = Story::new("tasks: [{key: a, prompt: A}]");
    story.finish("a", failed(FailureKind::Permanent));
    let with = |agent: &str| Action::Retry {
        credentials_id: None,
        feedback: String::new(),
        agent: Some(agent.into()),
        budget: Default::default(),
    };
    assert!(matches!(story.say("", with("nobody")), Err(Refusal::Invalid(_))));
    story.say("", with("codex")).unwrap();
    assert_eq!(story.run[story.jobs("a")[0]].call.as_ref().unwrap().0, "codex");
}

#[test]
fn a_run_whose_refs_cannot_be_removed_is_not_deleted() {
    let mut story = Story::new("prompt: P");
    let delete = || Action::Delete { keep_refs: false };
    assert!(story.say("", delete()).is_err(), "it has not ended");
    story.finish(".", failed(FailureKind::Permanent));
    story.say("", delete()).unwrap();
    assert_eq!(story.run.state, RunState::Deleting);
    story.finish(".", failed(FailureKind::Crashed));
    assert_eq!((story.run.state, story.run.ready_count()), (RunState::Failed, 0));
    assert!(story.run.reason.contains("was not deleted"));
}

#[test]
fn a_run_that_a_failed_delete_may_have_left_without_refs_cannot_be_reopened() {
    let mut story = Story::new("prompt: P");
    story.finish(".", failed(FailureKind::Permanent));
    story.say("", Action::Delete { keep_refs: false }).unwrap();
    story.finish(".", failed(FailureKind::Lost));
    assert!(story.say("", retry()).unwrap_err().to_string().contains("delete it again"));
    story.say("", Action::Delete { keep_refs: false }).unwrap();
    assert_eq!(story.run.state, RunState::Deleting);
}

#[test]
fn a_new_agent_reaches_the_pending_tasks_that_had_the_old_one() {
    let later = "{key: b, prompt: B, needs: [a]}, {key: c, prompt: C, needs: [a], agent: gemini}";
    let mut story = Story::new(&format!("tasks: [{{key: a, prompt: A}}, {later}]"));
    story.finish("a", failed(FailureKind::Permanent));
    let (feedback, agent, budget) = (String::new(), Some("codex".into()), Default::default());
    story.say("", Action::Retry { feedback, agent, budget, credentials_id: None }).unwrap();
    let agents = ["a", "b", "c"].map(|path| &story.run.settings(story.task(path).id).agent);
    assert_eq!(agents, ["codex", "codex", "gemini"]);
}

#[test]
fn work_by_hand_does_not_wait_for_the_machine_that_kept_an_agents_checkout() {
    let mut story = Story::new("prompt: Go.\nretries: 0");
    let failure = Failure { checkout_kept: true, ..Failure::new(FailureKind::Crashed, "no push") };
    story.finish(".", Outcome::Failure(failure));
    story.slots = 0;
    story.say(".", Action::HandBack { commit: "a".repeat(40), summary: String::new() }).unwrap();
    assert_eq!(story.run.needs().map(|need| &need.home).collect::<Vec<_>>(), [&None]);
}

#[test]
fn a_long_pause_is_told_once() {
    let mut story = Story::new(
        "notify: {command: tell}\ntasks: [{key: a, prompt: A}, {key: b, prompt: B, needs: a}]",
    );
    story.paused = true;
    story.build("a", "a1");
    story.assign();
    let told: Vec<_> = story.run.pending_notices().map(|it| &it.notice.text).collect();
    assert_eq!(told, ["Run abc123 is paused for 1h, by a rate limit or an outage."]);
}

#[test]
fn a_check_that_is_amended_away_above_a_subtask_must_pass_cold_on_that() {
    let tasks = "[{key: a, prompt: A, checks: [lint, test], approval: true}]";
    let mut story = Story::new(&format!("checks: [test, lint]\ntasks: {tasks}"));
    story.build("a", "a1");
    story.finish("a", Outcome::Checked(Checked { warm: true, ..Checked::default() }));
    assert_eq!(story.stage("a"), Stage::Waiting(Ask::Approval));
    let changes = plan::parse("{prompt: P, checks: [test]}").unwrap().root;
    story.say(".", Action::Amend(Box::new(TaskSpec { prompt: String::new(), ..changes }))).unwrap();
    assert_eq!(story.stage("a"), Stage::Ready(Phase::Check));
}

#[test]
fn subtasks_that_are_added_to_a_resolution_bring_it_the_full_review() {
    let plan =
        "conflict_review: none\ntasks: [{key: a, prompt: A}, {key: b, prompt: B, review: light}]";
    let mut story = Story::new(plan);
    story.build("a", "a1");
    story.build("b", "b1");
    story.finish("b", approval());
    story.finish("b", merged("both", &["file"]));
    let added = plan::parse_tasks("[{key: c, prompt: C, review: none}]").unwrap();
    story.say("b", Action::Add(added)).unwrap();
    story.finish("b", Outcome::Built(Built { only_resolves: true, ..built("b2") }));
    story.build("b/c", "c1");
    assert_eq!(story.stage("b"), Stage::Ready(Phase::Evaluate));
}
