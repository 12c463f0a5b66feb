//! `status` for a terminal: the cause first, and one row for all that has the same reason.

use std::collections::{BTreeSet, HashMap};

use jiff::SignedDuration;
use moorline_model::answer::State;
use moorline_model::outage::Outage;
use moorline_model::text::{count, list};

use super::Item;
use crate::output;

/// Up to this many rows with one reason stay apart.
fn most_apart(state: State) -> usize {
    if state == State::Down { 20 } else { 3 }
}

/// The items with one state and reason together, where there are many.
pub fn folded<'a>(items: impl IntoIterator<Item = &'a Item>) -> Vec<Vec<&'a Item>> {
    let (mut groups, mut places) = (Vec::<Vec<&Item>>::new(), HashMap::new());
    for item in items {
        let at = *places.entry((item.state, &item.reason)).or_insert(groups.len());
        groups.resize_with(groups.len().max(at + 1), Vec::new);
        groups[at].push(item);
    }
    let apart = |group: Vec<&'a Item>| match group.len() > most_apart(group[0].state) {
        true => vec![group],
        false => group.into_iter().map(|it| vec![it]).collect(),
    };
    groups.into_iter().flat_map(apart).collect()
}

pub fn table(outages: &[Outage], items: &[Item]) -> String {
    let causes: String = outages.iter().map(|it| output::line(&it.to_string())).collect();
    let row = |group: Vec<&Item>| {
        let (first, name) = (group[0], |it: &&Item| format!("{}/{}", it.kind, it.name));
        let seconds = group.iter().filter_map(|it| it.seconds_left).max();
        let left = seconds.map_or("-".into(), |seconds| format!("{:#}", SignedDuration::from_secs(seconds)));
        let namespace = match group.iter().map(|it| &it.namespace).collect::<BTreeSet<_>>().len() {
            1 if first.namespace.is_empty() => "-".into(),
            1 => first.namespace.clone(),
            many => count(many, "namespace"),
        };
        let (object, reason) = match group[..] {
            [_] => (name(&first), first.reason.clone()),
            _ => (count(group.len(), "object"), format!("{} ({})", first.reason, list(group.iter().map(name)))),
        };
        [namespace, object, first.state.name().into(), left, reason]
    };
    // That it is kept, or that its edit is held back, is no news beside these, and would read as if all were well.
    let worse: BTreeSet<_> = items
        .iter()
        .filter(|it| it.state == State::Down || it.state.is_final())
        .map(|it| (&it.kind, it.key()))
        .collect();
    let is_news =
        |it: &&Item| !matches!(it.state, State::Kept | State::Waiting) || !worse.contains(&(&it.kind, it.key()));
    let rows = match items {
        [] => output::line(if causes.is_empty() { "Nothing to report." } else { "Nothing else to report." }),
        _ => output::table(
            &["NAMESPACE", "OBJECT", "STATE", "LEFT", "REASON"],
            folded(items.iter().filter(is_news)).into_iter().map(row),
        ),
    };
    if causes.is_empty() { rows } else { format!("{causes}\n{rows}") }
}

#[test]
fn the_cause_comes_first_and_rows_with_one_reason_are_folded() {
    use moorline_model::Key;
    use moorline_model::answer::Report;
    let since = jiff::Timestamp::UNIX_EPOCH;
    let item =
        |state, name: usize| Item::new("Job", &Key::new("shop", &name.to_string()), Report::new(state, "why"), since);
    let items: Vec<Item> =
        (0..4).map(|it| item(State::Down, it)).chain((0..26).map(|it| item(State::Kept, it))).collect();
    let text = table(&[Outage { cluster: "m1".into(), since, workloads_down: 4 }], &items);
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!(lines[0], "m1 has been down since 1970-01-01T00:00:00Z. 4 workloads have no copy left that serves.");
    assert_eq!(
        lines[7..],
        ["shop        22 objects   Kept    -      why (Job/4, Job/5, Job/6, Job/7, Job/8 and 17 more)"]
    );
}
