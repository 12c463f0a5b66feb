//! Settings: an annotation on the object, else one on its Namespace, else the ConfigMap, else the default.

pub mod catalog;
pub mod value;
pub mod window;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub use catalog::Place;
use catalog::{Form, Setting};
use value::Value;

use crate::names::{IMPORTED_FROM, PREFIX, REAPPLIED, SPARE_OF};
use crate::text::quoted;

/// An unknown key within this many edits of a known one is taken for a slip of the hand.
const TYPO: usize = 3;

/// The settings that one object states.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declared {
    /// `None` is a bad value.
    values: Vec<(&'static Setting, Option<Value>)>,
    /// What is wrong, each naming the key and the value.
    pub problems: Vec<String>,
}

impl Declared {
    pub fn from_annotations(place: Place, annotations: &BTreeMap<String, String>) -> Self {
        let ours = annotations.iter().filter_map(|(key, text)| {
            let is_ours = place == Place::Override && [REAPPLIED, SPARE_OF].contains(&key.as_str());
            let (prefix, key) = key.split_at_checked(PREFIX.len())?;
            let is_mark = is_ours || (place == Place::Crd && key == IMPORTED_FROM);
            (prefix.eq_ignore_ascii_case(PREFIX) && !is_mark).then_some((key, text.as_str()))
        });
        Self::read(place, ours)
    }

    fn read<'a>(place: Place, entries: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let prefix = if place == Place::ConfigMap { "" } else { PREFIX };
        let allowed = || catalog::ALL.iter().copied().filter(|it| it.may_stand_on(place));
        let (mut declared, mut mistyped) = (Self::default(), Vec::new());
        for (key, text) in entries {
            if let Some(setting) = allowed().find(|setting| setting.key == key) {
                let value = value::parse(setting, text);
                declared.problems.extend(value.is_none().then(|| bad_value(prefix, setting, text)));
                declared.values.push((setting, value));
            } else if let Some(setting) = catalog::ALL.iter().find(|setting| setting.key == key) {
                declared.problems.push(format!("{prefix}{key} belongs on the {}, not on the {place}", setting.on[0]));
            } else if let Some((near, distance)) = value::nearest(key, allowed().map(|setting| setting.key)) {
                let unknown = quoted(&format!("{prefix}{key}"));
                declared.problems.push(format!("{unknown} is not a setting; did you mean {prefix}{near}?"));
                mistyped.extend(allowed().filter(|setting| setting.key == near && distance <= TYPO));
            }
        }
        // A mistyped `on-delete: Keep` must not fall through to a default of Withdraw.
        declared.values.extend(mistyped.into_iter().map(|setting| (setting, None)));
        declared
    }

    fn get(&self, setting: &Setting) -> Option<&Option<Value>> {
        self.values.iter().find(|(stated, _)| stated.key == setting.key).map(|(_, value)| value)
    }

    pub fn states(&self, setting: &Setting) -> bool {
        self.get(setting).is_some()
    }
}

fn bad_value(prefix: &str, setting: &Setting, text: &str) -> String {
    let near = match setting.form {
        Form::Choice(choices) => value::nearest(text, choices.iter().copied()).map(|(choice, _)| choice.to_owned()),
        Form::Duration => Some(format!("{}s", text.trim())).filter(|seconds| value::parse(setting, seconds).is_some()),
        Form::Count | Form::Limit | Form::Patterns | Form::LabelKey | Form::Window => None,
    };
    let hint = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
    format!("{prefix}{} is {}, but must be {}{hint}", setting.key, quoted(text), setting.expects())
}

/// An object that can state settings.
pub trait Stating {
    /// Its namespace, and what it states.
    fn stated(&self) -> (&str, &Declared);
}

impl<T: Stating> Stating for &T {
    fn stated(&self) -> (&str, &Declared) {
        T::stated(self)
    }
}

/// The settings on a Namespace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Defaults {
    pub settings: Declared,
    /// The annotations that they were read from.
    pub annotations: BTreeMap<String, String>,
}

impl Defaults {
    /// `None` if it states none.
    pub fn read(mut annotations: BTreeMap<String, String>) -> Option<Self> {
        annotations.retain(|key, _| key.get(..PREFIX.len()).is_some_and(|it| it.eq_ignore_ascii_case(PREFIX)));
        (!annotations.is_empty())
            .then(|| Self { settings: Declared::from_annotations(Place::Namespace, &annotations), annotations })
    }
}

