//! The JSON Schema of a tool's arguments, in the plain form that every agent program takes.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

/// Some agent programs refuse a tool whose schema has others, such as `$ref` or `format: uint32`.
const KEYWORDS: [&str; 6] = ["type", "description", "enum", "items", "properties", "required"];

/// The schema of the arguments that `T` parses.
pub(super) fn of<T: JsonSchema>() -> Value {
    SchemaSettings::default()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(simplify))
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// An object's schema, less one optional field.
pub(super) fn without(field: &str, mut schema: Value) -> Value {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.remove(field);
    }
    schema
}

fn simplify(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|keyword, _| KEYWORDS.contains(&keyword.as_str()));
    // An optional field is one that is not `required`. A list of types, with null, would be refused.
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(kind) = types.iter().find(|kind| **kind != "null").cloned()
    {
        schema.insert("type".into(), kind);
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
