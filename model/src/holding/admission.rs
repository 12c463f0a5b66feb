//! Holds each write of a Work to the terms of its gate, and sets a gate ahead of a write that calls for one.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::admission::cel;
use crate::answer::{Edit, Step};
use crate::holding::gate;
use crate::manifest::text;
use crate::names::{APPLIED_CLUSTER_OVERRIDES, APPLIED_OVERRIDES, WORK_FINALIZER};
use crate::objects::records::Record;
use crate::objects::{Ahead, Binding, Gate, Sameness, Terms, Work};
use crate::settings::later;

const APPLIED: [&str; 2] = [APPLIED_OVERRIDES, APPLIED_CLUSTER_OVERRIDES];
/// Where no override applies any more, Karmada leaves the old list on the Work. So the webhook ends the stored list with
/// this, and one that still does after a render is no longer true.
const SEEN: char = ' ';
/// How long a gate waits for its write of the binding, which may have failed. A controller whose cache is further behind
/// cannot open it, since that begins with a write of the binding.
const FOR_THE_BINDING: SignedDuration = SignedDuration::from_secs(10);

/// The `matchCondition` of the hook for gates. [`is_reviewed`] says the same in Rust.
pub fn condition() -> String {
    let workload = |it: &str| format!("(has({it}.spec.workload) ? [{it}.spec.workload] : [])");
    let (new, old) = (cel::annotation("object", Gate::ANNOTATION), cel::annotation("oldObject", Gate::ANNOTATION));
    let has = |term: &str| format!("{new}.contains('{term}')");
    let is_changed = format!("{} != {}", workload("object"), workload("oldObject"));
    let has_new_bounds = format!("({} || {}) && !{} && {old} != {new}", has("atLeast"), has("atMost"), has("ahead"));
    let is_unseen = |key: &str| format!("!{}.matches('^$|{SEEN}$')", cel::annotation("object", key));
    let has_new_list = format!("{} && ({})", has("keepsOverrides"), APPLIED.map(is_unseen).join(" || "));
    let resumes =
        format!("{} && !(has(object.spec.suspendDispatching) && object.spec.suspendDispatching)", has("suspends"));
    let meets_floor = format!(
        "!{new}.matches('withholds|keepsOverrides|suspends|atMost') && {new}.matches('atLeast\":[0-9]{{1,9}}[,}}]') \
         && has(object.spec.workload) && has(object.spec.workload.manifests) \
         && object.spec.workload.manifests.all(it, has(it.spec) && has(it.spec.replicas) && type(it.spec.replicas) == int \
         && it.spec.replicas >= int({new}.find('atLeast\":[0-9]+').substring(9)))"
    );
    format!(
        "{new} != '' && !has(object.metadata.deletionTimestamp) \
         && ({is_changed} || ({has_new_bounds}) || ({has_new_list}) || ({resumes})) && !({meets_floor})"
    )
}

/// Whether the API server calls the hook for this update. What meets a floor needs none, so a failover can scale a moving
/// workload up while the webhook is down.
pub fn is_reviewed(old: &Value, new: &Value) -> bool {
    let Some(Gate { terms, ahead }) = Gate::decode(annotation(new, Gate::ANNOTATION)) else { return false };
    let has_new_bounds = (terms.at_least.is_some() || terms.at_most.is_some())
        && ahead.is_none()
        && annotation(old, Gate::ANNOTATION) != annotation(new, Gate::ANNOTATION);
    let is_unseen = |list: &str| !list.is_empty() && !list.ends_with(SEEN);
    let has_new_list = terms.keeps_overrides.is_some() && APPLIED.iter().any(|key| is_unseen(annotation(new, key)));
    let resumes = terms.suspends && new["spec"]["suspendDispatching"] != true;
    let meets_floor = terms.at_least.is_some_and(|it| terms == Terms::floor(it) && replicas(new) >= Some(it));
    let is_changed = old["spec"]["workload"] != new["spec"]["workload"];
    new["metadata"]["deletionTimestamp"].is_null()
        && (is_changed || has_new_bounds || has_new_list || resumes)
        && !meets_floor
}

