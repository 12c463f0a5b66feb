//! Judges what the members saw, by every watch event that they sent, and what the control plane holds.
//!
//! An object's *trail* is its history in one member, a word for each change: a Deployment's replica count, another
//! object's `value` annotation, or `gone`. So `"0 gone"` never had a replica, and `""` never arrived.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::Case;
use crate::bed::journal::Event;
use crate::bed::object::Object;
use crate::wait;

/// How long a finished scenario goes on watching, for a change that was already under way.
const AFTERGLOW_SECONDS: u64 = 2;

pub(super) fn gist(event: &Event) -> String {
    match (event.object.kind(), event.object.text("/metadata/annotations/value")) {
        _ if event.is_deletion() => "gone".into(),
        ("Deployment", _) => event.object.count("/spec/replicas").to_string(),
        (_, "") => "there".into(),
        (_, value) => value.into(),
    }
}

/// The trail that these events leave.
pub fn trail(events: &[Arc<Event>]) -> String {
    let mut words: Vec<_> = events.iter().map(|event| gist(event)).collect();
    words.dedup();
    words.join(" ")
}

impl Case {
    /// Waits until the object's trail in a member is `expected`, and fails as soon as it cannot become that.
    ///
    /// The trail must then stay so until the scenario ends, or until another call for the same object and member.
    pub async fn sees(&self, member: &str, object: &Object, expected: &str) -> Result<()> {
        self.expected.lock().insert((member.into(), object.path()), (object.clone(), expected.into()));
        let decided = || async {
            let seen = trail(&self.bed.fleet.member(member)?.events(object)?);
            let on_the_way = seen != expected && (seen.is_empty() || expected.starts_with(&format!("{seen} ")));
            ensure!(!on_the_way, "it saw {seen:?}");
            Ok(seen)
        };
        let seen = wait::until(&format!("{member} to see {object} go {expected:?}"), decided).await?;
        ensure!(seen == expected, "{member} saw {object} go {seen:?}, not {expected:?}");
        Ok(())
    }

    /// Lets time pass, and checks that every trail is still as [`Case::sees`] left it.
    pub async fn linger(&self, seconds: u64) -> Result<()> {
        wait::seconds(seconds).await;
        let expected = self.expected.lock().clone();
        for ((member, _), (object, expected)) in expected {
            let seen = trail(&self.events(&member, &object).await?);
            ensure!(
                seen == expected,
                "{member} saw {object} go {seen:?}, though it should have stayed at {expected:?}"
            );
        }
        Ok(())
    }

    pub(super) async fn conclude(&self) -> Result<()> {
        let watching = !self.expected.lock().is_empty();
        if watching { self.linger(AFTERGLOW_SECONDS).await } else { Ok(()) }
    }

    /// A member's events about an object, once the watch has caught up with a direct read.
    pub async fn events(&self, member: &str, object: &Object) -> Result<Vec<Arc<Event>>> {
        let member = self.bed.fleet.member(member)?;
        wait::until(&format!("the watch on {} to catch up", member.name), || async {
            if self.bed.fleet.is_up(member.name) {
                let live = member.api.find(object).await?.map(|live| live.revision());
                let seen = member.holds(object)?.map(|seen| seen.revision());
                ensure!(
                    seen >= live && seen.is_some() == live.is_some(),
                    "{object} is at {live:?}, the watch at {seen:?}"
                );
            }
            member.events(object)
        })
        .await
    }

    /// Waits until a member holds the object in a state that passes `test`.
    pub async fn member_has(
        &self,
        member: &str,
        object: &Object,
        what: &str,
        test: impl Fn(&Object) -> bool,
    ) -> Result<Object> {
        wait::until(&format!("{object} in {member} to be {what}"), || async {
            let held = self.bed.fleet.member(member)?.holds(object)?.context("it is not there")?;
            ensure!(test(&held), "it is {}", brief(&held));
            Ok(held)
        })
        .await
    }

    /// Edits the template and waits for the edit in a member, which shows that nothing is left paused.
    pub async fn edits_flow(&self, member: &str, template: &Object) -> Result<()> {
        let edit = self.edit(template).await?;
        self.member_has(member, template, "edited", |held| held.text("/metadata/annotations/edit") == edit)
            .await
            .map(drop)
    }

    /// Makes a harmless edit to a template, and returns the new value of its `edit` annotation.
    pub async fn edit(&self, template: &Object) -> Result<String> {
        let edit = jiff::Timestamp::now().to_string();
        self.api.patch(template, json!({"metadata": {"annotations": {"edit": edit}}})).await?;
        Ok(edit)
    }

    /// Waits until Karmada has let go of the member's copy: no mark on it, and no Work for it.
    pub async fn detached(&self, member: &str, object: &Object) -> Result<()> {
        self.member_has(member, object, "free of Karmada's marks", |held| held.marks("karmada.io/managed").is_empty())
            .await?;
        wait::until(&format!("the Works of {object} to go"), || async {
            ensure!(self.works(object).await?.is_empty(), "some are left");
            Ok(())
        })
        .await
    }

    /// Succeeds if the member's copy is still Karmada's.
    pub async fn managed(&self, member: &str, object: &Object) -> Result<()> {
        let held = self.member(member)?.get(object).await?;
        ensure!(held["metadata"]["labels"]["karmada.io/managed"] == "true", "{object} in {member} was detached");
        Ok(())
    }

    /// The Works of a template, for all members.
    pub async fn works(&self, template: &Object) -> Result<Vec<Object>> {
        let binding = self.api.get(&template.binding()).await?;
        let key = format!("{}.karmada.io/permanent-id", binding.kind().to_lowercase());
        let id = binding["metadata"]["labels"][&key].as_str().context("the binding has no permanent ID")?;
        self.api.list(&format!("/apis/work.karmada.io/v1alpha1/works?labelSelector={key}%3D{id}")).await
    }

    /// Waits until the control plane holds the object in a state that passes `test`.
    pub async fn becomes(&self, object: &Object, what: &str, test: impl Fn(&Object) -> bool) -> Result<Object> {
        wait::until(&format!("{object} to be {what}"), || async {
            let live = self.api.get(object).await?;
            ensure!(test(&live), "it is {}", brief(&live));
            Ok(live)
        })
        .await
    }

    /// Waits until the control plane no longer holds these objects.
    pub async fn gone(&self, objects: &[&Object]) -> Result<()> {
        for object in objects {
            wait::until(&format!("{object} to go"), || async {
                match self.api.find(object).await? {
                    Some(live) => bail!("it has the finalizers {}", live["metadata"]["finalizers"]),
                    None => Ok(()),
                }
            })
            .await?;
        }
        Ok(())
    }

    /// Succeeds if the object is in the control plane, and nobody has deleted it.
    pub async fn intact(&self, object: &Object) -> Result<()> {
        ensure!(!self.api.get(object).await?.is_terminating(), "{object} is being deleted");
        Ok(())
    }

    /// Succeeds if the object was deleted, and a finalizer keeps it.
    pub async fn held(&self, object: &Object) -> Result<()> {
        let live = self.api.find(object).await?.with_context(|| format!("{object} was let go too early"))?;
        ensure!(live.is_terminating(), "{object} is not being deleted");
        Ok(())
    }
}

fn brief(object: &Object) -> String {
    let trimmed = object.with(json!({"metadata": {"managedFields": null}, "spec": {"template": null}}));
    trimmed.0.to_string().chars().take(2500).collect()
}
