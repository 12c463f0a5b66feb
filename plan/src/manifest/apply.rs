//! What an object becomes when a file is applied over it.
//!
//! A field that the file lacks goes if an earlier apply set it, and stays otherwise. A dry run would tell that exactly,
//! but takes the right to write and a request for each object.

use serde_json::{Map, Value, json};

use super::defaults;
use moorline_model::manifest::{child, items, text};
use moorline_model::names::LAST_APPLIED;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Schema {
    BuiltIn,
    /// Its CRD may have defaults, of which nothing is known here.
    Custom,
    /// A policy or an override, whose defaults change nothing that Moorline reads.
    Rule,
}

pub(crate) struct Applied {
    pub object: Value,
    /// The fields that are left in place, although the apply may remove them.
    pub unsure: Vec<String>,
}

/// `base` is the file as it was before the change.
pub(crate) fn applied(schema: Schema, live: Option<&Value>, base: Option<&Value>, file: &Value) -> Applied {
    let live = live.unwrap_or(&Value::Null);
    let last = serde_json::from_str(text(&live["metadata"]["annotations"][LAST_APPLIED])).ok();
    let appliers = items(&live["metadata"]["managedFields"]).iter().filter(|it| it["operation"] == "Apply");
    let owned = appliers.filter(|it| it["subresource"].is_null()).map(|it| owned(live, &it["fieldsV1"]));
    // Those two say exactly what a file stated. The managed fields also have what other appliers set.
    let mut earlier: Vec<Value> = base.cloned().into_iter().chain(last).collect();
    if earlier.is_empty() {
        earlier.extend(owned);
    }
    let mut file = file.clone();
    earlier.iter_mut().chain([&mut file]).for_each(defaults::encode_secret);

    let mut merger = Merger { schema, whole: live, base, unsure: Vec::new() };
    let earlier = if earlier.is_empty() { Earlier::Unknown } else { Earlier::Set(earlier.iter().collect()) };
    let stated = |object: &Value| {
        let mut fields = object.as_object().cloned().unwrap_or_default();
        fields.remove("status");
        let maps = ["labels", "annotations"]
            .map(|map| (map.into(), json!(object["metadata"][map].as_object().unwrap_or(&Map::new()))));
        fields.insert("metadata".into(), Map::from_iter(maps).into());
        Value::Object(fields)
    };
    let mut object = merger.value(Place::default(), &stated(live), &earlier, &stated(&file));
    let mut metadata = if live.is_null() { &file } else { live }["metadata"].clone();
    ["labels", "annotations"].into_iter().for_each(|map| metadata[map] = object["metadata"][map].take());
    object["metadata"] = metadata;
    if schema == Schema::BuiltIn && stated(&object) != stated(live) {
        defaults::fill(&mut object);
    }
    Applied { object, unsure: merger.unsure }
}

/// The part of `live` that a manager's `fieldsV1` names, with `true` for each value that is owned whole.
fn owned(live: &Value, fields: &Value) -> Value {
    let fields = || fields.as_object().into_iter().flatten();
    if fields().next().is_none() {
        return Value::Bool(true);
    } else if !live.is_array() {
        return fields()
            .filter_map(|(name, inner)| name.strip_prefix("f:").map(|it| (it, owned(&live[it], inner))))
            .collect();
    }
    let keyed =
        fields().filter_map(|(name, inner)| Some((serde_json::from_str(name.strip_prefix("k:")?).ok()?, inner)));
    let keyed: Vec<(Map<String, Value>, &Value)> = keyed.collect();
    let element = |element: &Value| {
        let (key, inner) = keyed.iter().find(|(key, _)| key.iter().all(|(name, value)| element[name] == *value))?;
        let mut part = owned(element, inner).as_object().cloned().unwrap_or_default();
        part.extend(key.clone());
        Some(Value::Object(part))
    };
    items(live).iter().map(|it| element(it).unwrap_or_default()).collect()
}

/// What earlier applies said at one place in the object.
enum Earlier<'a> {
    Set(Vec<&'a Value>),
    /// A server-side apply owns all of it, defaults included.
    Whole,
    /// It was never applied. Helm removes what its chart drops, and kubectl would not.
    Unknown,
}

impl<'a> Earlier<'a> {
    fn within(&self, part: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        match self {
            Self::Set(values) if values.contains(&&Value::Bool(true)) => Self::Whole,
            Self::Set(values) => Self::Set(values.iter().copied().filter_map(part).collect()),
            Self::Whole => Self::Whole,
            Self::Unknown => Self::Unknown,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Place<'a> {
    pointer: &'a str,
    parent: &'a str,
    field: &'a str,
}

struct Merger<'a> {
    schema: Schema,
    /// The live object.
    whole: &'a Value,
    base: Option<&'a Value>,
    unsure: Vec<String>,
}

impl Merger<'_> {
    fn value(&mut self, at: Place, live: &Value, earlier: &Earlier, file: &Value) -> Value {
        match file {
            Value::Object(file) => self.map(at, live, earlier, file).into(),
            Value::Array(file) => self.list(at, items(live), earlier, file).into(),
            _ if defaults::is_same(at.parent, at.field, live, file) => live.clone(),
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => file.clone(),
        }
    }

