//! Results go to standard output, and everything else to standard error. Nothing is coloured, and text from a cluster
//! or a file has its control characters spelled out.

use std::io::{self, BufRead, Write};

use anyhow::bail;
use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use moorline_model::text::{list, printable, quoted};
use serde::Serialize;

/// In characters: a kind, a namespace and the longest name that most kinds allow.
const WIDEST: usize = 400;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    #[value(alias = "wide")]
    Table,
    Json,
    Yaml,
    #[value(alias = "md")]
    Markdown,
}

impl Format {
    /// Prints `data`, or for people, `text`.
    pub fn print(self, data: &impl Serialize, text: impl FnOnce() -> String) -> anyhow::Result<()> {
        Ok(write(&match self {
            Self::Table | Self::Markdown => text(),
            Self::Json => serde_json::to_string_pretty(data)? + "\n",
            Self::Yaml => serde_saphyr::to_string(data)?,
        })?)
    }
}

/// A reader that has seen enough, such as `head`, is no error and must not change the exit code.
pub fn write(text: &str) -> io::Result<()> {
    match io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn line(text: &str) -> String {
    printable(text) + "\n"
}

pub fn remark(text: &str) {
    eprint!("{}", line(text));
}

/// In kubectl's style. Without rows it is empty.
pub fn table<R: IntoIterator<Item = String>>(header: &[&str], rows: impl IntoIterator<Item = R>) -> String {
    // Every row is padded to the widest cell of a column, so the last is left out of that, and the others are cut.
    let (mut table, mut ends) = (Table::new(), Vec::new());
    table.load_style(presets::NOTHING);
    let mut add = |mut cells: Vec<String>| {
        ends.push(cells.pop().unwrap_or_default());
        let cut = |cell: &String| {
            cell.char_indices().nth(WIDEST).map_or(cell.clone(), |(at, _)| format!("{}...", &cell[..at]))
        };
        table.add_row(cells.iter().map(cut));
    };
    add(header.iter().map(ToString::to_string).collect());
    rows.into_iter().for_each(|row| add(row.into_iter().map(|cell| printable(&cell)).collect()));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    let lines = table.lines().zip(&ends).map(|(start, end)| format!("{}\n", (start + end).trim_end()));
    if ends.len() > 1 { lines.collect() } else { String::new() }
}

/// A counter on standard error, shown only on a terminal and cleared when dropped.
pub fn progress(what: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg}: {human_pos} ({elapsed})")
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::no_length().with_style(style).with_message(what)
}

/// Asks, unless `yes`, and fails on any answer but yes.
pub fn confirm(yes: bool) -> anyhow::Result<()> {
    if yes {
        return Ok(());
    }
    eprint!("Go ahead? [y/N] ");
    let mut answer = String::new();
    io::stdin().lock().read_line(&mut answer)?;
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        bail!("not confirmed, so nothing was changed; --yes skips the question");
    }
    Ok(())
}

pub fn no_such_cluster<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    format!("no cluster is called {}; there are {}", quoted(name), list(known))
}
