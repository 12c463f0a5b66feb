//! Whether a copy is what its template says now.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::answer::{Report, State};
use crate::deletion::claim;
use crate::manifest::diff::{Difference, differences};
use crate::manifest::{fingerprint, items, without_karmadas, words};
use crate::objects::{Binding, Match, Override, Target, Work};
use crate::overrides::gate;
use crate::plan::render::REPLICAS;
use crate::plan::{Estate, drift};
use crate::settings::later;
use crate::text::list;

/// The clusters whose copies the gate waits for: those that are ready, and that nobody has suspended.
pub fn awaited<'a>(estate: &Estate, binding: &'a Binding) -> Vec<&'a str> {
    let world = &estate.world;
    let is_followed =
        claim::governor(world, binding).is_some() && !binding.suspended && !claim::is_going(world, binding);
    let mut placed: Vec<&str> =
        binding.clusters.iter().chain(binding.parents().flat_map(|it| &it.clusters)).map(|it| &*it.name).collect();
    placed.sort_unstable();
    placed.dedup();
    placed.retain(|name| is_followed && world.is_ready(name) && !binding.is_suspended_in(name));
    placed
}

/// Why the Work in this cluster is not what would be rendered now.
pub fn staleness(estate: &Estate, binding: &Binding, cluster: &str, now: Timestamp) -> Option<Report> {
    let Some((work, whole)) = estate.work(&binding.meta.key, cluster) else {
        return by_summary(estate, binding, estate.world.work(binding, cluster)?, now);
    };
    let drift = drift::of(estate, binding, estate.world.cluster(cluster)?).filter(|it| !it.fields.is_empty())?;
    let paths = list(drift.fields.iter().map(|it| &it.path));
    let is_due =
        last_edit(estate, binding).is_some_and(|at| Some(at) > rendered_at(whole) && now < later(at, PATIENCE));
    Some(match &drift.retargeted[..] {
        _ if is_held_back(estate, binding, work) => {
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
fn is_held_back(estate: &Estate, binding: &Binding, work: &Work) -> bool {
    let world = &estate.world;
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
fn last_edit(estate: &Estate, binding: &Binding) -> Option<Timestamp> {
    let (world, workload) = (&estate.world, &binding.workload);
    let overrides = world.rules.overrides_reaching(&workload.key.namespace);
    let selecting = overrides.filter(|it| it.selects(workload, world.labels(workload)) != Match::No);
    let edits = selecting.map(|it| last_write(estate.object(&Target::Override(it.meta.key.clone()))?, "/f:spec"));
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
fn by_summary(estate: &Estate, binding: &Binding, work: &Work, now: Timestamp) -> Option<Report> {
    let (world, kind, cluster) = (&estate.world, &binding.workload.kind, work.cluster());
    let unsure = |why: &str| {
        Some(Report::new(State::Unconfirmed, format!("whether its copy in {cluster} is current cannot be told {why}")))
    };
    let Some(rendered) = estate.render(&binding.workload, world.cluster(cluster)?) else {
        return unsure("without the right to list its kind");
    };
    let (copy, template) = (rendered.copy.ok()?, world.template(&binding.workload)?);
    let is_divided = binding.placement.as_ref().is_some_and(|it| it.divides());
    let is_predicted = kind.is("Deployment") || kind.is("StatefulSet");
    let has_count =
        work.gate.is_none() && (!is_divided || (is_predicted && binding.is_divided() && binding.is_in(cluster)));
    let is_rescaled = has_count && copy.pointer(REPLICAS).and_then(|it| it.as_i64()) != work.replicas.map(i64::from);
    let rewrites_text = |it: &&Override| {
        let spec = estate.object(&Target::Override(it.meta.key.clone())).map(|it| &it["spec"]);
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
    let is_recent = now < later(last_edit(estate, binding).unwrap_or(template.meta.created), PATIENCE);
    let is_behind = binding.delivery.generation.is_some_and(|sent| sent < template.generation);
    match is_current {
        true if kind.is_secret() && !rendered.overrides.is_empty() => {
            unsure("of a Secret with overrides, without its Work")
        }
        true => None,
        false if is_held_back(estate, binding, work) => {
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
