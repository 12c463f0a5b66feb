//! `moorline plan`: turns manifests into proposals, and prints what the model says would follow.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use moorline_karmada::Collection;
use moorline_karmada::watch::Pages;
use moorline_model::World;
use moorline_model::admission::forecast::{Forecast, forecast};
use moorline_model::names::{MOORLINE, PIN_LABEL};
use moorline_model::objects::{Key, Kind, MetaOnly, Override, Policy, Target, Template, Workload, cause};
use moorline_model::preview::{Outcome, Preview, Proposal};
use moorline_model::text::quoted;
use serde_json::{Value, json};

use crate::manifests::{self, Manifest};
use crate::session::Session;
use crate::{Exit, applied, output};

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// A file, a folder (read to any depth), or - for standard input. May be repeated
    #[arg(long = "filename", short, value_name = "FILE|DIR|-", required = true)]
    files: Vec<PathBuf>,
    /// Plan the deletion of these objects, instead of applying them
    #[arg(long, conflicts_with = "prune")]
    delete: bool,
    /// Also plan the deletion of the policies and overrides that the files lack: in the files' namespaces and
    /// cluster-wide, or only in the namespace of -n, or everywhere with -A
    #[arg(long)]
    prune: bool,
    /// Prune only what matches this label selector
    #[arg(long, short = 'l', requires = "prune")]
    selector: Option<String>,
}

/// The metadata of the policies and overrides that exist, and of the templates that the files name.
type Live = BTreeMap<Target, Value>;

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    let mut manifests = Vec::new();
    for path in &flags.files {
        manifests.extend(manifests::read(path)?);
    }
    // Empty output from a failed renderer must not pass a gate, or look like a wish to prune everything.
    ensure!(!manifests.is_empty(), "the input holds no Kubernetes object");
    let world = session.world().await?;
    let mut live = live(session, "").await?;
    live.extend(applied::templates(session, &world, &manifests).await?);

    let (mut proposals, mut stated, mut namespaces) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for Manifest { origin, object } in manifests {
        namespaces.insert(object["metadata"]["namespace"].as_str().unwrap_or(&session.namespace).to_owned());
        let proposal = propose(session, &world, &live, object, flags.delete).context(origin)?;
        stated.extend(match &proposal {
            Some(Proposal::Policy(it)) => Some(Target::Policy(it.meta.key.clone())),
            Some(Proposal::Override(it)) => Some(Target::Override(it.meta.key.clone())),
            _ => None,
        });
        proposals.extend(proposal);
    }
    if flags.prune {
        let prunable = if let Some(selector) = &flags.selector { self::live(session, selector).await? } else { live };
        let in_scope = |key: &Key| {
            if session.namespace_is_given || key.cluster_wide() {
                session.covers(key)
            } else {
                session.all_namespaces || namespaces.contains(&*key.namespace)
            }
        };
        let is_ours = |meta: &Value| {
            meta["labels"].get(PIN_LABEL).is_some() || meta["labels"]["app.kubernetes.io/managed-by"] == MOORLINE
        };
        let rules = prunable.iter().filter(|(it, _)| !matches!(it, Target::Template(_)));
        let missing = rules.filter(|(it, meta)| in_scope(it.key()) && !stated.contains(it) && !is_ours(meta));
        proposals.extend(missing.filter_map(|(target, _)| Proposal::deleting(target)));
    }

    let preview = Preview::new(&world, &proposals);
    let changes = preview.outcomes();
    let Forecast { refusals, warnings } = forecast(&preview, &changes);
    let data = json!({"changes": changes, "refusals": refusals, "warnings": warnings});
    session.format.print(&data, || text(&changes, &refusals, &warnings))?;
    Ok(match changes.iter().any(|change| change.action.removes()) {
        true => Exit::WouldRemove,
        false if refusals.is_empty() => Exit::Done,
        false => Exit::Failed,
    })
}

