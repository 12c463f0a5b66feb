//! `cleanup` and `release`: the commands that change things, and ask first.

use anyhow::{Result, ensure};

use crate::harness::fixtures::{M1, Pair};
use crate::harness::{Case, Scenario, Step};
use crate::scenarios;
use crate::scenarios::NO_SETTINGS;
use crate::scenarios::deletion::ordering::shipped_with;

pub fn across_the_install() -> Vec<Scenario> {
    scenarios![cli: cleanup_removes_only_the_orphans_that_were_picked, cleanup_all_leaves_what_has_a_policy]
}

pub fn steady() -> Vec<Scenario> {
    scenarios![cli: release_asks_and_then_lets_go_of_a_held_override, release_ends_a_new_policys_pause]
}

pub fn across_restarts() -> Vec<Scenario> {
    scenarios![cli: release_lets_go_of_a_pair_with_both_servers_down, release_thaws_a_workload_with_both_servers_down]
}

async fn cleanup_removes_only_the_orphans_that_were_picked(t: Case) -> Result<()> {
    let [withdrawn, detached, ignored] = ["one", "two", "three"].map(|name| t.deployment(name, 3));
    let policy = t.policy("place", &[&withdrawn.named("")]).set("on-delete", "Withdraw");
    for orphan in [&withdrawn, &detached, &ignored] {
        t.ship(orphan, &policy).await?;
    }
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.step(Step::StartMoorline).await?;
    t.status_says(&ignored, &["NoPolicy"]).await?;
    t.moorline("cleanup")?.ok().await?.says(&["one", "two", "three"])?;
    t.moorline(&format!("cleanup {withdrawn} --withdraw"))?.input("n\n").run().await?.says(&["one", M1])?;
    t.step(NO_SETTINGS).await?;
    t.linger(2).await?;

    t.moorline(&format!("cleanup {withdrawn} --withdraw --yes"))?.ok().await?;
    t.moorline(&format!("cleanup {detached} --detach --yes"))?.ok().await?;
    t.sees(M1, &withdrawn, "3 gone").await?;
    t.detached(M1, &detached).await?;
    t.managed(M1, &ignored).await
}

async fn cleanup_all_leaves_what_has_a_policy(t: Case) -> Result<()> {
    let config = t.config_map("config");
    let (orphan, web) = (t.deployment("orphan", 3), t.deployment("web", 3).mounting(&[&config]));
    let policy = t.policy("old", &[&orphan]);
    t.apply(&[&config]).await?;
    t.ship(&orphan, &policy).await?;
    t.ship(&web, &t.policy("place", &[&web]).with_dependencies()).await?;
    t.sees(M1, &config, "plain").await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.step(NO_SETTINGS).await?;
    t.moorline("cleanup --all --withdraw --yes")?.ok().await?;
    t.sees(M1, &orphan, "3 gone").await
}

async fn release_asks_and_then_lets_go_of_a_held_override(t: Case) -> Result<()> {
    let Pair { web, zero, .. } = shipped_with(&t, "ordering", "Hold").await?;
    t.delete(&[&zero]).await?;
    t.moorline(&format!("release {zero}"))?.input("n\n").run().await?.says(&["revert|lose"])?;
    t.held(&zero).await?;
    t.moorline(&format!("release {zero} --yes"))?.ok().await?;
    t.gone(&[&zero]).await?;
    t.sees(M1, &web, "0 3").await
}

async fn release_ends_a_new_policys_pause(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    t.apply(&[&web, &policy.set("settle", "1h")]).await?;
    t.status_says(&web, &["Paused"]).await?;
    t.moorline(&format!("release {web} --yes"))?.ok().await?;
    t.sees(M1, &web, "3").await?;
    t.edits_flow(M1, &web).await
}

async fn release_lets_go_of_a_pair_with_both_servers_down(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep").ship(&t).await?;
    t.step(Step::KillMoorline).await?;
    for object in [&policy, &zero] {
        t.delete(&[object]).await?;
        t.status_says(object, &["Held|Waiting"]).await?;
        t.moorline(&format!("release {object} --yes"))?.ok().await?;
        t.gone(&[object]).await?;
    }
    t.sees(M1, &web, "0 3").await
}

async fn release_thaws_a_workload_with_both_servers_down(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep").ship(&t).await?;
    t.delete(&[&policy, &zero]).await?;
    t.status_says(&web, &["Frozen"]).await?;
    t.gone(&[&policy, &zero]).await?;
    t.step(Step::KillMoorline).await?;
    t.moorline(&format!("release {web} --yes"))?.ok().await?;
    t.sees(M1, &web, "0 3").await?;
    t.step(Step::StartMoorline).await?;
    t.linger(2).await?;
    ensure!(!t.api.get(&web.binding()).await?.is_paused(), "the controller froze it again");
    Ok(())
}
