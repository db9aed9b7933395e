//! What subtasks inherit.

use std::sync::Arc;
use std::time::Duration;

use super::{Check, Review};

/// Declares each setting once: its type and its default.
macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $default:expr,)*) => {
        /// The settings in force for a task.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Settings {
            $($(#[$doc])* pub $name: $type,)*
        }

        /// The settings that a task gives itself. It inherits the others.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct Overrides {
            $($(#[$doc])* pub $name: Option<$type>,)*
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Settings {
            /// The settings of a subtask with these overrides.
            pub fn with(&self, overrides: &Overrides) -> Self {
                Self { $($name: overrides.$name.as_ref().unwrap_or(&self.$name).clone(),)* }
            }
        }

        impl Overrides {
            /// These overrides, and where one is unset, `other`'s.
            pub fn or(self, other: Self) -> Self {
                Self { $($name: self.$name.or(other.$name),)* }
            }
        }

        impl Settings {
            fn into_overrides(self) -> Overrides {
                Overrides { $($name: Some(self.$name),)* }
            }
        }
    };
}

// Long values are shared, because a hundred thousand tasks may inherit them.
settings! {
    /// The name of the agent that builds.
    agent: String = "claude".into(),
    /// A shell command that prepares a checkout, or nothing.
    setup: Arc<str> = "".into(),
    /// How long an agent may take.
    timeout: Duration = Duration::from_secs(3_600),
    /// How long all the checks may take. Zero stands for `timeout`.
    check_timeout: Duration = Duration::ZERO,
    /// How long an agent may print nothing. Zero is no limit.
    idle_timeout: Duration = Duration::ZERO,
    /// How long checkout and `setup` may take.
    setup_timeout: Duration = Duration::from_secs(1_800),
    /// How often a phase is run again after a job that gave no result.
    retries: u32 = 2,
    /// The task fails at this many rejections.
    max_attempts: u32 = 3,
    /// The task fails at this many conflicts.
    max_conflicts: u32 = 5,
    /// Shell commands that must succeed on the candidate.
    checks: Arc<[Check]> = Arc::default(),
    /// Whether a check that fails is run once more, alone, before its failure counts.
    confirm_checks: bool = true,
    /// Who reviews the candidate.
    review: Arc<Review> = Arc::default(),
    /// Who reviews a conflict's resolution, if not those whom `review` gives for it.
    conflict_review: Option<Arc<Review>> = None,
    /// Labels that an executor needs.
    runs_on: Arc<[String]> = Arc::default(),
    /// Whether a person sees an agent's subtasks before they start.
    approve_subtasks: bool = false,
}

impl Settings {
    /// How long all the checks may take.
    pub fn time_for_checks(&self) -> Duration {
        if self.check_timeout.is_zero() { self.timeout } else { self.check_timeout }
    }

    /// Who reviews a resolution that changes no more than its conflict needs.
    pub fn review_of_resolution(&self) -> &Review {
        let chosen = self.conflict_review.as_ref().or(self.review.conflict_default.as_ref());
        chosen.unwrap_or(&self.review)
    }
}

impl Overrides {
    /// Overrides that give exactly these settings, whatever the defaults come to be.
    pub(crate) fn spelling_out(settings: Settings) -> Self {
        let all = settings.into_overrides();
        Self { conflict_review: all.conflict_review.filter(Option::is_some), ..all }
    }
}
