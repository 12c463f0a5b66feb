//! The Lease: who leads, and whether Moorline has been uninstalled.
//!
//! `moorline uninstall` marks the Lease. Every server watches it and stands by while the mark is there. A server that
//! starts clears the mark, unless it belongs to the [installation](crate::installation) that was uninstalled.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use moorline_model::commands::installation::{Arrival, arrival};
use moorline_model::commands::status::Presence;
use moorline_model::names::{INSTALLATION, MOORLINE, UNINSTALLED};
use moorline_model::objects::RawMeta;
use moorline_model::settings::later;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::client::{decode, found};
use crate::limit::Fence;
use crate::watch::{Backoff, Update, Watch};
use crate::{Client, Collection, Error};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Lease {
    metadata: RawMeta,
    spec: Spec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    holder_identity: String,
    lease_duration_seconds: u32,
    renew_time: Option<Timestamp>,
}

impl Lease {
    pub async fn read(client: &Client, home: &str) -> Result<Self, Error> {
        Ok(client.get(&Collection::leases(home).item(MOORLINE)).await?.unwrap_or_default())
    }

    /// Who holds it at this time, going by the holder's own clock.
    pub fn holder(&self, now: Timestamp) -> Option<&str> {
        let until = later(self.spec.renew_time?, SignedDuration::from_secs(self.spec.lease_duration_seconds.into()));
        Some(self.spec.holder_identity.as_str()).filter(|holder| !holder.is_empty() && now < until)
    }

    pub fn is_uninstalled(&self) -> bool {
        self.metadata.annotations.contains_key(UNINSTALLED)
    }

    pub fn presence(&self, now: Timestamp) -> Presence {
        match self.holder(now) {
            _ if self.is_uninstalled() || self.metadata.resource_version.is_empty() => Presence::NotInstalled,
            Some(_) => Presence::Leading,
            None => Presence::Leaderless,
        }
    }

    fn is_nameless(&self) -> bool {
        let exists = !self.metadata.resource_version.is_empty();
        exists && !self.is_uninstalled() && self.metadata.annotation(INSTALLATION).is_none()
    }

    /// Writes on the condition that nobody else has since this was read. A default value stands for no Lease at all.
    async fn write(&self, client: &Client, home: &str, annotations: Value, spec: Value) -> Result<Self, Error> {
        let (leases, version) = (Collection::leases(home), &self.metadata.resource_version);
        let object = json!({"metadata": {"name": MOORLINE, "resourceVersion": version, "annotations": annotations}, "spec": spec});
        let reply = if version.is_empty() {
            client.create(&leases.path(), &object).await?
        } else {
            client.patch(&leases.item(MOORLINE), &object).await?
        };
        decode("the Lease", &reply)
    }

    /// Sets the mark, and takes the Lease from its holder.
    pub async fn mark_uninstalled(client: &Client, home: &str) -> Result<(), Error> {
        Self::end_installation(client, home, None).await
    }

    /// The same, for an installation whose servers may never have started.
    pub async fn end_installation(client: &Client, home: &str, installation: Option<&str>) -> Result<(), Error> {
        loop {
            let lease = Self::read(client, home).await?;
            let mut mark = json!({UNINSTALLED: Timestamp::now()});
            if let Some(installation) = installation {
                mark[INSTALLATION] = installation.into();
            }
            match lease.write(client, home, mark, json!({"holderIdentity": null})).await {
                Err(error) if error.code() == Some(409) => {}
                // Without the namespace no server can be working.
                result => return found(result).map(drop),
            }
        }
    }
}

/// Clears an earlier uninstall's mark, then follows the Lease. The value is `None` until it has been read.
pub fn follow(client: &Client, home: &str) -> watch::Receiver<Option<Lease>> {
    follow_as(client, home, None)
}

