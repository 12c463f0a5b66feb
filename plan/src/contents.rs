//! What differs between two renders for one cluster, and whether that is a reversion, a rescaling or another change.

use serde_json::Value;

use crate::drift::{self, Drift};
use crate::future::Future;
use crate::manifest::diff::{Difference, differences};
use crate::render::{REPLICAS, Rendered, render};
use crate::report::{Action, Change, Counts, Field};
use moorline_model::names::RETAIN_REPLICAS;
use moorline_model::objects::{Cluster, Override, Target, Workload};
use moorline_model::scheduling::scheduler::Assignment;
use moorline_model::text::list;

/// One workload in one cluster.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub workload: &'a Workload,
    pub cluster: &'a Cluster,
    pub future: &'a Future<'a>,
}

/// Why a copy cannot be compared.
pub(crate) enum Obstacle {
    /// The change is sure not to work.
    Failure(String),
    Doubt(String),
}

impl<T: Into<String>> From<T> for Obstacle {
    fn from(doubt: T) -> Self {
        Self::Doubt(doubt.into())
    }
}

/// The new copy with the fewest and with the most replicas that the assignment allows.
fn after<'a>(
    Side { workload, cluster, future }: Side<'a>,
    assignment: &Assignment,
) -> Result<(Value, Value, Vec<&'a Override>), Obstacle> {
    let template = future.template(workload).ok_or("its template was not found")?;
    let overrides = future.overrides(&workload.key.namespace);
    let with = |replicas: Option<i32>| render(&future.world, workload, template, replicas, cluster, &overrides);
    let [least, most] =
        [assignment.replicas.as_ref().map(|it| *it.start()), assignment.replicas.as_ref().map(|it| *it.end())];
    let (Rendered { copy, overrides, fails }, name) = (with(least), cluster.name());
    let copy = copy.map_err(|why| {
        let why = format!("it does not render for {name}, and Karmada sends nothing there while that fails: {why}");
        if fails && assignment.is_sure { Obstacle::Failure(why) } else { Obstacle::Doubt(why) }
    })?;
    let identity = |copy: &Value| ["name", "namespace"].map(|field| copy["metadata"][field].clone());
    let running = future.inventory.world.binding_of(workload).filter(|it| it.is_rendered_for(name));
    let before = running.and_then(|_| future.inventory.render(workload, cluster)?.copy.ok());
    if before.is_some_and(|before| identity(&before) != identity(&copy)) {
        let why = "so a second copy starts there, and Karmada never deletes the first";
        return Err(Obstacle::Failure(format!("an override changes its name or namespace in {name}, {why}")));
    }
    let other = if least == most { copy.clone() } else { with(most).copy? };
    Ok((copy, other, overrides))
}

/// Why it does not render, wherever among these clusters the scheduler puts it.
pub(super) fn fails_everywhere<'a>(mut sides: impl Iterator<Item = Side<'a>>) -> Option<String> {
    let failure = |side| match after(side, &Assignment { is_sure: true, replicas: None }) {
        Err(Obstacle::Failure(why)) => Some(why),
        Ok(_) | Err(Obstacle::Doubt(_)) => None,
    };
    failure(sides.next()?).filter(|_| sides.all(|it| failure(it).is_some()))
}

pub(crate) fn arriving(side: Side, assignment: &Assignment, reason: String) -> Result<Vec<Change>, Obstacle> {
    let (least, most, _) = after(side, assignment)?;
    let count = least.pointer(REPLICAS).filter(|it| Some(*it) == most.pointer(REPLICAS)).and_then(Value::as_i64);
    let replicas = count.map(|after| Counts { before: 0, after });
    Ok(vec![Change { replicas, ..Change::new(side.workload, Action::Arrive, side.cluster.name(), reason) }])
}

