//! Judges what Moorline tells people: its Events, and the lines of `moorline status`.

use anyhow::{Context, Result};

use super::Case;
use crate::bed::api::mentions;
use crate::bed::object::Object;
use crate::wait;

impl Case {
    /// Moorline's Events about an object, or about the binding of a template.
    pub async fn moorline_events(&self, object: &Object) -> Result<Vec<Object>> {
        let mut events = Vec::new();
        for name in [object.name(), object.binding().name()] {
            let events_here = Object::new("v1", "Event", "").within(object.namespace()).collection();
            events.extend(self.api.list(&format!("{events_here}?fieldSelector=involvedObject.name%3D{name}")).await?);
        }
        let sources = ["/reportingComponent", "/source/component"];
        events.retain(|event| sources.iter().any(|source| event.text(source).contains("moorline")));
        Ok(events)
    }

    /// Waits for an Event from Moorline about the object, whose reason and message have all of `words`.
    pub async fn event_says(&self, object: &Object, words: &[&str]) -> Result<()> {
        wait::until(&format!("an Event about {object} with {words:?}"), || async {
            let events = self.moorline_events(object).await?;
            let texts: Vec<_> =
                events.iter().map(|event| format!("{}: {}", event["reason"], event["message"])).collect();
            texts.iter().find_map(|text| mentions(text, words).ok()).with_context(|| format!("there are {texts:?}"))
        })
        .await
    }

    /// The items of `moorline status` for the object's namespace, or for all if it has none.
    pub async fn status(&self, object: &Object) -> Result<Vec<Object>> {
        let command = match object.namespace() {
            "" => self.bed.moorline.command("status -A --skip-members -o json")?,
            _ => self.moorline("status --skip-members -o json")?,
        };
        Ok(command.ok().await?.json()?.items("/items").iter().cloned().map(Object).collect())
    }

    /// Waits until `moorline status --wait` finds nothing pending in this scenario's namespace.
    pub async fn comes_to_rest(&self) -> Result<()> {
        self.moorline(&format!("status --wait --timeout {}s", wait::PATIENCE.as_secs()))?.ok().await.map(drop)
    }

    /// Waits until `moorline status` lists the object, with all of `words` in its state and reason.
    pub async fn status_says(&self, object: &Object, words: &[&str]) -> Result<Object> {
        // A command that fails outright is not worth waiting for.
        self.status(object).await?;
        wait::until(&format!("`moorline status` to list {object} with {words:?}"), || async {
            let items = self.status(object).await?;
            let about: Vec<_> =
                items.iter().filter(|item| item["name"] == object.name() && item["kind"] == object.kind()).collect();
            let fitting =
                about.iter().find(|item| mentions(&format!("{} {}", item["state"], item["reason"]), words).is_ok());
            let listed = || items.iter().take(12).map(|item| item.0.to_string()).collect::<Vec<_>>().join(" ");
            fitting.map(|item| (*item).clone()).with_context(|| format!("it lists {}", listed()))
        })
        .await
    }
}
