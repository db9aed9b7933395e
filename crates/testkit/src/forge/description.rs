//! Holding a stand-in, and its client, to a forge's published OpenAPI description.
//!
//! It is stricter than JSON Schema in one way: a field that the description does not know is a fault.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::wire::Request;

pub(super) struct Description(Value);

impl Description {
    pub fn read(file: &Path) -> Option<Self> {
        Some(Self(serde_json::from_slice(&std::fs::read(file).ok()?).unwrap()))
    }

    /// With what the forge gets wrong about itself put right.
    pub fn corrected(mut self, correct: fn(&mut Value)) -> Self {
        correct(&mut self.0);
        self
    }

    /// Finds the faults of a request to `path` and of its reply. First the reply gains the required
    /// fields that the stand-in has no use for.
    pub fn judge(
        &self,
        request: &Request,
        path: &str,
        status: u16,
        reply: &mut Value,
    ) -> Vec<String> {
        let Some(operation) = self.operation(&request.method, path) else {
            return vec!["there is no such operation".into()];
        };
        let mut faults = Vec::new();
        let known: Vec<_> =
            list(&operation["parameters"]).iter().map(|it| self.follow(it)).collect();
        for (name, value) in request.parameters() {
            let Some(parameter) = known.iter().find(|it| it["name"] == name && it["in"] == "query")
            else {
                faults.push(format!("there is no parameter `{name}`"));
                continue;
            };
            let value = match parameter["schema"]["type"].as_str() {
                Some("integer") => value.parse::<i64>().map_or(Value::Null, Into::into),
                Some("array") => value.split(',').collect(),
                _ => value.into(),
            };
            faults.extend(self.faults(&parameter["schema"], &value, name));
        }
        if !request.body.is_empty() {
            match self.content(&operation["requestBody"]) {
                Value::Null => faults.push("it takes no body".into()),
                schema => faults.extend(self.faults(schema, &request.json(), "the body")),
            }
        }
        let described = &operation["responses"][status.to_string()];
        if described.is_null() && status < 400 {
            faults.push(format!("it never answers {status}"));
        }
        let schema = self.content(described);
        // GitLab describes some lists by their items.
        let of_items = json!({ "type": "array", "items": schema });
        let schema = if reply.is_array() && self.follow(schema)["type"] == "object" {
            &of_items
        } else {
            schema
        };
        self.complete(schema, reply);
        faults.extend(self.faults(schema, reply, "the reply"));
        faults
    }

    /// Of the paths that match, the one with the fewest parameters.
    fn operation(&self, method: &str, path: &str) -> Option<&Value> {
        let matches = |template: &str| {
            template.split('/').count() == path.split('/').count()
                && template
                    .split('/')
                    .zip(path.split('/'))
                    .all(|(a, b)| a == b || a.starts_with('{'))
        };
        let paths = self.0["paths"].as_object()?.iter().filter(|(template, _)| matches(template));
        let (_, item) = paths.min_by_key(|(template, _)| template.matches('{').count())?;
        item.get(method.to_lowercase())
    }

    fn content<'a>(&'a self, holder: &'a Value) -> &'a Value {
        &self.follow(holder)["content"]["application/json"]["schema"]
    }

    fn follow<'a>(&'a self, schema: &'a Value) -> &'a Value {
        schema["$ref"]
            .as_str()
            .map_or(schema, |place| self.follow(self.0.pointer(&place[1..]).unwrap()))
    }

    /// A schema with its `allOf` merged in, for each of its alternatives.
    fn shapes(&self, schema: &Value) -> Vec<Value> {
        let schema = self.follow(schema);
        let mut own = schema.as_object().cloned().unwrap_or_default();
        let choices = own.remove("oneOf").or(own.remove("anyOf"));
        for part in list(&own.remove("allOf").unwrap_or_default()) {
            own = merged(own, &self.shapes(part)[0]);
        }
        match choices {
            None => vec![own.into()],
            Some(choices) => (list(&choices).iter().flat_map(|choice| self.shapes(choice)))
                .map(|shape| merged(own.clone(), &shape).into())
                .collect(),
        }
    }

    fn complete(&self, schema: &Value, value: &mut Value) {
        let completed = self.shapes(schema).into_iter().map(|shape| {
            let mut value = value.clone();
            match &mut value {
                Value::Array(items) => {
                    items.iter_mut().for_each(|it| self.complete(&shape["items"], it))
                }
                Value::Object(fields) => {
                    for name in list(&shape["required"]).iter().filter_map(Value::as_str) {
                        fields
                            .entry(name)
                            .or_insert_with(|| self.filler(&shape["properties"][name]));
                    }
                    fields
                        .iter_mut()
                        .for_each(|(name, it)| self.complete(&shape["properties"][name], it));
                }
                _ => {}
            }
            (shape, value)
        });
        let mut completed: Vec<_> = completed.collect();
        if completed.len() > 1 {
            completed.sort_by_cached_key(|(shape, value)| self.faults(shape, value, "").len());
        }
        *value = completed.swap_remove(0).1;
    }

