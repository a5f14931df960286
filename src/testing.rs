//! What the unit tests share.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::rc::Rc;

use serde_json::Value;
use tch::Device;
use tempfile::NamedTempFile;

use crate::algo::{Actor, Algorithm};
use crate::config::Config;
use paac_env::{Batch, Environment};
use paac_nn::{Compute, DeviceChoice, Model, ModelSpec, Precision};
use crate::phases::Stopwatch;
use crate::random::{Purpose, stream};
use crate::distributed::Communicator;
use crate::train::{Learner, Resources};
use paac_pool::Workers;

pub fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/fixtures", name].iter().collect()
}

/// Far quicker than a new file.
pub fn overwrite(file: &mut NamedTempFile, bytes: &[u8]) {
    file.rewind().unwrap();
    file.write_all(bytes).unwrap();
    file.as_file().set_len(bytes.len() as u64).unwrap();
}

pub fn config(settings: Value) -> Config {
    Config::from_layer(settings.as_object().unwrap()).unwrap()
}

pub fn workers(count: usize) -> Rc<Workers> {
    Rc::new(Workers::new(count).unwrap())
}

pub fn batch<E: Environment + 'static>(
    environments: impl IntoIterator<Item = E>,
    history: usize,
) -> Batch {
    let seat = |(index, environment): (usize, E)| {
        (Box::new(environment) as Box<dyn Environment>, stream(1, Purpose::Evaluation, index))
    };
    Batch::new(
        environments.into_iter().enumerate().map(seat).collect(),
        history,
        Device::Cpu,
        workers(1),
    )
}

pub fn learner(config: &Config) -> Learner {
    Learner::initialized(config, &Resources::find(config, Communicator::SOLO).unwrap()).unwrap()
}

/// An actor with `config`'s settings on other games than its own.
pub fn actor_on<E: Environment + 'static>(config: &Config, game: impl Fn(usize) -> E) -> Actor {
    let experiment = &config.experiment;
    let batch = batch((0..experiment.environments).map(game), experiment.t_max);
    let (input, actions) = (batch.frames().shape(), batch.action_names().len());
    experiment.actor(model(config, ModelSpec { input, actions, ..experiment.network() }), batch)
}

/// With its first weights, in f32 on the CPU.
pub fn model(Config { experiment, machine, .. }: &Config, spec: ModelSpec) -> Model {
    let compute =
        Compute::choose(DeviceChoice::Cpu, machine.backend, Precision::F32, experiment.arch());
    let mut model = Model::new(spec, compute.unwrap(), &workers(1));
    model.initialize(experiment.weight_init, experiment.seed);
    model.freeze(|layer| experiment.is_frozen(layer));
    model
}

/// Trains for `config`'s steps, and gives every game's score.
pub fn train(config: &Config, algorithm: &mut dyn Algorithm, actor: &mut Actor) -> Vec<f64> {
    let (mut updates, mut steps, mut scores) = (0, 0, Vec::new());
    algorithm.begin(actor);
    while steps < config.run.steps {
        let update = algorithm.advance(actor, config.pace(updates, steps), &mut Stopwatch::start());
        let played = update.unwrap().played;
        scores.extend(played.finished_games.iter().map(|game| game.score));
        (updates, steps) = (updates + 1, steps + played.steps);
    }
    scores
}

/// The same numbers as `noise` in tests/fixtures/make_updates.py.
pub fn noise(key: u32, count: usize) -> impl Iterator<Item = u32> {
    (0..count as u32).map(move |index| {
        let x = index.wrapping_add(key.wrapping_mul(0x9E37_79B9));
        let x = (x ^ x >> 16).wrapping_mul(0x7FEB_352D);
        let x = (x ^ x >> 15).wrapping_mul(0x846C_A68B);
        x ^ x >> 16
    })
}
