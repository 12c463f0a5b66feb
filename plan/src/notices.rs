//! What a plan has to say beside the changes: slips in the files, and objects whose effect it does not know.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::future::{Future, Prediction};
use crate::report::{Action, Change, Plan};
use crate::request::{Request, quota};
use crate::selectors::near_misses;
use moorline_model::admission::policies as checks;
use moorline_model::deletion::claim;
use moorline_model::manifest::{items, text};
use moorline_model::names::LAST_APPLIED;
use moorline_model::objects::{Binding, Key, Kind, Lag, Namespace, Selector, Target, Workload, is_collision};
use moorline_model::prune::admission::Contents;
use moorline_model::settings::Config;
use moorline_model::settings::value::nearest;
use moorline_model::staging;
use moorline_model::text::{list, quoted};

pub(crate) fn add(
    future: &Future,
    request: &Request,
    predictions: &BTreeMap<&Workload, Prediction>,
    parents: &BTreeMap<Workload, Vec<&Binding>>,
    plan: &mut Plan,
) {
    let (world, edits, mut unselected) = (&future.world, future.edits, Vec::new());
    for workload in &request.unserved {
        let (kind, crds) = (&workload.kind, request.apply.iter().filter(|(it, _)| it.kind().is_crd()));
        let why = format!("the API server does not serve {} {}", quoted(&kind.api_version), quoted(&kind.name));
        let defines = |crd: &Value| crd["spec"]["group"] == kind.group() && crd["spec"]["names"]["kind"] == *kind.name;
        if crds.into_iter().any(|(_, crd)| defines(crd)) {
            plan.doubt(workload, format!("{why} until its CRD is applied"));
        } else {
            plan.refusals.push(format!("{workload}: {why}"));
        }
    }
    for workload in request.converted.iter().filter(|it| future.inventory.template(it).is_some()) {
        let (file, live) = (&request.apply[&Target::Template(workload.clone())], future.inventory.template(workload));
        let last =
            live.and_then(|it| serde_json::from_str::<Value>(text(&it["metadata"]["annotations"][LAST_APPLIED])).ok());
        let base = request.base.get(&Target::Template(workload.clone())).or(last.as_ref());
        if base.is_none_or(|base| base["spec"] != file["spec"]) {
            plan.doubt(
                workload,
                format!("Karmada ships it as {}, so its spec is not compared", workload.kind.api_version),
            );
        }
    }
    let grows = |it: &&Change| {
        matches!(it.action, Action::Arrive | Action::Rescale | Action::Change) && !it.workload.kind.is_inert()
    };
    let quotas = future.inventory.objects().map(|(it, _)| it).filter(|it| it.kind() == quota());
    for it in quotas {
        let mut limited = plan.changes.iter().filter(grows).map(|it| it.workload.clone()).collect::<BTreeSet<_>>();
        limited.retain(|workload| workload.key.namespace == it.key().namespace);
        limited.iter().for_each(|workload| plan.doubt(workload, format!("{it} may keep it from being scheduled")));
    }
    for policy in world.rules.policies().filter(|it| edits.objects.contains_key(&Target::Policy(it.meta.key.clone()))) {
        let better =
            |it: &Selector| Some(checks::superseded(&it.selected_kind(), world.superseded.get(&it.selected_kind())?));
        plan.warnings.extend(policy.selectors.iter().filter_map(better).map(|what| format!("{policy}: {what}")));
        let is_new = future.inventory.world.rules.policy(&policy.meta.key).is_none();
        plan.warnings.extend(
            claim::why_it_claims_nothing(world, policy).filter(|_| is_new).map(|why| format!("{policy}: {why}")),
        );
    }
    for (workload, fields) in
        edits.unsure.iter().filter(|(it, _)| world.binding_of(it).is_some_and(|it| !it.targets().is_empty()))
    {
        let why = "and nothing records whether an apply would remove that; --base settles it";
        plan.doubt(workload, format!("the live object has {}, which the file lacks, {why}", list(fields)));
    }
    prunes(future, request, plan);
    staged(future, plan);
    for target in &request.spared {
        let why = "the files lack it, and have no cluster-wide rule at all, so --prune leaves it out; -l, -n or --base settles it";
        plan.doubt(&Workload { kind: target.kind(), key: target.key().clone() }, why);
    }
    let moves = |it: &Config| (it.global().rebalances(), it.global().failback(), it.observing());
    if let Some((map, _)) =
        request.config.as_ref().filter(|(_, new)| moves(new) != moves(&future.inventory.world.rules.config))
    {
        plan.doubt(
            map,
            "the moves that a new default of rebalance or failback, or a new mode, starts in the fleet are not planned",
        );
    }
    for (target, object) in edits.objects.iter().filter(|(it, _)| it.kind() == Kind::namespace()) {
        let (name, stated) = (&target.key().name, serde_json::from_value::<Namespace>(object.clone()).ok());
        if stated.and_then(|it| it.defaults).as_ref() != future.inventory.world.rules.config.namespaces.get(name) {
            let why =
                "the moves and removals that its new settings start for the objects already in it are not planned";
            plan.doubt(&Workload { kind: target.kind(), key: target.key().clone() }, why);
        }
    }
    for (workload, prediction) in predictions {
        let lagging = world.binding_of(workload).into_iter().flat_map(|it| &it.delivery.lagging);
        let colliding =
            list(lagging.filter(|(_, lag)| matches!(lag, Lag::Refused(error) if is_collision(error))).map(|it| &it.0));
        if !colliding.is_empty() && prediction.is_touched && prediction.policy.is_some_and(|it| it.overwrites) {
            plan.doubt(
                workload,
                format!("it overwrites an object of that name in {colliding}, whose contents are not known"),
            );
        }
        if let Some(why) =
            prediction.nowhere.as_ref().filter(|_| world.binding_of(workload).is_some_and(|it| it.clusters.is_empty()))
        {
            plan.warnings.push(format!("no cluster fits {workload}: {why}"));
        }
    }
    for target in request.apply.keys().chain(&request.delete) {
        let Target::Template(workload) = target else {
            let spec = request.apply.get(target).map_or(&Value::Null, |it| &it["spec"]);
            plan.warnings.extend(unknown_clusters(future, spec).map(|what| format!("{target}: {what}")));
            continue;
        };
        let is_new = future.inventory.object(target).is_none() && edits.objects.contains_key(target);
        match predictions.get(workload) {
            _ if future.inventory.is_unread(workload) => plan.doubt(workload, "the live object cannot be read"),
            _ if !edits.touches(target) => {}
            _ if workload.kind == Kind::cluster() && is_only_relabelled(future, target) => {}
            _ if workload.kind == Kind::cluster() => {
                plan.doubt(
                    workload,
                    "of a Cluster, only what affinities select by is planned; `moorline drain --dry-run` previews an unjoin",
                );
            }
            _ if workload.kind.is_karmadas() => {
                plan.doubt(workload, "Karmada acts on this kind in ways that are not planned")
            }
            None if edits.objects.contains_key(target) => {
                plan.doubt(workload, "its binding is going, or is for another version or group of its kind")
            }
            Some(prediction)
                if is_new
                    && prediction.policy.is_none()
                    && !parents.contains_key(workload)
                    && workload.kind != Kind::namespace() =>
            {
                unselected.extend(claim::why_unclaimable(world, workload).is_none().then_some(workload));
            }
            Some(_) | None => {}
        }
    }
    if let Some(first) = unselected.first() {
        let near = near_misses(world, first).into_iter().next();
        let hint = near.map(|(policy, what)| format!("; {policy} nearly selects {first}: {what}")).unwrap_or_default();
        plan.warnings.push(format!(
            "no policy selects these new templates, so they reach no member: {}{hint}",
            list(unselected)
        ));
    }
}

