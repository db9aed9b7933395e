//! Keeps an agent's login and its copy in the sandbox alike.
//!
//! A program renews its login as it goes, and the old one may then stop working. So a renewal in
//! any job must reach the user's file, and from there the other jobs. Only new values get out: a copy
//! with other fields could be a setting, and is left where it is.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use retake_home::files;
use rustix::fs::{AtFlags, Mode, OFlags};
use serde_json::Value;

use crate::home::Home;
use crate::user;

const INTERVAL: Duration = Duration::from_millis(500);

/// The logins of one command. Dropping it brings the last renewals out, and removes the copies.
pub(crate) struct Logins(Option<(Sender<()>, JoinHandle<()>)>);

impl Logins {
    /// Copies those of `parts` that the user has into `home`.
    pub fn lend(parts: impl Iterator<Item = &'static str>, home: &mut Home) -> io::Result<Self> {
        let mut logins = Vec::new();
        for part in parts {
            let Ok(original) = user::path_of(part).canonicalize() else { continue };
            let Some(copy) = home.clear(part.as_ref())? else { continue };
            logins.push(Login::new(original, &copy).map_err(files::on("write", &copy))?);
        }
        if logins.is_empty() {
            return Ok(Self(None));
        }
        let (running, ended) = mpsc::channel();
        let keeper = thread::Builder::new().spawn(move || {
            let mut is_running = true;
            while is_running {
                is_running = ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout);
                // What fails, as when a file is half written, is tried again.
                logins.iter_mut().for_each(|login| drop(login.level()));
            }
            logins.iter().for_each(Login::remove_copy);
        })?;
        Ok(Self(Some((running, keeper))))
    }
}

impl Drop for Logins {
    fn drop(&mut self) {
        if let Some((running, keeper)) = self.0.take() {
            drop(running);
            keeper.join().ok();
        }
    }
}

struct Login {
    original: PathBuf,
    /// The copy's directory, held open because the command could put a link in its place.
    dir: File,
    name: PathBuf,
    /// What both had when they were last alike.
    shared: Vec<u8>,
}

impl Login {
    fn new(original: PathBuf, copy: &Path) -> io::Result<Self> {
        let dir = File::open(copy.parent().unwrap_or(copy))?;
        let name = copy.file_name().unwrap_or_default().into();
        let mut login = Self { original, dir, name, shared: Vec::new() };
        login.level().map(|()| login)
    }

    /// Brings a change in either to the other. The user's own wins.
    fn level(&mut self) -> io::Result<()> {
        let original = fs::read(&self.original)?;
        if original != self.shared {
            self.write_copy(&original)?;
            self.shared = original;
        } else if let Some(copy) = files::read_untrusted(&self.dir, &self.name)?
            && copy != original
            && is_renewal(&serde_json::from_slice(&original)?, &serde_json::from_slice(&copy)?)
        {
            files::replace(&self.original, &copy)?;
            self.shared = copy;
        }
        Ok(())
    }

    fn write_copy(&self, content: &[u8]) -> io::Result<()> {
        let draft = self.name.with_added_extension("new");
        rustix::fs::unlinkat(&self.dir, &draft, AtFlags::empty()).ok();
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = rustix::fs::openat(&self.dir, &draft, flags, Mode::RUSR | Mode::WUSR)?;
        File::from(file).write_all(content)?;
        Ok(rustix::fs::renameat(&self.dir, &draft, &self.dir, &self.name)?)
    }

    fn remove_copy(&self) {
        rustix::fs::unlinkat(&self.dir, &self.name, AtFlags::empty()).ok();
    }
}

/// Whether `new` differs from `old` only as a renewal does: in its tokens, times and scopes.
fn is_renewal(old: &Value, new: &Value) -> bool {
    const RENEWED: [&str; 7] =
        ["access", "expir", "refresh", "scope", "subscription", "tier", "token"];
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return false };
    old.keys().chain(new.keys()).all(|key| match (old.get(key), new.get(key)) {
        (old, new) if old == new => true,
        (Some(old @ Value::Object(_)), Some(new)) => is_renewal(old, new),
        (_, Some(Value::Object(_))) => false,
        _ => RENEWED.iter().any(|word| key.to_ascii_lowercase().contains(word)),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_tokens_and_times_may_change() {
        let old = json!({"oauth": {"accessToken": "a", "expiresAt": 1}, "type": "oauth"});
        let with = |oauth, kind| json!({"oauth": oauth, "type": kind});
        assert!(is_renewal(&old, &with(json!({"accessToken": "b", "expiresAt": 2}), "oauth")));
        assert!(is_renewal(&old, &with(json!({"accessToken": "b", "scopes": ["x"]}), "oauth")));
        assert!(!is_renewal(&old, &with(old["oauth"].clone(), "external_account")));
        assert!(!is_renewal(&old, &with(json!({"accessToken": "a", "helper": "sh"}), "oauth")));
        assert!(!is_renewal(&old, &with(json!({"accessToken": {"command": "sh"}}), "oauth")));
        assert!(!is_renewal(&old, &json!({"type": "oauth"})));
    }

    #[test]
    fn a_renewal_in_one_job_reaches_the_user_and_then_another_job() {
        let root = tempfile::tempdir().unwrap();
        let [original, one, other] = ["login", "one", "other"].map(|it| root.path().join(it));
        fs::write(&original, r#"{"token": "old"}"#).unwrap();
        let mut logins = [&one, &other].map(|copy| Login::new(original.clone(), copy).unwrap());

        fs::write(&one, r#"{"token": "new"}"#).unwrap();
        logins.iter_mut().for_each(|login| login.level().unwrap());
        for file in [original, other] {
            assert_eq!(fs::read_to_string(file).unwrap(), r#"{"token": "new"}"#);
        }
    }
}
