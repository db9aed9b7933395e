//! Text as both databases can hold it.
//!
//! PostgreSQL cannot store NUL. So every text is escaped on its way in, on both databases: byte 0
//! becomes 1 1, and byte 1 becomes 1 2. That keeps equality, prefixes and bytewise order.

use std::borrow::Cow;

use crate::error::{Error, Result};

/// An entry of a PostgreSQL index holds about 2,700 bytes, and ours have up to three texts.
const MAX_KEY_BYTES: usize = 800;

pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte > 1) {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.replace('\x01', "\x01\x02").replace('\0', "\x01\x01"))
}

pub(crate) fn unescape(stored: String) -> String {
    if !stored.contains('\x01') {
        return stored;
    }
    stored.replace("\x01\x01", "\0").replace("\x01\x02", "\x01")
}

/// Refuses a text that is too long for an indexed column.
pub(crate) fn check_key(what: &str, text: &str) -> Result<()> {
    match escape(text).len() {
        ..=MAX_KEY_BYTES => Ok(()),
        size => Err(Error::Invalid(format!(
            "{what} takes {size} bytes; shorten it to at most {MAX_KEY_BYTES}"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_is_reversible_and_keeps_order_and_prefixes() {
        let mut texts = vec![String::new()];
        for shorter in 0..85 {
            texts.extend(
                ['\0', '\x01', '\x02', 'a'].map(|last| format!("{}{last}", texts[shorter])),
            );
        }
        for a in &texts {
            assert!(!escape(a).contains('\0'));
            assert_eq!(&unescape(escape(a).into_owned()), a);
            for b in &texts {
                assert_eq!(escape(a).cmp(&escape(b)), a.cmp(b));
                assert_eq!(escape(a).starts_with(&*escape(b)), a.starts_with(b));
            }
        }
    }
}
