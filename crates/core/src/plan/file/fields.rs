//! Mappings with known fields. One declaration gives their reader and their part of the JSON Schema.

use super::node::{Entry, Node, Value};
use super::shape::Shape;
use super::values::{FromNode, Read, expected};
use crate::plan::PlanError;
use crate::plan::error::Under;

/// Declares a struct that holds what a [`Mapping`] gives: each field, or `None` if it is left out.
///
/// A field's comment is its description in the JSON Schema. Its type says how it is read and which
/// shape it has, unless `=> shape` follows with a narrower one.
macro_rules! mapping {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $mapping:ident {
            $($(#[doc = $doc:literal])* $name:ident: $type:ty $(=> $shape:expr)?,)*
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $mapping {
            $($(#[doc = $doc])* pub $name: Option<$type>,)*
        }

        impl $crate::plan::file::Mapping for $mapping {
            const FIELDS: &[$crate::plan::file::Field] = &[$($crate::plan::file::Field {
                $(shape: $shape,)?
                ..$crate::plan::file::Field::of::<$type>(stringify!($name), concat!($($doc),*))
            }),*];

            fn pick(fields: &$crate::plan::file::Fields) -> Result<Self, $crate::plan::PlanError> {
                Ok(Self { $($name: fields.value(stringify!($name))?,)* })
            }
        }
    };
}
pub(crate) use mapping;

/// A group of fields, as `mapping!` declares it.
pub trait Mapping: Sized {
    const FIELDS: &[Field];

    /// Reads this group from a mapping that may have other fields too.
    fn pick(fields: &Fields) -> Read<Self>;

    /// Reads a mapping that has no other fields.
    fn read(node: &Node) -> Read<Self> {
        Self::pick(&Fields::of(node, &names(&[Self::FIELDS]))?)
    }
}

/// A field that a mapping may have.
#[cfg_attr(not(test), allow(dead_code, reason = "a test writes the JSON Schema"))]
pub struct Field {
    pub name: &'static str,
    pub description: &'static str,
    pub shape: Shape,
}

impl Field {
    /// A field whose value is a `T`.
    pub const fn of<T: FromNode>(name: &'static str, description: &'static str) -> Self {
        Self { name, description, shape: T::SHAPE }
    }
}

/// The names of the fields in these groups, in order.
pub fn names(groups: &[&[Field]]) -> Vec<&'static str> {
    groups.iter().copied().flatten().map(|field| field.name).collect()
}

/// A mapping as it is written, whose keys are the names of fields.
pub struct Fields<'n>(&'n [Entry<'n>]);

impl<'n> Fields<'n> {
    /// A mapping with no other fields than the `known` ones.
    pub fn of(node: &'n Node<'n>, known: &[&str]) -> Read<Self> {
        let fields = Self::unchecked(node, &known.join(", "))?;
        fields.only(known, |_| false)?;
        Ok(fields)
    }

    /// Any mapping. `example` names some of its fields for an error.
    pub fn unchecked(node: &'n Node<'n>, example: &str) -> Read<Self> {
        match &node.value {
            Value::Map(entries) => Ok(Self(entries)),
            _ => Err(expected(&format!("a mapping with fields ({example})"), node)),
        }
    }

    /// Refuses a field that is neither `known` nor to be `ignored`.
    pub fn only(&self, known: &[&str], ignored: fn(&str) -> bool) -> Read<()> {
        let mut given = self.0.iter().map(|entry| &*entry.key);
        let Some(stray) = given.find(|key| !ignored(key) && !known.contains(key)) else {
            return Ok(());
        };
        let otherwise = format!("the fields here are {}", known.join(", "));
        Err(PlanError::unknown("field", stray, known.iter().copied(), &otherwise).under(stray))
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

    /// As [`Self::get`], read in its type's own way.
    pub fn value<T: FromNode>(&self, name: &str) -> Read<Option<T>> {
        self.get(name, T::from_node)
    }
}
