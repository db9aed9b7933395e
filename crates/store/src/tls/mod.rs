//! TLS to PostgreSQL, with libpq's meanings of `sslmode` and `sslrootcert`. The driver knows only
//! whether to encrypt, so what to verify is settled here.

mod verifier;

use std::path::PathBuf;
use std::sync::Arc;

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use verifier::{Authorities, Verifier};

/// What a database URL says of TLS.
#[derive(Default)]
pub(crate) struct TlsParameters {
    pub(crate) mode: Option<String>,
    pub(crate) root: Option<String>,
    pub(crate) min_version: Option<String>,
    pub(crate) max_version: Option<String>,
    /// Whether to leave the host's name out of the handshake.
    pub(crate) hides_host: bool,
}

/// What a database URL asks of its connections.
#[derive(Clone)]
pub(crate) struct Tls {
    check: Check,
    versions: Vec<&'static SupportedProtocolVersion>,
    hides_host: bool,
}

#[derive(Clone)]
enum Check {
    /// Encrypted or not, as the mode says, and the server is not verified.
    Unverified(SslMode),
    /// The server's certificate must come from the authorities in this file.
    VerifyCa(PathBuf),
    /// It must also name the host. With no file, the authorities are the system's.
    VerifyFull(Option<PathBuf>),
}

impl TryFrom<TlsParameters> for Tls {
    type Error = &'static str;

    fn try_from(given: TlsParameters) -> Result<Self, Self::Error> {
        let min = given.min_version.as_deref().map_or(Ok(2), minor_version)?;
        let max = given.max_version.as_deref().map_or(Ok(3), minor_version)?;
        let allowed = |(minor, version)| (min..=max).contains(&minor).then_some(version);
        let versions: Vec<_> = [(3, &TLS13), (2, &TLS12)].into_iter().filter_map(allowed).collect();
        if versions.is_empty() {
            return Err("its range of protocol versions must include TLSv1.2 or TLSv1.3");
        }
        let check = check(given.mode.as_deref(), given.root.as_deref())?;
        Ok(Self { check, versions, hides_host: given.hides_host })
    }
}

fn minor_version(name: &str) -> Result<usize, &'static str> {
    let names = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
    let minor = names.iter().position(|known| known.eq_ignore_ascii_case(name));
    minor.ok_or("write a protocol version as TLSv1.2 or TLSv1.3")
}

fn check(mode: Option<&str>, root: Option<&str>) -> Result<Check, &'static str> {
    Ok(match (mode, root) {
        (Some("disable"), _) => Check::Unverified(SslMode::Disable),
        (None | Some("allow" | "prefer"), None) => Check::Unverified(SslMode::Prefer),
        (Some("require"), None) => Check::Unverified(SslMode::Require),
        (Some("verify-full"), None) | (None | Some("verify-full"), Some("system")) => {
            Check::VerifyFull(None)
        }
        (Some("verify-full"), Some(file)) => Check::VerifyFull(Some(file.into())),
        (None | Some("allow" | "prefer"), Some(_)) | (Some("require"), Some("system")) => {
            return Err("its sslrootcert would verify nothing; add sslmode=verify-full");
        }
        (Some("verify-ca"), None | Some("system")) => {
            return Err("sslmode=verify-ca needs sslrootcert=FILE");
        }
        (Some("require" | "verify-ca"), Some(file)) => Check::VerifyCa(file.into()),
        (Some(_), _) => {
            return Err("its sslmode must be disable, prefer, require, verify-ca or verify-full");
        }
    })
}

impl Tls {
    pub(crate) fn mode(&self) -> SslMode {
        match self.check {
            Check::Unverified(mode) => mode,
            Check::VerifyCa(_) | Check::VerifyFull(_) => SslMode::Require,
        }
    }

    /// Reads the authorities anew, so that a replaced file holds from the next connection.
    pub(crate) fn connector(&self) -> Result<MakeRustlsConnect, String> {
        let provider = aws_lc_rs::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider.into());
        let builder =
            builder.with_protocol_versions(&self.versions).map_err(|it| it.to_string())?;
        let like_libpq = |authorities, checks_name| {
            let verifier = Arc::new(Verifier { authorities, checks_name, algorithms });
            builder.clone().dangerous().with_custom_certificate_verifier(verifier)
        };
        let builder = match &self.check {
            Check::Unverified(_) => like_libpq(None, false),
            Check::VerifyCa(file) => like_libpq(Some(authorities(file)?), false),
            Check::VerifyFull(Some(file)) => like_libpq(Some(authorities(file)?), true),
            // Public authorities issue no certificate that needs libpq's lenience.
            Check::VerifyFull(None) => builder
                .with_root_certificates(roots(rustls_native_certs::load_native_certs().certs)?),
        };
        let mut config = builder.with_no_client_auth();
        config.enable_sni = !self.hides_host;
        Ok(MakeRustlsConnect::new(config))
    }
}

fn authorities(file: &PathBuf) -> Result<Authorities, String> {
    let certificates: Vec<_> = CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .map_err(|error| format!("cannot use the sslrootcert {}: {error}", file.display()))?;
    Ok(Authorities { roots: roots(certificates.clone())?, certificates })
}

fn roots(certificates: Vec<CertificateDer<'static>>) -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() {
        return Err("no authority was found; give a PEM file of them in sslrootcert".into());
    }
    Ok(roots)
}
