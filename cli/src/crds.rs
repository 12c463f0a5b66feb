//! `moorline crds`: compares CRDs across the fleet, and imports some once.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use futures::{StreamExt, stream};
use moorline_karmada::watch::Pages;
use moorline_karmada::{Client, Collection, Error, crds};
use moorline_model::crds::import::{self, Import};
use moorline_model::crds::{Crd, is_karmadas};
use moorline_model::objects::{Cluster, MetaOnly};
use moorline_model::settings::catalog::IMPORT_CRDS;
use moorline_model::settings::{Config, value};
use moorline_model::text::{list, quoted};
use moorline_model::world::Source;
use serde::Serialize;
use serde_json::json;

use crate::session::Session;
use crate::{Exit, output};

/// No Cluster can have this name.
const CONTROL_PLANE: &str = "(karmada)";
const MEMBERS_AT_ONCE: usize = 8;

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Copy CRDs from a member to the control plane, once
    Import(ImportFlags),
}

#[derive(clap::Args)]
struct ImportFlags {
    /// The member's name in Karmada
    cluster: String,
    /// API groups, such as '*.istio.io' [default: the Cluster's import-crds, or else all]
    #[arg(value_name = "PATTERN")]
    patterns: Vec<String>,
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
    /// Read the member with this kubeconfig, where Karmada's cluster proxy cannot reach it
    #[arg(long, value_name = "FILE")]
    from_kubeconfig: Option<PathBuf>,
}

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    let clusters: Vec<Cluster> = Pages::new(session.client(), Collection::clusters())
        .collect()
        .await
        .context("cannot list Karmada's clusters")?;
    match flags.command {
        Some(Command::Import(flags)) => import(session, &clusters, flags).await,
        None => compare(session, &clusters).await,
    }
}

fn unreadable(member: &str, pull_mode: bool, error: &Error) -> String {
    import::unreadable(member, pull_mode, error.code(), &error.to_string())
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    name: String,
    served: bool,
    /// Versions of one name with the same number have the same schema.
    schema_variant: usize,
    #[serde(skip)]
    digest: u64,
}

async fn versions(client: &Client, collection: Collection) -> Result<BTreeMap<String, Vec<Version>>, Error> {
    let (mut pages, mut found) = (Pages::new(client, collection).of_size(crds::PAGE), BTreeMap::new());
    while let Some(page) = pages.next().await? {
        for crd in
            page.iter().filter_map(|it| serde_json::from_str::<Crd>(it.get()).ok()).filter(|it| !is_karmadas(it.name()))
        {
            let versions = crd.versions().iter().map(|version| {
                let mut digest = DefaultHasher::new();
                version["schema"].hash(&mut digest);
                let name = version["name"].as_str().unwrap_or_default().into();
                Version { name, served: version["served"] == true, schema_variant: 1, digest: digest.finish() }
            });
            found.insert(crd.name().to_owned(), versions.collect());
        }
    }
    Ok(found)
}

async fn compare(session: &Session, clusters: &[Cluster]) -> anyhow::Result<Exit> {
    let (client, progress) = (session.client(), output::progress("Members read"));
    let (mut columns, mut problems) =
        (vec![(CONTROL_PLANE, versions(client, Collection::crds()).await?)], BTreeMap::new());
    let read = |it| async move { (it, versions(client, Collection::crds().in_member(Cluster::name(it))).await) };
    let mut members = stream::iter(clusters).map(read).buffered(MEMBERS_AT_ONCE);
    while let Some((cluster, read)) = members.next().await {
        let read = read.inspect_err(|error| {
            _ = problems.insert(cluster.name(), unreadable(cluster.name(), cluster.pull_mode, error))
        });
        columns.push((cluster.name(), read.unwrap_or_default()));
        progress.inc(1);
    }
    drop(progress);

    let places: Vec<&str> = columns.iter().map(|(place, _)| *place).collect();
    let mut rows: BTreeMap<String, BTreeMap<&str, Vec<Version>>> = BTreeMap::new();
    let mut variants: BTreeMap<(String, String), Vec<u64>> = BTreeMap::new();
    for (place, crds) in columns {
        for (name, mut versions) in crds {
            for version in &mut versions {
                let seen = variants.entry((name.clone(), version.name.clone())).or_default();
                seen.extend((!seen.contains(&version.digest)).then_some(version.digest));
                version.schema_variant = 1 + seen.iter().take_while(|digest| **digest != version.digest).count();
            }
            rows.entry(name).or_default().insert(place, versions);
        }
    }
    let differs = |row: &BTreeMap<&str, Vec<Version>>| row.values().flatten().any(|version| version.schema_variant > 1);
    let items: Vec<_> =
        rows.iter().map(|(name, row)| json!({"name": name, "clusters": row, "schemasDiffer": differs(row)})).collect();
    session.format.print(&json!({"items": items, "unreadable": problems}), || {
        let cell = |version: &Version, numbered: bool| {
            let variant = if numbered { format!("#{}", version.schema_variant) } else { String::new() };
            format!("{}{variant}{}", version.name, if version.served { "" } else { "(off)" })
        };
        let lines = rows.iter().map(|(name, row)| {
            let cells = places.iter().map(|place| match row.get(place) {
                Some(versions) => {
                    versions.iter().map(|version| cell(version, differs(row))).collect::<Vec<_>>().join(",")
                }
                None => (if problems.contains_key(place) { "?" } else { "-" }).into(),
            });
            [name.clone()]
                .into_iter()
                .chain(cells)
                .chain([(if differs(row) { "differ" } else { "same" }).into()])
                .collect::<Vec<_>>()
        });
        let table = output::table(&[&["CRD"], &places[..], &["SCHEMAS"]].concat(), lines);
        if table.is_empty() { output::line("There are no CRDs but Karmada's own.") } else { table }
    })?;
    problems.values().for_each(|problem| output::remark(&format!("warning: {problem}")));
    Ok(Exit::Done)
}

