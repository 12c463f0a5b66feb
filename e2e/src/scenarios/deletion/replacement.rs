//! Changes that end where they began. Every policy here says `Withdraw`, and no member may notice anything.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::bed::object::Object;
use crate::bed::shell::yaml;
use crate::harness::fixtures::{M1, Pair};
use crate::harness::{Case, Scenario, Step};
use crate::{scenarios, wait};

/// Room for a command line to start on a busy machine, and still short enough to wait out.
const HANDOVER: u64 = 8;

pub fn steady() -> Vec<Scenario> {
    scenarios![deletion:
        a_rename_that_deletes_first_disturbs_nothing,
        a_rename_that_creates_first_disturbs_nothing,
        kubectl_replace_force_disturbs_nothing,
        helm_uninstall_and_install_disturbs_nothing,
        a_lazy_successor_disturbs_nothing,
        a_waiting_cluster_wide_policy_takes_over,
    ]
}

pub fn in_bulk() -> Vec<Scenario> {
    scenarios![deletion: replacing_a_policy_of_200_workloads_disturbs_nothing]
}

pub fn across_restarts() -> Vec<Scenario> {
    scenarios![deletion: a_rename_while_karmada_is_down_disturbs_nothing]
}

/// A pair whose policy withdraws, unless a successor comes in time.
pub fn replaceable(t: &Case) -> Pair {
    let pair = t.pair("Withdraw");
    Pair { policy: pair.policy.set("handover", &format!("{HANDOVER}s")), ..pair }
}

/// The successor has the workload, the old policy's time has run out, and nothing is left paused.
pub async fn undisturbed(t: &Case, web: &Object, successor: &Object) -> Result<()> {
    t.becomes(web, "claimed by the successor", |template| template.claimant() == successor.name()).await?;
    t.linger(HANDOVER + 1).await?;
    t.edits_flow(M1, web).await
}

async fn a_rename_that_deletes_first_disturbs_nothing(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = replaceable(&t).ship(&t).await?;
    t.delete(&[&zero, &policy]).await?;
    wait::seconds(2).await;
    let renamed = policy.named("renamed").with_default("settle");
    t.apply(&[&renamed, &zero.named("renamed")]).await?;
    undisturbed(&t, &web, &renamed).await
}

async fn a_rename_that_creates_first_disturbs_nothing(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = replaceable(&t).ship(&t).await?;
    let renamed = policy.named("renamed");
    t.apply(&[&renamed, &zero.named("renamed")]).await?;
    t.delete(&[&policy, &zero]).await?;
    undisturbed(&t, &web, &renamed).await
}

async fn kubectl_replace_force_disturbs_nothing(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = replaceable(&t).ship(&t).await?;
    t.tool("kubectl", "replace --force -f -").objects(&[&policy.with_default("settle"), &zero]).ok().await?;
    undisturbed(&t, &web, &policy).await
}

async fn helm_uninstall_and_install_disturbs_nothing(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Withdraw");
    t.write("chart/Chart.yaml", "apiVersion: v2\nname: policies\nversion: 1.0.0\n")?;
    t.write("chart/templates/all.yaml", yaml(&[&policy.with_default("settle").with_default("handover"), &zero]))?;
    let install = || t.tool("helm", "install policies").path(&t.folder().join("chart")).ok();
    t.own(&[&policy, &zero]);
    t.apply(&[&web]).await?;
    install().await?;
    t.sees(M1, &web, "0").await?;
    t.tool("helm", "uninstall policies --wait").ok().await?;
    install().await?;
    t.linger(15 - HANDOVER).await?;
    undisturbed(&t, &web, &policy).await?;
    t.intact(&zero).await
}

async fn a_lazy_successor_disturbs_nothing(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = replaceable(&t).ship(&t).await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    let lazy = policy.named("lazy").spec(json!({"activationPreference": "Lazy"}));
    t.apply(&[&lazy]).await?;
    undisturbed(&t, &web, &lazy).await
}

async fn a_waiting_cluster_wide_policy_takes_over(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = replaceable(&t).ship(&t).await?;
    let broad = policy.selecting(&[&web.named("")]).cluster_wide();
    t.apply(&[&broad]).await?;
    t.delete(&[&policy]).await?;
    undisturbed(&t, &web, &broad).await
}

async fn a_rename_while_karmada_is_down_disturbs_nothing(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Withdraw").ship(&t).await?;
    t.step(Step::KillKarmada).await?;
    t.delete(&[&policy, &zero]).await?;
    // Longer than `handover`, which must not run while Karmada has yet to release the workload.
    wait::seconds(3).await;
    let renamed = policy.named("renamed");
    t.apply(&[&renamed, &zero.named("renamed")]).await?;
    t.linger(3).await?;
    t.step(Step::StartKarmada).await?;
    t.gone(&[&policy, &zero]).await?;
    t.becomes(&web, "claimed by the successor", |template| template.claimant() == renamed.name()).await?;
    t.edits_flow(M1, &web).await
}

async fn replacing_a_policy_of_200_workloads_disturbs_nothing(t: Case) -> Result<()> {
    let configs: Vec<_> = (0..200).map(|index| t.config_map(&format!("config-{index}"))).collect();
    let policy = replaceable(&t).policy.selecting(&[&t.config_map("")]);
    t.apply(&configs.iter().chain([&policy]).collect::<Vec<_>>()).await?;
    for config in &configs {
        t.sees(M1, config, "plain").await?;
    }
    t.tool("kubectl", "replace --force -f -").objects(&[&policy]).ok().await?;

    let bindings = configs[0].binding().collection();
    wait::within(wait::LONG_PATIENCE, "the new policy to claim every workload", || async {
        let bindings = t.api.list(&bindings).await?;
        let behind = bindings.iter().filter(|binding| binding.claimant().is_empty() || binding.is_paused()).count();
        ensure!(behind == 0, "{behind} are unclaimed or paused");
        Ok(())
    })
    .await?;
    wait::seconds(HANDOVER).await;
    for config in configs.iter().step_by(50) {
        t.edits_flow(M1, config).await?;
    }
    Ok(())
}