/// Tells a deletion that will be held from one that will not.
fn prunes(future: &Future, request: &Request, plan: &mut Plan) {
    let (world, config) = (&future.inventory.world, &future.inventory.world.rules.config);
    for (binding, why) in future.edits.kept.iter().filter_map(|(it, why)| Some((world.binding_of(it)?, why))) {
        let reason = format!("its template is deleted, but {why}, so it stays until `moorline release`");
        binding
            .targets()
            .into_iter()
            .for_each(|name| plan.add(Change::new(&binding.workload, Action::Keep, name, &reason)));
    }
    let mut removals = BTreeMap::<Option<&Key>, (usize, Option<usize>)>::new();
    for change in plan.changes.iter_mut().filter(|it| it.action == Action::Withdraw) {
        let is_pruned = |_: &&Binding| future.edits.deleted.contains(&Target::Template(change.workload.clone()));
        let Some(binding) = world.binding_of(&change.workload).filter(is_pruned) else { continue };
        let guard = binding.guard();
        if !guard.undo_window.is_zero() {
            change.reason += &format!(", after its undo-window of {:#}", guard.undo_window);
        }
        let policy = binding.records.stamp.as_ref().map(|stamp| &stamp.policy);
        let budget = config.global().withdraw_budget().filter(|_| guard.budgeted);
        for (by, most) in [(None, budget)]
            .into_iter()
            .chain(policy.map(|it| (Some(it), guard.max_withdraw)))
            .filter(|_| binding.is_placed())
        {
            removals.entry(by).or_insert((0, most)).0 += 1;
        }
    }
    for (by, (count, most)) in removals {
        let limit =
            by.map_or("withdraw-budget".into(), |it| format!("the max-withdraw of {}", Target::Policy(it.clone())));
        let held = most.filter(|most| count > *most).map(|most| count - most);
        plan.warnings.extend(held.map(|held| format!("{limit} holds the copies of at least {held} of the {count} deleted templates, until `moorline release budget`")));
    }
    for namespace in request.delete.iter().filter(|it| it.kind() == Kind::namespace()).map(|it| &*it.key().name) {
        let mut contents = Contents::default();
        world.bindings_in(namespace).for_each(|it| contents.add(it));
        plan.refusals.extend(contents.verdict(config, namespace).under(config).refusal);
    }
}

