//! Who may call what.

mod caller;
mod calls;
mod token;
mod tokens;

pub use caller::{Caller, Namespace};
pub(crate) use calls::{Audience, Call, Role};
pub use token::{BadToken, Token};
pub use tokens::Tokens;
pub(crate) use tokens::{Digest, digest_in};
