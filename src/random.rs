//! Independent random streams, all derived from the run's seed.

use rand::{Rng, SeedableRng};

pub type Stream = rand_pcg::Pcg64;

/// What a stream is for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Weights,
    /// A resumed run that restarts its games gets new streams, so as not to replay its first ones.
    Training {
        first_update: u64,
    },
    Evaluation,
    Shuffling,
}

pub fn stream(seed: u64, purpose: Purpose, index: usize) -> Stream {
    let (kind, detail) = match purpose {
        Purpose::Weights => (0, 0),
        Purpose::Training { first_update } => (1, first_update),
        Purpose::Evaluation => (2, 0),
        Purpose::Shuffling => (3, 0),
    };
    let mix = |state: u64, word: u64| Stream::seed_from_u64(state ^ word).next_u64();
    Stream::seed_from_u64([seed, kind, detail, index as u64].into_iter().fold(0, mix))
}