pub(crate) fn edited(side: Side, old: &Assignment, new: &Assignment) -> Result<Vec<Change>, Obstacle> {
    let Side { workload, cluster, future } = side;
    let (least, most, applying) = after(side, new)?;
    let template = future.inventory.template(workload).ok_or("its template was not found")?;
    let [had, has] = [old, new].map(|assignment| assignment.replicas.as_ref().map(|it| *it.start()));
    let Rendered { copy, overrides: applied, .. } = render(
        &future.inventory.world,
        workload,
        template,
        had,
        cluster,
        &future.inventory.overrides(&workload.key.namespace),
    );
    let before = copy.map_err(|why| {
        format!("it does not render for {} now, so the copy there is not known: {why}", cluster.name())
    })?;
    let plain_before = render(&future.inventory.world, workload, template, had, cluster, &[]).copy?;
    let plain_after =
        render(&future.world, workload, future.template(workload).unwrap_or(template), has, cluster, &[]).copy?;

    let lost: Vec<&Override> =
        applied.iter().copied().filter(|old| applying.iter().all(|it| it.meta.key != old.meta.key)).collect();
    let [overridden_before, overridden_after] =
        [(&plain_before, &before), (&plain_after, &least)].map(|(plain, copy)| differences(plain, copy));
    let is_under = |inner: &str, outer: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let among =
        |all: &[Difference], path: &str| all.iter().any(|it| is_under(&it.path, path) || is_under(path, &it.path));
    let is_retained = future.world.labels(workload).is_some_and(|it| it.get(RETAIN_REPLICAS) == Some("true"));
    let is_count_known = least.pointer(REPLICAS) == most.pointer(REPLICAS) && !is_retained;
    let (mut reverted, mut changed, mut changes) = (Vec::new(), Vec::new(), Vec::new());
    let change = |action: Action, reason: String| Change::new(workload, action, cluster.name(), reason);
    for it in differences(&before, &least).into_iter().filter(|it| it.path != REPLICAS || is_count_known) {
        let counts =
            it.before.as_i64().zip(it.after.as_i64()).filter(|_| it.path == REPLICAS && !workload.kind.is_secret());
        let reverts = among(&overridden_before, &it.path) && (!lost.is_empty() || !among(&overridden_after, &it.path));
        match counts {
            _ if reverts && (future.edits_overrides(workload) || !lost.is_empty()) => {
                reverted.push(Field::new(workload, it))
            }
            Some((before, after)) => changes.push(Change {
                replicas: Some(Counts { before, after }),
                ..change(Action::Rescale, format!("from {before} to {after} replicas"))
            }),
            None => changed.push(Field::new(workload, it)),
        }
    }
    let is_edited = |it: &&&Override| future.edits.touches(&Target::Override(it.meta.key.clone()));
    if !reverted.is_empty() {
        let is_deleted = |it: &&Override| future.edits.deleted.contains(&Target::Override(it.meta.key.clone()));
        let reason = match &lost[..] {
            [] => format!("{} no longer sets this", list(applied.iter().filter(is_edited))),
            lost if lost.iter().all(is_deleted) => format!("{} is deleted", list(lost)),
            lost => format!("{} no longer applies there", list(lost)),
        };
        changes.insert(0, Change { fields: reverted, ..change(Action::Revert, reason) });
    }
    if !changed.is_empty() {
        let overrides = applying.iter().chain(&lost).filter(is_edited).map(ToString::to_string);
        let causes = list(future.edits_template(workload).then(|| "its template".into()).into_iter().chain(overrides));
        let reason = if causes.is_empty() { "other overrides apply to it".into() } else { format!("through {causes}") };
        changes.push(Change { fields: changed, ..change(Action::Change, reason) });
    }
    if !changes.is_empty() || future.edits_template(workload) || future.edits_overrides(workload) {
        changes.extend(catching_up(side, &least));
    }
    Ok(changes)
}

/// What this render brings along that has been due since the cluster was relabelled.
fn catching_up(Side { workload, cluster, future }: Side, after: &Value) -> Option<Change> {
    let binding = future.inventory.world.binding_of(workload)?;
    let Drift { mut fields, retargeted } =
        drift::of(future.inventory, binding, cluster).filter(|it| !it.retargeted.is_empty())?;
    fields.retain(|it| after.pointer(&it.path).unwrap_or(&Value::Null) == &it.after);
    let has = future.inventory.render(workload, cluster)?.overrides;
    let is_lost = retargeted.iter().any(|it| has.iter().all(|applied| applied.meta.key != it.meta.key));
    let reason = format!(
        "{} was relabelled after its last render, and {} applies differently there now",
        cluster.name(),
        list(retargeted)
    );
    let change = Change::new(workload, if is_lost { Action::Revert } else { Action::Change }, cluster.name(), reason);
    (!fields.is_empty())
        .then(|| Change { fields: fields.into_iter().map(|it| Field::new(workload, it)).collect(), ..change })
}
