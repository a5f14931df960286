//! What the unit tests share.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use paac_env::{Environment, VectorEnv};
use paac_nn::{Backend, Compute, DeviceChoice, Network, NetworkSpec, Precision};
use paac_pool::Workers;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::algo::parts::observations::input_shape;
use crate::algo::{Actor, Algorithm, Setup};
use crate::config::{self, Config};
use crate::distributed::Communicator;
use crate::phases::Stopwatch;
use crate::random::{Purpose, stream};
use crate::train::{Learner, Resources};

/// The back ends of this build.
pub const BACKENDS: &[Backend] =
    if cfg!(feature = "torch") { &[Backend::Native, Backend::Torch] } else { &[Backend::Native] };

pub fn one_worker() -> Workers {
    Workers::new(1).unwrap()
}

pub fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/fixtures", name].iter().collect()
}

pub fn config(settings: Value) -> Config {
    Config::from_map(settings.as_object().unwrap()).unwrap()
}

/// The settings over the neutral values, so that no tuned default reaches the test.
pub fn neutral_config(settings: Value) -> Config {
    let values = config::to_checked_map(config::to_map(&settings).into()).unwrap();
    Config::from_stored(values, crate::checkpoint::FORMAT_VERSION).unwrap()
}

/// The algorithm's settings, or a group of them, as their own type.
pub fn settings<T: DeserializeOwned>(config: &Config) -> T {
    serde_json::from_value(json!(config.experiment.algorithm)).unwrap()
}

pub fn workers(count: usize) -> Rc<Workers> {
    Rc::new(Workers::new(count).unwrap())
}

pub fn learner(config: &Config) -> Learner {
    Learner::initialized(config, &Resources::find(config, Communicator::SOLO).unwrap()).unwrap()
}

/// Makes an actor with `config`'s settings, but in the environments that `make` gives.
pub fn actor_on<E: Environment + 'static>(config: &Config, make: impl Fn(usize) -> E) -> Actor {
    let experiment = &config.experiment;
    let slot = |index| (Box::new(make(index)) as _, stream(1, Purpose::Evaluation, index));
    let (environments, streams) = (0..experiment.environments).map(slot).unzip();
    let envs = VectorEnv::new(environments, streams, experiment.t_max(), workers(1)).unwrap();
    let (input, actions) = (input_shape(envs.frames().shape()), envs.action_space().outputs());
    let network = network(config, NetworkSpec { input, actions, ..experiment.network() });
    Actor::new(network, envs, experiment.algorithm.rollouts().cloned())
}

/// A network with its first weights, in f32 on the CPU.
pub fn network(Config { experiment, machine, .. }: &Config, spec: NetworkSpec) -> Network {
    let compute =
        Compute::choose(DeviceChoice::Cpu, machine.backend, Precision::F32, experiment.arch());
    let mut network = Network::new(spec, compute.unwrap(), &workers(1));
    network.initialize(experiment.weight_init, &mut stream(experiment.seed, Purpose::Weights, 0));
    network.freeze(|layer| experiment.is_frozen(layer));
    network
}

/// Calls `build` with the set-up of an algorithm for `actor`.
pub fn built<T>(config: &Config, actor: &Actor, build: impl FnOnce(Setup) -> T) -> T {
    let factory = &Arc::new(config.experiment.env_factory(&config.machine).unwrap());
    build(Setup { shared: &config.experiment, actor, factory })
}

/// Trains for `config`'s steps, and gives every episode's score.
pub fn train(config: &Config, algorithm: &mut dyn Algorithm, actor: &mut Actor) -> Vec<f64> {
    let (mut updates, mut steps, mut scores) = (0, 0, Vec::new());
    algorithm.begin(actor);
    while steps < config.run.steps {
        let update = algorithm.advance(actor, config.pace(updates, steps), &mut Stopwatch::start());
        let experience = update.unwrap().experience;
        scores.extend(experience.episodes.iter().map(|episode| episode.score));
        (updates, steps) = (updates + 1, steps + experience.steps);
    }
    scores
}
