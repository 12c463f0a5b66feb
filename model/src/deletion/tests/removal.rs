//! `Withdraw` and `Detach`, from the end of `handover` until the Works are gone.

use crate::tests::fixtures::*;

const EMPTY: &str = "patch binding web: -applied-placement -clusters loss(*removed=now*) -placement";
const EVIDENCE: &str = "confirm 0 policies, template web";
const WITHDRAWN: &[&str] = &[EMPTY, EVIDENCE, "event Withdrawn: PropagationPolicy team/place was deleted; withdrawn from m1"];
const DETACHED: &[&str] = &[EMPTY, EVIDENCE, "event Detached: *; detached in m1"];

fn detaching() -> Scene {
    lost("Detach").preserved().loss(json!({"preserving": true}))
}

#[test]
fn withdrawing_empties_the_binding_within_the_budget() {
    let after = |action, seconds| {
        let earlier = ordinary().workload("api").lost(action).loss(json!({"removed": at(seconds)}));
        earlier.without("policy place").focus("web").config("withdraw-budget", "1").lost("Withdraw")
    };
    let counted: &[&str] = &[EMPTY, EVIDENCE, "exclusive", "event Withdrawn: *"];
    decides(&[
        ("exactly at the end of handover", lost("Withdraw"), WITHDRAWN),
        ("every cluster is to be looked into", lost("Withdraw").running("m2", 2), &["patch * loss(removed=now unconfirmed.m1={} unconfirmed.m2={}) *", EVIDENCE, "event Withdrawn: *"]),
        ("but not after a detach", detaching(), &["patch * loss(detachedIn=[m1] removed=now) *", EVIDENCE, "event Detached: *"]),
        ("its course and evictions go too", lost("Withdraw").evicting("m2").course(json!({"failures": 1})), &["patch binding web: -applied-placement -clusters -course -gracefulEvictionTasks loss(removed=now*) -placement", EVIDENCE, "event Withdrawn: *"]),
        ("from no cluster", lost("Withdraw").placed(&[]).binding("spec.placement", Null), &["patch binding web: *loss(removed=now)", EVIDENCE, "event Withdrawn: * from no cluster"]),
        ("the budget is used up", after("Withdraw", -600), &["patch binding web: loss(budget=Exceeded)"]),
        ("an older withdrawal does not count", after("Withdraw", -601), counted),
        ("a detach does not count", after("Detach", -1), counted),
        ("released by hand", after("Withdraw", -1).loss(json!({"budget": "Released"})), counted),
        ("once exceeded, it waits even without a budget", lost("Withdraw").loss(json!({"budget": "Exceeded"})), &["OverBudget: *; withdraw-budget is used up*"]),
        ("a detach needs no budget", detaching().config("withdraw-budget", "0"), DETACHED),
    ]);
}

#[test]
fn detaching_preserves_every_work_first() {
    let flag: &[&str] = &["patch binding web: loss(due=+2s preserving=true) preserveResourcesOnDeletion=true"];
    let behind: &[&str] = &["Waiting: *; detaching waits for its Work in m1 to be applied, and not suspended"];
    let bare: &[&str] = &["Waiting: *; the Work for m1 does not show preserveResourcesOnDeletion yet"];
    decides(&[
        ("the flag is set", lost("Detach"), flag),
        ("a cluster is down", lost("Detach").down("m1"), &["Waiting: *; detaching waits for m1 to be ready"]),
        ("an eviction is under way", lost("Detach").evicting("m2"), &["Waiting: *; detaching waits for an eviction to end"]),
        ("a Work is not applied", lost("Detach").unapplied("m1"), behind),
        ("a Work is suspended", lost("Detach").work("m1", "spec.suspendDispatching", true), behind),
        ("a refused Work is not waited for", lost("Detach").refused("m1", "invalid"), flag),
        ("a Work lacks the flag", detaching().running("m1", 2), bare),
        ("a Work is missing", detaching().without("work web m1"), bare),
        ("every Work has the flag", detaching(), DETACHED),
    ]);
}

