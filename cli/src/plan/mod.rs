//! `moorline plan`: reads the files and what they touch, and prints what the model says would follow.

mod dry_run;
pub mod files;
pub mod lose;
mod markdown;
mod text;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use moorline_karmada::Collection;
use moorline_karmada::watch::Pages;
use moorline_model::manifest::texts;
use moorline_model::objects::{Key, MetaOnly, Target};
use moorline_model::text::quoted;
use moorline_plan::{Action, Inventory, Plan, Request, drift, plan};

use crate::output::{self, Format};
use crate::session::Session;
use crate::{Exit, manifests};

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// A file, a folder (read to any depth, or built if it has a kustomization), or - for standard input. May be repeated
    #[arg(long = "filename", short, value_name = "FILE|DIR|-", required_unless_present = "lose")]
    files: Vec<PathBuf>,
    /// Instead of files, plan the failure of these clusters: what keeps serving, what fails over, and what goes down
    #[arg(long, value_name = "CLUSTER,...", value_delimiter = ',', conflicts_with_all = ["files", "base", "delete", "prune"])]
    lose: Vec<String>,
    /// The same files before the change. What they have and -f lacks is planned as deleted. May be repeated
    #[arg(long, value_name = "FILE|DIR", conflicts_with = "delete")]
    base: Vec<PathBuf>,
    /// Plan the deletion of these objects, instead of applying them
    #[arg(long, conflicts_with = "prune")]
    delete: bool,
    /// Also plan the deletion of the policies and overrides that the files lack: in the namespaces of the files' own
    /// objects, or only in that of -n, or everywhere with -A. Cluster-wide ones count if the files have any, or with -l
    #[arg(long)]
    prune: bool,
    /// Prune only what matches this label selector
    #[arg(long, short = 'l', requires = "prune")]
    selector: Option<String>,
    /// The actions that give exit code 3. `unguarded` is whatever leaves a member with no guard, `unjudged` whatever could not be judged or read, and `none` is nothing
    #[arg(long, value_name = "ACTION,...", value_delimiter = ',', default_value = "withdraw,detach,leave,down", value_parser = gate)]
    fail_on: Vec<Gate>,
    /// In Markdown, also show the values that are not in the files, such as those that a pipeline has substituted
    #[arg(long)]
    show_values: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Gate {
    Action(Action),
    Unguarded,
    Unjudged,
    None,
}

fn gate(word: &str) -> Result<Gate, String> {
    let letters = |word: &str| word.to_lowercase().replace([' ', '-', '_'], "");
    match letters(word).as_str() {
        "unjudged" | "notjudged" | "unknown" => Ok(Gate::Unjudged),
        "unguarded" => Ok(Gate::Unguarded),
        "none" => Ok(Gate::None),
        given => Action::ALL.into_iter().find(|it| letters(it.verb()) == given).map(Gate::Action).ok_or_else(|| {
            let actions = Action::ALL.map(|it| it.verb().replace(' ', "-")).join(", ");
            format!("{} is none of {actions}, unguarded, unjudged and none", quoted(word))
        }),
    }
}

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    let plan =
        if flags.lose.is_empty() { of_files(session, &flags).await? } else { lose::plan(session, &flags.lose).await? };
    match session.format {
        Format::Markdown => output::write(&markdown::comment(&plan))?,
        format => format.print(&plan, || text::table(&plan))?,
    }
    Ok(exit(&plan, &flags.fail_on))
}

