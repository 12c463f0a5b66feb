//! Generates selectors and placements, lets Karmada apply them, and compares its results with the model's.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use moorline_e2e::bed::object::Object;
use moorline_e2e::bed::{Bed, POLICY_API, cluster, works_in};
use moorline_e2e::wait;
use moorline_model::World;
use moorline_model::objects::{Binding, Match, MetaOnly, Override, Work};
use moorline_model::scheduling::eligibility;
use moorline_model::world::Source;
use serde_json::{Value, json};

use crate::measure;

pub const MEMBERS: [&str; 3] = ["m1", "m2", "m3"];
const WORDS: [&str; 3] = ["x", "y", "z"];

pub struct Dice(pub Rng);

impl Dice {
    pub fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.0.usize(..choices.len())]
    }

    pub fn some<'a>(&mut self, choices: &[&'a str]) -> Vec<&'a str> {
        choices.iter().copied().filter(|_| self.0.bool()).collect()
    }

    pub fn maybe(&mut self, one_in: u8, make: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.0.u8(..one_in) == 0 { make(self) } else { Value::Null }
    }

    fn labels(&mut self) -> Value {
        json!({"a": self.maybe(2, |it| it.pick(&WORDS).into()), "b": self.maybe(2, |it| it.pick(&WORDS).into())})
    }

    /// Some are invalid, by a value too many or too few.
    fn expression(&mut self, keys: &[&str], operators: &[&str]) -> Value {
        let operator = self.pick(operators);
        let values = if operator.ends_with("In") || self.0.u8(..6) == 0 { self.some(&WORDS) } else { Vec::new() };
        json!([{"key": self.pick(keys), "operator": operator, "values": values}])
    }

    fn label_selector(&mut self) -> Value {
        let expressions = self.maybe(1, |it| it.expression(&["a", "b"], &["In", "NotIn", "Exists", "DoesNotExist"]));
        json!({"matchLabels": self.maybe(3, Self::labels), "matchExpressions": expressions})
    }

    fn placement(&mut self) -> Value {
        let affinity = json!({
            "clusterNames": self.maybe(3, |it| json!(it.some(&MEMBERS))),
            "exclude": self.maybe(4, |it| json!(it.some(&MEMBERS))),
            "labelSelector": self.maybe(3, Self::label_selector),
            "fieldSelector": self.maybe(3, |it| json!({"matchExpressions": it.expression(&["provider", "region", "zone"], &["In", "NotIn"])})),
        });
        let toleration = match self.0.u8(..3) {
            0 => {
                json!({"key": self.pick(&["", "x", "y"]), "operator": "Exists", "effect": self.pick(&["", "NoSchedule", "NoExecute"])})
            }
            _ => json!({"key": self.pick(&WORDS), "operator": "Equal", "value": self.pick(&WORDS)}),
        };
        json!({"clusterAffinity": affinity, "clusterTolerations": [toleration]})
    }
}

pub async fn run(bed: &Bed, seed: u64) -> Result<()> {
    let mut dice = Dice(Rng::with_seed(seed));
    let (matches, pairs) = selectors(bed, &mut dice).await?;
    println!("Selectors: all {pairs} pairs of a selector and a template agree, {matches} of them matches");
    let mut tally = Tally::default();
    for round in 0..3 {
        placements(bed, &mut dice, &format!("placements-{round}"), &mut tally).await?;
    }
    let Tally { pairs, eligible, differing } = tally;
    println!(
        "Eligibility: {} of {pairs} pairs of a placement and a cluster agree, {eligible} of them eligible",
        pairs - differing
    );
    if differing > 0 {
        println!(
            "The other {differing} are the known difference: this release's `zone In` needs all of a cluster's zones"
        );
    }
    Ok(())
}

#[derive(Default)]
struct Tally {
    pairs: usize,
    eligible: usize,
    differing: usize,
}

/// Karmada before 1.18 passes over such a cluster. The model cannot see the release, and follows 1.18.
fn lists_some_zones(term: &Value, zones: &[Value]) -> bool {
    let listed = |zone| term["values"].as_array().is_some_and(|values| values.contains(zone));
    term["key"] == "zone" && term["operator"] == "In" && !zones.iter().all(listed)
}

fn config_map(namespace: &str, index: usize) -> Object {
    Object::new("v1", "ConfigMap", &format!("c{index}")).within(namespace)
}

