//! Why a plan is refused.

use std::fmt;

use crate::text;

/// A fault in a plan. Displays as `line 7: tasks[1].needs[0]: <cause>`, on one line that is safe to
/// print, to which a caller can prefix a file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct PlanError {
    /// The field as a plan file has it, such as `tasks[1].needs[0]`. Empty for the whole plan.
    pub field: String,
    /// What is wrong, and how to put it right.
    pub cause: String,
    /// Where, if the plan was read from text.
    pub location: Option<Location>,
}

/// A place in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// From 1.
    pub line: u32,
    /// In characters, from 1.
    pub column: u32,
}

impl Location {
    pub(super) fn new(line: usize, column: usize) -> Self {
        let narrow = |n| u32::try_from(n).unwrap_or(u32::MAX);
        Self { line: narrow(line), column: narrow(column) }
    }

    /// The place of whatever follows `text`.
    pub(super) fn after(text: &str) -> Self {
        let last_line = text.rsplit('\n').next().unwrap_or(text);
        Self::new(text.matches('\n').count() + 1, last_line.chars().count() + 1)
    }
}

impl PlanError {
    /// An error about the value at hand. [`Self::under`] says where that is.
    pub fn new(cause: impl Into<String>) -> Self {
        Self { field: String::new(), cause: cause.into(), location: None }
    }

    /// The same error, seen from the mapping that holds its value as `name`.
    pub fn under(self, name: &str) -> Self {
        self.prefixed(printable(name))
    }

    /// The same error, seen from the list that holds its value at `index`.
    pub fn item(self, index: usize) -> Self {
        self.prefixed(format!("[{index}]"))
    }

    /// The same error at `location`, unless it has a place already.
    pub(super) fn at(self, location: Location) -> Self {
        Self { location: self.location.or(Some(location)), ..self }
    }

    fn prefixed(self, step: String) -> Self {
        let dot = if self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        Self { field: format!("{step}{dot}{}", self.field), ..self }
    }

    /// An error for a name that is not among the `known` ones. It offers the likeliest of them, or
    /// else says `otherwise`.
    pub(super) fn unknown<'a>(
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
        otherwise: &str,
    ) -> Self {
        let shown = printable(name);
        Self::new(match likeliest(name, known) {
            Some(guess) => {
                format!("unknown {what} `{shown}`; did you mean `{}`?", printable(guess))
            }
            None => format!("unknown {what} `{shown}`; {otherwise}"),
        })
    }
}

impl fmt::Display for PlanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = self.location {
            write!(f, "line {}: ", location.line)?;
        }
        if !self.field.is_empty() {
            write!(f, "{}: ", self.field)?;
        }
        f.write_str(&self.cause)
    }
}

/// Says which field a failure belongs to, as it travels outwards.
pub(super) trait Under {
    fn under(self, name: &str) -> Self;
}

impl<T> Under for Result<T, PlanError> {
    fn under(self, name: &str) -> Self {
        self.map_err(|error| error.under(name))
    }
}

/// A user's text, short and without control characters.
pub(super) fn printable(name: &str) -> String {
    let mut shown = String::new();
    for c in text::head(name, 80).chars() {
        if matches!(c, '\'' | '"' | '\\') {
            shown.push(c);
        } else {
            shown.extend(c.escape_debug());
        }
    }
    shown
}

/// The known name that `name` is a slip of the fingers away from.
fn likeliest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const MAX_COMPARED: usize = 2_000;
    let name = text::head(name, 80).to_lowercase();
    let slips = (name.len() / 3).clamp(1, 3);
    known
        .into_iter()
        .filter(|known| known.len().abs_diff(name.len()) <= slips)
        .take(MAX_COMPARED)
        .map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known))
        .filter(|&(distance, _)| distance <= slips && distance < name.len())
        .min()
        .map(|(_, known)| known)
}

/// Reads the name of one of a few choices, in any letter case.
pub(super) fn choose<T: Copy>(
    what: &str,
    name: &str,
    choices: &[(&str, T)],
) -> Result<T, PlanError> {
    let found = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
    found.map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(known, _)| known).collect();
        let otherwise = format!("use one of: {}", names.join(", "));
        PlanError::unknown(what, name, names, &otherwise)
    })
}
