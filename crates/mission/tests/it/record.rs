use std::fs::{self, File};
use std::sync::Arc;

use retake_core::decide::{Action, Command, Input, decide, submit};
use retake_core::event::{
    Draft, Event, EventKind, Rejected, Rejection, RejectionCause, Submission,
};
use retake_core::outcome::Finding;
use retake_core::run::{Phase, Stage};
use retake_core::{TaskId, Time};
use retake_mission::{Delivery, Lane, Progress, Recorded, Relay, Verdict};
use serde_json::{Value, json};

use crate::world::{CYCLE, DIR, LOG, World, event, lines, rejection};

/// Earlier than every event of the fixtures, as if this clock ran behind.
const NOW: Time = Time(1_700_000_000_000_000);

/// A run of the world's mission, whose WP01 is being built.
struct Play {
    world: World,
    progress: Progress,
}

impl Play {
    fn start(world: World) -> Self {
        let submission = Submission {
            id: "abcdef".into(),
            namespace: "default".into(),
            creator: "ann".into(),
            credentials_id: String::new(),
            check_only: false,
            after: None,
            plan: world.mission().plan().unwrap().plan,
        };
        let events = submit(submission, NOW).unwrap().events;
        let mut play = Self { world, progress: Progress::begin(&events[0]).unwrap() };
        events[1..].iter().for_each(|event| play.progress.apply(event).unwrap());
        play
    }

    fn happen(&mut self, kind: EventKind) {
        let run = self.progress.run();
        let task = run.current(run.find("WP01").unwrap()).unwrap().id;
        self.progress.apply(&Event { time: NOW, task, kind }).unwrap();
    }

    fn enter(&mut self, stage: Stage) {
        self.happen(EventKind::TaskMoved(stage));
    }

    fn reject(&mut self, cause: RejectionCause, text: &str) {
        let findings =
            vec![Finding { text: text.into(), source: "tests".into(), ..Finding::default() }];
        let rejection = Rejection { cause, findings, reason: "naïve\u{2028}sum".into() };
        self.happen(EventKind::TaskRejected(Arc::new(Rejected {
            rejection,
            restart: Draft::default(),
        })));
        self.enter(Stage::Rejected);
        self.happen(EventKind::FixAttemptCreated(TaskId(
            self.progress.run().task_count() as u32 + 1,
        )));
        self.enter(Stage::Ready(Phase::Build));
    }

    fn command(&mut self, path: &str, action: Action) {
        let command =
            Command { person: "ann".into(), path: path.into(), wait_id: String::new(), action };
        let events = decide(self.progress.run(), Input::Command(command), NOW).unwrap().events;
        events.iter().for_each(|event| self.progress.apply(event).unwrap());
    }

    fn deliver(&mut self, Relay { path, delivery, text, .. }: Relay) {
        match delivery {
            Delivery::Reject => self.command(&path, Action::Reject(text.into())),
            Delivery::Tell => self.command(&path, Action::Tell { text, interrupt: true }),
        }
    }

    fn record(&self) -> Recorded {
        self.world.mission().record(&self.progress).unwrap()
    }

    fn person_logs(&self, event: Value) {
        self.world.repo.write(LOG, self.world.repo.read(LOG) + &lines(&[event]));
    }

    fn state(&self) -> (Lane, Option<Verdict>) {
        let package = self.world.mission().status().unwrap().work_packages["WP01"].clone();
        (package.lane, package.verdict)
    }
}

#[test]
fn a_rejection_gets_the_next_cycle_and_its_fix_is_approved() {
    let world = World::new();
    world.cycle(DIR, "Earlier.");
    world.repo.write(LOG, rejection(CYCLE).to_string());
    let mut play = Play::start(world);
    play.reject(RejectionCause::Review, "Round the total.");
    play.record();
    assert_eq!(play.state(), (Lane::InProgress, Some(Verdict::ChangesRequested)));
    let feedback = play.world.mission().feedback("WP01").unwrap().unwrap();
    assert_eq!(feedback.reference, "review-cycle://shop/WP01-cart/review-cycle-2.md");
    assert!(feedback.is_prior_rejection && feedback.text().contains("Round the total."));

    play.reject(RejectionCause::Conflict, "No verdict.");
    play.enter(Stage::Completed);
    play.record();
    assert_eq!(play.state(), (Lane::Approved, Some(Verdict::Approved)));
    assert!(play.world.repo.read(LOG).is_ascii());
    assert!(!play.world.path(DIR).join("tasks/WP01-cart/review-cycle-3.md").exists());
}

#[test]
fn recording_in_steps_at_once_or_again_gives_the_same_files() {
    let mut play = Play::start(World::new());
    let mut stages = vec![String::new()];
    for text in ["First.", "Second.\r\n"] {
        play.record();
        stages.push(play.world.repo.read(LOG));
        play.reject(RejectionCause::Check, text);
    }
    play.enter(Stage::Completed);
    play.record();
    let whole = play.world.repo.fingerprint();
    assert_eq!(play.record(), Recorded::default());
    // Each time, the cycles are on disk but not in the log, as after a kill between the two.
    for stage in stages {
        play.world.repo.write(LOG, stage);
        assert!(play.record().events > 0);
        assert_eq!(play.world.repo.fingerprint(), whole);
    }
}

