//! Transactions: of one write, or of a group that shares one sync.
//!
//! A write checks before it changes anything, so a refusal needs no savepoint. If one fails
//! halfway, which is rare, the group is rolled back and each write is made again by itself.

use std::slice;

use fail::fail_point;

use crate::commit::Commits;
use crate::connection::Connection;
use crate::error::{Error, Result};

/// How often a write is tried that keeps losing a race or a deadlock.
const ATTEMPTS: usize = 10;

/// A write that waits for its transaction.
pub(crate) trait Write: Send {
    /// Makes the change, and keeps the answer in place of any earlier one.
    fn apply<'a>(&'a mut self, db: &mut Connection, commits: &mut Commits<'a>) -> Result<()>;

    /// Gives the caller the answer that was kept, or the error.
    fn finish(self: Box<Self>, outcome: Result<()>);
}

/// Makes one write in a transaction of its own.
pub(crate) fn write_alone<T>(
    db: &mut Connection,
    mut write: impl FnMut(&mut Connection) -> Result<T>,
) -> Result<T> {
    for attempt in 0..ATTEMPTS {
        db.begin()?;
        // Two writers that both try again at once can deadlock each other for ever.
        let turn = if attempt == 0 { Ok(()) } else { db.wait_for_turn() };
        match turn.and_then(|()| write(db)) {
            Ok(answer) => return commit(db).map(|()| answer),
            Err(Error::Contended) => db.roll_back(),
            Err(error) => {
                db.roll_back();
                return Err(error);
            }
        }
    }
    Err(Error::Contended)
}

/// Makes writes in order, in one transaction if they allow it, and answers each.
pub(crate) fn write_together(db: &mut Connection, mut writes: Vec<Box<dyn Write>>) {
    if let Err(error) = db.begin() {
        return fail_all(writes, &error);
    }
    match apply_all(db, &mut writes) {
        Ok(outcomes) => match commit(db) {
            Ok(()) => writes.into_iter().zip(outcomes).for_each(|(w, outcome)| w.finish(outcome)),
            // It may have reached the disk, so a second try could answer "conflict" falsely.
            Err(error) => fail_all(writes, &error),
        },
        Err(_) => {
            db.roll_back();
            write_each_alone(db, writes);
        }
    }
}

/// Whether each write was made or refused. Any other failure spoils the transaction.
fn apply_all(db: &mut Connection, writes: &mut [Box<dyn Write>]) -> Result<Vec<Result<()>>> {
    let mut commits = Commits::default();
    let outcomes = writes.iter_mut().map(|write| match write.apply(db, &mut commits) {
        Err(error) if !error.is_refusal() => Err(error),
        outcome => Ok(outcome),
    });
    let outcomes = outcomes.collect::<Result<_>>()?;
    commits.flush(db).map(|()| outcomes)
}

fn commit(db: &mut Connection) -> Result<()> {
    fail_point!("store.before-commit");
    db.commit()?;
    fail_point!("store.after-commit");
    Ok(())
}

fn write_each_alone(db: &mut Connection, writes: Vec<Box<dyn Write>>) {
    let mut writes = writes.into_iter();
    while let Some(mut write) = writes.next() {
        let apply = |db: &mut _| apply_all(db, slice::from_mut(&mut write))?.into_iter().collect();
        match write_alone(db, apply) {
            // The rest would each wait for the same timeout.
            Err(error) if !db.is_connected() => {
                return fail_all(std::iter::once(write).chain(writes), &error);
            }
            outcome => write.finish(outcome),
        }
    }
}

fn fail_all(writes: impl IntoIterator<Item = Box<dyn Write>>, error: &Error) {
    writes.into_iter().for_each(|write| write.finish(Err(error.clone())));
}
