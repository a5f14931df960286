mod edges;
mod probes;
mod pytorch;

use super::Actor;
use crate::config::Config;
use crate::env::Environment;
use crate::net::{Compute, DeviceChoice, Model, ModelSpec, Precision};
use crate::testing;

/// An actor with `config`'s settings on other games than its own.
fn actor_on<E: Environment + 'static>(config: &Config, game: impl Fn(usize) -> E) -> Actor {
    let experiment = &config.experiment;
    let batch = testing::batch((0..experiment.environments).map(game), experiment.t_max);
    let spec = ModelSpec {
        input: batch.frames().shape(),
        actions: batch.action_names().len(),
        ..experiment.model()
    };
    let backend = config.machine.backend;
    let compute = Compute::choose(DeviceChoice::Cpu, backend, Precision::F32, spec.arch).unwrap();
    let mut model = Model::new(spec, compute, &testing::workers(1));
    model.initialize(experiment.weight_init, experiment.seed);
    model.freeze(|layer| experiment.is_frozen(layer));
    Actor::new(model, batch, experiment.horizon())
}