#[test]
fn a_persons_rejection_is_passed_on_and_never_overwritten() {
    for (stage, delivery) in
        [(Stage::Ready(Phase::Evaluate), Delivery::Tell), (Stage::Completed, Delivery::Reject)]
    {
        let mut play = Play::start(World::new());
        play.record();
        play.world.cycle(DIR, "Use cents.");
        play.person_logs(rejection(CYCLE));
        play.enter(stage);
        let before = play.world.repo.read(LOG);
        let relay = play.record().relays.remove(0);
        assert_eq!(play.world.repo.read(LOG), before);
        assert_eq!((&*relay.path, relay.delivery), ("WP01", delivery));
        assert!(relay.text.ends_with("Use cents."));

        play.deliver(relay);
        assert!(play.record().relays.is_empty());
        assert_eq!(play.state(), (Lane::InProgress, Some(Verdict::ChangesRequested)));
        assert_eq!(play.world.mission().feedback("WP01").unwrap().unwrap().reference, CYCLE);
        play.enter(Stage::Completed);
        play.record();
        assert_eq!(play.state(), (Lane::Approved, Some(Verdict::Approved)));
    }
}

#[test]
fn of_two_rejections_neither_is_lost() {
    let mut play = Play::start(World::new());
    play.record();
    play.person_logs(rejection("one"));
    play.person_logs(event("2 B in_progress planned ref=two"));
    for word in ["one", "two"] {
        let relay = play.record().relays.remove(0);
        assert!(relay.text.ends_with(word) && relay.warning.is_some());
        play.deliver(relay);
    }
    assert!(play.record().relays.is_empty());
}

#[test]
fn a_rejection_of_a_failed_task_waits_in_the_log() {
    let mut play = Play::start(World::new());
    play.enter(Stage::Failed(retake_core::run::Halt {
        cause: None,
        message: "the budget is spent".into(),
    }));
    play.record();
    assert_eq!(play.state().0, Lane::Blocked);
    play.person_logs(rejection("Use cents."));
    assert_eq!(play.record(), Recorded { held: vec!["WP01".into()], ..Recorded::default() });
}

#[test]
fn cancelling_a_run_leaves_its_work_packages_open() {
    let mut play = Play::start(World::new());
    play.command(".", Action::Cancel);
    play.record();
    assert_eq!(play.state().0, Lane::Planned);
    assert_eq!(play.world.mission().plan().unwrap().plan.root.tasks.len(), 2);
}

#[test]
fn a_skipped_work_package_is_planned_again_and_takes_no_rejection() {
    let mut play = Play::start(World::new());
    play.command("WP01", Action::Skip { reason: String::new(), keep_dependents: true });
    play.record();
    assert_eq!(play.state().0, Lane::Planned);
    play.world.cycle(DIR, "Use cents.");
    play.person_logs(rejection(CYCLE));
    let Recorded { relays, held, .. } = play.record();
    assert_eq!((relays, held), (vec![], vec!["WP01".to_owned()]));
}

#[test]
fn a_work_package_that_a_person_canceled_stays_so() {
    let mut play = Play::start(World::new());
    play.world.log(&[event("1 A planned canceled")]);
    play.reject(RejectionCause::Review, "Late.");
    play.enter(Stage::Completed);
    assert_eq!(play.record().events, 0);
}

#[test]
fn recording_waits_for_spec_kittys_lock_and_reads_the_log_under_it() {
    let world = World::new();
    let meta = json!({"topology": "lanes", "coordination_branch": "b", "mission_id": "01KABCDE00"});
    world.repo.write(&format!("{DIR}/meta.json"), meta.to_string());
    let play = Play::start(world);
    play.record();
    let lock =
        File::open(play.world.path(".git/spec-kitty-locks/shop-01KABCDE.status.lock")).unwrap();
    lock.lock().unwrap();
    std::thread::scope(|scope| {
        let recording = scope.spawn(|| play.record());
        // Real work, during which a writer that ignored the lock would finish.
        play.world.repo.commit("Plan");
        play.person_logs(rejection("Use cents."));
        lock.unlock().unwrap();
        assert_eq!(recording.join().unwrap().relays.len(), 1);
    });
}

#[test]
fn nothing_is_written_through_a_link_or_into_another_mission() {
    let mut play = Play::start(World::new());
    play.reject(RejectionCause::Review, "Round the total.");
    play.world.repo.sh("cp -R kitty-specs/shop kitty-specs/other");
    let error = play.world.open("kitty-specs/other").unwrap().record(&play.progress).unwrap_err();
    assert!(error.to_string().contains("not a run of this mission"), "{error}");

    play.world.repo.sh("mkdir ../out; ln -s \"$PWD/../out\" kitty-specs/shop/tasks/WP01-cart");
    assert!(play.world.mission().record(&play.progress).is_err());
    assert_eq!(fs::read_dir(play.world.top.join("out")).unwrap().count(), 0);
}
