//! From nodes to the simple values that fields have.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::node::{Entry, Node, Value};
use super::shape::Shape;
use crate::Money;
use crate::plan::error::{Under, printable};
use crate::plan::{Budget, PlanError, parse_duration};

pub type Read<T> = Result<T, PlanError>;

/// A type that a field can have.
pub trait FromNode: Sized {
    /// How it is written.
    const SHAPE: Shape;

    fn from_node(node: &Node) -> Read<Self>;
}

impl FromNode for String {
    const SHAPE: Shape = Shape::Text;

    fn from_node(node: &Node) -> Read<Self> {
        let fix = match &node.value {
            Value::Text(text) => return Ok(text.as_ref().to_owned()),
            Value::Null => "write \"\" for empty text",
            Value::List(_) => "quote text that starts with `[` or `- `",
            Value::Map(_) => "quote text that holds `: ` or starts with `{`",
        };
        Err(PlanError::new(format!("{}; {fix}", expected("text", node).cause)))
    }
}

impl FromNode for bool {
    const SHAPE: Shape = Shape::Flag;

    fn from_node(node: &Node) -> Read<Self> {
        scalar(node, "true or false", |text| match &*text.to_ascii_lowercase() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        })
    }
}

impl FromNode for Money {
    const SHAPE: Shape = Shape::Dollars;

    fn from_node(node: &Node) -> Read<Self> {
        Budget::dollars(scalar(node, "dollars, such as 2.50", |text| {
            text.strip_prefix('$').unwrap_or(text).replace('_', "").parse().ok()
        })?)
    }
}

impl FromNode for Duration {
    const SHAPE: Shape = Shape::Duration;

    fn from_node(node: &Node) -> Read<Self> {
        match &node.value {
            Value::Text(text) => parse_duration(text),
            _ => Err(expected("a duration such as `1h30m`", node)),
        }
    }
}

impl FromNode for u32 {
    const SHAPE: Shape = Shape::Count;

    fn from_node(node: &Node) -> Read<Self> {
        count(node)
    }
}

impl FromNode for u64 {
    const SHAPE: Shape = Shape::Count;

    fn from_node(node: &Node) -> Read<Self> {
        count(node)
    }
}

impl<T: FromNode> FromNode for Vec<T> {
    const SHAPE: Shape = Shape::List(&T::SHAPE);

    fn from_node(node: &Node) -> Read<Self> {
        list(node, T::from_node)
    }
}

impl<T: FromNode> FromNode for BTreeMap<String, T> {
    const SHAPE: Shape = Shape::Map(&T::SHAPE);

    fn from_node(node: &Node) -> Read<Self> {
        named(node, |_, value| T::from_node(value))
    }
}

/// Types that are written just as the one that they are made from.
macro_rules! written_as {
    ($($(<$item:ident>)? for $type:ty: $written:ty;)*) => {$(
        impl$(<$item: FromNode>)? FromNode for $type {
            const SHAPE: Shape = <$written>::SHAPE;

            fn from_node(node: &Node) -> Read<Self> {
                <$written>::from_node(node).map(Self::from)
            }
        }
    )*};
}

written_as! {
    for Arc<str>: String;
    <T> for Arc<[T]>: Vec<T>;
    <T> for Arc<T>: T;
    <T> for Option<T>: T;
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

/// A mapping whose keys the user chooses.
pub fn named<T>(node: &Node, read: impl Fn(&str, &Node) -> Read<T>) -> Read<BTreeMap<String, T>> {
    let Value::Map(entries) = &node.value else {
        return Err(expected("a mapping of `name: value`", node));
    };
    let entry = |Entry { key, node }: &Entry| Ok((key.to_string(), read(key, node).under(key)?));
    entries.iter().map(entry).collect()
}

/// Also as `5_000_000` or `5e6`.
fn count<T: TryFrom<u64>>(node: &Node) -> Read<T> {
    const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    scalar(node, "a whole number that is neither negative nor huge", |text| {
        let text = text.replace('_', "");
        let whole = |n: &f64| n.fract() == 0.0 && (0.0..EXACT).contains(n);
        let number =
            text.parse().ok().or_else(|| text.parse().ok().filter(whole).map(|n| n as u64));
        T::try_from(number?).ok()
    })
}

fn scalar<T>(node: &Node, what: &str, parse: impl FnOnce(&str) -> Option<T>) -> Read<T> {
    match &node.value {
        Value::Text(text) => parse(text.trim()),
        _ => None,
    }
    .ok_or_else(|| expected(what, node))
}
