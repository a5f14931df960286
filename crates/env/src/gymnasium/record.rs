//! All that a run keeps of a Gymnasium environment: its spaces, and what tells it from others.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Spaces;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EnvRecord {
    pub spaces: Spaces,
    /// Format version 2 has none.
    pub identity: Option<Identity>,
}

/// What can be seen of an environment. A value that is not a number is held as a digest, so that a
/// checkpoint gives away no key or path that the environment was made with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    /// Its registered id, or else its class.
    pub name: String,
    /// The arguments of `gymnasium.make`.
    pub arguments: BTreeMap<String, Value>,
    /// The classes of its wrappers, from the inside out, but for those that only check or record.
    pub wrappers: Vec<String>,
    /// The wrappers whose changes to a reward are learned from and left out of the score.
    pub unscored_wrappers: Vec<String>,
    /// The steps after which its `TimeLimit` ends an episode, if it has one.
    pub step_limit: Option<u64>,
    /// The type and the bounds of its observations.
    pub observation_space: String,
    /// The attributes of the environment and its wrappers that playing leaves as they are.
    pub attributes: BTreeMap<String, Value>,
}

/// One fact in which two environments differ. A missing argument is null.
#[derive(Debug, PartialEq)]
pub struct Mismatch {
    pub fact: String,
    pub ours: Value,
    pub theirs: Value,
}

impl Identity {
    /// An attribute that only one side has is no mismatch, since an edit or an upgrade may add one.
    pub fn mismatches(&self, other: &Self) -> Vec<Mismatch> {
        let facts = |it: &Self| {
            let wrappers = |names: &[String]| format!("[{}]", names.join(", ")).into();
            let named: [(&str, Value); 5] = [
                ("name", it.name.clone().into()),
                ("wrappers", wrappers(&it.wrappers)),
                ("unscored wrappers", wrappers(&it.unscored_wrappers)),
                ("step limit", it.step_limit.into()),
                ("observation space", it.observation_space.clone().into()),
            ];
            let mut facts = BTreeMap::from(named.map(|(fact, value)| (fact.to_owned(), value)));
            for (name, value) in &it.attributes {
                if self.attributes.contains_key(name) && other.attributes.contains_key(name) {
                    facts.insert(format!("attribute {name}"), value.clone());
                }
            }
            for name in self.arguments.keys().chain(other.arguments.keys()) {
                facts.insert(format!("argument {name}"), it.arguments.get(name).cloned().into());
            }
            facts
        };
        let pairs = facts(self).into_iter().zip(facts(other).into_values());
        let pairs = pairs.map(|((fact, ours), theirs)| Mismatch { fact, ours, theirs });
        pairs.filter(|pair| pair.ours != pair.theirs).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_differ_if_one_is_missing_and_attributes_only_if_both_are_there() {
        let identity = |arguments: Value, attributes: Value| -> Identity {
            let json = json!({
                "name": "A-v0", "arguments": arguments, "wrappers": [], "unscored_wrappers": [],
                "step_limit": 5, "observation_space": "float32", "attributes": attributes,
            });
            serde_json::from_value(json).unwrap()
        };
        let ours = identity(json!({"g": 10}), json!({"mass": 1, "old": 1}));
        assert_eq!(ours.mismatches(&identity(json!({"g": 10}), json!({"mass": 1, "new": 2}))), []);
        let found = ours.mismatches(&identity(json!({}), json!({"mass": 2})));
        let found = Vec::from_iter(found.iter().map(|it| json!([it.fact, it.ours, it.theirs])));
        assert_eq!(found, [json!(["argument g", 10, null]), json!(["attribute mass", 1, 2])]);
    }
}
