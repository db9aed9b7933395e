//! What Retake's servers and clients share.
