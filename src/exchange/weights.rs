//! The way back from an export: an agent with weights that another program has changed.

use anyhow::{Result, ensure};
use paac_nn::histogram::Histograms;
use paac_nn::{Array, Arrays, LayerSpec, Network, Readout};

use super::Export;
use super::export::{CRITIC, exact_agent, reward_scale};
use crate::checkpoint::{Checkpoint, FORMAT_VERSION};
use crate::config::Config;
use crate::eval::ValueSource;

/// Gives the agent of `checkpoint` with these `weights`, which have the names and the shapes of its
/// [`Export`].
pub fn with_weights(checkpoint: &Checkpoint, weights: &Arrays) -> Result<Checkpoint> {
    ensure!(weights.are_finite(), "the weights are not finite; give those of an earlier step");
    let (exported, agent) = (Export::of(checkpoint)?.weights, exact_agent(checkpoint)?);
    let mut layers = unscaled_layers(&agent.network, "", weights, &exported)?;
    if let ValueSource::Critic(critic) = &agent.value {
        layers.append(unscaled_layers(critic, CRITIC, weights, &exported)?);
    }
    for (name, fixed) in exported.0.iter().filter(|(name, _)| is_statistic(name)) {
        ensure!(
            weights.floats(name, fixed.shape()).ok() == fixed.floats(),
            "{name} is no weight, and differs from this agent's; use the agent that these weights came from"
        );
    }

    let mut changed = checkpoint.clone().into_agent();
    for (name, array) in &mut changed.arrays.0 {
        if let Ok(new) = layers.get(name) {
            *array = new.clone();
        }
    }
    // An export folds a dueling head into a plain one, and training there does not keep its form.
    if let Readout::Dueling | Readout::Histograms(Histograms { dueling: true, .. }) =
        agent.network.spec().readout
    {
        let mut settings = changed.config.to_map();
        settings.insert("dueling".into(), false.into());
        changed.config = Config::from_stored(settings, FORMAT_VERSION)?;
    }
    Ok(changed)
}

fn is_statistic(name: &str) -> bool {
    name.starts_with("input.") || !name.contains('.')
}

/// The tensors of `network` that are `exported`, from `weights`, as a checkpoint names and scales them.
fn unscaled_layers(
    network: &Network,
    prefix: &str,
    weights: &Arrays,
    exported: &Arrays,
) -> Result<Arrays> {
    let mut arrays = Arrays::default();
    for LayerSpec { name, role, tensors, .. } in network.layers() {
        for tensor in tensors {
            let exported_name = format!("{prefix}{name}.{}", tensor.name);
            let Ok(old) = exported.get(&exported_name) else { continue };
            let mut numbers = weights.floats(&exported_name, old.shape())?.to_vec();
            if let Some(scale) = reward_scale(network, *role, tensor) {
                numbers.iter_mut().for_each(|x| *x = scale.to_score(*x));
            }
            let stored_name = format!("{prefix}model.{name}.{}", tensor.name);
            arrays.add(&stored_name, Array::from_floats(old.shape(), numbers));
        }
    }
    Ok(arrays)
}
