//! What counts as an edit of a manifest, and how one is taken back.

use std::collections::BTreeSet;

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::manifest::items;
use crate::names::LAST_APPLIED;
use crate::objects::records::Record;
use crate::text;

pub(super) const KARMADAS: &str = "karmada.io/";
/// A Work has two such records, and 256 KiB for all its annotations.
const LONGEST_UNDO: usize = 100 << 10;
const LONGEST_COMPARED: usize = 1 << 10;

/// The manifest without its replica count, and without the marks that change with every write of the template.
pub(super) fn bare(manifest: &Value) -> Value {
    let mut bare = manifest.clone();
    bare.as_object_mut().map(|it| it.remove("status"));
    bare.get_mut("spec").and_then(Value::as_object_mut).map(|it| it.remove("replicas"));
    for pointer in ["/metadata/labels", "/metadata/annotations"] {
        let marks = bare.pointer_mut(pointer).and_then(Value::as_object_mut);
        marks.into_iter().for_each(|it| it.retain(|key, _| !key.contains(KARMADAS) && key != LAST_APPLIED));
    }
    bare
}

/// The name is stored on the binding too. So it is salted with the Work's UID, or it would let that binding's readers
/// test guesses at a Secret.
pub(super) fn name(manifest: &Value, work_uid: &str) -> String {
    let hash = digest(&SHA256, format!("{work_uid}{}", bare(manifest)).as_bytes());
    hash.as_ref().iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Undo {
    changes: Vec<Change>,
}

/// Null is a field that is absent.
#[derive(Debug, Serialize, Deserialize)]
struct Change {
    path: Vec<String>,
    /// Left out if it is long.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    from: Vec<Value>,
    from_digest: u32,
    to: Value,
}

impl Record for Undo {
    const ANNOTATION: &'static str = crate::objects::staging::UNDO_TRIAL;
}

impl Undo {
    /// The record that leads from `edited` to `proven`. `None` if that is too large to keep.
    pub(super) fn between(edited: &Value, proven: &Value) -> Option<String> {
        let mut undo = Self::default();
        undo.walk(&[], &bare(edited), &bare(proven));
        Some(undo.encode()).filter(|text| text.len() <= LONGEST_UNDO)
    }

    fn walk(&mut self, path: &[String], from: &Value, to: &Value) {
        let child = |name: String| [path, &[name]].concat();
        match (from, to) {
            _ if from == to => {}
            (Value::Object(one), Value::Object(other)) => {
                for key in one.keys().chain(other.keys()).collect::<BTreeSet<_>>() {
                    self.walk(&child(key.clone()), &from[key], &to[key]);
                }
            }
            (Value::Array(one), Value::Array(other)) if one.len() == other.len() => {
                for (index, (from, to)) in one.iter().zip(other).enumerate() {
                    self.walk(&child(index.to_string()), from, to);
                }
            }
            _ => {
                let text = from.to_string();
                let (from, from_digest) = ((text.len() <= LONGEST_COMPARED).then(|| from.clone()), text::digest(&text));
                self.changes.push(Change {
                    path: path.into(),
                    from: from.into_iter().collect(),
                    from_digest,
                    to: to.clone(),
                });
            }
        }
    }

    /// `manifest` may be another cluster's. A value that an override has set there stays, a list keeps what an override has
    /// added, and an image that only comes from another registry gets its old tag. Also says whether every change found its place.
    pub(super) fn apply(&self, manifest: &Value) -> (Value, bool) {
        let (mut manifest, mut is_whole) = (manifest.clone(), true);
        for Change { path, from, from_digest, to } in &self.changes {
            let Some((last, parents)) = path.split_last() else { continue };
            let Some(parent) = parents.iter().try_fold(&mut manifest, |at, name| member(at, name)) else {
                is_whole = false;
                continue;
            };
            let found = member(parent, last).map(|it| it.clone()).unwrap_or_default();
            let value = match from.first() {
                _ if text::digest(&found.to_string()) == *from_digest => Some(to.clone()),
                Some(Value::Array(added)) if found.is_array() => {
                    let (had, found) = (items(to), items(&found));
                    let own = found.iter().filter(|it| !added.contains(it) && !had.contains(it));
                    Some(had.iter().chain(own).cloned().collect())
                }
                from => from.filter(|_| last == "image").and_then(|from| with_old_end(&found, from, to)),
            };
            is_whole &= value.is_some() || !(found.is_array() || found.is_object());
            match (value, parent) {
                (Some(Value::Null), Value::Object(fields)) => _ = fields.remove(last),
                (Some(value), Value::Object(fields)) => _ = fields.insert(last.clone(), value),
                (Some(value), parent) => member(parent, last).into_iter().for_each(|it| *it = value.clone()),
                (None, _) => {}
            }
        }
        (manifest, is_whole)
    }
}

fn member<'a>(of: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    if of.is_array() { of.get_mut(name.parse::<usize>().ok()?) } else { of.get_mut(name) }
}

fn with_old_end(found: &Value, from: &Value, to: &Value) -> Option<Value> {
    let (found, from, to) = (found.as_str()?, from.as_str()?, to.as_str()?);
    let shared = from.bytes().zip(to.bytes()).take_while(|(a, b)| a == b).count();
    let cut = from.as_bytes()[..shared].iter().rposition(|byte| b"/:@".contains(byte))?;
    Some(format!("{}{}", found.strip_suffix(&from[cut..])?, &to[cut..]).into())
}
