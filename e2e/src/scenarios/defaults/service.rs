//! The service stays up.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{DRAINED, Mode, in_mode, policy, shipped};
use crate::bed::object::Object;
use crate::harness::fixtures::{JOINER, M1, M2};
use crate::harness::{Case, Need, Scenario};
use crate::scenarios::placement::running;
use crate::wait;

pub fn all(mode: Mode) -> Vec<Scenario> {
    let mut all = in_mode![mode:
        a_mistyped_cluster_name_keeps_the_only_copy,
        a_workload_is_parked_with_both_guards_off,
        an_edited_cluster_list_causes_no_dip,
        edited_weights_cause_no_dip_and_make_no_override,
        what_never_surges_is_not_held,
        a_copy_with_no_ready_replica_goes_once_the_new_one_is_applied,
        a_new_workload_waits_for_an_override_that_comes_a_second_later,
        a_drain_leaves_what_a_staying_workload_mounts,
        a_move_leaves_what_a_staying_workload_mounts,
    ];
    all.extend(Need::Real("the health of DaemonSets and PodDisruptionBudgets").of(in_mode![mode:
        a_daemon_set_is_not_given_up_for_a_copy_with_no_pod,
        a_budget_that_no_cluster_can_meet_does_not_hold_up_a_drain,
    ]));
    all
}

async fn a_mistyped_cluster_name_keeps_the_only_copy(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 4);
    let since = running(&t, &web, &[&policy(&t, &[&web])], &[(JOINER, 4)]).await?;
    t.api.try_apply(&policy(&t, &[&web]).on(&["m11"])).await?.warned(&["no cluster fits", JOINER])?;
    t.status_says(&web, &["Kept", "no cluster fits"]).await?;
    t.edits_flow(JOINER, &web).await?;
    t.apply(&[&policy(&t, &[&web]).on(&[M1])]).await?;
    t.moves(&web, since, &[(M1, 4)]).await.map(drop)
}

async fn a_workload_is_parked_with_both_guards_off(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 4);
    let policy = policy(&t, &[&web]).unguarded();
    shipped(&t, &[&web], &policy).await?;
    t.apply(&[&policy.on(&["nowhere"])]).await?;
    t.sees(JOINER, &web, "4 gone").await
}

async fn an_edited_cluster_list_causes_no_dip(t: Case, _: Mode) -> Result<()> {
    let (web, service) = (t.deployment("web", 4), t.service("web"));
    let policy = policy(&t, &[&web, &service]);
    let since = running(&t, &web, &[&service, &policy], &[(JOINER, 4)]).await?;
    t.sees(JOINER, &service, "there").await?;
    t.apply(&[&policy.on(&[M1])]).await?;
    t.moves(&web, since, &[(M1, 4)]).await?;
    t.accompanied(&web, &service, [JOINER, M1]).await
}

async fn edited_weights_cause_no_dip_and_make_no_override(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 6);
    let weighted = |old: u64, new: u64| policy(&t, &[&web]).weighted(&[(JOINER, old), (M1, new)]);
    let since = running(&t, &web, &[&weighted(5, 1)], &[(JOINER, 5), (M1, 1)]).await?;
    t.pods_take(Duration::MAX);
    t.apply(&[&weighted(1, 5)]).await?;
    t.sees(M1, &web, "1 5").await?;
    t.edits_flow(JOINER, &web).await?;
    ensure!(t.api.list(&t.overrides("", &[]).collection()).await?.is_empty(), "the move has made an override");
    ensure!(t.api.get(&web.binding()).await?["spec"]["suspension"].is_null(), "the move has suspended a cluster");
    t.pods_take(Duration::ZERO);
    t.moves(&web, since, &[(JOINER, 1), (M1, 5)]).await?;
    t.sees(JOINER, &web, "5 1").await
}

async fn what_never_surges_is_not_held(t: Case, _: Mode) -> Result<()> {
    let updating = |name: &str, strategy: Value| t.deployment(name, 2).spec(json!({"strategy": strategy}));
    let no_surge = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});
    let (recreated, rolled) = (updating("recreated", json!({"type": "Recreate"})), updating("rolled", no_surge));
    let policy = policy(&t, &[&recreated, &rolled]);
    shipped(&t, &[&recreated, &rolled], &policy).await?;
    t.pods_take(Duration::MAX);
    // A review that a slow API server cuts short says that instead.
    wait::until("the whole warning", || async {
        let edit = t.tool("kubectl", "apply --server-side --force-conflicts --dry-run=server -f -");
        edit.objects(&[&policy.on(&[M1])]).ok().await?.says(&["never runs two Pods for one", "recreated", "rolled"])
    })
    .await?;
    t.apply(&[&policy.on(&[M1])]).await?;
    for web in [&recreated, &rolled] {
        t.sees(JOINER, web, "2 gone").await?;
        t.was_never_held(web)?;
    }
    Ok(())
}

async fn a_copy_with_no_ready_replica_goes_once_the_new_one_is_applied(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2);
    t.pods_take(Duration::MAX);
    shipped(&t, &[&web], &policy(&t, &[&web])).await?;
    t.apply(&[&policy(&t, &[&web]).on(&[M1])]).await?;
    t.sees(M1, &web, "2").await?;
    t.sees(JOINER, &web, "2 gone").await
}

