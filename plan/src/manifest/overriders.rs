//! Applies one rule's overriders to a copy, in Karmada's order.
//!
//! An error names the overrider and its path, and never a value, since the copy may be a Secret.

use serde_json::{Value, json};

use super::image;
use moorline_model::manifest::{items, text};

const KNOWN: [&str; 7] = [
    "imageOverrider",
    "commandOverrider",
    "argsOverrider",
    "labelsOverrider",
    "annotationsOverrider",
    "fieldOverrider",
    "plaintext",
];

pub(crate) fn unknown(overriders: &Value) -> Option<&String> {
    overriders.as_object()?.keys().find(|it| !KNOWN.contains(&it.as_str()))
}

pub(crate) fn apply(copy: &mut Value, overriders: &Value) -> Result<(), String> {
    if let Some(name) = unknown(overriders) {
        return Err(format!("Moorline does not know the overrider {name}"));
    }
    for kind in KNOWN {
        for it in items(&overriders[kind]) {
            match kind {
                "imageOverrider" => images(copy, it),
                "commandOverrider" => words(copy, "command", it),
                "argsOverrider" => words(copy, "args", it),
                "labelsOverrider" => marks(copy, "labels", it),
                "annotationsOverrider" => marks(copy, "annotations", it),
                "fieldOverrider" => embedded(copy, it),
                _ => patch(copy, it, "path"),
            }
            .map_err(|why| format!("its {kind} {why}"))?;
        }
    }
    Ok(())
}

fn patch(document: &mut Value, operation: &Value, path: &str) -> Result<(), String> {
    let (verb, path) = (text(&operation["operator"]), text(&operation[path]));
    let parsed = serde_json::from_value(
        json!({"op": verb, "path": from_the_front(document, verb, path), "value": operation["value"]}),
    )
    .ok()
    .filter(|_| path.starts_with('/'));
    let done = parsed.and_then(|operation| json_patch::patch(document, &[operation]).ok());
    done.ok_or_else(|| format!("cannot {verb} {path}"))
}

/// Karmada's patch library counts a negative index from the end of its list, and for an `add` from one past that.
fn from_the_front(document: &Value, verb: &str, path: &str) -> String {
    let count = path.matches('/').count();
    path.split('/').skip(1).enumerate().fold(String::new(), |above, (place, part)| {
        let length = document.pointer(&above).and_then(Value::as_array).map(Vec::len);
        let back = part.strip_prefix('-').and_then(|it| it.parse::<usize>().ok());
        let end = usize::from(verb == "add" && place + 1 == count);
        let index = length.zip(back).and_then(|(length, back)| (length + end).checked_sub(back));
        format!("{above}/{}", index.map_or(part.into(), |it| it.to_string()))
    })
}

/// Karmada goes by the kind's name alone, and leaves CronJobs and init containers out.
fn containers(copy: &mut Value) -> impl Iterator<Item = &mut Value> {
    let list = match text(&copy["kind"]) {
        "Pod" => copy.pointer_mut("/spec/containers"),
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "Job" => {
            copy.pointer_mut("/spec/template/spec/containers")
        }
        _ => None,
    };
    list.and_then(Value::as_array_mut).into_iter().flatten().filter(|it| it.is_object())
}

fn images(copy: &mut Value, it: &Value) -> Result<(), String> {
    let edit = |image: &mut Value| {
        let edited = image::overridden(text(image), text(&it["component"]), text(&it["operator"]), text(&it["value"]));
        *image = edited.ok_or("meets an image reference that does not parse")?.into();
        Ok(())
    };
    match it["predicate"]["path"].as_str() {
        Some(path) => edit(copy.pointer_mut(path).ok_or_else(|| format!("finds no image at {path}"))?),
        None => containers(copy).try_for_each(|container| edit(&mut container["image"])),
    }
}

fn words(copy: &mut Value, field: &str, it: &Value) -> Result<(), String> {
    for container in containers(copy).filter(|container| container["name"] == it["containerName"]) {
        let (mut words, given) = (items(&container[field]).to_vec(), items(&it["value"]));
        match text(&it["operator"]) {
            "add" => words.extend_from_slice(given),
            "remove" => words.retain(|word| !given.contains(word)),
            _ => {}
        }
        // The member stores an empty list as none.
        container[field] = if words.is_empty() { Value::Null } else { words.into() };
    }
    Ok(())
}

fn marks(copy: &mut Value, field: &str, it: &Value) -> Result<(), String> {
    let metadata = copy.get_mut("metadata").and_then(Value::as_object_mut).ok_or("finds no metadata")?;
    let mut map = metadata.get(field).and_then(Value::as_object).cloned().unwrap_or_default();
    for (key, value) in it["value"].as_object().into_iter().flatten() {
        match text(&it["operator"]) {
            "remove" => _ = map.remove(key),
            "replace" if !map.contains_key(key) => {}
            _ => _ = map.insert(key.clone(), value.clone()),
        }
    }
    if !map.is_empty() || metadata.contains_key(field) {
        metadata.insert(field.into(), map.into());
    }
    Ok(())
}

/// Edits a JSON or YAML document that is held in a string. The result means what Karmada's does, in another layout.
fn embedded(copy: &mut Value, it: &Value) -> Result<(), String> {
    let path = text(&it["fieldPath"]);
    let field = copy.pointer_mut(path).filter(|it| it.is_string()).ok_or_else(|| format!("finds no text at {path}"))?;
    let is_yaml = !items(&it["yaml"]).is_empty();
    let (parsed, operations) = match items(&it["json"]) {
        _ if is_yaml => (serde_saphyr::from_str(text(field)).ok(), items(&it["yaml"])),
        [] => {
            *field = "".into();
            return Ok(());
        }
        operations => (serde_json::from_str(text(field)).ok(), operations),
    };
    let mut document: Value = parsed.ok_or_else(|| format!("cannot parse the text at {path}"))?;
    operations
        .iter()
        .try_for_each(|it| patch(&mut document, it, "subPath"))
        .map_err(|why| format!("{why} in {path}"))?;
    let written = if is_yaml { serde_saphyr::to_string(&document).ok() } else { Some(document.to_string()) };
    *field = written.ok_or_else(|| format!("cannot write the text at {path}"))?.into();
    Ok(())
}
