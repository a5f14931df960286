//! Which settings an experiment has a use for. The others are refused, and never stored.

use std::cell::LazyCell;

use serde_json::{Value, json};

use super::{Config, Difference, Experiment, RECORD_KEY, differences, flags};
use crate::settings::Role;

impl Experiment {
    /// The settings whose values leave `key` without a use.
    pub(super) fn excluders(&self, key: &str) -> Vec<&'static str> {
        let Some(arg) = flags::of(self.algo, key) else {
            return flags::find(key).map(|_| "algo").into_iter().collect();
        };
        let (facts, all) = (flags::facts(arg), LazyCell::new(|| self.as_tested(json!(self))));
        let of_env = facts.only_on.filter(|kinds| !self.is_among(kinds)).map(|_| "env");
        let unmet =
            facts.needs.iter().filter(|it| all.get(it.other).is_some_and(|v| !(it.holds)(v)));
        of_env.into_iter().chain(unmet.map(|it| it.other)).collect()
    }

    /// This serves messages and the merging of settings by name. Behaviour follows the typed settings.
    pub fn uses(&self, key: &str) -> bool {
        self.excluders(key).is_empty()
    }

    pub fn role_of(&self, key: &str) -> Role {
        flags::of(self.algo, key).map_or(Role::Adjustable, |arg| flags::facts(arg).role)
    }

    /// The differences in the settings that both have a use for.
    pub fn changes_from(&self, before: &Self) -> Vec<Difference> {
        let mut changes = differences(before, self);
        changes.retain(|it| it.key != RECORD_KEY && self.uses(&it.key) && before.uses(&it.key));
        changes.extend(self.record_changes_from(before));
        changes
    }

    /// A setting's tests see the kind of environment in place of its id, and always a network.
    fn as_tested(&self, mut all: Value) -> Value {
        (all["env"], all["arch"]) = (self.kind().into(), json!(self.arch()));
        all
    }
}

/// A setting that does nothing, and what it would need.
pub struct IdleKey {
    pub key: &'static str,
    pub lack: &'static str,
}

impl Config {
    /// The settings that are accepted and stored but do nothing here.
    /// PAAC.pytorch's commands give both optimisers' settings, so these cannot be refused.
    pub fn idle_keys(&self) -> Vec<IdleKey> {
        let all = self.experiment.as_tested(json!(self));
        let rules = flags::all().filter_map(|arg| Some((arg, flags::facts(arg).idle_if.as_ref()?)));
        let idle = rules.filter(|(_, rule)| (rule.holds)(&all));
        idle.map(|(arg, rule)| IdleKey { key: arg.get_id().as_str(), lack: rule.other }).collect()
    }
}
