//! The bed's certificates, keys and kubeconfigs. One CA signs everything, and one token is the administrator's.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

/// Makes its bearer `system:admin`, of `system:masters`, in every API server of the bed.
pub const ADMIN_TOKEN: &str = "fleet-admin";

const SERVER_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "karmada-aggregated-apiserver.karmada-system.svc"];

/// A folder with `ca.crt`, `tls.crt` and `tls.key`, and the other files that an API server needs.
pub struct Pki {
    folder: PathBuf,
    /// The CA's certificate, as PEM.
    pub ca: String,
}

impl Pki {
    pub fn create(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let mut authority = named("fleet", &[])?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        fs::write(folder.join("ca.crt"), authority.pem())?;

        for (file, params) in [("tls", named("server", &SERVER_NAMES)?), ("proxy", named("front-proxy-client", &[])?)] {
            let key = KeyPair::generate()?;
            fs::write(folder.join(format!("{file}.crt")), params.signed_by(&key, &authority)?.pem())?;
            fs::write(folder.join(format!("{file}.key")), key.serialize_pem())?;
        }
        let accounts = KeyPair::generate()?;
        fs::write(folder.join("sa.key"), accounts.serialize_pem())?;
        fs::write(folder.join("sa.pub"), accounts.public_key_pem())?;
        fs::write(folder.join("tokens.csv"), format!("{ADMIN_TOKEN},system:admin,1,system:masters\n"))?;
        Ok(Self { folder: folder.to_owned(), ca: authority.pem() })
    }

    pub fn ca_base64(&self) -> String {
        BASE64_STANDARD.encode(&self.ca)
    }

    /// Writes `NAME.kubeconfig`, whose one context is also called `name`.
    pub fn kubeconfig(&self, name: &str, url: &str, token: &str) -> Result<PathBuf> {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": name,
            "clusters": [{"name": name, "cluster": {"server": url, "certificate-authority-data": self.ca_base64()}}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        });
        let path = self.folder.join(format!("{name}.kubeconfig"));
        fs::write(&path, config.to_string())?;
        Ok(path)
    }
}

fn named(common_name: &str, hosts: &[&str]) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts.iter().map(|host| host.to_string()).collect::<Vec<_>>())?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}

/// The DER of each certificate in a PEM bundle.
pub fn certificates(pem: &str) -> Result<Vec<Vec<u8>>> {
    let blocks = pem.split("-----BEGIN CERTIFICATE-----").skip(1).filter_map(|rest| rest.split("-----").next());
    blocks.map(|block| Ok(BASE64_STANDARD.decode(block.split_whitespace().collect::<String>())?)).collect()
}
