//! From nodes to the simple values that fields have.

use std::collections::BTreeMap;
use std::time::Duration;

use super::node::{Entry, Node, Value};
use crate::Money;
use crate::plan::error::{Under, printable};
use crate::plan::{Budget, PlanError, parse_duration};

pub type Read<T> = Result<T, PlanError>;

/// A mapping whose keys are the names of fields.
pub struct Fields<'n>(&'n [Entry<'n>]);

impl<'n> Fields<'n> {
    /// A mapping with no other fields than the `known` ones.
    pub fn of(node: &'n Node<'n>, known: &[&str]) -> Read<Self> {
        let fields = Self::unchecked(node, &known.join(", "))?;
        fields.only(&[known], |_| false)?;
        Ok(fields)
    }

    /// Any mapping. `example` names some of its fields for an error.
    pub fn unchecked(node: &'n Node<'n>, example: &str) -> Read<Self> {
        match &node.value {
            Value::Map(entries) => Ok(Self(entries)),
            _ => Err(expected(&format!("a mapping with fields ({example})"), node)),
        }
    }

    /// Refuses a field that is neither in one of the `known` groups nor to be `ignored`.
    pub fn only(&self, known: &[&[&str]], ignored: fn(&str) -> bool) -> Read<()> {
        let names = || known.iter().flat_map(|group| group.iter().copied());
        let mut given = self.0.iter().map(|entry| &*entry.key);
        let Some(stray) = given.find(|key| !ignored(key) && !names().any(|name| name == *key))
        else {
            return Ok(());
        };
        let otherwise = format!("the fields here are {}", known.concat().join(", "));
        Err(PlanError::unknown("field", stray, names(), &otherwise).under(stray))
    }

    /// Refuses fields that exist, but belong elsewhere.
    pub fn none_of(&self, misplaced: &[&str], cause: &str) -> Read<()> {
        match self.0.iter().find(|entry| misplaced.contains(&&*entry.key)) {
            Some(entry) => Err(PlanError::new(cause).under(&entry.key)),
            None => Ok(()),
        }
    }

    /// A field, unless it is left out or null.
    pub fn get<T>(&self, name: &str, read: impl FnOnce(&Node) -> Read<T>) -> Read<Option<T>> {
        let found = self.0.iter().find(|entry| entry.key == name).map(|entry| &entry.node);
        found.filter(|node| !matches!(node.value, Value::Null)).map(read).transpose().under(name)
    }

    pub fn or_default<T: Default>(
        &self,
        name: &str,
        read: impl FnOnce(&Node) -> Read<T>,
    ) -> Read<T> {
        Ok(self.get(name, read)?.unwrap_or_default())
    }
}

pub fn expected(what: &str, node: &Node) -> PlanError {
    let found = match &node.value {
        Value::Null => "nothing".into(),
        Value::Text(text) => format!("`{}`", printable(text)),
        Value::List(_) => "a list".into(),
        Value::Map(_) => "a mapping".into(),
    };
    PlanError::new(format!("expected {what}, found {found}"))
}

pub fn text(node: &Node) -> Read<String> {
    let fix = match &node.value {
        Value::Text(text) => return Ok(text.as_ref().to_owned()),
        Value::Null => "write \"\" for empty text",
        Value::List(_) => "quote text that starts with `[` or `- `",
        Value::Map(_) => "quote text that holds `: ` or starts with `{`",
    };
    Err(PlanError::new(format!("{}; {fix}", expected("text", node).cause)))
}

/// A list, or a single text that stands for a list of one.
pub fn list<T>(node: &Node, mut read: impl FnMut(&Node) -> Read<T>) -> Read<Vec<T>> {
    let items = match &node.value {
        Value::List(items) => items,
        Value::Text(_) => std::slice::from_ref(node),
        _ => return Err(expected("a list, each item after a `- `", node)),
    };
    let mut all = Vec::with_capacity(items.len());
    for (index, item) in items.iter().enumerate() {
        all.push(read(item).map_err(|error| error.item(index))?);
    }
    Ok(all)
}

pub fn texts(node: &Node) -> Read<Vec<String>> {
    list(node, text)
}

/// A mapping whose keys the user chooses.
pub fn named<T>(node: &Node, read: impl Fn(&str, &Node) -> Read<T>) -> Read<BTreeMap<String, T>> {
    let Value::Map(entries) = &node.value else {
        return Err(expected("a mapping of `name: value`", node));
    };
    let entry = |Entry { key, node }: &Entry| Ok((key.to_string(), read(key, node).under(key)?));
    entries.iter().map(entry).collect()
}

pub fn flag(node: &Node) -> Read<bool> {
    scalar(node, "true or false", |text| match &*text.to_ascii_lowercase() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    })
}

/// Also as `5_000_000` or `5e6`.
pub fn count<T: TryFrom<u64>>(node: &Node) -> Read<T> {
    const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    scalar(node, "a whole number that is neither negative nor huge", |text| {
        let text = text.replace('_', "");
        let whole = |n: &f64| n.fract() == 0.0 && (0.0..EXACT).contains(n);
        let number =
            text.parse().ok().or_else(|| text.parse().ok().filter(whole).map(|n| n as u64));
        T::try_from(number?).ok()
    })
}

pub fn dollars(node: &Node) -> Read<Money> {
    Budget::dollars(scalar(node, "dollars, such as 2.50", |text| {
        text.strip_prefix('$').unwrap_or(text).replace('_', "").parse().ok()
    })?)
}

pub fn duration(node: &Node) -> Read<Duration> {
    match &node.value {
        Value::Text(text) => parse_duration(text),
        _ => Err(expected("a duration such as `1h30m`", node)),
    }
}

fn scalar<T>(node: &Node, what: &str, parse: impl FnOnce(&str) -> Option<T>) -> Read<T> {
    match &node.value {
        Value::Text(text) => parse(text.trim()),
        _ => None,
    }
    .ok_or_else(|| expected(what, node))
}