async fn import(session: &Session, clusters: &[Cluster], flags: ImportFlags) -> anyhow::Result<Exit> {
    let (client, member) = (session.client(), &*flags.cluster.trim().to_lowercase());
    let cluster = clusters.iter().find(|cluster| cluster.name() == member);
    let (source, collection) = match &flags.from_kubeconfig {
        Some(path) => (Client::connect(Some(path), None).await.context("--from-kubeconfig")?, Collection::crds()),
        None => {
            ensure!(
                cluster.is_some(),
                "there is no Cluster {}; there are {}",
                quoted(member),
                list(clusters.iter().map(Cluster::name))
            );
            (client.clone(), Collection::crds().in_member(member))
        }
    };
    let typed = value::patterns(&flags.patterns.join(","))
        .context("a pattern is an API group, in which * stands for any text")?;
    let defaults = Collection::behind(&Source::Config, &session.home).remove(0);
    let config = Pages::new(client, defaults).collect::<Config>().await?.pop().unwrap_or_default();
    let settings = cluster.map_or(config.global(), |cluster| config.of(cluster));
    ensure!(
        !typed.is_empty() || !settings.is_bad(&IMPORT_CRDS),
        "import-crds has a bad value for {member}; correct it, or give patterns"
    );
    let annotated = settings.import_crds().0;
    let patterns = [typed, annotated].into_iter().find(|patterns| !patterns.is_empty()).unwrap_or(vec!["*".into()]);
    let failed = |error: Error| match &flags.from_kubeconfig {
        Some(_) => anyhow!(error).context("--from-kubeconfig"),
        None => anyhow!(unreadable(member, cluster.is_some_and(|cluster| cluster.pull_mode), &error)),
    };
    let offered: Vec<MetaOnly> = Pages::new(&source, collection.clone().metadata()).collect().await.map_err(failed)?;
    let names: Vec<&str> =
        offered.iter().map(|it| &*it.metadata.name).filter(|name| import::is_wanted(&patterns, name)).collect();
    ensure!(!names.is_empty(), "{member} has no CRD whose API group matches {}", list(&patterns));

    let (progress, mut results) = (output::progress("CRDs done"), Vec::new());
    for name in names {
        let outcome = match source.get::<Crd>(&collection.item(name)).await {
            Ok(Some(theirs)) => copy(client, member, &theirs, flags.dry_run).await,
            Ok(None) => ("skipped", "it has just been deleted".into()),
            Err(error) => ("failed", format!("{:#}", failed(error))),
        };
        results.push([name.to_owned(), outcome.0.to_owned(), outcome.1]);
        progress.inc(1);
    }
    drop(progress);
    let items: Vec<_> = results
        .iter()
        .map(|[name, result, reason]| json!({"name": name, "result": result, "reason": reason}))
        .collect();
    session.format.print(&json!({"items": items, "dryRun": flags.dry_run}), || {
        output::table(&["CRD", "RESULT", "REASON"], results.clone())
    })?;
    Ok(if results.iter().any(|[_, result, _]| result == "failed" || result == "conflict") {
        Exit::Failed
    } else {
        Exit::Done
    })
}

/// The result in one word, and its reason.
async fn copy(client: &Client, member: &str, theirs: &Crd, dry_run: bool) -> (&'static str, String) {
    let attempt = async {
        let local = crds::local(client, theirs.name()).await?;
        let plan = crds::plan(client, local.as_ref(), member, theirs).await?;
        if !dry_run {
            crds::apply(client, theirs.name(), &plan).await?;
        }
        Ok::<_, Error>(plan)
    };
    let note = || (if dry_run { "dry run" } else { "" }).into();
    match attempt.await {
        Ok(Import::Create(_)) => ("created", note()),
        Ok(Import::Update(_)) => ("updated", note()),
        Ok(Import::Current) => ("unchanged", String::new()),
        Ok(Import::Skip(why)) => ("skipped", why.into()),
        Ok(Import::Conflict(why)) => ("conflict", why),
        Err(error) => ("failed", import::rejected(member, error.code(), &error.to_string())),
    }
}
