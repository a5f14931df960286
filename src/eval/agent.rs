//! A checkpoint's networks, loaded to play: the policy's, and whichever one estimates the value.

use std::rc::Rc;

use anyhow::{Context, Result};

use crate::checkpoint::Checkpoint;
use crate::env::Sight;
use crate::net::{Buffer, Compute, Model, Outputs, Readout, Tape};
use crate::tensors::Tensors;
use crate::workers::Workers;

pub struct Agent {
    pub model: Model,
    pub value: ValueSource,
}

/// Where the value of an observation comes from.
pub enum ValueSource {
    /// The model's value layer gives it.
    Head,
    /// The model's logits are action values, and the largest is the value.
    ActionValues,
    /// A second network gives it, as under TRPO.
    Critic(Box<Model>),
    /// The agent learned no value, or was stored without its critic.
    None,
}

impl Agent {
    pub fn load(checkpoint: &Checkpoint, compute: Compute, workers: &Rc<Workers>) -> Result<Self> {
        let spec = checkpoint.config.experiment.model();
        let load = |tensors: &Tensors| {
            let mut model = Model::new(spec, compute, workers);
            let restored = model.restore(&[Buffer::Weights], tensors).map(|()| model);
            restored.context("the checkpoint does not fit its own config (use another)")
        };
        let (model, of_critic) = (load(&checkpoint.tensors)?, checkpoint.tensors.within("critic"));
        let value = match spec.readout {
            Readout::ActorCritic => ValueSource::Head,
            Readout::Q | Readout::Dueling => ValueSource::ActionValues,
            Readout::Policy if of_critic.0.is_empty() => ValueSource::None,
            Readout::Policy => {
                let mut critic = load(&of_critic)?;
                critic.take_input_scaling(&model);
                ValueSource::Critic(Box::new(critic))
            }
        };
        Ok(Self { model, value })
    }

    /// The next pass is over another frame store.
    pub fn forget_frames(&mut self) {
        self.model.torso.forget_frames();
        if let ValueSource::Critic(critic) = &mut self.value {
            critic.torso.forget_frames();
        }
    }

    /// The value of each observation in `sight`, given the model's `outputs` for them.
    pub fn values(&mut self, sight: Sight, outputs: &Outputs) -> Result<Option<Vec<f32>>> {
        Ok(match &mut self.value {
            ValueSource::Head | ValueSource::ActionValues => Some(outputs.values.clone()),
            ValueSource::Critic(critic) => Some(critic.judge(sight, Tape::Follow)?.values),
            ValueSource::None => None,
        })
    }
}
