//! An agent's weights, with all that another program must know to play with them.

use std::rc::Rc;

use anyhow::Result;
use safetensors::tensor::{Dtype, TensorView};
use serde_json::{Value, json};
use tch::{Kind, Tensor};

use crate::algo::parts::policy::Manner;
use crate::checkpoint::Checkpoint;
use crate::config::Experiment;
use crate::env::{Observe, Shape, StartDelay};
use crate::eval::{Agent, ValueSource};
use crate::net::{
    Backend, Buffer, Compute, DeviceChoice, Layer, Model, ModelSpec, Precision, Readout, Scaling,
};
use crate::workers::Workers;

/// The names of the critic's layers start with this.
pub(super) const CRITIC: &str = "critic.";

pub struct Export {
    pub(super) spec: ModelSpec,
    pub(super) value: ValueSource,
    /// Each layer's weight and bias, and the inputs' mean and scale if they have one.
    pub(super) weights: Vec<Weight>,
    /// Each value is JSON.
    pub(super) metadata: Vec<(String, String)>,
    /// Of the LSTM's state, if there is one.
    pub(super) state_width: Option<i64>,
}

pub(super) struct Weight {
    pub name: String,
    pub shape: Vec<i64>,
    /// Little-endian f32.
    pub bytes: Vec<u8>,
}

impl Export {
    pub fn of(checkpoint: &Checkpoint) -> Result<Self> {
        let (experiment, spec) =
            (&checkpoint.config.experiment, checkpoint.config.experiment.model());
        let compute = Compute::choose(
            DeviceChoice::Cpu,
            Some(Backend::Torch),
            Precision::F32,
            experiment.arch(),
        )?;
        let Agent { model, value } = Agent::load(checkpoint, compute, &Rc::new(Workers::new(1)?))?;

        let mut weights = Vec::new();
        if let Some(Scaling { mean, scale }) = model.input_scaling() {
            weights.extend([Weight::of("input.mean", &mean)?, Weight::of("input.scale", &scale)?]);
        }
        let has_head = matches!(value, ValueSource::Head);
        weights.extend(layer_weights(&model, spec, "", |layer| layer != "value" || has_head)?);
        if let ValueSource::Critic(critic) = &value {
            weights.extend(layer_weights(critic, spec, CRITIC, |layer| layer != "policy")?);
        }
        let value_name = match value {
            ValueSource::Head => Some("head"),
            ValueSource::ActionValues => Some("action_values"),
            ValueSource::Critic(_) => Some("critic"),
            ValueSource::None => None,
        };

        let mut config = checkpoint.config.to_layer();
        // A file that is passed around should not tell of its maker's folders.
        config.retain(|key, _| !["checkpoint", "rom_dir", "init_from"].contains(&key.as_str()));
        let (gym_make, preprocessing) = gymnasium_recipe(experiment);
        let epsilon = matches!(experiment.manner(), Manner::Greedy { .. })
            .then_some(experiment.values.eval_epsilon);
        let metadata = [
            ("gym_make", gym_make),
            ("preprocessing", preprocessing),
            ("epsilon", json!(epsilon)),
            ("value", json!(value_name)),
            ("action_names", json!(experiment.action_names())),
            (
                "layers",
                torso_layers(spec)
                    .map(|(name, stride)| json!({"name": name, "stride": stride}))
                    .collect(),
            ),
            ("trained_steps", json!(checkpoint.progress.as_ref().map(|progress| progress.steps))),
            ("paac_config", json!(config)),
            ("paac_version", json!(env!("CARGO_PKG_VERSION"))),
        ];
        Ok(Self {
            metadata: metadata.map(|(key, value)| (key.into(), value.to_string())).into(),
            state_width: model.heads.blank_memory(1).0.map(|state| state.size()[1]),
            spec,
            value,
            weights,
        })
    }

