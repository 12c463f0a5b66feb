//! Where the certificates come from: the Secret that the replicas share, or mounted files.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use moorline_certs::{Lifetimes, Material, Step, certificates};
use moorline_karmada::{Client, Collection};
use moorline_model::names::{MOORLINE, TLS_SECRET};
use serde_json::{Map, Value, json};

/// The kubelet swaps mounted files without a signal.
const LOOK_AT_FILES: SignedDuration = SignedDuration::from_secs(2);

pub enum Identity {
    Issued(Lifetimes),
    Mounted(PathBuf),
}

/// What a replica knows when it looks at its certificates.
pub struct Known<'a> {
    pub host: &'a str,
    /// What it serves now.
    pub serving: &'a Material,
    /// The CAs in the hooks, if they all have the same.
    pub registered: Option<&'a str>,
}

impl Identity {
    /// The material to serve, and when to look again.
    pub async fn current(
        &self,
        client: &Client,
        home: &str,
        known: Known<'_>,
    ) -> anyhow::Result<(Material, Timestamp)> {
        match self {
            Self::Issued(lifetimes) => issued(client, home, *lifetimes, known).await,
            Self::Mounted(folder) => Ok((mounted(folder, known.registered)?, Timestamp::now() + LOOK_AT_FILES)),
        }
    }
}

/// Every write is conditional, so of replicas that start together one wins, and the others read its CA.
async fn issued(
    client: &Client,
    home: &str,
    lifetimes: Lifetimes,
    known: Known<'_>,
) -> anyhow::Result<(Material, Timestamp)> {
    let secrets = Collection::secrets(home);
    loop {
        let secret: Option<Value> = client.get(&secrets.item(TLS_SECRET)).await?;
        let file =
            |name: &str| String::from_utf8(BASE64_STANDARD.decode(secret.as_ref()?["data"][name].as_str()?).ok()?).ok();
        // A deleted Secret is put back from memory, so that the CA stays the same and no call fails.
        let stored = if secret.is_some() { Material::read(file) } else { known.serving.clone() };
        let trusted = known.registered == Some(&stored.bundle);
        let material = match moorline_certs::next(&stored, known.host, lifetimes, trusted, Timestamp::now())? {
            Step::Wait(until) if secret.is_some() => return Ok((stored, until)),
            Step::Wait(_) => stored,
            Step::Store(material) => material,
        };
        let data: Map<String, Value> =
            material.files().into_iter().map(|(name, pem)| (name.into(), BASE64_STANDARD.encode(pem).into())).collect();
        let written = match secret {
            Some(mut secret) => {
                secret["data"] = data.into();
                client.replace(&secrets.item(TLS_SECRET), &secret).await
            }
            None => {
                let metadata = json!({"name": TLS_SECRET, "labels": {"app.kubernetes.io/name": MOORLINE}});
                client
                    .create(&secrets.path(), &json!({"metadata": metadata, "type": "kubernetes.io/tls", "data": data}))
                    .await
            }
        };
        match written {
            Ok(_) => tracing::info!("certificates stored"),
            Err(error) if error.code() == Some(409) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Replicas see a new CA at different times, so the ones already registered stay until they expire.
fn mounted(folder: &std::path::Path, registered: Option<&str>) -> anyhow::Result<Material> {
    let read = |name: &str| {
        let path = folder.join(name);
        std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    };
    let (certificate, key, own) = (read("tls.crt")?, read("tls.key")?, certificates(&read("ca.crt")?));
    ensure!(!own.is_empty(), "{} holds no certificate", folder.join("ca.crt").display());
    let mut trusted = certificates(registered.unwrap_or_default());
    trusted.retain(|ca| Timestamp::now() < ca.expires);
    let new: Vec<_> = own.into_iter().filter(|ca| !trusted.contains(ca)).collect();
    let bundle = trusted.into_iter().chain(new).map(|ca| ca.pem).collect();
    Ok(Material { bundle, certificate, key, ..Material::default() })
}
