//! Data leaves a member only when someone deletes its template or runs `moorline release`.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Mode, in_mode, policy, shipped};
use crate::bed::namespace;
use crate::bed::object::Object;
use crate::harness::fixtures::{JOINER, M1, custom_crd};
use crate::harness::{Case, Need, Scenario};
use crate::scenarios::PAST_HANDOVER;

pub fn all(mode: Mode) -> Vec<Scenario> {
    let mut all = in_mode![mode:
        an_edited_placement_leaves_a_claim_until_it_is_released,
        a_claim_stays_behind_its_workload_until_its_template_is_deleted,
        a_withdrawn_claim_stays_until_it_is_released,
        a_claim_that_is_left_behind_with_a_deleted_override_is_detached_with_it,
        a_crd_stays_with_its_objects,
        a_stateful_set_that_deletes_its_claims_stays_at_zero,
        one_that_deletes_them_when_scaled_stays_as_it_is,
        a_custom_resource_is_withdrawn_only_where_it_is_seen_to_own_no_data,
        an_unjoin_leaves_namespaces_and_data,
        a_work_that_is_deleted_leaves_its_claim,
    ];
    all.extend(Need::Real("dividing a StatefulSet").of(in_mode![mode: edited_weights_take_no_replicas_claims]));
    all
}

impl Case {
    /// Succeeds if nobody has deleted a member's object, even where a finalizer would keep it.
    async fn spared(&self, member: &str, object: &Object) -> Result<()> {
        let events = self.events(member, object).await?;
        ensure!(!events.is_empty(), "{member} never had {object}");
        ensure!(
            !events.iter().any(|it| it.is_deletion() || it.object.is_terminating()),
            "{object} was deleted in {member}"
        );
        Ok(())
    }

    /// Waits until it is deleted there. No member runs the controller that takes a claim's finalizer off.
    async fn discarded(&self, member: &str, object: &Object) -> Result<()> {
        crate::wait::until(&format!("{object} to be deleted in {member}"), || async {
            ensure!(self.member(member)?.find(object).await?.is_none_or(|it| it.is_terminating()), "it is there");
            Ok(())
        })
        .await
    }

    /// Waits until the object is reported as kept in [`JOINER`], checks that it is, and has it deleted there.
    async fn is_kept_until_released(&self, object: &Object, words: &[&str]) -> Result<()> {
        self.status_says(object, &[&["Kept", JOINER, "moorline release"], words].concat()).await?;
        self.linger(2).await?;
        self.spared(JOINER, object).await?;
        self.moorline(&format!("release {object} --yes"))?.ok().await?.says(&["deleted from", JOINER, "data"])?;
        self.discarded(JOINER, object).await
    }
}

async fn an_edited_placement_leaves_a_claim_until_it_is_released(t: Case, _: Mode) -> Result<()> {
    let claim = t.volume_claim("data");
    shipped(&t, &[&claim], &policy(&t, &[&claim])).await?;
    let moved = policy(&t, &[&claim]).on(&[M1]);
    t.moorline("plan -f -")?.objects(&[&moved]).ok().await?.says(&["keep", "moorline release"])?;
    t.api.try_apply(&moved).await?.warned(&["data does not move", JOINER])?;
    t.sees(M1, &claim, "there").await?;
    t.is_kept_until_released(&claim, &[]).await?;
    t.spared(M1, &claim).await
}

async fn a_claim_stays_behind_its_workload_until_its_template_is_deleted(t: Case, _: Mode) -> Result<()> {
    let claim = t.volume_claim("data");
    let db = t.deployment("db", 1).mounting(&[&claim]);
    let policy = policy(&t, &[&db]).with_dependencies();
    shipped(&t, &[&claim, &db], &policy).await?;
    t.apply(&[&policy.on(&[M1])]).await?;
    t.sees(JOINER, &db, "1 gone").await?;
    t.status_says(&claim, &["Kept", JOINER, "moorline release"]).await?;
    t.spared(JOINER, &claim).await?;
    t.delete(&[&claim]).await?;
    t.discarded(JOINER, &claim).await
}

