//! Cuts a file of subagent frames into batches.

use retake_proto::v1::SubagentFrame;

/// The frames of some whole lines.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Batch {
    pub frames: Vec<SubagentFrame>,
    /// Whether they were on disk before this process first saw their file.
    pub backfill: bool,
    /// How many lines held no frame.
    pub skipped: usize,
    /// How many bytes it accounts for.
    pub length: usize,
}

impl Batch {
    /// The first batch in `bytes`, of which the first `old` are backfill. A line is never longer
    /// than `longest`: one that is gets skipped, piece by piece.
    pub fn first(bytes: &[u8], old: usize, longest: usize) -> Self {
        let whole = |bytes: &[u8]| bytes.iter().rposition(|&byte| byte == b'\n').map(|at| at + 1);
        let old = whole(&bytes[..old.min(bytes.len())]);
        let Some(length) = old.or_else(|| whole(bytes)) else {
            let length = if bytes.len() >= longest { bytes.len() } else { 0 };
            return Self { length, ..Self::default() };
        };
        let lines = bytes[..length].split_inclusive(|&byte| byte == b'\n');
        let frames: Vec<_> = lines.clone().flat_map(serde_json::from_slice).collect();
        Self { skipped: lines.count() - frames.len(), frames, backfill: old.is_some(), length }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: &str = "{\"toolCallId\":\"a\"}\n";
    const B: &str = "{\"toolCallId\":\"b\"}\n";

    fn first(text: &str, old: usize) -> (Vec<String>, bool, usize) {
        let Batch { frames, backfill, length, .. } = Batch::first(text.as_bytes(), old, 100);
        (frames.into_iter().map(|frame| frame.tool_call_id).collect(), backfill, length)
    }

    #[test]
    fn an_incomplete_line_waits() {
        assert_eq!(first(&format!("{A}{}", B.trim_end()), 0), (vec!["a".into()], false, A.len()));
        assert_eq!(first(B.trim_end(), 0), (vec![], false, 0));
    }

    #[test]
    fn backfill_ends_with_the_last_line_that_was_whole() {
        assert_eq!(first(&format!("{A}{B}"), A.len() + 3), (vec!["a".into()], true, A.len()));
        assert_eq!(first(B, 3), (vec!["b".into()], false, B.len()));
    }

    #[test]
    fn an_unusable_line_is_counted_and_skipped() {
        let batch = Batch::first(&[A.as_bytes(), b"\xff{\n", B.as_bytes()].concat(), 0, 100);
        assert_eq!((batch.frames.len(), batch.skipped), (2, 1));
    }

    #[test]
    fn an_endless_line_does_not_hold_up_the_rest() {
        assert_eq!(first(&"x".repeat(100), 0), (vec![], false, 100));
        assert_eq!(first(&format!("xx\n{B}"), 0), (vec!["b".into()], false, 3 + B.len()));
    }
}
