//! Which of the executor's variables a sandboxed command gets.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use retake_home::git_credentials;
use retake_home::secret::seems_secret;

use crate::user;

pub(crate) type Variables = BTreeMap<OsString, OsString>;

/// They name sockets and caches that are out of reach, and tools do better without them.
const DEAD_ENDS: &[&str] = &[
    "CARGO_TARGET_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "GIT_ASKPASS",
    "GOCACHE",
    "GOMODCACHE",
    "GOPATH",
    "GPG_AGENT_INFO",
    "NPM_CONFIG_CACHE",
    "PIP_CACHE_DIR",
    "PNPM_HOME",
    "SSH_AUTH_SOCK",
    "UV_CACHE_DIR",
    "WAYLAND_DISPLAY",
    "XDG_RUNTIME_DIR",
    "YARN_CACHE_FOLDER",
];
/// Git's settings by variable, in which CI systems and Retake itself pass credentials.
const GIT_SETTINGS: [&str; 4] =
    ["GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_", "RETAKE_GIT_"];

/// This process's variables that a command gets, and the names of the credentials that it does not.
pub(crate) fn inherit(is_allowed: impl Fn(&OsStr) -> bool) -> (Variables, Vec<String>) {
    let (mut kept, mut withheld) = (Variables::new(), Vec::new());
    for (name, value) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_ascii_uppercase();
        if user::MOVES.iter().any(|(moves, ..)| *moves == upper)
            || GIT_SETTINGS.iter().any(|start| upper.starts_with(start))
        {
            continue;
        }
        // Without its proxy, a command may have no network at all.
        let has_password = has_password(&value.to_string_lossy()) && !upper.ends_with("_PROXY");
        if is_allowed(&name) {
            kept.insert(name, value);
        } else if has_password || seems_secret(&name, &value) {
            withheld.push(name.to_string_lossy().into_owned());
        } else if !DEAD_ENDS.contains(&upper.as_str()) {
            kept.insert(name, value);
        }
    }
    (kept, withheld)
}

/// Whether `text` has a URL with a password, or with a token in the place of a user.
pub(crate) fn has_password(text: &str) -> bool {
    let has_user =
        |rest: &str| rest.split(['/', '\n', ' ']).next().is_some_and(|it| it.contains('@'));
    !git_credentials::passwords(text).is_empty()
        || ["http://", "https://"].iter().any(|scheme| text.split(scheme).skip(1).any(has_user))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_counts_wherever_a_url_has_it() {
        assert!(
            has_password("postgres://me:secret@db")
                && has_password("[url \"https://t0k3n@host/\"]")
        );
        assert!(!has_password("https://host/@scope/") && !has_password("ssh://git@host/repo"));
    }
}
