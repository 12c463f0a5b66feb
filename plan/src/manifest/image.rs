//! The parts of an image reference that an `imageOverrider` edits.

/// The reference with one of its components changed. `None` where Karmada would not parse the reference.
pub(crate) fn overridden(image: &str, component: &str, operator: &str, value: &str) -> Option<String> {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let (name, tag) = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((name, ""));
    let is_host = |host: &str| host.contains(['.', ':']) || host == "localhost";
    let (registry, repository) = name.split_once('/').filter(|(host, _)| is_host(host)).unwrap_or(("", name));
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_path_part = |it: &str| {
        it.starts_with(is_plain) && it.ends_with(is_plain) && it.chars().all(|c| is_plain(c) || "._-".contains(c))
    };
    if !repository.split('/').all(is_path_part)
        || !(tag.is_empty() || is_tag(tag))
        || !(digest.is_empty() || is_digest(digest))
    {
        return None;
    }
    // Of a reference with both, Karmada keeps the tag.
    let mut parts = [registry, repository, if tag.is_empty() { digest } else { tag }].map(String::from);
    let index = ["Registry", "Repository", "Tag"].iter().position(|it| *it == component)?;
    let edited = match operator {
        "add" => format!("{}{value}", parts[index]),
        "replace" => value.into(),
        _ => String::new(),
    };
    if component != "Tag" || operator == "remove" || is_tag(&edited) || is_digest(&edited) {
        parts[index] = edited;
    }
    let [registry, repository, version] = parts;
    let slash = if registry.is_empty() { "" } else { "/" };
    let mark = if version.is_empty() {
        ""
    } else if is_tag(&version) {
        ":"
    } else {
        "@"
    };
    Some(format!("{registry}{slash}{repository}{mark}{version}"))
}

fn is_tag(text: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.len() <= 128 && text.starts_with(is_word) && text.chars().all(|c| is_word(c) || ".-".contains(c))
}

fn is_digest(text: &str) -> bool {
    text.split_once(':').is_some_and(|(algorithm, hash)| {
        algorithm.starts_with(|c: char| c.is_ascii_alphabetic())
            && hash.len() >= 32
            && hash.chars().all(|c| c.is_ascii_hexdigit())
    })
}
