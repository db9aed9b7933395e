//! Gives the space of deleted rows back to the file system. SQLite would only keep it for new rows.
//!
//! The writer does this in short steps between its transactions. A file from Retake 0.1.0 cannot
//! shrink in steps until it has been rewritten once, during which nothing else is written.

use std::time::{Duration, Instant};

use crate::connection::{Connection, Space};
use crate::error::Result;
use crate::page::MIB;
use crate::tables::clock;

const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// A rewrite that fails for want of room fills the disk for a moment, so it must be rare.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(600);
/// Less free space than this is soon used again.
const WORTH_RELEASING: i64 = 256 * 1024;
/// One MiB.
const PAGES_PER_STEP: u32 = 256;
/// So much data is rewritten in a fraction of a second.
const QUICK_REWRITE: i64 = 32 * MIB as i64;

pub(crate) struct Shrinker {
    next_look: Instant,
    /// Whether the file has yet to be cut to the size of the database.
    needs_checkpoint: bool,
}

impl Shrinker {
    pub(crate) fn new() -> Self {
        Self { next_look: Instant::now(), needs_checkpoint: false }
    }

    /// Takes one step, if one is due. Says whether another should follow at once.
    pub(crate) fn step(&mut self, db: &mut Connection) -> bool {
        if db.is_postgres() || Instant::now() < self.next_look {
            return false;
        }
        let pause = match self.shrink(db) {
            Ok(true) => return true,
            Ok(false) => LOOK_INTERVAL,
            Err(error) => {
                tracing::warn!(%error, "cannot shrink the database's file; will try again later");
                PAUSE_AFTER_FAILURE
            }
        };
        self.next_look = Instant::now() + pause;
        false
    }

    /// Whether it made the database smaller.
    fn shrink(&mut self, db: &mut Connection) -> Result<bool> {
        let Space { used, free, can_release } = db.space()?;
        if can_release && free >= WORTH_RELEASING {
            db.release_pages(PAGES_PER_STEP)?;
        } else if !can_release && used <= QUICK_REWRITE {
            db.rewrite(true)?;
        } else if !can_release && free >= (used + free) / 4 && !clock::has_work(db)? {
            tracing::info!(bytes = used, "rewriting the database's file once, to shrink it");
            db.rewrite(false)?;
        } else {
            self.needs_checkpoint = self.needs_checkpoint && !db.checkpoint()?;
            return Ok(false);
        }
        self.needs_checkpoint = true;
        Ok(true)
    }
}
