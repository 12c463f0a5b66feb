//! The labels, annotations, finalizers and object names that Karmada uses.

use crate::kit::Key;

pub const POLICY_ID: &str = "propagationpolicy.karmada.io/permanent-id";
pub const POLICY_NAMESPACE: &str = "propagationpolicy.karmada.io/namespace";
pub const POLICY_NAME: &str = "propagationpolicy.karmada.io/name";
pub const CLUSTER_POLICY_ID: &str = "clusterpropagationpolicy.karmada.io/permanent-id";
pub const CLUSTER_POLICY_NAME: &str = "clusterpropagationpolicy.karmada.io/name";

pub const BINDING_ID: &str = "resourcebinding.karmada.io/permanent-id";
pub const BINDING_NAMESPACE: &str = "resourcebinding.karmada.io/namespace";
pub const BINDING_NAME: &str = "resourcebinding.karmada.io/name";
pub const CLUSTER_BINDING_ID: &str = "clusterresourcebinding.karmada.io/permanent-id";
pub const CLUSTER_BINDING_NAME: &str = "clusterresourcebinding.karmada.io/name";
pub const BINDING_MANAGED_BY: &str = "binding.karmada.io/managed-by";
pub const APPLIED_PLACEMENT: &str = "policy.karmada.io/applied-placement";
pub const DEPENDENCIES: &str = "resourcebinding.karmada.io/dependencies";

pub const WORK_ID: &str = "work.karmada.io/permanent-id";
pub const WORK_NAMESPACE: &str = "work.karmada.io/namespace";
pub const WORK_NAME: &str = "work.karmada.io/name";
pub const CONFLICT_RESOLUTION: &str = "work.karmada.io/conflict-resolution";
pub const APPLIED_OVERRIDES: &str = "policy.karmada.io/applied-overrides";
pub const APPLIED_CLUSTER_OVERRIDES: &str = "policy.karmada.io/applied-cluster-overrides";

pub const MANAGED: &str = "karmada.io/managed";
pub const MANAGED_LABELS: &str = "resourcetemplate.karmada.io/managed-labels";
pub const MANAGED_ANNOTATIONS: &str = "resourcetemplate.karmada.io/managed-annotations";
pub const TEMPLATE_UID: &str = "resourcetemplate.karmada.io/uid";
pub const TEMPLATE_GENERATION: &str = "resourcetemplate.karmada.io/generation";
pub const CLAIMED_BY: &str = "resourcetemplate.karmada.io/claimed-by";
pub const DELETION_PROTECTED: &str = "resourcetemplate.karmada.io/deletion-protected";
pub const SKIP_AUTO_PROPAGATION: &str = "namespace.karmada.io/skip-auto-propagation";

pub const CLUSTER_FINALIZER: &str = "karmada.io/cluster-controller";
pub const DEPENDENCIES_FINALIZER: &str = "karmada.io/binding-dependencies-distributor";
pub const WORK_FINALIZER: &str = "karmada.io/execution-controller";

const EXECUTION_PREFIX: &str = "karmada-es-";

/// Policies and bindings come in two kinds, which differ in little but these names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Namespaced,
    Cluster,
}

impl Scope {
    pub fn of(namespace: &str) -> Self {
        if namespace.is_empty() { Self::Cluster } else { Self::Namespaced }
    }

    pub fn policy_id(self) -> &'static str {
        self.pick(POLICY_ID, CLUSTER_POLICY_ID)
    }

    pub fn policy_finalizer(self) -> &'static str {
        self.pick("karmada.io/propagation-policy-controller", "karmada.io/cluster-propagation-policy-controller")
    }

    pub fn binding_id(self) -> &'static str {
        self.pick(BINDING_ID, CLUSTER_BINDING_ID)
    }

    pub fn binding_finalizer(self) -> &'static str {
        self.pick("karmada.io/binding-controller", "karmada.io/cluster-resource-binding-controller")
    }

    pub fn pick<T>(self, namespaced: T, cluster: T) -> T {
        match self {
            Self::Namespaced => namespaced,
            Self::Cluster => cluster,
        }
    }
}

/// The API group is left out, so equal kinds of two groups collide, as they do in Karmada.
pub fn binding(kind: &str, template: &Key) -> Key {
    Key::new(&template.namespace, &sanitized(&format!("{}-{kind}", template.name)))
}

/// The hash is not Karmada's own: clients are meant to find Works by label.
pub fn work(cluster: &str, kind: &str, template: &Key) -> Key {
    let suffix = hash(&format!("{template}/{kind}"));
    Key::new(&execution_namespace(cluster), &sanitized(&format!("{}-{suffix:08x}", template.name)))
}

pub fn depended_by(parent: &Key) -> String {
    format!("resourcebinding.karmada.io/depended-by-{:08x}", hash(&parent.to_string()))
}

pub fn execution_namespace(cluster: &str) -> String {
    format!("{EXECUTION_PREFIX}{cluster}")
}

pub fn cluster_of(execution_namespace: &str) -> &str {
    execution_namespace.strip_prefix(EXECUTION_PREFIX).unwrap_or_default()
}

/// Whether Karmada, with its default flags, leaves this namespace's objects alone.
pub fn is_skipped(namespace: &str) -> bool {
    matches!(namespace, "karmada-system" | "karmada-cluster")
        || namespace.starts_with(EXECUTION_PREFIX)
        || namespace.starts_with("kube-")
}

pub fn permanent_id() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// FNV-1a, because names must come out the same after a restart.
pub fn hash(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

fn sanitized(name: &str) -> String {
    name.replace(':', ".").to_lowercase()
}
