//! Lenient reading of JSON. Programs change their output between releases, and a field of an
//! unexpected shape must cost no more than that field.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// The object on a line, if there is one.
pub(crate) fn parse_line(line: &str) -> Option<Value> {
    if !line.trim_start().starts_with('{') {
        return None;
    }
    serde_json::from_str(line).or_else(|_| serde_json::from_str(&without_surrogates(line))).ok()
}

/// JavaScript programs that clip a string can leave half of a surrogate pair, which no Rust string
/// can hold.
fn without_surrogates(line: &str) -> String {
    let mut clean = String::with_capacity(line.len());
    let mut rest = line;
    while let Some((before, escape)) = rest.split_once('\\') {
        clean.push_str(before);
        let unit = escape.strip_prefix('u').and_then(|hex| hex.get(..4));
        if matches!(unit.map(|hex| u16::from_str_radix(hex, 16)), Some(Ok(0xD800..=0xDFFF))) {
            clean.push(char::REPLACEMENT_CHARACTER);
            rest = &escape[5..];
        } else {
            let mut chars = escape.chars();
            clean.push('\\');
            clean.extend(chars.next());
            rest = chars.as_str();
        }
    }
    clean + rest
}

pub(crate) trait Lenient {
    /// The string, or an empty one.
    fn text(&self) -> &str;
    /// A copy of the string.
    fn string(&self) -> Option<String>;
    /// The array's elements, or none.
    fn items(&self) -> &[Value];
    /// The value as a `T`, if it is one.
    fn read<T: DeserializeOwned>(&self) -> Option<T>;
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn string(&self) -> Option<String> {
        self.as_str().map(str::to_owned)
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn read<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(self).ok()
    }
}

/// The text of a string, or of a list of content blocks.
pub(crate) fn content_text(content: &Value) -> String {
    content.string().unwrap_or_else(|| {
        let texts = content.items().iter().filter_map(|block| block["text"].as_str());
        texts.collect::<Vec<_>>().join("\n")
    })
}
