//! Where things are in the API. Names and selectors are escaped here, so that a user's text stays text.

use std::collections::BTreeSet;

use moorline_model::Key;
use moorline_model::names::{MOORLINE, binding_name};
use moorline_model::objects::{Kind, Selector};
use moorline_model::world::Source;
use url::form_urlencoded;

/// A resource, perhaps narrowed to a namespace or by selectors.
#[derive(Clone, Debug, PartialEq)]
pub struct Collection {
    base: String,
    plural: String,
    namespace: String,
    selectors: Vec<(&'static str, String)>,
    pub metadata_only: bool,
    pub(crate) from_cache: bool,
}

fn segment(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

/// The path of a group version, which is also where it lists its resources.
pub fn api(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
        None => format!("/api/{}", segment(api_version)),
    }
}

/// Where a group lists its versions.
pub fn api_group(group: &str) -> String {
    format!("/apis/{}", segment(group))
}

impl Collection {
    pub fn new(api_version: &str, plural: &str) -> Self {
        Self {
            base: api(api_version),
            plural: plural.into(),
            namespace: String::new(),
            selectors: Vec::new(),
            metadata_only: false,
            from_cache: false,
        }
    }

    /// One of Karmada's own kinds, whose plurals are regular.
    pub fn of_karmada(kind: &Kind) -> Self {
        let name = kind.name.to_lowercase();
        Self::new(&kind.api_version, &name.strip_suffix('y').map_or(format!("{name}s"), |stem| format!("{stem}ies")))
    }

    pub fn clusters() -> Self {
        Self::of_karmada(&Kind::cluster())
    }

    pub fn works() -> Self {
        Self::new("work.karmada.io/v1alpha1", "works")
    }

    pub fn namespaces() -> Self {
        Self::new("v1", "namespaces")
    }

    pub fn crds() -> Self {
        Self::new("apiextensions.k8s.io/v1", "customresourcedefinitions")
    }

    pub fn leases(namespace: &str) -> Self {
        Self::new("coordination.k8s.io/v1", "leases").within(namespace)
    }

    pub fn secrets(namespace: &str) -> Self {
        Self::new("v1", "secrets").within(namespace)
    }

    /// The mutating and the validating kind.
    pub fn webhook_configurations() -> [Self; 2] {
        ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"]
            .map(|it| Self::new("admissionregistration.k8s.io/v1", it))
    }

    /// The namespaced kind and its cluster-scoped twin.
    fn twins(api_version: &str, plural: &str) -> [Self; 2] {
        [Self::new(api_version, plural), Self::new(api_version, &format!("cluster{plural}"))]
    }

    pub fn policies() -> [Self; 2] {
        Self::twins("policy.karmada.io/v1alpha1", "propagationpolicies")
    }

    pub fn overrides() -> [Self; 2] {
        Self::twins("policy.karmada.io/v1alpha1", "overridepolicies")
    }

    pub fn bindings() -> [Self; 2] {
        Self::twins("work.karmada.io/v1alpha2", "resourcebindings")
    }

    /// The bindings of one namespace, or with none, of both kinds everywhere.
    pub fn bindings_in(namespace: &str) -> Vec<Self> {
        let [namespaced, cluster_wide] = Self::bindings();
        [namespaced.within(namespace)].into_iter().chain(namespace.is_empty().then_some(cluster_wide)).collect()
    }

    /// Lists that hold every binding that a policy or an override may select, and as few others as the API allows.
    pub fn bindings_under(by: &Key, selectors: &[Selector]) -> Vec<Self> {
        /// Above this many named objects, one list is cheaper than a request for each.
        const MOST_NAMES: usize = 8;
        let namespaces: BTreeSet<&str> = selectors.iter().map(|selector| selector.namespace.as_str()).collect();
        let only = namespaces.first().filter(|_| by.cluster_wide() && namespaces.len() == 1);
        let bindings = Self::bindings_in(only.unwrap_or(&&*by.namespace));
        if !(1..=MOST_NAMES).contains(&selectors.len()) || selectors.iter().any(|selector| selector.name.is_empty()) {
            return bindings;
        }
        let names: BTreeSet<String> = selectors.iter().map(|it| binding_name(&it.kind, &it.name)).collect();
        bindings.iter().flat_map(|all| names.iter().map(|name| all.clone().named(name))).collect()
    }

