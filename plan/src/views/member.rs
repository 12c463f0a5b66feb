//! `moorline explain cluster/NAME`: what runs there, and what runs nowhere else.

use serde_json::json;

use super::explain::{Node, node};
use super::fleet::{Copy, Member, Row};
use moorline_model::text::{count, list};

/// `rows` are the workloads to choose from.
pub fn explain(member: &Member, rows: &[Row]) -> Node {
    let (mut alone, mut shared, mut others) = (Vec::new(), Vec::new(), 0);
    for (row, here) in
        rows.iter().filter_map(|row| Some((row, row.copies.iter().find(|it| it.cluster == member.name)?)))
    {
        let serves = |it: &&Copy| it.cluster != member.name && it.ready.map_or(it.is_well(), |ready| ready > 0);
        let elsewhere: Vec<&str> = row.copies.iter().filter(serves).map(|it| &*it.cluster).collect();
        let facts = [
            here.ready.zip(here.wanted).map(|(ready, wanted)| format!("{ready} of {wanted} ready")),
            Some(here.images.join(", ")).filter(|it| !it.is_empty()),
            (!here.is_well() || here.ready.is_none()).then(|| format!("{:?}", here.condition)),
            (!elsewhere.is_empty()).then(|| format!("also in {}", list(&elsewhere))),
        ];
        let text = format!("{} ({})", row.workload, facts.into_iter().flatten().collect::<Vec<_>>().join("; "));
        let data = json!({"workload": row.workload, "copy": here, "elsewhere": elsewhere});
        match elsewhere[..] {
            _ if !row.is_notable() && !row.workload.kind.is_volume() => others += 1,
            [] if here.wanted != Some(0) => alone.push(node("workload", text, []).with(data)),
            _ => shared.push(node("workload", text, []).with(data)),
        }
    }
    let since = member.since.map(|it| format!(" since {it:.0}")).unwrap_or_default();
    let state = format!(
        "{}{since}{}",
        if member.ready { "ready" } else { "down" },
        if member.drained { ", drained" } else { "" }
    );
    let children = [
        Some(node("state", state, [])),
        member.stage.map(|it| node("stage", it, [])),
        Some(node("runs nowhere else", count(alone.len(), "workload"), alone)),
        Some(node("also has", count(shared.len(), "workload"), shared)),
        (others > 0)
            .then(|| node("and", format!("{} with nothing to run, such as Services", count(others, "object")), [])),
    ];
    node("cluster", &member.name, children.into_iter().flatten()).with(member)
}
