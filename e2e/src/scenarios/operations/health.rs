//! How an operator sees that Moorline is well: `doctor`, metrics, logs and the Lease. And what it costs when idle.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::bed::api::mentions;
use crate::bed::moorline::{CONTROLLER, account, lease};
use crate::bed::object::Object;
use crate::bed::{SYSTEM_NAMESPACE, audit, cluster};
use crate::harness::fixtures::{M1, M2, PRIMARY, Pair};
use crate::harness::{Case, Scenario, Step};
use crate::scenarios::cli::UNWELL;
use crate::{scenarios, wait, workspace};

/// Goes into a Secret and an override, and must never come out in a log.
const CANARY: &str = "canary-0451-canary";

pub fn across_restarts() -> Vec<Scenario> {
    scenarios![operations: doctor_fails_and_names_what_is_down, doctor_names_a_bad_setting]
}

pub fn across_outages() -> Vec<Scenario> {
    scenarios![operations: doctor_names_a_frozen_workload_and_one_that_did_not_fail_over]
}

pub fn alone() -> Vec<Scenario> {
    scenarios![operations:
        doctor_passes_a_healthy_install,
        a_stopped_leader_hands_over_the_lease,
        a_routine_cluster_status_update_costs_no_request,
    ]
}

/// These judge all that Moorline has logged, counted and asked for so far.
pub fn looking_back() -> Vec<Scenario> {
    scenarios![operations:
        alerts_and_the_dashboard_name_metrics_that_exist,
        logs_are_json_without_bodies_or_panics,
        the_charts_role_was_never_short_of_a_right,
    ]
}

async fn doctor_passes_a_healthy_install(t: Case) -> Result<()> {
    let report = t.bed.moorline.command("doctor")?.ok().await?;
    report.says(&["version", "right", "Lease", "certificate", "hook"])?;
    t.bed.moorline.command("doctor -o json")?.ok().await?.json().map(drop)
}

async fn doctor_fails_and_names_what_is_down(t: Case) -> Result<()> {
    for (step, part) in [(Step::KillMoorline, "webhook"), (Step::StopController, "controller")] {
        t.step(step).await?;
        t.bed.moorline.command("doctor")?.exits(UNWELL).await?.says(&[part, "logs|start|check"])?;
    }
    Ok(())
}

async fn doctor_names_a_bad_setting(t: Case) -> Result<()> {
    t.step(Step::KillMoorline).await?;
    t.apply(&[&t.pair("Detatch").policy]).await?;
    t.step(Step::StartMoorline).await?;
    t.bed.moorline.command("doctor")?.run().await?.says(&["Detatch", "Detach"])
}

async fn doctor_names_a_frozen_workload_and_one_that_did_not_fail_over(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep").ship(&t).await?;
    t.delete(&[&policy, &zero]).await?;
    t.status_says(&web, &["Frozen"]).await?;
    let report = t.bed.moorline.command("doctor")?.run().await?;
    report.says(&[&format!("{}/web", t.namespace), "moorline release"])?;

    let stranded = t.deployment("stranded", 3);
    let never_evicted = json!({"clusterTolerations": [{"operator": "Exists"}]});
    let policy = t.policy("tiers", &[&stranded]).tiers(PRIMARY, M1).placement(never_evicted);
    t.apply(&[&stranded, &policy.set("failback", "Auto")]).await?;
    t.sees(PRIMARY, &stranded, "3").await?;
    t.step(Step::Fail(PRIMARY)).await?;
    t.bed.moorline.command("doctor")?.run().await?.says(&["stranded", "Failover=true"])
}

async fn a_stopped_leader_hands_over_the_lease(t: Case) -> Result<()> {
    let moorline = &t.bed.moorline;
    let (leader, first) = (moorline.replicas(CONTROLLER).remove(0), t.api.get(&lease()).await?);
    moorline.start_controller("").await?;
    ensure!(
        moorline.wait_leading().await? == first.text("/spec/holderIdentity"),
        "a second controller took a live Lease"
    );
    moorline.stop(&leader).await?;
    let after = t.api.get(&lease()).await?;
    ensure!(
        after["spec"]["holderIdentity"] != first["spec"]["holderIdentity"],
        "the stopped controller kept the Lease"
    );
    moorline.wait_leading().await?;
    let Pair { web, policy, zero } = t.pair("Withdraw").ship(&t).await?;
    t.delete(&[&zero, &policy]).await?;
    t.sees(M1, &web, "0 gone").await
}

