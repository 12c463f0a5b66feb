//! Workloads whose deletion would take their volume claims along.

use anyhow::Result;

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

async fn withdraw_leaves_a_stateful_set_that_deletes_its_claims(t: Case) -> Result<()> {
    let (deleting, retaining) =
        (t.stateful_set("first", 1, ["Delete", "Retain"]), t.stateful_set("second", 1, ["Retain"; 2]));
    let policy = t.policy("place", &[&deleting, &retaining]).set("on-delete", "Withdraw");
    t.apply(&[&deleting, &retaining, &policy]).await?;
    t.sees(M1, &deleting, "there").await?;
    t.sees(M1, &retaining, "there").await?;
    t.delete(&[&policy]).await?;
    t.sees(M1, &retaining, "there gone").await?;
    t.linger(PAST_HANDOVER).await
}

async fn withdraw_of_an_unknown_kind_warns_that_it_may_own_data(t: Case) -> Result<()> {
    const DOUBT: [&str; 2] = ["Rollout", "owns volume claims"];
    let rollout = t.custom("Rollout");
    let policy = t.policy("place", &[&rollout]).set("on-delete", "Withdraw");
    t.install_api(M1, &custom_crd("Rollout")).await?;
    t.let_moorline_look_for_data(M1).await?;
    t.apply(&[&rollout, &policy]).await?;
    t.sees(M1, &rollout, "there").await?;
    t.moorline("plan --delete -f -")?.objects(&[&policy]).exits(WOULD_REMOVE).await?.says(&DOUBT)?;
    t.api.delete(&policy).await?.warned(&DOUBT)?;
    t.sees(M1, &rollout, "there gone").await
}
