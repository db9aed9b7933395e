//! Rules for single values.

use std::fmt::Display;
use std::ops::RangeInclusive;

use super::Checked;
use crate::plan::PlanError;
use crate::plan::error::printable;

pub const MAX_NAME_BYTES: usize = 64;
/// Half of what Linux allows in one argument or variable.
const MAX_ARGUMENT_BYTES: usize = 64 << 10;

pub fn require(holds: bool, cause: &str) -> Checked {
    if holds { Ok(()) } else { Err(PlanError::new(cause)) }
}

/// Checks each item of a list.
pub fn each<'a, T>(items: &'a [T], mut check: impl FnMut(&'a T) -> Checked) -> Checked {
    items.iter().enumerate().try_for_each(|(i, item)| check(item).map_err(|error| error.item(i)))
}

pub fn at_most(count: usize, max: usize, what: &str) -> Checked {
    if count <= max {
        return Ok(());
    }
    Err(PlanError::new(format!("there are {count} {what}, over the limit of {max}; use fewer")))
}

pub fn within<T: PartialOrd + Display>(value: T, range: RangeInclusive<T>) -> Checked {
    if range.contains(&value) {
        return Ok(());
    }
    let (min, max) = range.into_inner();
    Err(PlanError::new(format!("{value} is out of range; use a number from {min} to {max}")))
}

/// The refusal of `what` for being larger than `max` bytes.
pub fn too_large(what: &str, max: usize) -> PlanError {
    let limit = match max.trailing_zeros() {
        20.. => format!("{} MiB", max >> 20),
        10.. => format!("{} KiB", max >> 10),
        _ => format!("{max} bytes"),
    };
    PlanError::new(format!("{what} is over the limit of {limit}; shorten it"))
}

pub fn fits(text: &str, what: &str, max: usize) -> Checked {
    if text.len() <= max { Ok(()) } else { Err(too_large(what, max)) }
}

pub fn not_blank(text: &str) -> Checked {
    require(!text.trim().is_empty(), "this is empty; give it a value")
}

pub fn no_nul(text: &str) -> Checked {
    require(!text.contains('\0'), "a NUL character cannot be passed to a program; remove it")
}

/// Text that becomes a program's argument or a variable.
pub fn argument(text: &str, what: &str) -> Checked {
    fits(text, what, MAX_ARGUMENT_BYTES)?;
    no_nul(text)
}

pub fn command(text: &str) -> Checked {
    not_blank(text)?;
    argument(text, "the command")
}

/// Text that is safe to print.
pub fn one_line(text: &str, what: &str, max: usize) -> Checked {
    fits(text, what, max)?;
    require(!text.contains(char::is_control), "remove the line break or control character")
}

pub fn name(text: &str) -> Checked {
    require(!text.trim().is_empty(), "the name is missing; give one")?;
    one_line(text, "the name", MAX_NAME_BYTES)
}

/// A name that is safe as one segment of a path.
pub fn segment(text: &str, what: &str) -> Checked {
    fits(text, what, MAX_NAME_BYTES)?;
    let plain = text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b));
    if plain && !matches!(text, "" | "." | "..") {
        return Ok(());
    }
    Err(PlanError::new(format!(
        "`{}` cannot be {what}; use ASCII letters, digits, `-`, `_` and `.`, but not `.` or `..` alone",
        printable(text)
    )))
}
