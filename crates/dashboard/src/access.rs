//! Who may use the dashboard, and in whose name it then acts.

use std::sync::Arc;

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use retake_rpc::RunClient;
use subtle::ConstantTimeEq;
use tonic::metadata::AsciiMetadataValue;

use crate::Workplace;
use crate::error::{Error, Result};
use crate::guard::Origin;

const COOKIE: &str = "retake-token";
/// A browser sends a host's cookies to all its ports, and loopback's ports are anybody's. So the
/// secret is no cookie.
const SECRET: &str = "retake-secret";
/// In hexadecimal, a token of this length still fits a cookie.
const MAX_TOKEN: usize = 2_000;

/// Who may use the dashboard.
#[derive(Clone, Debug)]
pub enum Access {
    /// Whoever has the secret in [its address](crate::Dashboard::address) may do all that its client
    /// may. Only for loopback.
    Owner {
        /// The name under which their word is recorded.
        person: String,
        /// Where the plans that they start are completed, if anywhere.
        workplace: Option<Arc<dyn Workplace>>,
    },
    /// People sign in with their tokens, which the scheduler judges. The client must therefore
    /// present no token itself, and must reach the scheduler where that asks for one.
    Tokens,
}

/// [`Access`], as it is enforced.
pub(crate) enum Gate {
    Secret { secret: String, person: String, workplace: Option<Arc<dyn Workplace>> },
    Tokens,
}

/// The API, as one person may use it.
pub(crate) struct Viewer {
    pub client: RunClient,
    /// A named token's own name overrides this.
    pub person: String,
    pub workplace: Option<Arc<dyn Workplace>>,
    bearer: Option<AsciiMetadataValue>,
}

impl Gate {
    pub fn new(access: Access) -> Self {
        match access {
            Access::Owner { person, workplace } => Self::Secret {
                secret: uuid::Uuid::new_v4().simple().to_string(),
                person,
                workplace,
            },
            Access::Tokens => Self::Tokens,
        }
    }

    pub fn viewer(&self, client: RunClient, headers: &HeaderMap) -> Result<Viewer> {
        match self {
            Self::Secret { secret, person, workplace } => {
                let given = headers.get(SECRET).map(HeaderValue::as_bytes).unwrap_or_default();
                if !bool::from(given.ct_eq(secret.as_bytes())) {
                    return Err(unauthorized("open the whole address that `retake ui` printed"));
                }
                Ok(Viewer {
                    client,
                    person: person.clone(),
                    workplace: workplace.clone(),
                    bearer: None,
                })
            }
            Self::Tokens => {
                let token = token_in(headers).ok_or_else(|| unauthorized("sign in first"))?;
                Viewer::with_token(client, &token)
            }
        }
    }
}

impl Viewer {
    pub fn with_token(client: RunClient, token: &str) -> Result<Self> {
        let is_token =
            (1..=MAX_TOKEN).contains(&token.len()) && token.bytes().all(|it| it.is_ascii_graphic());
        let bearer = AsciiMetadataValue::try_from(format!("Bearer {token}")).ok();
        let mut bearer = (bearer.filter(|_| is_token))
            .ok_or_else(|| unauthorized("a token is one word of printable ASCII"))?;
        bearer.set_sensitive(true);
        Ok(Self { client, person: "dashboard".into(), workplace: None, bearer: Some(bearer) })
    }

    /// A message, with the viewer's token.
    pub fn request<T>(&self, message: T) -> tonic::Request<T> {
        let mut request = tonic::Request::new(message);
        if let Some(bearer) = &self.bearer {
            request.metadata_mut().insert("authorization", bearer.clone());
        }
        request
    }
}

fn unauthorized(why: &str) -> Error {
    Error::new(StatusCode::UNAUTHORIZED, why)
}

/// The `Set-Cookie` that keeps a token until the browser closes, or that forgets it.
pub(crate) fn cookie(token: Option<&str>, request: &HeaderMap) -> String {
    // A token may hold characters that a cookie may not.
    let value: String = token.unwrap_or_default().bytes().map(|it| format!("{it:02x}")).collect();
    let secure = if Origin::of(request).is_some_and(|it| it.is_https()) { "; Secure" } else { "" };
    let expiry = if token.is_none() { "; Max-Age=0" } else { "" };
    format!("{COOKIE}={value}; Path=/api; HttpOnly; SameSite=Strict{secure}{expiry}")
}

fn token_in(headers: &HeaderMap) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).iter().map(HeaderValue::as_bytes);
    let mut cookies = lines.flat_map(|line| line.split(|&byte| byte == b';'));
    let hex = cookies.find_map(|cookie| {
        cookie.trim_ascii().strip_prefix(COOKIE.as_bytes())?.strip_prefix(b"=")
    })?;
    let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
    String::from_utf8(hex.chunks(2).map(byte).collect::<Option<_>>()?).ok()
}
