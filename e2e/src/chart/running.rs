//! Installing, and staying in service through restarts, upgrades, crashes and outages.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{Host, SERVERS, both_servers_work};
use crate::bed::moorline::{admits, lease};
use crate::bed::object::Object;
use crate::wait;

/// Longer than the three probes that make a Pod unready.
const PAST_PROBES: u64 = 25;

/// Sends admissions for as long as `work` takes, and fails at the first that the webhook did not see.
async fn under_load(host: &Host, work: impl Future<Output = Result<()>>) -> Result<()> {
    let mut calls = 0;
    let load = async {
        loop {
            admits(&host.karmada).await.with_context(|| format!("after {calls} calls"))?;
            calls += 1;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::select! { ended = load => return ended, done = work => done? }
    ensure!(calls > 0, "no call was made");
    println!("     {calls} calls, none skipped");
    Ok(())
}

/// Waits until the Pods are all new and ready, and the old ones have ended.
async fn rolled_out(host: &Host) -> Result<()> {
    host.kubectl("rollout status deployment --timeout=5m").ok().await?;
    wait::until("the old Pods to end", || async {
        ensure!(!host.list("pods").await?.iter().any(Object::is_terminating), "one is terminating");
        Ok(())
    })
    .await
}

/// Runs a command of busybox's in a server's Pod, and returns all that it prints.
async fn in_a_pod(host: &Host, command: &str) -> Result<String> {
    let pods = host.list(SERVERS).await?;
    let (pod, name) =
        (pods.first().context("there is no Pod")?.name(), format!("look-{}", jiff::Timestamp::now().as_millisecond()));
    let script = format!("{command} 2>&1; echo end");
    let debug = format!("debug {pod} -c {name} --profile=restricted --image={} -- sh -c", host.images.busybox_image);
    host.kubectl(&debug).path(script.as_ref()).ok().await?;
    wait::until("the command", || async {
        let log = host.kubectl(&format!("logs {pod} -c {name}")).ok().await?.stdout;
        log.strip_suffix("end\n").map(String::from).context("it has not ended")
    })
    .await
}

pub async fn it_installs_and_admits_while_its_sidecar_is_not_ready(host: &Host) -> Result<()> {
    // A controller is not ready until someone renews the Lease, which this holder never does.
    let now = format!("{:.6}", jiff::Timestamp::now());
    host.karmada
        .apply(&lease().spec(json!({"holderIdentity": "gone", "leaseDurationSeconds": 3600, "renewTime": now})))
        .await?;
    host.deploy("--wait").await?;
    admits(&host.karmada).await?;
    let said = in_a_pod(host, "wget -O- http://127.0.0.1:8081/readyz").await?;
    ensure!(said.contains("503"), "the controller said {said}");
    host.karmada.patch(&lease(), json!({"spec": {"holderIdentity": null}})).await?;
    both_servers_work(host).await
}

pub async fn every_port_takes_ipv6(host: &Host) -> Result<()> {
    // The admission port answers plain text with an alert, which shows that it is there.
    let said = in_a_pod(host, "for port in 8080 8081 8443; do wget -qO- http://[::1]:$port/healthz; done").await?;
    ensure!(said.starts_with("ok\nok\n") && !said.contains("can't connect"), "the ports said {said}");
    Ok(())
}

pub async fn a_restart_under_load_skips_no_call(host: &Host) -> Result<()> {
    let restart = async {
        host.kubectl("rollout restart deployment/moorline").ok().await?;
        rolled_out(host).await
    };
    under_load(host, restart).await?;
    both_servers_work(host).await
}

pub async fn the_first_call_after_an_outage_is_answered(host: &Host) -> Result<()> {
    host.stop_karmada().await?;
    wait::seconds(PAST_PROBES).await;
    for pod in host.list(SERVERS).await? {
        ensure!(pod.condition("Ready") == "True", "{pod} is not ready");
    }
    host.start_karmada().await?;
    admits(&host.karmada).await?;
    both_servers_work(host).await
}

pub async fn an_upgrade_under_load_skips_no_call(host: &Host) -> Result<()> {
    let upgrade = async {
        host.deploy("--wait --set controller.separate=true").await?;
        rolled_out(host).await
    };
    under_load(host, upgrade).await?;
    let pods = host.list("pods").await?;
    ensure!(pods.len() == 4 && pods.iter().all(|it| it.items("/spec/containers").len() == 1), "the two are not apart");
    both_servers_work(host).await
}

pub async fn a_separate_controller_that_crashes_skips_no_call(host: &Host) -> Result<()> {
    let crash = async {
        host.deploy("--set controller.separate=true,controller.extraArgs[0]=--no-such-flag").await?;
        // The rollout would keep the controllers that work.
        host.kubectl("delete replicasets -l app.kubernetes.io/component=controller").ok().await?;
        wait::until("every controller to crash", || async {
            let pods = host.list("pods -l app.kubernetes.io/component=controller").await?;
            let crashes = |pod: &Object| pod.count("/status/containerStatuses/0/restartCount") > 0;
            (pods.len() == 2 && pods.iter().all(crashes)).then_some(()).context("one runs")
        })
        .await?;
        wait::seconds(5).await;
        Ok(())
    };
    under_load(host, crash).await
}
