//! Centred activations, as in mean-normalised SGD (Wiesler and others, 2014).
//!
//! Most of a screen never changes, so most of a layer's input is the same for every observation. A
//! plain step then mostly shifts all outputs alike, and drowns what tells observations apart. So the
//! optimiser sees `W x + b` as `W (x - m) + c`, where `m` is the mean input and `c = b + W m`. Its
//! gradient in `W` is `G - g m'`, where `G` and `g` are the plain ones in `W` and `b`.
//!
//! `m` comes from the gradients too, as the running least-squares fit of `G` by `g m'`. That is the
//! mean of the inputs, each weighted by its squared error, and it needs no change to any pass.

use anyhow::Result;

use crate::engine::Engine;
use crate::optimizer::{NEGLIGIBLE, OptimizerStep};
use crate::{Array, Arrays, LayerSpec};

/// The fit remembers about a hundred steps.
const DECAY: f32 = 0.99;
const SAVED: &str = "optimizer.activation_sums";

/// For each linear map in turn, the running sums of `G' g` and then of `g' g`.
pub(crate) struct Centering {
    sums: Vec<f32>,
    fan_ins: Vec<usize>,
}

impl Centering {
    pub fn new(layers: &[LayerSpec]) -> Self {
        let maps = layers.iter().flat_map(LayerSpec::linear_map);
        let fan_ins = Vec::from_iter(maps.map(|map| map.fan_in));
        Self { sums: vec![0.0; fan_ins.iter().sum::<usize>() + fan_ins.len()], fan_ins }
    }

    /// Lets `descend` take its `step` in `W` and `c`.
    pub fn step(
        &mut self,
        engine: &mut dyn Engine,
        step: OptimizerStep,
        descend: impl FnOnce(&mut dyn Engine),
    ) {
        for (sum, product) in self.sums.iter_mut().zip(engine.products_with_bias_gradients()) {
            let next = DECAY * *sum + step.scale * step.scale * product;
            *sum = if next.abs() < NEGLIGIBLE as f32 { 0.0 } else { next };
        }
        let means = self.mean_inputs();
        engine.center_gradients(&means);
        engine.shift_biases(&means, 1.0);
        descend(engine);
        engine.shift_biases(&means, -1.0);
    }

    /// Each linear map's mean input. It is zero if the map has had no gradient, as when it is frozen.
    fn mean_inputs(&self) -> Vec<f32> {
        let (mut means, mut rest) = (Vec::new(), &self.sums[..]);
        for &fan_in in &self.fan_ins {
            let sums = rest.split_off(..=fan_in).expect("a sum for each input");
            let weight = sums[fan_in].max(NEGLIGIBLE as f32);
            means.extend(sums[..fan_in].iter().map(|sum| sum / weight));
        }
        means
    }

    pub fn save(&self, arrays: &mut Arrays) {
        arrays.add(SAVED, Array::from_floats(&[self.sums.len()], self.sums.clone()));
    }

    pub fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        self.sums = arrays.floats(SAVED, &[self.sums.len()])?.into();
        Ok(())
    }
}