async fn a_withdrawn_claim_stays_until_it_is_released(t: Case, _: Mode) -> Result<()> {
    let claim = t.volume_claim("data");
    let policy = policy(&t, &[&claim]).set("on-delete", "Withdraw");
    shipped(&t, &[&claim], &policy).await?;
    t.delete(&[&policy]).await?;
    t.is_kept_until_released(&claim, &[]).await
}

async fn a_claim_that_is_left_behind_with_a_deleted_override_is_detached_with_it(t: Case, _: Mode) -> Result<()> {
    let claim = t.volume_claim("data").annotate("value", "plain");
    let tweak = t.overrides("tweak", &[&claim]).set("settle", "15s");
    let policy = policy(&t, &[&claim]).set("on-delete", "Detach").set("handover", "1s");
    t.apply(&[&tweak]).await?;
    shipped(&t, &[&claim], &policy).await?;
    t.delete(&[&tweak]).await?;
    t.gone(&[&tweak]).await?;
    t.apply(&[&policy.on(&[M1])]).await?;
    t.sees(M1, &claim, "plain").await?;
    t.delete(&[&policy]).await?;
    t.detached(M1, &claim).await?;
    t.sees(JOINER, &claim, "changed").await
}

async fn a_crd_stays_with_its_objects(t: Case, _: Mode) -> Result<()> {
    let crd = crate::harness::fixtures::crd_in(&format!("{}.e2e.test", t.namespace), "Ledger");
    let policy = policy(&t, &[&crd]).cluster_wide();
    t.apply(&[&crd, &policy]).await?;
    t.sees(JOINER, &crd, "there").await?;
    t.apply(&[&policy.on(&[M1])]).await?;
    t.sees(M1, &crd, "there").await?;
    t.status_says(&crd, &["Kept", JOINER, "moorline release"]).await?;
    t.linger(2).await?;
    t.spared(JOINER, &crd).await
}

fn counts(replicas: u64) -> impl Fn(&Object) -> bool {
    move |it| it.count("/spec/replicas") == replicas
}

async fn a_stateful_set_that_deletes_its_claims_stays_at_zero(t: Case, _: Mode) -> Result<()> {
    let db = t.stateful_set("db", 2, ["Delete", "Retain"]);
    shipped(&t, &[&db], &policy(&t, &[&db])).await?;
    t.apply(&[&policy(&t, &[&db]).on(&[M1])]).await?;
    t.member_has(M1, &db, "running", counts(2)).await?;
    t.member_has(JOINER, &db, "stopped", counts(0)).await?;
    // It is the same object when the edit is taken back, and so has its claims.
    t.apply(&[&policy(&t, &[&db])]).await?;
    t.member_has(JOINER, &db, "running again", counts(2)).await?;
    t.apply(&[&policy(&t, &[&db]).on(&[M1])]).await?;
    t.is_kept_until_released(&db, &["zero replicas"]).await
}

async fn never_had_fewer(t: &Case, db: &Object, replicas: u64) -> Result<()> {
    let lowest = t.events(JOINER, db).await?.iter().map(|it| it.object.count("/spec/replicas")).min();
    ensure!(lowest == Some(replicas), "{db} was scaled to {lowest:?}, which deletes claims");
    Ok(())
}

async fn one_that_deletes_them_when_scaled_stays_as_it_is(t: Case, _: Mode) -> Result<()> {
    let db = t.stateful_set("db", 2, ["Delete", "Delete"]);
    shipped(&t, &[&db], &policy(&t, &[&db])).await?;
    t.apply(&[&policy(&t, &[&db]).on(&[M1])]).await?;
    t.sees(M1, &db, "there").await?;
    t.edits_flow(M1, &db).await?;
    t.is_kept_until_released(&db, &["runs twice"]).await?;
    let was_edited =
        t.events(JOINER, &db).await?.iter().any(|it| !it.object.text("/metadata/annotations/edit").is_empty());
    ensure!(!was_edited, "the copy that was left behind got an edit");
    never_had_fewer(&t, &db, 2).await
}

async fn edited_weights_take_no_replicas_claims(t: Case, _: Mode) -> Result<()> {
    let db = t.stateful_set("db", 4, ["Retain", "Delete"]);
    shipped(&t, &[&db], &policy(&t, &[&db]).divided()).await?;
    t.apply(&[&policy(&t, &[&db]).weighted(&[(JOINER, 1), (M1, 3)])]).await?;
    t.member_has(M1, &db, "running", counts(3)).await?;
    t.status_says(&db, &["Kept", "4 replicas", JOINER]).await?;
    never_had_fewer(&t, &db, 4).await?;
    t.moorline(&format!("release {db} --yes"))?.ok().await?.says(&["scaled down"])?;
    t.member_has(JOINER, &db, "scaled down", counts(1)).await.map(drop)
}

