//! The parts of the hooks' conditions.
//!
//! They avoid optional-field syntax, which Kubernetes 1.28 does not take in a new expression, and test for every field,
//! because an error in a condition silently skips its hook.

use crate::names::{APPLIED_PLACEMENT, CLUSTER_POLICY_ID, LAST_APPLIED, POLICY_ID};
use crate::objects::records::{Move, Pause, Record, Stamp};
use crate::objects::staging::Staged;
use crate::objects::{Data, Kind};

pub(crate) fn has_key(object: &str, map: &str, key: &str) -> String {
    format!("(has({object}.metadata.{map}) && '{key}' in {object}.metadata.{map})")
}

pub fn claim(object: &str) -> String {
    let label = |key| format!("({} ? {object}.metadata.labels['{key}'] : '')", has_key(object, "labels", key));
    format!("({} + {})", label(POLICY_ID), label(CLUSTER_POLICY_ID))
}

pub(crate) fn has_clusters(holder: &str) -> String {
    format!("(has({holder}.clusters) && size({holder}.clusters) > 0)")
}

/// The clusters of each parent. Their replica counts change routinely, and are left out.
pub(crate) fn parents(object: &str) -> String {
    let counted = format!("{} && entry.name != {object}.metadata.name", has_clusters("entry"));
    let entries = format!("(has({object}.spec.requiredBy) ? {object}.spec.requiredBy : [])");
    format!("{entries}.map(entry, {counted}, entry.clusters.map(share, share.name))")
}

pub(crate) fn vacates() -> String {
    let lists =
        |holder: &str| format!("(has({holder}.clusters) && {holder}.clusters.exists(share, share.name == was.name))");
    let required = format!("(has(object.spec.requiredBy) && object.spec.requiredBy.exists(entry, {}))", lists("entry"));
    let evicted = "(has(object.spec.gracefulEvictionTasks) && object.spec.gracefulEvictionTasks.exists(task, task.fromCluster == was.name))";
    format!(
        "({} && !{} && {} && {} && oldObject.spec.clusters.exists(was, !{} && !{required} && !{evicted}))",
        has_key("object", "annotations", Pause::ANNOTATION),
        has_key("object", "annotations", Move::ANNOTATION),
        has_clusters("object.spec"),
        has_clusters("oldObject.spec"),
        lists("object.spec"),
    )
}

pub(crate) fn drops_pause() -> String {
    let suspended =
        "has(object.spec.suspension) && has(object.spec.suspension.dispatching) && object.spec.suspension.dispatching";
    format!("({} && !({suspended}))", has_key("object", "annotations", Pause::ANNOTATION))
}

pub(crate) fn annotation(object: &str, key: &str) -> String {
    format!("({} ? {object}.metadata.annotations['{key}'] : '')", has_key(object, "annotations", key))
}

/// A user's text cannot pass for `json`, since its quotes are escaped within a record.
pub(crate) fn record_has(object: &str, key: &str, json: &str) -> String {
    format!("{}.contains('{json}')", annotation(object, key))
}

/// A list in the spec, which is left out when empty.
pub fn list(object: &str, field: &str) -> String {
    format!("(has({object}.spec.{field}) ? {object}.spec.{field} : [])")
}

fn replicas(holder: &str) -> String {
    format!("(has({holder}.replicas) ? int({holder}.replicas) : 0)")
}

pub(crate) fn is_scaled_to_zero() -> String {
    format!("({} == 0 && oldObject.spec.clusters.exists(was, {} > 0))", replicas("object.spec"), replicas("was"))
}

pub(crate) fn evicts() -> String {
    let (tasks, before) = (list("object", "gracefulEvictionTasks"), list("oldObject", "clusters"));
    format!("{tasks}.exists(task, {before}.exists(was, was.name == task.fromCluster))")
}

pub(crate) fn staged_arrivals() -> String {
    let any = |object: &str, share: &str, test: &str| {
        let required = format!(
            "{}.exists(entry, has(entry.clusters) && entry.clusters.exists({share}, {test}))",
            list(object, "requiredBy")
        );
        format!("({}.exists({share}, {test}) || {required})", list(object, "clusters"))
    };
    let is_new = format!("!{}", any("oldObject", "was", "was.name == it.name"));
    format!("({} && {})", has_key("object", "annotations", Staged::ANNOTATION), any("object", "it", &is_new))
}

