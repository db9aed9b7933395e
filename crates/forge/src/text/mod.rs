//! What is read from a forge, and what is written there. Nothing here does I/O.

pub mod description;
pub mod incoming;
pub mod marks;
pub mod outgoing;
pub mod progress;
mod template;
