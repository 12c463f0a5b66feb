//! Says which object of the control plane each manifest means, and refuses those that the API server would.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use moorline_model::manifest::text;
use moorline_model::names::MOORLINE;
use moorline_model::objects::{Key, Kind, MetaOnly, Override, Policy, Target, Workload, cause};
use moorline_model::text::quoted;
use moorline_plan::Request;
use serde_json::{Value, json};

use crate::manifests::Manifest;
use crate::output;
use crate::session::Session;

/// For each kind that is served, whether it is namespaced.
type Scopes = BTreeMap<Kind, bool>;

fn kind_of(object: &Value) -> Kind {
    Kind::new(text(&object["apiVersion"]), text(&object["kind"]))
}

pub async fn request(
    session: &Session,
    mut files: Vec<Manifest>,
    mut base: Vec<Manifest>,
    delete: bool,
) -> anyhow::Result<Request> {
    let (mut better, mut converted) = (BTreeMap::new(), BTreeSet::new());
    for kind in files.iter().chain(&base).map(|it| kind_of(&it.object)).collect::<BTreeSet<_>>() {
        better.extend(session.actor.discovery.better_than(&kind).await?.map(|it| (kind, it)));
    }
    for it in files.iter_mut().chain(&mut base) {
        if let Some(kind) = better.get(&kind_of(&it.object)).filter(|it| !it.is_karmadas()) {
            it.object["apiVersion"] = json!(kind.api_version);
            converted.insert(it.origin.clone());
        }
    }
    // It gets a new name each time, as a hook's Job does, so no policy can select it by name and nothing can be compared.
    let is_generated = |it: &mut Manifest| {
        it.object["metadata"]["name"].is_null() && it.object["metadata"]["generateName"].is_string()
    };
    base.retain_mut(|it| !is_generated(it));
    for it in files.extract_if(.., is_generated) {
        output::remark(&format!("warning: {}: not planned, since it has only a generateName", it.origin));
    }
    let kinds: BTreeSet<Kind> = files.iter().chain(&base).map(|it| kind_of(&it.object)).collect();
    let scope =
        async |kind: Kind| anyhow::Ok(session.actor.discovery.resource(&kind).await?.map(|it| (kind, it.namespaced)));
    let scopes: Vec<_> = stream::iter(kinds).map(scope).buffer_unordered(8).try_collect().await?;
    let (scopes, mut request): (Scopes, _) = (scopes.into_iter().flatten().collect(), Request::default());
    let config = Workload { kind: Kind::new("v1", "ConfigMap"), key: Key::new(&session.home, MOORLINE) };

    for Manifest { origin, mut object } in files {
        match identify(session, &scopes, &mut object, delete).context(origin.clone())? {
            Target::Template(it) if it == config => {
                request.config = Some((it, if delete { Default::default() } else { decode(&object).context(origin)? }))
            }
            Target::Template(it) if it.kind.group() == "kustomize.config.k8s.io" => {
                output::remark(&format!("warning: {origin}: not followed; give its folder instead"));
            }
            Target::Template(it) if !scopes.contains_key(&it.kind) => request.unserved.extend((!delete).then_some(it)),
            target if delete => _ = request.delete.insert(target),
            target => {
                if let (Target::Template(it), true) = (&target, converted.contains(&origin)) {
                    request.converted.insert(it.clone());
                }
                request.apply.insert(target, object);
            }
        }
    }
    let unversioned = |it: &Target| (it.kind().group().to_owned(), it.kind().name, it.key().clone());
    let stated: BTreeSet<_> = request.apply.keys().map(unversioned).collect();
    for Manifest { origin, mut object } in base {
        // The change may be the one that mends a bad file.
        let Ok(target) = identify(session, &scopes, &mut object, true) else {
            output::remark(&format!("warning: {origin}: skipped, since it can never have been applied"));
            continue;
        };
        if target == Target::Template(config.clone()) {
            request.config.get_or_insert((config.clone(), Default::default()));
        } else if stated.contains(&unversioned(&target)) {
            request.base.insert(target, object);
        } else {
            request.delete.insert(target);
        }
    }
    Ok(request)
}

/// Fills in the object's namespace. With `by_name`, its spec does not matter.
fn identify(session: &Session, scopes: &Scopes, object: &mut Value, by_name: bool) -> anyhow::Result<Target> {
    let (kind, name) = (kind_of(object), text(&object["metadata"]["name"]).to_owned());
    let namespace = object["metadata"]["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or(&session.namespace);
    let [namespaced, cluster_wide] = [Key::new(namespace, &name), Key::new("", &name)];
    let mut rules = [&namespaced, &cluster_wide]
        .into_iter()
        .flat_map(|key| [Target::Policy(key.clone()), Target::Override(key.clone())]);
    let rule = rules.find(|it| {
        it.kind().name.eq_ignore_ascii_case(kind.name.trim()) && kind.api_version.to_lowercase().contains("karmada")
    });
    let target = rule.unwrap_or_else(|| {
        let key = if scopes.get(&kind) == Some(&false) { &cluster_wide } else { &namespaced }.clone();
        Target::Template(Workload { kind: kind.clone(), key })
    });
    let expected = target.kind();
    ensure!(
        kind == expected,
        "{} {} should be {} {}",
        quoted(&kind.api_version),
        quoted(&kind.name),
        expected.api_version,
        expected.name
    );
    if matches!(target, Target::Template(_)) && !scopes.contains_key(&kind) {
        return Ok(target);
    }
    ensure!(!name.is_empty(), "the {} has no metadata.name", kind.name);
    object["metadata"]["namespace"] = json!(target.key().namespace);
    if by_name {
        return Ok(target);
    } else if kind.is_secret() {
        // An error of the decoder quotes the value that it met.
        ensure!(
            decode::<MetaOnly>(object).is_ok(),
            "the metadata of {target} does not decode; labels and annotations need quotes"
        );
        let is_text =
            |map: &Value| map.is_null() || map.as_object().is_some_and(|it| it.values().all(Value::is_string));
        ensure!(
            is_text(&object["data"]) && is_text(&object["stringData"]),
            "a value of {target} is not text, and needs quotes"
        );
    }
    decode::<MetaOnly>(object)?;
    let replicas = &object["spec"]["replicas"];
    ensure!(
        !kind.is_known() || replicas.is_null() || replicas.is_u64(),
        "spec.replicas of {target} must be a number, without quotes"
    );
    let unreadable = match &target {
        Target::Policy(_) => {
            let policy: Policy = decode(object)?;
            ensure!(
                policy.unreadable.is_some() || !policy.selectors.is_empty(),
                "{target} has no spec.resourceSelectors"
            );
            policy.unreadable
        }
        Target::Override(_) => decode::<Override>(object)?.unreadable,
        _ => None,
    };
    if let Some(why) = unreadable {
        bail!("the spec of {target}: {why}");
    }
    Ok(target)
}

fn decode<T: serde::de::DeserializeOwned>(object: &Value) -> anyhow::Result<T> {
    serde_json::from_str(&object.to_string())
        .map_err(|error| anyhow::anyhow!("{}; labels and annotations need quotes", cause(&error)))
}