async fn live(session: &Session, selector: &str) -> anyhow::Result<Live> {
    let mut live = Live::new();
    for (collections, target) in
        [(Collection::policies(), Target::Policy as fn(Key) -> Target), (Collection::overrides(), Target::Override)]
    {
        for collection in collections {
            for mut object in
                Pages::new(session.client(), collection.metadata().matching(selector)).collect::<Value>().await?
            {
                let meta = object["metadata"].take();
                live.insert(target(serde_json::from_value(meta.clone())?), meta);
            }
        }
    }
    Ok(live)
}

/// `None` for an object that concerns no workload.
fn propose(
    session: &Session,
    world: &World,
    live: &Live,
    mut object: Value,
    delete: bool,
) -> anyhow::Result<Option<Proposal>> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (kind, name) =
        (Kind::new(&text(&object["apiVersion"]), &text(&object["kind"])), text(&object["metadata"]["name"]));
    let namespace = object["metadata"]["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or(&session.namespace);
    let keys = [Key::new(namespace, &name), Key::new("", &name)];
    let is_config = kind == Kind::new("v1", "ConfigMap") && keys[0] == Key::new(&session.home, MOORLINE);
    if is_config {
        return Ok(Some(Proposal::Config(if delete { Default::default() } else { decode(&object)? })));
    }

    let mut rules = keys.iter().flat_map(|key| [Target::Policy(key.clone()), Target::Override(key.clone())]);
    let rule = rules.find(|it| {
        it.kind().name.eq_ignore_ascii_case(kind.name.trim()) && kind.api_version.to_lowercase().contains("karmada")
    });
    let Some(target) = rule else {
        let Some(workload) =
            keys.into_iter().map(|key| Workload { kind: kind.clone(), key }).find(|it| world.binding_of(it).is_some())
        else {
            return Ok(None);
        };
        object["metadata"]["namespace"] = json!(workload.key.namespace);
        decode::<MetaOnly>(&object)?;
        applied::carry_over(live.get(&Target::Template(workload.clone())), &mut object);
        let template = || {
            anyhow::Ok(Proposal::Template(kind.clone(), Template::new(&kind, decode::<MetaOnly>(&object)?.metadata)))
        };
        return if delete { Ok(Some(Proposal::DeleteTemplate(workload))) } else { template().map(Some) };
    };
    let expected = target.kind();
    ensure!(
        kind == expected,
        "{} {} should be {} {}",
        quoted(&kind.api_version),
        quoted(&kind.name),
        expected.api_version,
        expected.name
    );
    ensure!(!name.is_empty(), "the {} has no metadata.name", kind.name);
    if delete {
        return Ok(Proposal::deleting(&target));
    }
    object["metadata"]["namespace"] = json!(target.key().namespace);
    decode::<MetaOnly>(&object)?;
    applied::carry_over(live.get(&target), &mut object);
    let proposal = if matches!(target, Target::Policy(_)) {
        Proposal::Policy(decode(&object)?)
    } else {
        Proposal::Override(decode(&object)?)
    };
    match &proposal {
        Proposal::Policy(Policy { unreadable: Some(why), .. })
        | Proposal::Override(Override { unreadable: Some(why), .. }) => {
            bail!("the spec of {target}: {why}")
        }
        Proposal::Policy(policy) if policy.selectors.is_empty() => bail!("{target} has no spec.resourceSelectors"),
        _ => Ok(Some(proposal)),
    }
}

fn decode<T: serde::de::DeserializeOwned>(object: &Value) -> anyhow::Result<T> {
    serde_json::from_str(&object.to_string())
        .map_err(|error| anyhow::anyhow!("{}; labels and annotations need quotes", cause(&error)))
}

fn text(changes: &[Outcome], refusals: &[String], warnings: &[String]) -> String {
    let rows = changes
        .iter()
        .map(|it| [it.action.verb().into(), it.workload.to_string(), it.clusters.join(","), it.reason.clone()]);
    let warned = warnings.iter().map(|why| output::line(&format!("Warning: {why}")));
    let refused = refusals.iter().map(|why| output::line(&format!("Refused: {why}"))).chain(warned);
    let text = output::table(&["ACTION", "WORKLOAD", "CLUSTERS", "REASON"], rows) + &refused.collect::<String>();
    if text.is_empty() { output::line("No workload would lose its policy or an override.") } else { text }
}