pub(crate) fn disturbs_move() -> String {
    let is_moving = has_key("object", "annotations", Move::ANNOTATION);
    format!("({is_moving} && {} != {})", list("object", "clusters"), list("oldObject", "clusters"))
}

/// Whether the object or manifest `it` is of a kind that stores data, or of one that Moorline does not know.
pub(crate) fn may_store_data(it: &str) -> String {
    let quoted = |words: &[&str]| words.iter().map(|word| format!("'{word}'")).collect::<Vec<_>>().join(", ");
    let group = format!("({it}.apiVersion.contains('/') ? {it}.apiVersion.split('/')[0] : '')");
    let (kinds, groups) = (quoted(&Kind::WITH_DATA), quoted(&Kind::KNOWN_GROUPS));
    format!("(has({it}.apiVersion) && has({it}.kind) && ({it}.kind in [{kinds}] || !({group} in [{groups}])))")
}

pub(crate) fn may_leave_data() -> String {
    let (before, after) = (list("oldObject", "clusters"), list("object", "clusters"));
    format!(
        "({before} != {after} && ({} || {}) && {before}.exists(was, !{after}.exists(it, it.name == was.name && {} >= {})))",
        has_key("object", "annotations", Data::ANNOTATION),
        may_store_data("object.spec.resource"),
        replicas("it"),
        replicas("was"),
    )
}

/// Whether an update is the controller's own, which outdates what kubectl last applied to a deleted object.
pub(crate) fn outdates_last_applied() -> String {
    let (old, new) = (annotation("oldObject", LAST_APPLIED), annotation("object", LAST_APPLIED));
    format!(
        "(object != null && oldObject != null && has(object.metadata.deletionTimestamp) && {new} == {old} + ' ' \
         && object.spec == oldObject.spec)"
    )
}

pub(crate) fn follows_a_policy() -> String {
    let has_stamp = has_key("object", "annotations", Stamp::ANNOTATION);
    format!("({} != '' || (has(object.spec.placement) && {has_stamp}))", claim("object"))
}

pub(crate) fn leaves_suspended() -> String {
    let (it, some) = ("object.spec.suspension", "object.spec.suspension.dispatchingOnClusters");
    let is_paused = has_key("object", "annotations", Pause::ANNOTATION);
    format!(
        "(has({it}) && {}.exists(was, !{}.exists(it, it.name == was.name) \
         && ((has({it}.dispatching) && {it}.dispatching && !{is_paused}) \
         || (has({some}) && has({some}.clusterNames) && was.name in {some}.clusterNames))))",
        list("oldObject", "clusters"),
        list("object", "clusters"),
    )
}

pub(crate) fn may_need_guarding() -> String {
    let (before, after) = (list("oldObject", "clusters"), list("object", "clusters"));
    let is_edited =
        format!("{} != {}", annotation("object", APPLIED_PLACEMENT), annotation("oldObject", APPLIED_PLACEMENT));
    let asks = format!("({is_edited} || {})", record_has("object", Stamp::ANNOTATION, r#""guarded":true"#));
    let stays = format!("{}.exists(task, task.fromCluster == was.name)", list("object", "gracefulEvictionTasks"));
    let drops = format!("{before}.exists(was, !{stays} && !{after}.exists(it, it.name == was.name))");
    let (was, it, wanted) = (replicas("was"), replicas("it"), replicas("object.spec"));
    let loses = format!("{before}.exists(was, !{stays} && !{after}.exists(it, it.name == was.name && {it} >= {was}))");
    let gains = format!("{after}.exists(it, !{before}.exists(was, was.name == it.name && {was} >= {it}))");
    let strategy = "object.spec.placement.replicaScheduling";
    let divides = format!(
        "has({strategy}) && !(has({strategy}.replicaSchedulingType) && {strategy}.replicaSchedulingType == 'Duplicated')"
    );
    let (had, has) = (format!("{before}.map(was, {was}).sum()"), format!("{after}.map(it, {it}).sum()"));
    let is_not_scaling =
        format!("({had} == {wanted} || ({wanted} > 0 && ({is_edited} || {gains} || {has} < {wanted})))");
    format!(
        "({before} != {after} && {} && has(object.spec.placement) && {asks} && ({divides} ? {loses} && {is_not_scaling} : {drops}))",
        follows_a_policy()
    )
}
