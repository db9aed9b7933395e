//! Reading and writing git's configuration.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::Result;
use crate::command::{Git, fields, lossy};

/// Settings in the order git read them. Section and variable names are in lower case.
#[derive(Default)]
pub(crate) struct Config(Vec<(String, String)>);

impl Config {
    /// All that `git` sees, or only what is in `source`, such as `["--file", path]`.
    pub fn read(git: Git, source: &[&str]) -> Result<Self> {
        let git = git.args(["config", "--list", "-z"]).args(source);
        let list = git.run("read git's configuration")?;
        let settings = fields(&list).map(lossy).map(|setting| {
            let (key, value) = setting.split_once('\n').unwrap_or((&setting, "true"));
            (key.to_owned(), value.to_owned())
        });
        Ok(Self(settings.collect()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// Each key and value.
    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Each `name` and value of `section.<name>.variable`.
    pub fn each(&self, section: &str, variable: &str) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(move |(key, value)| {
            let rest = key.strip_prefix(section)?.strip_prefix('.')?;
            Some((rest.strip_suffix(variable)?.strip_suffix('.')?, value.as_str()))
        })
    }
}

/// The text of a configuration file.
#[derive(Default)]
pub(crate) struct ConfigText(Vec<u8>);

impl ConfigText {
    /// Adds a setting. `key` is `section.variable` or `section.name.variable`.
    pub fn set(&mut self, key: &str, value: impl AsRef<[u8]>) -> &mut Self {
        let (header, variable) = key.rsplit_once('.').unwrap_or_default();
        let header = match header.split_once('.') {
            Some((section, name)) => [section.as_bytes(), b" ", &quote(name.as_bytes())].concat(),
            None => header.into(),
        };
        let value = quote(value.as_ref());
        self.0.extend(
            [b"[", &*header, b"]\n\t", variable.as_bytes(), b" = ", &value, b"\n"].concat(),
        );
        self
    }

    pub fn include(&mut self, file: &Path) -> &mut Self {
        self.set("include.path", file.as_os_str().as_bytes())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

/// `text` in double quotes, as configuration files and lists of alternates take it.
pub(crate) fn quote(text: &[u8]) -> Vec<u8> {
    let mut quoted = vec![b'"'];
    for &byte in text {
        match byte {
            b'"' | b'\\' => quoted.extend([b'\\', byte]),
            b'\n' => quoted.extend(b"\\n"),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'"');
    quoted
}
