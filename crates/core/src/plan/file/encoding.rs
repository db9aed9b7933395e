//! From the bytes of a file to its text.

use std::borrow::Cow;

use crate::plan::validate::Origin;
use crate::plan::{Location, PlanError};

/// The text of a file in UTF-8 or UTF-16, without its byte-order mark.
///
/// A caller need read no more than [`MAX_PLAN_BYTES`](crate::plan::MAX_PLAN_BYTES) and one byte.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, PlanError> {
    Origin::Plan.allows_bytes(bytes.len())?;
    match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => Err(unreadable("", "is UTF-32")),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        // Without a mark, YAML goes by the zero in the first character.
        [1..=0x7F, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=0x7F, ..] => utf16(bytes, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] => utf8(rest),
        _ => utf8(bytes),
    }
}

fn utf8(bytes: &[u8]) -> Result<Cow<'_, str>, PlanError> {
    str::from_utf8(bytes).map(Cow::Borrowed).map_err(|error| {
        unreadable(&String::from_utf8_lossy(&bytes[..error.valid_up_to()]), "is not valid UTF-8")
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'_, str>, PlanError> {
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| unreadable(&text, "is not valid UTF-16"))?);
    }
    if odd.is_empty() { Ok(text.into()) } else { Err(unreadable(&text, "is not valid UTF-16")) }
}

fn unreadable(before: &str, why: &str) -> PlanError {
    PlanError::new(format!("the text {why}; save the file as UTF-8")).at(Location::after(before))
}
