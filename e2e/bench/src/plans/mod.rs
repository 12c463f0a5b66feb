//! Generates changes, plans each, applies it, and compares the plan with what the members then hold.
//!
//! Each namespace is a repository that takes one change in every round, so later cases start from all that earlier ones left.

mod gates;
mod repository;
mod verdict;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use moorline_e2e::bed::object::Object;
use moorline_e2e::bed::shell::yaml;
use moorline_e2e::bed::{Bed, cluster};
use serde_json::json;

use self::repository::{Repository, SECRET_WORDS};
use self::verdict::{Copies, faults};
use crate::agreement::{Dice, MEMBERS};
use crate::measure;

const REPOSITORIES: usize = 50;
/// Longer than the repositories' `settle` and `handover`.
const QUIET: Duration = Duration::from_millis(2500);
const PATIENCE: Duration = Duration::from_secs(120);

struct Case {
    base: Repository,
    plan: Object,
}

pub async fn run(bed: &Bed, dice: &mut Dice, cases: usize) -> Result<()> {
    for (member, tier) in MEMBERS.into_iter().zip(["x", "x", "y"]) {
        let spec = json!({"taints": null, "region": tier, "zones": null});
        bed.fleet.api.patch(&cluster(member), json!({"metadata": {"labels": {"tier": tier}}, "spec": spec})).await?;
    }
    bed.moorline.start().await?;
    let mut repositories: Vec<Repository> =
        (0..REPOSITORIES).map(|it| Repository::new(&format!("plan-{it}"))).collect();
    for repository in &repositories {
        measure::open_namespace(bed, &repository.namespace).await?;
    }
    let (mut claims, mut done, mut unjudged, mut wrong) = (BTreeMap::<String, usize>::new(), 0, 0, 0);
    let (mut before, mut eventful, mut judged) = (copies(bed, "").await?, 0, 0);
    while done < cases {
        let bases = repositories.clone();
        repositories.iter_mut().for_each(|it| it.change(dice));
        let planned = stream::iter(bases.into_iter().zip(&repositories)).map(|(base, new)| plan(bed, base, new));
        let round: Vec<Case> = planned.buffered(2).try_collect().await?;
        let applied = stream::iter(round.iter().zip(&repositories)).map(|(case, new)| apply(bed, &case.base, new));
        applied.buffer_unordered(4).try_collect::<()>().await?;

        let gated = stream::iter(repositories.iter().skip(done / REPOSITORIES % 5).step_by(5));
        let passed: Vec<_> =
            gated.map(|it| gates::passed(bed, &it.namespace)).buffer_unordered(10).try_collect().await?;

        let is_right =
            |after: &Copies| round.iter().all(|it| faults(&it.base.namespace, &it.plan, &before, after).is_empty());
        let after = at_rest(bed, is_right).await?;
        for (Case { base, plan }, new) in round.iter().zip(&repositories) {
            let faults = faults(&base.namespace, plan, &before, &after);
            if !faults.is_empty() {
                let folder = &bed.fleet.servers.folder;
                let case = json!({"base": base.json(), "files": new.json(), "plan": plan.0});
                std::fs::write(folder.join(format!("wrong-{wrong}.json")), case.to_string())?;
                println!("wrong-{wrong}.json, {}: {}", base.namespace, faults.join("; "));
                wrong += 1;
            }
            eventful += usize::from(!plan.items("/changes").is_empty());
            unjudged += usize::from(!plan.items("/unjudged").is_empty());
            plan.items("/changes").iter().for_each(|it| *claims.entry(it["action"].to_string()).or_default() += 1);
        }
        let mut verdicts: Vec<_> = passed.iter().flatten().map(|it| gates::was_early(it, &after)).collect();
        let trials = repositories.iter().skip(done / REPOSITORIES % 10).step_by(10).map(|it| it.failing_override(dice));
        verdicts.extend(try_join_all(trials.collect::<Vec<_>>().into_iter().map(|it| gates::failure(bed, it))).await?);
        judged += verdicts.len();
        wrong += verdicts.into_iter().flatten().inspect(|it| println!("{it}")).count();
        (before, done) = (at_rest(bed, |_| true).await?, done + round.len());
        eprint!("\r{done} of {cases} planned\r");
    }
    let claims: Vec<String> =
        claims.iter().map(|(action, count)| format!("{count} {}", action.trim_matches('"'))).collect();
    println!(
        "Plans: {done} cases, {eventful} with changes, {judged} verdicts of a gate, {wrong} with a wrong claim, {unjudged} with a part not judged. Claims: {}",
        claims.join(", ")
    );
    ensure!(wrong == 0, "some plans were wrong");
    Ok(())
}