    pub fn to_safetensors(&self) -> Result<Vec<u8>> {
        let mut views = Vec::new();
        for Weight { name, shape, bytes } in &self.weights {
            let shape = shape.iter().map(|&length| length as usize).collect();
            views.push((name, TensorView::new(Dtype::F32, shape, bytes)?));
        }
        let views = views.iter().map(|(name, view)| (name, view));
        Ok(safetensors::serialize(views, &Some(self.metadata.iter().cloned().collect()))?)
    }
}

impl Weight {
    pub fn of(name: &str, tensor: &Tensor) -> Result<Self> {
        let numbers = Vec::<f32>::try_from(tensor.reshape(-1))?;
        let bytes = numbers.into_iter().flat_map(f32::to_le_bytes).collect();
        Ok(Self { name: name.into(), shape: tensor.size(), bytes })
    }
}

/// The weight and bias of each layer that is `wanted`, with `prefix` before their names.
fn layer_weights(
    model: &Model,
    spec: ModelSpec,
    prefix: &str,
    wanted: impl Fn(&str) -> bool,
) -> Result<Vec<Weight>> {
    let (stored, mut weights) = (model.named_tensors(&[Buffer::Weights]), Vec::new());
    let (unit, offset) = model.heads.value_scale().unwrap_or((1.0, 0.0));
    for layer in spec.layer_names().into_iter().filter(|layer| wanted(layer)) {
        for (part, offset) in [("weight", 0.0), ("bias", offset)] {
            let of = |layer: &str| stored.get(&format!("model.{layer}.{part}"));
            let tensor = match (layer.as_str(), of(&layer)?) {
                // The scale is folded in, so that the value comes out in units of reward.
                ("value", value) => value * unit + offset,
                ("policy", advantage) if spec.readout == Readout::Dueling => {
                    of("value")? + advantage - advantage.mean_dim(0, true, Kind::Float)
                }
                (_, tensor) => tensor.shallow_clone(),
            };
            weights.push(Weight::of(&format!("{prefix}{layer}.{part}"), &tensor)?);
        }
    }
    Ok(weights)
}

/// Each layer's name, and its stride if it is a convolution.
pub(super) fn torso_layers(spec: ModelSpec) -> impl Iterator<Item = (String, Option<i64>)> {
    let stride = |layer| if let Layer::Conv { stride, .. } = layer { Some(stride) } else { None };
    spec.layer_names().into_iter().zip(spec.layers.iter().copied().map(stride))
}

/// The arguments of `gym.make`, and what must be done around that environment.
fn gymnasium_recipe(experiment: &Experiment) -> (Value, Value) {
    let Some(rules) = experiment.rules() else {
        return (json!({"id": experiment.env}), Value::Null);
    };
    let (is_screen, shape) = (rules.observe == Observe::Screen, Shape::SCREEN);
    let observation_type = match rules.observe {
        Observe::Ram => "ram",
        Observe::Screen if rules.is_sb3() => "rgb",
        Observe::Screen => "grayscale",
    };
    // ale-py no longer has most of the ids, and its own skipping would hide the frames to pool.
    let gym_make = json!({
        "id": format!("ALE/{}-v5", experiment.env.title()),
        "obs_type": observation_type,
        "frameskip": 1,
        "repeat_action_probability": rules.sticky_probability,
        "full_action_space": rules.full_action_space,
        "max_num_frames_per_episode": rules.frame_limit,
    });
    let (noop_unit, noops) = match &rules.start_delay {
        StartDelay::Frames(range) => ("frames", range),
        StartDelay::Steps(range) => ("steps", range),
    };
    let preprocessing = json!({
        "style": if rules.is_sb3() { "sb3" } else { "gymnasium" },
        "frame_skip": rules.frames_per_step.clone().into_inner(),
        "inner_skip": rules.inner_skip.clone().into_inner(),
        "pool_across_steps": rules.pools_across_steps(),
        "noops": noops.clone().into_inner(),
        "noop_unit": noop_unit,
        "auto_fire": rules.presses_fire(),
        "screen_size": is_screen.then_some(shape.width),
        "frame_stack": is_screen.then_some(shape.stack),
    });
    (gym_make, preprocessing)
}
