//! What subtasks inherit.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::file::{Shape, mapping};
use super::validate::Size;
use super::{Check, Review, Sandbox};

/// Declares each setting once: its description, type, default and, for a number, its range.
///
/// From that come inheritance, the reader, the JSON Schema, the setting's share of a plan's size, and
/// its refusal in an agent's subtasks. Any further rule for it goes in `validate/settings.rs`.
macro_rules! settings {
    ($(
        $(#[doc = $doc:literal])*
        $name:ident: $type:ty = $default:expr $(, within $min:literal..=$max:literal)?;
    )*) => {
        /// The settings in force for a task.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Settings {
            $($(#[doc = $doc])* pub $name: $type,)*
        }

        mapping! {
            /// The settings that a task gives itself. It inherits the others.
            #[derive(Clone, Debug, Default, PartialEq, Eq)]
            pub struct Overrides {
                $($(#[doc = $doc])* $name: $type $(=> Shape::Within($min, $max))?,)*
            }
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

            /// These overrides, without those that `other` has too.
            pub fn except(self, other: &Self) -> Self {
                Self { $($name: self.$name.filter(|_| other.$name.is_none()),)* }
            }

            /// The names of the settings that are set.
            pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
                [$(self.$name.is_some().then_some(stringify!($name)),)*].into_iter().flatten()
            }

            /// The name, value and allowed range of each number that is set.
            pub(super) fn numbers(
                &self,
            ) -> impl Iterator<Item = (&'static str, u32, RangeInclusive<u32>)> {
                let all = [$($(self.$name.map(|n| (stringify!($name), n, $min..=$max)),)?)*];
                all.into_iter().flatten()
            }
        }

        impl Size for Overrides {
            fn size(&self) -> usize {
                [$(self.$name.size(),)*].into_iter().sum()
            }
        }

        impl Settings {
            fn into_overrides(self) -> Overrides {
                Overrides { $($name: Some(self.$name),)* }
            }
        }
    };
}

// Long values are shared, because a hundred thousand tasks may inherit them. Editors show these
// comments to whoever writes a plan.
settings! {
    /// The agent that builds: claude, codex, gemini, opencode, copilot, qwen, or one of `agents`.
    /// Default: claude.
    agent: String = "claude".into();
    /// The builder after the first rejection, after the second, and so on. The last one stays.
    /// Conflicts do not count.
    escalate: Arc<[String]> = Arc::default();
    /// Who takes a job while its own agent is paused by a rate limit or an outage: the first of these
    /// that is not paused too.
    fallback: Arc<[String]> = Arc::default();
    /// A shell command that prepares a checkout.
    setup: Arc<str> = "".into();
    /// The files that `setup` depends on, as lines of .gitignore. While they are unchanged, a warm
    /// checkout skips it.
    setup_inputs: Arc<[String]> = Arc::default();
    /// The directory of the repository in which agents and commands run. Default: its top.
    workdir: Arc<str> = "".into();
    /// What agents, `setup`, `format` and checks may reach. Default: false, all that the executor can.
    sandbox: Arc<Sandbox> = Arc::default();
    /// Whether a checkout may start with the ignored files that an earlier job left. Default: true.
    warm: bool = true;
    /// Whether the checks must pass once in a checkout that has none of those. Default: true.
    cold_check: bool = true;
    /// For an agent, and unless `check_timeout` is set, for all the checks. Default: 1h.
    timeout: Duration = Duration::from_secs(3_600);
    /// For all the checks. Default: 0, which stands for `timeout`.
    check_timeout: Duration = Duration::ZERO;
    /// How long an agent may print nothing. Default: 0, no limit.
    idle_timeout: Duration = Duration::ZERO;
    /// For checkout and `setup`. Default: 30m.
    setup_timeout: Duration = Duration::from_secs(1_800);
    /// How often a phase is run again after a job that gave no result. Default: 2.
    retries: u32 = 2, within 0..=100;
    /// The task fails at this many rejections. Default: 3.
    max_attempts: u32 = 3, within 1..=50;
    /// The task fails at this many conflicts. Default: 5.
    max_conflicts: u32 = 5, within 1..=40;
    /// Shell commands that must succeed on the result.
    checks: Arc<[Check]> = Arc::default();
    /// Whether a check that fails is run once more, alone, before its failure counts. Default: true.
    confirm_checks: bool = true;
    /// Who reviews the result. Default: none.
    review: Arc<Review> = Arc::default();
    /// Who reviews a conflict's resolution that changes nothing else. Default: light under the
    /// preset standard, and otherwise `review`.
    conflict_review: Option<Arc<Review>> = None;
    /// Labels that an executor needs.
    runs_on: Arc<[String]> = Arc::default();
    /// Whether a person sees an agent's subtasks before they start.
    approve_subtasks: bool = false;
    /// Shell commands that run after the builder, and whose changes join its result.
    format: Arc<[String]> = Arc::default();
    /// Paths that a builder may not change, as lines of .gitignore. One that starts with `!` exempts.
    protect: Arc<[String]> = Arc::default();
}

impl Settings {
    /// `workdir` in its shortest form, which is empty for the top.
    pub fn directory(&self) -> String {
        let steps = self.workdir.split('/').filter(|step| !matches!(*step, "" | "."));
        steps.collect::<Vec<_>>().join("/")
    }

    /// Whether a candidate that has passed the checks under `other` has passed them under these.
    pub fn checks_as(&self, other: &Self) -> bool {
        (&self.checks, &self.setup, &self.workdir) == (&other.checks, &other.setup, &other.workdir)
            && (&self.runs_on, self.warm) == (&other.runs_on, other.warm)
            && (self.cold_check, &self.sandbox) == (other.cold_check, &other.sandbox)
    }

    /// Whether the checks up to `command` run as they do under `other`, so that it would fail again.
    pub fn gets_to_check_as(&self, other: &Self, command: &str) -> bool {
        let count = other.checks.iter().position(|it| it.command == command).map_or(0, |at| at + 1);
        let up_to_it = |it: &Self| Self {
            checks: it.checks.iter().take(count).cloned().collect(),
            ..it.clone()
        };
        up_to_it(self).checks_as(&up_to_it(other))
    }

    /// Whether it has the same reviews as `other`.
    pub fn reviews_as(&self, other: &Self) -> bool {
        (&self.review, &self.conflict_review) == (&other.review, &other.conflict_review)
    }

    /// How long all the checks may take.
    pub fn time_for_checks(&self) -> Duration {
        if self.check_timeout.is_zero() { self.timeout } else { self.check_timeout }
    }

    /// Who reviews a resolution that changes no more than its conflict needs.
    pub fn review_of_resolution(&self) -> &Arc<Review> {
        let chosen = self.conflict_review.as_ref().or(self.review.conflict_default.as_ref());
        chosen.unwrap_or(&self.review)
    }
}

impl Overrides {
    /// The commands that it gives for `format`, if any.
    pub fn format_commands(&self) -> &[String] {
        self.format.as_deref().unwrap_or_default()
    }

    /// The patterns that it gives for `protect`, if any.
    pub fn protect_patterns(&self) -> &[String] {
        self.protect.as_deref().unwrap_or_default()
    }

    /// Whether it names a `workdir`.
    pub fn has_workdir(&self) -> bool {
        self.workdir.as_ref().is_some_and(|it| !it.is_empty())
    }

    /// The patterns that it gives for `setup_inputs`, if any.
    pub fn input_patterns(&self) -> &[String] {
        self.setup_inputs.as_deref().unwrap_or_default()
    }

    /// Overrides that give exactly these settings, whatever the defaults come to be.
    pub(crate) fn spelling_out(settings: Settings) -> Self {
        let all = settings.into_overrides();
        // Left out, these mean the same, also to an older Retake.
        Self {
            conflict_review: all.conflict_review.filter(Option::is_some),
            escalate: all.escalate.filter(|it| !it.is_empty()),
            fallback: all.fallback.filter(|it| !it.is_empty()),
            format: all.format.filter(|it| !it.is_empty()),
            protect: all.protect.filter(|it| !it.is_empty()),
            setup_inputs: all.setup_inputs.filter(|it| !it.is_empty()),
            workdir: all.workdir.filter(|it| !it.is_empty()),
            sandbox: all.sandbox.filter(|it| it.is_on),
            warm: all.warm.filter(|&it| !it),
            cold_check: all.cold_check.filter(|&it| !it),
            ..all
        }
    }
}
