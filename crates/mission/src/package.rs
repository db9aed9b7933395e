//! Work packages: `tasks/WPnn-name.md`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{Error, Result};
use crate::files;
use crate::resolve::Mission;

/// One piece of a mission's work.
#[derive(Debug)]
pub struct Package {
    pub file: PathBuf,
    pub title: String,
    pub dependencies: Vec<String>,
    pub body: String,
}

impl Mission {
    /// Whether its log or its files name this work package.
    pub fn has_package(&self, id: &str) -> Result<bool> {
        let names = files::names(&self.dir.join("tasks"))?;
        let has_file = names.iter().any(|name| id_in(name) == Some(id));
        Ok(has_file || self.status_dir.read_log()?.contains_key(id))
    }

    /// Its work packages, by id.
    pub(crate) fn packages(&self) -> Result<BTreeMap<String, Package>> {
        let (tasks, mut packages) = (self.dir.join("tasks"), BTreeMap::new());
        for name in files::names(&tasks)? {
            let Some(named) = name.strip_suffix(".md").and_then(id_in) else { continue };
            let file = tasks.join(&name);
            let real = files::real_path(&file)?.filter(|real| self.holds(real));
            let text = real.map(|real| files::read_text(&real)).transpose()?.flatten();
            let outside = "this leads to no file in the repository; replace it with one";
            let (id, package) = parse(&file, &text.ok_or_else(|| Error::invalid(&file, outside))?)?;
            let id = id.unwrap_or_else(|| named.to_owned());
            if let Some(other) = packages.insert(id.clone(), package) {
                let cause = format!("{} is {id} too; rename or remove one", other.file.display());
                return Err(Error::invalid(&file, cause));
            }
        }
        Ok(packages)
    }
}

/// The id that a name such as `WP01-parser` starts with.
pub fn id_in(name: &str) -> Option<&str> {
    let id = name.split(['-', '_', '.']).next()?;
    id.strip_prefix("WP")?.starts_with(|c: char| c.is_ascii_digit()).then_some(id)
}

/// A document's front matter, which may be empty, and its body.
pub fn split_front_matter(text: &str) -> (&str, &str) {
    let mut lines = text.split_inclusive('\n');
    let Some(opening) = lines.next().filter(|line| line.trim_end() == "---") else {
        return ("", text);
    };
    let mut end = opening.len();
    for line in lines {
        if line.trim_end() == "---" {
            return (&text[opening.len()..end], &text[end + line.len()..]);
        }
        end += line.len();
    }
    ("", text)
}

fn parse(file: &Path, text: &str) -> Result<(Option<String>, Package)> {
    let (front, body) = split_front_matter(text);
    let text_of = |key| match field(front, key)? {
        Ok(Value::String(text)) => Some(text),
        Ok(Value::Null) => None,
        Ok(other) => Some(other.to_string()),
        Err(written) => Some(written.trim().to_owned()),
    };
    let dependencies = match field(front, "dependencies") {
        None | Some(Ok(Value::Null)) => Some(Vec::new()),
        Some(list) => list.ok().and_then(|list| serde_json::from_value(list).ok()),
    };
    let advice = "`dependencies` is not a list of work packages; write it as [WP01, WP02]";
    let package = Package {
        file: file.to_owned(),
        title: text_of("title").unwrap_or_default(),
        dependencies: dependencies.ok_or_else(|| Error::invalid(file, advice))?,
        body: body.trim().to_owned(),
    };
    Ok((text_of("work_package_id"), package))
}

/// The value of a top-level key, or else its text if that is not YAML. Agents edit front matter
/// freely, so each key is read alone, and damage to one that is not needed does no harm.
fn field(front: &str, key: &str) -> Option<Result<Value, String>> {
    let mut lines = front.lines();
    let first = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    let rest = lines.take_while(|line| !line.starts_with(|c: char| c.is_alphabetic() || c == '_'));
    let written = [first].into_iter().chain(rest).collect::<Vec<_>>().join("\n");
    let parsed = serde_saphyr::from_str::<Value>(&format!("value: {written}\n"));
    Some(parsed.map(|mut document| document["value"].take()).map_err(|_| written))
}