fn is_only_relabelled(future: &Future, cluster: &Target) -> bool {
    let (before, after) = (future.inventory.object(cluster), future.edits.objects.get(cluster));
    before.zip(after).is_some_and(|(before, after)| before["spec"] == after["spec"])
}

fn unknown_clusters(future: &Future, spec: &Value) -> impl Iterator<Item = String> {
    fn named<'a>(value: &'a Value, found: &mut BTreeSet<&'a str>) {
        items(value).iter().for_each(|it| named(it, found));
        for (field, inner) in value.as_object().into_iter().flatten() {
            match field.as_str() {
                "clusterNames" | "exclude" => found.extend(items(inner).iter().map(text)),
                "overriders" | "labelSelector" => {}
                _ => named(inner, found),
            }
        }
    }
    let mut names = BTreeSet::new();
    named(spec, &mut names);
    names.into_iter().filter(|name| future.world.cluster(name).is_none()).map(|name| {
        let near = nearest(name, future.world.clusters().map(|it| it.name())).filter(|(_, edits)| *edits <= 2);
        let hint = near.map(|(near, _)| format!("; did you mean {near}?")).unwrap_or_default();
        format!("no cluster is called {}{hint}", name.chars().take(64).collect::<String>())
    })
}

/// Says of each edit that will be staged in which order it goes.
fn staged(future: &Future, plan: &mut Plan) {
    let (world, mut clusters) = (&future.world, BTreeMap::<Workload, BTreeSet<String>>::new());
    let is_edit = |it: &Change| matches!(it.action, Action::Change | Action::Revert);
    for change in plan.changes.iter().filter(|it| is_edit(it)) {
        clusters.entry(change.workload.clone()).or_default().extend(change.clusters.iter().cloned());
    }
    for change in plan.changes.iter_mut().filter(|it| is_edit(it)) {
        let Some(policy) = world.binding_of(&change.workload).and_then(|it| staging::policy(world, it)) else {
            continue;
        };
        change.reason += &match staging::stages(world, world.rules.config.of(policy), &clusters[&change.workload]) {
            Ok(stages) => format!("; staged: {}", stages.iter().map(list).collect::<Vec<_>>().join(", then ")),
            Err(why) => format!("; staged, and held since {why}"),
        };
    }
}