    fn filler(&self, schema: &Value) -> Value {
        let shape = &self.shapes(schema)[0];
        match shape["type"].as_str() {
            _ if shape["nullable"] == true => Value::Null,
            _ if shape["enum"].is_array() => shape["enum"][0].clone(),
            Some("string") if shape["format"] == "date-time" => "2020-01-01T00:00:00Z".into(),
            Some("string") => "".into(),
            Some("integer" | "number") => 0.into(),
            Some("boolean") => false.into(),
            Some("array") => json!([]),
            _ => json!({}),
        }
    }

    fn faults(&self, schema: &Value, value: &Value, at: &str) -> Vec<String> {
        let each = self.shapes(schema).into_iter().map(|shape| self.faults_in(&shape, value, at));
        each.min_by_key(Vec::len).unwrap_or_default()
    }

    fn faults_in(&self, shape: &Value, value: &Value, at: &str) -> Vec<String> {
        let fits = match shape["type"].as_str() {
            _ if value.is_null() && shape["nullable"] == true => return Vec::new(),
            Some("string") => value.is_string(),
            Some("integer") => value.is_i64(),
            Some("number") => value.is_number(),
            Some("boolean") => value.is_boolean(),
            Some("array") => value.is_array(),
            Some("object") => value.is_object(),
            _ => true,
        };
        if !fits || shape["enum"].as_array().is_some_and(|all| !all.contains(value)) {
            return vec![format!("{at} cannot be {value}")];
        }
        let mut faults: Vec<_> =
            list(value).iter().flat_map(|it| self.faults(&shape["items"], it, at)).collect();
        let Some((fields, known)) = value.as_object().zip(shape["properties"].as_object()) else {
            return faults;
        };
        let required = list(&shape["required"]).iter().filter_map(Value::as_str);
        faults.extend(
            required.filter(|it| !fields.contains_key(*it)).map(|it| format!("{at} lacks {it}")),
        );
        for (name, field) in fields {
            let at = format!("{at}.{name}");
            match known.get(name) {
                Some(schema) => faults.extend(self.faults(schema, field, &at)),
                None if list(&shape["required"]).iter().any(|it| it == name) => {}
                None => faults.push(format!("{at} is unknown")),
            }
        }
        faults
    }

    /// The fields and arguments of a GraphQL query that this, an introspected schema, does not have.
    pub fn unknown_in_query(&self, query: &str) -> Vec<String> {
        let types = list(&self.0["__schema"]["types"]);
        let (mut owner, mut unknown) = (json!("Query"), Vec::new());
        for selection in query.split('{').skip(1) {
            let (name, arguments) = selection.split_once('(').unwrap_or((selection, ""));
            let name = name.trim_matches([' ', '}']);
            let fields = &types.iter().find(|it| it["name"] == owner).unwrap()["fields"];
            let Some(field) = list(fields).iter().find(|it| it["name"] == name) else {
                return vec![format!("{owner} has no field {name}")];
            };
            let given = arguments.split(',').filter_map(|it| Some(it.split_once(':')?.0.trim()));
            unknown.extend(
                given.filter(|name| !list(&field["args"]).iter().any(|it| it["name"] == *name)),
            );
            owner = field["type"]["name"].clone();
        }
        unknown.into_iter().map(|name| format!("there is no argument {name}")).collect()
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn merged(mut own: Map<String, Value>, other: &Value) -> Map<String, Value> {
    for (key, value) in other.as_object().into_iter().flatten() {
        match (own.get_mut(key), value) {
            (Some(Value::Object(own)), Value::Object(more)) => own.extend(more.clone()),
            (Some(Value::Array(own)), Value::Array(more)) => own.extend(more.clone()),
            _ => drop(own.insert(key.clone(), value.clone())),
        }
    }
    own
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_type_an_unknown_field_and_a_missing_one_are_faults() {
        let state = json!({ "type": "string", "enum": ["open"] });
        let pull = json!({ "type": "object", "required": ["id"], "properties": { "id": { "type": "integer" }, "state": state } });
        let (description, schema) =
            (Description(json!({ "pull": pull })), json!({ "$ref": "#/pull" }));
        let faults = |value| description.faults(&schema, &value, "it");
        assert_eq!(faults(json!({ "id": 1, "state": "open" })), [""; 0]);
        assert_eq!(
            faults(json!({ "id": "1", "sate": 1 })),
            ["it.id cannot be \"1\"", "it.sate is unknown"]
        );
        assert_eq!(
            faults(json!({ "state": "shut" })),
            ["it lacks id", "it.state cannot be \"shut\""]
        );
    }
}
