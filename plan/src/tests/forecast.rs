//! What admission says to the change that follows `then()`. `plan` asks the same functions as the webhook.

use super::fixtures::admission::tally;
use super::fixtures::*;
use crate::forecast::forecast;

fn verdicts(scene: &Scene) -> Vec<String> {
    let said = scene.previewed(|preview| forecast(preview, &preview.outcomes()));
    said.refusals.iter().map(|it| format!("refused: {it}")).chain(said.warnings).collect()
}

#[test]
fn bad_settings_and_edits_of_what_is_going_are_refused() {
    let mistyped = |scene: Scene| scene.annotated("policy place", "on-delete", "Withdrw");
    let contradicting = |scene: Scene| scene.setting("on-unmatch", "Withdraw").policy("spec.preserveResourcesOnDeletion", true);
    let edited = |scene: Scene| scene.then().policy("spec.priority", 1);
    check(verdicts, &[
        ("an ordinary edit", edited(ordinary()), &[]),
        ("a bad value", mistyped(ordinary().then()), &["refused: PropagationPolicy team/place: moorline.dev/on-delete is \"Withdrw\", *did you mean Withdraw?"]),
        ("one that was there before", edited(mistyped(ordinary())), &[]),
        ("on an override", ordinary().then().overriding("tweak").annotated("override tweak", "settle", "5"), &["refused: OverridePolicy team/tweak: *did you mean 5s?"]),
        ("in Observe mode", mistyped(ordinary().observing().then()), &["this would be refused: PropagationPolicy team/place: *", "mode is Observe, *"]),
        ("Withdraw of what is preserved", contradicting(ordinary().then()), &["refused: *on-unmatch is Withdraw, which contradicts *"]),
        ("which was so before", edited(contradicting(ordinary())), &[]),
        ("a policy that is going", edited(ordinary().policy_deleted()), &["refused: PropagationPolicy team/place: it is being deleted, *"]),
        ("an override that is going comes back", ordinary().override_deleted().then().overriding("tweak"), &[]),
        ("a last copy that a purge deletes", ordinary().setting("keep-last-copy", "true").then().policy("spec.failover.cluster.purgeMode", "Directly"), &["PropagationPolicy team/place: keep-last-copy cannot keep * purgeMode"]),
        ("that purge alone", ordinary().then().policy("spec.failover.application.purgeMode", "Immediately"), &[]),
        ("another scheduler", divided().then().policy("spec.schedulerName", "other"), &["*: rebalance and failback do nothing under another schedulerName"]),
        ("workload affinity", in_backup().setting("failback", "Auto").then().policy("spec.placement.workloadAffinity", json!({})), &["* that has workloadAffinity"]),
        ("in a namespace that is going", mistyped(ordinary().policy_deleted().namespace_deleted().then()), &[]),
    ]);
}

#[test]
fn guard_rails_refuse_deletes_and_edits() {
    let limited = |limit| ordinary().setting("on-delete", "Withdraw").setting("on-unmatch", "Withdraw").setting("max-withdraw", limit);
    let denying = || ordinary().overriding("tweak").annotated("override tweak", "ordering", "Deny");
    let too_many: &[&str] = &["refused: this would withdraw 1 workload of PropagationPolicy team/place, and moorline.dev/max-withdraw is 0; *"];
    check(verdicts, &[
        ("past max-withdraw", limited("0").then().without("policy place"), too_many),
        ("exactly at it", limited("1").then().without("policy place"), &[]),
        ("dependencies do not count", limited("1").dependency("Secret", "token").then().without("policy place"), &[]),
        ("a narrowed selector", limited("0").then().policy("spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Secret"}])), too_many),
        ("a relabelling is not reviewed", limited("0").then().relabelled(), &[]),
        ("an override in use under Deny", denying().then().without("override tweak"), &["refused: OverridePolicy team/tweak is in use, * delete these first: PropagationPolicy team/place"]),
        ("with its policy", denying().then().without("override tweak").without("policy place"), &[]),
        ("whose workload is going", denying().deleted("binding web", 0).then().without("override tweak"), &[]),
        ("whose template is gone", denying().without("template web").then().without("override tweak"), &[]),
        ("one that a Namespace uses", namespaces().annotated("override tweak", "ordering", "Deny").then().without("override tweak"), &["refused: * delete these first: Namespace web"]),
        ("deleted before", denying().deleted("override tweak", -1).then().without("override tweak"), &[]),
        ("under Hold", denying().annotated("override tweak", "ordering", "Hold").then().without("override tweak"), &[]),
    ]);
}

