//! What this crate's tests share.

use std::path::PathBuf;

use paac_atari::{Console, Emulator, Game, Rom};
use paac_pool::Workers;
use paac_testing::random_stream;

use crate::{AtariEnv, AtariRules, Environment, Preprocessing, StartDelay, VectorEnv};

pub const NO_DELAY: StartDelay = StartDelay::Steps(0..=0);

pub fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/fixtures", name].iter().collect()
}

pub fn rules(id: &str) -> AtariRules {
    rules_with(id, Preprocessing::Gymnasium, None)
}

pub fn rules_with(id: &str, preprocessing: Preprocessing, frame_skip: Option<u32>) -> AtariRules {
    AtariRules::new(id.parse().unwrap(), preprocessing, frame_skip)
}

pub fn console(emulator: Emulator, game: &'static Game) -> Box<dyn Console> {
    emulator.load(&Rom::find(game, None).unwrap()).unwrap().power_on().unwrap()
}

pub fn atari(emulator: Emulator, rules: AtariRules) -> AtariEnv {
    AtariEnv::new(console(emulator, rules.game), rules)
}

/// Makes a vector environment of one slot.
pub fn vector_env(environment: impl Environment + 'static) -> VectorEnv {
    let workers = Workers::new(1).unwrap().into();
    VectorEnv::new(vec![Box::new(environment)], vec![random_stream(1)], 0, workers).unwrap()
}
