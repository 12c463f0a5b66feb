//! A copy that still serves keeps its overrides until it goes.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Mode, in_mode, policy};
use crate::bed::object::Object;
use crate::bed::pods::IMAGE;
use crate::harness::fixtures::{JOINER, M1};
use crate::harness::{Case, Scenario};
use crate::scenarios::placement::running;

pub fn all(mode: Mode) -> Vec<Scenario> {
    in_mode![mode:
        a_label_that_moves_leaves_the_old_copy_overridden,
        a_label_that_is_taken_off_first_leaves_the_last_copy_overridden,
        a_replaced_pair_leaves_the_old_copy_overridden,
        an_edited_pair_leaves_the_old_copy_overridden,
        a_template_that_changes_pairs_leaves_the_old_copy_overridden,
        a_divided_copy_whose_cluster_lost_its_label_stays_overridden,
        an_old_copy_that_keeps_its_override_follows_edits,
        an_override_that_is_narrowed_alone_reverts,
        a_large_override_is_made_anew,
    ]
}

/// Makes the template's one replica six, in the clusters of `target`.
fn six(t: &Case, name: &str, web: &Object, target: Value) -> Object {
    let mut it = t.scale(name, web, 6);
    it.0["spec"]["overrideRules"][0]["targetCluster"] = target;
    it
}

fn named(cluster: &str) -> Value {
    json!({"clusterNames": [cluster]})
}

/// Returns the revision from which on six replicas must be ready. No further one gets ready for now.
async fn serving(t: &Case, web: &Object, objects: &[&Object]) -> Result<u64> {
    let since = running(t, web, objects, &[(JOINER, 6)]).await?;
    t.pods_take(Duration::MAX);
    Ok(since)
}

async fn goes_overridden(t: &Case, web: &Object, since: u64) -> Result<()> {
    t.sees(M1, web, "6").await?;
    t.sees(JOINER, web, "6").await?;
    t.edits_flow(M1, web).await?;
    t.linger(3).await?;
    t.pods_take(Duration::ZERO);
    t.sees(JOINER, web, "6 gone").await?;
    t.moves(web, since, &[(M1, 6)]).await.map(drop)
}

async fn by_label(t: &Case) -> Result<(Object, u64)> {
    let web = t.deployment("web", 1);
    let policy = policy(t, &[&web]).on_labelled();
    t.label_clusters(&[JOINER], true).await?;
    let since =
        serving(t, &web, &[&six(t, "six", &web, policy["spec"]["placement"]["clusterAffinity"].clone()), &policy])
            .await?;
    Ok((web, since))
}

async fn a_label_that_moves_leaves_the_old_copy_overridden(t: Case, _: Mode) -> Result<()> {
    let (web, since) = by_label(&t).await?;
    tokio::try_join!(t.label_clusters(&[M1], true), t.label_clusters(&[JOINER], false))?;
    goes_overridden(&t, &web, since).await
}

async fn a_label_that_is_taken_off_first_leaves_the_last_copy_overridden(t: Case, _: Mode) -> Result<()> {
    let (web, since) = by_label(&t).await?;
    t.label_clusters(&[JOINER], false).await?;
    t.status_says(&web, &["Kept", "no cluster fits"]).await?;
    t.edit(&web).await?;
    t.linger(2).await?;
    t.label_clusters(&[M1], true).await?;
    goes_overridden(&t, &web, since).await
}

async fn a_replaced_pair_leaves_the_old_copy_overridden(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 1);
    let (old, old_policy) = (six(&t, "old", &web, named(JOINER)).with_default("settle"), policy(&t, &[&web]));
    let since = serving(&t, &web, &[&old, &old_policy]).await?;
    t.delete(&[&old, &old_policy]).await?;
    t.apply(&[&six(&t, "new", &web, named(M1)), &t.policy("next", &[&web])]).await?;
    goes_overridden(&t, &web, since).await
}

async fn an_edited_pair_leaves_the_old_copy_overridden(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 1);
    let aimed = |cluster: &str| six(&t, "six", &web, named(cluster)).with_default("settle");
    let since = serving(&t, &web, &[&aimed(JOINER), &policy(&t, &[&web])]).await?;
    t.apply(&[&aimed(M1), &policy(&t, &[&web]).on(&[M1])]).await?;
    goes_overridden(&t, &web, since).await
}