#[test]
fn dependencies_that_must_stay_are_held_first() {
    let token = |scene: Scene| scene.dependency("Secret", "token");
    let selected = |scene: Scene| scene.another_policy("own").set("policy own", "spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Secret"}]));
    let own = |cluster| selected(token(lost("Withdraw"))).marked_keep().claimed_by("own").scheduled(&[(cluster, 0)]).focus("web");
    let shared = |action| ordinary().workload("api").lost(action).without("policy place").focus("web").lost("Detach").preserved();
    let hold = "patch binding token: +holds(lasting.web-deployment=[m1]) requiredBy=[{clusters:[m1:2] name:web-deployment namespace:team} {clusters:[m1:0] name:token-* namespace:team}]";
    let unreadable: &[&str] = &["Waiting: *; its dependency Secret team/token cannot be read"];
    let bare: &[&str] = &["Waiting: *; the Works of its dependency Secret team/token do not show preserve*"];
    let needed: &[&str] = &["patch binding token: +holds(*", "event Kept: * cannot be detached while others use it"];
    decides(&[
        ("a Secret leaves with its parent", token(lost("Withdraw")).focus("web"), WITHDRAWN),
        ("one that is marked keep stays", token(lost("Withdraw")).marked_keep().focus("web"), &[hold, "event Kept: * is marked moorline.dev/keep*"]),
        ("it is held already", token(lost("Withdraw")).marked_keep().held("lasting", "m1").focus("web"), WITHDRAWN),
        ("another policy is about to claim it", selected(token(lost("Withdraw"))).focus("web"), &[hold, "event Kept: * because another policy selects it"]),
        ("its own policy has it in that cluster", own("m1"), &[EMPTY, "confirm 1 policies, template web", "event Withdrawn: *"]),
        ("its own policy has it elsewhere", own("m2"), &[hold, "event Kept: *"]),
        ("its template is gone", token(lost("Withdraw")).without("template token").focus("web"), WITHDRAWN),
        ("its binding is going", token(lost("Withdraw")).marked_keep().deleted("binding token", -1).focus("web"), WITHDRAWN),
        ("its template is unread", token(lost("Withdraw")).template_unread().focus("web"), unreadable),
        ("its record is damaged", token(lost("Withdraw")).damaged("holds").focus("web"), unreadable),
        ("it is detached along", token(detaching()).preserved().focus("web"), DETACHED),
        ("only its binding is preserved so far", token(detaching()).preserved().running("m1", 0).focus("web"), bare),
        ("only its Work is preserved", token(detaching()).work("m1", "spec.preserveResourcesOnDeletion", true).focus("web"), bare),
        ("it is suspended", token(detaching()).suspended().focus("web"), &[hold, "event Kept: * its suspended manifest*"]),
        ("a kept workload shares it", token(shared("Keep")).required_by(&["web", "api"]).focus("web"), needed),
        ("a workload that detaches too shares it", token(shared("Detach")).required_by(&["web", "api"]).focus("web"), bare),
        ("it has a placement of its own", token(detaching()).binding("spec.placement", json!({})).focus("web"), needed),
        ("it detaches by its own loss", token(detaching()).binding("spec.placement", json!({})).lost("Detach").focus("web"), bare),
    ]);
}

#[test]
fn an_emptied_binding_is_watched_until_its_works_are_gone() {
    let leaving = "Leaving: * was deleted; Karmada has yet to finish in m1 (since -10s)";
    let emptied = || lost("Withdraw").emptied();
    let with_token = || lost("Withdraw").dependency("Secret", "token").focus("web").emptied().without("work web m1");
    let sharing = |action| {
        let both = ordinary().workload("api").lost(action).dependency("Secret", "token").without("policy place");
        both.held("passing", "m1").focus("web").lost("Detach").preserved().loss(json!({"preserving": true})).emptied().without("work web m1")
    };
    let unflag: &[&str] = &["patch binding web: loss(-preserving) -preserveResourcesOnDeletion"];
    decides(&[
        ("a Work is left", emptied(), &[leaving]),
        ("its cluster is down", emptied().down("m1"), &["Leaving: * in m1 (not ready) (since -10s)"]),
        ("nothing is left", emptied().without("work web m1"), &[]),
        ("a late scheduling pass put clusters back", emptied().scheduled(&[("m1", 2)]), &["patch binding web: -applied-placement -clusters*", EVIDENCE]),
        ("a dependency has not heard yet", with_token().loss(json!({"removed": at(-4)})), &["Leaving: *", "wake +1s"]),
        ("and never will, since Karmada was down", with_token(), &["patch binding token: requiredBy=[{name:web-deployment namespace:team}]", leaving]),
        ("Karmada still is", with_token().running("m1", 2), &[leaving]),
        ("a dependency's Work is left", with_token().set("binding token", "spec.requiredBy", json!([{"namespace": "team", "name": "web-deployment"}])), &[leaving]),
        ("a cluster that has come back since is hurried", emptied().deleted("work web m1", -9).ready_since("m1", -10), &["patch work web m1: retried=now suspendDispatching=true", leaving]),
        ("one that was up all along is not", emptied().deleted("work web m1", -9).ready_since("m1", -11), &[leaving]),
        ("the preserve flag goes at the end", detaching().emptied().without("work web m1"), unflag),
        ("but not while a dependency is shared with another detach", sharing("Detach"), &[]),
        ("a kept workload that shares it does not matter", sharing("Keep"), unflag),
    ]);
}

