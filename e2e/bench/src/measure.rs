//! Readings of a process, and the line that each result is printed as.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use moorline_e2e::bed::object::Object;
use moorline_e2e::bed::{Bed, POLICY_API, namespace};
use moorline_e2e::harness::STAYS_HOME;
use serde_json::json;

fn proc(bed: &Bed, process: &str, file: &str) -> Result<String> {
    let id = bed.fleet.servers.processes.id(process).with_context(|| format!("{process} is not running"))?;
    Ok(fs::read_to_string(format!("/proc/{id}/{file}"))?)
}

/// User and system time of all its threads.
pub fn cpu(bed: &Bed, process: &str) -> Result<Duration> {
    let stat = proc(bed, process, "stat")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    let ticks: f64 = fields.map(str::parse::<f64>).sum::<Result<_, _>>()?;
    Ok(Duration::from_secs_f64(ticks / rustix::param::clock_ticks_per_second() as f64))
}

/// Its highest resident memory so far, in MiB.
pub fn peak(bed: &Bed, process: &str) -> Result<f64> {
    let status = proc(bed, process, "status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

pub fn compare(what: &str, unit: &str, ours: f64, theirs: f64) {
    println!("{what:<62} {ours:>9.2} against {theirs:>9.2} {unit:<4} {:>6.2}x", ours / theirs);
}

pub fn quantile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).round() as usize]
}

/// Makes a namespace in the control plane and in every member.
pub async fn open_namespace(bed: &Bed, name: &str) -> Result<()> {
    for api in bed.fleet.members.iter().map(|member| &member.api).chain([&bed.fleet.api]) {
        api.apply(&namespace(name).label(STAYS_HOME, "true")).await?;
    }
    Ok(())
}

/// A policy that withdraws, and an override that scales to zero, both for every Deployment in a namespace.
pub fn pair(namespace: &str, clusters: &[&str]) -> [Object; 2] {
    let all = Object::new("apps/v1", "Deployment", "");
    let rule = |kind: &str, name: &str| Object::new(POLICY_API, kind, name).within(namespace).selecting(&[&all]);
    [
        rule("PropagationPolicy", "place").on(clusters).set("on-delete", "Withdraw"),
        rule("OverridePolicy", "zero").replacing("/spec/replicas", json!(0)),
    ]
}
