//! Cuts a file of subagent frames into batches.

use retake_proto::v1::SubagentFrame;

/// The frames of some whole lines.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Batch {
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
