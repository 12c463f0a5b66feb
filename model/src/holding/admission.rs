//! Holds each write of a Work to the terms of its gate, and sets a gate ahead of a write that calls for one.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::admission::cel;
use crate::answer::{Edit, Step};
use crate::holding::gate;
use crate::manifest::text;
use crate::names::{APPLIED_CLUSTER_OVERRIDES, APPLIED_OVERRIDES, RETAIN_REPLICAS};
use crate::objects::records::Record;
use crate::objects::{Ahead, Binding, Gate, Override, Sameness, Share, Terms, Work};
use crate::overrides::exposure;
use crate::settings::later;
use crate::world::World;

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

fn replicas(work: &Value) -> Option<i32> {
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
    if terms.suspends { edit.spec("suspendDispatching", true) } else { edit }
}

fn with_manifest(source: &Value, replicas: Option<i32>) -> Edit {
    let mut manifests = source["spec"]["workload"]["manifests"].clone();
    if let Some((count, replicas)) = manifests.pointer_mut("/0/spec/replicas").zip(replicas) {
        *count = replicas.into();
    }
    Edit::default().set(&["spec", "workload", "manifests"], manifests)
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

/// Whether an edit of an override may take it from some copy.
pub fn is_aimed_anew(old: &Override, new: &Override) -> bool {
    old.selectors != new.selectors || !old.rules.iter().map(|it| &it.target).eq(new.rules.iter().map(|it| &it.target))
}

/// The copies that such an edit takes it from. They keep it for `settle`, as after a deletion, since an edit of their
/// policy may be about to take them out of those clusters.
pub fn losing(world: &World, old: &Override, new: &Override) -> Vec<(Binding, String)> {
    let users = world.bindings().filter(|binding| exposure::uses(world, binding, old));
    let copies = users.flat_map(|binding| binding.targets().into_iter().map(move |name| (binding, name)));
    let loses = |(binding, name): &(&Binding, &str)| {
        let rules = |it: &Override| {
            let cluster = world.cluster(name).filter(|_| exposure::uses(world, binding, it));
            cluster.map_or(0, |cluster| it.rules_for(cluster).count())
        };
        rules(new) < rules(old)
    };
    copies.filter(loses).map(|(binding, name)| (binding.clone(), name.into())).collect()
}

/// The `matchCondition` of the hook for new Works: a CronJob, or a workload whose members decide its replica count.
pub fn birth_condition() -> String {
    let retains = format!("has(it.metadata) && {}", cel::has_key("it", "labels", RETAIN_REPLICAS));
    format!(
        "has(object.spec.workload) && has(object.spec.workload.manifests) \
         && object.spec.workload.manifests.exists(it, (has(it.kind) && it.kind == 'CronJob') || ({retains}))"
    )
}

/// What to change in a Work that a move or a failover brings to a new cluster. `others` are the binding's Works.
pub fn born(new: &Value, cluster: &str, binding: &Binding, others: &[Work]) -> Edit {
    let terms = at_birth(new, cluster, binding, others);
    let gate = Gate { terms, ahead: None };
    match terms.at_least.filter(|size| replicas(new).is_some_and(|given| given < *size)) {
        _ if terms.suspends => Edit::default().spec("suspendDispatching", true).record(&gate),
        Some(size) => with_manifest(new, Some(size)).record(&gate),
        None => Edit::default(),
    }
}

/// The terms that such a Work starts with. `like` is any Work of the binding.
pub fn at_birth(like: &Value, cluster: &str, binding: &Binding, others: &[Work]) -> Terms {
    let moving = binding.records.moving.as_deref();
    let is_old = |name: &str| match moving {
        Some(moving) => moving.started_in(name),
        None => name != cluster && others.iter().any(|it| it.cluster() == name),
    };
    let is_leaving = |name: &str| !binding.is_in(name) && (moving.is_some() || binding.is_evicted_from(name));
    let leaving: Vec<&Work> = others.iter().filter(|it| is_old(it.cluster()) && is_leaving(it.cluster())).collect();
    if is_old(cluster) || leaving.is_empty() {
        return Terms::default();
    } else if binding.workload.kind.is("CronJob") && moving.is_some() {
        // An eviction ends only once the new copy is there, so that cannot wait for it.
        return Terms { suspends: true, ..Terms::default() };
    }
    // Karmada never changes the count of such a copy again, so it has to start at the size that it takes over.
    let ready = leaving.iter().filter_map(|work| work.ready_replicas);
    let size = if binding.is_divided() {
        let arrivals: Vec<Share> = binding.clusters.iter().filter(|it| !is_old(&it.name)).cloned().collect();
        Share::of(&Share::scaled(&arrivals, ready.fold(0, i32::saturating_add)), cluster)
    } else {
        ready.max()
    };
    let is_retained = like["spec"]["workload"]["manifests"][0]["metadata"]["labels"][RETAIN_REPLICAS] == "true";
    Terms { at_least: size.filter(|_| is_retained), ..Terms::default() }
}
