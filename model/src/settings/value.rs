//! Reads one setting's value as people type it.

use jiff::SignedDuration;

use super::catalog::{Form, Setting};
use super::window::Window;

const LONGEST_DURATION: SignedDuration = SignedDuration::from_hours(24);
/// Longer than any real list of group patterns, and short enough to compare spellings at once.
const LONGEST_TEXT: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Choice(&'static str),
    Duration(SignedDuration),
    Count(u32),
    Patterns(Vec<String>),
    LabelKey(String),
    Window(Window),
    None,
}

pub fn parse(setting: &Setting, text: &str) -> Option<Value> {
    if text.len() > LONGEST_TEXT {
        return None;
    }
    let (exact, text) = (text.trim(), text.trim().to_ascii_lowercase());
    match setting.form {
        Form::Choice(choices) => choices.iter().find(|c| c.eq_ignore_ascii_case(&text)).map(|c| Value::Choice(c)),
        Form::Duration => duration(&text).filter(|duration| *duration <= LONGEST_DURATION).map(Value::Duration),
        Form::Limit | Form::Patterns | Form::Window if text == "none" => Some(Value::None),
        Form::Count | Form::Limit => text.parse().ok().map(Value::Count),
        Form::LabelKey => is_label_key(exact).then(|| Value::LabelKey(exact.into())),
        Form::Window => Window::parse(&text).map(Value::Window),
        Form::Patterns => patterns(&text).map(Value::Patterns),
    }
}

fn is_label_key(text: &str) -> bool {
    let is_part = |part: &str| {
        let is_word = |c: char| c.is_ascii_alphanumeric();
        part.starts_with(is_word) && part.ends_with(is_word) && part.chars().all(|c| is_word(c) || "-_.".contains(c))
    };
    text.splitn(2, '/').all(is_part)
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
pub(crate) fn nearest<'a>(text: &str, candidates: impl Iterator<Item = &'a str>) -> Option<(&'a str, usize)> {
    let text: String = text.trim().chars().take(64).flat_map(char::to_lowercase).collect();
    candidates
        .map(|candidate| (candidate, strsim::damerau_levenshtein(&text, &candidate.to_lowercase())))
        .min_by_key(|(_, distance)| *distance)
}
