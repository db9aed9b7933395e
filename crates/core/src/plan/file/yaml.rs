//! From text to a tree of nodes, without recursion and within bounds.
//!
//! An alias is never expanded here, but it is charged as if it were. So whatever walks the tree
//! afterwards meets no more than the limits allow.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde_saphyr::granit_parser::{self, ErrorKind, Event, Marker, Parser, ScanError, Tag};

use super::node::{Entry, Node, Value};
use crate::plan::error::printable;
use crate::plan::validate::Origin;
use crate::plan::{Location, MAX_DEPTH, MAX_TASKS, PlanError};

/// A level of tasks is a list and a mapping, and a task's own fields nest a little further.
const MAX_NESTING: usize = 2 * MAX_DEPTH + 16;
/// Bounds memory, which for short values is many times their text.
const MAX_VALUES: usize = 20 * MAX_TASKS;

type Step = Result<(), PlanError>;

/// The one document in `text`. An empty text is a null.
pub fn load<'a>(text: &'a str, origin: Origin<'_>) -> Result<Node<'a>, PlanError> {
    origin.allows_bytes(text.len())?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    // The parser would take it for the end, and the rest of the plan would be lost.
    if let Some((before, _)) = text.split_once('\0') {
        let cause = "there is a NUL character here; remove it, and save the file as UTF-8";
        return Err(PlanError::new(cause).at(Location::after(before)));
    }
    let mut loader = Loader {
        origin,
        open: Vec::new(),
        anchors: HashMap::new(),
        total: Size::default(),
        root: Node { at: Location::after(""), value: Value::Null },
    };
    let options = granit_parser::options! { emit_comments: false };
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| malformed(&error))?;
        let at = location(&span.start);
        loader.event(event, at).map_err(|error| error.at(at))?;
    }
    Ok(loader.root)
}

struct Loader<'a, 'o> {
    origin: Origin<'o>,
    /// The collections that have begun and not ended, outermost first.
    open: Vec<Open<'a>>,
    anchors: HashMap<usize, Anchored<'a>>,
    total: Size,
    root: Node<'a>,
}

/// How much there would be with every alias expanded.
#[derive(Clone, Copy, Default)]
struct Size {
    bytes: usize,
    values: usize,
}

#[derive(Clone)]
struct Anchored<'a> {
    value: Value<'a>,
    size: Size,
    /// How many collections deep it is.
    height: usize,
}

struct Open<'a> {
    at: Location,
    anchor: usize,
    /// The total when it began.
    before: Size,
    height: usize,
    items: Items<'a>,
}

enum Items<'a> {
    List(Vec<Node<'a>>),
    Map { entries: Vec<Entry<'a>>, key: Option<(Cow<'a, str>, Location)> },
}

impl<'a> Loader<'a, '_> {
    fn event(&mut self, event: Event<'a>, at: Location) -> Step {
        event.tag().map_or(Ok(()), harmless)?;
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let size = Size { bytes: value.len(), values: 1 };
                let null = style.is_plain()
                    && matches!(&*value, "~" | "null" | "Null" | "NULL")
                    && !tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"))
                    && !self.awaits_key();
                let value = if null { Value::Null } else { Value::Text(value) };
                self.charge(size, 0)?;
                self.finish(Anchored { value, size, height: 0 }, anchor_id, at)
            }
            Event::Alias { anchor_id, .. } => {
                let cause = "this alias is inside what it names, so it would never end; remove it";
                let named =
                    self.anchors.get(&anchor_id).ok_or_else(|| PlanError::new(cause))?.clone();
                self.charge(named.size, named.height)?;
                self.finish(named, 0, at)
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.begin(Items::List(Vec::new()), anchor_id, at)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.begin(Items::Map { entries: Vec::new(), key: None }, anchor_id, at)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(),
            _ => Ok(()),
        }
    }

    fn awaits_key(&self) -> bool {
        matches!(self.open.last(), Some(Open { items: Items::Map { key: None, .. }, .. }))
    }

    fn charge(&mut self, size: Size, height: usize) -> Step {
        self.total.bytes += size.bytes;
        self.total.values += size.values;
        if self.open.len() + height > MAX_NESTING {
            return Err(too_deep());
        }
        if self.total.values > MAX_VALUES {
            return Err(PlanError::new(format!(
                "with its aliases expanded, the plan is over the limit of {MAX_VALUES} keys and \
                 values; let subtasks inherit what they share"
            )));
        }
        self.origin
            .allows_bytes(self.total.bytes)
            .map_err(|error| PlanError::new(format!("with its aliases expanded, {}", error.cause)))
    }

    fn begin(&mut self, items: Items<'a>, anchor: usize, at: Location) -> Step {
        let before = self.total;
        self.charge(Size { bytes: 0, values: 1 }, 1)?;
        self.open.push(Open { at, anchor, before, height: 1, items });
        Ok(())
    }

    fn end(&mut self) -> Step {
        let Some(Open { at, anchor, before, height, items }) = self.open.pop() else {
            return Ok(());
        };
        let value = match items {
            Items::List(nodes) => Value::List(nodes.into()),
            Items::Map { entries, .. } => Value::Map(merged(entries)?.into()),
        };
        let size = Size {
            bytes: self.total.bytes - before.bytes,
            values: self.total.values - before.values,
        };
        self.finish(Anchored { value, size, height }, anchor, at)
    }

    /// Puts a complete value in its place. An `anchor` of zero is none.
    fn finish(&mut self, done: Anchored<'a>, anchor: usize, at: Location) -> Step {
        if anchor != 0 {
            bounded(self.anchors.len(), "anchors")?;
            self.anchors.insert(anchor, done.clone());
        }
        let node = Node { at, value: done.value };
        let Some(parent) = self.open.last_mut() else { return self.document(node) };
        parent.height = parent.height.max(done.height + 1);
        parent.items.push(node).map_err(|error| error.at(at))
    }

    fn document(&mut self, node: Node<'a>) -> Step {
        match (&self.root.value, &node.value) {
            (_, Value::Null) => {}
            (Value::Null, _) => self.root = node,
            _ => {
                let cause = "a second YAML document starts here; remove the `---` before it";
                return Err(PlanError::new(cause).at(node.at));
            }
        }
        Ok(())
    }
}