/// Each selector goes into an override, and each template's Work then names the overrides that matched it.
async fn selectors(bed: &Bed, dice: &mut Dice) -> Result<(usize, usize)> {
    let (api, namespace) = (&bed.fleet.api, "selectors");
    measure::open_namespace(bed, namespace).await?;
    let mut overrides = Vec::new();
    for index in 0..120 {
        let selector = json!({
            "apiVersion": dice.pick(&["v1", "v1", "v1", "v2"]), "kind": dice.pick(&["ConfigMap", "ConfigMap", "ConfigMap", "configmap"]),
            "name": dice.maybe(5, |it| format!("c{}", it.0.u8(..20)).into()), "labelSelector": dice.label_selector(),
        });
        let rule = json!({"overriders": {"annotationsOverrider": [{"operator": "add", "value": {"seen": "yes"}}]}});
        let it = Object::new(POLICY_API, "OverridePolicy", &format!("o{index}")).within(namespace);
        let selector = Object(json!({})).with(selector).0;
        overrides.push(serde_json::from_str::<Override>(
            &api.try_apply(&it.spec(json!({"resourceSelectors": [selector], "overrideRules": [rule]})))
                .await?
                .ok()?
                .text,
        )?);
    }
    let templates: Vec<Object> = (0..20)
        .map(|index| config_map(namespace, index).with(json!({"metadata": {"labels": dice.labels()}})))
        .collect();
    api.apply_all(&templates).await?;
    wait::seconds(2).await;
    let everything = Object::new("v1", "ConfigMap", "");
    api.apply(
        &Object::new(POLICY_API, "PropagationPolicy", "all")
            .within(namespace)
            .selecting(&[&everything])
            .on(&MEMBERS[..1]),
    )
    .await?;
    let mut matches = 0;
    for template in &templates {
        let (binding, work) = wait::until("a Work", || async {
            let binding: Binding = serde_json::from_str(&api.fetch(&template.binding().path()).await?.ok()?.text)?;
            let works = api.list(&works_in(MEMBERS[0])).await?;
            let mut works = works.iter().filter_map(|it| serde_json::from_str::<Work>(&it.0.to_string()).ok());
            let work = works.find(|it| it.binding.as_ref() == Some(&binding.meta.key)).context("none yet")?;
            Ok((binding, work))
        })
        .await?;
        let labels = serde_json::from_value::<MetaOnly>(template.0.clone())?.metadata.labels.into();
        for it in &overrides {
            let (ours, theirs) =
                (it.selects(&binding.workload, Some(&labels)) == Match::Yes, work.names_override(&it.meta.key));
            ensure!(ours == theirs, "Karmada says {theirs} of {:?} and {}", it.selectors, template.0);
            matches += usize::from(ours);
        }
    }
    Ok((matches, templates.len() * overrides.len()))
}

/// A ConfigMap goes to every eligible cluster.
async fn placements(bed: &Bed, dice: &mut Dice, namespace: &str, tally: &mut Tally) -> Result<()> {
    let (api, mut world, mut zones) = (&bed.fleet.api, World::default(), BTreeMap::new());
    measure::open_namespace(bed, namespace).await?;
    for member in MEMBERS {
        let taints =
            dice.maybe(2, |it| json!([{"key": it.pick(&WORDS), "value": it.pick(&WORDS), "effect": "NoSchedule"}]));
        let spec = json!({"provider": dice.pick(&["", "x", "y"]), "region": dice.pick(&["", "y", "z"]), "zones": dice.some(&WORDS), "taints": taints});
        let cluster = api.patch(&cluster(member), json!({"metadata": {"labels": dice.labels()}, "spec": spec})).await?;
        world.suppose(Source::Clusters.decode(&cluster.0.to_string())?);
        zones.insert(member, cluster.items("/spec/zones").to_vec());
    }
    wait::seconds(2).await;
    let mut templates = Vec::new();
    for template in (0..60).map(|index| config_map(namespace, index)) {
        let policy =
            Object::new(POLICY_API, "PropagationPolicy", template.name()).within(namespace).selecting(&[&template]);
        // Karmada's admission refuses some, which leaves nothing to compare.
        if api.try_apply(&policy.placement(dice.placement())).await?.ok().is_ok() {
            templates.push(api.apply(&template).await?);
        }
    }
    for template in &templates {
        let scheduled = wait::until("the scheduler", || async {
            let binding = api.get(&template.binding()).await?;
            ensure!(!binding.condition("Scheduled").is_empty(), "it has not run");
            Ok(binding)
        });
        let scheduled = scheduled.await?;
        let mut binding: Binding = serde_json::from_str(&scheduled.0.to_string())?;
        let theirs: BTreeSet<String> = binding.clusters.drain(..).map(|share| share.name).collect();
        let placement = binding.placement.clone().unwrap_or_default();
        let ours = eligibility::eligible(&world, &binding, &placement, &placement.cluster_affinity);
        let term = &scheduled["spec"]["placement"]["clusterAffinity"]["fieldSelector"]["matchExpressions"][0];
        let by_old_rule: BTreeSet<String> =
            ours.iter().filter(|it| !lists_some_zones(term, &zones[it.as_str()])).cloned().collect();
        ensure!(
            theirs == ours || theirs == by_old_rule,
            "Karmada chose {theirs:?}, not {ours:?}, for {}",
            scheduled["spec"]["placement"]
        );
        tally.differing += ours.len() - theirs.len();
        tally.eligible += theirs.len();
        tally.pairs += MEMBERS.len();
    }
    Ok(())
}
