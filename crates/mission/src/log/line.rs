//! One line of the log. Fields that decide nothing are not checked, since old logs vary in them.

use serde::de::{DeserializeOwned, Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::json::is_set;
use crate::lane::{Lane, Verdict};

/// References that stand for no feedback.
const MARKERS: [&str; 3] = ["force-override", "action-review-claim", "workflow-review-claim"];
const MARKER_PREFIXES: [&str; 3] = ["review:", "approval:", "auto-approval:"];

pub enum Line {
    Annotation(Annotation),
    Transition(Transition),
    /// An event of the mission as a whole.
    Other,
}

/// The fields that tell what a line is.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Shape {
    kind: Value,
    #[serde(deserialize_with = "present")]
    event_type: bool,
    r#type: Value,
    event_name: Value,
}

impl Line {
    pub fn parse(text: &str, line: usize) -> Result<Self, String> {
        if !text.starts_with('{') {
            return Err("this is not a JSON object".into());
        }
        let shape: Shape = fields(text)?;
        let starts = |value: &Value, start| value.as_str().is_some_and(|it| it.starts_with(start));
        if shape.kind == "annotation" {
            fields(text).map(Self::Annotation)
        } else if !shape.kind.is_null() {
            Err(format!("unknown kind of event {}", shape.kind))
        } else if shape.event_type
            || starts(&shape.r#type, "Retrospective")
            || starts(&shape.event_name, "retrospective.")
        {
            Ok(Self::Other)
        } else {
            let event: Transition = fields(text)?;
            let seed = event.actor.starts_with("migration:").then(|| text.into());
            Ok(Self::Transition(Transition { line, seed, ..event }))
        }
    }
}

/// The slow second try lets the last of a repeated key count, and words errors without a position.
fn fields<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).or_else(|_| {
        let value = serde_json::from_str(text)
            .map_err(|error| format!("this is not valid JSON at column {}", error.column()))?;
        serde_json::from_value(value).map_err(|error| error.to_string())
    })
}

/// A change to a work package that leaves its lane alone.
#[derive(Debug, Deserialize)]
pub struct Annotation {
    pub event_id: String,
    pub wp_id: String,
    pub at: String,
    #[serde(rename = "actor", deserialize_with = "present")]
    _actor: bool,
    pub delta: Delta,
}

#[derive(Debug, Deserialize)]
pub struct Delta {
    pub review: Option<Override>,
}

/// An arbiter's decision. With empty fields it withdraws the one before.
#[derive(Debug, Deserialize)]
pub struct Override {
    at: Value,
    actor: Value,
    wp_id: Value,
    reason: Value,
}

impl Override {
    pub fn is_complete(&self) -> bool {
        [&self.at, &self.actor, &self.wp_id, &self.reason].into_iter().all(is_set)
    }
}

/// A work package's move from one lane to another.
#[derive(Debug, Deserialize)]
pub struct Transition {
    pub event_id: String,
    pub wp_id: String,
    pub from_lane: Lane,
    pub to_lane: Lane,
    pub at: String,
    #[serde(deserialize_with = "identity")]
    pub actor: String,
    #[serde(deserialize_with = "truth")]
    pub force: bool,
    #[serde(rename = "execution_mode", deserialize_with = "present")]
    _execution_mode: bool,
    #[serde(default)]
    pub reason: Value,
    review_ref: Option<String>,
    #[serde(default, deserialize_with = "unless_empty")]
    pub review_result: Option<ReviewResult>,
    /// Its place in the file.
    #[serde(skip)]
    pub line: usize,
    /// If a migration made this event up afterwards, its line.
    #[serde(skip)]
    pub seed: Option<Box<str>>,
}

#[derive(Debug, Deserialize)]
pub struct ReviewResult {
    pub reviewer: Option<String>,
    pub verdict: Verdict,
    pub reference: Option<String>,
}

impl Transition {
    /// Its place in time.
    pub fn key(&self) -> (&str, &str) {
        (&self.at, &self.event_id)
    }

    pub fn is_seed(&self) -> bool {
        self.seed.is_some()
    }

    pub fn is_rollback(&self) -> bool {
        let from_review = self.from_lane == Lane::InReview
            || (self.from_lane == Lane::ForReview && self.review_ref.is_some());
        from_review && self.to_lane.is_early()
    }

    pub fn verdict(&self) -> Option<&Verdict> {
        self.review_result.as_ref().map(|result| &result.verdict)
    }

    /// Whether it asks for changes, or sends work back with feedback or from a reviewer's hands.
    pub fn is_rejection(&self) -> bool {
        let was_judged = self.from_lane == Lane::InReview || self.from_lane.is_accepted();
        self.verdict() == Some(&Verdict::ChangesRequested)
            || (self.to_lane.is_early() && (was_judged || self.feedback_ref().is_some()))
    }

    /// Its `review_ref`, unless that is blank or a marker.
    pub fn feedback_ref(&self) -> Option<&str> {
        meaningful(self.review_ref.as_deref()?)
    }

    /// Where a rejection's feedback is, if it says so anywhere.
    pub fn any_reference(&self) -> Option<&str> {
        let of_result = || meaningful(self.review_result.as_ref()?.reference.as_deref()?);
        self.feedback_ref().or_else(of_result)
    }
}

fn meaningful(reference: &str) -> Option<&str> {
    let reference = reference.trim();
    let has_prefix = |prefix| reference.strip_prefix(prefix).is_some_and(|rest| !rest.is_empty());
    let is_marker = MARKERS.contains(&reference) || MARKER_PREFIXES.into_iter().any(has_prefix);
    (!reference.is_empty() && !is_marker).then_some(reference)
}

fn present<'de, D: Deserializer<'de>>(field: D) -> Result<bool, D::Error> {
    IgnoredAny::deserialize(field).map(|_| true)
}

fn truth<'de, D: Deserializer<'de>>(field: D) -> Result<bool, D::Error> {
    Value::deserialize(field).map(|value| is_set(&value))
}

/// An actor's name: the text itself, or its tool, or else its role.
fn identity<'de, D: Deserializer<'de>>(field: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(field)? {
        Value::String(name) => name,
        actor => {
            let mut names = ["tool", "role"].into_iter().filter_map(|key| actor[key].as_str());
            names.find(|name| !name.is_empty()).unwrap_or_default().to_owned()
        }
    })
}

fn unless_empty<'de, D: Deserializer<'de>>(field: D) -> Result<Option<ReviewResult>, D::Error> {
    let value = Some(Value::deserialize(field)?).filter(is_set);
    value.map(serde_json::from_value).transpose().map_err(D::Error::custom)
}
