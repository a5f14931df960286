//! Several models of one shape: twins, a population's members, and the same model on other ranks.

use std::rc::Rc;

use anyhow::Result;
use tch::{Device, Tensor};

use super::moments::Moments;
use super::{Buffer, Model, host};
use crate::tensors::Tensors;
use crate::workers::Workers;

impl Model {
    /// Another of this shape, with the same layers frozen. Its weights are yet to be set.
    pub fn twin(&self) -> Self {
        let twin = Self::new(self.spec, self.compute, &self.workers);
        Self { team: self.team, frozen_layers: self.frozen_layers.clone(), ..twin }
    }

    /// Moves the weights that `share` of the way to `other`'s. 1 makes them equal.
    pub fn blend(&mut self, other: &mut Self, share: f64) {
        self.edit(Buffer::Weights, |mut ours| {
            other.edit(Buffer::Weights, |theirs| {
                for (ours, theirs) in ours.iter_mut().zip(theirs) {
                    let _ = ours.lerp_(theirs, share);
                }
            })
        });
    }

    /// Sees inputs as `other` does.
    pub fn take_input_scaling(&mut self, other: &Self) {
        self.set_input_moments(other.inputs.clone());
    }

    fn set_input_moments(&mut self, moments: Option<Moments>) {
        self.inputs = moments;
        self.rescale_inputs();
    }

    /// Undoes a twin's [`Self::save`]. Its optimiser starts anew if that was left out.
    pub fn restore_twin(&mut self, tensors: &Tensors) -> Result<()> {
        self.restore(&[Buffer::Weights], tensors)?;
        if tensors.within("optimizer").0.is_empty() {
            Ok(())
        } else {
            self.restore_optimizer(tensors)
        }
    }

    /// Under `NAME1`, `NAME2` and so on.
    pub fn save_twins(twins: &[Self], name: &str) -> Tensors {
        (1..)
            .zip(twins)
            .flat_map(|(number, twin)| twin.save().under(&format!("{name}{number}")).0)
            .collect()
    }

    pub fn restore_twins(twins: &mut [Self], name: &str, tensors: &Tensors) -> Result<()> {
        let own = |number| tensors.within(&format!("{name}{number}"));
        (1..).zip(twins).try_for_each(|(number, twin)| twin.restore_twin(&own(number)))
    }

    /// Gives `work` a model with each member's `weights`, on whichever worker is free.
    pub fn map_members<R: Send>(
        &self,
        members: impl ExactSizeIterator<Item = usize>,
        weights: impl Fn(usize) -> Vec<f32> + Sync,
        work: impl Fn(usize, Self, Rc<Workers>) -> R + Sync,
    ) -> Vec<R> {
        let (spec, compute) = (self.spec, self.compute);
        let tasks = members.map(|member| (member, self.inputs.clone()));
        self.workers.map(tasks, |(member, moments)| {
            let this_thread = Rc::new(Workers::new(1).expect("no thread is started"));
            let mut model = Self::new(spec, compute, &this_thread);
            model.write(Buffer::Weights, &Tensor::from_slice(&weights(member)));
            model.set_input_moments(moments);
            work(member, model, this_thread)
        })
    }

    /// Makes a gradient that is a mean over `rows` the mean over every rank's, in one exchange.
    pub(super) fn pool_gradient(&mut self, rows: i64) {
        let (length, team) = (self.layout.sizes().iter().sum::<i64>() as usize, self.team);
        let [mut ours, mut sums] = std::mem::take(&mut self.exchange);
        [&mut ours, &mut sums].into_iter().for_each(|numbers| numbers.resize(length + 1, 0.0));
        self.edit(Buffer::Gradient, |parts| {
            let sizes = parts.each_ref().map(|part| part.numel() as i64);
            host::lend(&mut ours[..length], &mut |all| {
                for (part, sum) in parts.iter().zip(all.split_with_sizes(sizes, 0)) {
                    let _ = part.to(Device::Cpu).mul_out(&sum, &Tensor::from(rows as f32));
                }
            });
            ours[length] = rows as f32;
            team.sum(&ours, &mut sums);
            let share = Tensor::from(sums[length].recip());
            host::lend(&mut sums[..length], &mut |all| {
                for (part, sum) in parts.iter().zip(all.split_with_sizes(sizes, 0)) {
                    let _ = sum.to(part.device()).mul_out(part, &share);
                }
            });
        });
        self.exchange = [ours, sums];
    }

    /// Lends the torso's part and the heads', in an order that only twins share.
    fn edit(&mut self, buffer: Buffer, mut change: impl FnMut([&mut Tensor; 2])) {
        let heads = &mut self.heads.parameters;
        self.torso.edit(buffer, &mut |torso| change([torso, heads.flat_mut(buffer)]));
    }
}
