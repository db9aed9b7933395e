//! The tokens that a server accepts.

use std::collections::HashSet;
use std::path::PathBuf;

use http::HeaderValue;
use serde::Deserialize;
use sha2::{Digest as _, Sha256};
use subtle::ConstantTimeEq;

use super::caller::Grant;
use super::token::is_word;
use super::{Caller, Role, Token};
use crate::reload::{BadFile, Reloaded, Sources};

const MIN_TOKEN: usize = 16;

/// The SHA-256 of a token. Digests have one length, so comparing them reveals not even that.
pub(crate) type Digest = [u8; 32];

/// The digest of the token in an `authorization` header.
pub(crate) fn digest_in(header: &HeaderValue) -> Option<Digest> {
    let (scheme, token) = header.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| Sha256::digest(token).into())
}

/// The tokens that a server accepts.
#[derive(Clone)]
pub struct Tokens(Kind);

#[derive(Clone)]
enum Kind {
    Single(Token),
    Named(Reloaded<Vec<(Digest, Caller)>>),
}

impl Tokens {
    /// One token, which may do everything.
    pub fn single(token: Token) -> Self {
        Self(Kind::Single(token))
    }

    /// The named tokens in a YAML file, as that changes.
    pub fn load(file: PathBuf) -> Result<Self, BadFile> {
        let make = move |sources: &mut Sources| {
            let text = sources.read(&file)?;
            parse(&String::from_utf8_lossy(&text)).map_err(|cause| BadFile::new(&file, cause))
        };
        Reloaded::load(make).map(|named| Self(Kind::Named(named)))
    }

    pub(crate) fn holder(&self, given: &Digest) -> Option<Caller> {
        let is_given = |known: &Digest| bool::from(known.ct_eq(given));
        match &self.0 {
            Kind::Single(token) => is_given(&digest_in(&token.header())?).then_some(Caller::OWNER),
            // Every entry is compared, wherever the match is.
            Kind::Named(named) => (named.get().iter())
                .fold(None, |found, (known, holder)| is_given(known).then_some(holder).or(found))
                .cloned(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    tokens: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    role: String,
    #[serde(default)]
    namespaces: Vec<String>,
    token: Option<String>,
    sha256: Option<String>,
}

/// No error quotes the file, since any part of it may be a token.
fn parse(text: &str) -> Result<Vec<(Digest, Caller)>, String> {
    let file: File = serde_saphyr::from_str(text).map_err(|error| {
        let line = error.location().map_or(1, |at| at.line());
        format!(
            "line {line} is not as expected: write a list `tokens`, each with a name, a role, \
             a list of namespaces, and a token or a sha256"
        )
    })?;
    if file.tokens.is_empty() {
        return Err("it lists no token".into());
    }
    let mut seen = HashSet::new();
    let read = |(entry, number): (Entry, u32)| {
        let wrong = |cause| format!("in entry {number}, {cause}");
        let digest = entry.digest().map_err(wrong)?;
        if !seen.insert(digest) {
            return Err(wrong("the token is that of an earlier entry"));
        }
        Ok((digest, Caller::granted(entry.grant().map_err(wrong)?)))
    };
    file.tokens.into_iter().zip(1..).map(read).collect()
}

impl Entry {
    fn digest(&self) -> Result<Digest, &'static str> {
        match (&self.token, &self.sha256) {
            (Some(token), None) if is_word(token) && token.len() >= MIN_TOKEN => {
                Ok(Sha256::digest(token).into())
            }
            (Some(_), None) => Err("the token must be one word of at least 16 characters; \
                                    make one with `openssl rand -hex 32`"),
            (None, Some(hex)) => match from_hex(hex) {
                Some(digest) if digest == *Sha256::digest("") => {
                    Err("the sha256 is that of nothing")
                }
                digest => digest.ok_or("the sha256 must be 64 hexadecimal digits"),
            },
            _ => Err("give either a token or a sha256"),
        }
    }

    fn grant(self) -> Result<Grant, &'static str> {
        let Self { name, role, namespaces, .. } = self;
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte);
        if !(1..=63).contains(&name.len()) || !name.bytes().all(plain) {
            return Err("the name must be 1 to 63 letters, digits and -_.@");
        }
        let role = Role::ALL.into_iter().find(|it| it.name() == role);
        let role = role.ok_or("the role must be viewer, operator, executor or service")?;
        let namespaces = match (role, &*namespaces) {
            (_, [all]) if all == "*" => None,
            (Role::Service, []) => None,
            (Role::Service, _) => return Err("a service reaches every namespace: leave them out"),
            (_, []) => return Err("list the token's namespaces, or write [\"*\"] for all"),
            (_, listed) => {
                listed.iter().try_for_each(|it| retake_proto::check_namespace(it))?;
                Some(namespaces)
            }
        };
        Ok(Grant { name, role, namespaces })
    }
}

fn from_hex(hex: &str) -> Option<Digest> {
    let digits: Option<Vec<_>> = hex.chars().map(|digit| digit.to_digit(16)).collect();
    let digits: [u32; 64] = digits?.try_into().ok()?;
    Some(std::array::from_fn(|at| (digits[2 * at] << 4 | digits[2 * at + 1]) as u8))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "secret-0123456789";

    #[test]
    fn a_token_may_be_given_by_its_digest_or_be_all_digits() {
        let hex = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";
        let entries = parse(&format!(
            "tokens:\n- {{name: a, role: viewer, namespaces: ['*'], sha256: {hex}}}\n\
             - {{name: a, role: service, token: 0123456789012345678}}"
        ));
        let digests: Vec<_> =
            entries.unwrap().into_iter().map(|(digest, _)| Some(digest)).collect();
        let headers = ["bearer test", "Bearer 0123456789012345678"].map(HeaderValue::from_static);
        assert_eq!(digests, headers.each_ref().map(digest_in));
    }

    #[test]
    fn a_bad_file_is_refused_with_the_fix_and_without_its_tokens() {
        for (entries, fix) in [
            ("", "no token"),
            ("{name: a, role: viewer, token: $}", "list the token's namespaces"),
            ("{name: a, role: viewer, namespaces: [a, '*'], token: $}", "a namespace is"),
            ("{name: a, role: service, namespaces: [a], token: $}", "leave them out"),
            ("{name: a, role: $, token: $}", "the role must be"),
            ("{name: a/b, role: service, token: $}", "the name must be"),
            ("{name: a, role: service, token: short}", "at least 16"),
            ("{name: a, role: service, sha256: $}", "64 hexadecimal"),
            ("{name: a, role: service}", "either"),
            ("{name: a, role: service, token $}", "line 1"),
            ("{name: a, role: service, token: '$}", "line 1"),
            ("{name: a, role: service, token: $}, {name: b, role: service, token: $}", "entry 2"),
        ] {
            let error = parse(&format!("tokens: [{}]", entries.replace('$', SECRET))).unwrap_err();
            assert!(error.contains(fix) && !error.contains(SECRET), "{entries}: {error}");
        }
    }
}
