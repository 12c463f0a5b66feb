//! The webhook's certificates and registration: shared, rotated and mended without a failed call.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::bed::api::Api;
use crate::bed::moorline::{WEBHOOK, hooks, secret};
use crate::bed::pki::certificates;
use crate::harness::{Case, Scenario, Step};
use crate::{scenarios, wait};

const SHORT_LIVED: &str = "--certificate-lifetime=15s --ca-lifetime=45s --drain=1s";

pub fn across_the_install() -> Vec<Scenario> {
    scenarios![operations: replicas_that_start_together_agree_on_one_ca]
}

pub fn alone() -> Vec<Scenario> {
    scenarios![operations:
        a_deleted_secret_is_mended,
        an_edited_or_deleted_webhook_configuration_is_mended,
        mounted_certificates_are_served_and_registered,
        rotation_and_a_rolling_restart_fail_no_call,
    ]
}

/// Succeeds if every replica serves a certificate that the API server trusts, on a new connection.
async fn all_trusted(t: &Case) -> Result<()> {
    for replica in t.bed.moorline.replicas(WEBHOOK) {
        t.bed.moorline.dial(&replica).await?.fetch("/validate").await.context(replica.name)?;
    }
    Ok(())
}

/// Leaves no webhook running and no certificate stored, so that the next replicas start afresh.
async fn clear(t: &Case) -> Result<()> {
    t.bed.moorline.stop_all(WEBHOOK).await?;
    t.api.try_delete(&secret(), json!({})).await.map(drop)
}

async fn replicas_that_start_together_agree_on_one_ca(t: Case) -> Result<()> {
    t.step(Step::StartMoorline).await?;
    let trusted = certificates(&t.bed.moorline.ca_bundle().await?)?.len();
    ensure!(trusted == 1, "{trusted} CAs are trusted");
    all_trusted(&t).await
}

async fn a_deleted_secret_is_mended(t: Case) -> Result<()> {
    t.delete(&[&secret()]).await?;
    t.becomes(&secret(), "back", |secret| !secret.text("/data/tls.crt").is_empty()).await?;
    wait::until("every replica to be trusted", || all_trusted(&t)).await?;
    // A replica that starts from the new Secret must fit in with the others.
    t.bed.moorline.stop(&t.bed.moorline.replicas(WEBHOOK)[0]).await?;
    t.bed.moorline.start_webhook("--drain=0s").await?;
    wait::until("every replica to be trusted", || all_trusted(&t)).await?;
    t.bed.moorline.wait_admitting().await
}

async fn an_edited_or_deleted_webhook_configuration_is_mended(t: Case) -> Result<()> {
    for hook in hooks() {
        let original = t.api.get(&hook).await?;
        let mut edited = original["webhooks"].clone();
        edited[0]["rules"] = json!([]);
        edited[0]["clientConfig"]["caBundle"] = json!(t.bed.fleet.servers.pki.ca_base64());
        t.api.patch(&hook, json!({"webhooks": edited})).await?;
        t.becomes(&hook, "mended", |live| live["webhooks"] == original["webhooks"]).await?;
        t.delete(&[&hook]).await?;
        t.becomes(&hook, "back", |live| live["webhooks"] == original["webhooks"]).await?;
    }
    t.bed.moorline.wait_admitting().await
}

async fn mounted_certificates_are_served_and_registered(t: Case) -> Result<()> {
    clear(&t).await?;
    let checks = async {
        // The bed's own folder has the three files that cert-manager would mount.
        t.bed.moorline.start_webhook("--cert-dir=. --drain=0s").await?;
        t.bed.moorline.wait_admitting().await?;
        let registered = certificates(&t.bed.moorline.ca_bundle().await?)?;
        ensure!(
            certificates(&t.bed.fleet.servers.pki.ca)?.iter().all(|ca| registered.contains(ca)),
            "another CA is registered"
        );
        ensure!(t.api.find(&secret()).await?.is_none(), "it issued certificates of its own too");
        all_trusted(&t).await
    };
    let outcome = checks.await;
    clear(&t).await?;
    outcome
}

async fn rotation_and_a_rolling_restart_fail_no_call(t: Case) -> Result<()> {
    clear(&t).await?;
    let (moorline, done) = (&t.bed.moorline, AtomicBool::new(false));
    let traffic = async {
        while !done.load(Ordering::Relaxed) {
            moorline.admits().await.context("a call from the API server failed")?;
            // The API server keeps its connections, so only new ones show what is served now.
            let fresh = Api::new(&moorline.url(), &moorline.ca_bundle().await?, "")?;
            fresh.fetch("/validate").await.context("a new connection failed")?;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    };
    let rotate = async {
        let trusted = async || anyhow::Ok(certificates(&moorline.ca_bundle().await?)?);
        let (first, mut served, mut overlapped) = (trusted().await?, BTreeSet::new(), false);
        for old in moorline.replicas(WEBHOOK) {
            moorline.start_webhook(SHORT_LIVED).await?;
            moorline.stop(&old).await?;
        }
        let deadline = tokio::time::Instant::now() + wait::PATIENCE;
        loop {
            let now = trusted().await?;
            overlapped |= now.len() > first.len();
            served.insert(t.api.get(&secret()).await?.text("/data/tls.crt").to_owned());
            if !first.iter().any(|ca| now.contains(ca)) {
                break;
            }
            ensure!(tokio::time::Instant::now() < deadline, "the first CA is still trusted");
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        done.store(true, Ordering::Relaxed);
        ensure!(overlapped, "the two CAs were never trusted together");
        ensure!(served.len() > 2, "only {} serving certificates were issued", served.len());
        Ok(())
    };
    let checks = async {
        tokio::try_join!(moorline.start_webhook(SHORT_LIVED), moorline.start_webhook(SHORT_LIVED))?;
        moorline.wait_admitting().await?;
        tokio::try_join!(traffic, rotate).map(drop)
    };
    let outcome = checks.await;
    clear(&t).await?;
    outcome
}
