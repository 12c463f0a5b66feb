//! One namespace's files, and the changes that people make to them.

use std::collections::BTreeMap;

use moorline_e2e::bed::POLICY_API;
use moorline_e2e::bed::object::Object;
use moorline_e2e::harness::fixtures::deployment;
use serde_json::{Value, json};

use crate::agreement::{Dice, MEMBERS};

/// The start of every value in a Secret, plain and encoded.
pub const SECRET_WORDS: [&str; 2] = ["hunter", "aHVudGVy"];
const WORDS: [&str; 3] = ["x", "y", "z"];
const IMAGES: [&str; 4] = [
    "app:1",
    "team/app:2",
    "registry.test:5000/team/app:3",
    "app@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
];
/// In the order of an apply.
const TEMPLATES: [&str; 5] = ["2 api", "2 web", "2 settings", "2 token", "2 front"];
const OVERRIDES: [&str; 4] = ["1 a", "1 b", "1 c", "1 wide"];
const POLICIES: [&str; 3] = ["3 main", "3 other", "3 wide"];

#[derive(Clone)]
pub struct Repository {
    pub namespace: String,
    pub objects: BTreeMap<&'static str, Object>,
    pub changes: usize,
}

impl Repository {
    pub fn new(namespace: &str) -> Self {
        Self { namespace: namespace.into(), objects: BTreeMap::new(), changes: 0 }
    }

    pub fn json(&self) -> Value {
        self.objects.iter().map(|(name, it)| (*name, it.0.clone())).collect()
    }

    pub fn change(&mut self, dice: &mut Dice) {
        let base = self.objects.clone();
        if base.is_empty() {
            for name in TEMPLATES.into_iter().chain(["1 a", "3 main"]) {
                self.objects.insert(name, self.make(dice, name));
            }
        }
        while self.objects == base || dice.0.bool() {
            let name = dice
                .pick(&[&TEMPLATES[..], &TEMPLATES[..2], &OVERRIDES, &OVERRIDES, &POLICIES, &["3 main"; 5]].concat());
            let fresh = self.make(dice, name);
            match self.objects.get_mut(name) {
                None => _ = self.objects.insert(name, fresh),
                // One object always stays, since a plan refuses an empty input.
                Some(_) if dice.0.u8(..7) == 0 && name != "2 front" => _ = self.objects.remove(name),
                Some(object) => {
                    let parts: &[&str] = match object.kind() {
                        "Deployment" => &[
                            "/spec/replicas",
                            "/metadata/labels",
                            "/spec/template/spec/containers",
                            "/spec/template/spec/volumes",
                        ],
                        "ConfigMap" => &["/data", "/metadata/labels"],
                        "Secret" => &["/stringData"],
                        "Service" => &["/spec/ports"],
                        kind if kind.ends_with("OverridePolicy") => &[
                            "/spec/overrideRules/0/targetCluster",
                            "/spec/overrideRules/0/overriders",
                            "/spec/overrideRules",
                            "/spec/resourceSelectors",
                        ],
                        _ => &[
                            "/spec/placement",
                            "/spec/placement",
                            "/spec/placement",
                            "/spec/resourceSelectors",
                            "/spec/priority",
                            "/spec/propagateDeps",
                            "/metadata/annotations",
                        ],
                    };
                    let part = dice.pick(parts);
                    if let Some((old, new)) = object.0.pointer_mut(part).zip(fresh.pointer(part)) {
                        *old = new.clone();
                    }
                }
            }
        }
        self.changes += 1;
    }

    /// An override that cannot be applied, wherever it selects something. Its path is its own.
    pub fn failing_override(&self, dice: &mut Dice) -> Object {
        let kind = dice.pick(&["Deployment", "Deployment", "ConfigMap", "Secret"]);
        let patch = json!([{"operator": "replace", "path": format!("/absent/in-change-{}", self.changes), "value": 1}]);
        let rule = json!({"targetCluster": affinity(dice), "overriders": {"plaintext": patch}});
        let spec = json!({"resourceSelectors": [selector(dice, kind)], "overrideRules": [rule]});
        Object::new(POLICY_API, "OverridePolicy", "failing").within(&self.namespace).spec(spec).set("settle", "1s")
    }

