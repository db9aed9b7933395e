//! The secrets that an executor holds for a namespace.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use retake_home::secret::{self, MAX_SIZE, could_be_secret, seems_secret};
use retake_proto::v1::Job;
use retake_proto::v1::env_value::Value;

use super::{Step, call, crashed, given, permanent};
use crate::mask::{Mask, assignments};
use crate::{environment, files, git_credentials};

pub(super) struct Secrets {
    dir: PathBuf,
}

impl Secrets {
    pub fn of(job: &Job) -> Step<Self> {
        let root = std::env::var_os(environment::SECRETS_DIR);
        let root = root.ok_or_else(|| crashed("the supervisor was not started by an executor"))?;
        Ok(Self { dir: PathBuf::from(root).join(namespace(job)?) })
    }

    pub fn get(&self, name: &str) -> Step<OsString> {
        secret::read(&self.dir.join(file_name("a secret", name)?), "executor").map_err(permanent)
    }

    /// Hides the variables that seem secret, and all of the namespace's secrets: a check or a
    /// reviewer may print one that a builder left in a file.
    pub fn mask(&self, job: &Job) -> Step<Mask> {
        let listed = files::children(&self.dir).unwrap_or_default();
        let mut names: Vec<_> = listed.iter().filter_map(|it| it.file_name()?.to_str()).collect();
        let mut variables: Vec<_> = std::env::vars_os().collect();
        let agent = call(job).and_then(|call| call.agent.as_ref());
        for (name, value) in agent.iter().flat_map(|agent| &agent.env) {
            match &value.value {
                Some(Value::Text(text)) => variables.push((name.into(), text.into())),
                Some(Value::Secret(secret)) => names.push(secret),
                None => {}
            }
        }
        variables.extend(copied(job).iter().flat_map(|text| assignments(text)));
        let in_urls = variables.iter().map(|(_, value)| value.to_string_lossy());
        let in_urls = in_urls.flat_map(|value| git_credentials::passwords(&value));
        let in_urls: Vec<_> = in_urls.filter(|password| could_be_secret(password)).collect();
        variables.retain(|(name, value)| seems_secret(name, value));
        let secrets = names.into_iter().filter_map(|name| self.get(name).ok());
        let values = variables.into_iter().map(|(_, value)| value).chain(secrets);
        let credentials = self.get(git_credentials::SECRET).unwrap_or_default();
        let passwords = git_credentials::passwords(&credentials.to_string_lossy());
        Mask::new(values.map(OsString::into_vec).chain(passwords).chain(in_urls)).map_err(permanent)
    }
}

/// The text of the small files that the plan copies into checkouts.
fn copied(job: &Job) -> Vec<String> {
    let files = job
        .repository
        .iter()
        .flat_map(|it| it.copy.iter().map(|file| Path::new(&it.url).join(file)));
    let is_small =
        |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_SIZE);
    let contents = files.filter(is_small).filter_map(|file| std::fs::read(file).ok());
    contents.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect()
}

/// The job's namespace, as the name of a directory.
pub(super) fn namespace(job: &Job) -> Step<&OsStr> {
    file_name("a namespace", given(&job.namespace).unwrap_or("default"))
}

fn file_name<'a>(what: &str, name: &'a str) -> Step<&'a OsStr> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '\0']) {
        return Err(permanent(format!("{name:?} cannot name {what}: it must be a file's name")));
    }
    Ok(name.as_ref())
}
