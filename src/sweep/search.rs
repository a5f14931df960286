//! A search over settings: the candidates that it tries, and which of them a round keeps.

use anyhow::{Context, Result, bail, ensure};
use rand::RngExt;
use serde::Deserialize;
use serde_json::Value;

use super::file::{MOST_RUNS, count};
use crate::config::{self, Entries, parse};
use crate::random::{self, Purpose, Stream};

const MOST_ROUNDS: u64 = 10;

/// The key `search` of a sweep's file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SearchFile {
    #[serde(default)]
    values: Entries,
    samples: Option<Value>,
    seed: Option<Value>,
    rounds: Option<Value>,
    reduction: Option<Value>,
}

/// Successive halving (Jamieson and Talwalkar, arXiv 1502.07943). Each round keeps one in `reduction`
/// of the candidates, and trains those anew for that many times as long.
#[derive(Clone, Copy)]
pub struct Halving {
    pub rounds: usize,
    reduction: usize,
}

/// The values that one setting may take.
enum Domain {
    List(Vec<Value>),
    Range { from: f64, to: f64, is_log: bool, is_whole: bool },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RangeFile {
    from: Value,
    to: Value,
    #[serde(default)]
    log: bool,
    #[serde(default)]
    whole: bool,
}

impl SearchFile {
    pub fn halving(&self) -> Result<Halving> {
        let rounds = count("rounds", &self.rounds, 1, MOST_ROUNDS)?.unwrap_or(1) as usize;
        let reduction = count("reduction", &self.reduction, 2, 100)?.unwrap_or(2) as usize;
        Ok(Halving { rounds, reduction })
    }

    /// The settings of each candidate: every combination, or `samples` drawn at random. More samples
    /// leave the earlier ones as they are.
    pub fn candidates(&self) -> Result<Vec<Entries>> {
        let domain = |(key, value): &(String, Value)| {
            Ok((key.clone(), Domain::of(value).with_context(|| format!("in {key}"))?))
        };
        let domains = self.values.0.iter().map(domain).collect::<Result<Vec<_>>>()?;
        let seed = count("seed", &self.seed, 0, u64::MAX)?.unwrap_or(1);
        let Some(samples) = count("samples", &self.samples, 1, MOST_RUNS as u64)? else {
            return grid(&domains);
        };
        ensure!(!domains.is_empty(), "there is nothing to sample; add values");
        let sample = |index| {
            let random = &mut random::stream(seed, Purpose::Search, index);
            Entries(
                domains.iter().map(|(key, domain)| (key.clone(), domain.draw(random))).collect(),
            )
        };
        Ok((0..samples as usize).map(sample).collect())
    }
}

fn grid(domains: &[(String, Domain)]) -> Result<Vec<Entries>> {
    let mut candidates = vec![Vec::new()];
    for (key, domain) in domains {
        let Domain::List(values) = domain else {
            bail!("{key} is a range, so say how many samples to draw, or list its values");
        };
        ensure!(
            candidates.len() * values.len() <= MOST_RUNS,
            "its lists have over {MOST_RUNS} combinations; say how many samples to draw"
        );
        let longer = |so_far: &Vec<(String, Value)>| {
            Vec::from_iter(
                values.iter().map(|it| [&so_far[..], &[(key.clone(), it.clone())]].concat()),
            )
        };
        candidates = candidates.iter().flat_map(longer).collect();
    }
    Ok(candidates.into_iter().map(Entries).collect())
}

impl Domain {
    fn of(value: &Value) -> Result<Self> {
        const FORMS: &str = r#"write a list such as [8, 16], or a range such as {"from": 1e-4, "to": 1e-3, "log": true}"#;
        if let Value::Array(values) = value {
            ensure!(!values.is_empty(), "the list is empty; {FORMS}");
            return Ok(Self::List(values.clone()));
        }
        let range =
            RangeFile::deserialize(value).map_err(|error| anyhow::anyhow!("{error}; {FORMS}"))?;
        let number = |end: &Value| {
            let text = config::plain(end);
            let number =
                parse::whole_number(&text).map(|it| it as f64).or(text.trim().parse().ok());
            number
                .filter(|it| it.abs() <= 1e15)
                .with_context(|| format!("{end} is not a number up to 1e15"))
        };
        let (from, to) = (number(&range.from)?, number(&range.to)?);
        ensure!(from < to, "from must be less than to");
        ensure!(!range.log || from > 0.0, "a logarithmic range must lie above 0");
        ensure!(
            !range.whole || from.fract() == 0.0 && to.fract() == 0.0,
            "a whole range needs whole ends"
        );
        Ok(Self::Range { from, to, is_log: range.log, is_whole: range.whole })
    }

