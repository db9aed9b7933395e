//! Stands in for `landlock.rs` on other systems than Linux.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

pub(crate) fn version() -> u32 {
    0
}

pub(crate) fn restrict(_readable: &[PathBuf], _writable: &[PathBuf]) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

pub(crate) fn close_abstract_sockets() -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}
