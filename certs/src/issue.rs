//! Makes keys and certificates.

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use time::{Duration, OffsetDateTime};

use crate::Certificate;

/// Certificates are valid from this long before they are made, for an API server whose clock is behind.
pub const BACKDATED: SignedDuration = SignedDuration::from_mins(5);

fn parameters(
    name: &str,
    hosts: Vec<String>,
    now: Timestamp,
    lifetime: SignedDuration,
) -> Result<CertificateParams, rcgen::Error> {
    let date = |at: Timestamp| OffsetDateTime::UNIX_EPOCH + Duration::seconds(at.as_second());
    let mut parameters = CertificateParams::new(hosts)?;
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, name);
    (parameters.not_before, parameters.not_after) = (date(now - BACKDATED), date(now + lifetime));
    Ok(parameters)
}

/// A certificate and its key.
pub fn ca(now: Timestamp, lifetime: SignedDuration) -> Result<(String, String), rcgen::Error> {
    let key = KeyPair::generate()?;
    // Two CAs are trusted side by side, and a certificate tells its own by this name.
    let tag: String = key.der_bytes().iter().rev().take(6).map(|byte| format!("{byte:02x}")).collect();
    let mut parameters = parameters(&format!("moorline-ca-{tag}"), Vec::new(), now, lifetime)?;
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    Ok((parameters.self_signed(&key)?.pem(), key.serialize_pem()))
}

pub fn serving(
    ca: &Certificate,
    ca_key: &str,
    hosts: Vec<String>,
    now: Timestamp,
    lifetime: SignedDuration,
) -> Result<(String, String), rcgen::Error> {
    let (key, issuer) = (KeyPair::generate()?, Issuer::from_ca_cert_pem(&ca.pem, KeyPair::from_pem(ca_key)?)?);
    let mut parameters = parameters("moorline-webhook", hosts, now, lifetime)?;
    parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    parameters.use_authority_key_identifier_extension = true;
    Ok((parameters.signed_by(&key, &issuer)?.pem(), key.serialize_pem()))
}
