//! JSON as Spec Kitty, a Python program, writes and judges it.

use std::fmt::Write;

use serde_json::Value;

/// With sorted keys, and in ASCII: Spec Kitty would take a raw U+2028 for the end of a line.
pub fn to_line(mut value: Value) -> String {
    value.sort_all_objects();
    let mut line = String::new();
    for unit in value.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => line.push(byte.into()),
            _ => drop(write!(line, "\\u{unit:04x}")),
        }
    }
    line
}

/// Whether a value is neither null, false, zero nor empty.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(value) => *value,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}
