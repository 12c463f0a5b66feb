//! Resource and label selectors, matched as Karmada matches them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::meta::Labels;
use super::template::{Kind, Workload};

/// The answer of a selector. It is `Maybe` when it depends on labels that could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    pub api_version: String,
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<LabelSelector>,
}

impl Selector {
    /// A name decides alone: Karmada then ignores the label selector.
    pub fn matches(&self, workload: &Workload, labels: Option<&Labels>) -> Match {
        let fits = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
        if self.kind != *workload.kind.name
            || self.api_version != *workload.kind.api_version
            || !fits(&self.namespace, &workload.key.namespace)
            || !fits(&self.name, &workload.key.name)
        {
            return Match::No;
        }
        match (self.label_selector.as_ref().filter(|_| self.name.is_empty()), labels) {
            (Some(_), None) => Match::Maybe,
            (Some(selector), Some(labels)) if !selector.matches(labels) => Match::No,
            _ => Match::Yes,
        }
    }

    pub fn selected_kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }

    /// The answer of a list, in which one match is enough.
    pub fn any(selectors: &[Self], workload: &Workload, labels: Option<&Labels>) -> Match {
        let some_says = |answer: &Match| selectors.iter().any(|it| it.matches(workload, labels) == *answer);
        [Match::Yes, Match::Maybe].into_iter().find(some_says).unwrap_or(Match::No)
    }

    /// Whether a template can come to match by losing a label.
    pub(crate) fn has_negation(&self) -> bool {
        let mut terms = self.label_selector.iter().flat_map(|it| &it.match_expressions);
        terms.any(|it| matches!(&*it.operator, "NotIn" | "DoesNotExist"))
    }

    /// Karmada's tie-break between policies: a name beats labels, and labels beat a whole kind.
    pub fn precision(&self) -> u8 {
        if self.name.is_empty() { u8::from(self.label_selector.is_some()) } else { 2 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Expression>,
}

impl LabelSelector {
    /// In the syntax of a list request. `None` if Kubernetes cannot parse it, so no text of a user's becomes syntax.
    pub fn query(&self) -> Option<String> {
        let equal = self.match_labels.iter().map(|(key, value)| Expression {
            key: key.clone(),
            operator: "In".into(),
            values: vec![value.clone()],
        });
        let terms = equal.chain(self.match_expressions.iter().cloned()).map(|term| {
            let (key, values) = (&term.key, term.values.join(","));
            match term.operator.as_str() {
                _ if !term.parses() => None,
                "In" => Some(format!("{key} in ({values})")),
                "NotIn" => Some(format!("{key} notin ({values})")),
                "Exists" => Some(key.clone()),
                "DoesNotExist" => Some(format!("!{key}")),
                _ => None,
            }
        });
        Some(terms.collect::<Option<Vec<_>>>()?.join(","))
    }

    /// A selector that Kubernetes cannot parse matches nothing.
    pub(crate) fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|term| term.matches(labels))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Expression {
    pub key: String,
    pub operator: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = if self.values.is_empty() { String::new() } else { format!(" ({})", self.values.join(", ")) };
        let flaw = if self.parses() { "" } else { ", which does not parse" };
        write!(f, "{} {}{values}{flaw}", self.key, self.operator)
    }
}

impl Expression {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.parses() && self.accepts(labels.get(&self.key).as_slice())
    }

    /// `present` is the value of a label, or every zone of a cluster.
    pub(super) fn accepts(&self, present: &[&str]) -> bool {
        let listed = || self.values.iter().any(|value| present.contains(&value.as_str()));
        match self.operator.as_str() {
            "In" => listed(),
            "NotIn" => !listed(),
            "Exists" => !present.is_empty(),
            "DoesNotExist" => present.is_empty(),
            _ => false,
        }
    }

    pub(super) fn parses(&self) -> bool {
        let (prefix, name) = self.key.split_once('/').map_or((None, &*self.key), |(prefix, name)| (Some(prefix), name));
        self.operator.ends_with("In") != self.values.is_empty()
            && is_label_text(name)
            && prefix.is_none_or(is_domain)
            && self.values.iter().all(|value| value.is_empty() || is_label_text(value))
    }
}

fn is_label_text(text: &str) -> bool {
    text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

fn is_domain(text: &str) -> bool {
    text.len() <= 253
        && text.split('.').all(|part| is_word(part, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-"))
}

fn is_word(text: &str, letter: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(letter) && text.ends_with(letter) && text.chars().all(|c| letter(c) || inner.contains(c))
}