    /// The collections behind a source. Templates need discovery instead. `home` is Moorline's own namespace.
    pub fn behind(source: &Source, home: &str) -> Vec<Self> {
        match source {
            Source::Policies => Self::policies().into(),
            Source::Overrides => Self::overrides().into(),
            Source::Bindings => Self::bindings().into(),
            Source::Works => vec![Self::works()],
            Source::Clusters => vec![Self::clusters()],
            Source::Namespaces => vec![Self::namespaces().metadata()],
            Source::Config => vec![Self::new("v1", "configmaps").within(home).named(MOORLINE)],
            Source::RenderFailures => vec![Self::new("v1", "events").with_field("reason", "SyncWorkFailed")],
            Source::Templates(_) => Vec::new(),
        }
    }

    /// An empty namespace means all of them.
    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    pub fn metadata(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    /// Lets the API server list from its own cache, which is several times faster and may be a moment behind. It then
    /// sends everything as one page.
    pub fn cached(self) -> Self {
        Self { from_cache: true, ..self }
    }

    pub fn named(self, name: &str) -> Self {
        self.with_field("metadata.name", name)
    }

    pub fn with_field(mut self, field: &str, value: &str) -> Self {
        let value = value.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        self.selectors.push(("fieldSelector", format!("{field}={value}")));
        self
    }

    /// The value must come from a label, which the API server has validated: this syntax has no escapes.
    pub fn with_label(self, label: &str, value: &str) -> Self {
        self.matching(&format!("{label}={value}"))
    }

    /// A whole label selector. An empty one matches everything.
    pub fn matching(mut self, selector: &str) -> Self {
        self.selectors.extend((!selector.is_empty()).then(|| ("labelSelector", selector.into())));
        self
    }

    /// The same resource in a member, through Karmada's cluster proxy.
    pub fn in_member(self, cluster: &str) -> Self {
        Self { base: format!("{}/proxy{}", Self::clusters().item(cluster), self.base), ..self }
    }

    pub fn plural(&self) -> &str {
        &self.plural
    }

    pub fn path(&self) -> String {
        let namespace =
            if self.namespace.is_empty() { String::new() } else { format!("/namespaces/{}", segment(&self.namespace)) };
        format!("{}{namespace}/{}", self.base, segment(&self.plural))
    }

    pub fn item(&self, name: &str) -> String {
        format!("{}/{}", self.path(), segment(name))
    }

    pub fn object(&self, key: &Key) -> String {
        self.clone().within(&key.namespace).item(&key.name)
    }

    pub fn query(&self, parameters: &[(&str, &str)]) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(&self.selectors).extend_pairs(parameters.iter().filter(|(_, value)| !value.is_empty()));
        format!("{}?{}", self.path(), query.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_leave_their_segment_or_selector() {
        let maps = Collection::new("v1", "configmaps");
        assert_eq!(maps.object(&Key::new("a", "../b c?x")), "/api/v1/namespaces/a/configmaps/..%2Fb%20c%3Fx");
        assert_eq!(maps.named("a,b=c").query(&[]), "/api/v1/configmaps?fieldSelector=metadata.name%3Da%5C%2Cb%5C%3Dc");
    }

    #[test]
    fn karmadas_plurals_are_derived() {
        let plural = |kind| Collection::of_karmada(&Kind::new("g/v", kind)).plural;
        assert_eq!(plural("ClusterOverridePolicy"), "clusteroverridepolicies");
        assert_eq!(plural("ResourceBinding"), "resourcebindings");
    }
}
