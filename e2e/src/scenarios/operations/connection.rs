//! The servers' connection to Karmada: when its credentials are replaced, and when the API server is away.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::bed::api::mentions;
use crate::bed::moorline::{CONTROLLER, Replica, WEBHOOK, account};
use crate::harness::{Case, Scenario, Step};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![operations: a_replaced_kubeconfig_is_taken_up]
}

pub fn across_an_api_outage() -> Vec<Scenario> {
    scenarios![operations: the_webhook_stays_ready_through_an_api_outage]
}

async fn says(replica: &Replica, words: &str) -> Result<()> {
    wait::until(&format!("{} to say {words}", replica.name), || async {
        let text = replica.probes.fetch("/readyz").await?.text;
        ensure!(if words == "ok" { text == "ok\n" } else { text.contains(words) }, "it says {text}");
        Ok(())
    })
    .await
}

async fn a_replaced_kubeconfig_is_taken_up(t: Case) -> Result<()> {
    let (moorline, servers, token) = (&t.bed.moorline, &t.bed.fleet.servers, t.api.token(&account()).await?);
    let kubeconfig = |token: &str| {
        let cluster = json!({"name": "it", "cluster": {"server": t.api.url, "certificate-authority": "ca.crt"}});
        let contexts = json!([{"name": "it", "context": {"cluster": "it", "user": "it"}}]);
        let users = json!([{"name": "it", "user": {"token": token}}]);
        t.write(
            "kubeconfig",
            json!({"current-context": "it", "clusters": [cluster], "contexts": contexts, "users": users}).to_string(),
        )
    };
    t.write("ca.crt", moorline.ca_bundle().await?)?;
    kubeconfig("expired")?;
    let path = format!("{}/kubeconfig", t.namespace);
    let (webhook, controller) =
        (moorline.launch(WEBHOOK, &path, "").await?, moorline.launch(CONTROLLER, &path, "").await?);
    let both = async |words: &str| tokio::try_join!(says(&webhook, words), says(&controller, words)).map(drop);
    both("certificate").await?;
    // First a file that it names, and then the kubeconfig itself.
    t.write("ca.crt", &servers.pki.ca)?;
    both("401").await?;
    kubeconfig(&token)?;
    both("ok").await?;

    t.write("kubeconfig", "users: [half written")?;
    wait::until("a warning", || async { mentions(&servers.processes.log(&controller.name), &["cannot be used"]) })
        .await?;
    both("ok").await?;
    kubeconfig("revoked")?;
    says(&controller, "401").await?;
    kubeconfig(&token)?;
    both("ok").await?;
    tokio::try_join!(moorline.stop(&webhook), moorline.stop(&controller)).map(drop)
}

async fn the_webhook_stays_ready_through_an_api_outage(t: Case) -> Result<()> {
    t.step(super::super::API_OUTAGE[0]).await?;
    let webhooks = t.bed.moorline.replicas(WEBHOOK);
    ensure!(!webhooks.is_empty(), "no webhook runs");
    for replica in &webhooks {
        replica.probes.fetch("/readyz").await?.ok()?;
        ensure!(replica.metric("moorline_webhook_cache_current").await? == 0.0, "{} does not tell", replica.name);
    }
    t.step(Step::StartApi).await?;
    wait::until("current caches", || async {
        ensure!(webhooks[0].metric("moorline_webhook_cache_current").await? == 1.0, "it is not");
        Ok(())
    })
    .await
}
