mod edges;
mod probes;
mod pytorch;

use super::paac::Paac;
use crate::config::Config;
use crate::env::Environment;
use crate::net::{Compute, DeviceChoice, Model, ModelSpec, Precision};
use crate::testing;

/// PAAC with `config`'s settings on other games than its own.
fn paac_on<E: Environment + 'static>(config: &Config, game: impl Fn(usize) -> E) -> Paac {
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
    Paac { settings: experiment.paac(), model, batch }
}
