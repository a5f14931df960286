//! Short words for how settings differ, however large their values are.

use std::fmt;

use serde_json::Value;

use super::{Run, group_by, some_of};
use crate::{config, text};

/// The most letters of a name, and of a value, that a message shows.
const LONGEST_NAME: usize = 32;
const LONGEST_VALUE: usize = 40;
/// A message names no more values than this.
const MOST_VALUES: usize = 6;

/// A setting, or a field within one, in which some values differ.
pub struct Difference<'a> {
    /// The setting's key.
    pub key: &'a str,
    name: String,
    /// The field's value in each of the compared settings, in their order.
    pub values: Vec<&'a Value>,
}

impl<'a> Difference<'a> {
    /// Gives the fields in which `values` differ if they are objects, or else the values whole.
    pub fn all_in(key: &'a str, values: Vec<&'a Value>) -> Vec<Self> {
        Self { key, name: key.into(), values }.narrowed(key)
    }

    /// Splits a difference between objects into those of their fields, which are named after
    /// `parent`.
    fn narrowed(self, parent: &str) -> Vec<Self> {
        let Self { key, values, .. } = &self;
        if values.iter().all(|it| *it == values[0]) {
            return Vec::new();
        }
        let within = |name: String, own: &str, field: &dyn Fn(&'a Value) -> &'a Value| {
            Self { key, name, values: values.iter().map(|it| field(it)).collect() }.narrowed(own)
        };
        let holds_objects =
            |it: &&Value| it.as_array().is_some_and(|all| all.iter().all(Value::is_object));
        let fields = if values.iter().all(|it| it.is_object() || it.is_null()) {
            let names = values.iter().flat_map(|it| it.as_object()).flat_map(|it| it.keys());
            let names = std::collections::BTreeSet::from_iter(names).into_iter();
            Vec::from_iter(
                names.flat_map(|it| within(format!("{parent}.{it}"), it, &|all| &all[it])),
            )
        } else if values.iter().all(holds_objects) {
            let places =
                0..values.iter().flat_map(|it| it.as_array()).map(Vec::len).max().unwrap_or(0);
            let at = |at| within(self.name.clone(), parent, &|all| &all[at]);
            places.flat_map(at).collect()
        } else {
            Vec::new()
        };
        if fields.is_empty() { vec![self] } else { fields }
    }

    /// Gives `name=value` for the value in place `at`.
    pub fn pair(&self, at: usize) -> String {
        format!("{self}={}", shown(self.values[at]))
    }
}

impl fmt::Display for Difference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&text::printable(&text::shortened(&self.name, LONGEST_NAME)))
    }
}

/// Gives words such as `gamma is 0.9 in a; 0.5 in b, c`, unless all `runs` agree in `key`.
pub fn between(runs: &[&Run], key: &str) -> Option<String> {
    let all = Difference::all_in(key, runs.iter().map(|run| run.value_of(key)).collect());
    let first = all.first()?;
    let values = first.values.iter().copied().zip(runs.iter().map(|run| run.name.as_str()));
    Some(format!("{first} is {}", spread(values, |value| shown(value))?))
}

/// Says which runs have which value, unless all have the same.
pub fn spread<'a, T: PartialEq + Copy>(
    values: impl Iterator<Item = (T, &'a str)>,
    show: impl Fn(&T) -> String,
) -> Option<String> {
    let groups = group_by(values, |&(value, _)| value);
    let describe = |(value, runs): &(T, Vec<(T, &str)>)| {
        format!("{} in {}", show(value), some_of(runs.iter().map(|&(_, name)| name)))
    };
    let others =
        (groups.len() > MOST_VALUES).then(|| format!("and {} more", groups.len() - MOST_VALUES));
    let parts = groups.iter().take(MOST_VALUES).map(describe).chain(others);
    (groups.len() > 1).then(|| Vec::from_iter(parts).join("; "))
}

fn shown(value: &Value) -> String {
    text::printable(&text::shortened(&config::plain(value), LONGEST_VALUE))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn large_values_are_told_apart_by_the_fields_in_which_they_differ() {
        let environment = |g: f64, limit: u32| {
            let wrappers = json!([{"name": "A"}, {"name": "TimeLimit", "steps": limit}]);
            json!({"id": "x".repeat(500), "kwargs": {"g": g, "map": vec![7; 500]}, "wrappers": wrappers})
        };
        let pairs = |a: &Value, b: &Value| {
            Vec::from_iter(
                Difference::all_in("environment", vec![a, b]).iter().map(|it| it.pair(1)),
            )
        };
        let usual = environment(10.0, 200);
        assert_eq!(pairs(&usual, &environment(1.0, 50)), ["kwargs.g=1.0", "wrappers.steps=50"]);
        assert_eq!(pairs(&usual, &usual), [""; 0]);
        assert_eq!(pairs(&Value::Null, &json!({})), ["environment={}"]);
        assert!(pairs(&Value::Null, &usual).iter().all(|pair| pair.chars().count() <= 73));
    }
}