impl<'a> Items<'a> {
    fn push(&mut self, node: Node<'a>) -> Step {
        match self {
            Self::List(nodes) => {
                bounded(nodes.len(), "tasks or other items in a list")?;
                nodes.push(node);
            }
            Self::Map { entries, key } => match (key.take(), node.value) {
                (Some((key, at)), value) => {
                    bounded(entries.len(), "keys in a mapping")?;
                    entries.push(Entry { key, node: Node { at, value } });
                }
                (None, Value::Text(text)) => *key = Some((text, node.at)),
                (None, _) => {
                    let cause = "a key must be text; quote a value that starts with `{` or `[`";
                    return Err(PlanError::new(cause));
                }
            },
        }
        Ok(())
    }
}

/// Refuses repeated keys, and replaces `<<` with those of its entries that are not yet there.
fn merged(mut entries: Vec<Entry<'_>>) -> Result<Vec<Entry<'_>>, PlanError> {
    let mut keys = HashSet::with_capacity(entries.len());
    if let Some(again) = entries.iter().find(|entry| !keys.insert(&*entry.key)) {
        let cause = format!("duplicate field `{}`; remove or rename one", printable(&again.key));
        return Err(PlanError::new(cause).at(again.node.at));
    }
    let Some(merge) = entries.iter().position(|entry| entry.key == "<<") else {
        return Ok(entries);
    };
    let node = &entries[merge].node;
    let sources = match &node.value {
        Value::List(sources) => sources,
        _ => std::slice::from_ref(node),
    };
    let mut added = Vec::new();
    for source in sources {
        let Value::Map(theirs) = &source.value else {
            return Err(PlanError::new("`<<` takes a mapping, or a list of them").at(source.at));
        };
        added.extend(theirs.iter().filter(|entry| keys.insert(&entry.key)).cloned());
    }
    entries.splice(merge..=merge, added);
    Ok(entries)
}

/// Whether there is room for one more beside `count`.
fn bounded(count: usize, what: &str) -> Step {
    if count < MAX_TASKS {
        return Ok(());
    }
    Err(PlanError::new(format!("this is over the limit of {MAX_TASKS} {what}; split the plan")))
}

/// Ignoring a tag would turn the check `! grep TODO` into its opposite.
fn harmless(tag: &Tag) -> Step {
    let merge = tag.suffix_in_namespace("tag:yaml.org,2002:").is_some_and(|name| name == "merge");
    if merge || tag.is_yaml_core_schema() {
        return Ok(());
    }
    Err(PlanError::new("YAML takes a leading `!` for a tag; put the value in quotes"))
}

fn too_deep() -> PlanError {
    PlanError::new(format!("this is nested past the depth limit of {MAX_DEPTH} tasks; flatten it"))
}

fn malformed(error: &ScanError) -> PlanError {
    let fix = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep().at(location(error.marker())),
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInIndentation
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabInPlainScalar => "indent with spaces",
        ErrorKind::UnknownAnchor => {
            "define the anchor first, or quote a value that starts with `*`"
        }
        ErrorKind::UnknownQuotedScalarEscape => "double the backslash, or use single quotes",
        _ => "check the indentation, and quote text that holds `: ` or starts with punctuation",
    };
    let info = error.info().replace(char::is_control, "\u{fffd}");
    PlanError::new(format!("not valid YAML or JSON: {info}; {fix}")).at(location(error.marker()))
}

fn location(marker: &Marker) -> Location {
    Location::new(marker.line(), marker.col() + 1)
}
