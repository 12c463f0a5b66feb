//! The guard rails against removing too much: `max-withdraw`, the budget, `Observe`, and stamps from a backup.

use anyhow::{Result, ensure};
use http::Method;
use serde_json::json;

use crate::bed::object::Object;
use crate::harness::fixtures::{M1, Pair};
use crate::harness::{Case, Scenario, Step};
use crate::scenarios::deletion::ordering::shipped_with;
use crate::scenarios::{BUDGET_OF_TWO, OBSERVE, PAST_HANDOVER, WITHDRAW_BY_DEFAULT};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![lifecycle: max_withdraw_refuses_a_larger_delete, max_withdraw_refuses_a_larger_edit, a_restored_stamp_is_void]
}

pub fn across_restarts() -> Vec<Scenario> {
    scenarios![lifecycle: max_withdraw_holds_a_delete_that_slipped_past_the_webhook]
}

pub fn across_settings() -> Vec<Scenario> {
    scenarios![lifecycle:
        observe_only_says_what_it_would_do_and_never_catches_up,
        observe_refuses_and_holds_nothing,
    ]
}

pub fn across_the_install() -> Vec<Scenario> {
    scenarios![lifecycle: withdrawals_past_the_budget_wait_for_release]
}

/// Ships ConfigMaps under one policy that withdraws them either way.
async fn many_shipped(t: &Case, count: usize) -> Result<(Vec<Object>, Object)> {
    let configs: Vec<_> = (0..count).map(|index| t.config_map(&format!("config-{index}"))).collect();
    let all: Vec<_> = configs.iter().collect();
    let policy = t.policy("place", &all).set("on-delete", "Withdraw").set("on-unmatch", "Withdraw");
    t.apply(&[&all[..], &[&policy]].concat()).await?;
    for config in &configs {
        t.sees(M1, config, "plain").await?;
    }
    Ok((configs, policy))
}

async fn max_withdraw_refuses_a_larger_delete(t: Case) -> Result<()> {
    let (configs, policy) = many_shipped(&t, 3).await?;
    t.apply(&[&policy.set("max-withdraw", "2")]).await?;
    t.api.try_delete(&policy, json!({})).await?.refused(&["max-withdraw", "2"])?;
    t.linger(PAST_HANDOVER).await?;
    t.apply(&[&policy.set("max-withdraw", "3")]).await?;
    t.delete(&[&policy]).await?;
    for config in &configs {
        t.sees(M1, config, "plain gone").await?;
    }
    Ok(())
}

async fn max_withdraw_refuses_a_larger_edit(t: Case) -> Result<()> {
    let (configs, policy) = many_shipped(&t, 3).await?;
    let policy = policy.set("max-withdraw", "1");
    t.apply(&[&policy]).await?;
    t.api.try_apply(&policy.selecting(&[&configs[0]])).await?.refused(&["max-withdraw", "1"])?;
    t.apply(&[&policy.selecting(&[&configs[0], &configs[1]])]).await?;
    t.sees(M1, &configs[2], "plain gone").await
}

async fn max_withdraw_holds_a_delete_that_slipped_past_the_webhook(t: Case) -> Result<()> {
    let (configs, policy) = many_shipped(&t, 3).await?;
    t.apply(&[&policy.set("max-withdraw", "1")]).await?;
    t.step(Step::KillMoorline).await?;
    t.delete(&[&policy]).await?;
    t.step(Step::StartMoorline).await?;
    t.gone(&[&policy]).await?;
    wait::seconds(PAST_HANDOVER).await;
    let member = t.bed.fleet.member(M1)?;
    let left: Vec<_> = configs.iter().filter(|config| matches!(member.holds(config), Ok(Some(_)))).collect();
    ensure!(left.len() >= 2, "{} of 3 workloads are left under a limit of 1", left.len());
    let held = t.status_says(left[0], &["OverBudget", "max-withdraw", "moorline release"]).await?;
    // Does as `status` says, which may name what to release or leave that to be the workload.
    match held.text("/reason").split('`').find_map(|quoted| quoted.strip_prefix("moorline release ")) {
        Some(what) => _ = t.moorline(&format!("release {what} --yes"))?.ok().await?,
        None => {
            for config in left {
                t.moorline(&format!("release {config} --yes"))?.ok().await?;
            }
        }
    }
    for config in &configs {
        t.sees(M1, config, "plain gone").await?;
    }
    Ok(())
}

/// Restores a template and its binding but not yet their policy, as a backup tool does: new UIDs, and no owners.
async fn a_restored_stamp_is_void(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy).await?;
    let backup = [t.api.get(&web).await?, t.api.get(&web.binding()).await?];
    t.delete(&[&web]).await?;
    t.sees(M1, &web, "3 gone").await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy, &web.binding()]).await?;

    t.own(&[&web.binding()]);
    let fresh = json!({"uid": null, "resourceVersion": null, "ownerReferences": null, "managedFields": null});
    for saved in backup {
        t.api.call(Method::POST, &saved.collection(), &saved.with(json!({"metadata": fresh}))).await?.ok()?;
    }
    t.sees(M1, &web, "3 gone 3").await?;
    t.linger(2 * PAST_HANDOVER).await?;
    t.status_says(&web, &["NoPolicy", "cleanup"]).await?;
    t.moorline("cleanup deployment/web --withdraw --yes")?.ok().await?;
    t.sees(M1, &web, "3 gone 3 gone").await
}

async fn observe_only_says_what_it_would_do_and_never_catches_up(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy).await?;
    t.step(OBSERVE).await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.event_says(&web, &["Observe", "Withdraw"]).await?;
    t.linger(PAST_HANDOVER).await?;
    t.step(WITHDRAW_BY_DEFAULT).await?;
    t.linger(PAST_HANDOVER - 2).await
}

async fn observe_refuses_and_holds_nothing(t: Case) -> Result<()> {
    let Pair { web, zero, .. } = shipped_with(&t, "ordering", "Deny").await?;
    t.step(OBSERVE).await?;
    t.api.try_delete(&zero, json!({})).await?.warned(&["would"])?;
    t.sees(M1, &web, "0 3").await?;
    let new = t.deployment("new", 3);
    t.ship(&new, &t.policy("new", &[&new]).set("settle", "1h")).await
}

async fn withdrawals_past_the_budget_wait_for_release(t: Case) -> Result<()> {
    t.step(Step::StartMoorline).await?;
    let (configs, policy) = many_shipped(&t, 4).await?;
    let member = t.bed.fleet.member(M1)?;
    let left =
        || configs.iter().filter(|config| matches!(member.holds(config), Ok(Some(_)))).cloned().collect::<Vec<_>>();
    t.step(BUDGET_OF_TWO).await?;
    t.delete(&[&policy]).await?;
    wait::until("two withdrawals", || async {
        ensure!(left().len() <= 2, "{} of 4 workloads are left", left().len());
        Ok(())
    })
    .await?;
    wait::seconds(3).await;
    ensure!(left().len() == 2, "{} of 4 workloads are left under a budget of 2", left().len());
    t.status_says(&left()[0], &["budget"]).await?;
    t.bed.moorline.command("release budget --yes")?.ok().await?;
    for config in &configs {
        t.sees(M1, config, "plain gone").await?;
    }
    Ok(())
}
