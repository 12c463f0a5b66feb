//! `moorline crds`: the table, and an import done once by hand.

use anyhow::{Result, ensure};

use super::{described, established};
use crate::bed::object::Object;
use crate::bed::shell::Shell;
use crate::harness::fixtures::{JOINER, M1, M2, crd_in};
use crate::harness::{Case, Scenario};
use crate::scenarios;

pub fn steady() -> Vec<Scenario> {
    scenarios![crds:
        the_table_shows_versions_and_where_schemas_differ,
        import_by_hand_previews_and_then_copies,
        import_from_a_kubeconfig_needs_no_proxy,
    ]
}

/// A CRD that no Cluster's annotation matches.
fn manual(t: &Case, kind: &str) -> Object {
    crd_in(&format!("{}.manual.test", t.namespace), kind)
}

fn crds(t: &Case, words: &str) -> Result<Shell> {
    t.bed.moorline.command(&format!("crds {words}"))
}

async fn the_table_shows_versions_and_where_schemas_differ(t: Case) -> Result<()> {
    let (same, different) = (manual(&t, "Same"), manual(&t, "Other"));
    t.bed.fleet.let_the_administrator_in(&[M1, M2]).await?;
    t.member(M1)?.apply_all(&[same.clone(), described(&different, "one")]).await?;
    t.member(M2)?.apply_all(&[same.clone(), described(&different, "another")]).await?;
    let table = crds(&t, "")?.ok().await?;
    table.says(&[M1, M2])?;
    let row = |crd: &Object| {
        let line = table.stdout.lines().find(|line| line.contains(crd.name())).unwrap_or_default();
        line.replace(crd.name(), "").split_whitespace().collect::<Vec<_>>().join(" ")
    };
    ensure!(row(&same).matches("v1").count() == 2, "the row of {same} is {:?}", row(&same));
    ensure!(
        row(&different).contains("v1") && row(&different) != row(&same),
        "no difference shows in {:?}",
        row(&different)
    );
    crds(&t, "-o json")?.ok().await?.json().map(drop)
}

async fn import_by_hand_previews_and_then_copies(t: Case) -> Result<()> {
    let (wanted, other) = (manual(&t, "Thing"), crd_in(&format!("{}.other.test", t.namespace), "Thing"));
    t.bed.fleet.let_the_administrator_in(&[M1, M2]).await?;
    t.member(M1)?.apply_all(&[wanted.clone(), other.clone()]).await?;
    let import = format!("import {M1} {}.manual.*", t.namespace);
    crds(&t, &format!("{import} --dry-run"))?.ok().await?.says(&[wanted.name()])?;
    ensure!(t.api.find(&wanted).await?.is_none(), "a dry run imported {wanted}");
    crds(&t, &import)?.ok().await?;
    established(&t, &wanted).await?;
    ensure!(t.api.find(&other).await?.is_none(), "{other} was imported, though no pattern matches it");
    crds(&t, &import)?.ok().await.map(drop)
}

async fn import_from_a_kubeconfig_needs_no_proxy(t: Case) -> Result<()> {
    let crd = manual(&t, "Thing");
    t.member(JOINER)?.apply(&crd).await?;
    crds(&t, &format!("import {JOINER} {} --from-kubeconfig {JOINER}.kubeconfig", crd.text("/spec/group")))?
        .ok()
        .await?;
    established(&t, &crd).await.map(drop)
}
