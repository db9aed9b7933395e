//! Calling a webhook, as <https://www.standardwebhooks.com> describes it.

use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use http::Uri;
use retake_core::decide::SEND_LIMIT;
use sha2::Sha256;
use ureq::Agent;
use ureq::tls::{Certificate, TlsConfig};

use crate::{Body, Error, Reach};

/// It follows no redirect, which could lead to a host that is not allowed.
static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    let roots = rustls_native_certs::load_native_certs().certs;
    let tls = TlsConfig::builder()
        .root_certs(roots.iter().map(|root| Certificate::from_der(root).to_owned()).into())
        .unversioned_rustls_crypto_provider(
            Arc::new(rustls::crypto::aws_lc_rs::default_provider()),
        );
    Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(SEND_LIMIT))
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("retake/", env!("CARGO_PKG_VERSION")))
        .build()
        .new_agent()
});

pub(crate) struct Webhook {
    url: Uri,
    /// All of the URL that is no secret.
    host: String,
    signer: Option<Hmac<Sha256>>,
}

impl Webhook {
    pub fn new(url: &str, key: Option<&str>, reach: &Reach) -> Result<Self, Error> {
        let url: Uri = url.trim().parse().map_err(|_| Error::BadUrl)?;
        let name = url.host().filter(|_| matches!(url.scheme_str(), Some("http" | "https")));
        let name = name.ok_or(Error::BadUrl)?;
        let host = url.port().map_or_else(|| name.to_owned(), |port| format!("{name}:{port}"));
        if let Reach::Hosts(allowed) = reach
            && !allowed.iter().any(|it| it.eq_ignore_ascii_case(&host))
        {
            return Err(Error::HostRefused(host));
        }
        Ok(Self { signer: key.map(signer).transpose()?, url, host })
    }

    pub fn post(self, body: &Body) -> Result<(), Error> {
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let mut request = (AGENT.post(self.url).content_type("application/json"))
            .header("webhook-id", &body.id)
            .header("webhook-timestamp", time);
        if let Some(signer) = self.signer {
            request = request.header("webhook-signature", sign(signer, &body.id, time, &body.json));
        }
        let why = match request.send(&body.json) {
            Ok(reply) if reply.status().is_success() => return Ok(()),
            Ok(reply) => format!("it answered {}", reply.status()),
            // Its text has the whole URL.
            Err(ureq::Error::BadUri(_)) => return Err(Error::BadUrl),
            Err(error) => error.to_string(),
        };
        Err(Error::Webhook(self.host, why))
    }
}

/// A key is `whsec_` and base64, or else any text.
fn signer(key: &str) -> Result<Hmac<Sha256>, Error> {
    let bytes = match key.strip_prefix("whsec_") {
        Some(encoded) => STANDARD.decode(encoded).map_err(|_| Error::BadKey)?,
        None => key.into(),
    };
    Hmac::new_from_slice(&bytes).map_err(|_| Error::BadKey)
}

fn sign(signer: Hmac<Sha256>, id: &str, time: u64, json: &str) -> String {
    let signature = signer.chain_update(format!("{id}.{time}.{json}")).finalize();
    format!("v1,{}", STANDARD.encode(signature.into_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_server_calls_only_the_very_hosts_and_ports_that_are_listed() {
        let reach = Reach::Hosts(vec!["hooks.example".into(), "127.0.0.1:81".into()]);
        let is_allowed = |url| Webhook::new(url, None, &reach).is_ok();
        assert!(["https://Hooks.example/a?b", "http://127.0.0.1:81/"].into_iter().all(is_allowed));
        for url in [
            "https://hooks.example:8443/",
            "https://hooks.example@other.example/",
            "https://hooks.example.other.example/",
            "https://other.example/hooks.example",
            "http://127.0.0.1/",
            "file://hooks.example/a",
            "hooks.example",
        ] {
            assert!(!is_allowed(url), "{url}");
        }
    }
}
