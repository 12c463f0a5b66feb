//! The edits of one override rule, in Karmada's order. `fieldOverrider` is not modelled, and fails the render.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{kit::Json, manager::kinds};

pub fn apply(object: &mut Value, overriders: &Value) -> Result<()> {
    ensure!(overriders["fieldOverrider"].is_null(), "the stand-in has no fieldOverrider");
    for overrider in overriders["imageOverrider"].items() {
        override_images(object, overrider)?;
    }
    for (list, field) in [("commandOverrider", "command"), ("argsOverrider", "args")] {
        overriders[list].items().iter().for_each(|overrider| override_words(object, field, overrider));
    }
    for (list, map) in [("labelsOverrider", "labels"), ("annotationsOverrider", "annotations")] {
        overriders[list].items().iter().for_each(|overrider| override_keys(object, map, overrider));
    }
    let operation = |it: &Value| json!({"op": it["operator"], "path": it["path"], "value": it["value"]});
    let patch: json_patch::Patch =
        serde_json::from_value(overriders["plaintext"].items().iter().map(operation).collect())?;
    Ok(json_patch::patch(object, &patch)?)
}

fn containers(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    let list = kinds::pod_spec_path(object.kind()).and_then(|pod| object.pointer_mut(&format!("{pod}/containers")));
    list.and_then(Value::as_array_mut).into_iter().flatten()
}

fn override_images(object: &mut Value, overrider: &Value) -> Result<()> {
    let images = match overrider["predicate"]["path"].text() {
        "" => containers(object).filter_map(|container| container.get_mut("image")).collect(),
        path => vec![object.pointer_mut(path).with_context(|| format!("no image at {path}"))?],
    };
    for image in images {
        *image = overridden_image(image.text(), overrider).into();
    }
    Ok(())
}

fn overridden_image(image: &str, overrider: &Value) -> String {
    let (registry, rest) = match image.split_once('/') {
        Some((host, rest)) if host.contains(['.', ':']) || host == "localhost" => (host, rest),
        _ => ("", image),
    };
    let (repository, tag) = rest.split_once(['@', ':']).unwrap_or((rest, ""));
    let part = |component: &str, old: &str| match overrider["operator"].text() {
        _ if overrider["component"] != component => old.to_owned(),
        "add" => format!("{old}{}", overrider["value"].text()),
        "replace" => overrider["value"].text().to_owned(),
        _ => String::new(),
    };
    let (registry, repository, tag) = (part("Registry", registry), part("Repository", repository), part("Tag", tag));
    let slash = if registry.is_empty() { "" } else { "/" };
    let mark = match tag.as_str() {
        "" => "",
        digest if digest.starts_with("sha256:") => "@",
        _ => ":",
    };
    format!("{registry}{slash}{repository}{mark}{tag}")
}

fn override_words(object: &mut Value, field: &str, overrider: &Value) {
    for container in containers(object).filter(|container| container["name"] == overrider["containerName"]) {
        let (mut words, given) = (container[field].items().to_vec(), overrider["value"].items());
        match overrider["operator"].text() {
            "add" => words.extend_from_slice(given),
            _ => words.retain(|word| !given.contains(word)),
        }
        container.put(&[field], words);
    }
}

fn override_keys(object: &mut Value, map: &str, overrider: &Value) {
    for (key, value) in overrider["value"].entries() {
        match overrider["operator"].text() {
            "remove" => object.unset(&["metadata", map, key]),
            "replace" if object["metadata"][map][key].is_null() => {}
            _ => object.put(&["metadata", map, key], value.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_override_changes_one_component() {
        for (image, component, operator, value, expected) in [
            ("library/nginx:1", "Registry", "replace", "mirror.test", "mirror.test/library/nginx:1"),
            ("hub.test:5000/nginx", "Registry", "remove", "", "nginx"),
            ("hub.test:5000/nginx:1", "Tag", "add", "-slim", "hub.test:5000/nginx:1-slim"),
            ("nginx@sha256:00", "Repository", "replace", "caddy", "caddy@sha256:00"),
        ] {
            let overrider = json!({"component": component, "operator": operator, "value": value});
            assert_eq!(overridden_image(image, &overrider), expected);
        }
    }

    #[test]
    fn replacing_a_missing_field_fails_the_render() {
        let overriders = json!({"plaintext": [{"path": "/spec/absent", "operator": "replace", "value": 1}]});
        assert!(apply(&mut json!({"spec": {}}), &overriders).is_err());
    }
}
