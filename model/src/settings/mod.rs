//! Settings: an annotation on the object, else one on its Namespace, else the ConfigMap, else the default.

pub mod catalog;
pub mod value;
pub(crate) mod window;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

pub use catalog::Place;
use catalog::{Layers, Setting, Values};
pub(crate) use value::OnFailure;
pub use value::{Action, Failback, Ordering};
use value::{Mode, Rebalance, Rollout};

use crate::names::{IMPORTED_FROM, PREFIX, REAPPLIED, SPARE_OF};
use crate::text::quoted;

/// An unknown key within this many edits of a known one is taken for a slip of the hand.
const TYPO: usize = 3;

/// The settings that one object states.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declared {
    values: Option<Box<Values>>,
    /// The keys that it states, and whether the value of each is bad.
    stated: Vec<(&'static str, bool)>,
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
                let read = (setting.read)(&mut Values::default(), text);
                declared.state(setting, read.is_ok().then_some(text));
                declared.problems.extend(read.err().map(|hint| bad_value(prefix, setting, text, hint)));
            } else if let Some(setting) = catalog::ALL.iter().find(|setting| setting.key == key) {
                declared.problems.push(format!("{prefix}{key} belongs on the {}, not on the {place}", setting.on[0]));
            } else if let Some((near, distance)) = value::nearest(key, allowed().map(|setting| setting.key)) {
                let unknown = quoted(&format!("{prefix}{key}"));
                declared.problems.push(format!("{unknown} is not a setting; did you mean {prefix}{near}?"));
                mistyped.extend(allowed().filter(|setting| setting.key == near && distance <= TYPO));
            }
        }
        // A mistyped `on-delete: Keep` must not fall through to a default of Withdraw.
        mistyped.into_iter().for_each(|setting| declared.state(setting, None));
        declared
    }

    /// `None` is a bad value. Of two for one setting, the first counts.
    fn state(&mut self, setting: &Setting, text: Option<&str>) {
        if !self.states(setting) {
            self.stated.push((setting.key, text.is_none()));
            _ = (setting.read)(self.values.get_or_insert_default(), text.unwrap_or(setting.if_bad));
        }
    }

    fn is_bad(&self, setting: &Setting) -> Option<bool> {
        self.stated.iter().find(|(key, _)| *key == setting.key).map(|(_, is_bad)| *is_bad)
    }

    pub fn states(&self, setting: &Setting) -> bool {
        self.is_bad(setting).is_some()
    }
}

fn bad_value(prefix: &str, setting: &Setting, text: &str, hint: Option<String>) -> String {
    let hint = hint.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
    format!("{prefix}{} is {}, but must be {}{hint}", setting.key, quoted(text), (setting.expects)())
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
    pub(crate) fn read(mut annotations: BTreeMap<String, String>) -> Option<Self> {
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
        Settings::new([Some(stated), self.namespaces.get(namespace).map(|it| &it.settings), Some(&self.settings)])
    }

    pub fn global(&self) -> Settings<'_> {
        Settings::new([Some(&self.settings), None, None])
    }

    pub fn observing(&self) -> bool {
        self.global().mode() == Mode::Observe
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MakeBeforeBreak {
    Off,
    /// The default: only for a workload that already runs two Pods for one in its own updates.
    IfItSurges,
    On,
}

/// The settings in force for one object. The catalog gives it a method for each.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    declared: [Option<&'a Declared>; 3],
    values: Layers<'a>,
}

impl<'a> Deref for Settings<'a> {
    type Target = Layers<'a>;

    fn deref(&self) -> &Layers<'a> {
        &self.values
    }
}

impl<'a> Settings<'a> {
    fn new(declared: [Option<&'a Declared>; 3]) -> Self {
        Self { declared, values: Layers(declared.map(|it| it?.values.as_deref())) }
    }

    pub fn is_bad(&self, setting: &Setting) -> bool {
        self.declared.iter().flatten().find_map(|it| it.is_bad(setting)) == Some(true)
    }

    /// Whether the object, its Namespace or the ConfigMap gives a value, so that the default does not count.
    pub(crate) fn is_stated(&self, setting: &Setting) -> bool {
        self.declared.iter().flatten().any(|it| it.states(setting))
    }

    pub(crate) fn stages(&self) -> bool {
        self.rollout() == Rollout::Staged
    }

    pub fn on_delete(&self) -> Action {
        if self.is_bad(&catalog::HANDOVER) { Action::Keep } else { self.stated_on_delete() }
    }

    pub fn on_unmatch(&self) -> Action {
        if self.is_bad(&catalog::HANDOVER) { Action::Keep } else { self.stated_on_unmatch() }
    }

    pub fn rebalances(&self) -> bool {
        self.rebalance() == Rebalance::Auto
    }

    /// Whether the policy asks Moorline for moves, by `rebalance` or `failback`.
    pub(crate) fn asks_for_moves(&self) -> bool {
        self.rebalances() || self.failback() == Failback::Auto
    }

    pub fn make_before_break(&self) -> MakeBeforeBreak {
        match (self.stated_make_before_break(), self.is_stated(&catalog::MAKE_BEFORE_BREAK) || self.asks_for_moves()) {
            (false, _) => MakeBeforeBreak::Off,
            (true, false) => MakeBeforeBreak::IfItSurges,
            (true, true) => MakeBeforeBreak::On,
        }
    }

    /// When `settle` has surely passed since `stamp`, which the API server cut to a whole second.
    pub(crate) fn settled_after(&self, stamp: Timestamp) -> Timestamp {
        let settle = self.settle();
        if settle.is_zero() { Timestamp::MIN } else { later(stamp, settle + SignedDuration::from_secs(1)) }
    }

    /// A template with any setting that cannot be understood is kept too.
    pub fn keeps(&self) -> bool {
        self.keep() || self.declared[0].is_some_and(|own| !own.problems.is_empty())
    }
}

/// `from + by`, without a panic on a timestamp or duration that someone edited into a record.
pub fn later(from: Timestamp, by: SignedDuration) -> Timestamp {
    from.checked_add(by).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests;
