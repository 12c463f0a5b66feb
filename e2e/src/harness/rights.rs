//! Rights: those of a scenario's users, and what a member's administrator grants so that Moorline can read there.

use anyhow::Result;
use serde_json::{Value, json};

use super::Case;
use super::fixtures::{M1, M2};
use crate::bed::moorline::account;
use crate::bed::object::Object;
use crate::bed::{CLUSTER_NAMESPACE, cluster};
use crate::{wait, workspace};

const RBAC: &str = "rbac.authorization.k8s.io";

/// A role with one rule and its binding to a ServiceAccount. `kind` is `Role` or `ClusterRole`.
fn grant(kind: &str, name: &str, rule: Value, account: &Object) -> [Object; 2] {
    let rbac = |kind: &str| Object::new(&format!("{RBAC}/v1"), kind, name);
    let role = json!({"apiGroup": RBAC, "kind": kind, "name": name});
    let subject = json!({"kind": "ServiceAccount", "namespace": account.namespace(), "name": account.name()});
    [
        rbac(kind).with(json!({"rules": [rule]})),
        rbac(&format!("{kind}Binding")).with(json!({"roleRef": role, "subjects": [subject]})),
    ]
}

impl Case {
    /// Makes a ServiceAccount with one rule in this scenario's namespace and one everywhere. Returns its kubeconfig's name.
    pub async fn user(&self, name: &str, here: Value, everywhere: Value) -> Result<String> {
        let (account, id) =
            (Object::new("v1", "ServiceAccount", name).within(&self.namespace), format!("{}-{name}", self.namespace));
        let local = grant("Role", name, here, &account).map(|object| object.within(&self.namespace));
        let global = grant("ClusterRole", &id, everywhere, &account);
        self.apply(&[&account].into_iter().chain(&local).chain(&global).collect::<Vec<_>>()).await?;
        self.kubeconfig_for(&account, &id).await
    }

    /// The same, with the shipped role `moorline-NAME` in this scenario's namespace.
    pub async fn team_member(&self, name: &str) -> Result<String> {
        let roles = std::fs::read_to_string(workspace::root().join("deploy/team-roles.yaml"))?;
        self.api.apply_all(&Object::parse_all(&roles)?).await?;
        let (account, id) =
            (Object::new("v1", "ServiceAccount", name).within(&self.namespace), format!("{}-{name}", self.namespace));
        let bind = |kind: &str, role: &str| {
            let [_, binding] = grant(kind, &id, Value::Null, &account);
            binding.with(json!({"roleRef": {"kind": "ClusterRole", "name": format!("moorline-{role}")}}))
        };
        self.apply(&[&account, &bind("Role", name).within(&self.namespace), &bind("ClusterRole", "fleet-reader")])
            .await?;
        self.kubeconfig_for(&account, &id).await
    }

    async fn kubeconfig_for(&self, account: &Object, id: &str) -> Result<String> {
        self.bed.fleet.servers.pki.kubeconfig(id, &self.api.url, &self.api.token(account).await?)?;
        Ok(format!("{id}.kubeconfig"))
    }

    /// Grants the rights that the documentation asks for to import CRDs.
    pub async fn let_moorline_read_crds(&self, member: &str) -> Result<()> {
        let (groups, verbs) = (["apiextensions.k8s.io"], ["get", "list", "watch"]);
        let rule = json!({"apiGroups": groups, "resources": ["customresourcedefinitions"], "verbs": verbs});
        self.let_moorline_in(member, &grant("ClusterRole", "moorline-read-crds", rule, &account())).await
    }

    /// Only in this scenario's namespace, so that others can do without.
    pub async fn let_moorline_read_deployments(&self, member: &str) -> Result<()> {
        let rule = json!({"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get"]});
        let rights = grant("Role", "moorline-read", rule, &account()).map(|object| object.within(&self.namespace));
        self.let_moorline_in(member, &rights).await
    }

    /// The same, to see what a custom resource owns.
    pub async fn let_moorline_look_for_data(&self, member: &str) -> Result<()> {
        let rule = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]});
        let rights = grant("Role", "moorline-look", rule, &account()).map(|object| object.within(&self.namespace));
        self.let_moorline_in(member, &rights).await
    }

    /// Karmada lets the subjects of a ClusterRoleBinding for `clusters/proxy` through to the members.
    pub async fn let_the_administrator_in(&self) -> Result<()> {
        let rule = json!({"apiGroups": ["cluster.karmada.io"], "resources": ["clusters/proxy"], "verbs": ["*"]});
        let subjects = json!([{"kind": "User", "name": "system:admin"}, {"kind": "Group", "name": "system:masters"}]);
        let role = json!({"apiGroup": RBAC, "kind": "ClusterRole", "name": "admin-proxy"});
        let rbac = |kind| Object::new(&format!("{RBAC}/v1"), kind, "admin-proxy");
        self.api.apply(&rbac("ClusterRole").with(json!({"rules": [rule]}))).await?;
        self.api.apply(&rbac("ClusterRoleBinding").with(json!({"roleRef": role, "subjects": subjects}))).await?;
        for member in [M1, M2] {
            let path = format!("{}/proxy/api", cluster(member).path());
            wait::until("the proxy to let the administrator through", || async { self.api.fetch(&path).await?.ok() })
                .await?;
        }
        Ok(())
    }

    /// The proxy impersonates its caller's groups too, and Karmada grants it only the right to impersonate the user.
    async fn let_moorline_in(&self, member: &str, rights: &[Object]) -> Result<()> {
        let groups = ["system:serviceaccounts", "system:serviceaccounts:karmada-system"];
        let rule =
            json!({"apiGroups": [""], "resources": ["groups"], "resourceNames": groups, "verbs": ["impersonate"]});
        let impersonator = Object::new("v1", "ServiceAccount", "karmada-impersonator").within(CLUSTER_NAMESPACE);
        self.member(member)?.apply_all(rights).await?;
        self.member(member)?.apply_all(&grant("ClusterRole", "moorline-groups", rule, &impersonator)).await
    }
}
