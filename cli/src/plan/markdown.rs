//! A plan as a pull-request comment: the gravest things first, and no longer than a comment may be.

use moorline_model::text::{list, printable};
use moorline_plan::{Action, Change, Plan};

use super::text::{reason, summary, values};

/// In bytes. GitHub takes 65,536 characters, and a workflow may add some of its own.
const LONGEST: usize = 60_000;
/// A longer section is folded.
const OPEN_ITEMS: usize = 10;
/// Alike changes of more workloads than this are written once, with their names.
const SEPARATE: usize = 3;
const MOST_NAMES: usize = 30;
const MOST_FIELDS: usize = 10;
const LONGEST_PROSE: usize = 600;

struct Section {
    title: String,
    /// Each with the number of things that it stands for.
    items: Vec<(String, usize)>,
    is_grave: bool,
}

pub fn comment(plan: &Plan) -> String {
    let of_lines = |title: &str, lines: Vec<String>| Section {
        title: title.into(),
        items: lines.into_iter().map(|it| (format!("- {it}\n"), 1)).collect(),
        is_grave: true,
    };
    let unjudged = plan.unjudged.iter().map(|it| format!("{}: {}", code(&it.workload.to_string()), prose(&it.reason)));
    let unread = plan.unread.iter().map(|it| format!("Could not read {}: {}", code(&it.what), prose(&it.why)));
    let of_action = |action: &Action| {
        let changes: Vec<&Change> = plan.changes.iter().filter(|it| it.action == *action).collect();
        let title = action.verb()[..1].to_uppercase() + &action.verb()[1..];
        Section {
            title,
            items: alike(&changes).iter().map(|it| (item(it), it.len())).collect(),
            is_grave: action.removes(),
        }
    };
    let (grave, rest): (Vec<_>, Vec<_>) = Action::ALL.iter().map(of_action).partition(|it| it.is_grave);
    let mut sections = vec![of_lines("Refused", plan.refusals.iter().map(|it| prose(it)).collect())];
    sections.extend(grave);
    sections.push(of_lines("Not judged", unread.chain(unjudged).collect()));
    sections.push(of_lines("Warnings", plan.warnings.iter().map(|it| prose(it)).collect()));
    sections.extend(rest);
    sections.retain(|it| !it.items.is_empty());

    let mut text = format!("### Moorline plan: {}\n", summary(plan));
    for (index, section) in sections.iter().enumerate() {
        // A grave section may take half of what is left, and every later one still gets its share.
        let later = sections.len() - index;
        let room = LONGEST.saturating_sub(text.len()) / if section.is_grave { later.min(2) } else { later };
        text += &section.write(room);
    }
    text
}

impl Section {
    fn write(&self, mut room: usize) -> String {
        let total: usize = self.items.iter().map(|it| it.1).sum();
        let shown = self
            .items
            .iter()
            .take_while(|(text, _)| room.checked_sub(text.len()).map(|left| room = left).is_some())
            .count();
        let join = |items: &[(String, usize)]| items.iter().map(|it| it.0.as_str()).collect::<String>();
        let open = if self.is_grave || shown <= OPEN_ITEMS { shown.min(OPEN_ITEMS) } else { 0 };
        let mut text = format!("\n#### {} ({total})\n\n{}", self.title, join(&self.items[..open]));
        if open < shown {
            let folded: usize = self.items[open..shown].iter().map(|it| it.1).sum();
            text += &format!(
                "\n<details><summary>Show {folded}</summary>\n\n{}\n</details>\n",
                join(&self.items[open..shown])
            );
        }
        let left_out: usize = self.items[shown..].iter().map(|it| it.1).sum();
        if left_out > 0 {
            text += &format!("\n{left_out} more do not fit into a comment. `moorline plan -o json` has them all.\n");
        }
        text
    }
}

/// Puts together the changes that differ only in their workload.
fn alike<'a>(changes: &[&'a Change]) -> Vec<Vec<&'a Change>> {
    let (mut groups, mut places) = (Vec::<Vec<&Change>>::new(), std::collections::HashMap::new());
    for change in changes {
        let place = *places.entry((&change.clusters, details(change))).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(change);
    }
    groups
        .into_iter()
        .flat_map(|it| if it.len() > SEPARATE { vec![it] } else { it.into_iter().map(|it| vec![it]).collect() })
        .collect()
}

fn item(changes: &[&Change]) -> String {
    let (first, name) = (changes[0], |it: &&Change| code(&it.workload.to_string()));
    let clusters = list(first.clusters.iter().map(|it| code(it)));
    if changes.len() == 1 {
        return format!("- {} in {clusters}: {}", name(&first), details(first));
    }
    let names: Vec<String> = changes.iter().take(MOST_NAMES).map(name).collect();
    let more =
        if changes.len() > MOST_NAMES { format!(" and {} more", changes.len() - MOST_NAMES) } else { String::new() };
    format!("- **{} objects** in {clusters}: {}  - {}{more}\n", changes.len(), details(first), names.join(", "))
}

