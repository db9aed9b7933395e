//! What the parts of an executor know of each other.

/// The state of the whole executor.
#[derive(Clone, Debug, Default)]
pub(crate) struct Status {
    /// Whether the disk may hold task directories that are not counted yet.
    pub unscanned: bool,
    /// Jobs that have no result yet.
    pub running: usize,
    /// Jobs that are still to be run, reported, shipped or removed.
    pub held: usize,
    pub draining: bool,
    pub unwritable: bool,
    pub link: Link,
}

/// How things stand with the scheduler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Link {
    /// There is no stream.
    #[default]
    Away,
    /// A job may arrive.
    Offering,
    /// It has heard that there are no slots.
    Withdrawn,
}

impl Status {
    pub fn is_idle(&self) -> bool {
        !self.unscanned && self.held == 0
    }

    /// How many of its `configured` slots the executor offers.
    pub fn slots(&self, configured: u32) -> u32 {
        if self.draining || self.unwritable { 0 } else { configured }
    }
}
