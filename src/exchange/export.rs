//! An agent's weights, with all that another program must know to play with them.

use std::rc::Rc;

use anyhow::Result;
use paac_env::{Observe, Shape, StartDelay};
use paac_nn::histogram::{BINS, Bins, Histograms};
use paac_nn::{
    Array, Arrays, Backend, Buffer, Compute, DeviceChoice, InputNormalization, Layer, LayerRole,
    LayerSpec, Network, NetworkSpec, Precision, Readout,
};
use paac_pool::Workers;
use safetensors::tensor::{Dtype, TensorView};
use serde_json::{Value, json};

use crate::checkpoint::{Checkpoint, stored_settings};
use crate::config::Experiment;
use crate::eval::{Agent, ValueSource};

/// The names of the critic's layers start with this.
pub(super) const CRITIC: &str = "critic.";

pub struct Export {
    pub(super) spec: NetworkSpec,
    pub(super) value: ValueSource,
    /// Each layer's tensors, and the inputs' mean and scale if they have one.
    pub(super) weights: Arrays,
    /// Each value is JSON.
    pub(super) metadata: Vec<(String, String)>,
}

impl Export {
    pub fn of(checkpoint: &Checkpoint) -> Result<Self> {
        let (experiment, spec) =
            (&checkpoint.config.experiment, checkpoint.config.experiment.network());
        if let Some((name, _)) = torso_layers(&spec).find(|(_, it)| matches!(it, Layer::Plain(_))) {
            anyhow::bail!("no other program can run the layer {name}; export to a .ot file");
        }
        let compute = exact_compute(experiment)?;
        let Agent { network, value } =
            Agent::load(checkpoint, compute, &Rc::new(Workers::new(1)?))?;

        let mut weights = Arrays::default();
        if let Some(InputNormalization { mean, scale }) = network.input_normalization() {
            let frame = [spec.input.height, spec.input.width];
            weights.add("input.mean", Array::from_floats(&frame, mean));
            weights.add("input.scale", Array::from_floats(&frame, scale));
        }
        let has_head = matches!(value, ValueSource::Head);
        weights.append(layer_weights(&network, "", |role| role != LayerRole::Value || has_head)?);
        if let Readout::Histograms(Histograms { bins, .. }) = spec.readout {
            let support = bins.support().map(|it| network.value_scale().to_reward(it));
            weights.add(support_name(bins), Array::from_floats(&[BINS], support.into()));
        }
        if let ValueSource::Critic(critic) = &value {
            weights.append(layer_weights(critic, CRITIC, |role| role != LayerRole::Policy)?);
        }
        let value_name = match value {
            ValueSource::Head => Some("head"),
            ValueSource::ActionValues => Some("action_values"),
            ValueSource::Critic(_) => Some("critic"),
            ValueSource::None => None,
        };

        let config = stored_settings(&checkpoint.agents_config());
        let (gym_make, preprocessing) = gymnasium_recipe(experiment);
        let metadata = [
            ("gym_make", gym_make),
            ("preprocessing", preprocessing),
            ("epsilon", json!(experiment.algorithm.eval_epsilon())),
            ("value", json!(value_name)),
            ("action_names", json!(experiment.action_names())),
            ("layers", torso_layers(&spec).map(describe_layer).collect()),
            ("layer_norm", json!(spec.layer_norm)),
            ("trained_steps", json!(checkpoint.progress.as_ref().map(|progress| progress.steps))),
            ("paac_config", json!(config)),
            ("paac_version", json!(env!("CARGO_PKG_VERSION"))),
        ];
        let spaces = experiment.spaces().map(|spaces| ("spaces", json!(spaces)));
        let metadata = metadata.into_iter().chain(spaces);
        Ok(Self {
            metadata: metadata.map(|(key, value)| (key.into(), value.to_string())).collect(),
            spec,
            value,
            weights,
        })
    }

    pub fn to_safetensors(&self) -> Result<Vec<u8>> {
        let mut views = Vec::new();
        for (name, array) in &self.weights.0 {
            let view = TensorView::new(Dtype::F32, array.shape().into(), array.raw_bytes())?;
            views.push((name, view));
        }
        let views = views.iter().map(|(name, view)| (name, view));
        Ok(safetensors::serialize(views, &Some(self.metadata.iter().cloned().collect()))?)
    }
}

/// The tensor whose mean under a histogram gives its value. A reader of one name must not misread the other.
pub(super) fn support_name(bins: Bins) -> &'static str {
    match bins {
        Bins::Asinh => "bin_values",
        Bins::Symlog => "bins",
    }
}

/// The native back end in f32, whose outputs are those of any other program.
pub(super) fn exact_compute(experiment: &Experiment) -> Result<Compute> {
    Compute::choose(DeviceChoice::Cpu, Some(Backend::Native), Precision::F32, experiment.arch())
}

