//! A checkpoint's networks, loaded to play: the policy's, and whichever one estimates the value.

use std::rc::Rc;

use anyhow::{Context, Result};
use paac_nn::{Arrays, Compute, Network, Observations, Outputs, Pass, Readout};
use paac_pool::Workers;

use crate::checkpoint::Checkpoint;

pub struct Agent {
    pub network: Network,
    pub value: ValueSource,
}

/// Where the value of an observation comes from.
pub enum ValueSource {
    /// The network's value layer gives it.
    Head,
    /// The network's logits are action values, and the largest is the value.
    ActionValues,
    /// A second network gives it, as under TRPO.
    Critic(Box<Network>),
    /// The agent learned no value, or was stored without its critic.
    None,
}

impl Agent {
    pub fn load(checkpoint: &Checkpoint, compute: Compute, workers: &Rc<Workers>) -> Result<Self> {
        let spec = checkpoint.config.experiment.network();
        let load = |arrays: &Arrays| {
            let mut network = Network::play_only(spec, compute, workers);
            let restored = network.restore_weights(arrays).map(|()| network);
            restored.context("the checkpoint does not fit its own config (use another)")
        };
        let (network, of_critic) = (load(&checkpoint.arrays)?, checkpoint.arrays.within("critic"));
        let value = match spec.readout {
            Readout::ActorCritic => ValueSource::Head,
            Readout::Q | Readout::Dueling | Readout::Histograms(_) => ValueSource::ActionValues,
            Readout::Policy if of_critic.0.is_empty() => ValueSource::None,
            Readout::Policy => {
                let mut critic = load(&of_critic)?;
                critic.copy_observation_statistics(&network);
                ValueSource::Critic(Box::new(critic))
            }
        };
        Ok(Self { network, value })
    }

    /// The value of each observation, given the network's `outputs` for them.
    pub fn values(
        &mut self,
        observations: Observations,
        outputs: &Outputs,
    ) -> Result<Option<Vec<f32>>> {
        Ok(match &mut self.value {
            ValueSource::Head | ValueSource::ActionValues => Some(outputs.values.clone()),
            ValueSource::Critic(critic) => {
                Some(critic.forward_stateless(observations, Pass::Inference)?.values)
            }
            ValueSource::None => None,
        })
    }
}
