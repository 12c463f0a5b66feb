//! A scene as what has been read of the fleet, and the change since `then()` as files.

use super::fixtures::*;

impl Scene {
    pub fn inventory(&self) -> crate::Inventory {
        let mut inventory = crate::Inventory::default();
        self.ids("").iter().for_each(|id| inventory.learn(&self.source(id), &self.object(id).to_string()).unwrap());
        inventory
    }

    /// The change since [`Self::then`] as files, with the scene before it as their base.
    pub fn request(&self) -> crate::Request {
        let (before, mut request) = (self.before().unwrap(), crate::Request::default());
        for id in self.differences() {
            let scene = if self.has(id) { self } else { before };
            let target = match scene.source(id) {
                Source::Policies => Target::Policy(scene.key(id)),
                Source::Overrides => Target::Override(scene.key(id)),
                Source::Templates(kind) => Target::Template(Workload { kind, key: scene.key(id) }),
                Source::Clusters => Target::Template(Workload { kind: Kind::cluster(), key: scene.key(id) }),
                Source::Config => {
                    request.config = Some((Workload { kind: Kind::new("v1", "ConfigMap"), key: scene.key(id) }, scene.world().rules.config));
                    continue;
                }
                Source::Bindings | Source::Works | Source::Namespaces | Source::RenderFailures => continue,
            };
            request.base.extend(before.has(id).then(|| (target.clone(), before.object(id).clone())));
            if self.has(id) {
                request.apply.insert(target, self.object(id).clone());
            } else {
                request.delete.insert(target);
            }
        }
        request
    }

    /// What is read for [`Self::request`], which has the whole object of each Cluster that it names.
    pub fn read(&self) -> crate::Inventory {
        let (before, source) = (self.before().unwrap(), Source::Templates(Kind::cluster()));
        let (mut inventory, clusters) = (before.inventory(), before.ids("cluster "));
        let named = clusters.iter().filter(|id| self.differences().contains(&id.as_str()));
        named.for_each(|id| inventory.learn(&source, &before.object(id).to_string()).unwrap());
        inventory
    }

    pub fn planned(&self) -> crate::Plan {
        crate::plan(&self.read(), &self.request())
    }

    /// A template that has no binding.
    pub fn file(self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        self.add(&format!("template {name}"), namespace, name, json!({"apiVersion": api_version, "kind": kind}))
    }

    pub fn target(&self, id: &str) -> Target {
        Target::Template(Workload { kind: serde_json::from_value(self.object(id).clone()).unwrap(), key: self.key(id) })
    }
}
