//! What `moorline doctor` says.

use moorline_model::answer::Report;

use super::fixtures::*;
use crate::views::doctor;

#[test]
fn doctor_names_what_has_waited_too_long() {
    let since = |state, seconds| Report::new(state, "").since(time(seconds));
    let cases = [
        ("11 minutes", since(State::Held, -660), false),
        ("longer", since(State::Held, -661), true),
        ("with an end ahead", since(State::Moving, -661).until(time(1)), false),
        ("with an end that has come", since(State::Moving, -661).until(now()), true),
        ("at rest", since(State::Kept, -661), false),
        ("frozen", Report::new(State::Frozen, ""), true),
    ];
    for (name, report, stuck) in cases {
        assert_eq!(doctor::is_stuck(&report, now()), stuck, "{name}");
    }
}

#[test]
fn doctor_notices_a_failover_that_does_not_come() {
    check(|scene| vec![doctor::has_not_failed_over(&scene.world(), &scene.in_focus()).to_string()], &[
        ("its cluster is down", in_backup().down("m2"), &["true"]),
        ("it is up", in_backup(), &["false"]),
        ("it is being evicted", in_backup().down("m2").evicting("m2"), &["false"]),
        ("one group", ordinary().down("m1"), &["false"]),
        ("failback is off", in_backup().down("m2").setting("failback", "Off"), &["false"]),
    ]);
}
