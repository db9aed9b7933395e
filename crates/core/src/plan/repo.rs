//! Reading the address of a repository as git does.

/// Whether git takes `repo` for a path, not for a URL (`file://` too) or for `host:path`.
pub fn is_local_path(repo: &str) -> bool {
    repo.split_once(':').is_none_or(|(before, _)| before.contains('/'))
}

/// Whether `revision` is the full id of a commit.
pub fn is_commit_id(revision: &str) -> bool {
    matches!(revision.len(), 40 | 64) && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether `repo` is a URL with a password or a token in it.
pub(super) fn has_credentials(repo: &str) -> bool {
    let Some((scheme, rest)) = repo.split_once("://") else { return false };
    let authority = rest.split('/').next().unwrap_or(rest);
    let Some((user, _host)) = authority.rsplit_once('@') else { return false };
    // Over HTTP a token can stand in for the user's name.
    user.contains(':') || scheme.to_ascii_lowercase().contains("http")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_before_any_slash_makes_a_remote() {
        for path in [".", "../a b", "/srv/x.git", "./a:b", "dir/host:path", "é"] {
            assert!(is_local_path(path), "{path}");
        }
        for url in ["https://h/x", "ssh://h/x", "file:///x", "git@h:x/y.git", "h:x", "[::1]:x"] {
            assert!(!is_local_path(url), "{url}");
        }
    }

    #[test]
    fn a_user_for_ssh_is_no_credential() {
        for url in ["https://u:p@h/x", "HTTP://token@h/x", "ssh://u:p@h/x", "https://u:p@q@h"] {
            assert!(has_credentials(url), "{url}");
        }
        for url in ["ssh://git@h:22/x", "git@h:x", "https://h:8443/x@y", "/srv/a@b"] {
            assert!(!has_credentials(url), "{url}");
        }
    }
}
