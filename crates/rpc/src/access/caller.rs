//! Who is calling, as a service sees it.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use http::{HeaderMap, HeaderValue};
use tonic::{Request, Status};

use super::{Call, Role};

const NAMESPACE_HEADER: &str = "retake-namespace";

/// The name of a namespace.
#[derive(Clone, Debug)]
pub struct Namespace(String);

impl FromStr for Namespace {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        retake_proto::check_namespace(text).map(|()| Self(text.to_owned()))
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Namespace {
    pub(crate) fn present(&self, headers: &mut HeaderMap) {
        if let Ok(value) = HeaderValue::from_str(&self.0) {
            headers.insert(NAMESPACE_HEADER, value);
        }
    }
}

/// What a named token allows.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Grant {
    pub(super) name: String,
    pub(super) role: Role,
    /// `None` for all of them. Never empty.
    pub(super) namespaces: Option<Vec<String>>,
}

/// Who made a request. Its role has been checked; its namespaces are for the service to respect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// `None` for the owner.
    grant: Option<Arc<Grant>>,
    /// The one namespace that the request is narrowed to.
    chosen: Option<String>,
}

impl Caller {
    /// Whoever is in this process, can reach its Unix socket, or has its single token.
    pub(crate) const OWNER: Self = Self { grant: None, chosen: None };

    pub(super) fn granted(grant: Grant) -> Self {
        Self { grant: Some(Arc::new(grant)), chosen: None }
    }

    /// Takes a request apart. One that did not come through a [`Server`](crate::Server) is refused.
    pub fn of<T>(request: Request<T>) -> Result<(Self, T), Status> {
        let (_, mut extensions, message) = request.into_parts();
        let caller = extensions.remove();
        Ok((caller.ok_or_else(|| Status::unauthenticated("the caller is unknown"))?, message))
    }

    /// The name of its token, if that has one.
    pub fn name(&self) -> Option<&str> {
        self.grant.as_ref().map(|grant| grant.name.as_str())
    }

    /// Whether it may look at runs, and change none.
    pub fn is_read_only(&self) -> bool {
        self.grant.as_ref().is_some_and(|grant| grant.role == Role::Viewer)
    }

    /// The namespaces that its token is confined to, if it is.
    pub fn confinement(&self) -> Option<&[String]> {
        self.grant.as_ref()?.namespaces.as_deref()
    }

    /// The namespaces that this request covers, unless it covers all.
    pub fn scope(&self) -> Option<&[String]> {
        self.chosen.as_ref().map(std::slice::from_ref).or_else(|| self.confinement())
    }

    /// Whether this request covers a namespace.
    pub fn sees(&self, namespace: &str) -> bool {
        self.scope().is_none_or(|scope| scope.iter().any(|it| it == namespace))
    }

    /// Refuses a namespace that this request names and does not cover.
    pub fn check(&self, namespace: &str) -> Result<(), Status> {
        match self.scope() {
            Some(scope) if !self.sees(namespace) => Err(Status::permission_denied(format!(
                "the namespace `{namespace:.63}` is not among the caller's: choose one of {}",
                scope.join(", ")
            ))),
            _ => Ok(()),
        }
    }

    /// What the ids of its executors begin with. No name has a slash, so no token can make up the id
    /// of another's executor.
    pub fn executor_prefix(&self) -> String {
        self.name().map(|name| format!("{name}/")).unwrap_or_default()
    }

    /// This caller as it makes one call, unless it may not.
    pub(crate) fn making(mut self, call: Call, headers: &HeaderMap) -> Result<Self, Status> {
        if let Some(Grant { name, role, .. }) = self.grant.as_deref()
            && !call.audience.includes(*role)
        {
            let (role, call) = (role.name(), call.name);
            let refusal =
                format!("the token `{name}` has the role {role}, which may not call {call}");
            return Err(Status::permission_denied(refusal));
        }
        if let Some(chosen) = headers.get(NAMESPACE_HEADER) {
            let chosen = chosen.to_str().unwrap_or_default();
            retake_proto::check_namespace(chosen).map_err(Status::invalid_argument)?;
            self.check(chosen)?;
            self.chosen = Some(chosen.to_owned());
        }
        Ok(self)
    }
}
