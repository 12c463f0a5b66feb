//! The names that Moorline and Karmada write into objects. Stored objects depend on every one of them.

/// The prefix of settings and records.
pub const PREFIX: &str = "moorline.dev/";
/// Keeps a deleted policy or override until the workloads are safe.
pub const FINALIZER: &str = "moorline.dev/hold";
/// Labels a temporary override that pins replica counts during a move.
pub const PIN_LABEL: &str = "moorline.dev/pin";
/// The name of the ConfigMap, the Lease and both webhook configurations.
pub const MOORLINE: &str = "moorline";
/// The Secret with the CA and the serving certificate.
pub const TLS_SECRET: &str = "moorline-tls";
/// The ConfigMap in which the controller leaves its findings about CRDs.
pub const FINDINGS: &str = "moorline-findings";
/// On the Lease: tells running servers to stand by.
pub const UNINSTALLED: &str = "moorline.dev/uninstalled";

pub const POLICY_ID: &str = "propagationpolicy.karmada.io/permanent-id";
pub const POLICY_NAMESPACE: &str = "propagationpolicy.karmada.io/namespace";
pub const POLICY_NAME: &str = "propagationpolicy.karmada.io/name";
pub const CLUSTER_POLICY_ID: &str = "clusterpropagationpolicy.karmada.io/permanent-id";
pub const CLUSTER_POLICY_NAME: &str = "clusterpropagationpolicy.karmada.io/name";
pub const POLICY_FINALIZERS: [&str; 2] =
    ["karmada.io/propagation-policy-controller", "karmada.io/cluster-propagation-policy-controller"];

pub const APPLIED_PLACEMENT: &str = "policy.karmada.io/applied-placement";
pub const APPLIED_OVERRIDES: &str = "policy.karmada.io/applied-overrides";
pub const APPLIED_CLUSTER_OVERRIDES: &str = "policy.karmada.io/applied-cluster-overrides";
pub const BINDING_NAMESPACE: &str = "resourcebinding.karmada.io/namespace";
pub const BINDING_NAME: &str = "resourcebinding.karmada.io/name";
pub const CLUSTER_BINDING_NAME: &str = "clusterresourcebinding.karmada.io/name";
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
pub const IMPORTED_FROM: &str = "imported-from";
