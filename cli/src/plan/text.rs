//! A plan for a terminal, and the wording that it shares with the Markdown form.

use moorline_model::text::count;
use moorline_plan::{Action, Change, Field, Plan};
use serde_json::Value;

use crate::output;

/// A longer value is cut. JSON and YAML have it whole.
const LONGEST_VALUE: usize = 100;
/// What is shown of the start that two long values share.
const CONTEXT: usize = 20;

/// One line that never says more than was judged.
pub fn summary(plan: &Plan) -> String {
    let counted = |action: Action| {
        Some((plan.changes.iter().filter(|it| it.action == action).count(), action.verb())).filter(|it| it.0 > 0)
    };
    let actions: Vec<String> =
        Action::ALL.into_iter().filter_map(counted).map(|(count, verb)| format!("{count} {verb}")).collect();
    let open = plan.unjudged.len() + plan.unread.len();
    let changes = match open {
        _ if !actions.is_empty() => actions.join(", "),
        0 => "no member would change".into(),
        _ => "no change in what could be judged".into(),
    };
    let open = (open > 0).then(|| format!("{} not judged", count(open, "point")));
    let refused = (!plan.refusals.is_empty()).then(|| count(plan.refusals.len(), "refusal"));
    [changes].into_iter().chain(open).chain(refused).collect::<Vec<_>>().join("; ")
}

/// The old and the new value. Long ones are cut around the place where they begin to differ.
pub fn values(field: &Field) -> [String; 2] {
    let whole = |value: &Value| if value.is_null() { "(none)".into() } else { value.to_string() };
    let [before, after]: [Vec<char>; 2] = [&field.before, &field.after].map(|it| whole(it).chars().collect());
    let same = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
    let start = if before.len().max(after.len()) > LONGEST_VALUE { same.saturating_sub(CONTEXT) } else { 0 };
    [before, after].map(|it| {
        let dots = |is_cut: bool| if is_cut { "..." } else { "" };
        let part: String = it.iter().skip(start).take(LONGEST_VALUE).collect();
        format!("{}{part}{}", dots(start > 0), dots(it.len() > start + LONGEST_VALUE))
    })
}

/// The reason, with the replicas that come or go.
pub fn reason(change: &Change) -> String {
    let replicas = change
        .replicas
        .filter(|_| change.action != Action::Rescale)
        .and_then(|it| usize::try_from(it.before.max(it.after)).ok());
    replicas.map_or_else(|| change.reason.clone(), |it| format!("{}: {}", count(it, "replica"), change.reason))
}

pub fn table(plan: &Plan) -> String {
    let rows = plan.changes.iter().flat_map(|it| {
        let head = [it.action.verb().into(), it.workload.to_string(), it.clusters.join(","), reason(it)];
        let detail = |field: &Field| {
            let [before, after] = values(field);
            [String::new(), String::new(), String::new(), format!("  {}: {before} -> {after}", field.path)]
        };
        [head].into_iter().chain(it.fields.iter().map(detail))
    });
    let lines = plan.unjudged.iter().map(|it| format!("Not judged: {}: {}", it.workload, it.reason));
    let lines = lines.chain(plan.unread.iter().map(|it| format!("Could not read {}: {}", it.what, it.why)));
    let lines = lines.chain(plan.refusals.iter().map(|why| format!("Refused: {why}")));
    let lines = lines.chain(plan.warnings.iter().map(|why| format!("Warning: {why}")));
    let lines: String = lines.chain([format!("Plan: {}.", summary(plan))]).map(|it| output::line(&it)).collect();
    output::table(&["ACTION", "WORKLOAD", "CLUSTERS", "REASON"], rows) + &lines
}

#[test]
fn long_values_are_cut_where_they_differ() {
    let field = |before: Value, after: Value| values(&Field { path: String::new(), before, after });
    assert_eq!(field(Value::Null, 3.into()), ["(none)", "3"]);
    let [before, after] =
        field(format!("{}x{}", "é".repeat(500), "z".repeat(500)).into(), format!("{}y", "é".repeat(500)).into());
    assert_eq!(before, format!("...{}x{}...", "é".repeat(20), "z".repeat(79)));
    assert_eq!(after, format!("...{}y\"", "é".repeat(20)));
}
