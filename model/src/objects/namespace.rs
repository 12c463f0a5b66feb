//! A Namespace, whose settings are the defaults for the objects in it.

use serde::Deserialize;

use super::cluster::Cluster;
use super::meta::{Meta, MetaOnly};
use super::overrides::Override;
use super::policy::Policy;
use super::template::Template;
use crate::settings::{Declared, Defaults, Stating};

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "MetaOnly")]
pub struct Namespace {
    pub meta: Meta,
    pub defaults: Option<Defaults>,
}

impl From<MetaOnly> for Namespace {
    fn from(MetaOnly { metadata }: MetaOnly) -> Self {
        Self { meta: Meta::from(&metadata), defaults: Defaults::read(metadata.annotations) }
    }
}

macro_rules! stating {
    ($($view:ty),+) => {
        $(impl Stating for $view {
            fn stated(&self) -> (&str, &Declared) {
                (&self.meta.key.namespace, &self.settings)
            }
        })+
    };
}

stating!(Policy, Override, Template, Cluster);
