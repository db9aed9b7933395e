//! Retake's plans, run state and decisions.
