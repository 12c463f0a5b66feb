//! Keeps the model's imports running one way and its holding in one place, from the sources' text.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// From the bottom. A module may import from its own entry and from earlier ones.
const LAYERS: [&str; 18] = [
    "names",
    "text",
    "manifest",
    "settings",
    "objects",
    "world",
    "answer",
    "scheduling",
    "facts",
    "rules",
    "summary",
    "migration",
    "decide",
    "preview",
    "admission",
    "crds",
    "commands",
    "history",
];

const SUBJECTS: [&str; 12] = [
    "data",
    "deletion",
    "drain",
    "failback",
    "holding",
    "last_copy",
    "leftovers",
    "moves",
    "outage",
    "overrides",
    "prune",
    "staging",
];

type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().filter_entry(|it| it.file_name() != "target");
    entries.map(|it| it.unwrap().into_path()).filter(|it| it.extension().is_some_and(|it| it == "rs")).collect()
}

/// The paths that follow `root::` in the code, with `a::{b, c}` spelled out.
fn paths(code: &str, root: &str) -> Vec<Module> {
    let code = code.lines().filter(|line| !line.trim().starts_with("//")).collect::<Vec<_>>().join(" ");
    let is_path = |c: char| c.is_alphanumeric() || "_:".contains(c);
    let prefix = format!("{root}::");
    let spelled_out = code.split(&prefix).skip(1).flat_map(|rest| {
        let (head, tail) = rest.split_at(rest.find(|c| !is_path(c)).unwrap_or(rest.len()));
        let items = tail.strip_prefix('{').map_or("", |it| it.split('}').next().unwrap());
        items.split(',').map(move |item| format!("{head}{}", item.trim()))
    });
    spelled_out.map(|path| path.split("::").map(String::from).collect()).collect()
}

/// The code of each module, without its tests.
fn files() -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let named = sources(&root).into_iter().map(|file| {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let module: Module = path.iter().map(|it| it.to_str().unwrap().into()).filter(|it| it != "mod").collect();
        (module, std::fs::read_to_string(file).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned())
    });
    named.filter(|(it, _)| it[0] != "lib" && !it.contains(&"tests".into())).collect()
}

fn imports() -> Imports {
    let files = files();
    // A path that names no file goes through the crate's root, and so through everything.
    let file_of = |path: Module| {
        let file = (1..=path.len()).rev().map(|length| path[..length].to_vec()).find(|it| files.contains_key(it));
        file.unwrap_or_else(|| panic!("crate::{} is a re-export; import it from its module", path.join("::")))
    };
    let of = |module: &Module, code: &str| {
        let siblings = paths(code, "super").into_iter().map(|path| [&module[..module.len() - 1], &path].concat());
        let reexported = files.keys().filter(|it| it.starts_with(module) && it.len() == module.len() + 1);
        let reexported = reexported.filter(|it| code.contains(&format!("use {}::", it[module.len()]))).cloned();
        paths(code, "crate").into_iter().chain(siblings).map(file_of).chain(reexported).collect()
    };
    files.iter().map(|(module, code)| (module.clone(), of(module, code))).collect()
}

/// The modules that are in a circle, or import from one.
fn circular(mut imports: Imports) -> Vec<Module> {
    while let Some(leaf) = imports.iter().find(|(_, used)| used.iter().all(|it| !imports.contains_key(it))) {
        imports.remove(&leaf.0.clone());
    }
    imports.into_keys().collect()
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut imports = imports();
    assert_eq!(circular(imports.clone()), [[""; 0]; 0]);
    imports.get_mut(&vec!["names".to_owned()]).unwrap().insert(vec!["decide".into()]);
    assert!(circular(imports).contains(&vec!["deletion".into(), "claim".into()]), "a circle would be noticed");
}

/// Within a subject, the name of the file or folder gives the layer.
fn layer(module: &Module) -> &str {
    match module.get(1).map(String::as_str) {
        _ if !SUBJECTS.contains(&&*module[0]) => &module[0],
        Some("rule" | "rules") => "rules",
        Some("admission" | "deletes") => "admission",
        Some("command") => "commands",
        _ => "facts",
    }
}

#[test]
fn imports_point_down_and_rules_do_not_call_each_other() {
    let height = |module: &Module| LAYERS.iter().position(|it| *it == layer(module)).expect("a module with a layer");
    for (module, used) in imports() {
        for used in used {
            assert!(height(&used) <= height(&module), "{module:?} imports from {used:?}, which is above it");
            let is_same = module.iter().take(3).eq(used.iter().take(3));
            assert!(is_same || [layer(&module), layer(&used)] != ["rules"; 2], "{module:?} calls the rule {used:?}");
        }
    }
}

fn modules_with(text: &str) -> Vec<String> {
    files().into_iter().filter(|(_, code)| code.contains(text)).map(|(module, _)| module.join("::")).collect()
}

#[test]
fn one_file_writes_the_fields_that_hold_a_workload_back() {
    for field in [r#""suspension""#, r#".list("requiredBy""#, r#".list("gracefulEvictionTasks""#] {
        assert_eq!(modules_with(field), ["holding::wishes"], "{field}");
    }
}

#[test]
fn no_rule_reads_the_mode() {
    let is_a_rule = |module: &String| layer(&module.split("::").map(String::from).collect()) == "rules";
    assert_eq!(modules_with(".observing()").into_iter().find(is_a_rule), None);
}
