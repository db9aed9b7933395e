//! Writes `schema/plan.schema.json` from the reader's fields, and tests that it is up to date.

use std::{env, fs};

use serde_json::{Map, Value, json};

use super::fields::{Field, names};
use super::shape::Shape;
use super::tree::{ROOT, TASK};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../schema/plan.schema.json");

#[test]
fn the_committed_file_is_up_to_date() {
    let mut schema = plan();
    schema.sort_all_objects();
    if env::var_os("RETAKE_RENEW_SCHEMA").is_some() {
        fs::write(FILE, format!("{schema:#}\n")).unwrap();
    }
    let committed: Value = serde_json::from_slice(&fs::read(FILE).unwrap()).unwrap();
    assert!(
        committed == schema,
        "schema/plan.schema.json is stale: run \
         RETAKE_RENEW_SCHEMA=1 cargo test -p retake-core json_schema"
    );
}

fn plan() -> Value {
    let mut definitions = Definitions::default();
    let properties = definitions.properties([TASK, ROOT].concat().into_iter().flatten());
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Retake plan",
        "description": "A tree of tasks. The top of the file is the root task.",
        "type": "object",
        "additionalProperties": false,
        "patternProperties": {"^(x-|\\$schema$)": {}},
        "properties": properties,
        "definitions": definitions.0,
    })
}

/// The schemas that others refer to, by name.
#[derive(Default)]
struct Definitions(Map<String, Value>);

impl Definitions {
    fn schema(&mut self, shape: &Shape) -> Value {
        match *shape {
            Shape::Text => self.define("text", json!({"type": ["string", "number", "boolean"]})),
            Shape::Flag => json!({"type": "boolean"}),
            Shape::Count => self.define(
                "count",
                json!({"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9][0-9_.eE]*$"}),
            ),
            Shape::Within(min, max) => json!({"type": "integer", "minimum": min, "maximum": max}),
            Shape::Dollars => json!({"type": ["number", "string"]}),
            Shape::Duration => self.define(
                "duration",
                json!({"type": ["string", "number"], "examples": ["90s", "30m", "1h30m", "2d"]}),
            ),
            Shape::Choice(words) => json!({"enum": words()}),
            Shape::List(item) => {
                let list = json!({"type": "array", "items": self.schema(item)});
                let schema = json!({"anyOf": [list, self.schema(&Shape::Text)]});
                if let Shape::Text = item { self.define("texts", schema) } else { schema }
            }
            Shape::ShortList(item, max) => {
                json!({"type": "array", "maxItems": max, "items": self.schema(item)})
            }
            Shape::Subtasks => {
                // The root is a task too, and describes each of these fields.
                let as_in_root =
                    |name: &str| (name.into(), json!({"$ref": format!("#/properties/{name}")}));
                let subtask = object(names(TASK).into_iter().map(as_in_root).collect(), &["key"]);
                json!({"type": "array", "items": self.define("subtask", subtask)})
            }
            Shape::Map(value) => {
                json!({"type": "object", "additionalProperties": self.schema(value)})
            }
            Shape::Mapping { fields, required } => object(self.properties(fields), required),
            Shape::Either(a, b) => json!({"anyOf": [self.schema(a), self.schema(b)]}),
            Shape::Defined(name, shape) => {
                let schema = self.schema(shape);
                self.define(name, schema)
            }
        }
    }

    fn properties<'a>(
        &mut self,
        fields: impl IntoIterator<Item = &'a Field>,
    ) -> Map<String, Value> {
        let property = |field: &Field| {
            (field.name.into(), described(self.schema(&field.shape), field.description.trim()))
        };
        fields.into_iter().map(property).collect()
    }

    /// Returns a reference to the schema.
    fn define(&mut self, name: &str, schema: Value) -> Value {
        let defined = self.0.entry(name).or_insert_with(|| schema.clone());
        assert_eq!(*defined, schema, "two shapes have the name `{name}`");
        json!({"$ref": format!("#/definitions/{name}")})
    }
}

fn object(properties: Map<String, Value>, required: &[&str]) -> Value {
    let mut schema =
        json!({"type": "object", "additionalProperties": false, "properties": properties});
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}

fn described(mut schema: Value, description: &str) -> Value {
    if description.is_empty() {
        return schema;
    }
    // Draft 7 ignores whatever stands beside a `$ref`.
    if schema.get("$ref").is_some() {
        schema = json!({"allOf": [schema]});
    }
    schema["description"] = description.into();
    schema
}
