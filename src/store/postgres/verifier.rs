//! Checks a Postgres server's certificate as libpq does.
//!
//! Postgres's own manual has people make certificates that the web's rules refuse: self-signed,
//! of X.509 version 1, or with the host only in the common name. Those pass here, but only against
//! a root that the operator named.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::spki::ObjectIdentifier;
use x509_cert::{Certificate, Version};

const COMMON_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.4.3");

#[derive(Debug)]
pub enum Trust {
    /// The connection is encrypted, and no more.
    Anyone,
    /// Public authorities sign for anybody, so the host is always checked.
    System,
    File {
        roots: Vec<CertificateDer<'static>>,
        checks_host: bool,
    },
}

#[derive(Debug)]
pub struct Verifier {
    trust: Trust,
    anchors: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Blocks.
    pub fn new(trust: Trust, algorithms: WebPkiSupportedAlgorithms) -> Self {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(match &trust {
            Trust::Anyone => Vec::new(),
            Trust::System => rustls_native_certs::load_native_certs().certs,
            Trust::File { roots, .. } => roots.clone(),
        });
        Self {
            trust,
            anchors,
            algorithms,
        }
    }

    /// Whether the certificate is one of the roots, or is of version 1 and signed by one of them.
    fn is_vouched_for(
        &self,
        der: &CertificateDer,
        roots: &[CertificateDer],
        now: UnixTime,
    ) -> bool {
        let Ok(certificate) = parse(der) else {
            return false;
        };
        let fields = &certificate.tbs_certificate;
        let [from, until] = [fields.validity.not_before, fields.validity.not_after]
            .map(|time| time.to_unix_duration().as_secs());
        let signed = fields.to_der().unwrap_or_default();
        let signature = certificate.signature.raw_bytes();
        let is_issuer = |root: Certificate| {
            root.tbs_certificate.subject == fields.issuer
                && has_signed(&root, self.algorithms.all, &signed, signature)
        };
        let mut issuers = roots.iter().filter_map(|root| parse(root).ok());
        (from..=until).contains(&now.as_secs())
            && (roots.iter().any(|root| root[..] == der[..])
                || fields.version == Version::V1 && issuers.any(is_issuer))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let check_chain = || {
            let (parsed, algorithms) = (ParsedCertificate::try_from(der)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.anchors,
                intermediates,
                now,
                algorithms,
            )
        };
        let check_host = || verify_server_name(&ParsedCertificate::try_from(der)?, host);
        match &self.trust {
            Trust::Anyone => {}
            Trust::System => check_chain().and_then(|()| check_host())?,
            Trust::File { roots, checks_host } => {
                if !self.is_vouched_for(der, roots, now) {
                    check_chain()
                        .map_err(|error| plainly(error, CertificateError::UnknownIssuer))?;
                }
                if *checks_host && !has_common_name(der, &host.to_str()) {
                    check_host()
                        .map_err(|error| plainly(error, CertificateError::NotValidForName))?;
                }
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let mut schemes = self.algorithms.mapping.iter();
        let scheme = schemes.find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = scheme.map_or(&[][..], |(_, algorithms)| algorithms);
        match has_signed(&parse(der)?, algorithms, message, signed.signature()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = parse(der)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.or(Err(CertificateError::BadEncoding))?.into();
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// rustls would blame the certificate's form, which is no fault here.
fn plainly(error: Error, cause: CertificateError) -> Error {
    match error {
        Error::InvalidCertificate(CertificateError::Other(_)) => cause.into(),
        error => error,
    }
}

/// Unlike rustls's parser, this one reads version 1.
fn parse(der: &CertificateDer) -> Result<Certificate, Error> {
    Certificate::from_der(der).or(Err(CertificateError::BadEncoding.into()))
}

fn has_signed(
    signer: &Certificate,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    let (kind, key) = (
        key.algorithm.to_der().unwrap_or_default(),
        key.subject_public_key.raw_bytes(),
    );
    algorithms.iter().any(|algorithm| {
        kind.ends_with(&algorithm.public_key_alg_id())
            && algorithm.verify_signature(key, message, signature).is_ok()
    })
}

/// The common name counts only in a certificate that has no alternative names.
fn has_common_name(der: &CertificateDer, host: &str) -> bool {
    let Ok(fields) = parse(der).map(|certificate| certificate.tbs_certificate) else {
        return false;
    };
    let wildcard = host
        .split_once('.')
        .map(|(_, domain)| format!("*.{domain}"));
    let mut attributes = fields.subject.0.iter().flat_map(|part| part.0.iter());
    let name = attributes.find(|attribute| attribute.oid == COMMON_NAME);
    let is_named = |wanted: &str| {
        name.is_some_and(|name| name.value.value().eq_ignore_ascii_case(wanted.as_bytes()))
    };
    matches!(fields.get::<SubjectAltName>(), Ok(None))
        && (is_named(host) || wildcard.is_some_and(|wildcard| is_named(&wildcard)))
}