fn namespaces() -> Scene {
    Scene::of("v1", "Namespace", "").without("binding web").overriding("tweak")
}

#[test]
fn what_a_count_does_not_say_gets_a_warning_of_its_own() {
    let cautions = |scene: &Scene| {
        let mut sum = tally::Tally::default();
        sum.add(&scene.previewed(|preview| preview.outcomes()));
        sum.cautions().collect()
    };
    let deleted = |scene: Scene, action| scene.setting("on-delete", action).then().without("policy place");
    check(cautions, &[
        ("an unknown kind is withdrawn", deleted(Scene::of("a.test/v1", "Gadget", "team"), "Withdraw"), &["a Gadget stays in each member where it owns volume claims, or where Moorline cannot look"]),
        ("it is kept", deleted(Scene::of("a.test/v1", "Gadget", "team"), "Keep"), &[]),
        ("a known kind", deleted(ordinary(), "Withdraw"), &[]),
        ("a Namespace reverts", namespaces().then().without("override tweak"), &["these Namespaces revert in the members, *: web"]),
    ]);
}

fn warning(scene: &Scene, partial: bool) -> Vec<String> {
    let (world, mut sum) = (scene.before().unwrap().world(), tally::Tally::default());
    sum.add(&scene.previewed(|preview| preview.outcomes()));
    sum.partial = partial;
    let (config, policy) = (&world.rules.config, world.rules.policy(&Key::new("team", "place")).unwrap());
    let said = match world.rules.overrides().next() {
        Some(it) => Some(sum.override_deleted(config, it, &tally::users(&world, it).map(Policy::to_string).collect())),
        None if scene.has("policy place") => sum.policy_edited(policy),
        None => Some(sum.policy_deleted(config, policy)),
    };
    said.into_iter().chain(sum.over_limit(config, policy)).collect()
}

#[test]
fn a_warning_sums_up_the_change() {
    let deleted = |scene: Scene| scene.then().without("policy place");
    let tweak = || ordinary().overriding("tweak");
    check(|scene| warning(scene, false), &[
        ("kept", deleted(ordinary().workload("api")), &["deleting PropagationPolicy team/place will keep 2 workloads (on-delete: Keep)"]),
        ("withdrawn", deleted(ordinary().setting("on-delete", "Withdraw")), &["* will withdraw 1 workload (on-delete: Withdraw, after a handover of 15s)"]),
        ("detached", deleted(ordinary().setting("on-delete", "Detach")), &["* will detach 1 workload (on-delete: Detach, after a handover of 15s)"]),
        ("nothing", deleted(ordinary().without("binding web")), &["* affects no workload (on-delete: Keep)"]),
        ("a harmless edit", ordinary().then().policy("spec.priority", 1), &[]),
        ("a narrowing edit", ordinary().then().policy("spec.resourceSelectors", json!([])), &["this edit of PropagationPolicy team/place will keep 1 workload (on-unmatch)"]),
        ("an override", tweak().then().without("override tweak"), &["deleting OverridePolicy team/tweak will revert 1 workload, unless * within 5s (settle)"]),
        ("under Hold", tweak().annotated("override tweak", "ordering", "Hold").then().without("override tweak"), &["* stays until these are deleted: PropagationPolicy team/place (ordering: Hold)"]),
        ("that nothing uses", tweak().annotated("override tweak", "ordering", "Hold").without("binding web").then().without("override tweak"), &["deleting * affects no workload"]),
    ]);
    check(|scene| warning(scene, true), &[
        ("a scan that was cut short", deleted(ordinary().setting("on-delete", "Withdraw").setting("max-withdraw", "0")), &["* 1 workload, of those checked so far (*", "this would withdraw at least 1 workload *"]),
        ("and found nothing", deleted(ordinary().without("binding web")), &["* affects none of the workloads checked so far (*"]),
    ]);
}

#[test]
fn an_override_that_came_too_late_is_told_so() {
    let shipped = |seconds| ordinary().overriding("tweak").binding("metadata.creationTimestamp", at(seconds));
    check(|scene| Vec::from_iter(tally::just_shipped(&scene.world(), &scene.view("override tweak"), now())), &[
        ("29 seconds ago", shipped(-29), &["Deployment team/web has only just shipped without this override; *"]),
        ("30 seconds ago", shipped(-30), &[]),
        ("it is still paused", shipped(-1).paused("NewPolicy"), &[]),
        ("it has no cluster yet", shipped(-1).scheduled(&[]), &[]),
        ("the override does not select it", shipped(-1).relabelled(), &[]),
    ]);
}
