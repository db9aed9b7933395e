//! Git's passwords, from a namespace's secret in the format of `git credential-store`.

use std::path::Path;

use percent_encoding::percent_decode_str;

use crate::environment::Variables;

/// The name of that secret.
pub const SECRET: &str = "git-credentials";

const FILE: &str = "RETAKE_GIT_FILE";
/// It only reads. Git would also have the store rewrite the file after each success or refusal.
const HELPER: &str =
    r#"!f() { test "$1" != get || git credential-store --file "$RETAKE_GIT_FILE" get; }; f"#;

/// Adds a credential helper to git's settings in `variables`, if `secrets` has the file.
pub(crate) fn offer(secrets: &Path, variables: &mut Variables) {
    let file = secrets.join(SECRET);
    if !file.is_file() {
        return;
    }
    let count = variables.iter().find(|(name, _)| name == "GIT_CONFIG_COUNT");
    let count: u32 = count.and_then(|(_, count)| count.to_str()?.parse().ok()).unwrap_or(0);
    let settings = [
        (format!("GIT_CONFIG_KEY_{count}"), "credential.helper".to_owned()),
        (format!("GIT_CONFIG_VALUE_{count}"), HELPER.to_owned()),
        ("GIT_CONFIG_COUNT".to_owned(), count.saturating_add(1).to_string()),
    ];
    variables.extend(settings.map(|(name, value)| (name.into(), value.into())));
    variables.push((FILE.into(), file.into()));
}

/// The password of each line, as it is written and as git sends it.
pub fn passwords(credentials: &str) -> Vec<Vec<u8>> {
    let password =
        |line| Some(str::split_once(line, "://")?.1.rsplit_once('@')?.0.split_once(':')?.1);
    let written = credentials.lines().filter_map(password);
    written.flat_map(|it| [it.into(), percent_decode_str(it).collect()]).collect()
}
