//! Wording shared by warnings, Events and the command line.

use std::fmt::Display;

/// How many names a sentence lists. A warning may be cut at 256 characters.
const LISTED: usize = 5;

/// `a, b, c, d, e and 7 more`.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(LISTED).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `1 workload`, `2 workloads`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Spells out control characters, which would steer a terminal or make the API server drop a warning.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// A user's text in quotes, cut to a length that leaves room for the rest of a message.
pub fn quoted(text: &str) -> String {
    let head: String = text.chars().take(64).collect();
    format!("{head:?}{}", if head.len() < text.len() { "..." } else { "" })
}

/// FNV-1a. It is stored, so it must not change between releases, as the standard hasher may.
pub(crate) fn digest(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lists_are_counted() {
        assert_eq!(list(1..=2), "1, 2");
        assert_eq!(list(1..=7), "1, 2, 3, 4, 5 and 2 more");
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\n\u{1b}[2Jé"), "a\\n\\u{1b}[2Jé");
    }
}
