//! TLS to PostgreSQL, with libpq's meanings of `sslmode` and `sslrootcert`. The driver knows only
//! whether to encrypt, so what to verify is settled here.

use std::path::PathBuf;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{
    WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

/// What a database URL asks of its connections.
#[derive(Clone)]
pub(crate) enum Tls {
    /// Encrypted or not, as the mode says, and the server is not verified.
    Unverified(SslMode),
    /// The server's certificate must come from the authorities in this file.
    VerifyCa(PathBuf),
    /// It must also name the host. With no file, the authorities are the system's.
    VerifyFull(Option<PathBuf>),
}

impl Tls {
    /// Reads a URL's TLS options, and gives the URL without them.
    pub(crate) fn take_from(url: &str) -> Result<(String, Self), &'static str> {
        // A password may hold a question mark.
        let (credentials, place) = url.split_at(url.find('@').unwrap_or(0));
        let (place, options) = place.split_once('?').unwrap_or((place, ""));
        let (mut mode, mut root, mut others) = (None, None, Vec::new());
        for option in options.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", value)) => {
                    root = Some(percent_decode_str(value).decode_utf8_lossy());
                }
                _ => others.push(option),
            }
        }
        let tls = match (mode, root.as_deref()) {
            (Some("disable"), _) => Self::Unverified(SslMode::Disable),
            (None | Some("prefer"), None) => Self::Unverified(SslMode::Prefer),
            (Some("require"), None) => Self::Unverified(SslMode::Require),
            (Some("verify-full"), None | Some("system")) => Self::VerifyFull(None),
            (Some("verify-full"), Some(file)) => Self::VerifyFull(Some(file.into())),
            (None | Some("prefer"), Some(_)) | (Some("require"), Some("system")) => {
                return Err("its sslrootcert would verify nothing; add sslmode=verify-full");
            }
            (Some("verify-ca"), None | Some("system")) => {
                return Err("sslmode=verify-ca needs sslrootcert=FILE");
            }
            (Some("require" | "verify-ca"), Some(file)) => Self::VerifyCa(file.into()),
            (Some(_), _) => {
                return Err(
                    "its sslmode must be disable, prefer, require, verify-ca or verify-full",
                );
            }
        };
        Ok((format!("{credentials}{place}?{}", others.join("&")), tls))
    }

    pub(crate) fn mode(&self) -> SslMode {
        match self {
            Self::Unverified(mode) => *mode,
            Self::VerifyCa(_) | Self::VerifyFull(_) => SslMode::Require,
        }
    }

    /// Reads the authorities anew, so that a replaced file holds from the next connection.
    pub(crate) fn connector(&self) -> Result<MakeRustlsConnect, String> {
        let provider = aws_lc_rs::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider.into());
        let builder = builder.with_safe_default_protocol_versions().map_err(|it| it.to_string())?;
        let any_name = |roots| {
            let verifier = Arc::new(AnyName { roots, algorithms });
            builder.clone().dangerous().with_custom_certificate_verifier(verifier)
        };
        let builder = match self {
            Self::Unverified(_) => any_name(None),
            Self::VerifyCa(file) => any_name(Some(authorities(Some(file))?)),
            Self::VerifyFull(file) => builder.with_root_certificates(authorities(file.as_ref())?),
        };
        Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
    }
}

fn authorities(file: Option<&PathBuf>) -> Result<RootCertStore, String> {
    let certificates = match file {
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .map_err(|error| format!("cannot use the sslrootcert {}: {error}", file.display()))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() {
        return Err("no authority was found; give a PEM file of them in sslrootcert".into());
    }
    Ok(roots)
}

/// Accepts a certificate for any host: from `roots`, or with none from anyone.
#[derive(Debug)]
struct AnyName {
    roots: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let (parsed, all) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
