//! One copy of each name that a whole fleet repeats: namespaces, kinds and policies.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::objects::{Binding, Key};

#[derive(Clone, Debug, Default)]
pub(super) struct Texts {
    known: BTreeSet<Arc<str>>,
    /// At this size, those that nothing uses are dropped.
    sweep_at: usize,
}

impl Texts {
    pub(super) fn share(&mut self, text: &mut Arc<str>) {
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

    pub(super) fn share_policy(&mut self, key: &mut Key) {
        self.share(&mut key.namespace);
        self.share(&mut key.name);
    }

    pub(super) fn share_binding(&mut self, binding: &mut Binding) {
        let Binding { meta, workload, claim, records, .. } = binding;
        let kind = &mut workload.kind;
        for text in [&mut meta.key.namespace, &mut workload.key.namespace, &mut kind.api_version, &mut kind.name] {
            self.share(text);
        }
        let stamped = records.stamp.iter_mut().map(|it| &mut it.policy);
        claim.iter_mut().map(|it| &mut it.policy).chain(stamped).for_each(|key| self.share_policy(key));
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
