//! Whether a copy is what its template says now.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::manifest::diff::{Difference, differences};
use crate::render::REPLICAS;
use crate::{Inventory, drift};
use moorline_model::answer::{Report, State};
use moorline_model::deletion::claim;
use moorline_model::manifest::{fingerprint, items, without_karmadas, words};
use moorline_model::objects::{Binding, Match, Override, Target, Work, Workload};
use moorline_model::overrides::gate;
use moorline_model::settings::later;
use moorline_model::text::list;

/// The clusters whose copies the gate waits for: those that are ready, and that nobody has suspended.
pub fn awaited<'a>(inventory: &Inventory, binding: &'a Binding) -> Vec<&'a str> {
    let world = &inventory.world;
    let is_followed =
        claim::effective_policy(world, binding).is_some() && !binding.suspended && !claim::is_going(world, binding);
    let mut placed: Vec<&str> =
        binding.clusters.iter().chain(binding.parents().flat_map(|it| &it.clusters)).map(|it| &*it.name).collect();
    placed.sort_unstable();
    placed.dedup();
    placed.retain(|name| is_followed && world.is_ready(name) && !binding.is_suspended_in(name));
    placed
}

/// Why the Work in this cluster is not what would be rendered now.
pub fn staleness(inventory: &Inventory, binding: &Binding, cluster: &str, now: Timestamp) -> Option<Report> {
    let Some((work, whole)) = inventory.work(&binding.meta.key, cluster) else {
        return by_summary(inventory, binding, inventory.world.work(binding, cluster)?, now);
    };
    let drift = drift::of(inventory, binding, inventory.world.cluster(cluster)?).filter(|it| !it.fields.is_empty())?;
    let paths = list(drift.fields.iter().map(|it| &it.path));
    let is_due =
        last_edit(inventory, binding).is_some_and(|at| Some(at) > rendered_at(whole) && now < later(at, PATIENCE));
    Some(match &drift.retargeted[..] {
        _ if is_held_back(inventory, binding, work) => {
            Report::new(State::Waiting, format!("Moorline holds back {paths} in {cluster}"))
        }
        some if some.is_empty() || is_due => {
            Report::new(State::Waiting, format!("Karmada has yet to render {paths} for {cluster}"))
        }
        some => Report::new(
            State::Unconfirmed,
            format!(
                "{paths} in {cluster} is not as {} would have it, and may stay so until the next edit, if that cluster was relabelled",
                list(some)
            ),
        ),
    })
}

/// A copy that the scheduler has left in a cluster without its label differs for good, with no edit behind that.
fn is_held_back(inventory: &Inventory, binding: &Binding, work: &Work) -> bool {
    let world = &inventory.world;
    let is_edited = || binding.delivery.generation < world.template(&binding.workload).map(|it| it.generation);
    let is_at_rest =
        gate::is_stranded(world, binding, work.cluster()) && binding.records.moving.is_none() && !is_edited();
    work.holds_an_edit() || (work.terms().may_withhold() && !is_at_rest)
}

/// When someone last wrote the fields under `pointer`, going by the object's managed fields.
fn last_write(object: &Value, pointer: &str) -> Option<Timestamp> {
    let entries = items(&object["metadata"]["managedFields"]).iter();
    let own = entries.filter(|it| it["subresource"] != "status" && it["fieldsV1"].pointer(pointer).is_some());
    own.filter_map(|it| it["time"].as_str()?.parse().ok()).max()
}

/// Of its template, or of an override that selects it. Either has Karmada render it again.
fn last_edit(inventory: &Inventory, binding: &Binding) -> Option<Timestamp> {
    let (world, workload) = (&inventory.world, &binding.workload);
    let overrides = world.rules.overrides_reaching(&workload.key.namespace);
    let selecting = overrides.filter(|it| it.selects(workload, world.labels(workload)) != Match::No);
    let edits = selecting.map(|it| last_write(inventory.object(&Target::Override(it.meta.key.clone()))?, "/f:spec"));
    edits.chain(world.template(workload).map(|it| it.edited)).flatten().max()
}

/// When the manifest of a Work was last written.
fn rendered_at(work: &Value) -> Option<Timestamp> {
    last_write(work, "/f:spec/f:workload")
}

/// Whether the member has to be asked if it has this Work's manifest. `Applied` stays true through an edit.
pub fn may_be_undelivered(work: &Value, now: Timestamp) -> bool {
    work["metadata"]["generation"].as_i64() > Some(1) && rendered_at(work).is_some_and(|at| now < later(at, PATIENCE))
}

