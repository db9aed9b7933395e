//! A YAML document as a tree in which every value knows its place.
//!
//! Scalars stay as they were written. The field decides whether `007`, `no` or `1.10` is text.

use std::borrow::Cow;
use std::rc::Rc;

use crate::plan::error::printable;
use crate::plan::{Location, PlanError};

#[derive(Clone, Debug)]
pub struct Node<'a> {
    pub at: Location,
    pub value: Value<'a>,
}

/// An alias shares the collection that it names.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    Null,
    Text(Cow<'a, str>),
    List(Rc<[Node<'a>]>),
    /// Keys are unique, and `<<` has been merged in.
    Map(Rc<[Entry<'a>]>),
}

#[derive(Clone, Debug)]
pub struct Entry<'a> {
    pub key: Cow<'a, str>,
    /// Its place is that of the key.
    pub node: Node<'a>,
}

impl Node<'_> {
    /// Gives an error the place of its field, or of the nearest thing around it that is written.
    pub fn locate(&self, error: PlanError) -> PlanError {
        let (mut node, mut path) = (self, error.field.as_str());
        while !path.is_empty()
            && let Some(next) = node.step(path)
        {
            (node, path) = next;
        }
        error.at(node.at)
    }

    /// Follows the first step of a field's path, and returns the rest.
    fn step<'p>(&self, path: &'p str) -> Option<(&Self, &'p str)> {
        match &self.value {
            Value::Null | Value::Text(_) => None,
            Value::List(items) => {
                let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
                Some((items.get(index.parse::<usize>().ok()?)?, rest))
            }
            Value::Map(entries) => {
                let path = path.strip_prefix('.').unwrap_or(path);
                // A key may hold dots itself, so the longest one that fits is meant.
                entries
                    .iter()
                    .filter_map(|entry| {
                        Some((&entry.node, path.strip_prefix(&printable(&entry.key))?))
                    })
                    .filter(|(_, rest)| rest.is_empty() || rest.starts_with(['.', '[']))
                    .min_by_key(|(_, rest)| rest.len())
            }
        }
    }
}