async fn an_old_copy_that_keeps_its_override_follows_edits(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 1);
    let since = serving(&t, &web, &[&t.scale("six", &web, 6), &policy(&t, &[&web])]).await?;
    t.apply(&[&policy(&t, &[&web]).on(&[M1])]).await?;
    t.sees(M1, &web, "6").await?;
    t.edits_flow(JOINER, &web).await?;
    t.edits_flow(JOINER, &web).await?;
    goes_overridden(&t, &web, since).await
}

async fn an_override_that_is_narrowed_alone_reverts(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 1);
    serving(&t, &web, &[&six(&t, "six", &web, named(JOINER)), &policy(&t, &[&web])]).await?;
    t.apply(&[&six(&t, "six", &web, named(M1))]).await?;
    t.sees(JOINER, &web, "6 1").await
}

/// With kubectl's annotation, it is in the object twice. Its quotes double in size with each escaping.
async fn a_large_override_is_made_anew(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 1);
    let mut large = t.scale("large", &web, 6).set("ordering", "Hold");
    let padding = json!({"path": "/spec/template/spec/hostname", "operator": "add", "value": "\"".repeat(80_000)});
    let unused = json!({"targetCluster": named("nowhere"), "overriders": {"plaintext": [padding]}});
    large.0["spec"]["overrideRules"].as_array_mut().into_iter().for_each(|rules| rules.push(unused.clone()));
    t.own(&[&large]);
    t.tool("kubectl", "apply -f -").objects(&[&large]).ok().await?;
    serving(&t, &web, &[&policy(&t, &[&web])]).await?;
    t.delete(&[&large]).await?;
    t.status_says(&large, &["Held"]).await?;
    let applied = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
    t.becomes(&large, "marked, so that kubectl sends a request", |it| it.text(applied).ends_with(' ')).await?;
    t.tool("kubectl", "apply -f -").objects(&[&large]).ok().await?;
    t.becomes(&large, "live again", |it| !it.is_terminating()).await?;
    t.edits_flow(JOINER, &web).await?;
    t.sees(JOINER, &web, "6").await
}

async fn a_template_that_changes_pairs_leaves_the_old_copy_overridden(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 1).label("pair", JOINER);
    let pair = |cluster: &str| {
        let selector =
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "labelSelector": {"matchLabels": {"pair": cluster}}});
        [six(&t, cluster, &web, named(cluster)), t.policy(cluster, &[]).on(&[cluster])]
            .map(|it| it.spec(json!({"resourceSelectors": [selector]})))
    };
    let pairs = [pair(JOINER), pair(M1)].concat();
    let since = serving(&t, &web, &pairs.iter().collect::<Vec<_>>()).await?;
    t.apply(&[&web.label("pair", M1)]).await?;
    goes_overridden(&t, &web, since).await
}

async fn a_divided_copy_whose_cluster_lost_its_label_stays_overridden(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2);
    let policy = policy(&t, &[&web]).on_labelled().divided();
    let mut image = t.overrides("image", &[&web]).replacing(IMAGE, json!("app:prod"));
    image.0["spec"]["overrideRules"][0]["targetCluster"] = policy["spec"]["placement"]["clusterAffinity"].clone();
    t.label_clusters(&[JOINER], true).await?;
    let since = running(&t, &web, &[&image, &policy], &[(JOINER, 2)]).await?;
    t.label_clusters(&[M1], true).await?;
    t.label_clusters(&[JOINER], false).await?;
    t.status_says(&web, &["Kept", "no longer allows", "rebalance"]).await?;
    t.comes_to_rest().await?;
    t.edit(&web).await?;
    t.linger(2).await?;
    t.moorline("rebalance deploy/web --yes --timeout 90s")?.ok().await?;
    t.moves(&web, since, &[(M1, 2)]).await?;
    ensure!(t.events(JOINER, &web).await?.iter().all(|it| it.object.text(IMAGE) == "app:prod"), "it lost its image");
    Ok(())
}
