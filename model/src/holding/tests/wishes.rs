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
