//! Whom a run tells, and of what.

use super::EnvValue;

/// One way to tell people of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notify {
    /// Where a notice goes.
    pub target: Target,
    /// What to tell of. Empty: everything.
    pub on: Vec<Occasion>,
}

/// Where a notice goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// To a shell command.
    Command(String),
    /// To a URL.
    Webhook {
        /// The URL, which is often a secret itself.
        url: EnvValue,
        /// The name of the secret that signs the body.
        secret: Option<String>,
    },
}

/// What people can be told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// A task waits for a person.
    Person,
    /// A rate limit or an outage holds the run up for long.
    Pause,
    /// The run has completed, failed or was cancelled.
    End,
}

impl Occasion {
    pub(super) const BY_NAME: [(&str, Self); 3] =
        [("person", Self::Person), ("pause", Self::Pause), ("end", Self::End)];

    /// Its name in a plan, and in a notice.
    pub fn name(self) -> &'static str {
        Self::BY_NAME[self as usize].0
    }
}

impl Notify {
    /// Whether it is to be told of this.
    pub fn wants(&self, occasion: Occasion) -> bool {
        self.on.is_empty() || self.on.contains(&occasion)
    }
}
