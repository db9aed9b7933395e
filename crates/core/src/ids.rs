//! The names of things.

use std::fmt;
use std::sync::Arc;

macro_rules! number {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            /// The text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

number! {
    /// A task's number in its run, from 1.
    TaskId
}
number! {
    /// A job's number in its run, from 1.
    JobId
}
name! {
    /// A run's id.
    RunId
}
name! {
    /// The identity of an executor's data directory.
    ExecutorId
}
name! {
    /// A git commit's full id.
    Commit
}

impl TaskId {
    /// The root's anchor.
    pub const ROOT: Self = Self(1);
}

impl RunId {
    /// Whether `text` may be a run's id, which is used in refs and file names as it is.
    pub fn is_valid(text: &str) -> bool {
        (6..=40).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    }
}

impl Commit {
    /// The first characters, for people.
    pub fn short(&self) -> &str {
        self.0.get(..10).unwrap_or(&self.0)
    }
}

/// Says what is wrong with a namespace's name, which is also that of a directory of secrets.
pub fn check_namespace(name: &str) -> Result<(), &'static str> {
    let plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    let is_valid = (1..=63).contains(&name.len()) && name.bytes().all(plain);
    is_valid.then_some(()).ok_or("a namespace is 1 to 63 lower-case letters, digits and hyphens")
}
