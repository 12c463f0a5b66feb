//! Holds a plan against the members' copies before and after its change.

use std::collections::{BTreeMap, BTreeSet};

use moorline_e2e::bed::object::Object;
use moorline_model::manifest::{items, text};
use moorline_plan::manifest::diff::differences;
use serde_json::{Value, json};

/// By namespace, kind, name and member.
pub type Copies = BTreeMap<[String; 4], Value>;

/// A copy without what Karmada and the member add.
pub fn copy(member: &str, object: &Object) -> ([String; 4], Value) {
    let own = |map: &str| {
        let entries = object["metadata"][map].as_object().into_iter().flatten();
        entries
            .filter(|(key, _)| !key.contains("karmada.io/"))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect::<Value>()
    };
    let bare = object.with(json!({"status": null, "metadata": null}));
    let place = [object.namespace(), object.kind(), object.name(), member].map(String::from);
    (place, bare.with(json!({"metadata": {"labels": own("labels"), "annotations": own("annotations")}})).0)
}

/// A plan gives the text that a `fieldOverrider` has edited in another layout.
fn meaning(path: &str, value: &Value) -> Value {
    let is_document = path.ends_with(".json") || path.ends_with(".yaml");
    Object::parse_all(text(value))
        .ok()
        .filter(|_| is_document)
        .and_then(|mut it| it.pop())
        .map_or_else(|| value.clone(), |it| it.0)
}

/// Each claim must hold. Where the plan has judged a workload, nothing else may have happened to it.
pub fn faults(namespace: &str, plan: &Object, before: &Copies, after: &Copies) -> Vec<String> {
    let place = |it: &Value, cluster: &Value| {
        [namespace, text(&it["workload"]["kind"]), text(&it["workload"]["name"]), text(cluster)].map(String::from)
    };
    let mut claimed = BTreeMap::<[String; 4], BTreeSet<String>>::new();
    let mut thinned = Vec::new();
    for change in plan.items("/changes") {
        if let Some(among) = change["among"].as_u64().filter(|_| change["action"] == "leave") {
            let gone =
                items(&change["clusters"]).iter().filter(|it| !after.contains_key(&place(change, it))).count() as u64;
            thinned.extend(
                (gone < among)
                    .then(|| format!("{}: planned to leave {among} clusters, and left {gone}", change["workload"])),
            );
            continue;
        }
        for cluster in items(&change["clusters"]) {
            claimed.entry(place(change, cluster)).or_default().extend(claims(change));
        }
    }
    let places = before.keys().chain(after.keys()).chain(claimed.keys()).filter(|it| it[0] == namespace);
    let fault = |at: &[String; 4]| {
        let (seen, claimed) =
            (happened(at[1] == "Secret", before.get(at), after.get(at)), claimed.get(at).cloned().unwrap_or_default());
        let is_judged = plan.items("/unjudged").iter().all(|it| place(it, &Value::Null)[..3] != at[..3]);
        let is_count_only = |it: &&String| it.starts_with("arrives with ");
        let is_missed = is_judged && seen.difference(&claimed).any(|it| !is_count_only(&it));
        (is_missed || !claimed.is_subset(&seen))
            .then(|| format!("{}: planned {claimed:?}, and found {seen:?}", at[1..].join(" ")))
    };
    places.collect::<BTreeSet<_>>().into_iter().filter_map(fault).chain(thinned).collect()
}

fn field(path: &str, before: &Value, after: &Value) -> Option<String> {
    let [before, after] = [before, after].map(|it| meaning(path, it));
    (before != after || before == "(hidden)").then(|| format!("{path}: {before} -> {after}"))
}

fn claims(change: &Value) -> Vec<String> {
    let counts = &change["replicas"];
    match text(&change["action"]) {
        "withdraw" | "leave" | "detach" => vec!["goes".into()],
        "arrive" => ["arrives".into()]
            .into_iter()
            .chain(counts["after"].as_i64().map(|it| format!("arrives with {it}")))
            .collect(),
        "rescale" => field("/spec/replicas", &counts["before"], &counts["after"]).into_iter().collect(),
        _ => items(&change["fields"])
            .iter()
            .filter_map(|it| field(text(&it["path"]), &it["before"], &it["after"]))
            .collect(),
    }
}

fn happened(is_secret: bool, before: Option<&Value>, after: Option<&Value>) -> BTreeSet<String> {
    let shown = |value: Value| if is_secret && !value.is_null() { "(hidden)".into() } else { value };
    match (before, after) {
        (None, None) => BTreeSet::new(),
        (Some(_), None) => ["goes".into()].into(),
        (None, Some(after)) => ["arrives".into(), format!("arrives with {}", after["spec"]["replicas"])].into(),
        (Some(before), Some(after)) => differences(before, after)
            .into_iter()
            .filter_map(|it| field(&it.path, &shown(it.before), &shown(it.after)))
            .collect(),
    }
}
