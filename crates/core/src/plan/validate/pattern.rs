//! Rules for a path pattern, which is one line of a `.gitignore` file.

use super::Checked;
use super::values::{no_nul, not_blank, require};

/// Refuses a pattern that git would match to no path, since it would silently protect nothing.
pub fn check(line: &str) -> Checked {
    not_blank(line)?;
    no_nul(line)?;
    require(!line.contains(['\n', '\r']), "remove the line break; give one pattern to an item")?;
    require(
        !line.starts_with('#'),
        "git takes this for a comment; write `\\#` for a name that starts with `#`",
    )?;
    let backslashes = line.bytes().rev().take_while(|&byte| byte == b'\\').count();
    require(backslashes.is_multiple_of(2), "the `\\` at the end escapes nothing; remove it")?;
    // None of these is part of the path: `!` exempts, a first `/` anchors, a last means a directory.
    let path = line.strip_prefix('!').unwrap_or(line).trim_end_matches(' ');
    let path = path.strip_prefix('/').unwrap_or(path);
    let path = path.strip_suffix('/').unwrap_or(path);
    require(!path.is_empty(), "this names no path; give one, or `*` for every file")?;
    require(
        path.split('/').all(|step| !matches!(step, "" | "." | "..")),
        "git would match this to no path; write it from the top of the repository, \
         without `.`, `..` or `//`",
    )
}
