//! Who reviews a candidate.

use std::str::FromStr;
use std::sync::Arc;

use super::PlanError;
use super::error::choose;

/// Evaluators and their arbiter. With no evaluator there is no review.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Review {
    /// They all run at once.
    pub evaluators: Vec<Evaluator>,
    /// What turns their verdicts into one.
    pub arbiter: Arbiter,
    /// Who reviews a conflict's resolution unless the plan says, if not this same review.
    pub conflict_default: Option<Arc<Review>>,
}

impl Review {
    /// A review from a preset or from evaluators. An `arbiter` replaces the preset's.
    pub fn from_fields(
        preset: Option<Preset>,
        evaluators: Vec<Evaluator>,
        arbiter: Option<Arbiter>,
    ) -> Result<Self, PlanError> {
        let review = match preset {
            None => Self { evaluators, ..Self::default() },
            Some(preset) if evaluators.is_empty() => preset.into(),
            Some(_) => {
                let cause = "a preset brings its own evaluators; remove `preset` or `evaluators`";
                return Err(PlanError::new(cause).under("preset"));
            }
        };
        Ok(Self { arbiter: arbiter.unwrap_or(review.arbiter), ..review })
    }

    /// The agent of each evaluator, and of an arbiter that has one. `None` stands for the task's.
    pub fn agents(&self) -> impl Iterator<Item = Option<&str>> {
        let arbiter = match &self.arbiter {
            Arbiter::Agent { agent, .. } if !self.evaluators.is_empty() => Some(agent),
            _ => None,
        };
        self.evaluators.iter().map(|it| &it.agent).chain(arbiter).map(Option::as_deref)
    }
}

/// One reviewer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Evaluator {
    /// Unique in its review.
    pub name: String,
    /// Its agent, if not the task's.
    pub agent: Option<String>,
    /// What to look for. If empty, the brief that goes with its name, or a general one.
    pub prompt: String,
}

/// What turns verdicts into a decision.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Arbiter {
    /// Every evaluator must approve.
    #[default]
    All,
    /// More than half must approve.
    Majority,
    /// An agent upholds or dismisses each finding.
    Agent {
        /// Its agent, if not the task's.
        agent: Option<String>,
        /// Further instructions.
        prompt: String,
        /// Whether it is left out when every evaluator approves with no finding.
        only_for_findings: bool,
    },
}

/// A review that has a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preset {
    /// No review.
    None,
    /// One evaluator.
    Light,
    /// Four evaluators and an arbiter.
    Standard,
}

impl Preset {
    pub(super) const BY_NAME: [(&str, Self); 3] =
        [("none", Self::None), ("light", Self::Light), ("standard", Self::Standard)];
}

/// From its name, in any letter case.
impl FromStr for Preset {
    type Err = PlanError;

    fn from_str(name: &str) -> Result<Self, PlanError> {
        choose("preset", name, &Self::BY_NAME)
    }
}

impl From<Preset> for Review {
    fn from(preset: Preset) -> Self {
        let (names, arbiter): (&[&str], _) = match preset {
            Preset::None => (&[], Arbiter::All),
            Preset::Light => (&["review"], Arbiter::All),
            Preset::Standard => (
                &["correctness", "tests", "security", "design"],
                Arbiter::Agent { agent: None, prompt: String::new(), only_for_findings: true },
            ),
        };
        let evaluator =
            |name: &&str| Evaluator { name: (*name).into(), agent: None, prompt: String::new() };
        let conflict_default = (preset == Preset::Standard).then(|| Arc::new(Preset::Light.into()));
        Self { evaluators: names.iter().map(evaluator).collect(), arbiter, conflict_default }
    }
}
