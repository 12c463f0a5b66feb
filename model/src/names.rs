//! The names that Moorline and Karmada write into objects. Stored objects depend on every one of them.

/// The prefix of settings and records.
pub const PREFIX: &str = "moorline.dev/";
/// Keeps a deleted policy or override until the workloads are safe.
pub const FINALIZER: &str = "moorline.dev/hold";
/// Labels the overrides that Moorline makes. No hook is called for them.
pub const PIN_LABEL: &str = "moorline.dev/pin";
/// On a deleted override that was applied again while it waited for the finalizer.
pub const REAPPLIED: &str = "moorline.dev/reapplied";
/// On the spare copy from which such an override is made anew: the original's metadata and selectors.
pub(crate) const SPARE_OF: &str = "moorline.dev/spare-of";
/// The key of the taint that moves everything off a cluster. Its effect must be `NoSchedule`.
pub const DRAIN: &str = "moorline.dev/drain";
/// The name of the ConfigMap, the Lease and both webhook configurations.
pub const MOORLINE: &str = "moorline";
/// The Secret with the CA and the serving certificate.
pub const TLS_SECRET: &str = "moorline-tls";
/// The ConfigMap in which the controller leaves its findings about CRDs.
pub const FINDINGS: &str = "moorline-findings";
/// On the Lease: tells running servers to stand by.
pub const UNINSTALLED: &str = "moorline.dev/uninstalled";
/// On the Lease: the installation that last started, or that was uninstalled.
pub const INSTALLATION: &str = "moorline.dev/installation";

pub const POLICY_ID: &str = "propagationpolicy.karmada.io/permanent-id";
pub const POLICY_NAMESPACE: &str = "propagationpolicy.karmada.io/namespace";
pub const POLICY_NAME: &str = "propagationpolicy.karmada.io/name";
pub const CLUSTER_POLICY_ID: &str = "clusterpropagationpolicy.karmada.io/permanent-id";
pub const CLUSTER_POLICY_NAME: &str = "clusterpropagationpolicy.karmada.io/name";
pub const POLICY_FINALIZERS: [&str; 2] =
    ["karmada.io/propagation-policy-controller", "karmada.io/cluster-propagation-policy-controller"];

/// Labels on a binding and on a template that some other controller places, such as that of MultiClusterService.
pub const MANAGED_BY: &str = "binding.karmada.io/managed-by";
pub const CLAIMED_BY: &str = "resourcetemplate.karmada.io/claimed-by";
/// A label on a template whose replica count the members decide.
pub const RETAIN_REPLICAS: &str = "resourcetemplate.karmada.io/retain-replicas";
/// A label on a Namespace that Karmada does not copy to the members.
pub const SKIP_AUTO_PROPAGATION: &str = "namespace.karmada.io/skip-auto-propagation";
/// A label on every copy in a member that Karmada manages.
pub const MANAGED: &str = "karmada.io/managed";

/// The finalizer by which Karmada deletes a Work's copy in the member before the Work goes.
pub const WORK_FINALIZER: &str = "karmada.io/execution-controller";
/// On a copy: the UID of the template that it was made from.
pub const TEMPLATE_UID: &str = "resourcetemplate.karmada.io/uid";
/// The file that a client-side `kubectl apply` last sent. It sends nothing while that is unchanged.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub const APPLIED_PLACEMENT: &str = "policy.karmada.io/applied-placement";
pub const APPLIED_OVERRIDES: &str = "policy.karmada.io/applied-overrides";
pub const APPLIED_CLUSTER_OVERRIDES: &str = "policy.karmada.io/applied-cluster-overrides";
pub const BINDING_NAMESPACE: &str = "resourcebinding.karmada.io/namespace";
pub const BINDING_NAME: &str = "resourcebinding.karmada.io/name";
pub const CLUSTER_BINDING_NAME: &str = "clusterresourcebinding.karmada.io/name";
/// On a copy: the Work that it came from.
pub const WORK_NAMESPACE: &str = "work.karmada.io/namespace";
pub const WORK_NAME: &str = "work.karmada.io/name";
pub const EXECUTION_SPACE_PREFIX: &str = "karmada-es-";
/// On a Work that is stuck terminating: when Moorline last made Karmada retry its deletion.
pub const RETRIED: &str = "moorline.dev/retried";

/// The label with a binding's permanent ID, on the binding and its Works.
pub fn binding_id(cluster_wide: bool) -> &'static str {
    if cluster_wide {
        "clusterresourcebinding.karmada.io/permanent-id"
    } else {
        "resourcebinding.karmada.io/permanent-id"
    }
}

/// The name that Karmada gives to a template's binding.
pub fn binding_name(kind: &str, name: &str) -> String {
    format!("{name}-{kind}").replace(':', ".").to_lowercase()
}

/// After [`PREFIX`], on an imported CRD: the member that it came from.
pub(crate) const IMPORTED_FROM: &str = "imported-from";
