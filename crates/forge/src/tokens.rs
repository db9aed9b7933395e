//! Finding a forge's token. Each source says which host its token is for, and no other gets it.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use retake_core::plan::ForgeKind;
use retake_home::environment::{FORGE_TOKENS, Variables};
use retake_home::{Home, secret};

use crate::Address;
use crate::error::{Result, unusable};

/// Where tokens are.
#[derive(Clone, Debug)]
pub struct Tokens {
    /// Has them as `NAMESPACE/HOST`.
    pub secrets: PathBuf,
    /// On a person's own machine, has the environments of their runs. Those count too, as do this
    /// process's, and the logins of `gh` and `glab`.
    pub personal: Option<Home>,
}

/// What a forge's own tools go by.
struct Convention {
    kind: ForgeKind,
    /// The variable that says which host the tokens are for.
    host: &'static str,
    /// The host that they are for without it. Gitea has none, so there they are for the remote's.
    usual_host: Option<&'static str>,
    tokens: &'static [&'static str],
    /// The command that prints the stored token of the host that follows it.
    command: &'static [&'static str],
}

const CONVENTIONS: [Convention; 3] = [
    Convention {
        kind: ForgeKind::Github,
        host: "GH_HOST",
        usual_host: Some("github.com"),
        tokens: &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"],
        command: &["gh", "auth", "token", "--hostname"],
    },
    Convention {
        kind: ForgeKind::Gitlab,
        host: "GITLAB_HOST",
        usual_host: Some("gitlab.com"),
        tokens: &["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"],
        command: &["glab", "config", "get", "token", "--host"],
    },
    Convention {
        kind: ForgeKind::Gitea,
        host: "GITEA_HOST",
        usual_host: None,
        tokens: &["GITEA_TOKEN"],
        command: &[],
    },
];

/// The tokens that one run, or one watched repository, may use.
pub(crate) struct Keyring {
    secrets: PathBuf,
    /// The run's own environment first.
    environments: Vec<Variables>,
}

impl Tokens {
    pub(crate) fn keyring(&self, namespace: &str, run: Option<&str>) -> Result<Keyring> {
        let mut environments = Vec::new();
        if let Some(home) = &self.personal {
            environments.extend(run.map(|run| home.left_environment(run)).transpose()?.flatten());
            environments.push(std::env::vars_os().collect());
        }
        Ok(Keyring { secrets: self.secrets.join(namespace), environments })
    }
}

impl Keyring {
    /// Which forge a host variable says that this is, and the address with that variable's port.
    pub fn recognise(&self, address: &Address) -> Option<(ForgeKind, Address)> {
        self.environments.iter().find_map(|variables| {
            CONVENTIONS.iter().find_map(|convention| {
                let named = convention.named_host(variables, address)?;
                // A remote for SSH does not say on which port the web is.
                let lacks_port = address.authority() == address.host();
                let is_meant = named == *address || (lacks_port && named.host() == address.host());
                is_meant.then_some((convention.kind, named))
            })
        })
    }

    pub fn token(&self, kind: ForgeKind, address: &Address) -> Result<String> {
        let file = self.secrets.join(address.authority().replace(':', "_"));
        let convention = &CONVENTIONS[kind as usize];
        let found = if file.exists() {
            Some(secret::read(&file, "server").map_err(unusable)?.to_string_lossy().into_owned())
        } else {
            self.environments.iter().find_map(|variables| {
                let stored = || convention.stored_token(variables, address);
                convention.variable_token(variables, address).or_else(stored)
            })
        };
        let host = address.authority();
        let token = found.ok_or_else(|| {
            let advice = match self.environments.is_empty() {
                true => format!("the forge service reads it from {}", file.display()),
                false => convention.advice(address),
            };
            unusable(format!("there is no token for {host}: {advice}"))
        })?;
        let token = token.trim_start_matches('\u{feff}').trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(unusable(format!("the token for {host} is not one word: copy it again")));
        }
        Ok(token.to_owned())
    }
}

