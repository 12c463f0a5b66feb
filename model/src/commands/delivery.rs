//! Whether Karmada has got a workload into its members. `status --wait` waits for that, as a deployment gate.

use jiff::{SignedDuration, Timestamp};

use crate::admission::policies as checks;
use crate::answer::{Report, State};
use crate::deletion::claim;
use crate::names::binding_name;
use crate::objects::{Binding, Key, Kind, Lag, Scheduled, Workload, is_collision};
use crate::settings::later;
use crate::text::list;
use crate::world::World;

/// Longer than the default `--timeout`, so that a gate after a new template or policy does not open while Karmada is down.
const TO_BIND: SignedDuration = SignedDuration::from_mins(15);

/// What keeps some copy from being applied, or with `ready`, from being healthy as well.
pub fn of_binding(world: &World, binding: &Binding, ready: bool) -> Vec<Report> {
    let owner = claim::owner(world, binding);
    let is_tended = claim::effective_policy(world, binding).is_some() || claim::is_foreign(world, binding);
    if binding.meta.deleted.is_some() || binding.is_paused() || claim::is_going(world, binding) || !is_tended {
        return Vec::new();
    }
    let mut reports = Vec::new();
    let follows = owner.filter(|it| !it.lazy && claim::awaited(world, it).is_empty());
    let complaint = binding.scheduling.complaint.as_deref().unwrap_or_default();
    match binding.scheduled() {
        _ if follows.is_some_and(|it| {
            binding.placement.as_ref().is_none_or(|has| has.canonical() != it.placement.canonical())
        }) =>
        {
            reports.push(Report::new(State::Waiting, "Karmada has yet to give it its policy's placement"));
        }
        _ if owner.is_none() => {}
        Scheduled::Placed => {}
        Scheduled::Pending if binding.scheduling.elsewhere => {
            reports.push(Report::new(State::Suspended, "its scheduling is suspended, or left to another scheduler"));
        }
        Scheduled::Pending => {
            reports.push(Report::new(State::Waiting, "the scheduler has yet to see its latest change"))
        }
        Scheduled::Stuck | Scheduled::Nowhere => {
            reports.push(Report::new(State::Unscheduled, format!("the scheduler cannot place it: {complaint}")));
        }
    }
    let is_suspended = |name: &str| binding.suspended || binding.suspended_by_user().any(|it| it == name);
    let (mut waiting, mut down, mut unhealthy) = (Vec::new(), Vec::new(), Vec::new());
    for (cluster, lag) in binding.delivery.lagging.iter().filter(|(name, _)| !is_suspended(name)) {
        match lag {
            Lag::Unhealthy | Lag::Unassessed if !ready => {}
            Lag::Unassessed if !is_assessed(&binding.workload.kind) => {}
            _ if !world.is_ready(cluster) => down.push(&**cluster),
            Lag::Refused(error) => reports.push(Report::new(State::Refused, format!("{cluster} {}", refusal(error)))),
            Lag::Unapplied => waiting.push(cluster),
            Lag::Unhealthy | Lag::Unassessed => unhealthy.push(cluster),
        }
    }
    let suspended = list(binding.targets().into_iter().filter(|name| is_suspended(name)));
    // The last word of a member that is down stays `Applied`, whatever has been edited since.
    let silent = binding.targets().into_iter().filter(|name| !world.is_ready(name) && !down.contains(name));
    let silent = list(silent.filter(|name| !is_suspended(name)));
    let edited = world.is_edited_since_applied(binding);
    let lines = [
        (State::Waiting, list(waiting), "it is not applied in", " yet"),
        (State::Waiting, list(down), "it waits for", ", which is not ready"),
        (State::Waiting, list(unhealthy), "it is not ready in", " yet"),
        (
            if ready { State::Waiting } else { State::Unconfirmed },
            silent,
            "the copy in",
            " may be old, since that cluster is not ready",
        ),
        (
            State::Suspended,
            suspended.clone(),
            "dispatching to",
            " is suspended, so the copy there may be old or missing",
        ),
    ];
    let lines = lines.into_iter().filter(|(_, names, ..)| !names.is_empty());
    reports.extend(lines.map(|(state, names, start, end)| Report::new(state, format!("{start} {names}{end}"))));
    if edited && follows.is_some() && suspended.is_empty() && !reports.iter().any(|it| it.state.is_pending()) {
        reports.push(Report::new(State::Waiting, "the latest edit of its template has yet to reach every member"));
    }
    reports
}

