//! The runs that have files here: naming them to the scheduler, and removing the deleted ones.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::time::Duration;

use retake_home::Home;
use tokio::sync::watch;
use tokio::time::Instant;
use tracing::{debug, warn};

use super::blocking;

/// The most runs that one heartbeat names.
const PAGE: usize = 1000;
/// How soon runs are named again.
const REPEAT: Duration = Duration::from_secs(3);
/// How long a run's environment may be here before the run is. To name it sooner would be to hear
/// that it was deleted.
const SUBMIT_LIMIT: Duration = Duration::from_secs(600);

type Ids = BTreeSet<String>;

/// The stream's side.
pub(super) struct Runs {
    present: watch::Receiver<Ids>,
    deleted: watch::Sender<Ids>,
    /// What is left to name in this round.
    unnamed: Vec<String>,
    due: Instant,
}

/// The disk's side, which may be slow.
pub(super) struct Keeper {
    home: Home,
    present: watch::Sender<Ids>,
    deleted: watch::Sender<Ids>,
}

pub(super) fn keeper(home: Home) -> (Runs, Keeper) {
    let (present, deleted) = (watch::Sender::default(), watch::Sender::default());
    let runs = Runs {
        present: present.subscribe(),
        deleted: deleted.clone(),
        unnamed: Vec::new(),
        due: Instant::now(),
    };
    (runs, Keeper { home, present, deleted })
}

impl Runs {
    /// Has the next heartbeat start a round, as the first of a stream does.
    pub fn start_over(&mut self) {
        self.unnamed.clear();
        self.due = Instant::now();
    }

    /// The runs for one heartbeat to name.
    pub fn next_page(&mut self) -> Vec<String> {
        let changed = self.present.has_changed().unwrap_or(false);
        if self.unnamed.is_empty() && (changed || Instant::now() >= self.due) {
            self.unnamed = self.present.borrow_and_update().iter().cloned().collect();
            self.due = Instant::now() + REPEAT;
        }
        self.unnamed.split_off(self.unnamed.len().saturating_sub(PAGE))
    }

    pub fn delete(&self, run_ids: Vec<String>) {
        self.deleted.send_if_modified(|deleted| {
            let before = deleted.len();
            deleted.extend(run_ids);
            deleted.len() > before
        });
    }
}

impl Keeper {
    pub async fn keep(self, interval: Duration) -> Infallible {
        let mut deleted = self.deleted.subscribe();
        let mut stuck = Ids::new();
        loop {
            let run_ids = deleted.borrow_and_update().clone();
            for run_id in run_ids {
                self.remove(run_id, &mut stuck).await;
            }
            self.look().await;
            tokio::time::timeout(interval, deleted.changed()).await.ok();
        }
    }

    async fn remove(&self, run_id: String, stuck: &mut Ids) {
        let (home, id) = (self.home.clone(), run_id.clone());
        match blocking(move || home.remove_run(&id)).await {
            // A supervisor has yet to stop.
            Ok(false) => return,
            Ok(true) => drop(stuck.remove(&run_id)),
            // What is left is named again, and so tried again.
            Err(error) if stuck.insert(run_id.clone()) => {
                warn!(run = run_id, %error, "cannot remove the files of a deleted run");
            }
            Err(_) => {}
        }
        self.deleted.send_if_modified(|deleted| {
            deleted.remove(&run_id);
            false
        });
    }

    pub async fn look(&self) {
        let (home, known) = (self.home.clone(), self.present.borrow().clone());
        match blocking(move || submitted(&home, &known)).await {
            Ok(found) if found != *self.present.borrow() => drop(self.present.send_replace(found)),
            Ok(_) => {}
            Err(error) => debug!(%error, "cannot list the runs that have files here"),
        }
    }
}

/// The runs with files in `home`, but for those that may still be on their way to the scheduler.
fn submitted(home: &Home, known: &Ids) -> io::Result<Ids> {
    let with_jobs: Ids = home.task_dirs()?.iter().map(|dir| dir.key().run_id.clone()).collect();
    let runs = home.runs()?.into_iter().filter(|(run_id, time)| {
        known.contains(run_id)
            || with_jobs.contains(run_id)
            || time.elapsed().is_ok_and(|age| age > SUBMIT_LIMIT)
            || home.has_checkouts(run_id)
    });
    Ok(runs.map(|(run_id, _)| run_id).collect())
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn every_run_is_named_once_in_a_round_of_bounded_pages() {
        let (mut runs, keeper) = keeper(Home::new("unused").unwrap());
        let all: Ids = (0..=PAGE).map(|number| format!("run{number:04}")).collect();
        keeper.present.send_replace(all.clone());
        let pages = [runs.next_page(), runs.next_page()];
        assert_eq!(pages.each_ref().map(Vec::len), [PAGE, 1]);
        assert_eq!(Ids::from_iter(pages.concat()), all);
    }

    #[test]
    fn a_run_that_is_still_being_submitted_is_not_named() {
        let root = tempfile::tempdir().unwrap();
        let home = Home::new(root.path()).unwrap();
        for run_id in ["justnow", "longago", "started"] {
            home.write_environment(run_id, []).unwrap();
        }
        let old = File::open(root.path().join("environments/longago")).unwrap();
        old.set_modified(SystemTime::now() - 2 * SUBMIT_LIMIT).unwrap();
        std::fs::create_dir_all(root.path().join("checkouts/started")).unwrap();
        assert_eq!(Vec::from_iter(submitted(&home, &Ids::new()).unwrap()), ["longago", "started"]);
    }
}
