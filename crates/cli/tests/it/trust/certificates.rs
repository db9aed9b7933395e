//! Certificates made for a test.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::harness::Sandbox;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    /// It is written to `NAME.crt` and `NAME.key`.
    pub fn new(sandbox: &Sandbox, name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        sandbox.write(&format!("{name}.crt"), issuer.pem());
        sandbox.write(&format!("{name}.key"), issuer.key().serialize_pem());
        Self(issuer)
    }

    /// A certificate for `host`, and its key.
    pub fn issue(&self, host: &str) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        let certificate =
            CertificateParams::new([host.to_owned()]).unwrap().signed_by(&key, &self.0);
        (certificate.unwrap().pem(), key.serialize_pem())
    }

    /// The same, as `NAME.crt` and `NAME.key`.
    pub fn issue_to(&self, sandbox: &Sandbox, name: &str, host: &str) {
        let (certificate, key) = self.issue(host);
        sandbox.write(&format!("{name}.crt"), certificate);
        sandbox.write(&format!("{name}.key"), key);
    }
}
