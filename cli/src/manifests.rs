//! Reads manifests as people keep them: YAML or JSON, many to a file, in lists, in folders or on standard input.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use moorline_model::manifest::text;
use serde_json::{Value, json};
use serde_saphyr::Error;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, Spanned};
use walkdir::WalkDir;

use crate::{kustomize, output};

const LARGEST_FILE: u64 = 64 << 20;

#[derive(Debug)]
pub struct Manifest {
    /// `FILE:LINE`, for messages.
    pub origin: String,
    pub object: Value,
}

pub fn read_all(paths: &[PathBuf]) -> anyhow::Result<Vec<Manifest>> {
    Ok(paths.iter().map(|path| read(path)).collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

/// A file, `-`, or every `.yaml`, `.yml` and `.json` file under a folder, hidden ones aside. A folder that has a
/// kustomization is built instead.
fn read(path: &Path) -> anyhow::Result<Vec<Manifest>> {
    if path == Path::new("-") {
        return parse("<stdin>", std::io::stdin());
    }
    let visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let (mut files, mut kustomizations) = (Vec::new(), Vec::new());
    // Links are followed, except that the root may be one to a pipe, as `<(helm template .)` is.
    let is_folder = path.is_dir();
    let entries = WalkDir::new(path).follow_links(is_folder).follow_root_links(is_folder).sort_by_file_name();
    let mut entries = entries.into_iter().filter_entry(visible);
    while let Some(entry) = entries.next().transpose()? {
        let (path, extension) = (entry.path(), entry.path().extension().unwrap_or_default().to_ascii_lowercase());
        if let Some(kustomization) = kustomize::find(path) {
            kustomizations.push(kustomization);
            entries.skip_current_dir();
        } else if path.join("Chart.yaml").is_file() {
            bail!("{0} is a Helm chart; pipe it in: helm template RELEASE {0} | moorline plan -f -", path.display());
        } else if !is_folder
            || (!entry.file_type().is_dir() && ["yaml", "yml", "json"].iter().any(|known| extension == *known))
        {
            files.push(entry.into_path());
        }
    }
    let (mut manifests, parts) = (Vec::new(), kustomize::parts(&kustomizations));
    let is_whole = |path: &&PathBuf| !path.canonicalize().is_ok_and(|it| it.ancestors().any(|it| parts.contains(it)));
    for file in files.iter().filter(is_whole) {
        let name = file.display().to_string();
        manifests.extend(parse(&name, std::fs::File::open(file).with_context(|| name.clone())?)?);
    }
    let mut built = BTreeMap::new();
    for folder in kustomizations.iter().filter(is_whole).filter_map(|it| it.parent()) {
        for it in parse(&format!("the kustomization in {}", folder.display()), &kustomize::build(folder)?[..])? {
            let (object, metadata) = (&it.object, &it.object["metadata"]);
            let id = json!([object["apiVersion"], object["kind"], metadata["namespace"], metadata["name"]]).to_string();
            if let Some((other, _)) = built.insert(id, (folder, object.clone())).filter(|(_, first)| first != object) {
                bail!(
                    "{} and {} both make the {} {}; name the one to plan",
                    other.display(),
                    folder.display(),
                    text(&object["kind"]),
                    metadata["name"]
                );
            }
            manifests.push(it);
        }
    }
    Ok(manifests)
}

fn parse(name: &str, source: impl Read) -> anyhow::Result<Vec<Manifest>> {
    let mut text = String::new();
    let read = source.take(LARGEST_FILE + 1).read_to_string(&mut text);
    ensure!(text.len() as u64 <= LARGEST_FILE, "{name}: it is over the limit of 64 MiB for one file");
    read.with_context(|| format!("{name}: it cannot be read as UTF-8 text"))?;
    let text = text.trim_start_matches('\u{feff}');
    let mut manifests = Vec::new();
    for (line, document) in json_documents(text).map_or_else(|| yaml_documents(name, text), Ok)? {
        unpack(format!("{name}:{line}"), document, &mut manifests)?;
    }
    Ok(manifests)
}

/// JSON objects may follow one another with nothing between them, which YAML does not allow.
fn json_documents(text: &str) -> Option<Vec<(u64, Value)>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut documents, mut line, mut counted) = (Vec::new(), 1, 0);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count() as u64;
        counted = start;
        let Some(document) = stream.next() else { return Some(documents) };
        documents.push((line, document.ok()?));
    }
}

fn yaml_documents(name: &str, text: &str) -> anyhow::Result<Vec<(u64, Value)>> {
    // Written out, a file has fewer nodes than bytes. These budgets count what aliases expand to as well.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_aliases: usize::MAX,
            enforce_alias_anchor_ratio: false,
            max_nodes: (text.len() + 10_000).min(20_000_000),
            max_total_scalar_bytes: (16 * text.len() + (1 << 20)).min(4 * LARGEST_FILE as usize),
        },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        // kubectl reads YAML 1.1, where a bare `yes` or `off` is a boolean.
        strict_booleans: false,
        // As in kubectl, where `defaultMode: 0644` is 420.
        legacy_octal_numbers: true,
        with_snippet: false,
    };
    match serde_saphyr::from_multiple_with_options::<Spanned<Value>>(text, options) {
        Ok(documents) => {
            Ok(documents.into_iter().map(|document| (document.referenced.line(), document.value)).collect())
        }
        Err(error) => {
            let line = error.location().map(|at| format!(":{}", at.line())).unwrap_or_default();
            let limit =
                "; with its aliases expanded, a file may have one node and 16 bytes of text for each of its bytes";
            let is_too_large = is_too_large(&error);
            let source =
                error.location().and_then(|at| text.lines().nth(usize::try_from(at.line()).ok()?.checked_sub(1)?));
            let error =
                without_words_of(source.filter(|_| text.contains("Secret")).unwrap_or_default(), &error.to_string());
            bail!("{name}{line}: {error}{}", if is_too_large { limit } else { "" })
        }
    }
}

