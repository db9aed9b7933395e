//! Where a work package stands, and how it may move.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A column of Spec Kitty's board.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    /// The log has no transition for it.
    #[default]
    Uninitialized,
    /// Where its first transition comes from.
    Genesis,
    /// It waits for someone to take it.
    Planned,
    /// Someone has taken it.
    Claimed,
    /// It is being built.
    InProgress,
    /// It waits for a reviewer.
    ForReview,
    /// It is being reviewed.
    InReview,
    /// It passed its review.
    Approved,
    /// It is finished for good.
    Done,
    /// It cannot go on.
    Blocked,
    /// It was given up for good.
    Canceled,
}

impl Lane {
    /// Whether it stands for accepted work.
    pub(crate) fn is_accepted(self) -> bool {
        matches!(self, Self::Approved | Self::Done)
    }

    /// Whether it comes before review.
    pub(crate) fn is_early(self) -> bool {
        matches!(self, Self::Planned | Self::Claimed | Self::InProgress)
    }

    /// The next lane on the legal way to `goal`, unless this is the goal or is final.
    pub(crate) fn toward(self, goal: Self) -> Option<Self> {
        use Lane::*;
        Some(match (self, goal) {
            _ if self == goal => return None,
            (Done | Canceled, _) => return None,
            (Uninitialized | Genesis, _) => Planned,
            (_, Blocked) | (InProgress | InReview | Approved, Planned) | (Approved, Done) => goal,
            (InReview, Approved | Done) => Approved,
            (Claimed | InReview | Approved | Blocked, _) => InProgress,
            (Planned, _) => Claimed,
            (InProgress, _) => ForReview,
            (ForReview, _) => InReview,
        })
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a review concluded.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The work is good.
    Approved,
    /// The work must be fixed.
    ChangesRequested,
    /// Any other word, which Spec Kitty also keeps, and which decides nothing.
    #[serde(untagged)]
    Other(String),
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::Lane::*;

    #[test]
    fn every_way_takes_legal_edges_and_arrives() {
        let forward = [Genesis, Planned, Claimed, InProgress, ForReview, InReview, Approved, Done];
        let is_legal = |from, to| {
            forward.windows(2).any(|edge| edge == [from, to])
                || matches!((from, to), (InProgress | InReview | Approved, Planned))
                || matches!((from, to), (InReview | Approved | Blocked, InProgress))
                || (to == Blocked && forward[1..7].contains(&from))
        };
        for start in forward[..7].iter().copied().chain([Blocked]) {
            for goal in [Planned, InProgress, ForReview, InReview, Approved, Done, Blocked] {
                let way = std::iter::successors(Some(start), |lane| lane.toward(goal));
                let way: Vec<_> = way.take(10).collect();
                assert_eq!(way.last(), Some(&goal), "{way:?}");
                assert!(way.windows(2).all(|edge| is_legal(edge[0], edge[1])), "{way:?}");
            }
        }
    }

    #[test]
    fn nothing_leaves_a_final_lane() {
        assert_eq!([Done, Canceled].map(|lane| lane.toward(InProgress)), [None, None]);
    }
}
