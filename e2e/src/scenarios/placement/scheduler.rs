//! Ways in which Karmada's scheduler answers a trigger otherwise than a move would like.

use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{PAST_STABLE, rebalancing, six_on_m1};
use crate::bed::cluster;
use crate::bed::object::Object;
use crate::harness::fixtures::{BACKUP, M1, M2};
use crate::harness::{Case, Scenario};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![placement:
        a_rebalance_in_the_backup_group_respects_failback_off,
        a_rebalance_in_the_backup_group_respects_failback_on_failure,
    ]
}

/// One taints [`BACKUP`], and the other needs the scheduler to leave its binding alone.
pub fn in_a_quiet_fleet() -> Vec<Scenario> {
    scenarios![placement:
        a_move_finishes_under_a_scheduler_whose_clock_is_behind,
        no_failback_to_a_cluster_that_is_tolerated_only_for_a_while,
    ]
}

/// From Karmada 1.19 a trigger starts the search at the first group again. The replicas may be divided within the
/// second group, or stay as they are.
async fn stays_in_the_backup_group(t: &Case, failback: &str) -> Result<()> {
    let web = t.deployment("web", 6);
    let policy = rebalancing(t, &[&web]).set("failback", failback);
    let labelled = &policy["spec"]["placement"]["clusterAffinity"]["labelSelector"];
    // One label on `M1` makes the first group fit, and widens the second.
    let groups = json!([
        {"affinityName": "first", "labelSelector": labelled, "clusterNames": [M1]},
        {"affinityName": "second", "labelSelector": labelled},
    ]);
    t.label_clusters(&[M2], true).await?;
    t.apply(&[&web, &policy.placement(json!({"clusterAffinity": null, "clusterAffinities": groups}))]).await?;
    let since = t.runs(&web, &[(M2, 6)]).await?;
    t.label_clusters(&[M1], true).await?;
    wait::seconds(PAST_STABLE).await;
    t.comes_to_rest().await?;
    for event in t.bed.fleet.bindings.of(&web.binding())? {
        ensure!(event.object.text("/status/schedulerObservingAffinityName") != "first", "it failed back");
    }
    if t.api.get(&web.binding()).await?.items("/spec/clusters").len() == 2 {
        t.moves(&web, since, &[(M1, 3), (M2, 3)]).await?;
        return t.sees(M1, &web, "3").await;
    }
    t.status_says(&web, &["NotMoving"]).await?;
    t.sees(M1, &web, "").await?;
    t.sees(M2, &web, "6").await
}

async fn a_rebalance_in_the_backup_group_respects_failback_off(t: Case) -> Result<()> {
    stays_in_the_backup_group(&t, "Off").await
}

async fn a_rebalance_in_the_backup_group_respects_failback_on_failure(t: Case) -> Result<()> {
    stays_in_the_backup_group(&t, "OnFailure").await
}

/// Makes the scheduler's last pass look as if its clock were a minute behind.
async fn set_the_clock_back(t: &Case, web: &Object) -> Result<()> {
    let caught_up = |it: &Object| it.count("/status/schedulerObservedGeneration") == it.count("/metadata/generation");
    let binding = t.becomes(&web.binding(), "scheduled", caught_up).await?;
    let earlier = binding.text("/status/lastScheduledTime").parse::<Timestamp>()? - SignedDuration::from_mins(1);
    t.api.patch_status(&binding, json!({"status": {"lastScheduledTime": earlier}})).await.map(drop)
}

async fn a_move_finishes_under_a_scheduler_whose_clock_is_behind(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let since = six_on_m1(&t, &web, &rebalancing(&t, &[&web]).set("move-timeout", "45s")).await?;
    set_the_clock_back(&t, &web).await?;
    t.pods_take(Duration::MAX);
    t.label_clusters(&[M2], true).await?;
    t.sees(M2, &web, "3").await?;
    set_the_clock_back(&t, &web).await?;
    t.pods_take(Duration::ZERO);
    t.unheld(&web).await?;
    ensure!(t.api.get(&web.binding()).await?.items("/spec/clusters").len() == 2, "a healthy move was rolled back");
    t.moves(&web, since, &[(M1, 3), (M2, 3)]).await.map(drop)
}

async fn no_failback_to_a_cluster_that_is_tolerated_only_for_a_while(t: Case) -> Result<()> {
    let taint = async |taints: Value| t.api.patch(&cluster(BACKUP), json!({"spec": {"taints": taints}})).await;
    let (web, key) = (t.deployment("web", 4), "e2e.test/maintenance");
    let briefly = json!([{"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 2}]);
    let policy = t.policy("place", &[&web]).tiers(BACKUP, M2).placement(json!({"clusterTolerations": briefly}));
    t.apply(&[&web, &policy.set("failback", "Auto")]).await?;
    t.runs(&web, &[(BACKUP, 4)]).await?;
    let now = Timestamp::from_second(Timestamp::now().as_second())?;
    taint(json!([{"key": key, "effect": "NoExecute", "timeAdded": now}])).await?;
    let stays_away = async {
        t.sees(M2, &web, "4").await?;
        t.sees(BACKUP, &web, "4 gone").await?;
        t.linger(2 * PAST_STABLE).await
    };
    let outcome = stays_away.await;
    taint(Value::Null).await?;
    outcome?;
    t.sees(BACKUP, &web, "4 gone 4").await?;
    t.sees(M2, &web, "4 gone").await
}