impl Convention {
    /// `address`, as it would be on the host that the variable names.
    fn named_host(&self, variables: &Variables, address: &Address) -> Option<Address> {
        let named = value(variables, self.host)?;
        let (scheme, rest) = match named.split_once("://") {
            Some(parts) => parts,
            None if named == address.authority() => return Some(address.clone()),
            None => ("https", named),
        };
        format!("{scheme}://{}/{}", rest.split('/').next()?, address.path).parse().ok()
    }

    fn variable_token(&self, variables: &Variables, address: &Address) -> Option<String> {
        let is_usual = self.usual_host == Some(address.authority());
        let is_meant = match value(variables, self.host) {
            Some(_) => self.named_host(variables, address).as_ref() == Some(address),
            None => is_usual || self.usual_host.is_none() || address.is_loopback(),
        };
        let names = self.tokens.iter().filter(|name| !(is_usual && name.contains("ENTERPRISE")));
        names.filter(|_| is_meant).find_map(|name| value(variables, name)).map(str::to_owned)
    }

    /// The tool is not shown the variables, which it would print for any host.
    fn stored_token(&self, variables: &Variables, address: &Address) -> Option<String> {
        let (program, args) = self.command.split_first()?;
        value(variables, "PATH")?;
        let is_token =
            |name: &OsStr| name == "OAUTH_TOKEN" || FORGE_TOKENS.iter().any(|it| name == *it);
        let mut command = Command::new(program);
        command.args(args).arg(address.authority()).current_dir("/").stdin(Stdio::null());
        command.env_clear().envs(variables.iter().filter(|(name, _)| !is_token(name)).cloned());
        let output = command.output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).into_owned())
            .filter(|it| !it.trim().is_empty())
    }

    fn advice(&self, address: &Address) -> String {
        let token = self.tokens.iter().find(|name| !name.contains("ENTERPRISE")).unwrap_or(&"");
        let mut advice = format!("set {token}");
        if self.usual_host != Some(address.authority()) {
            advice += &format!(" and {}={}", self.host, address.authority());
        }
        if let Some(tool) = self.command.first() {
            advice += &format!(", or run `{tool} auth login`");
        }
        advice
    }
}

fn value<'a>(variables: &'a Variables, wanted: &str) -> Option<&'a str> {
    let (_, value) = variables.iter().find(|(name, _)| name == wanted)?;
    value.to_str().map(str::trim).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With no `PATH`, no `gh` or `glab` is started.
    fn token(variables: &[(&str, &str)], kind: ForgeKind, host: &str) -> Option<String> {
        let variables = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let keyring = Keyring { secrets: "/dev/null".into(), environments: vec![variables] };
        keyring.token(kind, &format!("https://{host}/a/b").parse().unwrap()).ok()
    }

    #[test]
    fn a_variables_token_goes_only_to_its_own_host() {
        use ForgeKind::*;
        let plain =
            [("GH_TOKEN", "hub"), ("GITLAB_TOKEN", "lab\r\n"), ("GH_ENTERPRISE_TOKEN", "own")];
        assert_eq!(token(&plain, Github, "github.com").unwrap(), "hub");
        assert_eq!(token(&plain, Gitlab, "gitlab.com").unwrap(), "lab");
        for (kind, host) in [
            (Github, "github.example"),
            (Github, "github.com:8443"),
            (Gitlab, "github.com"),
            (Gitea, "github.com"),
        ] {
            assert_eq!(token(&plain, kind, host), None, "{host}");
        }
        let named = [plain[0], plain[2], ("GH_HOST", "github.example")];
        assert_eq!(token(&named, Github, "github.example").unwrap(), "own");
        assert_eq!(token(&named, Github, "github.com"), None);
        let gitea = [("GITEA_TOKEN", "tea"), ("GITEA_HOST", "https://git.example/")];
        assert_eq!(token(&gitea, Gitea, "git.example").unwrap(), "tea");
        assert_eq!(token(&gitea, Gitea, "other.example"), None);
    }
}
