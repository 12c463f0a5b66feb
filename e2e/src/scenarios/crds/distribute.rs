//! `distribute`: a CRD reaches every member that lacks it, and no member loses one.

use anyhow::{Result, ensure};

use super::{described, description, established, importable, offer};
use crate::bed::object::Object;
use crate::bed::{POLICY_API, cluster};
use crate::harness::fixtures::{JOINER, M1, M2, custom_crd};
use crate::harness::{Case, Scenario, Step};
use crate::{scenarios, wait};

pub fn across_a_join() -> Vec<Scenario> {
    scenarios![crds:
        a_distributed_crd_and_its_resources_reach_every_member_and_later_joiners,
        a_member_with_its_own_copy_keeps_it_and_can_be_unjoined,
    ]
}

/// Leaves the bed without its spare member.
pub fn last() -> Vec<Scenario> {
    scenarios![crds: a_dead_member_with_a_distributed_crd_can_be_unjoined]
}

pub fn steady() -> Vec<Scenario> {
    scenarios![crds: import_and_distribution_together_do_not_loop, ending_a_distribution_deletes_no_crd]
}

async fn a_distributed_crd_and_its_resources_reach_every_member_and_later_joiners(t: Case) -> Result<()> {
    // Without the mark it would outlast the unjoin, since Moorline may not look for its data.
    let (crd, sprocket) =
        (custom_crd("Sprocket").set("distribute", "true"), t.custom("Sprocket").set("movable", "true"));
    t.apply(&[&crd, &sprocket, &t.policy("place", &[&sprocket]).on(&[M1, M2, JOINER])]).await?;
    for member in [M1, M2, JOINER] {
        if member == JOINER {
            t.step(Step::Join(JOINER)).await?;
        }
        t.sees(member, &crd, "there").await?;
        t.sees(member, &sprocket, "there").await?;
    }
    t.step(Step::Unjoin(JOINER)).await?;
    t.sees(JOINER, &sprocket, "there gone").await
}

async fn a_member_with_its_own_copy_keeps_it_and_can_be_unjoined(t: Case) -> Result<()> {
    // A version that is not served is missing from discovery, so this member seems to lack the API.
    let (seen, unseen) = (custom_crd("Bracket"), custom_crd("Flange"));
    let mut hidden = described(&unseen, "its own");
    hidden.0["spec"]["versions"][0]["served"] = false.into();
    t.member(JOINER)?.apply_all(&[described(&seen, "its own"), hidden]).await?;
    t.apply(&[&seen.set("distribute", "true"), &unseen.set("distribute", "true")]).await?;
    t.sees(M1, &unseen, "there").await?;
    t.step(Step::Join(JOINER)).await?;
    wait::seconds(10).await;
    t.step(Step::Unjoin(JOINER)).await?;
    for crd in [&seen, &unseen] {
        t.sees(JOINER, crd, "there").await?;
        ensure!(description(&t.member(JOINER)?.get(crd).await?) == "its own", "the member's own {crd} was overwritten");
    }
    Ok(())
}

async fn import_and_distribution_together_do_not_loop(t: Case) -> Result<()> {
    let crd = importable(&t, "Thing");
    offer(&t, M2, &[]).await?;
    offer(&t, M1, &[&crd]).await?;
    established(&t, &crd).await?;
    t.apply(&[&crate::bed::crd(crd.name()).set("distribute", "true")]).await?;
    t.sees(M2, &crd, "there").await?;
    offer(&t, M1, &[&described(&crd, "upgraded")]).await?;
    t.member_has(M2, &crd, "upgraded", |copy| description(copy) == "upgraded").await?;
    t.becomes(&cluster(M2), "serving the API", |cluster| cluster.serves(&crd)).await?;

    let revisions = async || {
        let [here, source, copy] = [&t.api, t.member(M1)?, t.member(M2)?].map(|api| api.get(&crd));
        let (here, source, copy) = tokio::try_join!(here, source, copy)?;
        ensure!(source.marks("karmada.io").is_empty(), "Karmada took over the source");
        Ok([here, source, copy].map(|crd| crd.revision()))
    };
    wait::seconds(3).await;
    let before = revisions().await?;
    wait::seconds(5).await;
    ensure!(revisions().await? == before, "the CRD is still being written");
    ensure!(
        !t.status(&crd).await?.iter().any(|item| item["name"] == crd.name()),
        "the round trip is listed as a problem"
    );
    Ok(())
}

async fn ending_a_distribution_deletes_no_crd(t: Case) -> Result<()> {
    let (turned_off, deleted) = (custom_crd("Cog"), custom_crd("Pinion"));
    for crd in [&turned_off, &deleted] {
        t.apply(&[&crd.set("distribute", "true")]).await?;
    }
    t.sees(M1, &turned_off, "there").await?;
    t.sees(M1, &deleted, "there").await?;
    t.apply(&[&turned_off]).await?;
    t.delete(&[&deleted]).await?;
    t.gone(&[&deleted, &deleted.binding()]).await?;
    let policies = Object::new(POLICY_API, "ClusterPropagationPolicy", "").collection();
    wait::until("their policies to go", || async {
        let owners = t
            .api
            .list(&policies)
            .await?
            .into_iter()
            .map(|policy| policy["metadata"]["ownerReferences"][0]["name"].clone());
        ensure!(!owners.into_iter().any(|owner| owner == turned_off.name() || owner == deleted.name()), "one is left");
        Ok(())
    })
    .await?;
    t.linger(4).await
}

async fn a_dead_member_with_a_distributed_crd_can_be_unjoined(t: Case) -> Result<()> {
    let (fleet, crd) = (&t.bed.fleet, custom_crd("Ratchet"));
    fleet.join(JOINER).await?;
    t.apply(&[&crd.set("distribute", "true")]).await?;
    t.sees(JOINER, &crd, "there").await?;
    fleet.fail(JOINER).await?;
    fleet.unjoin(JOINER).await
}
