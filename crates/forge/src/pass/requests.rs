//! Which reviews and comments ask for a round, and what its agent is told of them.

use retake_core::outcome::MAX_TEXT;
use retake_core::text;

use crate::connection::Connection;
use crate::error::Result;
use crate::forges::{Remark, RemarkKind};
use crate::text::incoming::{names_retake, plain, visible};
use crate::text::marks;

/// What one person with write access asks for.
pub(super) struct Request {
    pub person: String,
    pub feedback: String,
    /// The remarks that it is made of.
    pub remark_ids: Vec<String>,
    /// Those that get a reply: the first of each discussion, and one for all that are in none.
    pub reply_ids: Vec<String>,
}

/// The oldest request that has not been `handled`. A review is one, with all its comments.
pub(super) fn next(
    connection: &Connection,
    remarks: &[Remark],
    handled: &[String],
) -> Result<Option<Request>> {
    let is_new = |it: &&Remark| marks::of(&it.body).is_none() && !handled.contains(&it.id());
    let new: Vec<_> = remarks.iter().filter(is_new).collect();
    let is_review = |it: &Remark| matches!(it.kind, RemarkKind::Review { .. });
    let belongs = |part: &Remark, review: &Remark| {
        is_review(review)
            && part.review == Some(review.number)
            && part.author.id == review.author.id
    };
    for &first in new.iter().filter(|part| !new.iter().any(|review| belongs(part, review))) {
        let parts = new.iter().copied().filter(|part| belongs(part, first));
        let group: Vec<_> = [first].into_iter().chain(parts).collect();
        let asks = first.kind == RemarkKind::Review { asks_for_changes: true }
            || group.iter().any(|it| names_retake(&visible(&it.body)));
        let has_words = group.iter().any(|it| !visible(&it.body).is_empty());
        if asks && has_words && connection.trusts(&first.author)? {
            return request(connection, remarks, &group).map(Some);
        }
    }
    Ok(None)
}

fn request(connection: &Connection, remarks: &[Remark], group: &[&Remark]) -> Result<Request> {
    let person = group[0].author.login.clone();
    let mut entries = Vec::new();
    let mut replies: Vec<&Remark> = Vec::new();
    for &remark in group {
        let is_before = |it: &&Remark| {
            it.discussion.is_some()
                && it.discussion == remark.discussion
                && it.number < remark.number
        };
        let mut entry = match &remark.kind {
            RemarkKind::Line { path, line: 0 } => format!("{}: ", plain(path)),
            RemarkKind::Line { path, line } => format!("{}:{line}: ", plain(path)),
            _ => String::new(),
        };
        entry += &visible(&remark.body);
        // "Do as she says" means nothing without what she said.
        for earlier in remarks.iter().filter(is_before).filter(|it| marks::of(&it.body).is_none()) {
            if connection.trusts(&earlier.author)? {
                entry += &format!(
                    "\n(This replies to {}: {})",
                    earlier.author.login,
                    visible(&earlier.body)
                );
            }
        }
        entries.extend(Some(entry).filter(|entry| !entry.is_empty()));
        if !replies.iter().any(|it| it.discussion == remark.discussion) {
            replies.push(remark);
        }
    }
    let feedback = format!("{person} asks on the pull request:\n\n{}", fitted(entries));
    let ids = |remarks: &[&Remark]| remarks.iter().map(|it| it.id()).collect();
    Ok(Request { person, feedback, remark_ids: ids(group), reply_ids: ids(&replies) })
}

/// Joins entries. If they are too long together, the longest are cut, so that none is lost.
fn fitted(entries: Vec<String>) -> String {
    let size = |limit: usize| entries.iter().map(|it| it.len().min(limit) + 2).sum::<usize>();
    let mut limits =
        std::iter::successors(Some(MAX_TEXT), |limit| Some(limit * 7 / 8).filter(|it| *it > 20));
    let limit = limits.find(|&limit| size(limit) < MAX_TEXT - 300).unwrap_or(20);
    entries.iter().map(|entry| text::head(entry, limit)).collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_comment_does_not_push_out_the_others() {
        let joined = fitted(vec!["a".repeat(60_000), "b.rs:1: Rename it.".into()]);
        assert!(joined.len() < MAX_TEXT && joined.len() > MAX_TEXT / 2);
        assert!(joined.ends_with("…\n\nb.rs:1: Rename it."));
    }
}
