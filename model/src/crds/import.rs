//! Copies a member's CRD into the control plane.

use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::{Crd, group, is_karmadas, kind};
use crate::names::{IMPORTED_FROM, PREFIX};
use crate::settings::Config;
use crate::text::quoted;

/// A `*.k8s.io` group is refused without it.
const APPROVAL: &str = "api-approved.kubernetes.io";

pub fn is_wanted(patterns: &[String], name: &str) -> bool {
    !is_karmadas(name) && patterns.iter().any(|pattern| WildMatch::new(pattern).matches(group(name)))
}

#[derive(Debug, PartialEq)]
pub enum Import {
    Create(Value),
    Update(Value),
    /// The control plane already describes it.
    Current,
    Skip(&'static str),
    /// The cause, and the remedy.
    Conflict(String),
}

impl Import {
    /// In `Observe` mode the controller only says what it would copy.
    pub fn under(self, config: &Config, member: &str) -> Self {
        let writes = matches!(self, Self::Create(_) | Self::Update(_));
        if writes && config.observing() {
            Self::Conflict(format!("mode is Observe, so it is not imported from {member}"))
        } else {
            self
        }
    }
}

fn converts(crd: &Crd) -> bool {
    crd.0["spec"]["conversion"]["strategy"] == "Webhook"
}

/// Whether the copy would change its storage version with nothing to convert the objects that it has.
pub fn changes_storage(local: &Crd, theirs: &Crd) -> bool {
    converts(theirs) && (local.storage() != theirs.storage() || local.served().any(|name| name != theirs.storage()))
}

/// `has_objects` matters only if [`changes_storage`].
pub fn decide(local: Option<&Crd>, member: &str, theirs: &Crd, has_objects: bool) -> Import {
    if theirs.0["metadata"]["labels"]["karmada.io/managed"] == "true" {
        return Import::Skip("Karmada put it there");
    }
    if theirs.is_terminating() || local.is_some_and(Crd::is_terminating) {
        return Import::Skip("it is being deleted");
    }
    let mark = format!("{PREFIX}{IMPORTED_FROM}");
    let Some(local) = local else {
        let object = json!({"metadata": {"name": theirs.name(), "annotations": {&mark: member}}});
        return Import::Create(copy(object, None, theirs));
    };
    if local.source() != Some(member) {
        let origin =
            local.source().map_or("which Moorline did not create".into(), |source| format!("imported from {source}"));
        return local.shortfall(theirs).map_or(Import::Current, |difference| {
            Import::Conflict(format!(
                "{member} differs in {difference} from the control plane's CRD, {origin}, so it is not imported; make \
                 them agree, or annotate the CRD with {mark}={member} to follow that member"
            ))
        });
    }
    if has_objects && changes_storage(local, theirs) {
        return Import::Conflict(format!(
            "{member} now stores {} and converts by webhook, which the control plane cannot call, so its objects \
             would lose fields; save and delete them, let the CRD be updated, and apply them in that version",
            theirs.storage()
        ));
    }
    let updated = copy(local.0.clone(), Some(local), theirs);
    let same = |path: &str| updated.pointer(path) == local.0.pointer(path);
    if same("/spec") && same("/metadata/annotations") { Import::Current } else { Import::Update(updated) }
}

/// `object` with the member's spec, and every version that only the copy still has.
fn copy(mut object: Value, local: Option<&Crd>, theirs: &Crd) -> Value {
    let dropped = local.iter().flat_map(|local| local.versions()).filter(|old| theirs.version(&old["name"]).is_none());
    let mut versions: Vec<Value> = theirs.versions().iter().chain(dropped).cloned().collect();
    for version in &mut versions {
        let is_storage = version["name"] == theirs.storage();
        version["storage"] = is_storage.into();
        // The member's conversion webhook is out of reach, and without it only one version can be right.
        if converts(theirs) {
            version["served"] = is_storage.into();
        }
    }
    (object["apiVersion"], object["kind"]) = (json!(kind().api_version), json!(kind().name));
    object["spec"] = theirs.0["spec"].clone();
    object["spec"]["versions"] = versions.into();
    object["spec"]["conversion"] = json!({"strategy": "None"});
    if let Some(approval) = theirs.0["metadata"]["annotations"].get(APPROVAL) {
        object["metadata"]["annotations"][APPROVAL] = approval.clone();
    }
    object
}

/// Why a member's CRDs cannot be read, and the remedy. `code` is the HTTP status, if there was one.
pub fn unreadable(member: &str, pull_mode: bool, code: Option<u16>, error: &str) -> String {
    // The member names the user whom Karmada's proxy was not allowed to act as.
    let user = error
        .split_once("users \"")
        .and_then(|(_, rest)| rest.split_once("\" is forbidden"))
        .map(|(user, _)| quoted(user));
    match code {
        Some(403) if let Some(user) = user => format!(
            "reading the CRDs of {member} is forbidden: Karmada's proxy acts only for users that a ClusterRoleBinding names, \
             whatever their groups; in Karmada, run `kubectl create clusterrolebinding moorline-proxy \
             --clusterrole=cluster-proxy-admin --user={user}`, or give Moorline its own identity: {error}"
        ),
        Some(401 | 403) => format!(
            "reading the CRDs of {member} is forbidden; grant get on clusters/proxy (chart value rbac.importCrds), and \
             get, list and watch on customresourcedefinitions in the member: {error}"
        ),
        _ if pull_mode => format!(
            "the cluster proxy cannot reach the pull-mode member {member}; use `moorline crds import {member} \
             --from-kubeconfig FILE`: {error}"
        ),
        _ => format!(
            "{member} is unreachable through the cluster proxy; check the member, and import resumes by itself: {error}"
        ),
    }
}

/// Why the control plane did not take a copy, and the remedy.
pub fn rejected(member: &str, code: Option<u16>, error: &str) -> String {
    match code {
        Some(401 | 403) if error.contains("cannot") => {
            format!(
                "writing the copy from {member} is forbidden; grant create and update on CRDs (chart value rbac.importCrds): {error}"
            )
        }
        _ => format!(
            "the control plane rejected the copy from {member}; correct the CRD there, or narrow import-crds: {error}"
        ),
    }
}
