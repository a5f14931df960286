//! Orthogonal two-level designs: each switch has each level in half of the runs, and each pair of
//! switches has each pair of levels in a quarter.

use paac_env::EnvId;
use rand::Rng;

use crate::random::{self, Purpose};

/// The runs of each design. A design holds one switch fewer.
const SIZES: [usize; 7] = [2, 4, 8, 12, 16, 20, 24];
pub const MOST_SWITCHES: usize = SIZES[SIZES.len() - 1] - 1;

/// The runs of the smallest design that holds the switches.
pub fn size(switches: usize) -> usize {
    SIZES.into_iter().find(|&runs| runs > switches).expect("at most MOST_SWITCHES")
}

/// Gives, for each run of one game and seed, whether each switch has its second level. No two runs
/// are alike. The columns and their signs are drawn anew for each game and seed, so that an
/// interaction of two switches becomes noise, and does not pass for the effect of a third.
pub fn levels(switches: usize, env: EnvId, seed: u64) -> Vec<Vec<bool>> {
    let game = crc32fast::hash(env.short_name().as_bytes());
    let (runs, random) =
        (size(switches), &mut random::stream(seed, Purpose::Search, game as usize));
    // A library's shuffle may change with its version, and a begun sweep's design must not.
    let mut columns = Vec::from_iter((1..runs).map(|column| (random.next_u64(), column)));
    columns.sort_unstable();
    let row = |row| {
        let level = |&(draw, column): &(u64, usize)| hadamard(runs, row, column) ^ (draw % 2 == 1);
        columns[..switches].iter().map(level).collect()
    };
    (0..runs).map(row).collect()
}

/// An entry of a Hadamard matrix, whose column 0 is constant and so is no switch's. It is Sylvester's
/// for a power of two, and else Paley's, for which `size - 1` is a prime.
fn hadamard(size: usize, row: usize, column: usize) -> bool {
    if size.is_power_of_two() {
        return (row & column).count_ones() % 2 == 1;
    }
    let prime = size - 1;
    row < prime && (0..prime).any(|root| root * root % prime == (row + column) % prime)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use rand::RngExt;
    use rand_distr::StandardNormal;

    use super::*;
    use crate::analysis::{Effects, Trial};
    use crate::sweep::game_sets;

    fn game(name: &str) -> EnvId {
        name.parse().unwrap()
    }

    #[test]
    fn every_design_is_the_smallest_and_is_balanced_and_orthogonal() {
        assert_eq!([1, 2, 3, 4, 7, 8, 11, 12, 23].map(size), [2, 4, 4, 8, 8, 12, 12, 16, 24]);
        for switches in 1..=MOST_SWITCHES {
            let rows = levels(switches, game("Pong"), switches as u64);
            assert_eq!(HashSet::<_>::from_iter(&rows).len(), size(switches));
            for (a, b) in (0..switches).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                let both = rows.iter().filter(|row| row[a] && row[b]).count();
                assert_eq!(both * if a == b { 2 } else { 4 }, rows.len(), "{switches}: {a}, {b}");
            }
        }
    }

    #[test]
    fn a_design_follows_from_its_game_and_seed() {
        let of = |name, seed| levels(7, game(name), seed);
        assert!(of("Pong", 1) == of("pong", 1));
        assert!(of("Pong", 1) != of("Pong", 2) && of("Pong", 1) != of("Qbert", 1));
    }

    /// Seven switches on eight games with 25% noise, of which a quarter of the runs are missing.
    #[test]
    fn simulated_sweeps_find_known_effects_within_their_errors_despite_an_interaction() {
        const TRUTH: [f64; 7] = [0.3, -0.2, 0.1, 0.0, 0.0, 0.0, 0.0];
        const SWEEPS: u64 = 400;
        let games = Vec::from_iter(game_sets::expand("tuning-games").iter().map(|it| game(it)));
        let random = &mut random::stream(1, Purpose::Evaluation, 0);
        let (mut sums, mut misses) = ([0.0; 7], 0);
        for seed in 0..SWEEPS {
            let mut trials = Vec::new();
            for (&env, base) in games.iter().zip(0..) {
                for levels in levels(7, env, seed) {
                    let gains = TRUTH.iter().zip(&levels).map(|(size, &it)| size * f64::from(it));
                    let outcome = f64::from(base)
                        + gains.sum::<f64>()
                        + 0.2 * f64::from(levels[0] == levels[1])
                        + 0.25 * random.sample::<f64, _>(StandardNormal);
                    let trial = Trial { game: env.title(), levels, outcome };
                    trials.extend(random.random_bool(0.75).then_some(trial));
                }
            }
            for (at, effect) in Effects::of(7, &trials).of_switches.into_iter().enumerate() {
                let (error, effect) = (effect.unwrap().size - TRUTH[at], effect.unwrap());
                sums[at] += error;
                misses += u32::from(error.abs() > 2.0 * effect.standard_error.unwrap());
            }
        }
        // A standard error is about 0.08, and so 0.004 for the mean of all sweeps.
        assert!(sums.iter().all(|sum| sum.abs() / (SWEEPS as f64) < 0.015), "{sums:?}");
        // Student's t at 33 degrees of freedom passes 2 in 5.4% of cases.
        let share = f64::from(misses) / (7 * SWEEPS) as f64;
        assert!((0.04..0.07).contains(&share), "{share}");
    }
}