/// The same for a server of this installation, which leaves the mark if that is the one that was uninstalled.
pub fn follow_as(client: &Client, home: &str, installation: Option<String>) -> watch::Receiver<Option<Lease>> {
    let ((sender, receiver), client, home) = (watch::channel(None), client.clone(), home.to_owned());
    tokio::spawn(async move {
        let mut backoff = Backoff::default();
        while let Err(error) = arrive(&client, &home, installation.as_deref()).await {
            backoff.wait("the Lease", &error).await;
        }
        let follow = Watch::new(&client, Collection::leases(&home).named(MOORLINE)).run(|event| match event {
            Update::Listed(_, json) | Update::Changed(_, json) => _ = sender.send(serde_json::from_str(json).ok()),
            Update::Gone(_) => _ = sender.send(Some(Lease::default())),
            Update::Current if sender.borrow().is_none() => _ = sender.send(Some(Lease::default())),
            Update::Current | Update::Failed(_) => {}
        });
        let named = async {
            let (Some(installation), mut lease) = (&installation, sender.subscribe()) else { return };
            // A Lease that was deleted comes back without the name, and an uninstall by hand has no other source for it.
            while let Ok(Some(found)) =
                lease.wait_for(|it| it.as_ref().is_some_and(Lease::is_nameless)).await.map(|it| it.clone())
            {
                _ = found.write(&client, &home, json!({INSTALLATION: installation}), json!({})).await;
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        tokio::join!(follow, named);
    });
    receiver
}

/// Returns once someone has renewed the Lease. Until then its holder may be dead, and about to lapse.
pub async fn renewed(mut lease: watch::Receiver<Option<Lease>>) {
    let mut first = None;
    _ = lease
        .wait_for(|lease| {
            lease.as_ref().is_some_and(|it| *first.get_or_insert(it.spec.renew_time) != it.spec.renew_time)
        })
        .await;
}

async fn arrive(client: &Client, home: &str, installation: Option<&str>) -> Result<(), Error> {
    let lease = Lease::read(client, home).await?;
    match arrival(&lease.metadata, installation) {
        Arrival::Joins => {}
        Arrival::StandsBy => tracing::warn!("this installation has been uninstalled, so it stands by"),
        Arrival::Installs => {
            let mut annotations = json!({INSTALLATION: installation});
            if lease.is_uninstalled() {
                annotations[UNINSTALLED] = Value::Null;
            }
            lease.write(client, home, annotations, json!({})).await?;
        }
    }
    Ok(())
}

/// Leader election. The leader stops writing after two thirds of the duration without a renewal, and a rival takes
/// over only after a whole one, each by its own clock.
pub struct Elector {
    pub client: Client,
    pub home: String,
    pub identity: String,
    pub duration: Duration,
    pub fence: Arc<Fence>,
    pub lease: watch::Receiver<Option<Lease>>,
}

impl Elector {
    /// Returns once this process leads.
    pub async fn acquire(&mut self) {
        let mut backoff = Backoff::default();
        loop {
            let lease = self.lease.borrow_and_update().clone().filter(|lease| !lease.is_uninstalled());
            let vacant_in = lease.as_ref().map_or(Duration::MAX, |lease| self.vacant_in(lease));
            if let (Err(_), Some(lease)) = (tokio::time::timeout(vacant_in, self.lease.changed()).await, lease) {
                match self.claim(&lease).await {
                    Ok(_) => return,
                    Err(error) => backoff.wait("the Lease", &error).await,
                }
            }
        }
    }

    /// Counted from now, since another machine's clock is trusted only when it is a whole duration past expiry.
    fn vacant_in(&self, lease: &Lease) -> Duration {
        let long_ago = Timestamp::now().checked_sub(self.duration).unwrap_or(Timestamp::MIN);
        match lease.holder(long_ago) {
            Some(holder) if holder != self.identity => Duration::from_secs(lease.spec.lease_duration_seconds.into()),
            _ => Duration::ZERO,
        }
    }

    async fn claim(&self, lease: &Lease) -> Result<Lease, Error> {
        let (sent, now) = (Instant::now(), format!("{:.6}", Timestamp::now()));
        let mut spec =
            json!({"holderIdentity": self.identity, "leaseDurationSeconds": self.duration.as_secs(), "renewTime": now});
        if lease.spec.holder_identity != self.identity {
            spec["acquireTime"] = json!(now);
        }
        let written = lease.write(&self.client.within(self.duration / 3), &self.home, json!({}), spec).await?;
        self.fence.open_until(sent + self.duration * 2 / 3);
        Ok(written)
    }

    /// Renews the Lease, and returns once it is lost.
    pub async fn keep(&mut self) {
        let (mut next, mut watched) = (Instant::now() + self.duration / 5, self.lease.clone());
        watched.mark_unchanged();
        while let Some(remaining) = self.fence.remaining() {
            let woken = tokio::time::timeout_at(next.min(Instant::now() + remaining), watched.changed()).await.is_ok();
            if woken && watched.borrow_and_update().as_ref().is_some_and(|lease| self.is_ours(lease)) {
                continue;
            }
            next = match tokio::time::timeout(self.fence.remaining().unwrap_or_default(), self.renew()).await {
                Ok(Ok(true)) => Instant::now() + self.duration / 5,
                Ok(Ok(false)) | Err(_) => break,
                Ok(Err(error)) => {
                    tracing::warn!(%error, "cannot renew the Lease");
                    Instant::now() + self.duration / 15
                }
            };
        }
        self.fence.shut();
    }

    fn is_ours(&self, lease: &Lease) -> bool {
        lease.spec.holder_identity == self.identity && !lease.is_uninstalled()
    }

    async fn renew(&self) -> Result<bool, Error> {
        let lease = Lease::read(&self.client.within(self.duration / 3), &self.home).await?;
        if self.is_ours(&lease) { self.claim(&lease).await.map(|_| true) } else { Ok(false) }
    }

    /// Gives the Lease up, so that another replica need not wait for it to run out.
    pub async fn resign(&self) -> Result<(), Error> {
        self.fence.shut();
        let client = self.client.within(self.duration / 5);
        let lease = Lease::read(&client, &self.home).await?;
        if self.is_ours(&lease) {
            lease.write(&client, &self.home, json!({}), json!({"holderIdentity": null})).await?;
        }
        Ok(())
    }
}
