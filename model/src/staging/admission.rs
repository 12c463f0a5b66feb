//! Keeps a new revision out of a marked Work until it is admitted, and gives a new cluster the proven one.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::revision::{self, KARMADAS, Undo, bare};
use crate::admission::cel;
use crate::answer::Edit;
use crate::manifest::references::references;
use crate::manifest::text;
use crate::names::{APPLIED_CLUSTER_OVERRIDES, APPLIED_OVERRIDES, EXECUTION_SPACE_PREFIX, LAST_APPLIED};
use crate::objects::records::Record;
use crate::objects::staging::{End, Mark, UNDO_OFFERED, UNDO_TRIAL};
use crate::objects::{Binding, Gate, Policy, Terms};
use crate::text::list;

const SUSPENDED: &str = "suspendDispatching";

/// The part of the `matchCondition` of the hook for gates that is about marks. While no edit is held, a scaling or a
/// render of the same revision calls no hook, so a failover does not need the webhook.
pub fn condition() -> String {
    let mark = cel::annotation("object", Mark::ANNOTATION);
    let says = |field: &str| format!("{mark}.contains('\"{field}\"')");
    let manifests = |it: &str| {
        format!("(has({it}.spec.workload) && has({it}.spec.workload.manifests) ? {it}.spec.workload.manifests : [])")
    };
    let agree = |a: &str, b: &str, except: &str| {
        format!("({a}.all(k, {except} || (k in {b} && {a}[k] == {b}[k])) && {b}.all(k, {except} || k in {a}))")
    };
    let marks = |map: &str| {
        let [a, b] = ["o", "n"].map(|it| format!("(has({it}.metadata.{map}) ? {it}.metadata.{map} : {{}})"));
        agree(&a, &b, &format!("k.contains('{KARMADAS}') || k == '{LAST_APPLIED}'"))
    };
    let is_same = [
        agree("o", "n", "k in ['metadata', 'spec', 'status']"),
        agree("o.metadata", "n.metadata", "k in ['labels', 'annotations']"),
        marks("labels"),
        marks("annotations"),
        format!(
            "(has(o.spec) && has(n.spec) && type(o.spec) == map && type(n.spec) == map ? {} : (has(o.spec) ? [o.spec] : []) == (has(n.spec) ? [n.spec] : []))",
            agree("o.spec", "n.spec", "k == 'replicas'")
        ),
    ];
    let (old, new) = (manifests("oldObject"), manifests("object"));
    let suspended = |it: &str| format!("(has({it}.spec.{SUSPENDED}) ? [{it}.spec.{SUSPENDED}] : [])");
    format!(
        "{mark} != '' && !has(object.metadata.deletionTimestamp) && size({new}) > 0 && ({} || {} || \
         ({} ? {old} != {new} || {} != {} : {old}.exists(o, {new}.exists(n, o != n && !({})))))",
        says("restores"),
        says("awaited"),
        says("offered"),
        suspended("oldObject"),
        suspended("object"),
        is_same.join(" && "),
    )
}

fn manifest(work: &Value) -> &Value {
    &work["spec"]["workload"]["manifests"][0]
}

fn annotation<'a>(work: &'a Value, key: &str) -> Option<&'a str> {
    work["metadata"]["annotations"][key].as_str()
}

