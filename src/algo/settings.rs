//! What the trainer asks of an algorithm's settings.

use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::Result;
use clap::{ArgMatches, Args, Command};
use paac_env::EnvFactory;
use paac_nn::Readout;
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::parts::actor::RolloutSettings;
use super::parts::policy::ActionSelection;
use super::parts::replay::ReplaySettings;
use super::{Actor, Algorithm, Shared};
use crate::settings::{SettingsMap, to_map};

/// A struct of flags, each of which is a config key too. Only `build` and `rollouts` must be written:
/// the other methods describe an actor-critic that learns once from each whole rollout.
pub trait AlgorithmSettings: Debug + Send + Sync + ToMap {
    fn build(&self, setup: Setup) -> Box<dyn Algorithm>;

    /// The settings of the actor's rollouts, unless the algorithm plays only whole episodes.
    fn rollouts(&self) -> Option<&RolloutSettings>;

    /// Fills in the defaults that follow other settings, and checks the settings together.
    fn resolve(&mut self, _: &Shared) -> Result<()> {
        Ok(())
    }

    fn readout(&self) -> Readout {
        Readout::ActorCritic
    }

    fn has_lstm(&self) -> bool {
        false
    }

    fn normalizes_values(&self) -> bool {
        false
    }

    /// The trained agent's probability of a random action, if it is otherwise greedy.
    fn eval_epsilon(&self) -> Option<f64> {
        None
    }

    /// The factor by which the loss exceeds a mean over steps.
    fn loss_scale(&self) -> f64 {
        1.0
    }

    fn replay(&self) -> Option<&ReplaySettings> {
        None
    }

    /// Whether it learns a value for each action, and so needs a `Discrete` space.
    fn is_value_based(&self) -> bool {
        self.readout().is_q() || self.replay().is_some()
    }

    /// Whether its updates include whole episodes, so that their steps and their time vary.
    fn has_population(&self) -> bool {
        false
    }

    /// Whether it can follow `--lr-schedule adaptive`.
    fn adapts_rate(&self) -> bool {
        false
    }

    /// Whether something beside the learning rate falls as the run nears `--steps`.
    fn anneals(&self) -> bool {
        false
    }

    fn runs_on_ranks(&self) -> bool {
        false
    }

    /// Checks that this many environments, which are one rank's, are enough.
    fn check_environments(&self, _: usize) -> Result<()> {
        Ok(())
    }

    /// What the algorithm holds on a rank with this many environments.
    fn memory(&self, environments: u64) -> MemoryNeeds {
        let steps = self.rollouts().map_or(0, |rollouts| rollouts.t_max as u64);
        MemoryNeeds { rollout_rows: environments * steps, ..MemoryNeeds::default() }
    }

    /// How the trained agent plays.
    fn action_selection(&self) -> ActionSelection {
        let greedy = |epsilon| ActionSelection::EpsilonGreedy { epsilon: epsilon as f32 };
        self.eval_epsilon().map_or(ActionSelection::Softmax { temperature: 1.0 }, greedy)
    }
}

/// What an algorithm is built from.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub shared: &'a Shared,
    /// The actor's weights are yet to be drawn or restored.
    pub actor: &'a Actor,
    pub factory: &'a Arc<EnvFactory>,
}

/// What an algorithm holds at once, for the check that a run fits the memory.
#[derive(Default)]
pub struct MemoryNeeds {
    /// The observations of a rollout that are in one training pass.
    pub rollout_rows: u64,
    /// The further ones that come from the replay memory.
    pub replay_rows: u64,
    /// The networks beside the actor's.
    pub replicas: u64,
    /// The further copies of the weights alone.
    pub weight_copies: u64,
    /// The flag that sets the number of those networks and copies, if there is one.
    pub count_flag: Option<&'static str>,
}

pub trait ToMap {
    fn to_map(&self) -> SettingsMap;
}

impl<T: Serialize> ToMap for T {
    fn to_map(&self) -> SettingsMap {
        to_map(self)
    }
}

/// The settings of whichever algorithm was chosen.
#[derive(Clone, Debug)]
pub struct AnySettings(Arc<dyn AlgorithmSettings>);

impl AnySettings {
    /// Only settings that have yet to be cloned can be resolved.
    pub fn resolve(&mut self, shared: &Shared) -> Result<()> {
        Arc::get_mut(&mut self.0).expect("settings that were just read").resolve(shared)
    }
}

impl Deref for AnySettings {
    type Target = dyn AlgorithmSettings;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Serialize for AnySettings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (*self.0).to_map().serialize(serializer)
    }
}

/// The functions of one algorithm's type of settings that need no value of it.
pub struct SettingsType {
    pub add_flags: fn(Command) -> Command,
    pub values_of_flags: fn(&ArgMatches) -> Result<SettingsMap>,
    pub deserialize: fn(&Value) -> Result<AnySettings>,
}

impl SettingsType {
    pub fn of<T: AlgorithmSettings + Args + DeserializeOwned + 'static>() -> Self {
        Self {
            add_flags: T::augment_args,
            values_of_flags: |matches| Ok(T::from_arg_matches(matches)?.to_map()),
            deserialize: |values| Ok(AnySettings(Arc::new(T::deserialize(values)?))),
        }
    }
}