/// Whether Karmada itself knows when this kind is healthy.
fn is_assessed(kind: &Kind) -> bool {
    let others = ["Service", "Ingress", "PersistentVolumeClaim", "Pod", "PodDisruptionBudget"];
    kind.group() == "apps" || (kind.is_known() && others.contains(&&*kind.name))
}

/// Whether Karmada's word on the health of this kind says as much as can be said.
pub fn has_health(kind: &Kind) -> bool {
    is_assessed(kind) || kind.is_inert() || ["Job", "CronJob", "ReplicationController"].iter().any(|it| kind.is(it))
}

/// A member's error with its remedy, as the end of a sentence about the member.
pub fn refusal(error: &str) -> String {
    let remedy = if is_collision(error) {
        "to take that object over, set conflictResolution: Overwrite in the policy; or else delete it there"
    } else if error.contains("immutable") || error.contains("may not change") {
        "that field cannot change, so undo the edit, or delete the copy there to have it made anew"
    } else if error.contains("namespaces \"") && error.contains("not found") {
        "create the Namespace there, or let Karmada copy it"
    } else if error.contains("no matches for") || error.contains("could not find the requested resource") {
        "install that kind's CRD there; `moorline crds` compares them"
    } else if error.contains("exceeded quota") {
        "raise that quota, or ask for less"
    } else {
        "correct the template or its overrides, or what the member objects to; Karmada keeps trying"
    };
    format!("refuses the copy: {error}. Remedy: {remedy}")
}

/// The templates that a policy selects, and that Karmada has yet to make a binding for.
pub fn unbound(world: &World, now: Timestamp) -> impl Iterator<Item = (Workload, Report)> {
    world.templates().filter_map(move |(kind, template)| {
        let workload = Workload { kind: kind.clone(), key: template.meta.key.clone() };
        let key = Key::new(&workload.key.namespace, &binding_name(&kind.name, &workload.key.name));
        let selecting = || claim::matching_policies(world, &workload).first().copied().filter(|_| template.meta.deleted.is_none());
        // The binding's name has neither the group nor the version.
        let holder = world.binding(&key).filter(|it| it.meta.deleted.is_none()).map(|it| &it.workload.kind);
        if let Some(better) = world.superseded.get(kind).filter(|_| holder.is_none()) {
            let why = format!("{}: {}", selecting()?, checks::superseded(kind, better));
            return Some((workload, Report::new(State::Refused, why)));
        } else if let Some(other) = holder.filter(|it| it.group() != kind.group()) {
            let why = format!("{} selects it, but the {} of that name in {} has the binding that it needs. Remedy: rename one", selecting()?, other.name, other.api_version);
            return Some((workload, Report::new(State::Refused, why)));
        }
        let is_due = template.meta.deleted.is_none()
            && world.binding(&key).is_none()
            && !world.rules.is_closing(&key.namespace)
            && claim::why_unclaimable(world, &workload).is_none();
        let policy = *is_due.then(|| claim::matching_policies(world, &workload))?.first()?;
        let report = match claim::awaited(world, policy) {
            awaited if !awaited.is_empty() => {
                Report::new(State::Waiting, format!("{policy} waits for the overrides {}", list(awaited)))
            }
            _ if policy.lazy => Report::new(
                State::Suspended,
                format!("{policy} is Lazy, and ships it with the next edit of the template"),
            ),
            _ if later(template.meta.created.max(policy.meta.created), TO_BIND) < now => Report::new(
                State::Unconfirmed,
                format!("{policy} selects it, and Karmada has made no binding: it may be down, or have a --skipped-propagating flag for it"),
            ),
            _ => Report::new(State::Waiting, format!("{policy} selects it, and Karmada has yet to make its binding")),
        };
        Some((workload, report))
    })
}
