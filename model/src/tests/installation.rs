use serde_json::{Value, json};

use crate::commands::installation::{Arrival, arrival, is_meant};
use crate::names::{INSTALLATION, UNINSTALLED};
use crate::objects::RawMeta;

fn meta(fields: Value) -> RawMeta {
    serde_json::from_value(fields).unwrap()
}

#[test]
fn an_uninstall_stands_against_its_own_servers_alone() {
    let (running, ended) = (json!({INSTALLATION: "a"}), json!({INSTALLATION: "a", UNINSTALLED: "then"}));
    for (case, annotations, own, expected) in [
        ("the first server", json!({}), Some("a"), Arrival::Installs),
        ("the next one", running.clone(), Some("a"), Arrival::Joins),
        ("one of a new release, after --no-hooks", running.clone(), Some("b"), Arrival::Installs),
        ("one started by hand leaves the name", running, None, Arrival::Joins),
        ("a Pod that starts during the uninstall", ended.clone(), Some("a"), Arrival::StandsBy),
        ("the next install", ended.clone(), Some("b"), Arrival::Installs),
        ("a start by hand", ended, None, Arrival::Installs),
        ("an install after release 0.1.0 was uninstalled", json!({UNINSTALLED: "then"}), Some("a"), Arrival::Installs),
    ] {
        assert_eq!(arrival(&meta(json!({"annotations": annotations})), own), expected, "{case}");
    }
}

#[test]
fn a_job_uninstalls_only_the_release_that_it_was_made_for() {
    let made = |second: u8| Some(meta(json!({"creationTimestamp": format!("2030-01-01T00:00:0{second}Z")})));
    let deleted = made(2).map(|it| RawMeta { deletion_timestamp: it.creation_timestamp, ..it });
    for (case, job, account, expected) in [
        ("its own release", made(2), made(1), true),
        ("installed in the same second", made(1), made(1), true),
        ("the next release", made(1), made(2), false),
        ("no release", made(2), None, false),
        ("a Job that is gone", None, made(1), false),
        ("a Job that someone is deleting", deleted, made(1), false),
    ] {
        assert_eq!(is_meant(job.as_ref(), account.as_ref()), expected, "{case}");
    }
}