    fn map(&mut self, at: Place, live: &Value, earlier: &Earlier, file: &Map<String, Value>) -> Map<String, Value> {
        let is_typed = self.schema == Schema::BuiltIn && !defaults::is_free_map(at.field);
        let mut merged = Map::new();
        for (field, value) in file {
            let is_empty = is_typed && at.pointer != "/metadata" && defaults::is_dropped(field, value);
            if is_empty && live[field] == *value {
                merged.insert(field.clone(), value.clone());
            } else if is_empty && value.is_string() && defaults::is_derived(field) {
                merged.extend(live.get(field).map(|it| (field.clone(), it.clone())));
            } else if !is_empty || live[field].is_object() {
                let place = Place { pointer: &child(at.pointer, field), parent: at.field, field };
                merged
                    .insert(field.clone(), self.value(place, &live[field], &earlier.within(|it| it.get(field)), value));
            }
        }
        for (field, value) in live.as_object().into_iter().flatten().filter(|(field, _)| !file.contains_key(*field)) {
            let place = Place { pointer: &child(at.pointer, field), parent: at.field, field };
            merged
                .extend(self.unstated(place, value, &earlier.within(|it| it.get(field))).map(|it| (field.clone(), it)));
        }
        merged
    }

    /// What is left of a field that the file lacks.
    fn unstated(&mut self, at: Place, live: &Value, earlier: &Earlier) -> Option<Value> {
        let is_free = defaults::is_free_map(at.parent);
        let is_typed = self.schema == Schema::BuiltIn && !is_free;
        let is_blank = live.is_null() || live.as_object().is_some_and(Map::is_empty);
        let was_stated = matches!(earlier, Earlier::Set(values) if !values.is_empty());
        let stays = match earlier {
            _ if is_typed && defaults::is_default(text(&self.whole["kind"]), at.parent, at.field, live) => true,
            _ if is_free
                && is_tools_mark(self.whole, at.field)
                && self.base.is_none_or(|it| it.pointer(at.pointer).is_none()) =>
            {
                true
            }
            _ if is_typed && is_blank && !defaults::counts_when_empty(at.field) => true,
            // What others have added to a map or a merged list outlasts it.
            _ if defaults::is_free_map(at.field) && live.is_object() => {
                return Some(self.map(at, live, earlier, &Map::new())).filter(|it| !it.is_empty()).map(Value::from);
            }
            Earlier::Set(_) => !was_stated,
            Earlier::Whole | Earlier::Unknown if is_typed && (defaults::is_derived(at.field) || live == "") => true,
            Earlier::Whole | Earlier::Unknown if is_free || self.schema == Schema::Rule => false,
            Earlier::Whole if is_typed => false,
            Earlier::Whole | Earlier::Unknown => {
                self.unsure.push(at.pointer.into());
                true
            }
        };
        stays.then(|| live.clone())
    }

    fn list(&mut self, at: Place, live: &[Value], earlier: &Earlier, file: &[Value]) -> Vec<Value> {
        let is_unique = |key: &str, list: &[Value]| {
            list.iter()
                .enumerate()
                .all(|(i, it)| !it[key].is_null() && list[..i].iter().all(|other| other[key] != it[key]))
        };
        let keys: &[&str] = match at.field {
            _ if self.schema != Schema::BuiltIn => &[],
            "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" | "secrets" => &["name"],
            "volumeMounts" => &["mountPath"],
            "ports" => &["containerPort", "port"],
            _ => &[],
        };
        let key = keys.iter().copied().find(|key| is_unique(key, live) && is_unique(key, file));
        let twin = |list: &[Value], index: usize, of: &Value| match key {
            Some(key) => list.iter().position(|it| it[key] == of[key]),
            None => (index < list.len()).then_some(index),
        };
        let earlier_of = |index: usize, of: &Value| earlier.within(|it| items(it).get(twin(items(it), index, of)?));
        let mut merged = Vec::new();
        for (index, element) in file.iter().enumerate() {
            let (pointer, old) = (format!("{}/{index}", at.pointer), twin(live, index, element));
            let (place, doubts) = (Place { pointer: &pointer, parent: at.field, field: "" }, self.unsure.len());
            let old = old.map_or(&Value::Null, |index| &live[index]);
            let new = self.value(place, old, &earlier_of(index, element), element);
            if key.is_some() || new == *old {
                merged.push(new);
            } else {
                // Such a list is replaced whole, so an element that differs inherits nothing but defaults.
                let heir = if self.schema == Schema::BuiltIn { old } else { &Value::Null };
                self.unsure.truncate(doubts);
                merged.push(self.value(place, heir, &Earlier::Whole, element));
            }
        }
        for (index, element) in
            live.iter().enumerate().filter(|(index, it)| key.is_some() && twin(file, *index, it).is_none())
        {
            if matches!(earlier_of(index, element), Earlier::Set(values) if values.is_empty()) {
                merged.insert(index.min(merged.len()), element.clone());
            }
        }
        merged
    }
}

/// Whether Kubernetes, Karmada or a GitOps tool adds this label or annotation beside those of the file.
fn is_tools_mark(live: &Value, key: &str) -> bool {
    const PREFIXES: [&str; 11] = [
        "propagationpolicy.karmada.io/",
        "clusterpropagationpolicy.karmada.io/",
        "meta.helm.sh/",
        "kustomize.toolkit.fluxcd.io/n",
        "helm.toolkit.fluxcd.io/n",
        "argocd.argoproj.io/tracking-id",
        "argocd.argoproj.io/instance",
        "applyset.kubernetes.io/",
        "deployment.kubernetes.io/",
        "deprecated.daemonset.",
        "kubectl.kubernetes.io/restartedAt",
    ];
    let metadata = &live["metadata"];
    match key.trim_start_matches("batch.kubernetes.io/") {
        // Files state these two as well, so they are a tool's only where that tool is at work.
        "app.kubernetes.io/instance" => {
            items(&metadata["managedFields"]).iter().any(|it| text(&it["manager"]).starts_with("argocd"))
        }
        "app.kubernetes.io/managed-by" => metadata["labels"][key] == "Helm",
        "controller-uid" | "job-name" | "kubernetes.io/metadata.name" | LAST_APPLIED => true,
        _ => PREFIXES.iter().any(|it| key.starts_with(it)),
    }
}
