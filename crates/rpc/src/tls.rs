//! TLS, with certificates that follow their files.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

use crate::reload::{BadFile, Reloaded, Sources};

type Chain = Vec<CertificateDer<'static>>;

/// The PEM files with which a process proves who it is.
#[derive(Clone, Debug)]
pub struct Identity {
    /// Its certificate, then any intermediate ones.
    pub certificate: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

impl Identity {
    /// Reads both files, and has `build` check that they belong together.
    fn apply<T>(
        &self,
        sources: &mut Sources,
        build: impl FnOnce(Chain, PrivateKeyDer<'static>) -> Result<T, rustls::Error>,
    ) -> Result<T, BadFile> {
        let chain = certificates(sources, &self.certificate)?;
        // The parser's own error may quote the file.
        let key = PrivateKeyDer::from_pem_slice(&sources.read(&self.key)?)
            .map_err(|_| BadFile::new(&self.key, "it holds no unencrypted private key in PEM"))?;
        build(chain, key).map_err(|error| {
            let cause = format!("it is not the key of {} ({error})", self.certificate.display());
            BadFile::new(&self.key, cause)
        })
    }
}

/// A listener's side of TLS.
#[derive(Clone)]
pub struct ServerTls(Reloaded<ServerConfig>);

impl ServerTls {
    /// With `client_ca`, only clients with a certificate from those authorities can connect.
    pub fn load(identity: Identity, client_ca: Option<PathBuf>) -> Result<Self, BadFile> {
        let make = move |sources: &mut Sources| {
            let verifier = match &client_ca {
                Some(file) => WebPkiClientVerifier::builder_with_provider(
                    authorities(sources, file)?.into(),
                    provider(),
                )
                .build()
                .map_err(|error| BadFile::new(file, error))?,
                None => WebPkiClientVerifier::no_client_auth(),
            };
            let mut config = identity.apply(sources, |chain, key| {
                ServerConfig::builder_with_provider(provider())
                    .with_safe_default_protocol_versions()?
                    .with_client_cert_verifier(verifier)
                    .with_single_cert(chain, key)
            })?;
            config.alpn_protocols = http2();
            Ok(config)
        };
        Reloaded::load(make).map(Self)
    }

    pub(crate) async fn accept(&self, tcp: TcpStream) -> io::Result<server::TlsStream<TcpStream>> {
        TlsAcceptor::from(self.0.get()).accept(tcp).await
    }
}

/// A client's side of TLS. By default it trusts the system's authorities and has no certificate.
#[derive(Clone, Default)]
pub struct ClientTls(Option<Reloaded<ClientConfig>>);

impl ClientTls {
    /// Trusts the authorities in `ca`, or else the system's, and shows `identity` if asked.
    pub fn load(ca: Option<PathBuf>, identity: Option<Identity>) -> Result<Self, BadFile> {
        if ca.is_none() && identity.is_none() {
            // The system's authorities take a while to read, and most commands need none.
            return Ok(Self(None));
        }
        let make =
            move |sources: &mut Sources| client_config(sources, ca.as_deref(), identity.as_ref());
        Reloaded::load(make).map(|config| Self(Some(config)))
    }

    pub(crate) async fn connect(
        &self,
        host: &str,
        tcp: TcpStream,
    ) -> io::Result<client::TlsStream<TcpStream>> {
        let config = match &self.0 {
            Some(config) => config.get(),
            None => {
                client_config(&mut Sources::default(), None, None).map_err(io::Error::other)?.into()
            }
        };
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        TlsConnector::from(config).connect(name, tcp).await.map_err(|error| {
            // This cause reaches us only as text.
            let fix = if error.to_string().contains("CaUsedAsEndEntity") {
                "the server shows an authority's certificate, and needs one with CA:FALSE"
            } else {
                "check that it serves TLS under that name, and give its authority in --tls-ca"
            };
            io::Error::new(error.kind(), format!("TLS failed ({error}): {fix}"))
        })
    }
}

fn client_config(
    sources: &mut Sources,
    ca: Option<&Path>,
    identity: Option<&Identity>,
) -> Result<ClientConfig, BadFile> {
    let roots = ca.map_or_else(|| Ok(system_authorities()), |file| authorities(sources, file))?;
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| BadFile::new(ca.unwrap_or("the system's authorities".as_ref()), error))?
        .with_root_certificates(roots);
    let mut config = match identity {
        Some(it) => it.apply(sources, |chain, key| builder.with_client_auth_cert(chain, key))?,
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = http2();
    Ok(config)
}

fn provider() -> Arc<CryptoProvider> {
    aws_lc_rs::default_provider().into()
}

fn http2() -> Vec<Vec<u8>> {
    vec![b"h2".to_vec()]
}

fn system_authorities() -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
}

fn authorities(sources: &mut Sources, file: &Path) -> Result<RootCertStore, BadFile> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(sources, file)? {
        roots.add(certificate).map_err(|error| BadFile::new(file, error))?;
    }
    Ok(roots)
}

fn certificates(sources: &mut Sources, file: &Path) -> Result<Chain, BadFile> {
    let found: Result<Chain, _> = CertificateDer::pem_slice_iter(&sources.read(file)?).collect();
    let found = found.ok().filter(|chain| !chain.is_empty());
    found.ok_or_else(|| BadFile::new(file, "it must hold certificates in PEM"))
}
