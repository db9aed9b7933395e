//! Retake's caches, checkouts, snapshots and merges.