/// Plays an operator in the member.
async fn made_by(t: &Case, owner: &Object, object: &Object) -> Result<()> {
    let copy = t.member_has(JOINER, owner, "there", |_| true).await?;
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner.kind(), "name": owner.name(), "uid": copy["metadata"]["uid"]});
    t.member(JOINER)?.apply(&object.with(json!({"metadata": {"ownerReferences": [reference]}}))).await.map(drop)
}

/// No proxy reaches the member in pull mode.
async fn a_custom_resource_is_withdrawn_only_where_it_is_seen_to_own_no_data(t: Case, mode: Mode) -> Result<()> {
    let [direct, by_set, by_child, empty] =
        ["direct", "set", "child", "empty"].map(|name| t.custom("Rollout").named(name));
    let vouched = t.custom("Rollout").named("vouched").set("movable", "true");
    let policy = policy(&t, &[&t.custom("Rollout").named("")]).set("on-delete", "Withdraw");
    t.install_api(JOINER, &custom_crd("Rollout")).await?;
    t.let_moorline_look_for_data(JOINER).await?;
    shipped(&t, &[&direct, &by_set, &by_child, &empty, &vouched], &policy).await?;
    let child = t.custom("Rollout").named("made-there");
    made_by(&t, &direct, &t.volume_claim("direct")).await?;
    made_by(&t, &by_set, &t.stateful_set("db", 1, ["Delete", "Retain"])).await?;
    made_by(&t, &by_child, &child).await?;
    made_by(&t, &child, &t.volume_claim("child")).await?;

    t.api.delete(&policy).await?.warned(&["Rollout", "owns volume claims"])?;
    t.sees(JOINER, &vouched, "there gone").await?;
    let why = if mode == Mode::Push { "owns volume claims" } else { "cannot read that member" };
    for owner in [&by_set, &by_child] {
        t.status_says(owner, &["Kept", why]).await?;
        t.sees(JOINER, owner, "there").await?;
    }
    t.sees(JOINER, &empty, if mode == Mode::Push { "there gone" } else { "there" }).await?;
    t.is_kept_until_released(&direct, &[why]).await?;
    t.comes_to_rest().await
}

async fn an_unjoin_leaves_namespaces_and_data(t: Case, mode: Mode) -> Result<()> {
    let copied = namespace(&format!("{}-copied", t.namespace));
    let (claim, brought) = (t.volume_claim("data"), t.volume_claim("brought"));
    let (web, db) = (t.deployment("web", 3).mounting(&[&brought]), t.stateful_set("db", 2, ["Delete", "Retain"]));
    let policy = policy(&t, &[&claim, &web, &db]).on(&[JOINER, M1]).with_dependencies();
    t.apply(&[&copied]).await?;
    shipped(&t, &[&copied, &claim, &brought, &web, &db], &policy).await?;
    t.step(super::DRAINED).await?;
    t.step(mode.unjoin()).await?;
    t.sees(JOINER, &web, "3 gone").await?;
    t.member_has(JOINER, &db, "stopped", counts(0)).await?;
    for object in [&copied, &claim, &brought, &db] {
        t.spared(JOINER, object).await?;
    }
    t.becomes(&claim.binding(), "free of that cluster", |it| {
        !it["spec"].to_string().contains(&format!(r#""name":"{JOINER}""#))
    })
    .await
    .map(drop)
}

/// As `karmadactl unregister` does, before it deletes the Cluster.
async fn a_work_that_is_deleted_leaves_its_claim(t: Case, _: Mode) -> Result<()> {
    let claim = t.volume_claim("data");
    shipped(&t, &[&claim], &policy(&t, &[&claim])).await?;
    for work in t.works(&claim).await? {
        t.api.delete(&work).await?.warned(&["holds data", "stays"])?;
    }
    t.linger(PAST_HANDOVER).await?;
    t.spared(JOINER, &claim).await
}
