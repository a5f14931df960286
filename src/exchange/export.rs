//! An agent's weights, with all that another program must know to play with them.

use std::rc::Rc;

use anyhow::Result;
use paac_nn::histogram::{BINS, Bins, Histograms};
use paac_nn::{
    Array, Arrays, Backend, Buffer, Compute, DeviceChoice, InputNormalization, Layer, LayerRole,
    LayerSpec, Network, NetworkSpec, Operation, Precision, Readout, TensorSpec, ValueScale,
};
use paac_pool::Workers;
use safetensors::tensor::{Dtype, TensorView};
use serde_json::{Value, json};

use crate::checkpoint::{Checkpoint, stored_settings};
use crate::eval::{Agent, GymnasiumRecipe, ValueSource, gymnasium_recipe};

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
        let Agent { network, value } = exact_agent(checkpoint)?;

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
        let GymnasiumRecipe { gym_make, preprocessing } = gymnasium_recipe(experiment);
        let metadata = [
            ("gym_make", gym_make),
            ("preprocessing", preprocessing),
            ("epsilon", json!(experiment.algorithm.eval_epsilon())),
            ("value", json!(value_name)),
            ("action_names", json!(experiment.action_names())),
            ("operations", spec.lower().operations().iter().map(describe_operation).collect()),
            ("layers", describe_layers(&spec)),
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

/// The agent on the native back end in f32, whose outputs are those of any other program.
pub(super) fn exact_agent(checkpoint: &Checkpoint) -> Result<Agent> {
    let arch = checkpoint.config.experiment.arch();
    let compute = Compute::choose(DeviceChoice::Cpu, Some(Backend::Native), Precision::F32, arch)?;
    Agent::load(checkpoint, compute, &Rc::new(Workers::new(1)?))
}

/// What turns a stored tensor into units of reward, if its layer gives values.
pub(super) fn reward_scale(
    network: &Network,
    role: LayerRole,
    tensor: &TensorSpec,
) -> Option<ValueScale> {
    let gives_values = matches!(
        (role, network.spec().readout),
        (LayerRole::Value, _) | (LayerRole::Policy, Readout::Q | Readout::Dueling)
    );
    let ValueScale { unit, mean } = network.value_scale();
    gives_values
        .then_some(ValueScale { unit, mean: if tensor.name == "bias" { mean } else { 0.0 } })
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
    let readout = network.spec().readout;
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
            if let Some(scale) = reward_scale(network, *role, tensor) {
                numbers.iter_mut().for_each(|x| *x = scale.to_reward(*x));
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

fn describe_operation(operation: &Operation) -> Value {
    let mut entry = json!(operation.primitive);
    entry["inputs"] = json!(operation.inputs);
    entry["tensors"] = json!(operation.tensor_names());
    entry["input_shape"] = json!(operation.input_shape);
    entry["output_shape"] = json!(operation.output_shape);
    entry
}

/// The torso in short, or null if it has an operation that a reader of this form would not expect.
fn describe_layers(spec: &NetworkSpec) -> Value {
    let describe = |(layer, name): (&Layer, String)| match *layer {
        Layer::Conv { stride, .. } => Some(json!({"name": name, "stride": stride})),
        Layer::Dense { .. } => Some(json!({"name": name, "stride": null})),
        Layer::ImpalaStage { ends_in_relu, .. } => {
            Some(json!({"name": name, "stride": 1, "impala_stage": {"ends_in_relu": ends_in_relu}}))
        }
        Layer::Single(..) => None,
    };
    json!(spec.torso.iter().zip(spec.torso_names()).map(describe).collect::<Option<Vec<_>>>())
}
