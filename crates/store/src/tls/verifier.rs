//! Judges a server's certificate as libpq does.
//!
//! Rustls keeps to the rules of the web. PostgreSQL's manual makes certificates that break three of
//! them: self-signed ones, ones of X.509 version 1, and ones whose host is only in the common name.
//! Those three are judged here, and all else is left to rustls.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
    verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use webpki::RawPublicKeyEntity;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::oid::db::rfc5280::{ID_CE_NAME_CONSTRAINTS, ID_CE_SUBJECT_ALT_NAME};
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, Version};

type Algorithms = &'static [&'static dyn SignatureVerificationAlgorithm];

#[derive(Debug)]
pub(super) struct Verifier {
    /// With none, a certificate from anyone will do.
    pub(super) authorities: Option<Authorities>,
    pub(super) checks_name: bool,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

/// The contents of an `sslrootcert` file.
#[derive(Debug)]
pub(super) struct Authorities {
    pub(super) certificates: Vec<CertificateDer<'static>>,
    pub(super) roots: RootCertStore,
}

impl Authorities {
    fn verify_issuer(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
        algorithms: Algorithms,
    ) -> Result<(), Error> {
        if let Ok(certificate) = parse(der) {
            let fields = &certificate.tbs_certificate;
            let is_self_signed = fields.issuer == fields.subject;
            if is_self_signed && self.certificates.contains(der) {
                return verify_dates(&certificate, now);
            }
            if fields.version == Version::V1 {
                return match self.have_signed(&certificate, algorithms) {
                    true => verify_dates(&certificate, now),
                    false => Err(CertificateError::UnknownIssuer.into()),
                };
            }
        }
        let parsed = ParsedCertificate::try_from(der)?;
        verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.roots,
            intermediates,
            now,
            algorithms,
        )
    }

    /// Whether one of them, which may vouch for any name, has itself signed a certificate that has
    /// no extensions to heed.
    fn have_signed(&self, certificate: &Certificate, algorithms: Algorithms) -> bool {
        let fields = &certificate.tbs_certificate;
        let (Ok(message), Some(signature), None) =
            (fields.to_der(), certificate.signature.as_bytes(), &fields.extensions)
        else {
            return false;
        };
        self.certificates.iter().filter_map(|der| parse(der).ok()).any(|authority| {
            authority.tbs_certificate.subject == fields.issuer
                && !has_extension(&authority, ID_CE_NAME_CONSTRAINTS)
                && has_signed(&authority, &message, signature, algorithms)
        })
    }

    fn verify_name(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
    ) -> Result<(), Error> {
        // Rustls holds only alternative names against the limits of an authority.
        let has_no_limits =
            |der| parse(der).is_ok_and(|issuer| !has_extension(&issuer, ID_CE_NAME_CONSTRAINTS));
        if let Ok(certificate) = parse(der)
            && !has_extension(&certificate, ID_CE_SUBJECT_ALT_NAME)
            && self.certificates.iter().chain(intermediates).all(has_no_limits)
            && let Some(name) = common_name(&certificate)
        {
            if is_name_of(&name, host) {
                return Ok(());
            }
            let (expected, presented) = (host.to_owned(), vec![format!("{name:?}")]);
            return Err(CertificateError::NotValidForNameContext { expected, presented }.into());
        }
        verify_server_name(&ParsedCertificate::try_from(der)?, host)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(authorities) = &self.authorities {
            authorities.verify_issuer(der, intermediates, now, self.algorithms.all)?;
            if self.checks_name {
                authorities.verify_name(der, intermediates, host)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(der).is_ok() {
            return verify_tls12_signature(message, der, signed, &self.algorithms);
        }
        let scheme = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = scheme.map_or(&[][..], |(_, algorithms)| algorithms);
        match has_signed(&parse(der)?, message, signed.signature(), algorithms) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(der).is_ok() {
            return verify_tls13_signature(message, der, signed, &self.algorithms);
        }
        let key = public_key(&parse(der)?).ok_or(CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(der: &CertificateDer<'_>) -> Result<Certificate, CertificateError> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)
}

fn public_key(certificate: &Certificate) -> Option<SubjectPublicKeyInfoDer<'static>> {
    certificate.tbs_certificate.subject_public_key_info.to_der().ok().map(Into::into)
}

fn has_signed(signer: &Certificate, message: &[u8], signature: &[u8], by: Algorithms) -> bool {
    let Some(key) = public_key(signer) else { return false };
    RawPublicKeyEntity::try_from(&key).is_ok_and(|key| {
        by.iter().any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
    })
}

fn has_extension(certificate: &Certificate, id: ObjectIdentifier) -> bool {
    certificate.tbs_certificate.extensions.iter().flatten().any(|it| it.extn_id == id)
}

fn verify_dates(certificate: &Certificate, now: UnixTime) -> Result<(), Error> {
    let validity = certificate.tbs_certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    Ok(())
}

fn common_name(certificate: &Certificate) -> Option<String> {
    let mut attributes = certificate.tbs_certificate.subject.0.iter().flat_map(|it| it.0.iter());
    let name = attributes.find(|attribute| attribute.oid == COMMON_NAME)?;
    String::from_utf8(name.value.value().to_vec()).ok()
}

/// A `*` at the start stands for one label of a host's name.
fn is_name_of(name: &str, host: &ServerName<'_>) -> bool {
    match (name.strip_prefix("*."), host) {
        (Some(domain), ServerName::DnsName(host)) => {
            host.as_ref().split_once('.').is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(domain))
        }
        _ => host.to_str().eq_ignore_ascii_case(name),
    }
}
