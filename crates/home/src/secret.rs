//! Reading secrets, and guessing which variables hold some.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::files;

/// The shortest text that is hidden on a guess: a value that only seems secret, or one line of a secret.
pub const MIN_GUESS: usize = 8;
const MAX_WORD: usize = 12;
/// The largest secret: about what a system allows one variable.
pub const MAX_SIZE: u64 = 120 << 10;

/// The value of a secret: its file, without the line break that editors add. `holder` completes
/// "it is missing on this …".
pub fn read(file: &Path, holder: &str) -> io::Result<OsString> {
    let name = file.file_name().unwrap_or_default().display();
    let unusable =
        |why: &str| io::Error::other(format!("the secret `{name}` {why} {}", file.display()));
    match files::optional(file.metadata()).map_err(files::on("read", file))? {
        None => return Err(unusable(&format!("is missing on this {holder}: write its value to"))),
        Some(found) if !found.is_file() || found.len() > MAX_SIZE => {
            return Err(unusable("must be a file of at most 120 KiB: see"));
        }
        Some(_) => {}
    }
    let mut value = files::read(file)?.unwrap_or_default();
    while value.pop_if(|last| matches!(last, b'\n' | b'\r')).is_some() {}
    if value.contains(&0) {
        return Err(unusable("has a NUL byte, which no variable can hold: see"));
    }
    Ok(OsString::from_vec(value))
}

/// A plain word such as `postgres` is a placeholder, and hiding it would garble every prompt and log.
pub fn could_be_secret(value: &[u8]) -> bool {
    let is_word = value.len() <= MAX_WORD && value.iter().all(u8::is_ascii_lowercase);
    value.len() >= MIN_GUESS && !is_word
}

/// Whether a variable seems to hold a key, a token or a password.
pub fn seems_secret(name: &OsStr, value: &OsStr) -> bool {
    const ENDINGS: [&str; 7] =
        ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS"];
    let name = name.to_string_lossy().to_ascii_uppercase();
    let is_telling = |word: &str| {
        matches!(word, "PASS" | "PAT") || ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    // Such as `OAUTH_TOKEN_URL` or `KEY_VAULT_NAME`, which only say where a secret is.
    const PLACES: [&str; 8] = ["DIR", "ENDPOINT", "FILE", "HOST", "NAME", "PATH", "URI", "URL"];
    let is_a_place = name.rsplit('_').next().is_some_and(|last| PLACES.contains(&last));
    let is_a_file = || value.as_bytes().starts_with(b"/") && Path::new(value).exists();
    could_be_secret(value.as_bytes())
        && name.split('_').any(is_telling)
        && !name.starts_with("GIT_CONFIG_KEY_")
        && !is_a_place
        && !is_a_file()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_seems_secret_by_its_name() {
        let seems = |name: &str, value: &str| seems_secret(name.as_ref(), value.as_ref());
        for name in ["ANTHROPIC_API_KEY", "gh_token", "PGPASSWORD", "SECRET_KEY_BASE"] {
            assert!(seems(name, "0123456789"), "{name}");
        }
        for name in [
            "PATH",
            "MAX_OUTPUT_TOKENS",
            "KEYBOARD",
            "OAUTH_TOKEN_URL",
            "KEY_VAULT_NAME",
            "GIT_CONFIG_KEY_0",
        ] {
            assert!(!seems(name, "0123456789"), "{name}");
        }
        assert!(!seems("USE_TOKEN", "true"));
        assert!(!seems("SSH_KEY", "/dev/null"));
        assert!(!seems("POSTGRES_PASSWORD", "postgres"));
    }
}
