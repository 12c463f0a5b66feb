//! `KIND/NAME`, as kubectl takes it. The kind may be singular, plural or short, in any case, and may end in `.GROUP`.

use anyhow::{Context, anyhow, bail};
use moorline_karmada::discovery::Resource;
use moorline_model::objects::Kind;
use moorline_model::text::{list, quoted};

pub struct Reference {
    given: String,
    word: String,
    group: Option<String>,
    pub name: String,
}

impl Reference {
    pub fn parse(given: &str) -> anyhow::Result<Self> {
        let parts = given.split_once('/').map(|(kind, name)| (kind.trim().to_lowercase(), name.trim()));
        let (word, name) =
            parts.with_context(|| format!("{} is not KIND/NAME, such as deployment/web", quoted(given)))?;
        let (word, group) = word.split_once('.').map_or((&*word, None), |(word, group)| (word, Some(group.into())));
        Ok(Self { given: given.into(), word: word.into(), group, name: name.into() })
    }

    pub fn names(&self, kind: &Kind, resource: &Resource) -> bool {
        let initials: String = kind.name.chars().filter(char::is_ascii_uppercase).collect();
        let is_named = kind.name.eq_ignore_ascii_case(&self.word)
            || resource.name == self.word
            || resource.short_names.iter().flatten().any(|it| *it == self.word)
            || (kind.is_karmadas() && initials.eq_ignore_ascii_case(&self.word));
        is_named && self.group.as_ref().is_none_or(|group| kind.group().starts_with(group))
    }

    pub fn not_found(&self, namespace: &str) -> anyhow::Error {
        anyhow!("no policy, override or propagated object is {} in the namespace {namespace}", quoted(&self.given))
    }

    pub fn only<T>(&self, mut found: Vec<(Kind, T)>, namespace: &str) -> anyhow::Result<T> {
        if found.len() > 1 {
            bail!("{} needs a group, one of {}", quoted(&self.given), list(found.iter().map(|(kind, _)| kind.group())));
        }
        found.pop().map(|(_, it)| it).ok_or_else(|| self.not_found(namespace))
    }
}
