//! What an apply leaves in place although the file lacks it: labels and annotations that were added by hand.

use std::collections::BTreeSet;

use moorline_karmada::watch::Pages;
use moorline_model::World;
use moorline_model::objects::{Key, Kind, Target, Workload};
use serde_json::Value;

use crate::manifests::Manifest;
use crate::session::Session;

/// The live metadata of the propagated templates that the manifests may mean, by one paged list for each kind.
pub async fn templates(
    session: &Session,
    world: &World,
    manifests: &[Manifest],
) -> anyhow::Result<Vec<(Target, Value)>> {
    fn text(value: &Value) -> &str {
        value.as_str().unwrap_or_default()
    }
    let objects = || manifests.iter().map(|it| &it.object);
    let kinds: BTreeSet<Kind> = objects().map(|it| Kind::new(text(&it["apiVersion"]), text(&it["kind"]))).collect();
    let names: BTreeSet<&str> = objects().map(|it| text(&it["metadata"]["name"])).collect();
    let readable: BTreeSet<&Kind> = world.templates().map(|(kind, _)| kind).collect();
    let mut found = Vec::new();
    for kind in kinds.iter().filter(|kind| readable.contains(kind)) {
        let mut pages = Pages::new(session.client(), session.actor.discovery.templates(kind).await?);
        while let Some(page) = pages.next().await? {
            for object in page {
                let meta = serde_json::from_str::<Value>(object.get())?["metadata"].take();
                let key = Key::new(text(&meta["namespace"]), text(&meta["name"]));
                if names.contains(&*key.name) {
                    found.push((Target::Template(Workload { kind: kind.clone(), key }), meta));
                }
            }
        }
    }
    Ok(found)
}

/// Adds to `object` what no earlier apply set. An object that was never applied may be Helm's, which removes what its
/// chart drops, so its file counts as whole.
pub fn carry_over(live: Option<&Value>, object: &mut Value) {
    let Some(meta) = live else { return };
    let last = meta["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].as_str().unwrap_or_default();
    let last: Value = serde_json::from_str(last).unwrap_or_default();
    let managers = meta["managedFields"].as_array().into_iter().flatten();
    let applies: Vec<&Value> =
        managers.filter(|it| it["operation"] == "Apply").map(|it| &it["fieldsV1"]["f:metadata"]).collect();
    for field in ["labels", "annotations"].into_iter().filter(|_| !last.is_null() || !applies.is_empty()) {
        for (key, value) in meta[field].as_object().into_iter().flatten() {
            let was_applied = last["metadata"][field].get(key).is_some()
                || applies.iter().any(|it| it[format!("f:{field}")].get(format!("f:{key}")).is_some());
            if !was_applied && object["metadata"][field].get(key).is_none() {
                object["metadata"][field][key] = value.clone();
            }
        }
    }
}
