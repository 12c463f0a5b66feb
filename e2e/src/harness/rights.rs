//! Rights: those of a scenario's users, and what a member's administrator grants so that Moorline can read there.

use anyhow::Result;
use serde_json::{Value, json};

use super::Case;
use crate::bed::CLUSTER_NAMESPACE;
use crate::bed::moorline::account;
use crate::bed::object::Object;
use crate::bed::rights::grant;

impl Case {
    /// Makes a ServiceAccount with one rule in this scenario's namespace and one everywhere. Returns its kubeconfig's name.
    pub async fn user(&self, name: &str, here: Value, everywhere: Value) -> Result<String> {
        let (account, id) =
            (Object::new("v1", "ServiceAccount", name).within(&self.namespace), format!("{}-{name}", self.namespace));
        let local = grant("Role", name, here, &account).map(|object| object.within(&self.namespace));
        let global = grant("ClusterRole", &id, everywhere, &account);
        self.apply(&[&account].into_iter().chain(&local).chain(&global).collect::<Vec<_>>()).await?;
        self.bed.fleet.kubeconfig_for(&account, &id).await
    }

    /// The same, with the shipped role `moorline-NAME` in this scenario's namespace.
    pub async fn team_member(&self, name: &str) -> Result<String> {
        let (kubeconfig, made) = self.bed.fleet.team_member(&self.namespace, name).await?;
        self.own(&made.each_ref());
        Ok(kubeconfig)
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
