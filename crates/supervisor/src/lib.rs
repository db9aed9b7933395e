//! Runs one Retake job from start to end.
