//! Counts and prints the outcomes. A scenario that should have run and never did counts as failed.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use parking_lot::Mutex;

#[derive(Default)]
struct Counts {
    pending: Vec<String>,
    passed: usize,
    unfinished: usize,
    failed: Vec<String>,
}

pub struct Tally {
    started: Instant,
    /// By name, why this Karmada cannot run a scenario.
    not_run: BTreeMap<String, String>,
    counts: Mutex<Counts>,
}

impl Tally {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>, not_run: BTreeMap<String, String>) -> Self {
        let counts = Counts { pending: names.map(String::from).collect(), ..Counts::default() };
        Self { started: Instant::now(), not_run, counts: Mutex::new(counts) }
    }

    /// Prints a line with the time since the run began.
    pub fn note(&self, line: &str) {
        let seconds = self.started.elapsed().as_secs();
        println!("{:>2}:{:02} {line}", seconds / 60, seconds % 60);
    }

    pub fn record(&self, name: &str, took: Duration, outcome: &Result<()>) {
        let mut counts = self.counts.lock();
        counts.pending.retain(|pending| pending != name);
        match outcome {
            Ok(()) => {
                counts.passed += 1;
                self.note(&format!("ok   {name} ({}s)", took.as_secs()));
            }
            Err(error) => {
                counts.failed.push(name.into());
                self.note(&format!("FAIL {name}\n           {error:#}"));
            }
        }
    }

    /// Fails whatever has not finished, because the bed can no longer be used.
    pub fn abandon(&self, cause: &Error) {
        let mut counts = self.counts.lock();
        let pending = std::mem::take(&mut counts.pending);
        self.note(&format!("FAIL the bed, with {} scenarios still to finish\n           {cause:#}", pending.len()));
        counts.failed.push(format!("the bed, and with it {} scenarios", pending.len()));
        counts.unfinished = pending.len();
    }

    pub fn all_passed(&self) -> bool {
        self.counts.lock().failed.is_empty()
    }

    pub fn summarise(&self, logs: Option<&Path>) {
        let counts = self.counts.lock();
        println!();
        self.not_run.iter().for_each(|(name, reason)| println!("not run: {name} ({reason})"));
        counts.failed.iter().for_each(|name| println!("failed: {name}"));
        if let Some(logs) = logs {
            println!("Logs are in {}", logs.display());
        }
        let failed = counts.failed.len() + counts.unfinished;
        println!("{} passed, {failed} failed, {} not run", counts.passed, self.not_run.len());
    }
}
