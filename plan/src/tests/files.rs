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
                Source::Bindings
                | Source::Works
                | Source::Clusters
                | Source::Namespaces
                | Source::Config
                | Source::RenderFailures => continue,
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

    pub fn planned(&self) -> crate::Plan {
        crate::plan(&self.before().unwrap().inventory(), &self.request())
    }
}
