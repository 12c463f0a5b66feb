//! Workloads whose deletion would take their volume claims along.

use anyhow::Result;
use serde_json::json;

use crate::bed::object::Object;
use crate::harness::fixtures::{M1, custom_crd};
use crate::harness::{Case, Scenario};
use crate::scenarios;
use crate::scenarios::PAST_HANDOVER;
use crate::scenarios::cli::WOULD_REMOVE;

pub fn steady() -> Vec<Scenario> {
    scenarios![deletion:
        withdraw_leaves_a_stateful_set_that_deletes_its_claims,
        withdraw_of_an_unknown_kind_warns_that_it_may_own_data,
    ]
}

fn stateful_set(t: &Case, name: &str, when_deleted: &str) -> Object {
    let claim = t.volume_claim("data");
    t.deployment(name, 1).with(json!({"kind": "StatefulSet"})).spec(json!({
        "serviceName": name,
        "volumeClaimTemplates": [{"metadata": {"name": claim.name()}, "spec": claim["spec"]}],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted},
    }))
}

async fn withdraw_leaves_a_stateful_set_that_deletes_its_claims(t: Case) -> Result<()> {
    let (deleting, retaining) = (stateful_set(&t, "first", "Delete"), stateful_set(&t, "second", "Retain"));
    let policy = t.policy("place", &[&deleting, &retaining]).set("on-delete", "Withdraw");
    t.apply(&[&deleting, &retaining, &policy]).await?;
    t.sees(M1, &deleting, "there").await?;
    t.sees(M1, &retaining, "there").await?;
    t.delete(&[&policy]).await?;
    t.sees(M1, &retaining, "there gone").await?;
    t.linger(PAST_HANDOVER).await
}

async fn withdraw_of_an_unknown_kind_warns_that_it_may_own_data(t: Case) -> Result<()> {
    const DOUBT: [&str; 2] = ["Rollout", "cannot tell"];
    let rollout = t.custom("Rollout");
    let policy = t.policy("place", &[&rollout]).set("on-delete", "Withdraw");
    t.install_api(M1, &custom_crd("Rollout")).await?;
    t.apply(&[&rollout, &policy]).await?;
    t.sees(M1, &rollout, "there").await?;
    t.moorline("plan --delete -f -")?.objects(&[&policy]).exits(WOULD_REMOVE).await?.says(&DOUBT)?;
    t.api.delete(&policy).await?.warned(&DOUBT)?;
    t.sees(M1, &rollout, "there gone").await
}