fn annotation<'a>(work: &'a Value, key: &str) -> &'a str {
    text(&work["metadata"]["annotations"][key])
}

pub(crate) fn replicas(work: &Value) -> Option<i32> {
    work["spec"]["workload"]["manifests"][0]["spec"]["replicas"].as_i64()?.try_into().ok()
}

/// What to change in an update of a Work.
pub fn enforce(old: &Value, new: &Value) -> Edit {
    let Gate { terms, ahead } = Gate::decode(annotation(new, Gate::ANNOTATION)).unwrap_or_default();
    let loses = |sameness| APPLIED.iter().any(|key| loses_one(annotation(old, key), annotation(new, key), sameness));
    let source = if terms.withholds || terms.keeps_overrides.is_some_and(loses) { old } else { new };
    // The write that a gate is ahead of may yet fail, so its bounds wait for the render that follows that.
    let is_bound = ahead.is_none() || old["spec"]["workload"] != new["spec"]["workload"];
    let mut edit = with_manifest(source, replicas(source).filter(|_| is_bound).map(|count| terms.bound(count)));
    for key in APPLIED.into_iter().filter(|_| terms.withholds || terms.keeps_overrides.is_some()) {
        let list = Some(annotation(source, key).trim_end_matches(SEEN)).filter(|list| !list.is_empty());
        edit = edit.annotate(key, list.map(|list| format!("{list}{SEEN}")).as_deref());
    }
    if terms.suspends { suspending(new, edit) } else { edit }
}

/// Karmada's finalizer writes a preserved Work to the member as it goes, suspended or not. Each render puts it back.
fn suspending(work: &Value, edit: Edit) -> Edit {
    let edit = edit.spec("suspendDispatching", true);
    let is_preserved = work["spec"]["preserveResourcesOnDeletion"] == true;
    let Some(all) = work["metadata"]["finalizers"].as_array().filter(|_| is_preserved) else { return edit };
    let others: Vec<&Value> = all.iter().filter(|it| *it != WORK_FINALIZER).collect();
    edit.set(&["metadata", "finalizers"], Some(others).filter(|all| !all.is_empty()))
}

pub(crate) fn with_manifest(source: &Value, replicas: Option<i32>) -> Edit {
    let mut manifests = source["spec"]["workload"]["manifests"].clone();
    if let Some((count, replicas)) = manifests.pointer_mut("/0/spec/replicas").zip(replicas) {
        *count = replicas.into();
    }
    let mut edit = Edit::default();
    edit.0["spec"]["workload"]["manifests"] = manifests;
    edit
}

/// Karmada's list has an entry for each rule that applied.
fn loses_one(old: &str, new: &str, sameness: Sameness) -> bool {
    let entries = |list: &str| serde_json::from_str::<Vec<Value>>(list).unwrap_or_default();
    let (had, has) = (entries(old), if new.ends_with(SEEN) { Vec::new() } else { entries(new) });
    let count = |all: &[Value], one: &Value| match sameness {
        Sameness::Name => all.iter().filter(|it| it["policyName"] == one["policyName"]).count(),
        Sameness::Overriders => all.iter().filter(|it| *it == one).count(),
    };
    had.iter().any(|one| count(&has, one) < count(&had, one))
}

/// For the write that follows `binding`.
pub fn ahead_of(binding: &Binding, now: Timestamp) -> Ahead {
    Ahead { generation: Some(binding.generation + 1), until: later(now, FOR_THE_BINDING) }
}

/// The write that gives a Work these terms as well as its own, unless it has them.
pub fn tighten(binding: &Binding, work: &Work, terms: Terms, ahead: Ahead) -> Option<Step> {
    // An override may have set a lower count, and only the controller can tell.
    let terms = gate::attainable(Terms { at_least: terms.at_least.min(work.replicas), ..terms }, binding, work);
    let gate = Gate { terms: terms.and(work.terms()), ahead: Some(ahead) };
    (!terms.is_open()).then(|| Step::on_work(work, Edit::default().record(&gate)))
}
