//! Retake's store service.
