//! Reads one setting's value as people type it.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::window::Window;

const LONGEST_DURATION: SignedDuration = SignedDuration::from_hours(24);
/// Longer than any real list of group patterns, and short enough to compare spellings at once.
const LONGEST_TEXT: usize = 4096;

/// A type that a setting can have.
pub trait Form: Sized {
    const CHOICES: &[&str] = &[];

    /// `text` has no space around it.
    fn parse(text: &str) -> Option<Self>;

    fn expects() -> String {
        format!("one of {}", Self::CHOICES.join(", "))
    }

    /// What a text that does not parse may have been meant as.
    fn hint(text: &str) -> Option<String> {
        nearest(text, Self::CHOICES.iter().copied()).map(|(choice, _)| choice.into())
    }
}

/// Fails with a hint.
pub fn read<T: Form>(text: &str) -> Result<T, Option<String>> {
    Some(text)
        .filter(|it| it.len() <= LONGEST_TEXT)
        .and_then(|it| T::parse(it.trim()))
        .ok_or_else(|| T::hint(text.trim()))
}

macro_rules! choices {
    ($($(#[$meta:meta])* $name:ident: $($choice:ident)|+;)+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($choice),+
        }

        impl Form for $name {
            const CHOICES: &[&str] = &[$(stringify!($choice)),+];

            fn parse(text: &str) -> Option<Self> {
                Some([$(Self::$choice),+][Self::CHOICES.iter().position(|it| it.eq_ignore_ascii_case(text))?])
            }
        }
    )+};
}

choices! {
    /// What becomes of a workload that loses its policy.
    #[derive(Serialize, Deserialize)]
    Action: Keep | Withdraw | Detach;
    Ordering: Settle | Hold | Deny;
    Rebalance: Off | Auto;
    Failback: OnFailure | Auto | Off;
    Rollout: AllAtOnce | Staged;
    OnFailure: RollBack | Halt;
    Mode: Enforce | Observe;
}

impl Form for bool {
    const CHOICES: &[&str] = &["false", "true"];

    fn parse(text: &str) -> Option<Self> {
        text.to_ascii_lowercase().parse().ok()
    }
}

impl Form for SignedDuration {
    fn parse(text: &str) -> Option<Self> {
        duration(&text.to_ascii_lowercase()).filter(|it| *it <= LONGEST_DURATION)
    }

    fn expects() -> String {
        "a duration such as 90s or 1m30s, up to 24h".into()
    }

    fn hint(text: &str) -> Option<String> {
        Some(format!("{text}s")).filter(|it| it.len() <= LONGEST_TEXT && <Self as Form>::parse(it).is_some())
    }
}

impl Form for usize {
    fn parse(text: &str) -> Option<Self> {
        text.parse::<u32>().ok()?.try_into().ok()
    }

    fn expects() -> String {
        "a count".into()
    }
}

impl Form for Window {
    fn parse(text: &str) -> Option<Self> {
        Self::of(&text.to_ascii_lowercase())
    }

    fn expects() -> String {
        "days, hours and a time zone, such as Mon-Fri 09:00-16:00 Europe/Berlin".into()
    }
}

impl<T: Form> Form for Option<T> {
    fn parse(text: &str) -> Option<Self> {
        if text.eq_ignore_ascii_case("none") { Some(None) } else { T::parse(text).map(Some) }
    }

    fn expects() -> String {
        format!("{}, or none", T::expects())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LabelKey(pub String);

impl Form for LabelKey {
    fn parse(text: &str) -> Option<Self> {
        let is_word = |c: char| c.is_ascii_alphanumeric();
        let is_part = |part: &str| {
            part.starts_with(is_word)
                && part.ends_with(is_word)
                && part.chars().all(|c| is_word(c) || "-_.".contains(c))
        };
        text.splitn(2, '/').all(is_part).then(|| Self(text.into()))
    }

    fn expects() -> String {
        "a label key".into()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Patterns(pub Vec<String>);

impl Form for Patterns {
    fn parse(text: &str) -> Option<Self> {
        if text.eq_ignore_ascii_case("none") { Some(Vec::new()) } else { patterns(text) }.map(Self)
    }

    fn expects() -> String {
        "API group patterns separated by commas, or none".into()
    }
}

/// Group patterns, separated by commas or white space.
pub fn patterns(text: &str) -> Option<Vec<String>> {
    let fits = |pattern: &str| pattern.chars().all(|c| c.is_ascii_alphanumeric() || "*.-".contains(c));
    let words = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
    words.map(|word| fits(word).then(|| word.to_ascii_lowercase())).collect()
}

/// Go's grammar, without negative values: `0`, or numbers that each have a unit.
pub fn duration(text: &str) -> Option<SignedDuration> {
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let mut nanoseconds = 0.0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        let scale = match unit {
            "ns" => 1.0,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 60e9,
            "h" => 3600e9,
            _ => return None,
        };
        nanoseconds += number.parse::<f64>().ok()? * scale;
        rest = tail;
        if rest.is_empty() {
            return (nanoseconds < i64::MAX as f64).then(|| SignedDuration::from_nanos(nanoseconds.round() as i64));
        }
    }
}

/// The candidate that is spelled most like `text`.
pub fn nearest<'a>(text: &str, candidates: impl Iterator<Item = &'a str>) -> Option<(&'a str, usize)> {
    let text: String = text.trim().chars().take(64).flat_map(char::to_lowercase).collect();
    candidates
        .map(|candidate| (candidate, strsim::damerau_levenshtein(&text, &candidate.to_lowercase())))
        .min_by_key(|(_, distance)| *distance)
}
