//! The answer to a write of a policy or an override.

use crate::settings::Config;

#[derive(Debug, Default, PartialEq)]
pub struct Verdict {
    pub refusal: Option<String>,
    pub warnings: Vec<String>,
}

impl Verdict {
    pub fn refusing(why: impl Into<String>) -> Self {
        Self { refusal: Some(why.into()), ..Self::default() }
    }

    pub fn warning(warnings: impl IntoIterator<Item = String>) -> Self {
        Self { warnings: warnings.into_iter().collect(), ..Self::default() }
    }

    /// In `Observe` mode a refusal is only announced.
    pub fn under(mut self, config: &Config) -> Self {
        if self != Self::default() && config.observing() {
            self.warnings.extend(self.refusal.take().map(|why| format!("this would be refused: {why}")));
            self.warnings.push("mode is Observe, so Moorline does none of this".into());
        }
        self
    }
}
