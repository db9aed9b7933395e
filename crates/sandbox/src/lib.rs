//! The sandbox around each command of a job: its agent, `setup`, `format` and checks.
//!
//! An executor finds out what its [`Machine`] can enforce, and tells each supervisor its [`Terms`].
//! For each command, the supervisor fills in a [`Request`] and gets an [`Enclosure`], which starts
//! `retake confine` ([`confine`]) with an empty environment. That process shuts itself in, and then
//! becomes the command.
//!
//! One list of [places](places::Places) says what the command may reach. Either bubblewrap or
//! Landlock enforces it.
//!
//! Everything here blocks. Nothing here knows of git, task directories or how a job is done.

mod advice;
mod agents;
mod bubblewrap;
mod enclosure;
mod handover;
mod home;
#[cfg_attr(not(target_os = "linux"), path = "no_landlock.rs")]
mod landlock;
mod logins;
mod machine;
mod places;
mod proxy;
mod system;
mod terms;
mod user;
mod variables;

pub use advice::Refusal;
pub use enclosure::{Enclosure, Request};
pub use handover::confine;
pub use machine::Machine;
pub use terms::{Floor, Terms};
