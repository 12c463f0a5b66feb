//! What an uninstall leaves in Karmada, so that nothing stays unlisted.

use std::fmt;

use moorline_karmada::Collection;
use moorline_karmada::watch::Pages;
use moorline_model::names::MOORLINE;
use moorline_model::objects::MetaOnly;
use serde::Serialize;

use crate::output;
use crate::session::Session;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
/// The next install needs it, and it may be what this command runs as.
const IDENTITY: &str = "it is part of Moorline's identity, which `deploy/own-identity.sh --remove` removes";
const TOKEN: &str = "its token does not expire until `deploy/own-identity.sh --remove` revokes it";

#[derive(Serialize)]
pub struct Remainder {
    kind: &'static str,
    namespace: String,
    name: &'static str,
    why: &'static str,
}

impl fmt::Display for Remainder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = moorline_model::Key::new(&self.namespace, self.name);
        write!(f, "{} {key} stays: {}", self.kind, self.why)
    }
}

pub async fn find(session: &Session) -> Vec<Remainder> {
    let (home, mut remains) = (session.home.as_str(), Vec::new());
    for (api_version, kind, namespace, name, why) in [
        ("v1", "Secret", home, "moorline-token", TOKEN),
        ("v1", "ServiceAccount", home, MOORLINE, IDENTITY),
        (RBAC, "ClusterRole", "", MOORLINE, IDENTITY),
        (RBAC, "ClusterRoleBinding", "", MOORLINE, IDENTITY),
        (RBAC, "Role", home, MOORLINE, IDENTITY),
        (RBAC, "RoleBinding", home, MOORLINE, IDENTITY),
        ("v1", "ConfigMap", home, MOORLINE, "it holds your settings"),
        (
            "coordination.k8s.io/v1",
            "Lease",
            home,
            MOORLINE,
            "it keeps the servers standing by; delete it once they are gone",
        ),
    ] {
        let all = Collection::new(api_version, &format!("{}s", kind.to_lowercase())).within(namespace);
        match Pages::new(session.client(), all.named(name).metadata()).collect::<MetaOnly>().await {
            Ok(found) if found.iter().all(is_helms) => {}
            Ok(_) => remains.push(Remainder { kind, namespace: namespace.into(), name, why }),
            Err(error) => output::remark(&format!("warning: the {kind} {name} may be left: {error}")),
        }
    }
    remains
}

/// As under the preset `host`, where the roles go with the release.
fn is_helms(object: &MetaOnly) -> bool {
    object.metadata.annotation("meta.helm.sh/release-name").is_some()
}
