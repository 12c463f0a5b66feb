//! Reads the commands of a page of the manual, each with the output that the page shows.

use anyhow::{Context, Result};

#[derive(Debug, PartialEq)]
pub enum Item {
    /// A `$` line of a `console` block. `echo $?` after it gives its exit code, which is otherwise 0.
    Command { line: String, output: Vec<String>, code: i32 },
    /// A comment `<!-- bed: m1 fails -->`, for what the reader does not type.
    Happening(String),
}

pub fn read(page: &str) -> Result<Vec<Item>> {
    let (mut items, mut is_console, mut lines) = (Vec::new(), false, page.lines().map(str::trim));
    while let Some(line) = lines.next() {
        match (line.strip_prefix("$ "), items.last_mut()) {
            _ if line.starts_with("```") => is_console = line == "```console",
            _ if !is_console => {
                let words = line.strip_prefix("<!-- bed: ").and_then(|it| it.strip_suffix(" -->"));
                items.extend(words.map(|it| Item::Happening(it.into())));
            }
            (Some("echo $?"), Some(Item::Command { code, .. })) => *code = lines.next().context("no code")?.parse()?,
            (Some(line), _) => items.push(Item::Command { line: line.into(), output: Vec::new(), code: 0 }),
            (None, Some(Item::Command { output, .. })) => output.push(line.into()),
            (None, _) => anyhow::bail!("the output {line:?} has no command"),
        }
    }
    Ok(items)
}

/// Without what differs between two runs: padding, times, ages and revisions.
fn gist(line: &str) -> String {
    let varies = |word: &str| {
        let word = word.trim_matches(|it: char| it.is_ascii_punctuation());
        let is_time = word.starts_with(|it: char| it.is_ascii_digit()) && word.ends_with(['Z', 's', 'm']);
        is_time || (word.len() >= 8 && word.chars().all(|it| it.is_ascii_hexdigit()))
    };
    let mut words: Vec<&str> = line.split_whitespace().map(|word| if varies(word) { "_" } else { word }).collect();
    words.dedup_by(|a, b| *a == "_" && *b == "_");
    words.join(" ")
}

/// The first line of the page that the output lacks. The output may have further lines, such as other clusters'.
pub fn missing<'a>(shown: &'a [String], output: &str) -> Option<&'a String> {
    let mut printed = output.lines().map(gist);
    shown.iter().filter(|it| !["", "..."].contains(&it.as_str())).find(|line| !printed.any(|it| it == gist(line)))
}

#[test]
fn a_page_is_read_and_compared() {
    let page = "```sh\n$ skipped\n```\n<!-- bed: m1 fails -->\n  ```console\n  $ run\n  a 5s\n  ...\n  c\n  $ echo $?\n  3\n  ```";
    let output = ["a 5s", "...", "c"].map(String::from).to_vec();
    let command = Item::Command { line: "run".into(), output: output.clone(), code: 3 };
    assert_eq!(read(page).unwrap(), [Item::Happening("m1 fails".into()), command]);
    for (printed, lacks) in [("a   12s\nb\nc", None), ("c\na 5s", Some("c")), ("a 5\nc", Some("a 5s"))] {
        assert_eq!(missing(&output, printed).map(String::as_str), lacks, "{printed}");
    }
}
