//! The value of `pull_request`.

use super::fields::{Mapping, mapping};
use super::node::{Node, Value};
use super::parts::{shape_of, words};
use super::shape::Shape;
use super::values::{FromNode, Read};
use crate::plan::{ForgeKind, PullRequest};

/// A mapping, or `true` for one with no fields, or `false` for no pull request.
pub struct Wanted(pub Option<PullRequest>);

mapping! {
    struct PullRequestFields {
        /// Default: guessed from the remote.
        forge: ForgeKind,
        /// The branch to merge into. Default: the branch that the run starts from.
        base: String,
        /// Whether it opens as a draft.
        draft: bool,
        /// The names of its labels.
        labels: Vec<String>,
        /// The logins of those whose review is requested.
        reviewers: Vec<String>,
        /// Whether each top-level task gets a pull request of its own.
        per_task: bool,
        /// The most rounds that reviews, red CI and conflicts may begin. Default: 10.
        max_rounds: u32,
    }
}

impl FromNode for Wanted {
    const SHAPE: Shape = Shape::Either(
        &Shape::Flag,
        &Shape::Defined("pull_request", &shape_of::<PullRequestFields>(&[])),
    );

    fn from_node(node: &Node) -> Read<Self> {
        if let Value::Text(_) = node.value {
            return Ok(Self(bool::from_node(node)?.then(PullRequest::default)));
        }
        let PullRequestFields { forge, base, draft, labels, reviewers, per_task, max_rounds } =
            PullRequestFields::read(node)?;
        Ok(Self(Some(PullRequest {
            forge,
            base,
            draft: draft.unwrap_or_default(),
            labels: labels.unwrap_or_default(),
            reviewers: reviewers.unwrap_or_default(),
            per_task: per_task.unwrap_or_default(),
            max_rounds,
        })))
    }
}

impl FromNode for ForgeKind {
    const SHAPE: Shape = Shape::Choice(|| words(&Self::BY_NAME));

    fn from_node(node: &Node) -> Read<Self> {
        String::from_node(node)?.parse()
    }
}