    fn make(&self, dice: &mut Dice, id: &str) -> Object {
        let (name, namespace) = (&id[2..], &self.namespace);
        let labels =
            json!({"metadata": {"labels": {"tier": dice.pick(&WORDS[..2])}, "annotations": {"note": "plain"}}});
        let object = match id {
            "2 api" | "2 web" => workload(dice, name),
            "2 settings" => Object::new("v1", "ConfigMap", name).with(json!({"data": {
                "level": dice.pick(&WORDS),
                "app.json": json!({"db": {"host": dice.pick(&WORDS), "port": 5432}}).to_string(),
                "app.yaml": format!("db:\n  host: h{}\n  pool: [1, 2]\n", dice.pick(&WORDS)),
            }})),
            "2 token" => Object::new("v1", "Secret", name).with(json!({"stringData": {"key": format!("hunter{}", dice.0.u8(..9))}})),
            "2 front" => Object::new("v1", "Service", name).spec(json!({"clusterIP": "None", "ports": [{"name": "http", "port": 80, "targetPort": 8080 + dice.0.u16(..3)}]})),
            _ => {
                let rule = if id.starts_with('1') { overriding(dice, name) } else { policy(dice, name) };
                let selectors = rule.items("/spec/resourceSelectors").iter().map(|it| Object(it.clone()).with(json!({"namespace": namespace})).0);
                let wide = rule.spec(json!({"resourceSelectors": selectors.collect::<Vec<_>>()})).within(namespace).cluster_wide();
                return if name == "wide" { wide } else { rule.within(namespace) };
            }
        };
        object.with(labels).within(namespace)
    }
}

fn workload(dice: &mut Dice, name: &str) -> Object {
    let mut app = Object(json!({"name": "app", "image": dice.pick(&IMAGES), "imagePullPolicy": "IfNotPresent"}));
    app = app.with(json!({"args": dice.maybe(2, |it| json!(["--a", it.pick(&WORDS)])), "env": dice.maybe(2, |it| json!([{"name": "A", "value": it.pick(&WORDS)}]))}));
    let side = json!({"name": "side", "image": "side:1", "command": ["run", "fast"]});
    let volumes = [
        json!({"name": "settings", "configMap": {"name": "settings", "defaultMode": 420}}),
        json!({"name": "token", "secret": {"secretName": "token", "defaultMode": 420}}),
    ];
    let volumes: Vec<Value> = volumes
        .into_iter()
        .filter(|_| dice.0.u8(..3) > 0)
        .chain([json!({"name": "scratch", "emptyDir": {}})])
        .collect();
    let replicas = [0, 1, 3, 5, 6, 6, 6, 12, 12, 12, 24, 60][dice.0.usize(..12)];
    deployment(name, replicas).spec(json!({"template": {"spec": {"containers": [app.0, side], "volumes": volumes}}}))
}

fn selector(dice: &mut Dice, kind: &str) -> Value {
    let (version, names): (_, &[&str]) = match kind {
        "Deployment" => ("apps/v1", &["web", "api"]),
        "ConfigMap" => ("v1", &["settings"]),
        "Secret" => ("v1", &["token"]),
        _ => ("v1", &["front"]),
    };
    let narrowed = match dice.0.u8(..4) {
        0 => json!({"name": dice.pick(names)}),
        1 => json!({"labelSelector": {"matchLabels": {"tier": dice.pick(&WORDS[..2])}}}),
        _ => json!({}),
    };
    Object(json!({"apiVersion": version, "kind": kind})).with(narrowed).0
}

fn affinity(dice: &mut Dice) -> Value {
    let mut names = dice.some(&MEMBERS);
    names.extend(names.is_empty().then(|| dice.pick(&["m1", "m2", "m3", "m22"])));
    match dice.0.u8(..8) {
        0 => json!({"labelSelector": {"matchLabels": {"tier": dice.pick(&WORDS[..2])}}}),
        1 => json!({"exclude": [dice.pick(&MEMBERS)]}),
        2 => {
            json!({"fieldSelector": {"matchExpressions": [{"key": "region", "operator": dice.pick(&["In", "NotIn"]), "values": ["x"]}]}})
        }
        _ => json!({"clusterNames": names}),
    }
}

