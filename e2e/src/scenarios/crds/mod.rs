//! CRDs in both directions. Import runs under the chart's RBAC and the members' real impersonator accounts.

pub mod command;
pub mod distribute;
pub mod import;

use anyhow::Result;
use serde_json::json;

use crate::bed::cluster;
use crate::bed::object::Object;
use crate::harness::Case;
use crate::harness::fixtures::crd_in;

/// One annotation serves every scenario that imports from a member.
const PATTERNS: &str = "*.imported.test, *.e2e.k8s.io,*.karmada.io";

/// A CRD that matches [`PATTERNS`], in a group of the scenario's own.
fn importable(t: &Case, kind: &str) -> Object {
    crd_in(&format!("{}.imported.test", t.namespace), kind)
}

async fn set_import(t: &Case, member: &str, patterns: Option<&str>) -> Result<()> {
    t.api
        .patch(&cluster(member), json!({"metadata": {"annotations": {"moorline.dev/import-crds": patterns}}}))
        .await
        .map(drop)
}

/// Installs CRDs in a member from which Moorline imports.
async fn offer(t: &Case, member: &str, crds: &[&Object]) -> Result<()> {
    t.let_moorline_read_crds(member).await?;
    set_import(t, member, Some(PATTERNS)).await?;
    for crd in crds {
        t.member(member)?.apply(crd).await?;
    }
    Ok(())
}

async fn established(t: &Case, crd: &Object) -> Result<Object> {
    t.becomes(crd, "established in the control plane", |copy| copy.condition("Established") == "True").await
}

/// The same CRD with another schema, which `description` tells apart.
fn described(crd: &Object, description: &str) -> Object {
    let mut changed = crd.clone();
    changed.0["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = json!(description);
    changed
}

fn description(crd: &Object) -> &str {
    crd.text("/spec/versions/0/schema/openAPIV3Schema/description")
}