#[test]
fn max_withdraw_holds_the_excess() {
    let limited = |scene: Scene, edit| scene.lost("Withdraw").loss(json!({"limit": {"most": 1, "edit": edit}}));
    let after = |edit| limited(limited(ordinary().workload("api"), edit).loss(json!({"removed": at(-9999)})).focus("web"), 2).without("policy place");
    let goes: &[&str] = &["patch binding web: *removed=now*", EVIDENCE, "exclusive", "event Withdrawn: *"];
    decides(&[
        ("the first goes", limited(ordinary(), 0).without("policy place"), goes),
        ("the next waits", after(2), &["patch binding web: loss(budget=Exceeded)"]),
        ("and says why", after(2).loss(json!({"budget": "Exceeded"})), &["OverBudget: *; max-withdraw is used up, *"]),
        ("until it is released", after(2).loss(json!({"budget": "Released"})), goes),
        ("an earlier edit does not count", after(1), goes),
        ("nor does one that leaves no cluster", after(2).placed(&[]).binding("spec.placement", Null), &["patch binding web: *loss(-limit removed=now*", EVIDENCE, "event Withdrawn: *"]),
    ]);
    let policy = || ordinary().setting("on-delete", "Withdraw").setting("on-unmatch", "Withdraw").setting("max-withdraw", "3").policy("metadata.generation", 7);
    let limit = |scene: &Scene| vec![format!("{:?}", known_loss(&scene.world(), &scene.in_focus()).loss().unwrap().limit.map(|it| (it.most, it.edit)))];
    check(limit, &[
        ("a deletion is limited", policy().policy_deleted(), &["Some((3, 0))"]),
        ("so is an edit", policy().policy("spec.resourceSelectors", json!([])), &["Some((3, 7))"]),
        ("a relabelling is not", policy().relabelled(), &["None"]),
    ]);
}

#[test]
fn what_would_lose_data_or_never_finish_is_kept() {
    let retaining = |when_deleted| lost("Withdraw").manifest("m1", json!({"volumeClaimTemplates": [{}], "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted}}));
    decides(&[
        ("its claims go with it", retaining("Delete"), &["patch binding web: * +data(*ClaimsWhenDeleted) * requiredBy=[{clusters:[m1:2] *", "confirm *", "event DataKept: *"]),
        ("they stay", retaining("Retain"), WITHDRAWN),
        ("a detach with a suspended cluster", lost("Detach").suspended_in("m1"), &["patch binding web: loss(-due)", "Kept: * its suspended manifest *"]),
    ]);
}

#[test]
fn another_controllers_workload_is_left_alone() {
    let claimed_by = || ordinary().setting("on-delete", "Withdraw").template("metadata.labels", json!({names::CLAIMED_BY: "multiclusterservice"}));
    let foreign = || ordinary().unclaimed().no_record("stamp").foreign();
    decides(&[
        ("no policy is waited for", foreign(), &[]),
        ("what its last policy wanted is forgotten", claimed_by().policy_deleted(), &["patch binding web: -stamp"]),
        ("a withdrawal is called off", lost("Withdraw").foreign(), &["patch binding web: -loss -stamp"]),
        ("its pause ends", foreign().paused("DeletedOverride"), &["patch binding web: -pause -suspension.dispatching", "event Resumed: * Karmada dispatches it"]),
    ]);
    let held = foreign().override_deleted().annotated("override tweak", "ordering", "Hold");
    check(|scene| scene.decide("override tweak"), &[("it keeps an override under Hold", held, &["Held: * another controller places it, *"])]);
}
