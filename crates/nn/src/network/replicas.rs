//! Several networks of one spec: replicas, target networks and the members of a population.

use std::rc::Rc;

use paac_pool::Workers;

use super::{Buffer, Network};
use crate::statistics::RunningMoments;
use crate::{Compute, NetworkSpec};

/// All that another thread needs, beside weights, to build a play-only network like some other.
#[derive(Clone)]
pub struct MemberRecipe {
    spec: NetworkSpec,
    compute: Compute,
    observation_statistics: Option<RunningMoments>,
    return_statistics: Option<RunningMoments>,
}

impl MemberRecipe {
    /// A play-only network with these flat weights, which works on the calling thread alone.
    pub fn build(&self, weights: &[f32]) -> Network {
        let this_thread = Rc::new(Workers::new(1).expect("no thread is started"));
        let mut member =
            self.with_statistics(Network::play_only(self.spec, self.compute, &this_thread));
        member.write(Buffer::Weights, weights);
        member
    }

    fn with_statistics(&self, mut network: Network) -> Network {
        network.observation_statistics = self.observation_statistics.clone();
        network.return_statistics = self.return_statistics.clone();
        network.renew_input_normalization();
        network
    }
}

impl Network {
    /// A trainable copy with the same weights, statistics and frozen layers, and a new optimiser.
    pub fn replica(&self) -> Self {
        self.copy_into(Self::new(self.spec, self.compute, &self.workers))
    }

    /// A copy with the same weights and statistics, and no gradient or optimiser buffers.
    pub fn play_only_copy(&self) -> Self {
        self.copy_into(Self::play_only(self.spec, self.compute, &self.workers))
    }

    fn copy_into(&self, blank: Self) -> Self {
        let mut copy = self.member_recipe().with_statistics(blank);
        copy.frozen_layers = self.frozen_layers.clone();
        copy.polyak_update(self, 1.0);
        copy
    }

    pub fn member_recipe(&self) -> MemberRecipe {
        MemberRecipe {
            spec: self.spec,
            compute: self.compute.for_single_observations(),
            observation_statistics: self.observation_statistics.clone(),
            return_statistics: self.return_statistics.clone(),
        }
    }

    /// Moves the weights that `share` of the way to those of `source`, and with them the return
    /// statistics, which give their values a unit. A share of 1 copies them. Both networks have the same
    /// layers and back end.
    pub fn polyak_update(&mut self, source: &Self, share: f64) {
        assert!(self.layers == source.layers, "a Polyak update needs the same layers");
        self.engine.polyak_update(&*source.engine, share as f32);
        if let Some((ours, theirs)) =
            self.return_statistics.as_mut().zip(source.return_statistics.as_ref())
        {
            ours.move_towards(theirs, share as f32);
        }
        self.discard_passes();
    }

    /// Normalises inputs as `source` does.
    pub fn copy_observation_statistics(&mut self, source: &Self) {
        assert_eq!(self.spec.normalize_inputs, source.spec.normalize_inputs);
        self.observation_statistics = source.observation_statistics.clone();
        self.renew_input_normalization();
    }
}