    fn draw(&self, random: &mut Stream) -> Value {
        let &Self::Range { from, to, is_log, is_whole } = self else {
            let Self::List(values) = self else { unreachable!() };
            return values[random.random_range(0..values.len())].clone();
        };
        // A whole number stands for all up to the next, so that both ends are as likely as the rest.
        let (end, share) = (to + f64::from(is_whole), random.random::<f64>());
        let number =
            if is_log { from * (end / from).powf(share) } else { from + (end - from) * share };
        if is_whole {
            return (number.floor().clamp(from, to) as i64).into();
        }
        // Few digits read well in a command, and are the same under every system's `powf`.
        let unit = if is_log { number.min(to - from) } else { to - from };
        let decimals = (2.0 - unit.log10().floor()).clamp(0.0, 300.0) as usize;
        format!("{number:.decimals$}").parse::<f64>().expect("a number").clamp(from, to).into()
    }
}

impl Halving {
    /// The share of the sweep's steps and time that a run has in a round, which is counted from 1.
    pub fn budget(self, round: usize) -> f64 {
        (self.reduction as f64).powi((self.rounds - round) as i32).recip()
    }

    pub fn survivors(self, candidates: usize) -> usize {
        candidates.div_ceil(self.reduction)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn candidates(search: Value) -> Vec<Vec<Value>> {
        let candidates = SearchFile::deserialize(search).unwrap().candidates().unwrap();
        candidates.into_iter().map(|it| it.0.into_iter().map(|it| it.1).collect()).collect()
    }

    #[test]
    fn lists_give_every_combination() {
        let found = candidates(json!({"values": {"a": [1, 2], "b": ["x", "y", true]}}));
        assert_eq!(
            json!(found),
            json!([[1, "x"], [1, "y"], [1, true], [2, "x"], [2, "y"], [2, true]])
        );
    }

    #[test]
    fn samples_cover_their_ranges_evenly_and_more_of_them_change_none() {
        let values = json!({
            "lr": {"from": 1e-5, "to": 0.1, "log": true}, "gamma": {"from": 0.99, "to": 0.999},
            "t": {"from": 1, "to": "4", "whole": true}, "arch": ["a", "b"],
        });
        let found = candidates(json!({"values": values, "samples": "4k"}));
        let share = |at: usize, test: &dyn Fn(&Value) -> bool| {
            found.iter().filter(|it| test(&it[at])).count() as f64 / 4000.0
        };
        let below = |at, limit| share(at, &|it| it.as_f64().unwrap() < limit);
        let shares = [below(0, 1e-4), below(1, 0.99225), below(2, 2.0), 1.0 - below(2, 4.0)];
        assert!(shares.iter().all(|it| (it - 0.25).abs() < 0.03), "{shares:?}");
        assert!((share(3, &|it| it == "a") - 0.5).abs() < 0.03);
        assert_eq!(
            [below(0, 1e-5), below(1, 0.99), below(1, 0.9991), below(2, 5.0)],
            [0.0, 0.0, 1.0, 1.0]
        );
        assert_eq!(candidates(json!({"values": values, "samples": 3})), found[..3]);
        assert_ne!(candidates(json!({"values": values, "samples": 3, "seed": 2})), found[..3]);
    }
}
