//! Deletions that Moorline was not there for: it came later, it had crashed, or its defaults changed meanwhile.

use anyhow::{Result, ensure};
use serde_json::{Map, json};

use super::{ON_DELETE, PAST_SETTLE, fate};
use crate::bed::moorline::FINALIZER;
use crate::bed::object::MOORLINE;
use crate::harness::fixtures::{M1, Pair};
use crate::harness::{Case, Scenario, Step};
use crate::scenarios::{BAD_DEFAULT, LAST_MOMENT, NO_SETTINGS, PAST_HANDOVER, WITHDRAW_BY_DEFAULT};
use crate::{scenarios, wait};

pub fn across_the_install() -> Vec<Scenario> {
    scenarios![deletion: a_pair_that_predates_moorline_is_adopted]
}

pub fn across_restarts() -> Vec<Scenario> {
    let mut all = scenarios![deletion:
        karmada_propagates_while_moorline_is_down,
        nothing_new_is_paused_without_a_controller,
        a_crash_during_handover_does_not_stop_a_withdrawal,
        a_pause_holds_while_moorline_is_down,
        a_frozen_workload_stays_so_through_a_restart_of_karmada,
        a_bad_setting_that_slipped_in_removes_nothing,
        a_binding_that_makes_no_sense_stops_no_watch,
    ];
    all.extend(ON_DELETE.map(|on_delete| {
        let name = format!("deletion::pair::{}::both_servers_down", on_delete.to_lowercase());
        Scenario::new(name, move |t| deleted_while_down(t, on_delete))
    }));
    all
}

pub fn across_settings() -> Vec<Scenario> {
    scenarios![deletion: the_config_map_gives_defaults_and_an_annotation_outranks_it, a_bad_default_removes_nothing]
}

/// Applies a pair in an order that is safe without Moorline.
async fn ship_unprotected(t: &Case, pair: Pair) -> Result<Pair> {
    t.apply(&[&pair.zero]).await?;
    wait::seconds(1).await;
    pair.ship(t).await
}

async fn adopted_and_withdrawn(t: &Case, Pair { web, policy, zero }: Pair) -> Result<()> {
    for object in [&policy, &zero] {
        t.becomes(object, "adopted", |live| live.has_finalizer(FINALIZER)).await?;
    }
    t.becomes(&web.binding(), "stamped", |binding| !binding.marks(MOORLINE).is_empty()).await?;
    t.delete(&[&zero, &policy]).await?;
    t.sees(M1, &web, "0 gone").await
}

async fn a_pair_that_predates_moorline_is_adopted(t: Case) -> Result<()> {
    let pair = ship_unprotected(&t, t.pair("Withdraw")).await?;
    t.step(NO_SETTINGS).await?;
    adopted_and_withdrawn(&t, pair).await
}

async fn deleted_while_down(t: Case, on_delete: &'static str) -> Result<()> {
    let Pair { web, policy, zero } = t.pair(on_delete).ship(&t).await?;
    t.step(Step::KillMoorline).await?;
    t.delete(&[&zero, &policy]).await?;
    t.linger(PAST_SETTLE).await?;
    t.held(&zero).await?;
    t.step(Step::StartMoorline).await?;
    t.gone(&[&zero, &policy]).await?;
    fate(&t, &web, on_delete, "0").await
}

async fn karmada_propagates_while_moorline_is_down(t: Case) -> Result<()> {
    let old = t.deployment("old", 3);
    t.ship(&old, &t.policy("old", &[&old])).await?;
    t.step(Step::KillMoorline).await?;
    t.edits_flow(M1, &old).await?;
    let pair = ship_unprotected(&t, t.pair("Withdraw")).await?;
    t.step(Step::StartMoorline).await?;
    adopted_and_withdrawn(&t, pair).await
}

async fn nothing_new_is_paused_without_a_controller(t: Case) -> Result<()> {
    t.step(Step::StopController).await?;
    wait::seconds(1).await;
    let Pair { web, policy, .. } = t.pair("Keep");
    t.ship(&web, &policy.set("settle", "1h")).await
}