/// The member's own admission may change a copy, so one that differs is behind only if it is also older than the Work.
pub fn is_undelivered(work: &Value, copy: &Value) -> bool {
    let mut sent = without_karmadas(work["spec"]["workload"]["manifests"][0].clone());
    sent.pointer_mut(REPLICAS).map(Value::take);
    let differs = |it: &Difference| !it.before.is_null() || it.path.starts_with("/data/");
    last_write(copy, "") < rendered_at(work) && differences(&sent, &without_karmadas(copy.clone())).iter().any(differs)
}

/// How long an edit is waited for where its effect cannot be seen for certain. Some writes change nothing in a copy.
const PATIENCE: SignedDuration = SignedDuration::from_mins(15);

/// The same for someone who has only the summary of the Work, which cannot say in which field they differ.
fn by_summary(inventory: &Inventory, binding: &Binding, work: &Work, now: Timestamp) -> Option<Report> {
    let (world, kind, cluster) = (&inventory.world, &binding.workload.kind, work.cluster());
    let unsure = |why: &str| {
        Some(Report::new(State::Unconfirmed, format!("whether its copy in {cluster} is current cannot be told {why}")))
    };
    let Some(rendered) = inventory.render(&binding.workload, world.cluster(cluster)?) else {
        return unsure("without the right to list its kind");
    };
    let (copy, template) = (rendered.copy.ok()?, world.template(&binding.workload)?);
    let is_divided = binding.placement.as_ref().is_some_and(|it| it.divides());
    let is_predicted = kind.is("Deployment") || kind.is("StatefulSet");
    let has_count =
        work.gate.is_none() && (!is_divided || (is_predicted && binding.is_divided() && binding.is_in(cluster)));
    let is_rescaled = has_count && copy.pointer(REPLICAS).and_then(|it| it.as_i64()) != work.replicas.map(i64::from);
    let rewrites_text = |it: &&Override| {
        let spec = inventory.object(&Target::Override(it.meta.key.clone())).map(|it| &it["spec"]);
        let rules = spec.into_iter().flat_map(|spec| items(&spec["overrideRules"]).iter().chain([spec]));
        rules.into_iter().any(|rule| !rule["overriders"]["fieldOverrider"].is_null())
    };
    let may_differ =
        rendered.overrides.iter().any(rewrites_text) || (is_divided && !is_predicted && binding.replicas > 0);
    let is_retargeted = |it: &Override| {
        let applies = rendered.overrides.iter().any(|applied| applied.meta.key == it.meta.key);
        drift::is_aimed_by_label(it) && applies != work.names_override(&it.meta.key)
    };
    let has_other_words = kind.is("ConfigMap") && words(&copy) != work.words;
    let is_current = match kind.is_secret() {
        true => (template.meta.version.len(), &template.meta.version) < (work.version.len(), &work.version),
        false => !is_rescaled && fingerprint(copy) == work.fingerprint,
    };
    let is_recent = now < later(last_edit(inventory, binding).unwrap_or(template.meta.created), PATIENCE);
    let is_behind = world.is_edited_since_applied(binding);
    match is_current {
        true if kind.is_secret() && !rendered.overrides.is_empty() => {
            unsure("of a Secret with overrides, without its Work")
        }
        true => None,
        false if is_held_back(inventory, binding, work) => {
            Some(Report::new(State::Waiting, format!("Moorline holds back an edit in {cluster}")))
        }
        false if (kind.is_secret() && !is_recent) || (may_differ && !is_behind && !(has_other_words && is_recent)) => {
            unsure("without its Work")
        }
        false
            if (!is_recent || work.terms().may_withhold())
                && world.rules.overrides_reaching(&binding.workload.key.namespace).any(is_retargeted) =>
        {
            unsure("since that cluster may have been relabelled")
        }
        false => Some(Report::new(State::Waiting, format!("Karmada has yet to render its latest edit for {cluster}"))),
    }
}

/// The overrides that keep Karmada from making a copy. The member then has none, or an old one. `has_event` says
/// that Karmada has reported a failure, which settles the cases that Moorline cannot render itself.
pub fn unrendered(inventory: &Inventory, workload: &Workload, has_event: bool) -> Vec<Report> {
    let targets = inventory.world.binding_of(workload).map(Binding::targets).unwrap_or_default();
    let failure = |name: &str| {
        let rendered = inventory.render(workload, inventory.world.cluster(name)?)?;
        let why = rendered.copy.err()?;
        Some(if rendered.fails || has_event {
            Report::new(State::Refused, format!("it does not render for {name}: {why}. Remedy: correct that override"))
        } else {
            Report::new(State::Unconfirmed, format!("whether its copy in {name} is current cannot be told: {why}"))
        })
    };
    targets.into_iter().filter_map(failure).collect()
}