fn policy(dice: &mut Dice, name: &str) -> Object {
    let weights: Vec<Value> =
        MEMBERS.iter().map(|it| json!({"targetCluster": {"clusterNames": [it]}, "weight": dice.0.u8(1..4)})).collect();
    let divided = |how: &str, weights: Value| json!({"replicaSchedulingType": "Divided", "replicaDivisionPreference": how, "weightPreference": weights});
    let strategy = match dice.0.u8(..16) {
        0..=2 => divided("Weighted", json!({"staticWeightList": weights[dice.0.usize(..2)..]})),
        3..=5 => divided("Weighted", Value::Null),
        6 => divided("Weighted", json!({"dynamicWeight": "AvailableReplicas"})),
        7 => divided("Aggregated", Value::Null),
        8..=10 => json!({"replicaSchedulingType": "Duplicated"}),
        _ => Value::Null,
    };
    let group = |dice: &mut Dice, name: &str| Object(affinity(dice)).with(json!({"affinityName": name})).0;
    let clusters = match dice.0.u8(..12) {
        0 | 1 => json!({"clusterAffinities": [group(dice, "first"), group(dice, "second")]}),
        2 => {
            json!({"clusterAffinity": affinity(dice), "spreadConstraints": [{"maxGroups": dice.0.u8(1..4), "minGroups": 1}]})
        }
        _ => json!({"clusterAffinity": affinity(dice)}),
    };
    let kinds = ["Deployment"]
        .into_iter()
        .chain(["ConfigMap", "Service", "Service"].into_iter().filter(|_| dice.0.u8(..4) == 0))
        .collect::<Vec<_>>();
    let selectors: Vec<Value> = kinds.into_iter().map(|kind| selector(dice, kind)).collect();
    let spec = json!({"resourceSelectors": selectors, "priority": dice.0.u8(..3), "propagateDeps": dice.0.u8(..3) > 0, "conflictResolution": "Overwrite"});
    let policy = Object::new(POLICY_API, "PropagationPolicy", name)
        .spec(spec)
        .placement(clusters)
        .placement(json!({"replicaScheduling": strategy}));
    let fate = dice.pick(&["Withdraw", "Withdraw", "Withdraw", "Keep"]);
    let policy = policy.set("on-delete", fate).set("on-unmatch", fate).set("settle", "1s").set("handover", "1s");
    policy.set("make-before-break", dice.pick(&["false", "false", "false", "true"]))
}

fn overriding(dice: &mut Dice, name: &str) -> Object {
    let kind = match name {
        "b" => "ConfigMap",
        "c" => "Secret",
        _ => "Deployment",
    };
    let rules: Vec<Value> = (0..dice.0.u8(1..3))
        .map(|_| json!({"targetCluster": affinity(dice), "overriders": overriders(dice, kind)}))
        .collect();
    let spec = json!({"resourceSelectors": [selector(dice, kind)], "overrideRules": rules});
    Object::new(POLICY_API, "OverridePolicy", name).spec(spec).set("settle", "1s")
}

fn overriders(dice: &mut Dice, kind: &str) -> Value {
    let (word, any) = (dice.pick(&WORDS), dice.pick(&["add", "replace", "remove"]));
    let marks = |key: &str| json!([{"operator": any, "value": {key: word}}]);
    let words = |container: &str, operator: &str| json!([{"containerName": container, "operator": operator, "value": ["--a", "fast"]}]);
    let plaintext = |operator: &str, path: &str, value: Value| json!({"plaintext": [{"operator": operator, "path": path, "value": value}]});
    let image = |component: &str, operator: &str, value: &str| json!({"imageOverrider": [{"component": component, "operator": operator, "value": value}]});
    let field = |format: &str| {
        let edit = json!([{"subPath": "/db/host", "operator": "replace", "value": format!("o{word}")}]);
        json!({"fieldOverrider": [{"fieldPath": format!("/data/app.{format}"), format: edit}]})
    };
    let mut choices = vec![
        json!({"labelsOverrider": marks(dice.pick(&["tier", "team.test/extra"]))}),
        json!({"annotationsOverrider": marks("note")}),
    ];
    choices.extend(match kind {
        "ConfigMap" => vec![field("json"), field("yaml"), plaintext("replace", "/data/level", word.into())],
        "Secret" => vec![plaintext("add", dice.pick(&["/data/key", "/data/more"]), "aHVudGVyMTAw".into())],
        _ => vec![
            image("Registry", dice.pick(&["replace", "remove"]), "mirror.test"),
            image("Repository", dice.pick(&["add", "replace"]), word),
            image("Tag", any, word),
            json!({"imageOverrider": [{"predicate": {"path": "/spec/template/spec/containers/1/image"}, "component": "Tag", "operator": "replace", "value": word}]}),
            json!({"commandOverrider": words(dice.pick(&["app", "side"]), dice.pick(&["add", "remove"]))}),
            json!({"argsOverrider": words("app", dice.pick(&["add", "remove"]))}),
            plaintext("replace", "/spec/replicas", dice.0.u8(..4).into()),
            plaintext("add", "/spec/template/spec/nodeSelector", json!({"pool": word})),
        ],
    });
    let mut pick = || choices[dice.0.usize(..choices.len())].clone();
    Object(pick()).with(pick()).0
}
