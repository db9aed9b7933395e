//! Retake's scheduler service.
