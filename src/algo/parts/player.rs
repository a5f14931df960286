//! A [`Player`] is some environments with the network that plays them.

use anyhow::Result;
use paac_env::{EnvAction, EnvGroup, Transition, VectorEnv};
use paac_nn::{HiddenState, Network, NetworkGroup, Observations, Outputs, Pass};

use super::observations::{of_sample, of_step};
use crate::random::Stream;

/// Its environments are numbered from 0.
pub trait Player {
    fn size(&self) -> usize;

    /// The number that its first environment has among the actor's.
    fn first(&self) -> usize;

    /// Every environment's observation, as indices into the actor's frame store.
    fn stacks(&self) -> &[usize];

    fn random(&mut self, environment: usize) -> &mut Stream;

    /// Runs the network on every environment's observation.
    fn forward(&mut self, hidden: &mut HiddenState, pass: Pass) -> Result<Outputs>;

    /// The value of one other observation.
    fn value(&mut self, stack: &[usize], hidden: &mut HiddenState) -> Result<f32>;

    fn step(&mut self, actions: &[EnvAction]) -> Result<()>;

    fn transition(&self, environment: usize) -> &Transition;
}

/// All environments as one batch, which suits any back end and any environment.
pub struct Master<'a> {
    pub envs: &'a mut VectorEnv,
    pub networks: Networks<'a>,
}

/// The policy's network, and the one that gives the values if that is another.
pub struct Networks<'a> {
    pub policy: &'a mut Network,
    pub critic: Option<&'a mut Network>,
}

/// A group of environments, which one worker plays without waiting for the others.
pub struct Group<'a, 'b> {
    pub envs: EnvGroup<'a>,
    pub network: NetworkGroup<'b>,
}

impl Networks<'_> {
    pub fn forward(
        &mut self,
        observations: Observations,
        hidden: &mut HiddenState,
        pass: Pass,
    ) -> Result<Outputs> {
        let mut outputs = self.policy.forward(observations, hidden, pass)?;
        if let Some(critic) = &mut self.critic {
            outputs.values = critic.forward_stateless(observations, Pass::Inference)?.values;
        }
        Ok(outputs)
    }
}

impl Player for Master<'_> {
    fn size(&self) -> usize {
        self.envs.size()
    }

    fn first(&self) -> usize {
        0
    }

    fn stacks(&self) -> &[usize] {
        self.envs.stacks()
    }

    fn random(&mut self, environment: usize) -> &mut Stream {
        self.envs.random(environment)
    }

    fn forward(&mut self, hidden: &mut HiddenState, pass: Pass) -> Result<Outputs> {
        self.networks.forward(of_step(self.envs), hidden, pass)
    }

    fn value(&mut self, stack: &[usize], hidden: &mut HiddenState) -> Result<f32> {
        let observation = of_sample(self.envs.frames(), stack);
        Ok(self.networks.forward(observation, hidden, Pass::Inference)?.values[0])
    }

    fn step(&mut self, actions: &[EnvAction]) -> Result<()> {
        self.envs.step(actions.iter().cloned().map(Some))
    }

    fn transition(&self, environment: usize) -> &Transition {
        self.envs.transition(environment)
    }
}

impl Player for Group<'_, '_> {
    fn size(&self) -> usize {
        self.envs.size()
    }

    fn first(&self) -> usize {
        self.envs.first
    }

    fn stacks(&self) -> &[usize] {
        self.envs.stacks()
    }

    fn random(&mut self, environment: usize) -> &mut Stream {
        self.envs.random(environment)
    }

    fn forward(&mut self, hidden: &mut HiddenState, pass: Pass) -> Result<Outputs> {
        self.network.step(&self.envs.frames(self.envs.stacks()), hidden, pass)
    }

    fn value(&mut self, stack: &[usize], hidden: &mut HiddenState) -> Result<f32> {
        Ok(self.network.sample(&self.envs.frames(stack), hidden)?.values[0])
    }

    fn step(&mut self, actions: &[EnvAction]) -> Result<()> {
        self.envs.step(actions, self.network.workers);
        Ok(())
    }

    fn transition(&self, environment: usize) -> &Transition {
        self.envs.transition(environment)
    }
}
