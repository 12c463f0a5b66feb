//! The fleet for a terminal. A mark stands beside every colour, so nothing is lost without one.

use std::collections::{BTreeMap, BTreeSet};

use moorline_model::text::{count, printable};
use moorline_plan::views::fleet::{Condition, Copy, Member, Row};

use super::View;

/// With more clusters than this, the copies that are alike share a cell, and so do the clusters that are well.
const MOST_COLUMNS: usize = 6;
/// How many clusters such a cell names.
const NAMED: usize = 3;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Tone {
    Trouble,
    Different,
    #[default]
    Plain,
}

/// Pieces of text that stand side by side.
type Cell = Vec<(Tone, String)>;

fn cell(tone: Tone, text: impl AsRef<str>) -> Cell {
    vec![(tone, printable(text.as_ref()))]
}

fn plain(text: impl AsRef<str>) -> Cell {
    cell(Tone::Plain, text)
}

fn table(rows: &[Vec<Cell>], has_colour: bool) -> String {
    let width = |cell: &Cell| cell.iter().map(|(_, text)| text.chars().count()).sum::<usize>();
    let columns = 0..rows.first().map_or(0, Vec::len);
    let widths: Vec<usize> = columns.map(|at| rows.iter().map(|row| width(&row[at])).max().unwrap_or(0)).collect();
    let paint = |(tone, text): &(Tone, String)| match tone {
        Tone::Trouble if has_colour => format!("\x1b[1;31m{text}\x1b[0m"),
        Tone::Different if has_colour => format!("\x1b[33m{text}\x1b[0m"),
        Tone::Trouble | Tone::Different | Tone::Plain => text.clone(),
    };
    let line = |row: &Vec<Cell>| {
        let padded = |(at, cell): (usize, &Cell)| {
            let gap = if at + 1 == row.len() { 0 } else { widths[at] - width(cell) + 3 };
            cell.iter().map(paint).chain([" ".repeat(gap)]).collect::<String>()
        };
        row.iter().enumerate().map(padded).collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// `a, b, c +40`.
fn some(names: &[&str]) -> String {
    match names.split_at(names.len().min(NAMED)) {
        (named, []) => named.join(","),
        (named, rest) => format!("{} +{}", named.join(","), rest.len()),
    }
}

fn clusters(members: &[Member]) -> Vec<Vec<Cell>> {
    let is_folded = |it: &Member| members.len() > 2 * MOST_COLUMNS && it.ready && !it.drained;
    let stage = |stage: Option<i64>| plain(stage.map_or("-".into(), |it| it.to_string()));
    let mut rows = vec![["CLUSTER", "STATE", "SINCE", "STAGE"].map(plain).into()];
    let mut folded = BTreeMap::<Option<i64>, Vec<&str>>::new();
    for it in members {
        if is_folded(it) {
            folded.entry(it.stage).or_default().push(&it.name);
            continue;
        }
        let state = match (it.ready, it.drained) {
            (true, false) => plain("Ready"),
            (true, true) => cell(Tone::Different, "Ready, drained"),
            (false, drained) => cell(Tone::Trouble, if drained { "Down, drained" } else { "Down" }),
        };
        rows.push(vec![
            plain(&it.name),
            state,
            plain(it.since.map_or("-".into(), |it| format!("{it:.0}"))),
            stage(it.stage),
        ]);
    }
    rows.extend(folded.into_iter().map(|(at, names)| vec![plain(some(&names)), plain("Ready"), plain("-"), stage(at)]));
    rows
}

/// Without its registry and with a short digest, unless that would make it look like another image of the workload.
fn image(whole: &str, row: &Row) -> String {
    let short = |it: &str| {
        let name = it.rsplit('/').next().unwrap_or(it);
        name.split_once("@sha256:").map_or(name.into(), |(name, digest)| format!("{name}@{digest:.12}"))
    };
    let mut all = row.copies.iter().flat_map(|it| &it.images);
    if all.any(|it| **it != *whole && short(it) == short(whole)) { whole.into() } else { short(whole) }
}

fn describe(copy: &Copy, row: &Row, usual: Option<&[Box<str>]>) -> (Tone, String) {
    let counts = copy.ready.map(|ready| copy.wanted.map_or(ready.to_string(), |wanted| format!("{ready}/{wanted}")));
    let images = copy.images.iter().map(|it| image(it, row)).collect::<Vec<_>>().join(",");
    let is_obvious =
        copy.condition == Condition::Ready || (copy.condition == Condition::NotReady && copy.ready < copy.wanted);
    let condition = (!is_obvious).then(|| format!("{:?}", copy.condition));
    let words = counts.into_iter().chain(Some(images).filter(|it| !it.is_empty())).chain(condition);
    let (differs, text) = (usual != Some(&copy.images), words.collect::<Vec<_>>().join(" "));
    let marks = [(!copy.is_well()).then_some("!"), differs.then_some("*")].into_iter().flatten().collect::<String>();
    let tone = if !copy.is_well() {
        Tone::Trouble
    } else if differs {
        Tone::Different
    } else {
        Tone::Plain
    };
    (tone, printable(format!("{text} {marks}").trim_end()))
}

fn workloads(rows: &[&Row]) -> Vec<Vec<Cell>> {
    let used: BTreeSet<&str> = rows.iter().flat_map(|it| &it.copies).map(|it| &*it.cluster).collect();
    let is_grid = used.len() <= MOST_COLUMNS;
    let header = ["NAMESPACE", "WORKLOAD"].into_iter().chain(if is_grid {
        Vec::from_iter(used.clone())
    } else {
        vec!["COPIES"]
    });
    let line = |row: &&Row| {
        let (workload, usual) = (&row.workload, row.usual_images());
        let name = format!("{}/{}", workload.kind.name, workload.key.name);
        let name = if row.down { cell(Tone::Trouble, format!("{name} (Down)")) } else { plain(name) };
        let mut cells = vec![plain(if workload.key.cluster_wide() { "-" } else { &workload.key.namespace }), name];
        if is_grid {
            let copy =
                |name: &str| row.copies.iter().find(|it| it.cluster == name).map(|it| vec![describe(it, row, usual)]);
            cells.extend(used.iter().map(|name| copy(name).unwrap_or_else(|| plain("-"))));
        } else {
            let mut alike = BTreeMap::<(Tone, String), Vec<&str>>::new();
            row.copies.iter().for_each(|it| alike.entry(describe(it, row, usual)).or_default().push(&it.cluster));
            let groups = alike.into_iter().flat_map(|((tone, text), names)| {
                [(Tone::Plain, "; ".into()), (tone, format!("{}: {text}", printable(&some(&names))))]
            });
            cells.push(groups.skip(1).collect());
        }
        cells
    };
    [header.map(plain).collect()].into_iter().chain(rows.iter().map(line)).collect()
}

pub fn draw(view: &View, has_colour: bool) -> String {
    let rows: Vec<&Row> = view.workloads.iter().filter(|it| it.is_notable()).collect();
    let grid = if rows.is_empty() { "No workload runs here.\n".into() } else { table(&workloads(&rows), has_colour) };
    let is_marked = |row: &&Row| row.copies.iter().any(|it| !it.is_well() || row.usual_images() != Some(&it.images));
    let hidden = view.workloads.len() - rows.len();
    let notes = [
        rows.iter().any(is_marked).then(|| "! is not ready, and * has other images than most copies.\n".to_owned()),
        (hidden > 0).then(|| {
            format!("Only -o json lists the {} with nothing to run, such as Services.\n", count(hidden, "object"))
        }),
    ];
    let notes: String = notes.into_iter().flatten().collect();
    format!(
        "{}\n{grid}{}{notes}",
        table(&clusters(&view.clusters), has_colour),
        if notes.is_empty() { "" } else { "\n" }
    )
}

#[cfg(test)]
mod tests {
    use moorline_model::objects::{Key, Kind, Workload};

    use super::*;

    /// `web` in so many clusters, of which the last is down and the first has another image.
    fn view(size: usize, other: &str) -> View {
        let name = |at: usize| format!("m{at:03}");
        let member = |at| Member { name: name(at), ready: at + 1 < size, since: None, drained: false, stage: Some(1) };
        let copy = |at| Copy {
            cluster: name(at),
            wanted: Some(3),
            ready: Some(if at + 1 < size { 3 } else { 0 }),
            images: vec![if at == 0 { other } else { "a.test/shop/web:1" }.into()],
            condition: if at + 1 < size { Condition::Ready } else { Condition::Unreachable },
        };
        let workload = Workload { kind: Kind::new("apps/v1", "Deployment"), key: Key::new("shop", "web") };
        let workloads = vec![Row { workload, down: false, copies: (0..size).map(copy).collect() }];
        View { clusters: (0..size).map(member).collect(), workloads }
    }

    #[test]
    fn differences_and_trouble_are_marked_with_or_without_colour() {
        let row = "shop        Deployment/web   3/3 web:2 *   3/3 web:1   0/3 web:1 Unreachable !\n";
        let [bare, coloured] = [false, true].map(|it| draw(&view(3, "a.test/shop/web:2"), it));
        assert!(bare.contains(row) && !bare.contains('\x1b'), "{bare}");
        assert!(coloured.contains("\x1b[33m3/3 web:2 *\x1b[0m   3/3 web:1   \x1b[1;31m0/3"), "{coloured}");
    }

    #[test]
    fn an_image_is_shortened_only_where_that_hides_no_difference() {
        assert!(draw(&view(3, "b.test/shop/web:1"), false).contains("3/3 b.test/shop/web:1 *   3/3 a.test/shop/web:1"));
        assert!(draw(&view(3, "x\x1b[2J"), true).contains("x\\u{1b}[2J"));
    }

    #[test]
    fn a_hundred_clusters_fit_a_screen() {
        let text = draw(&view(100, "web:2"), false);
        assert!(
            text.contains("m099: 0/3 web:1 Unreachable !; m000: 3/3 web:2 *; m001,m002,m003 +95: 3/3 web:1\n"),
            "{text}"
        );
        assert!(text.lines().count() < 10 && text.lines().all(|it| it.len() < 120), "{text}");
    }
}
