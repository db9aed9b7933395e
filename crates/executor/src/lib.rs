//! Retake's executor service.
