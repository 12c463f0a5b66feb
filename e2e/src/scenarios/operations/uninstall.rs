//! `moorline uninstall`: everything of Moorline's goes, and no workload changes.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::bed::api::mentions;
use crate::bed::moorline::{CONTROLLER, FINALIZER, Replica, WEBHOOK, hooks, lease, secret};
use crate::bed::object::{MOORLINE, Object};
use crate::bed::pods::IMAGE;
use crate::harness::fixtures::{M1, M2};
use crate::harness::{Case, Scenario};
use crate::{scenarios, wait};

pub fn alone() -> Vec<Scenario> {
    scenarios![operations: uninstall_works_with_the_servers_up, uninstall_works_with_the_servers_down, an_uninstall_stands_until_the_next_installation]
}

async fn uninstall_works_with_the_servers_up(t: Case) -> Result<()> {
    let outcome = uninstall_and_return(&t).await;
    t.bed.moorline.stop_all("moorline").await?;
    outcome
}

/// The next installation takes over the copy that the first one left held.
async fn uninstall_and_return(t: &Case) -> Result<()> {
    let edited = t.deployment("edited", 3);
    t.ship(&edited, &t.policy("edited", &[&edited])).await?;
    t.runs(&edited, &[(M1, 3)]).await?;
    t.bed.fleet.member(M2)?.pods.take(&t.namespace, Duration::MAX);
    t.apply(&[&t.policy("edited", &[&edited]).on(&[M2])]).await?;
    t.sees(M2, &edited, "3").await?;
    uninstall(t, false).await?;
    t.bed.moorline.stop_all("moorline").await?;
    t.bed.moorline.start().await?;
    t.status_says(&edited, &["Kept", M1, "earlier installation"]).await?;
    t.sees(M1, &edited, "3").await?;
    t.moorline(&format!("release {edited} --yes"))?.ok().await?.says(&["deleted from", M1])?;
    t.sees(M1, &edited, "3 gone").await
}

async fn uninstall_works_with_the_servers_down(t: Case) -> Result<()> {
    uninstall(&t, true).await
}

/// Starts both servers as the chart does, with the token of a ServiceAccount that stands for one installation.
async fn start_as(t: &Case, installation: &str) -> Result<Vec<Replica>> {
    let account = t.api.apply(&Object::new("v1", "ServiceAccount", installation).within(&t.namespace)).await?;
    let variables =
        [format!("MOORLINE_INSTALLATION_TOKEN={}", t.write(installation, t.api.token(&account).await?)?.display())];
    let mut replicas = Vec::new();
    for program in [WEBHOOK, CONTROLLER] {
        let path = t.bed.fleet.servers.own_program(program)?;
        replicas.push(t.bed.moorline.launch_from(&path, &variables, "moorline.kubeconfig", "").await?);
    }
    Ok(replicas)
}

async fn an_uninstall_stands_until_the_next_installation(t: Case) -> Result<()> {
    let moorline = &t.bed.moorline;
    let install = async |name: &str| {
        moorline.stop_all("moorline").await?;
        for replica in start_as(&t, name).await? {
            moorline.when_ready(replica).await?;
        }
        moorline.wait_admitting().await
    };
    install("first").await?;
    t.api.delete(&lease()).await?;
    t.becomes(&lease(), "named again", |it| !it.marks("moorline.dev/installation").is_empty()).await?;
    moorline.command("uninstall --yes")?.ok().await?;
    moorline.stop_all("moorline").await?;
    for replica in start_as(&t, "first").await? {
        wait::until("it to stand by", || async {
            mentions(&t.bed.fleet.servers.processes.log(&replica.name), &["stands by"])
        })
        .await?;
    }
    t.linger(3).await?;
    nothing_is_left(&t).await?;
    install("second").await
}

