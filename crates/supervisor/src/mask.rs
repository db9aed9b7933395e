//! Keeps secrets' values out of logs and results.

use std::ffi::OsString;

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError, MatchKind};
use retake_home::secret::{MIN_GUESS, could_be_secret};

const MASKED: &[u8] = b"***";
/// A shorter value would match all over, and so give itself away.
const MIN_SECRET: usize = 4;
/// Of a secret with several lines, such as a private key, only long ones are its own.
const MIN_KEY_LINE: usize = 32;

/// A set of values to hide.
pub(crate) struct Mask {
    values: Vec<Vec<u8>>,
    /// Those that are in no file by chance.
    telling: Vec<Vec<u8>>,
    finder: AhoCorasick,
}

impl Mask {
    /// Hides each secret as it is, as JSON spells it, and line by line.
    pub fn new(secrets: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Self, BuildError> {
        let (mut values, mut telling) = (Vec::new(), Vec::new());
        for secret in secrets {
            let secret = secret.as_ref().trim_ascii();
            if secret.len() < MIN_SECRET {
                continue;
            }
            let json = serde_json::Value::from(String::from_utf8_lossy(secret)).to_string();
            let lines = secret.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
            values.extend([secret, &json.as_bytes()[1..json.len() - 1]].map(Vec::from));
            let is_telling = |line: &&[u8]| match line.len() == secret.len() {
                true => could_be_secret(line),
                false => line.len() >= MIN_KEY_LINE && !line.contains(&b' '),
            };
            telling.extend(lines.clone().filter(is_telling).map(Vec::from));
            values.extend(lines.filter(|line| line.len() >= MIN_GUESS).map(Vec::from));
        }
        values.sort();
        values.dedup();
        let finder = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .match_kind(MatchKind::LeftmostLongest)
            .build(&values)?;
        Ok(Self { values, telling, finder })
    }

    /// The values, each of one line, that no change may add to a file.
    pub fn telling_values(&self) -> &[Vec<u8>] {
        &self.telling
    }

    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        self.finder.replace_all_bytes(bytes, &vec![MASKED; self.values.len()])
    }

    /// Also replaces NUL, which databases and command lines cannot carry.
    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).replace('\0', "\u{fffd}")
    }

    pub fn stream(&self) -> Masking<'_> {
        Masking { mask: self, held: Vec::new() }
    }

    /// Where, from `from` on, `bytes` ends in what may be the start of a value.
    fn undecided(&self, bytes: &[u8], from: usize) -> usize {
        let start_of = |value: &Vec<u8>| {
            let earliest = from.max((bytes.len() + 1).saturating_sub(value.len()));
            (earliest..bytes.len()).find(|&start| value.starts_with(&bytes[start..]))
        };
        self.values.iter().filter_map(start_of).min().unwrap_or(bytes.len())
    }
}

/// Masks bytes that arrive in pieces, holding back only what may turn out to be a secret.
pub(crate) struct Masking<'a> {
    mask: &'a Mask,
    held: Vec<u8>,
}

impl Masking<'_> {
    pub fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        let bytes = [&self.held, piece].concat();
        let (mut safe, mut done) = (Vec::with_capacity(bytes.len()), 0);
        let mut undecided = self.mask.undecided(&bytes, 0);
        for found in self.mask.finder.find_iter(&bytes) {
            if found.start() >= undecided {
                break;
            }
            safe.extend_from_slice(&bytes[done..found.start()]);
            safe.extend_from_slice(MASKED);
            done = found.end();
            if done > undecided {
                undecided = self.mask.undecided(&bytes, done);
            }
        }
        safe.extend_from_slice(&bytes[done..undecided]);
        self.held = bytes[undecided..].to_vec();
        safe
    }

    /// What was held back, now that nothing follows it.
    pub fn finish(&mut self) -> Vec<u8> {
        self.mask.bytes(&std::mem::take(&mut self.held))
    }
}

/// The variables of a file such as `.env`.
pub(crate) fn assignments(text: &str) -> impl Iterator<Item = (OsString, OsString)> {
    text.lines().filter_map(|line| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        Some((name.trim().into(), unquoted(value.trim()).into()))
    })
}

/// A value without its quotes, or any comment after it.
fn unquoted(value: &str) -> &str {
    let quoted = ['"', '\'', '`']
        .into_iter()
        .find_map(|quote| value.strip_prefix(quote)?.split(quote).next());
    let comment = [" #", "\t#"].into_iter().filter_map(|start| value.find(start)).min();
    quoted.unwrap_or_else(|| value[..comment.unwrap_or(value.len())].trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_ends_at_its_quote_or_its_comment() {
        let text = "A=a#1 # note\nexport B=\"b #2\" # it's\r\nC = 'c'\nD=\"open";
        let values: Vec<_> = assignments(text).map(|(_, value)| value).collect();
        assert_eq!(values, ["a#1", "b #2", "c", "open"]);
    }

    #[test]
    fn where_the_writes_fall_makes_no_difference() {
        let mask = Mask::new(["abab", "ababcd", "cdxy", "line one\n\"line two\""]).unwrap();
        let text = b"aababcdxy abab abacdxy ababc line one\\n\\\"line two\\\" \"line two\" aba";
        let whole = mask.bytes(text);
        assert_eq!(whole, b"a***xy *** aba*** ***c *** *** aba");
        for size in 1..text.len() {
            let mut stream = mask.stream();
            let mut pieces: Vec<_> = text.chunks(size).flat_map(|it| stream.push(it)).collect();
            pieces.extend(stream.finish());
            assert_eq!(pieces, whole, "in pieces of {size}");
        }
    }

    #[test]
    fn output_that_cannot_be_a_secret_is_not_held_back() {
        assert_eq!(Mask::new(["secret"]).unwrap().stream().push(b"one\nsec"), b"one\n");
    }

    #[test]
    fn a_file_of_variables_is_read_with_or_without_quotes() {
        let read: Vec<_> = assignments("export A='x=1'\r\nno variable\nB = \"y\"").collect();
        assert_eq!(read, [("A".into(), "x=1".into()), ("B".into(), "y".into())]);
    }
}
