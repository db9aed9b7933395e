//! Retake's recovery service.
