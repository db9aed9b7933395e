//! The variables that a job starts from.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{Mode, RawMode};
use rustix::process::umask;
use sha2::{Digest, Sha256};

use crate::secret::seems_secret;

/// Names and values, in the order in which they are set.
pub type Variables = Vec<(OsString, OsString)>;

/// Carried by every process of a job, with a value that no other job has.
pub const MARK: &str = "RETAKE_MARK";
/// Tells an agent's reports where to go.
pub const TASK_DIR: &str = "RETAKE_TASK_DIR";
/// Tells a supervisor where secrets are.
pub const SECRETS_DIR: &str = "RETAKE_SECRETS_DIR";
/// Tells a supervisor what its executor can enforce of a sandbox, and what it requires.
pub const SANDBOX_TERMS: &str = "RETAKE_SANDBOX_TERMS";
/// Tells a supervisor the umask of the shell that submitted its run, in octal.
pub const UMASK: &str = "RETAKE_UMASK";
/// Shortens the grace periods, for tests.
pub const GRACE_MS: &str = "RETAKE_GRACE_MS";
/// Names a crash point, for tests.
pub const CRASH_AT: &str = "RETAKE_CRASH_AT";

/// What an agent program sets for its own children. A job's agent that saw them would take itself
/// for part of the session from which the run was submitted.
const PARENT_AGENT: &[&str] = &[
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_PROJECT_DIR",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_THREAD_ID",
    "GEMINI_CLI",
];

/// The variables that hold forges' tokens. No job of a run that uses a forge inherits them.
pub const FORGE_TOKENS: &[&str] = &[
    "GH_ENTERPRISE_TOKEN",
    "GH_TOKEN",
    "GITEA_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "GITLAB_TOKEN",
];

/// What an executor that is being tested passes on to its supervisors.
pub(crate) fn for_tests() -> impl Iterator<Item = (&'static str, OsString)> {
    let names = [GRACE_MS].into_iter().chain(fail::has_failpoints().then_some(CRASH_AT));
    names.filter_map(|name| Some((name, std::env::var_os(name)?)))
}

/// Whether a job gets this variable from the shell or the executor that it came from.
pub(crate) fn is_inherited(name: &OsStr) -> bool {
    let listed = |names: &[&str]| names.iter().any(|listed| name == *listed);
    let is_ours = name.as_bytes().starts_with(b"RETAKE_") && name != GRACE_MS;
    !(is_ours
        || listed(retake_git::REPOSITORY_VARIABLES)
        || listed(PARENT_AGENT)
        || listed(&["PWD", "OLDPWD"]))
}

/// This process's umask, as a variable.
pub(crate) fn own_umask() -> (OsString, OsString) {
    // It can only be read by setting it. A file that another thread makes meanwhile is private.
    let own = umask(Mode::RWXG | Mode::RWXO);
    umask(own);
    (UMASK.into(), format!("{:03o}", own.bits()).into())
}

/// Takes on the umask that this process was told, if it was told one.
pub(crate) fn adopt_umask() {
    let told = std::env::var(UMASK).ok().and_then(|it| RawMode::from_str_radix(&it, 8).ok());
    // Retake must be able to use its own files.
    if let Some(mask) = told {
        umask(Mode::from_raw_mode(mask) - Mode::RWXU);
    }
}

/// Tells the keys that jobs would inherit from `variables` from other keys.
///
/// It is stored with a run, so it has too few bits to confirm a guess at a password.
pub fn credentials_id(variables: impl IntoIterator<Item = (OsString, OsString)>) -> String {
    let is_key =
        |(name, value): &(OsString, OsString)| is_inherited(name) && seems_secret(name, value);
    let keys: BTreeSet<_> = variables.into_iter().filter(is_key).collect();
    let digest = Sha256::digest(encode(keys));
    format!("{:02x}{:02x}", digest[0], digest[1])
}

/// As the kernel keeps an environment: `NAME=value`, each ended by NUL.
pub(crate) fn encode(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Vec<u8> {
    let entry = |(name, value): (OsString, OsString)| {
        [name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat()
    };
    variables.into_iter().flat_map(entry).collect()
}

pub(crate) fn decode(bytes: &[u8]) -> Variables {
    let variable = |entry: &[u8]| {
        let (name, value) = entry.split_at(memchr::memchr(b'=', entry)?);
        Some((OsStr::from_bytes(name).to_owned(), OsStr::from_bytes(&value[1..]).to_owned()))
    };
    bytes.split(|&byte| byte == 0).filter_map(variable).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_keys_that_a_job_inherits_make_a_credentials_id() {
        let id = |pairs: &[(&str, &str)]| {
            credentials_id(pairs.iter().map(|(name, value)| (name.into(), value.into())))
        };
        let (a, b) = (("A_API_KEY", "first-value"), ("B_TOKEN", "second-value"));
        let others = [("TERM", "xterm-256color"), ("RETAKE_TOKEN", "third-value")];
        assert_eq!(id(&[a, b]), id(&[b, others[0], a, others[1]]));
        assert_ne!(id(&[a, b]), id(&[a, ("B_TOKEN", "another-value")]));
    }
}
