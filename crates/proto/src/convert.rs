//! What the conversions share.

use retake_core::Commit;
use retake_core::plan::{PlanError, is_commit_id};

/// A message that has no meaning in `retake-core`.
#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    /// A field is unset, or has a value that this version does not know.
    #[error("its {0} is missing, or of a kind that this version does not know")]
    Missing(&'static str),
    /// A commit's id is not one.
    #[error("a commit's id is not 40 or 64 hexadecimal digits")]
    Commit,
    /// The bytes are not a message.
    #[error(transparent)]
    Bytes(#[from] prost::DecodeError),
    /// A plan, or a part of one, cannot be read.
    #[error(transparent)]
    Plan(#[from] PlanError),
}

/// Converts both ways between enums whose variants have the same names. `Unspecified` becomes the
/// given variant, or else is [`Malformed`].
macro_rules! enums {
    ($name:ident, Unspecified => $default:ident: $($variant:ident),*) => {
        enums!(@to $name: $($variant),*);

        impl From<v1::$name> for $name {
            fn from(value: v1::$name) -> Self {
                match value {
                    v1::$name::Unspecified => Self::$default,
                    $(v1::$name::$variant => Self::$variant,)*
                }
            }
        }
    };
    ($name:ident: $($variant:ident),*) => {
        enums!(@to $name: $($variant),*);

        impl TryFrom<v1::$name> for $name {
            type Error = Malformed;

            fn try_from(value: v1::$name) -> Result<Self, Malformed> {
                match value {
                    v1::$name::Unspecified => Err(Malformed::Missing(stringify!($name))),
                    $(v1::$name::$variant => Ok(Self::$variant),)*
                }
            }
        }
    };
    (@to $name:ident: $($variant:ident),*) => {
        impl From<$name> for v1::$name {
            fn from(value: $name) -> Self {
                match value {
                    $($name::$variant => Self::$variant,)*
                }
            }
        }
    };
}
pub(crate) use enums;

pub(crate) fn all<'a, T: 'a, U: From<&'a T>>(items: impl IntoIterator<Item = &'a T>) -> Vec<U> {
    items.into_iter().map(U::from).collect()
}

pub(crate) fn try_all<T, U: TryFrom<T>>(items: Vec<T>) -> Result<Vec<U>, U::Error> {
    items.into_iter().map(U::try_from).collect()
}

/// Commits end up in git's arguments and in prompts, so nothing else passes for one.
pub(crate) fn commit(text: &str) -> Result<Option<Commit>, Malformed> {
    match text {
        "" => Ok(None),
        _ if is_commit_id(text) => Ok(Some(text.into())),
        _ => Err(Malformed::Commit),
    }
}

pub(crate) fn commit_text(commit: Option<&Commit>) -> String {
    commit.map(ToString::to_string).unwrap_or_default()
}