async fn uninstall(t: &Case, servers_down: bool) -> Result<()> {
    let [running, frozen, waiting] = ["running", "chilled", "waiting"].map(|name| t.deployment(name, 3));
    let moving = t.deployment("moving", 6);
    let (doomed, zero) = (t.policy("doomed", &[&frozen]), t.scale("zero", &frozen, 0));
    let withdrawing = t.policy("withdrawing", &[&waiting]).set("on-delete", "Withdraw").set("handover", "1h");
    t.label_clusters(&[M1], true).await?;
    t.apply(&[&zero, &frozen, &doomed, &waiting, &withdrawing, &moving]).await?;
    t.apply(&[&t.policy("moving", &[&moving]).on_labelled().divided().set("rebalance", "Auto")]).await?;
    t.ship(&running, &t.policy("running", &[&running])).await?;
    t.sees(M1, &waiting, "3").await?;
    t.sees(M1, &frozen, "0").await?;
    let staged = t.deployment("staged", 3);
    t.ship(&staged, &t.policy("staged", &[&staged]).on(&[M1, M2]).set("rollout", "Staged")).await?;
    t.moorline("status --wait --timeout 90s deploy/staged")?.ok().await?;
    let (settings, typo) = (t.config_map("settings"), t.deployment("typo", 3));
    let (typo, mistyped) =
        (typo.mounting(&[&settings]), t.policy("typo", &[&typo]).with_dependencies().set("make-before-break", "false"));
    t.apply(&[&settings]).await?;
    t.ship(&typo, &mistyped).await?;
    t.sees(M1, &settings, "plain").await?;
    t.apply(&[&mistyped.on(&["m11"])]).await?;
    t.status_says(&typo, &["Kept", "no cluster fits"]).await?;
    let since = t.runs(&moving, &[(M1, 6)]).await?;
    t.pods_take(Duration::MAX);
    t.label_clusters(&[M2], true).await?;
    t.delete(&[&doomed, &zero, &withdrawing]).await?;
    t.gone(&[&doomed, &zero, &withdrawing]).await?;
    t.status_says(&frozen, &["Frozen"]).await?;
    t.member_has(M2, &moving, "starting", |_| true).await?;

    if servers_down {
        t.bed.moorline.kill_all("moorline");
    }
    t.apply(&[&staged.running_image("app:broken")]).await?;
    t.bed.moorline.command("uninstall --dry-run")?.ok().await?.says(&[
        "moving",
        "middle of a move",
        "Nothing was changed",
    ])?;
    t.bed.moorline.command("uninstall")?.input("n\n").run().await?;
    t.api.get(&hooks()[0]).await?;
    // The chart's hook runs it as Moorline itself, with the servers up.
    let identity = if servers_down { "karmada" } else { "moorline" };
    t.bed.moorline.command(&format!("uninstall --yes --kubeconfig {identity}.kubeconfig"))?.ok().await?.says(&[
        frozen.name(),
        "ClusterRoleBinding moorline stays",
        "own-identity.sh --remove",
    ])?;
    t.linger(3).await?;
    nothing_is_left(t).await?;
    t.bed.moorline.command("uninstall --yes")?.ok().await?;

    ensure!(t.api.get(&frozen.binding()).await?.is_paused(), "the frozen workload was thawed");
    t.sees(M1, &moving, "6").await?;
    t.sees(M2, &moving, "3").await?;
    t.edits_flow(M1, &running).await?;
    ensure!(t.events(M2, &staged).await?.iter().all(|it| it.object.text(IMAGE) == "app"), "a held edit was shipped");
    t.never_dipped(&moving, since, 6).await
}

async fn nothing_is_left(t: &Case) -> Result<()> {
    for hook in hooks().into_iter().chain([secret()]) {
        ensure!(t.api.find(&hook).await?.is_none(), "{hook} is still there");
    }
    let stored = t
        .api
        .list("/api/v1/namespaces/karmada-system/configmaps?labelSelector=app.kubernetes.io/name=moorline")
        .await?;
    ensure!(stored.is_empty(), "{} is still there", stored[0]);
    let (policy, change) = (t.policy("", &[]), t.overrides("", &[]));
    for kind in [&policy, &change, &policy.cluster_wide(), &change.cluster_wide()] {
        for object in t.api.list(&kind.everywhere()).await? {
            ensure!(!object.has_finalizer(FINALIZER), "{object} in {:?} still has the finalizer", object.namespace());
        }
    }
    for kind in [t.config_map("").binding(), Object::new("v1", "Namespace", "").binding()] {
        for binding in t.api.list(&kind.everywhere()).await? {
            ensure!(binding.marks(MOORLINE).is_empty(), "{binding} still has {:?}", binding.marks(MOORLINE));
        }
    }
    Ok(())
}