async fn a_routine_cluster_status_update_costs_no_request(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    t.ship(&web, &t.policy("place", &[&web]).on(&[M1, M2]).divided().set("rebalance", "Auto")).await?;
    wait::seconds(3).await;
    // A long log would block the thread that relays to the webhook, and the controller would look into that.
    let requests = || tokio::task::block_in_place(|| audit::requests(&t.bed.fleet.servers.folder, &account()));
    let before = requests()?.len();
    for cpu in ["999", "1000"] {
        t.member(M1)?
            .patch_status(&Object::new("v1", "Node", "node"), json!({"status": {"allocatable": {"cpu": cpu}}}))
            .await?;
        let updated =
            |cluster: &Object| (cluster.text("/status/resourceSummary/allocatable/cpu") == "999") == (cpu == "999");
        t.becomes(&cluster(M1), "updated", updated).await?;
    }
    wait::seconds(2).await;
    let made = requests()?.split_off(before).into_iter().filter(|request| !request.uri.contains("watch="));
    // The timers of earlier scenarios go on in their namespaces.
    let is_anothers = |uri: &str| {
        let namespace = uri.split_once("/namespaces/").and_then(|(_, rest)| rest.split('/').next());
        namespace.is_some_and(|it| it != t.namespace && it != SYSTEM_NAMESPACE)
    };
    let made: Vec<_> = made
        .filter(|request| !is_anothers(&request.uri))
        .map(|request| format!("{} {}", request.verb, request.uri))
        // Each server has a clock of its own for these.
        .filter(|line| {
            let is_registrars = line.contains("webhookconfigurations") || line.ends_with("/secrets/moorline-tls");
            !(line.contains("/leases") || (line.starts_with("get ") && is_registrars))
        })
        .collect();
    ensure!(made.is_empty(), "an idle Moorline asked for {made:?}");
    Ok(())
}

/// Every word in the files under `folder` that looks like one of Moorline's metrics.
fn metric_names(folder: &Path, names: &mut BTreeSet<String>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            metric_names(&path, names)?;
        } else if let Ok(text) = fs::read_to_string(&path) {
            let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
            names.extend(words.filter(|word| word.starts_with("moorline_") && !word.ends_with('_')).map(String::from));
        }
    }
    Ok(())
}

async fn alerts_and_the_dashboard_name_metrics_that_exist(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Withdraw").ship(&t).await?;
    t.delete(&[&zero, &policy]).await?;
    t.sees(M1, &web, "0 gone").await?;
    let lost = t.deployment("lost", 1);
    t.apply(&[&lost, &t.policy("lost", &[&lost]).on(&["m11"])]).await?;
    t.event_says(&lost, &["Unscheduled"]).await?;
    let mut exposed = String::new();
    for replica in t.bed.moorline.replicas("moorline") {
        exposed += &replica.probes.fetch("/metrics").await?.ok()?.text;
    }
    let by_namespace = |line: &&str| line.contains("namespace=") && !line.starts_with("moorline_namespace_objects{");
    ensure!(exposed.lines().find(by_namespace).is_none(), "a metric with no bound has a namespace for a label");
    mentions(
        &exposed,
        &["admission", "queue", "held", "paused", "frozen", "oldest", "withdraw", "move", "certificate", "leader"],
    )?;

    let mut named = BTreeSet::new();
    metric_names(&workspace::root().join("deploy"), &mut named)?;
    ensure!(!named.is_empty(), "nothing under deploy/ names a metric");
    let series: BTreeSet<_> = exposed.lines().filter_map(|line| line.split(['{', ' ']).next()).collect();
    named.retain(|name| !series.contains(name.as_str()));
    ensure!(named.is_empty(), "no server exposes {named:?}");
    Ok(())
}

async fn logs_are_json_without_bodies_or_panics(t: Case) -> Result<()> {
    let secret = Object::new("v1", "Secret", "secret").within(&t.namespace).annotate("value", "plain");
    let change = t.overrides("change", &[&secret]).replacing("/metadata/annotations/value", json!(CANARY));
    let policy = t.policy("place", &[&secret]).set("on-delete", "Withdraw");
    t.apply(&[&change, &secret.with(json!({"stringData": {"key": CANARY}})), &policy]).await?;
    t.sees(M1, &secret, CANARY).await?;
    t.delete(&[&change, &policy]).await?;
    t.sees(M1, &secret, &format!("{CANARY} gone")).await?;

    let (processes, encoded) = (&t.bed.fleet.servers.processes, BASE64_STANDARD.encode(CANARY));
    for name in processes.names().iter().filter(|name| name.starts_with("moorline")) {
        processes.check(name)?;
        let log = processes.log(name);
        // The last line may be half written.
        for line in log.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            serde_json::from_str::<Value>(line).with_context(|| format!("{name} logged {line}"))?;
            let leak = [CANARY, &encoded, "PRIVATE KEY", "panicked"].into_iter().find(|word| line.contains(word));
            ensure!(leak.is_none(), "{name} logged {line}");
        }
    }
    Ok(())
}

async fn the_charts_role_was_never_short_of_a_right(t: Case) -> Result<()> {
    let requests = audit::requests(&t.bed.fleet.servers.folder, &account())?;
    ensure!(!requests.is_empty(), "the audit log has nothing from Moorline");
    let forbidden: BTreeSet<_> =
        requests.iter().filter(|request| request.forbidden).map(|request| (&request.verb, &request.uri)).collect();
    ensure!(forbidden.is_empty(), "RBAC refused {forbidden:?}");
    Ok(())
}