fn is_too_large(error: &Error) -> bool {
    match error {
        Error::AliasError { error, .. } | Error::WithSnippet { error, .. } => is_too_large(error),
        Error::Budget { breach, .. } => matches!(breach, BudgetBreach::Nodes { .. } | BudgetBreach::ScalarBytes { .. }),
        _ => false,
    }
}

/// A parser's message may quote the value that it met, which may be a Secret's.
fn without_words_of(line: &str, message: &str) -> String {
    let value = line.split_once(": ").map_or(line, |(_, value)| value);
    let words = value.split(|c: char| c.is_whitespace() || "\"'*&!{}[],".contains(c)).filter(|word| word.len() > 3);
    words.fold(message.into(), |message: String, word| message.replace(word, "(hidden)"))
}

fn unpack(origin: String, mut document: Value, manifests: &mut Vec<Manifest>) -> anyhow::Result<()> {
    let is_list =
        document["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) && document.get("items").is_some();
    match &mut document {
        Value::Null => {}
        Value::Object(list) if is_list => unpack(origin, list.remove("items").unwrap_or_default(), manifests)?,
        Value::Array(items) => items.drain(..).try_for_each(|item| unpack(origin.clone(), item, manifests))?,
        Value::Object(object)
            if object.get("kind").is_some_and(Value::is_string)
                && object.get("apiVersion").is_some_and(Value::is_string) =>
        {
            drop_nulls(&mut document);
            manifests.push(Manifest { origin, object: document });
        }
        // Such as a values file or a kustomization. With metadata it was meant as an object, and skipping it would mislead.
        Value::Object(object) if object.contains_key("metadata") => {
            bail!("{origin}: the object needs both apiVersion and kind")
        }
        Value::Object(object) if object.is_empty() => {}
        _ => output::remark(&format!("warning: {origin}: skipped, since it is not a Kubernetes object")),
    }
    Ok(())
}

/// A key without a value, such as a template's empty `annotations:`, is an absent key to the API server.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(object) => {
            object.retain(|_, value| !value.is_null());
            object.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: &str = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n  annotations:\n";
    const JSON: &str = r#"{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}"#;

    fn origins(text: &str) -> Vec<String> {
        let manifests = parse("f", text.as_bytes()).unwrap();
        assert!(manifests.iter().all(|it| it.object == serde_json::from_str::<Value>(JSON).unwrap()), "{manifests:?}");
        manifests.into_iter().map(|it| it.origin).collect()
    }

    fn error(text: &[u8]) -> String {
        format!("{:#}", parse("f", text).unwrap_err())
    }

    #[test]
    fn every_form_gives_the_same_object() {
        assert_eq!(origins(&format!("---\n# nothing\n---\n\n---\n{A}...\n---\n{A}")), ["f:6", "f:13"]);
        assert_eq!(origins(&format!("\u{feff}{A}").replace('\n', "\r\n")), ["f:1"]);
        assert_eq!(origins(&format!("{JSON}\n\n{JSON}")), ["f:1", "f:3"]);
        assert_eq!(origins(&format!("kind: List\napiVersion: v1\nitems: [{JSON}, {JSON}]")), ["f:1", "f:1"]);
        assert_eq!(origins("kind: List\napiVersion: v1\nitems:\n---\nreplicas: 3\n"), [""; 0]);
        assert_eq!(origins(""), [""; 0]);
    }

    #[test]
    fn ten_thousand_documents_are_read() {
        assert_eq!(origins(&format!("# comment\n{A}---\n").repeat(10_000)).len(), 10_000);
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        assert!(error(format!("{A}---\nmetadata: a: b\n").as_bytes()).starts_with("f:7: "));
        assert_eq!(
            error(format!("{A}---\nKind: Secret\nmetadata: {{}}\n").as_bytes()),
            "f:7: the object needs both apiVersion and kind"
        );
        let overflow = error(format!("{A}stringData:\n  pin: 48e12345\n").as_bytes());
        assert!(overflow.starts_with("f:7: ") && !overflow.contains("12345"), "{overflow}");
        assert!(error(b"\xff\xfea\0").contains("UTF-8"));
    }

    #[test]
    fn aliases_may_repeat_a_part_but_not_multiply_the_file() {
        let repeated = |part: &str, times: usize| format!("{A}x: &part {part}\ny: [{}]\n---\n", "*part,".repeat(times));
        assert_eq!(parse("f", repeated("{a: [b, c]}", 50).repeat(100).as_bytes()).unwrap().len(), 100);
        for part in [format!("[{}]", "{a: b},".repeat(1000)), "x".repeat(50_000)] {
            let error = error(repeated(&part, 90).repeat(10).as_bytes());
            assert!(error.contains("for each of its bytes"), "{error}");
        }
    }

    #[test]
    fn endless_input_is_refused() {
        assert!(parse("f", std::io::repeat(b' ')).unwrap_err().to_string().contains("64 MiB"));
    }

    #[test]
    fn a_folder_is_read_to_its_depth_without_hidden_or_other_files() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a.YAML", "sub/b.yml", ".git/c.yaml", "d.md"] {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, A).unwrap();
        }
        assert_eq!(read(folder.path()).unwrap().len(), 2);
    }
}