async fn a_new_workload_waits_for_an_override_that_comes_a_second_later(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 3);
    t.apply(&[&policy(&t, &[&web]).with_default("settle")]).await?;
    wait::seconds(7).await;
    t.apply(&[&web]).await?;
    wait::seconds(1).await;
    t.apply(&[&t.scale("zero", &web, 0)]).await?;
    t.sees(JOINER, &web, "0").await
}

/// Ships a Deployment that cannot leave, and by a policy of its own the ConfigMap that it mounts, and one that it does not.
async fn mounted(t: &Case) -> Result<([Object; 3], Object)> {
    let [used, unused] = ["used", "unused"].map(|name| t.config_map(name));
    let web = t.deployment("web", 3).mounting(&[&used]);
    let settings = t.policy("settings", &[&used, &unused]).tiers(JOINER, M1);
    t.apply(&[&settings]).await?;
    shipped(t, &[&used, &unused, &web], &policy(t, &[&web])).await?;
    Ok(([web, used, unused], settings))
}

async fn stays_while_it_is_mounted(t: &Case, [web, used, unused]: &[Object; 3]) -> Result<()> {
    t.sees(JOINER, unused, "plain gone").await?;
    t.sees(M1, used, "plain").await?;
    t.status_says(used, &["Kept", JOINER, "Deployment", "web"]).await?;
    t.sees(JOINER, used, "plain").await?;
    t.linger(2).await?;
    t.apply(&[&web.mounting(&[])]).await?;
    t.sees(JOINER, used, "plain gone").await
}

async fn a_drain_leaves_what_a_staying_workload_mounts(t: Case, _: Mode) -> Result<()> {
    let (objects, _) = mounted(&t).await?;
    t.step(DRAINED).await?;
    stays_while_it_is_mounted(&t, &objects).await
}

async fn a_move_leaves_what_a_staying_workload_mounts(t: Case, _: Mode) -> Result<()> {
    let (objects, settings) = mounted(&t).await?;
    t.apply(&[&settings.tiers(M1, "none")]).await?;
    stays_while_it_is_mounted(&t, &objects).await
}

/// Plays a member's controller, which the bed has only for Deployments.
async fn report(t: &Case, member: &str, object: &Object, status: Value) -> Result<()> {
    let copy = t.member_has(member, object, "there", |_| true).await?;
    let observed = Object(json!({"observedGeneration": copy["metadata"]["generation"]})).with(status);
    t.member(member)?.patch_status(object, json!({"status": observed.0})).await.map(drop)
}

async fn a_daemon_set_is_not_given_up_for_a_copy_with_no_pod(t: Case, _: Mode) -> Result<()> {
    let surging = json!({"replicas": null, "updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}});
    let agent = t.deployment("agent", 0).with(json!({"kind": "DaemonSet"})).spec(surging);
    let pods = |count: u64| {
        let fields = [
            "desiredNumberScheduled",
            "currentNumberScheduled",
            "updatedNumberScheduled",
            "numberReady",
            "numberAvailable",
        ];
        Value::Object(fields.into_iter().map(|field| (field.into(), count.into())).collect())
    };
    shipped(&t, &[&agent], &policy(&t, &[&agent])).await?;
    report(&t, JOINER, &agent, pods(3)).await?;
    t.becomes(&agent, "reported ready", |it| it.count("/status/numberReady") == 3).await?;
    t.apply(&[&policy(&t, &[&agent]).on(&[M1])]).await?;
    report(&t, M1, &agent, pods(0)).await?;
    t.status_says(&agent, &["Moving", "ready in none"]).await?;
    t.sees(JOINER, &agent, "there").await?;
    t.linger(3).await?;
    report(&t, M1, &agent, pods(2)).await?;
    t.sees(JOINER, &agent, "there gone").await
}

async fn a_budget_that_no_cluster_can_meet_does_not_hold_up_a_drain(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 4);
    let budget = Object::new("policy/v1", "PodDisruptionBudget", "web").within(&t.namespace);
    let budget = budget.spec(json!({"minAvailable": 3, "selector": web["spec"]["selector"]}));
    let groups = json!([{"affinityName": "first", "clusterNames": [JOINER]}, {"affinityName": "second", "clusterNames": [M1, M2]}]);
    let policy =
        policy(&t, &[&web, &budget]).divided().placement(json!({"clusterAffinity": null, "clusterAffinities": groups}));
    let since = running(&t, &web, &[&budget, &policy], &[(JOINER, 4)]).await?;
    let healthy = |count: u64| json!({"currentHealthy": count, "desiredHealthy": 3, "expectedPods": count, "disruptionsAllowed": 0});
    report(&t, JOINER, &budget, healthy(4)).await?;
    t.step(DRAINED).await?;
    tokio::try_join!(report(&t, M1, &budget, healthy(2)), report(&t, M2, &budget, healthy(2)))?;
    t.moves(&web, since, &[(M1, 2), (M2, 2)]).await?;
    t.sees(JOINER, &budget, "there gone").await
}
