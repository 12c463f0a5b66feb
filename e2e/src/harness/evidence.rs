//! What is saved beside the logs when a scenario fails. A failure to save it must not hide the failure itself.

use serde_json::json;

use super::Case;
use super::judge::gist;
use crate::bed::POLICY_API;
use crate::bed::object::Object;

/// Of a scenario with hundreds of objects, a few tell the story.
const MOST_OBJECTS: usize = 20;

impl Case {
    pub(super) async fn save_evidence(&self) {
        let owned: Vec<_> = self.owned.lock().values().take(MOST_OBJECTS).cloned().collect();
        let _ = self.write("members.txt", self.member_history(&owned));
        let _ = self.write("bindings.jsonl", self.binding_history());
        let _ = self.write("control-plane.jsonl", self.control_plane(&owned).await);
    }

    fn member_history(&self, owned: &[Object]) -> String {
        let mut history = String::new();
        for object in owned.iter().filter(|object| object.text("/apiVersion") != POLICY_API) {
            for member in &self.bed.fleet.members {
                for event in member.events(object).unwrap_or_default() {
                    let (revision, ready) = (event.object.revision(), event.object.count("/status/readyReplicas"));
                    let (time, name, action, gist) = (event.received, member.name, &event.action, gist(&event));
                    history += &format!("{revision} {time} {name} {action} {object}: {gist}, {ready} ready\n");
                }
            }
        }
        history
    }

    fn binding_history(&self) -> String {
        let events = self.bed.fleet.bindings.all().unwrap_or_default();
        let ours = events.iter().filter(|event| event.object.namespace() == self.namespace);
        ours.map(|event| format!("{}\n", json!({"at": event.received, "type": event.action, "object": event.object.0})))
            .collect()
    }

    async fn control_plane(&self, owned: &[Object]) -> String {
        let events = Object::new("v1", "Event", "").within(&self.namespace);
        let works = Object::new("work.karmada.io/v1alpha1", "Work", "");
        let mut objects = Vec::new();
        for path in [events.binding().collection(), events.collection(), works.everywhere()] {
            objects.extend(self.api.list(&path).await.unwrap_or_default());
        }
        objects.retain(|object| object["metadata"].to_string().contains(&self.namespace));
        for object in owned {
            objects.extend(self.api.find(object).await.ok().flatten());
        }
        objects
            .iter()
            .map(|object| format!("{}\n", object.with(json!({"metadata": {"managedFields": null}})).0))
            .collect()
    }
}
