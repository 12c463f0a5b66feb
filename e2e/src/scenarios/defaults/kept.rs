//! What has no policy gets no edit, and what is applied again is not lost.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Mode, in_mode, policy, shipped};
use crate::harness::fixtures::JOINER;
use crate::harness::{Case, Scenario, Step};
use crate::scenarios::deletion::PAST_SETTLE;

pub fn all(mode: Mode) -> Vec<Scenario> {
    in_mode![mode:
        a_kept_workload_gets_no_edit_until_a_policy_claims_it,
        a_kept_copy_that_is_deleted_is_repaired_as_it_was,
        a_plain_kubectl_apply_takes_the_deletion_of_an_override_back,
    ]
}

async fn a_kept_workload_gets_no_edit_until_a_policy_claims_it(t: Case, _: Mode) -> Result<()> {
    let [config, old, new] = ["config", "old", "new"].map(|name| t.config_map(name));
    let web = t.deployment("web", 3).mounting(&[&config, &old]);
    let policy = policy(&t, &[&web]).with_dependencies();
    shipped(&t, &[&config, &old, &web], &policy).await?;
    t.delete(&[&policy]).await?;
    t.status_says(&web, &["Kept"]).await?;
    t.comes_to_rest().await?;
    t.apply(&[&new, &config.annotate("value", "edited"), &t.deployment("web", 5).mounting(&[&config, &new])]).await?;
    t.step(Step::StartKarmada).await?;
    // This shows that Karmada is at work again.
    let other = t.deployment("other", 1);
    shipped(&t, &[&other], &policy.named("other").selecting(&[&other])).await?;
    for (object, trail) in [(&web, "3"), (&config, "plain"), (&old, "plain")] {
        t.sees(JOINER, object, trail).await?;
    }
    t.linger(PAST_SETTLE).await?;
    t.apply(&[&policy]).await?;
    for (object, trail) in [(&web, "3 5"), (&config, "plain edited"), (&old, "plain gone")] {
        t.sees(JOINER, object, trail).await?;
    }
    t.unheld(&web).await
}

async fn a_kept_copy_that_is_deleted_is_repaired_as_it_was(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 3);
    shipped(&t, &[&web], &policy(&t, &[&web])).await?;
    t.delete(&[&policy(&t, &[&web])]).await?;
    t.status_says(&web, &["Kept"]).await?;
    t.comes_to_rest().await?;
    // A new override makes Karmada render the edited template.
    t.apply(&[&t.deployment("web", 5), &t.scale("more", &web, 7)]).await?;
    t.linger(2).await?;
    t.member(JOINER)?.delete(&web).await?;
    t.sees(JOINER, &web, "3 gone 3").await
}

async fn a_plain_kubectl_apply_takes_the_deletion_of_an_override_back(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 3);
    let (zero, policy) = (t.scale("zero", &web, 0).set("ordering", "Hold"), policy(&t, &[&web]));
    let kubectl = async |words: &str| t.tool("kubectl", words).objects(&[&zero]).ok().await;
    t.own(&[&zero]);
    kubectl("apply -f -").await?;
    shipped(&t, &[&web], &policy).await?;
    let first = t.api.get(&zero).await?;
    kubectl("delete --wait=false -f -").await?;
    t.status_says(&zero, &["Held"]).await?;
    t.held(&zero).await?;
    kubectl("apply -f -").await?.says(&["configured"])?;
    let is_new = |it: &crate::bed::object::Object| {
        it["metadata"]["uid"] != first["metadata"]["uid"] && it.marks("reapplied").is_empty()
    };
    t.becomes(&zero, "made anew", is_new).await?;
    t.comes_to_rest().await?;
    kubectl("apply -f -").await?.says(&["unchanged"])?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.intact(&zero).await?;
    ensure!(t.api.get(&zero).await?["spec"]["overrideRules"] != json!(null), "it has lost its rules");
    t.sees(JOINER, &web, "0").await
}