/// The ConfigMap, and the settings on Namespaces.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "RawConfig")]
pub struct Config {
    pub settings: Declared,
    /// When it was last written, to the second.
    pub written: Timestamp,
    pub data: Arc<BTreeMap<String, String>>,
    pub namespaces: Arc<BTreeMap<Arc<str>, Defaults>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawConfig {
    metadata: Writers,
    data: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Writers {
    managed_fields: Vec<Writer>,
}

#[derive(Deserialize)]
struct Writer {
    time: Option<Timestamp>,
}

impl From<RawConfig> for Config {
    fn from(raw: RawConfig) -> Self {
        Self {
            settings: Declared::read(Place::ConfigMap, raw.data.iter().map(|(key, text)| (&**key, &**text))),
            written: raw.metadata.managed_fields.iter().filter_map(|writer| writer.time).max().unwrap_or_default(),
            data: Arc::new(raw.data),
            namespaces: Arc::default(),
        }
    }
}

impl Config {
    /// The settings in force for this object.
    pub fn of<'a>(&'a self, object: &'a impl Stating) -> Settings<'a> {
        let (namespace, stated) = object.stated();
        Settings { stated, namespace: self.namespaces.get(namespace).map(|it| &it.settings), defaults: &self.settings }
    }

    pub fn global(&self) -> Settings<'_> {
        Settings { stated: &self.settings, namespace: None, defaults: &self.settings }
    }

    pub fn observing(&self) -> bool {
        self.global().choice(&catalog::MODE) == "Observe"
    }
}

/// What becomes of a workload that loses its policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    #[default]
    Keep,
    Withdraw,
    Detach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    Settle,
    Hold,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failback {
    OnFailure,
    Auto,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MakeBeforeBreak {
    Off,
    /// The default: only for a workload that already runs two Pods for one in its own updates.
    IfItSurges,
    On,
}

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    stated: &'a Declared,
    namespace: Option<&'a Declared>,
    defaults: &'a Declared,
}

impl Settings<'_> {
    fn given(&self, setting: &Setting) -> Option<&Option<Value>> {
        self.stated.get(setting).or_else(|| self.namespace?.get(setting)).or_else(|| self.defaults.get(setting))
    }

    fn value(&self, setting: &Setting) -> Option<Value> {
        match self.given(setting) {
            Some(Some(value)) => Some(value.clone()),
            Some(None) => value::parse(setting, setting.if_bad),
            None => value::parse(setting, setting.default),
        }
    }

    pub fn is_bad(&self, setting: &Setting) -> bool {
        self.given(setting) == Some(&None)
    }

    fn choice(&self, setting: &Setting) -> &'static str {
        if let Some(Value::Choice(choice)) = self.value(setting) { choice } else { setting.if_bad }
    }

    pub fn is_on(&self, setting: &Setting) -> bool {
        matches!(self.choice(setting), "true" | "Auto")
    }

    pub fn duration(&self, setting: &Setting) -> SignedDuration {
        if let Some(Value::Duration(duration)) = self.value(setting) { duration } else { SignedDuration::ZERO }
    }

    pub fn limit(&self, setting: &Setting) -> Option<usize> {
        if let Some(Value::Count(count)) = self.value(setting) { count.try_into().ok() } else { None }
    }

    pub fn patterns(&self, setting: &Setting) -> Vec<String> {
        if let Some(Value::Patterns(patterns)) = self.value(setting) { patterns } else { Vec::new() }
    }

    pub fn stages(&self) -> bool {
        self.choice(&catalog::ROLLOUT) == "Staged"
    }

    pub(crate) fn rolls_back(&self) -> bool {
        self.choice(&catalog::ON_FAILURE) == "RollBack"
    }

    pub(crate) fn stage_label(&self) -> String {
        if let Some(Value::LabelKey(key)) = self.value(&catalog::STAGE_LABEL) { key } else { String::new() }
    }

    pub(crate) fn window(&self) -> Option<window::Window> {
        if let Some(Value::Window(window)) = self.value(&catalog::WINDOW) { Some(window) } else { None }
    }

    /// `on-delete` or `on-unmatch`.
    pub fn action(&self, setting: &Setting) -> Action {
        match self.choice(setting) {
            _ if self.is_bad(&catalog::HANDOVER) => Action::Keep,
            "Withdraw" => Action::Withdraw,
            "Detach" => Action::Detach,
            _ => Action::Keep,
        }
    }

    pub fn ordering(&self) -> Ordering {
        match self.choice(&catalog::ORDERING) {
            "Settle" => Ordering::Settle,
            "Deny" => Ordering::Deny,
            _ => Ordering::Hold,
        }
    }

    pub fn failback(&self) -> Failback {
        match self.choice(&catalog::FAILBACK) {
            "OnFailure" => Failback::OnFailure,
            "Auto" => Failback::Auto,
            _ => Failback::Off,
        }
    }

    /// Whether the policy asks Moorline for moves, by `rebalance` or `failback`.
    pub(crate) fn asks_for_moves(&self) -> bool {
        self.is_on(&catalog::REBALANCE) || self.failback() == Failback::Auto
    }

    /// Whether the object, its Namespace or the ConfigMap gives a value, so that the default does not count.
    pub(crate) fn is_stated(&self, setting: &Setting) -> bool {
        self.given(setting).is_some()
    }

    pub(crate) fn make_before_break(&self) -> MakeBeforeBreak {
        let setting = &catalog::MAKE_BEFORE_BREAK;
        match (self.is_on(setting), self.is_stated(setting) || self.asks_for_moves()) {
            (false, _) => MakeBeforeBreak::Off,
            (true, false) => MakeBeforeBreak::IfItSurges,
            (true, true) => MakeBeforeBreak::On,
        }
    }

    pub fn settle(&self) -> SignedDuration {
        self.duration(&catalog::SETTLE)
    }

    /// When `settle` has surely passed since `stamp`, which the API server cut to a whole second.
    pub(crate) fn settled_after(&self, stamp: Timestamp) -> Timestamp {
        let settle = self.settle();
        if settle.is_zero() { Timestamp::MIN } else { later(stamp, settle + SignedDuration::from_secs(1)) }
    }

    /// A template with any setting that cannot be understood is kept too.
    pub fn keeps(&self) -> bool {
        self.is_on(&catalog::KEEP) || !self.stated.problems.is_empty()
    }
}

/// `from + by`, without a panic on a timestamp or duration that someone edited into a record.
pub fn later(from: Timestamp, by: SignedDuration) -> Timestamp {
    from.checked_add(by).unwrap_or(Timestamp::MAX)
}
