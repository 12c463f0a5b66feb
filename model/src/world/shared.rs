//! One copy of each value that a fleet repeats, such as the names of namespaces, kinds and policies.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::objects::{Binding, Key};

#[derive(Debug)]
pub(super) struct Shared<T: ?Sized> {
    known: BTreeSet<Arc<T>>,
    /// At this size, those that nothing uses are dropped.
    sweep_at: usize,
}

impl<T: ?Sized> Default for Shared<T> {
    fn default() -> Self {
        Self { known: BTreeSet::new(), sweep_at: 0 }
    }
}

impl<T: ?Sized> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self { known: self.known.clone(), sweep_at: self.sweep_at }
    }
}

impl<T: Ord + ?Sized> Shared<T> {
    pub(super) fn share(&mut self, text: &mut Arc<T>) {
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
}

impl Shared<str> {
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
    let (mut texts, mut first, mut second) = (Shared::<str>::default(), Arc::from("used"), Arc::from("used"));
    texts.share(&mut first);
    (0..1000).for_each(|it| texts.share(&mut it.to_string().into()));
    texts.share(&mut second);
    assert!(Arc::ptr_eq(&first, &second));
    assert!(texts.known.len() < 100, "{} are kept", texts.known.len());
}