async fn a_crash_during_handover_does_not_stop_a_withdrawal(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy.set("handover", "10s")).await?;
    t.step(LAST_MOMENT).await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.step(Step::KillMoorline).await?;
    t.linger(0).await?;
    t.step(Step::StartMoorline).await?;
    t.sees(M1, &web, "3 gone").await
}

async fn a_pause_holds_while_moorline_is_down(t: Case) -> Result<()> {
    let Pair { web, zero, .. } = super::ordering::shipped_with(&t, "settle", "10s").await?;
    t.step(LAST_MOMENT).await?;
    t.delete(&[&zero]).await?;
    t.gone(&[&zero]).await?;
    t.step(Step::KillMoorline).await?;
    // Karmada's detector now tries to write the policy's own `suspension`, which is none.
    t.edit(&web).await?;
    t.linger(4).await?;
    t.step(Step::StartMoorline).await?;
    t.sees(M1, &web, "0 3").await?;
    t.edits_flow(M1, &web).await
}

async fn a_frozen_workload_stays_so_through_a_restart_of_karmada(t: Case) -> Result<()> {
    let Pair { policy, zero, .. } = t.pair("Keep").ship(&t).await?;
    t.delete(&[&policy, &zero]).await?;
    t.gone(&[&policy, &zero]).await?;
    t.step(Step::StartKarmada).await?;
    t.linger(PAST_SETTLE).await
}

async fn a_bad_setting_that_slipped_in_removes_nothing(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy).await?;
    t.step(Step::KillMoorline).await?;
    t.apply(&[&policy.set("on-delete", "Withdrew")]).await?;
    t.step(Step::StartMoorline).await?;
    t.event_says(&policy, &["Withdrew"]).await?;
    // Settings are checked only when they change.
    t.api.patch(&policy, json!({"metadata": {"labels": {"edited": "true"}}})).await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.linger(PAST_HANDOVER).await
}

async fn a_binding_that_makes_no_sense_stops_no_watch(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy).await?;
    let real = t.api.get(&web.binding()).await?;
    let garbled: Map<_, _> =
        real.marks(MOORLINE).into_iter().map(|(key, _)| (key.clone(), json!("{\"v\":[}"))).collect();
    ensure!(!garbled.is_empty(), "the binding has no record to garble");
    let resource = json!({"apiVersion": "a/b/c", "kind": "", "name": "?"});
    let spec = json!({"resource": resource, "replicas": -1, "clusters": [{"name": "", "replicas": -1}]});
    let odd = |name| web.binding().named(name).with(json!({"metadata": {"annotations": garbled}, "spec": spec}));
    let (listed, watched) = (odd("listed"), odd("watched"));

    t.step(Step::KillMoorline).await?;
    t.apply(&[&listed]).await?;
    t.step(Step::StartMoorline).await?;
    t.apply(&[&watched]).await?;
    t.delete(&[&policy]).await?;
    t.sees(M1, &web, "3 gone").await
}

async fn the_config_map_gives_defaults_and_an_annotation_outranks_it(t: Case) -> Result<()> {
    let (web, kept) = (t.deployment("web", 3), t.deployment("kept", 3));
    let (plain, keeping) = (t.policy("place", &[&web]), t.policy("kept", &[&kept]).set("on-delete", "Keep"));
    t.ship(&web, &plain).await?;
    t.ship(&kept, &keeping).await?;
    t.step(WITHDRAW_BY_DEFAULT).await?;
    t.delete(&[&plain, &keeping]).await?;
    t.sees(M1, &web, "3 gone").await
}

async fn a_bad_default_removes_nothing(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    let policy = t.policy("place", &[&web]);
    t.ship(&web, &policy).await?;
    t.step(BAD_DEFAULT).await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.linger(PAST_HANDOVER - 2).await
}
