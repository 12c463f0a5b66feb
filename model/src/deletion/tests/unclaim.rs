//! Claims that Karmada leaves behind are taken off before anything is removed.

use crate::tests::fixtures::*;

#[test]
fn a_stale_claim_goes_first() {
    let unmatched = json!({"cause": "Unmatched", "action": "Keep"});
    let relabelled = || ordinary().relabelled().loss(unmatched.clone());
    let cluster_wide = Scene::of("v1", "Thing", "").relabelled().loss(unmatched.clone());
    let waiting = "Waiting: *; its claim must go first. If this lasts, let Moorline patch this kind *";
    let from_template: &[&str] = &["patch template web: -claim", "confirm policy place", waiting];
    let deleted = || ordinary().policy_deleted().lost("Keep").claimed_by("place");
    decides(&[
        ("from the template", relabelled(), from_template),
        ("from a cluster-wide template", cluster_wide, from_template),
        ("then from the binding", relabelled().claim("template web", None), &["patch binding web: -claim", "confirm 1 policies, template web, policy place", waiting]),
        ("a deleted policy's claim, from the binding only", deleted(), &["patch binding web: -claim", "confirm 1 policies, template web, policy place", waiting]),
        ("a claim of a policy that is gone", deleted().without("policy place"), &["patch binding web: -claim", "confirm 0 policies, template web", waiting]),
        ("not the claim of an unknown other policy", lost("Keep").another_policy("next").claimed_by("next").without("policy next"), &["Kept: *"]),
        ("not in Observe mode", relabelled().observing(), &["Kept: *"]),
        ("a template that cannot be patched holds up no other step", relabelled().held("passing", "m3").holding(&[("m3", 2)]), &["patch binding web: -holds -requiredBy", waiting]),
    ]);
}