fn details(change: &Change) -> String {
    let fields = change.fields.iter().take(MOST_FIELDS).map(|field| {
        let [before, after] = values(field).map(|it| code(&it));
        format!("  - {}: {before} → {after}\n", code(&field.path))
    });
    let more = change
        .fields
        .len()
        .checked_sub(MOST_FIELDS)
        .filter(|it| *it > 0)
        .map(|it| format!("  - and {it} more fields\n"));
    format!("{}\n{}", prose(&reason(change)), fields.chain(more).collect::<String>())
}

/// A sentence with users' words in it. Any word that Markdown or GitHub might act on is set as code.
fn prose(text: &str) -> String {
    let is_plain = |word: &str| {
        word.trim_end_matches([':', '.', ',', ';', '?']).chars().all(|c| c.is_alphanumeric() || "-/,'\"()".contains(c))
    };
    let text: String = printable(text).chars().take(LONGEST_PROSE).collect();
    let words = text.split_whitespace().map(|word| match word.strip_prefix('`').and_then(|it| it.strip_suffix('`')) {
        _ if is_plain(word) => word.into(),
        Some(inner) if !inner.is_empty() => code(inner),
        _ => code(word),
    });
    words.collect::<Vec<_>>().join(" ")
}

fn code(text: &str) -> String {
    let text: String = printable(text).chars().take(LONGEST_PROSE).collect();
    if !text.is_empty() && !text.contains(['`', '<', '>', '|', '[', '@', '&']) {
        return format!("`{text}`");
    }
    let escaped = |c: char| {
        if c.is_ascii_punctuation() && !"\"-/,={}".contains(c) { format!("&#{};", u32::from(c)) } else { c.into() }
    };
    format!("<code>{}</code>", text.chars().map(escaped).collect::<String>())
}

#[cfg(test)]
mod tests {
    use moorline_model::objects::{Key, Kind, Workload};
    use moorline_plan::Field;

    use super::*;

    fn change(action: Action, name: &str, value: &str) -> Change {
        let workload = Workload { kind: Kind::new("v1", "ConfigMap"), key: Key::new("shop", name) };
        let fields = vec![Field { path: "/data/a".into(), before: "old".into(), after: value.into() }];
        Change {
            workload,
            action,
            clusters: vec!["m1".into()],
            reason: "through its template".into(),
            fields,
            replicas: None,
            guarded: None,
            among: Default::default(),
        }
    }

    #[test]
    fn a_small_plan_is_shown_whole_with_the_gravest_first() {
        let leave =
            Change { fields: Vec::new(), reason: "m1 is not in clusterNames".into(), ..change(Action::Leave, "b", "") };
        let text = comment(&Plan { changes: vec![change(Action::Change, "a", "new"), leave], ..Plan::default() });
        let expected = "### Moorline plan: 1 leave, 1 change\n\n#### Leave (1)\n\n- `ConfigMap shop/b` in `m1`: m1 is not in clusterNames\n\n\
            #### Change (1)\n\n- `ConfigMap shop/a` in `m1`: through its template\n  - `/data/a`: `\"old\"` → `\"new\"`\n";
        assert_eq!(text, expected);
    }

    #[test]
    fn a_large_plan_fits_a_comment_and_counts_what_it_leaves_out() {
        let different = (0..3000).map(|it| change(Action::Change, &it.to_string(), &it.to_string()));
        let alike = (0..3000).map(|it| change(Action::Revert, &it.to_string(), "same"));
        let text = comment(&Plan {
            changes: different.chain(alike).chain([change(Action::Withdraw, "last", "")]).collect(),
            ..Plan::default()
        });
        assert!(text.len() < 65_536 && text.find("shop/last") < text.find("#### Revert (3000)"), "{text}");
        assert_eq!(text.matches("**3000 objects**").count(), 1);
        let shown = text.matches("→").count() - 2;
        assert!(
            text.contains(&format!("Show {shown}<")) && text.contains(&format!("\n{} more do not fit", 3000 - shown))
        );
    }

    #[test]
    fn users_text_stays_text() {
        for (text, expected) in [
            ("*bold* #12 www.a.io :smile:", "`*bold*` `#12` `www.a.io` `:smile:`"),
            ("</details>\n# x", "<code>&#60;/details&#62;&#92;n&#35;</code> x"),
            ("@team [a](b)", "<code>&#64;team</code> <code>&#91;a&#93;&#40;b&#41;</code>"),
            ("a`b|c ``", "<code>a&#96;b&#124;c</code> <code>&#96;&#96;</code>"),
        ] {
            assert_eq!(prose(text), expected);
        }
    }
}
