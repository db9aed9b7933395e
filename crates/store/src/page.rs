//! The bounds of a page, and the token that leads to the next.

use prost::Message;

use crate::error::{Error, Result};

pub(crate) const MIB: usize = 1 << 20;

/// How much a page may hold. Its first item always fits.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub(crate) items: u32,
    pub(crate) bytes: usize,
}

impl Limit {
    /// For a request's `page_size`.
    pub(crate) fn requested(page_size: u32) -> Self {
        Self { items: if page_size == 0 { 100 } else { page_size.min(1_000) }, bytes: 3 * MIB }
    }
}

pub(crate) struct Page<T> {
    pub(crate) items: Vec<T>,
    pub(crate) has_more: bool,
}

impl<T> Page<T> {
    /// The token for what follows this page, or empty if nothing does.
    pub(crate) fn next_token<const N: usize>(
        &self,
        key: impl Fn(&T) -> (i64, [&str; N]),
    ) -> String {
        let Some(last) = self.items.last().filter(|_| self.has_more) else { return String::new() };
        let (time, texts) = key(last);
        let token = Token { time, texts: texts.map(str::to_owned).into() };
        token.encode_to_vec().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

/// The sort key of a page's last item.
#[derive(Message)]
struct Token {
    #[prost(int64, tag = "1")]
    time: i64,
    #[prost(string, repeated, tag = "2")]
    texts: Vec<String>,
}

/// The key in a token, or `None` for the first page.
pub(crate) fn parse_token<const N: usize>(token: &str) -> Result<Option<(i64, [String; N])>> {
    if token.is_empty() {
        return Ok(None);
    }
    let byte = |at| u8::from_str_radix(token.get(at..at + 2)?, 16).ok();
    let bytes: Option<Vec<u8>> = (0..token.len()).step_by(2).map(byte).collect();
    let token = bytes.and_then(|bytes| Token::decode(bytes.as_slice()).ok());
    match token.and_then(|token| Some((token.time, token.texts.try_into().ok()?))) {
        Some(key) => Ok(Some(key)),
        None => Err(Error::Invalid(
            "the page token is not one of this list's; pass the previous reply's \
             `next_page_token`, or none to start again"
                .into(),
        )),
    }
}