async fn plan(bed: &Bed, base: Repository, new: &Repository) -> Result<Case> {
    let path = bed.fleet.servers.folder.join(format!("{}.yaml", base.namespace));
    let deletes = base.objects.keys().any(|it| !new.objects.contains_key(it));
    // Without --base, the plan has to find in the live objects what the last apply set.
    let given = base.objects.values().filter(|_| deletes || base.changes.is_multiple_of(2));
    std::fs::write(&path, yaml(&given.collect::<Vec<_>>()))?;
    let command = bed.moorline.command("plan -o json --fail-on none --base")?.path(&path).path(Path::new("-f"));
    let input = if base.changes % 3 == 1 { overlay(bed, new)? } else { "-".into() };
    let command = command.path(&input).env("PATH", &bed.fleet.servers.tools.prefix()?.to_string_lossy());
    let output = command.objects(&new.objects.values().collect::<Vec<_>>()).ok().await?;
    ensure!(!SECRET_WORDS.iter().any(|it| output.stdout.contains(it)), "a Secret's value is in {}", output.stdout);
    Ok(Case { base, plan: output.json()? })
}

/// The files as a Kustomize base without namespaces, and an overlay that sets the namespace. Returns the overlay.
fn overlay(bed: &Bed, files: &Repository) -> Result<PathBuf> {
    let folder = bed.fleet.servers.folder.join(&files.namespace);
    let bare: Vec<Object> =
        files.objects.values().map(|it| it.with(json!({"metadata": {"namespace": null}}))).collect();
    for (file, text) in [
        ("base/all.yaml", yaml(&bare.iter().collect::<Vec<_>>())),
        ("base/kustomization.yaml", "resources: [all.yaml]".into()),
        ("live/kustomization.yaml", format!("namespace: {}\nresources: [../base]", files.namespace)),
    ] {
        std::fs::create_dir_all(folder.join(&file[..4]))?;
        std::fs::write(folder.join(file), text)?;
    }
    Ok(folder.join("live"))
}

/// As GitOps tools do it: apply, and then prune.
async fn apply(bed: &Bed, base: &Repository, new: &Repository) -> Result<()> {
    for (_, object) in new.objects.iter().filter(|(name, it)| base.objects.get(*name) != Some(it)) {
        bed.fleet.api.apply(object).await?;
    }
    for (_, object) in base.objects.iter().filter(|(name, _)| !new.objects.contains_key(*name)) {
        bed.fleet.api.delete(object).await?;
    }
    Ok(())
}

/// Of one namespace, or with an empty name, of all.
async fn copies(bed: &Bed, namespace: &str) -> Result<Copies> {
    let mut copies = Copies::new();
    for member in MEMBERS {
        for (version, kind) in [("apps/v1", "Deployment"), ("v1", "ConfigMap"), ("v1", "Secret"), ("v1", "Service")] {
            let path = format!(
                "{}?labelSelector=karmada.io/managed",
                Object::new(version, kind, "").within(namespace).collection()
            );
            copies.extend(bed.fleet.member(member)?.api.list(&path).await?.iter().map(|it| verdict::copy(member, it)));
        }
    }
    Ok(copies)
}

/// The copies, once they have stopped changing and Moorline waits for nothing. Wrong ones get more time to come right.
async fn at_rest(bed: &Bed, is_right: impl Fn(&Copies) -> bool) -> Result<Copies> {
    let (started, mut last) = (Instant::now(), copies(bed, "").await?);
    loop {
        tokio::time::sleep(QUIET).await;
        let status = bed.moorline.command("status -A -o json")?.ok().await?.json()?;
        let is_passing = |it: &serde_json::Value| {
            ["Held", "Paused", "Leaving", "Moving", "Waiting"].iter().any(|state| it["state"] == *state)
        };
        // An override that fails to render keeps some of these waiting for good, and so does a move to nowhere.
        let lasts =
            |it: &serde_json::Value| it["state"] == "Refused" || it["reason"].to_string().contains("no cluster fits");
        let is_stuck = |it: &serde_json::Value| {
            status.items("/items").iter().any(|other| lasts(other) && other["namespace"] == it["namespace"])
        };
        let is_busy = status.items("/items").iter().any(|it| is_passing(it) && !is_stuck(it));
        let now = copies(bed, "").await?;
        if now == last && ((!is_busy && is_right(&now)) || started.elapsed() > PATIENCE) {
            status
                .items("/items")
                .iter()
                .filter(|it| is_passing(it) && !is_stuck(it))
                .for_each(|it| println!("still pending: {it}"));
            return Ok(now);
        }
        last = now;
    }
}
