//! A template that is deleted with its `Detach` policy.

use anyhow::Result;

use crate::harness::fixtures::M1;
use crate::harness::{Case, Scenario};
use crate::scenarios;

pub fn steady() -> Vec<Scenario> {
    scenarios![deletion:
        one_delete_of_a_detach_policy_and_its_templates_leaves_the_copies,
        a_foreground_delete_of_a_detach_policy_and_its_templates_leaves_the_copies,
        a_template_deleted_within_handover_leaves_the_copy_and_its_dependency,
        a_template_deleted_under_a_live_detach_policy_takes_its_copy,
    ]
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
