//! How a value is written, as the JSON Schema tells editors.

use super::Field;

/// The ways in which a plan file may write a value.
#[derive(Clone, Copy)]
#[cfg_attr(not(test), allow(dead_code, reason = "a test writes the JSON Schema"))]
pub enum Shape {
    Text,
    Flag,
    Count,
    /// A whole number from the first to the second.
    Within(u32, u32),
    Dollars,
    Duration,
    /// One of the words that the function gives.
    Choice(fn() -> Vec<&'static str>),
    /// A list, or a single text that stands for a list of one.
    List(&'static Shape),
    /// A list of at most so many items.
    ShortList(&'static Shape, usize),
    /// A list of tasks, whose shape cannot be spelt out here because it contains itself.
    Subtasks,
    /// A mapping whose keys the user chooses.
    Map(&'static Shape),
    Mapping {
        fields: &'static [Field],
        required: &'static [&'static str],
    },
    Either(&'static Shape, &'static Shape),
    /// A shape that the schema defines once, under this name.
    Defined(&'static str, &'static Shape),
}
