//! Overrides of a Namespace, which Karmada copies to every member with no policy and no binding.

use anyhow::Result;
use serde_json::json;

use super::PAST_SETTLE;
use crate::bed::namespace;
use crate::bed::object::Object;
use crate::harness::fixtures::M1;
use crate::harness::{Case, Scenario};
use crate::{scenarios, wait};

/// These write Works for every member, so they run while all are up.
pub fn with_all_members_up() -> Vec<Scenario> {
    scenarios![deletion:
        a_namespaces_override_is_held_until_the_namespace_goes,
        a_namespaces_override_is_denied_until_the_namespace_goes,
        a_namespaces_override_is_deleted_with_a_warning,
    ]
}

/// Returns a Namespace that has reached the members, and its override.
async fn overridden(t: &Case, ordering: &str) -> Result<(Object, Object)> {
    let tenant = namespace(&format!("{}-tenant", t.namespace)).annotate("value", "plain");
    let change = t.overrides("change", &[&tenant]).set("ordering", ordering).cluster_wide();
    t.apply(&[&change]).await?;
    // With no binding there is no pause, so Karmada needs time to see the override first.
    wait::seconds(2).await;
    t.apply(&[&tenant]).await?;
    t.sees(M1, &tenant, "changed").await?;
    Ok((tenant, change))
}

async fn a_namespaces_override_is_held_until_the_namespace_goes(t: Case) -> Result<()> {
    let (tenant, change) = overridden(&t, "Hold").await?;
    t.delete(&[&change]).await?;
    t.linger(PAST_SETTLE).await?;
    t.held(&change).await?;
    t.delete(&[&tenant]).await?;
    t.gone(&[&tenant, &change]).await
}

async fn a_namespaces_override_is_denied_until_the_namespace_goes(t: Case) -> Result<()> {
    let (tenant, change) = overridden(&t, "Deny").await?;
    t.api.try_delete(&change, json!({})).await?.refused(&[tenant.name()])?;
    t.delete(&[&tenant]).await?;
    t.gone(&[&tenant]).await?;
    wait::until("the delete to be allowed", || t.api.delete(&change)).await?;
    t.gone(&[&change]).await
}

async fn a_namespaces_override_is_deleted_with_a_warning(t: Case) -> Result<()> {
    let (tenant, change) = overridden(&t, "Settle").await?;
    t.api.delete(&change).await?.warned(&[tenant.name()])?;
    t.sees(M1, &tenant, "changed plain").await
}
