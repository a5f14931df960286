//! A network as named arrays, under the names that checkpoints use.

use anyhow::Result;

use super::{Buffer, Network};
use crate::{Array, Arrays, TensorSpec};

const SAVED_STEPS: &str = "optimizer.steps";

impl Network {
    /// The weights and statistics, and then the optimiser's state unless the network is play-only.
    pub fn save(&self) -> Arrays {
        let Some(optimizer) = self.optimizer else { return self.arrays(&[Buffer::Weights]) };
        let mut arrays = self.arrays(&[&[Buffer::Weights], optimizer.state()].concat());
        arrays.add_json(SAVED_STEPS, &self.optimizer_steps);
        self.centering.iter().for_each(|centering| centering.save(&mut arrays));
        self.whitening.iter().for_each(|whitening| whitening.save(&mut arrays));
        arrays
    }

    /// Copies of some buffers, tensor by tensor. If the weights are among them, the statistics follow.
    pub fn arrays(&self, buffers: &[Buffer]) -> Arrays {
        let mut arrays = Arrays::default();
        for &buffer in buffers {
            let flat = self.read(buffer);
            let mut rest = &flat[..];
            for (name, tensor) in self.named_tensors(buffer) {
                let numbers = rest.split_off(..tensor.size()).expect("a whole buffer");
                arrays.add(&name, Array::from_floats(&tensor.shape, numbers.into()));
            }
        }
        if buffers.contains(&Buffer::Weights) {
            let statistics = self.observation_statistics.iter().chain(&self.return_statistics);
            statistics.for_each(|statistics| arrays.append(statistics.save()));
        }
        arrays
    }

    /// Undoes [`Self::save`]. The optimiser is left as it is if the arrays hold none.
    pub fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        self.restore_weights(arrays)?;
        if self.optimizer.is_some() && !arrays.within("optimizer").0.is_empty() {
            self.restore_optimizer(arrays)?;
        }
        Ok(())
    }

    /// Restores the weights and the statistics.
    pub fn restore_weights(&mut self, arrays: &Arrays) -> Result<()> {
        self.restore_buffer(Buffer::Weights, arrays)?;
        let mut statistics =
            self.observation_statistics.iter_mut().chain(&mut self.return_statistics);
        let outcome = statistics.try_for_each(|statistics| statistics.restore(arrays));
        self.renew_input_normalization();
        outcome
    }

    pub fn restore_optimizer(&mut self, arrays: &Arrays) -> Result<()> {
        self.optimizer_steps = arrays.json(SAVED_STEPS)?;
        self.centering.iter_mut().try_for_each(|centering| centering.restore(arrays))?;
        self.whitening.iter_mut().try_for_each(|it| it.restore(&mut *self.engine, arrays))?;
        self.spec.optimizer.state().iter().try_for_each(|&it| self.restore_buffer(it, arrays))
    }

    /// Takes the weights of the `wanted` layers from another network's arrays. The observation and
    /// return statistics count as layers named `input` and `returns`.
    pub fn adopt(&mut self, theirs: &Arrays, wanted: impl Fn(&str) -> bool) -> Result<()> {
        let mut arrays = self.arrays(&[Buffer::Weights]);
        for (name, array) in &mut arrays.0 {
            if name.split('.').nth(1).is_some_and(&wanted) {
                *array = theirs.get(name)?.clone();
            }
        }
        self.restore_weights(&arrays)
    }

    fn restore_buffer(&mut self, buffer: Buffer, arrays: &Arrays) -> Result<()> {
        let mut flat = Vec::with_capacity(self.weight_count());
        for (name, tensor) in self.named_tensors(buffer) {
            flat.extend(arrays.floats(&name, &tensor.shape)?);
        }
        self.write(buffer, &flat);
        Ok(())
    }

    fn named_tensors(&self, buffer: Buffer) -> impl Iterator<Item = (String, &TensorSpec)> {
        let group = match buffer {
            Buffer::Weights => "model",
            Buffer::Gradient => "gradient",
            Buffer::Mean => "optimizer.mean",
            Buffer::MeanSquare => "optimizer.mean_square",
        };
        self.layers.iter().flat_map(move |layer| {
            let named = move |it: &TensorSpec| format!("{group}.{}.{}", layer.name, it.name);
            layer.tensors.iter().map(move |tensor| (named(tensor), tensor))
        })
    }
}
