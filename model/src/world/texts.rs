//! One copy of each name that a whole fleet repeats: namespaces, kinds and policies.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::state::World;
use super::update::Fact;
use crate::objects::{Binding, Key, Workload};

#[derive(Clone, Debug, Default)]
pub(super) struct Texts {
    known: BTreeSet<Arc<str>>,
    /// At this size, those that nothing uses are dropped.
    sweep_at: usize,
}

impl Texts {
    fn share(&mut self, text: &mut Arc<str>) {
        if let Some(known) = self.known.get(text) {
            *text = known.clone();
            return;
        }
        if self.known.len() >= self.sweep_at {
            self.known.retain(|it| Arc::strong_count(it) > 1);
            self.sweep_at = 2 * self.known.len() + 64;
        }
        self.known.insert(text.clone());
    }

    fn share_policy(&mut self, key: &mut Key) {
        self.share(&mut key.namespace);
        self.share(&mut key.name);
    }

    fn share_binding(&mut self, binding: &mut Binding) {
        let Binding { meta, workload, claim, records, .. } = binding;
        let kind = &mut workload.kind;
        for text in [&mut meta.key.namespace, &mut workload.key.namespace, &mut kind.api_version, &mut kind.name] {
            self.share(text);
        }
        let stamped = records.stamp.iter_mut().map(|it| &mut it.policy);
        claim.iter_mut().map(|it| &mut it.policy).chain(stamped).for_each(|key| self.share_policy(key));
    }
}

impl World {
    /// Gives a fact the names that are stored already, its own and those of the objects that it belongs with.
    pub(super) fn share_names(&mut self, fact: &mut Fact) {
        match fact {
            Fact::Binding(binding) => {
                if let Some((key, _)) = self.works.get_key_value(&binding.meta.key) {
                    binding.meta.key = key.clone();
                }
                if let Some(template) = self.template(&binding.workload) {
                    binding.workload.key = template.meta.key.clone();
                }
                self.texts.share_binding(binding);
            }
            Fact::Template(kind, template) => {
                let workload = Workload { kind: kind.clone(), key: template.meta.key.clone() };
                let stored = self.template(&workload).map(|it| &it.meta.key);
                if let Some(key) = stored.or_else(|| Some(&self.binding_of(&workload)?.workload.key)) {
                    template.meta.key = key.clone();
                }
                self.texts.share(&mut template.meta.key.namespace);
                template.claim.iter_mut().for_each(|claim| self.texts.share_policy(&mut claim.policy));
            }
            Fact::Work(work) => {
                if let Some((name, _)) = self.named_like(&work.key).next() {
                    work.key.name = name.clone();
                }
                self.texts.share(&mut work.key.namespace);
                if let Some(bound_to) = &mut work.binding {
                    let stored = self.works.get_key_value(bound_to).map(|(key, _)| key);
                    if let Some(key) = stored.or_else(|| Some(&self.binding(bound_to)?.meta.key)) {
                        *bound_to = key.clone();
                    }
                    self.texts.share(&mut bound_to.namespace);
                }
            }
            Fact::Policy(_) | Fact::Override(_) | Fact::Cluster(_) | Fact::Namespace(_) => {}
            Fact::Config(..) | Fact::RenderFailure(..) => {}
        }
    }
}

#[test]
fn a_name_is_kept_once_and_only_while_it_is_used() {
    let (mut texts, mut first, mut second) = (Texts::default(), Arc::from("used"), Arc::from("used"));
    texts.share(&mut first);
    (0..1000).for_each(|it| texts.share(&mut it.to_string().into()));
    texts.share(&mut second);
    assert!(Arc::ptr_eq(&first, &second));
    assert!(texts.known.len() < 100, "{} are kept", texts.known.len());
}
