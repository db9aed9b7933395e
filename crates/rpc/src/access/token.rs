//! The bearer token that a client presents.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};

use crate::reload::{BadFile, Reloaded, Sources};

/// A secret that a client presents.
#[derive(Clone)]
pub struct Token(Reloaded<HeaderValue>);

/// Text that cannot be a [`Token`].
#[derive(Debug, thiserror::Error)]
#[error("a token is one word of printable ASCII; make one with `openssl rand -hex 32`")]
pub struct BadToken;

impl FromStr for Token {
    type Err = BadToken;

    fn from_str(text: &str) -> Result<Self, BadToken> {
        header(text).map(Reloaded::fixed).map(Self)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

impl Token {
    /// The token in a file, as that changes.
    pub fn load(file: PathBuf) -> Result<Self, BadFile> {
        let make = move |sources: &mut Sources| {
            let text = sources.read(&file)?;
            header(&String::from_utf8_lossy(&text)).map_err(|error| BadFile::new(&file, error))
        };
        Reloaded::load(make).map(Self)
    }

    pub(crate) fn present(&self, headers: &mut HeaderMap) {
        headers.insert(AUTHORIZATION, self.header());
    }

    pub(super) fn header(&self) -> HeaderValue {
        HeaderValue::clone(&self.0.get())
    }
}

pub(super) fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

fn header(text: &str) -> Result<HeaderValue, BadToken> {
    let text = Some(text.trim_start_matches('\u{feff}').trim()).filter(|text| is_word(text));
    let header = format!("Bearer {}", text.ok_or(BadToken)?);
    let mut header = HeaderValue::try_from(header).map_err(|_| BadToken)?;
    header.set_sensitive(true);
    Ok(header)
}