/// Adds to `edit`, which has held the update to the terms of the Work's gate.
pub fn enforce(old: &Value, new: &Value, mut edit: Edit) -> Edit {
    let Some(stored) = annotation(new, Mark::ANNOTATION).filter(|_| manifest(new).is_object()) else { return edit };
    let mut gated = new.clone();
    json_patch::merge(&mut gated, &edit.0);
    let sent = manifest(&gated);
    let mut mark = Mark::decode(stored).unwrap_or_default();
    let undone =
        |key: &str, manifest: &Value| annotation(new, key).and_then(Undo::decode).unwrap_or_default().apply(manifest);
    let (mut kept, is_whole) =
        if manifest(old).is_null() { undone(UNDO_OFFERED, sent) } else { (manifest(old).clone(), true) };
    mark.late |= !is_whole;
    let proven = if mark.trial.is_some() { undone(UNDO_TRIAL, &kept).0 } else { kept.clone() };
    let is_render = manifest(old) != sent || old["spec"][SUSPENDED] != new["spec"][SUSPENDED];
    if mark.restores && mark.trial.is_some() {
        if mark.offered.is_none() {
            edit = edit.annotate(UNDO_OFFERED, annotation(new, UNDO_TRIAL));
        }
        (mark, kept) =
            (Mark { offered: mark.offered.or(mark.trial), restored: true, ..Mark::default() }, proven.clone());
        edit = edit.annotate(UNDO_TRIAL, None);
    }
    if is_render {
        let (name, undo) = (revision::name(sent, text(&new["metadata"]["uid"])), Undo::between(sent, &proven));
        if bare(sent) == bare(&kept) {
            (mark.offered, mark.admits, kept) = (None, None, sent.clone());
            edit = edit.annotate(UNDO_OFFERED, None);
        } else if mark.admits.as_ref() == Some(&name) {
            let generation = old["status"]["manifestStatuses"][0]["status"]["generation"].as_i64();
            let irreversible = mark.irreversible || undo.is_none();
            mark = Mark {
                trial: Some(name),
                after: generation.filter(|_| bare(sent)["spec"] != bare(&kept)["spec"]),
                needs: references(&proven).into_iter().map(|(kind, name)| (kind.into(), name.into())).collect(),
                irreversible,
                ..Mark::default()
            };
            (edit, kept) = (edit.annotate(UNDO_TRIAL, undo.as_deref()).annotate(UNDO_OFFERED, None), sent.clone());
        } else {
            (mark.offered, edit) = (Some(name), edit.annotate(UNDO_OFFERED, undo.as_deref()));
            if let Some((count, wanted)) = kept.pointer_mut("/spec/replicas").zip(sent.pointer("/spec/replicas")) {
                count.clone_from(wanted);
            }
        }
    }
    // Karmada writes nothing if it renders what the Work has, so it would never say that an edit is reverted. It always
    // sets this field, whose absence means the same.
    if mark.offered.is_some() && gated["spec"][SUSPENDED] == false {
        edit = edit.spec(SUSPENDED, Value::Null);
    }
    edit.set(&["spec", "workload", "manifests"], [kept]).record(&Mark {
        restores: false,
        awaited: false,
        made: None,
        ..mark
    })
}

/// The Work to make ahead of Karmada in a cluster that a staged binding is about to gain. It is empty, so the first render
/// is an update, which the mark is there to meet. `others` are the binding's Works.
pub fn placeholder(binding: &Binding, cluster: &str, others: &[Value], terms: Terms, now: Timestamp) -> Option<Value> {
    let marked = || others.iter().filter(|it| annotation(it, Mark::ANNOTATION).is_some());
    // What an override gave to one cluster is no guide for another, and in a Secret it must not get there.
    let is_plain =
        |it: &&Value| [APPLIED_OVERRIDES, APPLIED_CLUSTER_OVERRIDES].iter().all(|key| annotation(it, key).is_none());
    let mut donors = marked().filter(is_plain).chain(marked().filter(|_| !binding.workload.kind.is_secret()));
    let undo = donors.find_map(|it| annotation(it, UNDO_OFFERED).or(annotation(it, UNDO_TRIAL)));
    let undo =
        undo.filter(|_| binding.run().is_none_or(|it| !it.lacks_dependency && it.progress.end != Some(End::Done)));
    let is_due = binding.run().is_some_and(|it| it.due().next().is_some() && it.progress.end != Some(End::Done));
    let mark = Mark { awaited: undo.is_some(), late: undo.is_none() && is_due, made: Some(now), ..Mark::default() };
    let mut work = json!({
        "apiVersion": "work.karmada.io/v1alpha1",
        "kind": "Work",
        "metadata": {"namespace": format!("{EXECUTION_SPACE_PREFIX}{cluster}"), "name": marked().next()?["metadata"]["name"]},
        "spec": {SUSPENDED: true},
    });
    let edit = Edit::default().record(&mark).annotate(UNDO_OFFERED, undo).update(&Gate { terms, ahead: None });
    json_patch::merge(&mut work, &edit.0);
    Some(work)
}

/// Whether the Work is such an empty one, left by a write of the binding that failed.
pub fn is_placeholder(work: &Value) -> bool {
    manifest(work).is_null() && annotation(work, Mark::ANNOTATION).is_some()
}

/// The warning for a policy that stops staging while these of its objects have edits that are held.
pub fn letting_go(policy: &Policy, held: &[String], is_whole: bool) -> Option<String> {
    let what = match (held, is_whole) {
        ([], true) => return None,
        (_, true) => format!("the held edits of {}", list(held)),
        (_, false) => "whatever edits are held".into(),
    };
    Some(format!("{policy} no longer stages edits, so {what} go to every cluster now, even if they were rolled back"))
}
