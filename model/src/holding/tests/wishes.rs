//! The write that a change of wishes comes to.

use crate::holding::for_parent;
use crate::objects::records::Why;
use crate::tests::fixtures::*;

#[test]
fn nothing_is_written_while_the_fields_are_as_wished() {
    let held = |order: &[(&str, i32)]| ordinary().record("holds", json!({"inherited": shares(&[("m2", 2), ("m3", 2)])})).holding(order);
    let write = |scene: &Scene| scene.lines(&Wishes::of(&scene.in_focus()).step().into());
    check(write, &[
        ("nothing is held", ordinary(), &[]),
        ("two clusters are", held(&[("m2", 2), ("m3", 2)]), &[]),
        ("in another order", held(&[("m3", 2), ("m2", 2)]), &[]),
        ("one is missing", held(&[("m2", 2)]), &["patch binding web: requiredBy=[{clusters:[m2:2 m3:2] *}]"]),
        ("one has another count", held(&[("m2", 2), ("m3", 1)]), &["patch binding web: requiredBy=[{clusters:[m2:2 m3:2] *}]"]),
        ("one is too many", held(&[("m1", 2), ("m2", 2), ("m3", 2)]), &["patch binding web: requiredBy=[{clusters:[m2:2 m3:2] *}]"]),
        ("which a damaged record may explain", held(&[("m1", 2), ("m2", 2), ("m3", 2)]).damaged("move"), &[]),
    ]);
}

#[test]
fn a_dependency_is_held_without_harm_to_a_record_that_cannot_be_read() {
    let token = || ordinary().dependency("Secret", "token");
    let write = |scene: &Scene| scene.lines(&for_parent(&scene.in_focus(), &scene.view("binding web"), Why::Parent, ["m1".into()]).into());
    let held: &[&str] = &["patch binding token: +holds(passing.web-deployment=[m1]) requiredBy=*"];
    check(write, &[
        ("all can be read", token(), held),
        ("its data record cannot", token().damaged("data"), held),
        ("nor can its holds", token().damaged("holds"), &[]),
    ]);
}

#[test]
fn observe_mode_drops_a_write_that_begins_to_hold() {
    // The wishes of the scene, for the binding as it was before.
    let write = |scene: &Scene| {
        let (before, after) = (scene.before().unwrap().in_focus(), scene.in_focus());
        let step = Wishes { binding: &before, ..Wishes::of(&after) }.step().expect("a change");
        vec![if Decision::from(step).under(&ordinary().observing().world().rules.config).step.is_some() { "made" } else { "dropped" }.into()]
    };
    let (made, dropped): (&[&str], &[&str]) = (&["made"], &["dropped"]);
    check(write, &[
        ("a pause begins", ordinary().then().paused("NewPolicy"), dropped),
        ("it goes on", ordinary().paused("NewPolicy").then().paused("DeletedOverride"), made),
        ("it ends", ordinary().paused("NewPolicy").then().no_record("pause"), made),
        ("a move begins", ordinary().then().guarded_to(&[("m2", 2)]), dropped),
        ("it goes on", rebalancing().then().phase("Undoing"), made),
        ("it ends", guarded().then().no_record("move"), made),
        ("data is held", ordinary().then().with_data("m1", "Itself", 2), dropped),
        ("its count changes", ordinary().with_data("m1", "Itself", 2).then().with_data("m1", "Itself", 3), made),
        ("an eviction is suppressed", ordinary().evicting("m1").then().suppressing("m1"), dropped),
        ("and let go", ordinary().suppressing("m1").then().no_record("course"), made),
    ]);
}
