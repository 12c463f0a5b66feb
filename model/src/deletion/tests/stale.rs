//! Karmada is made to retry the deletion of a Work that an outage left terminating.

use crate::tests::fixtures::*;

#[test]
fn it_is_touched_every_ten_seconds() {
    let old = || lost("Withdraw").emptied().ready_since("m1", -5).deleted("work web m1", -9);
    let retried = |seconds| old().work("m1", "metadata.annotations", json!({names::RETRIED: at(seconds)}));
    let (touch, leaving) = ("patch work web m1: retried=now suspendDispatching=true", "Leaving: *");
    let with_token = retried(-1).scheduled(&[]).dependency("Secret", "token").running("m1", 0).deleted("work token m1", -9).focus("web");
    decides(&[
        ("for the first time", old(), &[touch, leaving]),
        ("9 seconds after the last", retried(-9), &[leaving, "wake +1s"]),
        ("10 seconds after it", retried(-10), &[touch, leaving]),
        ("the field is turned back", old().work("m1", "spec.suspendDispatching", true), &["patch work web m1: retried=now suspendDispatching=false", leaving]),
        ("a dependency's Work has waited longer", with_token, &["patch work token m1: *", leaving]),
        ("not a Work that is not terminating", old().work("m1", "metadata.deletionTimestamp", Null), &[leaving]),
        ("not during an unjoin", old().deleted("cluster m1", -1), &[leaving]),
        ("not in Observe mode", old().observing(), &[leaving]),
    ]);
}
