//! Independent random streams, all derived from the run's seed.

use rand::{Rng, SeedableRng};

pub type Stream = rand_pcg::Pcg64;

/// What a stream is for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Weights,
    /// The training episodes. A resumed run that restarts them gets new streams, so as not to
    /// replay its first ones.
    Training {
        first_update: u64,
    },
    Evaluation,
    Shuffling {
        rank: usize,
    },
    Replay,
    Perturbation {
        generation: u64,
        agent: usize,
        pair: usize,
    },
    /// The whole episodes of a population.
    Fitness {
        generation: u64,
    },
    Bandit,
    /// The candidates of a sweep.
    Search,
}

pub fn stream(seed: u64, purpose: Purpose, index: usize) -> Stream {
    let mix = |state: u64, word: u64| Stream::seed_from_u64(state ^ word).next_u64();
    let (kind, detail) = match purpose {
        Purpose::Weights => (0, 0),
        Purpose::Training { first_update } => (1, first_update),
        Purpose::Evaluation => (2, 0),
        Purpose::Shuffling { rank } => (3, rank as u64),
        Purpose::Replay => (4, 0),
        Purpose::Perturbation { generation, agent, pair } => {
            (5, [generation, agent as u64, pair as u64].into_iter().fold(0, mix))
        }
        Purpose::Fitness { generation } => (6, generation),
        Purpose::Bandit => (7, 0),
        Purpose::Search => (8, 0),
    };
    Stream::seed_from_u64([seed, kind, detail, index as u64].into_iter().fold(0, mix))
}
