//! The fields in which two copies of an object differ.

use std::collections::BTreeSet;

use serde_json::Value;

use moorline_model::manifest::child;
use moorline_model::names::LAST_APPLIED;

/// A value that is absent is null.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// A JSON pointer, as an override has them.
    pub path: String,
    pub before: Value,
    pub after: Value,
}

/// Leaves out what Karmada does not send to a member, and the marks that are only bookkeeping.
pub fn differences(before: &Value, after: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    walk("", before, after, &mut found);
    found.retain(|it| it.path != "/spec/ttlSecondsAfterFinished" || after["kind"] != "Job");
    found
}

fn counts(parent: &str, field: &str) -> bool {
    match parent {
        "" => field != "status",
        "/metadata" => ["labels", "annotations"].contains(&field),
        "/metadata/labels" | "/metadata/annotations" => {
            field != LAST_APPLIED && !field.contains("propagationpolicy.karmada.io/")
        }
        _ => true,
    }
}

fn walk(path: &str, before: &Value, after: &Value, found: &mut Vec<Difference>) {
    let is_map = |it: &Value| it.is_object() || it.is_null();
    let fields: BTreeSet<&String> =
        [before, after].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys()).collect();
    match (before, after) {
        _ if before == after => {}
        (Value::Array(before), Value::Array(after)) => {
            // An element that is put in or taken out does not make all that follow it differ.
            let same_end = before.iter().rev().zip(after.iter().rev()).take_while(|(a, b)| a == b).count();
            let [before, after] = [before, after].map(|it| &it[..it.len() - same_end]);
            for index in 0..before.len().max(after.len()) {
                let (path, [before, after]) = (format!("{path}/{index}"), [before, after].map(|it| it.get(index)));
                match before.zip(after) {
                    Some((before, after)) => walk(&path, before, after, found),
                    None => {
                        let [before, after] = [before, after].map(|it| it.cloned().unwrap_or_default());
                        found.push(Difference { path, before, after });
                    }
                }
            }
        }
        _ if is_map(before) && is_map(after) && (!fields.is_empty() || path.starts_with("/metadata")) => {
            for field in fields.into_iter().filter(|field| counts(path, field)) {
                walk(&child(path, field), &before[field], &after[field], found);
            }
        }
        _ => found.push(Difference { path: path.into(), before: before.clone(), after: after.clone() }),
    }
}
