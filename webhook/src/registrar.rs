//! Keeps three things in agreement: the certificates, the webhook configurations, and what is served.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use axum_server::tls_rustls::RustlsConfig;
use jiff::Timestamp;
use moorline_certs::Material;
use moorline_karmada::lease::Lease;
use moorline_karmada::watch::{Update, Watch};
use moorline_karmada::{Client, Collection};
use moorline_model::names::{MOORLINE, TLS_SECRET};
use serde_json::Value;
use tokio::sync::Notify;
use url::Url;

use crate::access::{self, Token};
use crate::app::App;
use crate::hooks;
use crate::identity::{Identity, Known};

/// Time for the API server to load a configuration, before anything relies on it.
const TO_LOAD: Duration = Duration::from_millis(500);
/// Between passes, so that something that keeps undoing the registration is not fought at full speed.
const PACE: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(2);

pub struct Registrar {
    app: Arc<App>,
    client: Client,
    home: String,
    url: Url,
    identity: Identity,
    serving: Material,
    token: Token,
    old_replicas_are_gone: bool,
    /// How long a replica serves on after it is told to stop.
    drain: Duration,
    has_registered: bool,
    last_failure: String,
}

impl Registrar {
    pub fn new(app: Arc<App>, home: &str, url: Url, identity: Identity, drain: Duration) -> Self {
        let client = app.reader.client.within(Duration::from_secs(10));
        Self {
            app,
            client,
            home: home.into(),
            url,
            identity,
            serving: Material::default(),
            token: None,
            old_replicas_are_gone: false,
            drain,
            has_registered: false,
            last_failure: String::new(),
        }
    }

    async fn certificates(&self, registered: Option<&str>) -> anyhow::Result<(Material, Timestamp)> {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        self.identity.current(&self.client, &self.home, Known { host, serving: &self.serving, registered }).await
    }

    /// Reads both webhook configurations, and from then on answers the calls that they make.
    async fn configurations(&mut self) -> anyhow::Result<Vec<(Value, Collection)>> {
        let mut current = Vec::new();
        for collection in Collection::webhook_configurations() {
            current.push((self.client.get::<Value>(&collection.item(MOORLINE)).await?.unwrap_or_default(), collection));
        }
        let registered: Vec<Token> =
            current.iter().filter_map(|(configuration, _)| hooks::token(configuration)).collect();
        // The mutating one is written first, so it is the later word.
        let may_close = std::mem::take(&mut self.old_replicas_are_gone);
        self.token = match (registered.first().cloned(), self.token.take()) {
            (Some(None), _) if !may_close => None,
            (Some(Some(token)), _) | (_, Some(token)) => Some(token),
            (Some(None) | None, None) => Some(access::new_token()?),
        };
        self.app.access.accept(registered.into_iter().chain([self.token.clone()]));
        Ok(current)
    }

    /// Retries until there is something to serve.
    pub async fn first_certificate(&mut self) -> RustlsConfig {
        _ = self.app.lease.clone().wait_for(Option::is_some).await;
        loop {
            self.stand_by_while_uninstalled().await;
            let attempt = async {
                self.configurations().await?;
                let (material, _) = self.certificates(None).await?;
                let tls =
                    RustlsConfig::from_pem(material.certificate.clone().into(), material.key.clone().into()).await;
                anyhow::Ok((tls.context("the certificate and key cannot be served")?, material))
            };
            match attempt.await {
                Ok((tls, material)) => {
                    self.serving = material;
                    return tls;
                }
                Err(error) => self.failed(&error).await,
            }
        }
    }

    async fn stand_by_while_uninstalled(&mut self) {
        if self.app.is_uninstalled() {
            self.has_registered = false;
            self.app
                .set_problem(Some("Moorline has been uninstalled, and stands by until it is installed again".into()));
            _ = self.app.lease.clone().wait_for(|lease| !lease.as_ref().is_some_and(Lease::is_uninstalled)).await;
        }
    }

    async fn failed(&mut self, error: &anyhow::Error) {
        let error = format!("{error:#}");
        if std::mem::replace(&mut self.last_failure, error.clone()) != error {
            tracing::warn!(error, "retrying");
        }
        // A replica that is registered goes on serving its last good certificate.
        let usable = self.serving.serving().is_some_and(|certificate| Timestamp::now() < certificate.expires);
        if !self.has_registered || !usable {
            self.app.set_problem(Some(error));
        }
        tokio::time::sleep(RETRY).await;
    }

    pub async fn run(&mut self, tls: RustlsConfig) {
        let changed = Arc::new(Notify::new());
        let secret =
            matches!(self.identity, Identity::Issued(_)).then(|| Collection::secrets(&self.home).named(TLS_SECRET));
        for collection in Collection::webhook_configurations().map(|it| it.named(MOORLINE)).into_iter().chain(secret) {
            let changed = changed.clone();
            tokio::spawn(Watch::new(&self.client, collection.metadata()).run(move |event| {
                if !matches!(event, Update::Failed(_)) {
                    changed.notify_one();
                }
            }));
        }
        loop {
            self.stand_by_while_uninstalled().await;
            match self.pass(&tls).await {
                Ok(until) => {
                    self.last_failure.clear();
                    self.app.set_problem(None);
                    let wait = Duration::try_from(until.duration_since(Timestamp::now())).unwrap_or_default();
                    let upgrade = access::old_replicas_are_gone(&self.url, &self.serving.bundle, self.drain);
                    self.old_replicas_are_gone = tokio::select! {
                        _ = tokio::time::timeout(wait.min(Duration::from_secs(3600)), changed.notified()) => false,
                        () = upgrade, if self.token.is_none() => true,
                    };
                    tokio::time::sleep(PACE).await;
                }
                Err(error) => self.failed(&error).await,
            }
        }
    }

    /// Reads everything anew, registers a CA before serving under it, and returns when to look again.
    async fn pass(&mut self, tls: &RustlsConfig) -> anyhow::Result<Timestamp> {
        let current = self.configurations().await?;
        // An uninstall marks the Lease before it deletes anything, so reading it second cannot miss one.
        if Lease::read(&self.client, &self.home).await?.is_uninstalled() {
            bail!("Moorline has been uninstalled");
        }
        let mut bundles: Vec<String> =
            current.iter().flat_map(|(configuration, _)| hooks::bundles(configuration)).collect();
        bundles.dedup();
        let (material, until) =
            self.certificates(bundles.first().filter(|_| bundles.len() == 1).map(String::as_str)).await?;

        let mut wrote = false;
        for ((configuration, collection), ours) in current.iter().zip(hooks::wanted(&self.url, &self.token)) {
            let Some(mended) = hooks::mended(configuration, &ours, &material.bundle, !self.has_registered) else {
                continue;
            };
            let written = match configuration {
                Value::Null => self.client.create(&collection.path(), &mended).await,
                _ => self.client.patch(&collection.item(MOORLINE), &mended).await,
            };
            written.context("cannot register the webhook")?;
            tracing::info!(configuration = collection.plural(), url = %self.url, "registered");
            wrote = true;
        }
        if wrote {
            tokio::time::sleep(TO_LOAD).await;
        }
        self.has_registered = true;
        if material.certificate != self.serving.certificate {
            let reloaded = tls.reload_from_pem(material.certificate.clone().into(), material.key.clone().into()).await;
            reloaded.context("the new certificate and key cannot be served")?;
            tracing::info!("serving a new certificate");
        }
        self.app.metrics.serving(&material);
        self.serving = material;
        Ok(until)
    }
}
