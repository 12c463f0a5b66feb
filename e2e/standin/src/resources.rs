//! The API resources that the stand-in knows without discovery.

use crate::kit::Resource;

const POLICY: &str = "policy.karmada.io/v1alpha1";
const BINDING: &str = "work.karmada.io/v1alpha2";
const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";

pub const POLICIES: Resource = Resource::namespaced(POLICY, "PropagationPolicy", "propagationpolicies");
pub const CLUSTER_POLICIES: Resource =
    Resource::global(POLICY, "ClusterPropagationPolicy", "clusterpropagationpolicies");
pub const OVERRIDES: Resource = Resource::namespaced(POLICY, "OverridePolicy", "overridepolicies");
pub const CLUSTER_OVERRIDES: Resource = Resource::global(POLICY, "ClusterOverridePolicy", "clusteroverridepolicies");
pub const TAINT_POLICIES: Resource = Resource::global(POLICY, "ClusterTaintPolicy", "clustertaintpolicies");
pub const BINDINGS: Resource = Resource::namespaced(BINDING, "ResourceBinding", "resourcebindings");
pub const CLUSTER_BINDINGS: Resource = Resource::global(BINDING, "ClusterResourceBinding", "clusterresourcebindings");
pub const WORKS: Resource = Resource::namespaced("work.karmada.io/v1alpha1", "Work", "works");
pub const CLUSTERS: Resource = Resource::global("cluster.karmada.io/v1alpha1", "Cluster", "clusters");
/// Where Clusters are stored. Only the Cluster API reads and writes it.
pub const STORED_CLUSTERS: Resource = Resource::global("standin.karmada.io/v1alpha1", "Cluster", "storedclusters");

pub const NAMESPACES: Resource = Resource::global("v1", "Namespace", "namespaces");
pub const EVENTS: Resource = Resource::namespaced("v1", "Event", "events");
pub const NODES: Resource = Resource::global("v1", "Node", "nodes");
pub const SECRETS: Resource = Resource::namespaced("v1", "Secret", "secrets");
pub const SERVICES: Resource = Resource::namespaced("v1", "Service", "services");
pub const CLUSTER_ROLES: Resource = Resource::global(RBAC, "ClusterRole", "clusterroles");
pub const CLUSTER_ROLE_BINDINGS: Resource = Resource::global(RBAC, "ClusterRoleBinding", "clusterrolebindings");
pub const CRDS: Resource =
    Resource::global("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions");
pub const API_SERVICES: Resource = Resource::global("apiregistration.k8s.io/v1", "APIService", "apiservices");
pub const MUTATING_HOOKS: Resource =
    Resource::global(ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations");
pub const VALIDATING_HOOKS: Resource =
    Resource::global(ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations");
