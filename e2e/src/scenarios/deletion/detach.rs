//! The two traps of `Detach`: a template that is deleted with its policy, and an unjoin.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::bed::{namespace, works_in};
use crate::harness::fixtures::{JOINER, M1};
use crate::harness::{Case, Need, STAYS_HOME, Scenario, Step};
use crate::scenarios;

pub fn steady() -> Vec<Scenario> {
    scenarios![deletion:
        one_delete_of_a_detach_policy_and_its_templates_leaves_the_copies,
        a_foreground_delete_of_a_detach_policy_and_its_templates_leaves_the_copies,
        a_template_deleted_within_handover_leaves_the_copy_and_its_dependency,
        a_template_deleted_under_a_live_detach_policy_takes_its_copy,
    ]
}

pub fn across_a_join() -> Vec<Scenario> {
    Need::Real("the Works of Namespaces")
        .of(scenarios![deletion: a_namespace_outlasts_an_unjoin_only_by_the_documented_steps])
}

async fn deleted_after_the_policy(t: &Case, command: Option<&str>) -> Result<()> {
    let config = t.config_map("config");
    let web = t.deployment("web", 3).mounting(&[&config]);
    let policy = t.policy("place", &[&web]).with_dependencies().set("on-delete", "Detach").set("handover", "10m");
    t.apply(&[&config]).await?;
    t.ship(&web, &policy).await?;
    t.sees(M1, &config, "plain").await?;
    t.comes_to_rest().await?;
    if let Some(words) = command {
        t.tool("kubectl", words).objects(&[&policy, &web, &config]).ok().await?;
    } else {
        t.delete(&[&policy]).await?;
        t.status_says(&web, &["Waiting", "detached"]).await?;
        t.delete(&[&web]).await?;
    }
    t.gone(&[&web.binding(), &policy]).await?;
    for object in [&web, &config] {
        t.member_has(M1, object, "free of Karmada's marks", |held| held.marks("karmada.io/managed").is_empty()).await?;
    }
    Ok(())
}

async fn one_delete_of_a_detach_policy_and_its_templates_leaves_the_copies(t: Case) -> Result<()> {
    deleted_after_the_policy(&t, Some("delete -f -")).await
}

async fn a_foreground_delete_of_a_detach_policy_and_its_templates_leaves_the_copies(t: Case) -> Result<()> {
    deleted_after_the_policy(&t, Some("delete -f - --cascade=foreground")).await
}

async fn a_template_deleted_within_handover_leaves_the_copy_and_its_dependency(t: Case) -> Result<()> {
    deleted_after_the_policy(&t, None).await
}

async fn a_template_deleted_under_a_live_detach_policy_takes_its_copy(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    t.ship(&web, &t.policy("place", &[&web]).set("on-delete", "Detach")).await?;
    t.delete(&[&web]).await?;
    t.sees(M1, &web, "3 gone").await
}

async fn a_namespace_outlasts_an_unjoin_only_by_the_documented_steps(t: Case) -> Result<()> {
    let [kept, lost] = ["kept", "lost"].map(|name| namespace(&format!("{}-{name}", t.namespace)));
    t.step(Step::Join(JOINER)).await?;
    for it in [&kept, &lost] {
        t.api.apply(it).await?;
        t.member_has(JOINER, it, "copied", |_| true).await?;
    }
    t.api.apply(&kept.label(STAYS_HOME, "true")).await?;
    let works = t.api.list(&works_in(JOINER)).await?;
    let work = works.iter().find(|it| it.text("/metadata/ownerReferences/0/name") == kept.name()).context("no Work")?;
    t.api.patch(work, json!({"spec": {"preserveResourcesOnDeletion": true}})).await?;
    t.step(Step::Unjoin(JOINER)).await?;
    ensure!(t.member(JOINER)?.get(&lost).await?.is_terminating(), "an unjoin no longer deletes a copied Namespace");
    ensure!(!t.member(JOINER)?.get(&kept).await?.is_terminating(), "the unjoin deleted the preserved Namespace");
    Ok(())
}
