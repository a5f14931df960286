mod edges;
mod probes;
mod pytorch;

use super::paac::Paac;
use crate::config::Config;
use crate::env::Environment;
use crate::net::{Compute, Model, ModelSpec};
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
    let mut model = Model::new(spec, Compute::CPU_F32, &testing::workers(1));
    model.initialize(experiment.weight_init, experiment.seed);
    Paac { settings: experiment.paac(), model, batch }
}
