//! A Work that is gone is not a copy that is gone. A withdrawal is finished only when the member says so.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::bed::object::Object;
use crate::harness::fixtures::{BACKUP, M1, M2, Pair};
use crate::harness::{Case, Need, Scenario, Step};
use crate::scenarios::PAST_HANDOVER;
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![deletion:
        a_copy_with_a_finalizer_is_waited_for,
        a_copy_that_moorline_cannot_read_is_unconfirmed,
    ]
}

pub fn across_restarts() -> Vec<Scenario> {
    let mut all = scenarios![deletion: a_copy_that_outlived_its_work_is_withdrawn_again];
    let at_start_up = scenarios![deletion: a_withdrawal_with_karmada_down_takes_the_secrets_too];
    all.extend(Need::Real("what it skips at start-up").of(at_start_up));
    all
}

pub fn across_outages() -> Vec<Scenario> {
    Need::Real("its cache of a member").of(scenarios![deletion: a_copy_withdrawn_just_after_an_outage_goes])
}

async fn set_finalizers(t: &Case, web: &Object, finalizers: Value) -> Result<()> {
    t.member(M1)?.patch(web, json!({"metadata": {"finalizers": finalizers}})).await.map(drop)
}

/// Withdraws a Deployment whose copy has a finalizer. Returns it and the policy once Karmada has deleted the copy.
async fn withdrawn_but_terminating(t: &Case) -> Result<(Object, Object)> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy.set("wait-for-members", "true")).await?;
    set_finalizers(t, &web, json!(["e2e.test/slow"])).await?;
    t.delete(&[&policy]).await?;
    t.member_has(M1, &web, "terminating", Object::is_terminating).await?;
    Ok((web, policy))
}

async fn a_copy_with_a_finalizer_is_waited_for(t: Case) -> Result<()> {
    t.let_moorline_read_deployments(M1).await?;
    let (web, policy) = withdrawn_but_terminating(&t).await?;
    t.linger(PAST_HANDOVER).await?;
    t.held(&policy).await?;
    t.status_says(&web, &["Leaving", M1]).await?;
    set_finalizers(&t, &web, Value::Null).await?;
    t.gone(&[&policy]).await?;
    t.sees(M1, &web, "3 gone").await
}

async fn a_copy_that_moorline_cannot_read_is_unconfirmed(t: Case) -> Result<()> {
    let (web, _) = withdrawn_but_terminating(&t).await?;
    t.status_says(&web, &["unconfirmed", M1]).await?;
    set_finalizers(&t, &web, Value::Null).await?;
    t.sees(M1, &web, "3 gone").await
}

/// Deletes a policy so that Karmada takes its claim off, and is down when Moorline empties the binding.
async fn emptied_with_karmada_down(t: &Case, web: &Object, policy: &Object) -> Result<()> {
    t.ship(web, &policy.set("on-delete", "Withdraw").set("handover", "12s")).await?;
    t.step(Step::Unjoin(M2)).await?;
    t.delete(&[policy]).await?;
    t.gone(&[policy]).await?;
    t.step(Step::KillKarmada).await?;
    let is_empty = |binding: &Object| binding.items("/spec/clusters").is_empty();
    ensure!(!is_empty(&t.api.get(&web.binding()).await?), "it was withdrawn too early, so nothing was shown");
    t.becomes(&web.binding(), "emptied", is_empty).await.map(drop)
}

/// Plays what Karmada does when its cache of a member lacks the copy: it lets the Work go and deletes nothing.
async fn a_copy_that_outlived_its_work_is_withdrawn_again(t: Case) -> Result<()> {
    t.let_moorline_read_deployments(M1).await?;
    let Pair { web, policy, .. } = t.pair("Withdraw");
    emptied_with_karmada_down(&t, &web, &policy).await?;
    for work in t.works(&web).await? {
        t.delete(&[&work]).await?;
        t.api.patch(&work, json!({"metadata": {"finalizers": null}})).await?;
    }
    t.step(Step::Join(M2)).await?;
    t.sees(M1, &web, "3 gone").await?;
    t.comes_to_rest().await
}

async fn a_withdrawal_with_karmada_down_takes_the_secrets_too(t: Case) -> Result<()> {
    let secret = Object::new("v1", "Secret", "secret").within(&t.namespace);
    let web = t.deployment("web", 3).mounting(&[&secret]);
    t.apply(&[&secret]).await?;
    emptied_with_karmada_down(&t, &web, &t.policy("place", &[&web]).with_dependencies()).await?;
    t.step(Step::Join(M2)).await?;
    t.sees(M1, &web, "3 gone").await?;
    t.sees(M1, &secret, "there gone").await?;
    t.comes_to_rest().await
}

/// Karmada's watch of the member returns after a random backoff, so the fault shows only in the runs where it is late.
async fn a_copy_withdrawn_just_after_an_outage_goes(t: Case) -> Result<()> {
    t.let_moorline_read_deployments(BACKUP).await?;
    // Karmada watches a kind in a member only once it has sent something of that kind there.
    let earlier = t.deployment("earlier", 3);
    let tolerant = json!({"clusterTolerations": [{"operator": "Exists"}]});
    t.apply(&[&earlier, &t.policy("earlier", &[&earlier]).on(&[BACKUP]).placement(tolerant)]).await?;
    t.sees(BACKUP, &earlier, "3").await?;
    t.step(Step::Fail(BACKUP)).await?;
    // The backoff grows with the outage.
    wait::seconds(10).await;
    t.step(Step::Recover(BACKUP)).await?;
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.apply(&[&web, &policy.on(&[BACKUP]).set("settle", "0s").set("handover", "1s")]).await?;
    t.sees(BACKUP, &web, "3").await?;
    t.delete(&[&policy]).await?;
    t.sees(BACKUP, &web, "3 gone").await?;
    t.comes_to_rest().await
}