async fn of_files(session: &Session, flags: &Flags) -> anyhow::Result<Plan> {
    let has_stdin = |paths: &[PathBuf]| paths.iter().any(|it| it == Path::new("-"));
    ensure!(!has_stdin(&flags.files) || !has_stdin(&flags.base), "only one of -f and --base can be standard input");
    let (files, base) = (manifests::read_all(&flags.files)?, manifests::read_all(&flags.base)?);
    let stated: Vec<_> =
        files.iter().chain(&base).filter(|_| session.format == Format::Markdown).map(|it| it.object.clone()).collect();
    // Empty output from a failed renderer must not pass a gate, or look like a wish to prune everything.
    ensure!(!files.is_empty(), "the input holds no Kubernetes object");
    let mut request = files::request(session, files, base, flags.delete).await?;

    let namespaced = request.apply.keys().chain(&request.delete).map(|it| it.key().namespace.to_string());
    let mut namespaces: BTreeSet<String> = namespaced.filter(|it| !it.is_empty()).collect();
    if flags.prune && (session.all_namespaces || session.namespace_is_given) {
        namespaces.insert(if session.all_namespaces { String::new() } else { session.namespace.clone() });
    }
    let progress = output::progress("Objects read");
    let count = |objects: usize| progress.inc(objects as u64);
    let mut survey = session.survey(&namespaces, &count).await?;
    if flags.prune {
        prune(session, &survey.inventory, &mut request, flags.selector.as_deref(), &namespaces).await?;
    }
    for has_read_templates in [false, true] {
        survey.reach(&request.reach(&survey.inventory, has_read_templates)).await?;
    }
    if survey.inventory.world.rules.overrides().any(drift::is_aimed_by_label) {
        survey.copies().await?;
    }
    progress.finish_and_clear();

    let mut plan = plan(&survey.inventory, &request);
    plan.warnings.extend(survey.lacks_config.then(|| session.config_gap()));
    dry_run::check(session, request.writes(&survey.inventory), &mut plan).await;
    if session.format == Format::Markdown && !flags.show_values {
        plan.hide_all_but(&stated.iter().flat_map(texts).collect());
    }
    Ok(plan)
}

fn exit(plan: &Plan, gates: &[Gate]) -> Exit {
    let closes = |gate: &Gate| match gate {
        Gate::Action(action) => plan.changes.iter().any(|it| it.action == *action),
        Gate::Unjudged => !plan.unjudged.is_empty() || !plan.unread.is_empty(),
        Gate::Unguarded => plan.changes.iter().any(|it| it.is_unguarded()),
        Gate::None => false,
    };
    match gates.iter().any(closes) {
        true => Exit::WouldRemove,
        false if plan.refusals.is_empty() => Exit::Done,
        false => Exit::Failed,
    }
}

async fn prune(
    session: &Session,
    inventory: &Inventory,
    request: &mut Request,
    selector: Option<&str>,
    namespaces: &BTreeSet<String>,
) -> anyhow::Result<()> {
    let mut labelled = BTreeSet::new();
    let kinds =
        [(Collection::policies(), Target::Policy as fn(Key) -> Target), (Collection::overrides(), Target::Override)];
    for (selector, ([namespaced, cluster_wide], target)) in selector.into_iter().cycle().zip(kinds) {
        for collection in namespaces.iter().map(|it| namespaced.clone().within(it)).chain([cluster_wide]) {
            let found: Vec<MetaOnly> =
                Pages::new(session.client(), collection.metadata().matching(selector)).collect().await?;
            labelled.extend(found.iter().map(|it| target(it.metadata.key())));
        }
    }
    let stated: BTreeSet<_> = request.apply.keys().map(|it| it.key().namespace.clone()).collect();
    let has_cluster_wide = request.apply.keys().any(|it| it.key().cluster_wide() && !matches!(it, Target::Template(_)));
    let in_scope = |key: &Key| match key.cluster_wide() {
        _ if session.all_namespaces || session.namespace_is_given => session.covers(key),
        true => has_cluster_wide || selector.is_some(),
        false => stated.contains(&key.namespace),
    };
    request.prune(inventory, |it| in_scope(it.key()) && (selector.is_none() || labelled.contains(it)));
    let mut spared = Request::default();
    spared.prune(inventory, |it| {
        it.key().cluster_wide() && !in_scope(it.key()) && !session.namespace_is_given && request.base.is_empty()
    });
    request.spared = spared.delete;
    Ok(())
}

#[test]
fn gates_are_named_as_people_type_them() {
    let hand_over = Ok(Gate::Action(Action::HandOver));
    assert_eq!(["hand-over", " Hand Over", "HANDOVER"].map(gate), [hand_over.clone(), hand_over.clone(), hand_over]);
    assert_eq!(["not-judged", "None"].map(gate), [Ok(Gate::Unjudged), Ok(Gate::None)]);
    assert!(gate("leaf").unwrap_err().starts_with("\"leaf\" is none of down, withdraw, detach, leave, "));
}
