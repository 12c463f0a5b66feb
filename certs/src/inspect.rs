//! Reads what matters from PEM certificates.

use std::net::IpAddr;

use jiff::{SignedDuration, Timestamp};
use rcgen::{KeyPair, PublicKeyData};
use x509_parser::extensions::GeneralName;
use x509_parser::pem::Pem;

use crate::issue::BACKDATED;

#[derive(Clone, Debug, PartialEq)]
pub struct Certificate {
    pub pem: String,
    pub der: Vec<u8>,
    pub subject: String,
    pub issuer: String,
    pub hosts: Vec<String>,
    pub issued: Timestamp,
    pub expires: Timestamp,
    public_key: Vec<u8>,
}

/// Those that parse, in order.
pub fn certificates(pem: &str) -> Vec<Certificate> {
    const END: &str = "-----END CERTIFICATE-----";
    pem.split_inclusive(END).filter_map(|block| Certificate::parse(format!("{}\n", block.trim()))).collect()
}

impl Certificate {
    fn parse(pem: String) -> Option<Self> {
        let block = Pem::iter_from_buffer(pem.as_bytes()).next()?.ok()?;
        let parsed = block.parse_x509().ok()?;
        let names = parsed.subject_alternative_name().ok()?.into_iter().flat_map(|names| &names.value.general_names);
        let hosts = names.filter_map(|name| match *name {
            GeneralName::DNSName(name) => Some(name.to_owned()),
            GeneralName::IPAddress(bytes) => {
                let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
                v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok().map(|address| address.to_string())
            }
            _ => None,
        });
        Some(Self {
            subject: parsed.subject().to_string(),
            issuer: parsed.issuer().to_string(),
            hosts: hosts.collect(),
            issued: Timestamp::from_second(parsed.validity().not_before.timestamp())
                .ok()?
                .checked_add(BACKDATED)
                .ok()?,
            // "Never" is written as the last second of the year 9999, which is past the last timestamp.
            expires: Timestamp::from_second(parsed.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX),
            public_key: parsed.public_key().subject_public_key.data.to_vec(),
            der: block.contents.clone(),
            pem,
        })
    }

    pub fn belongs_to(&self, key: &str) -> bool {
        KeyPair::from_pem(key).is_ok_and(|key| key.der_bytes() == self.public_key)
    }

    pub fn lifetime(&self) -> SignedDuration {
        self.expires.duration_since(self.issued)
    }

    /// A third of the lifetime is kept in hand, so that a failed renewal has time to be noticed and retried.
    pub fn renewal(&self) -> Timestamp {
        self.issued + self.lifetime() * 2 / 3
    }
}
