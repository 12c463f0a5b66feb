//! The users of a bed, and what they may do.

use anyhow::Result;
use serde_json::{Value, json};

use super::cluster;
use super::fleet::Fleet;
use super::object::Object;
use crate::{wait, workspace};

const RBAC: &str = "rbac.authorization.k8s.io";

/// A role with one rule and its binding to a ServiceAccount. `kind` is `Role` or `ClusterRole`.
pub fn grant(kind: &str, name: &str, rule: Value, account: &Object) -> [Object; 2] {
    let rbac = |kind: &str| Object::new(&format!("{RBAC}/v1"), kind, name);
    let role = json!({"apiGroup": RBAC, "kind": kind, "name": name});
    let subject = json!({"kind": "ServiceAccount", "namespace": account.namespace(), "name": account.name()});
    [
        rbac(kind).with(json!({"rules": [rule]})),
        rbac(&format!("{kind}Binding")).with(json!({"roleRef": role, "subjects": [subject]})),
    ]
}

impl Fleet {
    /// Makes a ServiceAccount with the shipped role `moorline-NAME`. Returns its kubeconfig's name, and what was made.
    pub async fn team_member(&self, namespace: &str, name: &str) -> Result<(String, [Object; 3])> {
        let roles = std::fs::read_to_string(workspace::root().join("deploy/team-roles.yaml"))?;
        self.api.apply_all(&Object::parse_all(&roles)?).await?;
        let (account, id) =
            (Object::new("v1", "ServiceAccount", name).within(namespace), format!("{namespace}-{name}"));
        let bind = |kind: &str, role: &str| {
            let [_, binding] = grant(kind, &id, Value::Null, &account);
            binding.with(json!({"roleRef": {"kind": "ClusterRole", "name": format!("moorline-{role}")}}))
        };
        let made = [account.clone(), bind("Role", name).within(namespace), bind("ClusterRole", "fleet-reader")];
        self.api.apply_all(&made).await?;
        Ok((self.kubeconfig_for(&account, &id).await?, made))
    }

    pub async fn kubeconfig_for(&self, account: &Object, id: &str) -> Result<String> {
        self.servers.pki.kubeconfig(id, &self.api.url, &self.api.token(account).await?)?;
        Ok(format!("{id}.kubeconfig"))
    }

    /// Karmada lets the subjects of a ClusterRoleBinding for `clusters/proxy` through to the members.
    pub async fn let_the_administrator_in(&self, members: &[&str]) -> Result<()> {
        let rule = json!({"apiGroups": ["cluster.karmada.io"], "resources": ["clusters/proxy"], "verbs": ["*"]});
        let subjects = json!([{"kind": "User", "name": "system:admin"}, {"kind": "Group", "name": "system:masters"}]);
        let role = json!({"apiGroup": RBAC, "kind": "ClusterRole", "name": "admin-proxy"});
        let rbac = |kind| Object::new(&format!("{RBAC}/v1"), kind, "admin-proxy");
        self.api.apply(&rbac("ClusterRole").with(json!({"rules": [rule]}))).await?;
        self.api.apply(&rbac("ClusterRoleBinding").with(json!({"roleRef": role, "subjects": subjects}))).await?;
        for member in members {
            let path = format!("{}/proxy/api", cluster(member).path());
            wait::until("the proxy to let the administrator through", || async { self.api.fetch(&path).await?.ok() })
                .await?;
        }
        Ok(())
    }
}