/// The tensors of each layer that is `wanted`, with `prefix` before their names.
///
/// What is linear in the readout is folded into the heads, so that another program need not know it.
fn layer_weights(
    network: &Network,
    prefix: &str,
    wanted: impl Fn(LayerRole) -> bool,
) -> Result<Arrays> {
    let (stored, mut weights) = (network.arrays(&[Buffer::Weights]), Arrays::default());
    let (scale, readout) = (network.value_scale(), network.spec().readout);
    for LayerSpec { name, role, tensors, .. } in
        network.layers().iter().filter(|it| wanted(it.role))
    {
        for tensor in tensors {
            let of = |layer: &str, shape: &[usize]| {
                stored.floats(&format!("model.{layer}.{}", tensor.name), shape)
            };
            let (mut numbers, mut shape) =
                (of(name, &tensor.shape)?.to_vec(), tensor.shape.clone());
            match (role, readout) {
                (LayerRole::Policy, Readout::Dueling) => {
                    let one_row = [&[1], &tensor.shape[1..]].concat();
                    fold_dueling(&mut numbers, of("value", &one_row)?);
                }
                (LayerRole::Policy, Readout::Histograms(histograms)) => {
                    let (width, actions) = (numbers.len() / shape[0], network.spec().actions);
                    (numbers, shape[0]) =
                        (fold_tilt(histograms, &numbers, width, actions), actions * BINS);
                }
                _ => {}
            }
            if matches!(
                (role, readout),
                (LayerRole::Value, _) | (LayerRole::Policy, Readout::Q | Readout::Dueling)
            ) {
                let offset = if tensor.name == "bias" { scale.mean as f32 } else { 0.0 };
                numbers.iter_mut().for_each(|x| *x = *x * scale.unit as f32 + offset);
            }
            let array = Array::from_floats(&shape, numbers);
            weights.add(&format!("{prefix}{name}.{}", tensor.name), array);
        }
    }
    Ok(weights)
}

/// Turns a tensor of the advantage layer, with one row an action, into that of `Q = V + A - mean A`.
fn fold_dueling(advantage: &mut [f32], value: &[f32]) {
    let (width, actions) = (value.len(), advantage.len() / value.len());
    for (column, value) in value.iter().enumerate() {
        let mean = advantage[column..].iter().step_by(width).sum::<f32>() / actions as f32;
        advantage[column..].iter_mut().step_by(width).for_each(|x| *x = value + *x - mean);
    }
}

/// Turns a tensor of the histograms' layer, with rows of `width`, into that of each action's bins.
fn fold_tilt(histograms: Histograms, heads: &[f32], width: usize, actions: usize) -> Vec<f32> {
    let columns = Vec::from_iter((0..width).map(|column| {
        let of_heads = Vec::from_iter(heads[column..].iter().step_by(width).copied());
        Vec::from_iter((0..actions).flat_map(|action| histograms.logits(&of_heads, action)))
    }));
    (0..columns[0].len()).flat_map(|row| columns.iter().map(move |it| it[row])).collect()
}

/// Each layer of the torso, with its name.
pub(super) fn torso_layers(spec: &NetworkSpec) -> impl Iterator<Item = (String, Layer)> {
    spec.layers().into_iter().filter_map(|layer| match layer.role {
        LayerRole::Torso(kind) => Some((layer.name, kind)),
        _ => None,
    })
}

/// What a reader of the weights must know of a layer, beside the shapes of its tensors.
fn describe_layer((name, layer): (String, Layer)) -> Value {
    match layer {
        Layer::Conv { stride, .. } => json!({"name": name, "stride": stride}),
        Layer::ImpalaStage { ends_in_relu, .. } => {
            json!({"name": name, "stride": 1, "impala_stage": {"ends_in_relu": ends_in_relu}})
        }
        Layer::Dense { .. } | Layer::Plain(_) => json!({"name": name, "stride": null}),
    }
}

/// The arguments of `gym.make`, and what must be done around that environment.
pub fn gymnasium_recipe(experiment: &Experiment) -> (Value, Value) {
    if let Some(id) = experiment.env.gymnasium() {
        let mut gym_make = experiment.env_kwargs.clone().unwrap_or_default();
        // With its module, the id would make the file's reader import that.
        gym_make.insert("id".into(), id.without_module().into());
        return (gym_make.into(), Value::Null);
    }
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
    let mut gym_make = json!({
        "id": format!("ALE/{}-v5", experiment.env.title()),
        "obs_type": observation_type,
        "frameskip": 1,
        "repeat_action_probability": rules.sticky_probability,
        "full_action_space": rules.full_action_space,
        "max_num_frames_per_episode": rules.frame_limit,
    });
    for (key, value) in [("mode", experiment.mode), ("difficulty", experiment.difficulty)] {
        value.into_iter().for_each(|value| gym_make[key] = value.into());
    }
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
