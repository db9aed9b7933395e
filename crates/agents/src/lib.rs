//! Retake's adapters for agent programs.
