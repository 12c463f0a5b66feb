//! The only writer of the fields by which Karmada holds a workload back: `suspension`, `requiredBy` and
//! `gracefulEvictionTasks`.
//!
//! A rule takes a binding's present wishes, changes its own part, and asks for the write:
//! `Wishes { pause: Some(&pause), ..Wishes::of(binding) }.step()`.

use serde_json::json;

use crate::answer::{Edit, Step};
use crate::objects::records::{Holds, Move, Notes, Pause, Record, Why};
use crate::objects::{Binding, Data, Eviction, Requirer, Share};

#[derive(Clone, Copy)]
pub struct Wishes<'a> {
    pub binding: &'a Binding,
    /// Suspends dispatching.
    pub pause: Option<&'a Pause>,
    /// These three keep Works in clusters.
    pub holds: &'a Holds,
    pub moving: Option<&'a Move>,
    pub data: &'a Data,
    /// Says which of the `evictions` are suppressed.
    pub notes: &'a Notes,
    pub evictions: &'a [Eviction],
    /// Whether dispatching is suspended without a pause, and in which clusters.
    pub suspended: bool,
    pub suspended_in: &'a [String],
    /// The entries of `requiredBy`. That of the binding itself is worked out anew.
    pub required_by: &'a [Requirer],
}

impl<'a> Wishes<'a> {
    pub fn of(binding: &'a Binding) -> Self {
        Self {
            binding,
            pause: binding.records.pause.as_deref(),
            holds: binding.holds(),
            moving: binding.records.moving.as_deref(),
            data: binding.data(),
            notes: binding.notes(),
            evictions: &binding.evictions,
            suspended: binding.suspended,
            suspended_in: &binding.suspended_in,
            required_by: &binding.required_by,
        }
    }

    /// The records that have changed, and each field of Karmada's that is not as the wishes call for.
    pub fn edit(self) -> Edit {
        fn recording<R: Record + PartialEq>(edit: Edit, old: Option<&R>, new: Option<&R>) -> Edit {
            if old == new { edit } else { edit.annotate(R::ANNOTATION, new.map(R::encode).as_deref()) }
        }
        let (old, binding) = (Self::of(self.binding), self.binding);
        let mut edit = recording(recording(Edit::default(), old.pause, self.pause), old.moving, self.moving);
        // Inherited holds have no record until some other one would hide them.
        if (self.holds, self.moving, self.data) != (old.holds, old.moving, old.data) {
            edit = edit.update(self.holds);
        }
        if self.data != old.data {
            edit = edit.update(self.data);
        }
        if self.notes != old.notes {
            edit = edit.update(self.notes);
        }
        let is_suspended = self.suspended || self.pause.is_some();
        if is_suspended != binding.suspended {
            edit = edit.set(&["spec", "suspension", "dispatching"], is_suspended.then_some(true));
        }
        if self.suspended_in != old.suspended_in {
            let listed = (!self.suspended_in.is_empty()).then(|| json!({"clusterNames": self.suspended_in}));
            edit = edit.set(&["spec", "suspension", "dispatchingOnClusters"], listed);
        }
        let (held, present) = (self.held(), binding.required_for(&binding.meta.key));
        let is_held_so = held.len() == present.len() && held.iter().all(|it| present.contains(it));
        if self.required_by != old.required_by || !is_held_so {
            edit = edit.list("requiredBy", &self.entries());
        }
        let tasks = self.tasks();
        if tasks == binding.evictions { edit } else { edit.list("gracefulEvictionTasks", &tasks) }
    }

    /// The write, which may be given more to do.
    pub(crate) fn write(self) -> Step {
        let old = Self::of(self.binding);
        let begins = (self.pause.is_some() && old.pause.is_none())
            || (self.moving.is_some() && old.moving.is_none())
            || self.data.copies.keys().any(|cluster| !old.data.copies.contains_key(cluster))
            || !self.notes.evictions.suppressed.is_subset(&old.notes.evictions.suppressed);
        Step { begins, ..Step::on(self.binding, self.edit()) }
    }

    /// The write, unless everything is as wished.
    pub(crate) fn step(self) -> Option<Step> {
        Some(self.write()).filter(|step| !step.is_empty())
    }

    /// The binding as the write leaves it.
    pub(crate) fn applied(self) -> Binding {
        let mut after = self.binding.clone();
        (after.required_by, after.evictions) = (self.entries(), self.tasks());
        let records = &mut after.records;
        (records.pause, records.moving) = (self.pause.cloned().map(Box::new), self.moving.cloned().map(Box::new));
        (records.holds, records.data) = (Some(self.holds.clone().into()), Some(self.data.clone().into()));
        records.notes = Some(self.notes.clone().into());
        after
    }

    fn held(self) -> Vec<Share> {
        let binding = self.binding;
        let count = |cluster: &str| self.holds.iter().filter(|it| it.cluster == cluster).find_map(|it| it.replicas);
        let share = |name: &String| Share { name: name.clone(), replicas: count(name).unwrap_or(binding.replicas) };
        // A record that cannot be read may be the reason for any of the present ones.
        let present = binding.required_for(&binding.meta.key).iter().filter(|_| !binding.records.unreadable.is_empty());
        let moved_from = self.moving.into_iter().flat_map(|moving| binding.held_by(moving));
        // An uninstall holds what runs, which may be more than there was when the move began.
        let moved_from = moved_from.map(|old| {
            let inherited = self.holds.iter().find(|it| it.why == Why::Inherited && it.cluster == old.name);
            Share { replicas: old.replicas.max(inherited.and_then(|it| it.replicas).unwrap_or(0)), ..old }
        });
        let held = self.holds.iter().map(|it| share(&it.cluster));
        let mut shares = Vec::new();
        for share in present.cloned().chain(moved_from).chain(held).chain(self.data.held()) {
            shares.extend(Share::of(&shares, &share.name).is_none().then_some(share));
        }
        shares
    }

    /// A hold is an entry that names the binding itself. Karmada's detector and scheduler leave that list alone, and its
    /// dependency distributor stalls on any name that is not a real binding.
    fn entries(self) -> Vec<Requirer> {
        let key = &self.binding.meta.key;
        let (namespace, name) = (key.namespace.to_string(), key.name.to_string());
        let own = Some(Requirer { namespace, name, clusters: self.held(), ..Requirer::default() });
        let others = self.required_by.iter().filter(|entry| !entry.is(key)).cloned();
        others.chain(own.filter(|it| !it.clusters.is_empty())).collect()
    }

    fn tasks(self) -> Vec<Eviction> {
        let task = |task: &Eviction| {
            let suppress_deletion = match self.notes.evictions.suppressed.contains(&task.from_cluster) {
                true => task.suppress_deletion.or(Some(true)),
                false => task.suppress_deletion.filter(|_| !self.binding.is_suppressed_in(&task.from_cluster)),
            };
            Eviction { suppress_deletion, ..task.clone() }
        };
        self.evictions.iter().map(task).collect()
    }
}

/// Holds a dependency in these clusters for the sake of `parent`, unless it is held there already. A record that cannot
/// be read is never written over.
pub(crate) fn for_parent(
    dependency: &Binding,
    parent: &Binding,
    why: fn(String) -> Why,
    clusters: impl IntoIterator<Item = String>,
) -> Option<Step> {
    let holds = dependency.holds().clone().with(why(parent.meta.key.name.to_string()), clusters);
    let is_readable = !dependency.records.unreadable.contains(&Holds::ANNOTATION);
    Wishes { holds: &holds, ..Wishes::of(dependency) }.step().filter(|_| is_readable)
}
