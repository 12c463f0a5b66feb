//! Brings back an override that was applied again while it was being deleted. Kubernetes cannot undo a deletion, so it
//! is let go under a pause and made anew. A spare keeps its contents in between, whatever crashes.

use serde_json::{Value, json};

use crate::answer::Reason;
use crate::answer::{Change, Edit, Step};
use crate::names::{FINALIZER, LAST_APPLIED, PIN_LABEL, REAPPLIED, SPARE_OF};
use crate::objects::{Key, Original, Override, Target};
use crate::world::World;

/// The write that gives a deleted override an up-to-date spare, which it must have before it goes.
pub(crate) fn keep(world: &World, it: &Override) -> Option<Step> {
    let whole = it.whole.as_deref().filter(|_| it.reapplied && !world.rules.is_closing(&it.meta.key.namespace))?;
    let key = Key::new(&it.meta.key.namespace, &format!("moorline-spare-{}", it.meta.uid));
    let kept = ["labels", "annotations", "ownerReferences", "managedFields"]
        .map(|field| (field.to_owned(), whole["metadata"][field].clone()));
    let mut metadata = Value::Object(kept.into_iter().collect());
    // An object's annotations have 256 KiB together, and within the spare's this one would be escaped once more.
    let last_applied = metadata["annotations"].as_object_mut().and_then(|all| all.remove(LAST_APPLIED));
    let original = Original {
        name: it.meta.key.name.to_string(),
        uid: it.meta.uid.to_string(),
        metadata,
        selectors: it.selectors.clone(),
    };
    // No pause can protect a Namespace, so there the spare applies. It selects nothing else.
    let selectors = Some(json!(it.namespace_selectors())).filter(|all| *all != json!([]));
    let mut spec = whole["spec"].clone();
    spec["resourceSelectors"] = selectors.unwrap_or(json!([{"apiVersion": "moorline.dev/v1", "kind": "Nothing"}]));
    let (spare, target) = (world.rules.overriding(&key), Target::Override(key));
    let Some(spare) = spare else {
        let mut metadata =
            json!({"labels": {PIN_LABEL: "spare"}, "annotations": {SPARE_OF: json!(original).to_string()}});
        last_applied.into_iter().for_each(|text| metadata["annotations"][LAST_APPLIED] = text);
        return Some(create(target, metadata, spec));
    };
    let is_current = spare.spare_of.as_deref() == Some(&original) && spare.rules == it.rules;
    (!is_current).then(|| Step::new(target, &spare.meta.version, Change::Delete))
}

/// For a spare: makes its original anew once that has gone, and then deletes the spare.
pub(crate) fn restore(world: &World, spare: &Override) -> Option<Step> {
    let (original, key) = (spare.spare_of.as_deref()?, spare.original()?);
    let target = Target::Override(key.clone());
    match world.rules.overriding(&key) {
        Some(it) if *it.meta.uid == original.uid => None,
        None if !world.rules.is_closing(&key.namespace) => {
            let (mut metadata, mut spec) = (original.metadata.clone(), spare.whole.as_ref()?["spec"].clone());
            (metadata["managedFields"], metadata["finalizers"]) = (Value::Null, json!([FINALIZER]));
            let last_applied = spare.whole.as_ref()?["metadata"]["annotations"].get(LAST_APPLIED);
            last_applied.into_iter().for_each(|text| metadata["annotations"][LAST_APPLIED] = text.clone());
            spec["resourceSelectors"] = json!(Some(&original.selectors).filter(|all| !all.is_empty()));
            Some(
                create(target, metadata, spec)
                    .saying(Reason::Restored, "it was applied again after its deletion, and is made anew"),
            )
        }
        // A create gives every field to its sender, so their managers go back in a write of their own.
        Some(it) if it.reapplied && it.meta.deleted.is_none() => {
            let edit = Edit::default()
                .annotate(REAPPLIED, None)
                .set(&["metadata", "managedFields"], &original.metadata["managedFields"]);
            Some(Step::new(target, &it.meta.version, Change::Patch(edit)))
        }
        Some(_) | None => {
            Some(Step::new(Target::Override(spare.meta.key.clone()), &spare.meta.version, Change::Delete))
        }
    }
}

fn create(target: Target, mut metadata: Value, spec: Value) -> Step {
    let kind = target.kind();
    metadata["name"] = json!(target.key().name);
    metadata["namespace"] = json!(target.key().namespace);
    let object = json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec});
    Step::new(target, "", Change::Create(object))
}
