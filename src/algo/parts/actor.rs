//! The actor: a network that plays a vector environment. `collector.rs` has its loop.

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use paac_env::{EnvAction, EnvGroup, SavedSlot, SavedVectorEnv, VectorEnv};
use paac_nn::{Array, Arrays, Element, HiddenState, Moments, Network};
use paac_nn::{Observations, Pass};
use serde::{Deserialize, Serialize};

use super::collector::Collector;
use super::distribution;
use super::observations::{of_sample, of_step};
use super::player::{Group, Master, Networks};
use super::rollout::Rollout;
use super::shaping::Shaping;
use crate::distributed::Communicator;
use crate::phases::{Phase, Stopwatch};
use crate::random::Stream;
use crate::settings::parse::{MANY_STEPS, count, number};
use crate::settings::{ATARI, Declare, Role};

const SAVED_SLOTS: &str = "environments.state";
const SAVED_FRAMES: &str = "environments.frames";
const SAVED_HIDDEN_STATE: &str = "environments.memory";

#[derive(Args, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[command(next_help_heading = "Learning")]
pub struct RolloutSettings {
    /// Steps of each environment between updates
    #[arg(short, long, value_name = "STEPS", default_value = "5")]
    #[arg(range = count::<usize>(1, 65_536))]
    pub t_max: usize,

    /// Discount
    #[arg(short, long, value_name = "X", default_value = "0.99", range = number(0.0, 1.0))]
    pub gamma: f64,

    /// Learn from each reward's size to this power, with its sign; 0 clips rewards, and 1 keeps them
    #[arg(long, value_name = "X", default_value = "0", range = number(0.0, 1.0), only_on = ATARI)]
    pub reward_power: f64,

    /// What a step far into a stretch without rewards costs in learning, in the run's mean rewards per step
    #[arg(long, value_name = "X", default_value = "0", range = number(0.0, 100.0), only_on = ATARI)]
    pub idle_penalty: f64,

    /// The steps in a row without a reward that cost nothing
    #[arg(long, value_name = "STEPS", default_value = "500", range = count::<u64>(1, MANY_STEPS))]
    #[arg(only_on = ATARI, needs("idle_penalty", |it| it != 0.0))]
    pub idle_penalty_after: u64,

    /// Learn as if losing a life ended the episode; scores are still of whole episodes
    #[arg(long, switch = true, help_heading = "Game", only_on = ATARI)]
    pub life_loss_terminal: bool,

    /// What that lost life costs in learning, in clipped rewards; scores do not count it
    #[arg(long, value_name = "X", default_value = "0", range = number(0.0, 100.0))]
    #[arg(help_heading = "Game", only_on = ATARI, needs("life_loss_terminal", |it| it == true))]
    pub life_loss_penalty: f64,

    /// The steps in which that cost falls to 0 [default: none, which keeps it]
    #[arg(long, value_name = "STEPS", range = count::<u64>(1, MANY_STEPS), help_heading = "Game")]
    #[arg(only_on = ATARI, unset_by = "none", needs("life_loss_terminal", |it| it == true))]
    #[arg(needs("life_loss_penalty", |it| it != 0.0))]
    pub life_loss_penalty_steps: Option<u64>,

    /// A reward for seeing new frames; cts is from pseudo-counts
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "none")]
    #[arg(role = Role::Fixed)]
    pub bonus: Bonus,

    /// The bonus is this over the root of a frame's count
    #[arg(long, value_name = "X", default_value = "0.05", range = number(0.0, 100.0))]
    #[arg(needs("bonus", |it| it != "none"))]
    pub bonus_scale: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Bonus {
    None,
    Cts,
}

impl RolloutSettings {
    /// All that shapes a rollout's rewards and discounts, which is every setting but its length.
    pub fn shaping(&self) -> impl PartialEq + use<> {
        Self { t_max: 0, ..self.clone() }
    }
}

pub struct Actor {
    pub network: Network,
    pub envs: VectorEnv,
    /// The ranks over which statistics and gradients are pooled.
    pub communicator: Communicator,
    /// Whether half of the environments are stepped while the network runs on the other half, if
    /// they can step in parts.
    pub is_pipelined: bool,
    rollouts: Option<RolloutRules>,
    hidden: HiddenState,
    /// The moments of the last rollout's observations, which the next rollout adds to the network's
    /// statistics.
    last_moments: Option<Moments>,
}

/// How long a rollout is, and how its rewards are shaped.
struct RolloutRules {
    t_max: usize,
    shaping: Shaping,
}

impl Actor {
    /// Without `settings`, an actor only holds the network and the environments, and plays no rollouts.
    pub fn new(network: Network, envs: VectorEnv, settings: Option<RolloutSettings>) -> Self {
        let rules = |settings: RolloutSettings| RolloutRules {
            t_max: settings.t_max,
            shaping: Shaping::new(&settings, envs.frames().shape()),
        };
        Self {
            rollouts: settings.map(rules),
            hidden: network.initial_hidden_state(envs.size()),
            communicator: Communicator::SOLO,
            is_pipelined: false,
            last_moments: None,
            network,
            envs,
        }
    }

    /// Draws from the policy, as [`Self::play`]'s `choose`.
    pub fn sampler(&self) -> impl Fn(usize, &[f32], &mut Stream) -> EnvAction + use<> {
        let space = self.envs.action_space().clone();
        move |_, logits, random| distribution::of(&space, logits).sample(random)
    }

    /// Collects the rollout that follows the run's `steps_done`. `choose` gives an environment's
    /// action, from its logits and its random stream. Under [`Pass::Training`] the network records
    /// the rollout's rows to learn from them.
    pub fn play<A: Into<EnvAction>>(
        &mut self,
        steps_done: u64,
        pass: Pass,
        choose: impl Fn(usize, &[f32], &mut Stream) -> A + Sync,
        watch: &mut Stopwatch,
    ) -> Result<Rollout> {
        self.play_with_critic(None, steps_done, pass, choose, watch)
    }

    /// As [`Self::play`], with the rollout's values from `critic` if there is one.
    pub fn play_with_critic<A: Into<EnvAction>>(
        &mut self,
        mut critic: Option<&mut Network>,
        steps_done: u64,
        pass: Pass,
        choose: impl Fn(usize, &[f32], &mut Stream) -> A + Sync,
        watch: &mut Stopwatch,
    ) -> Result<Rollout> {
        let Self { network, envs, hidden, rollouts, .. } = self;
        let RolloutRules { t_max, shaping } = rollouts.as_mut().expect("the settings of rollouts");
        envs.begin_rollout();
        match self.last_moments.take() {
            Some(moments) => network.update_observation_statistics(&[moments]),
            None => update_observation_statistics(network, of_step(envs), self.communicator),
        }
        critic.iter_mut().for_each(|critic| critic.copy_observation_statistics(network));

        let choose =
            &|index, logits: &[f32], random: &mut Stream| choose(index, logits, random).into();
        let collector = Collector { t_max: *t_max, pass, choose, shaping, steps_done };
        let initial_hidden_state = hidden.clone();
        let has_parts = envs.capabilities().steps_in_parts && envs.size() > 1;
        let group_size = network.group_size().filter(|_| has_parts && critic.is_none());
        let mut master = Master { envs, networks: Networks { policy: network, critic } };
        // All three give the same rollout.
        let mut rollout = match group_size {
            _ if self.is_pipelined && has_parts => {
                collector.collect_pipelined(&mut master, hidden, watch)
            }
            Some(size) => collect_in_groups(&collector, master, size, hidden, watch),
            None => collector.collect(&mut master, hidden, watch),
        }?;
        rollout.action_space = self.envs.action_space().clone();
        rollout.initial_hidden_state = initial_hidden_state;

        // Every rollout may start at the same step of aligned episodes, which would be a poor sample.
        if self.envs.capabilities().has_aligned_episodes && self.network.spec().normalize_inputs {
            let all = of_sample(self.envs.frames(), &rollout.stacks);
            self.last_moments = Some(Moments::of_observations(all));
        }
        shaping.update_reward_rate(&rollout, self.communicator);
        if shaping.has_bonus() {
            shaping.add_bonuses(&mut rollout, self.envs.frames(), self.network.workers());
            watch.lap(Phase::Emulate);
        }
        Ok(rollout)
    }

    /// Saves the network and the episodes in progress, of all ranks. Weights whose output is not
    /// finite are an error.
    pub fn save(&mut self) -> Result<Arrays> {
        let now = of_sample(self.envs.frames(), self.envs.stacks());
        self.network.forward(now, &mut self.hidden.clone(), Pass::Inference)?;
        let mut arrays = self.network.save();
        if self.envs.capabilities().saves_episodes {
            self.save_episodes(&mut arrays)?;
        }
        self.rollouts.iter().for_each(|rules| arrays.append(rules.shaping.save()));
        Ok(arrays)
    }

    fn save_episodes(&mut self, arrays: &mut Arrays) -> Result<()> {
        let communicator = self.communicator;
        let SavedVectorEnv { slots, stacks } = self.envs.save()?;
        let slots = communicator.concat(slots);
        arrays.add_bytes(SAVED_SLOTS, postcard::to_stdvec(&slots).expect("plain data"));
        let frames =
            Array::from_bytes(&self.frames_shape(slots.len()), communicator.concat(stacks));
        arrays.add(SAVED_FRAMES, frames);
        if let Some(ours) = self.hidden.to_array() {
            let all = communicator.concat(ours.floats().expect("floats").to_vec());
            arrays
                .add(SAVED_HIDDEN_STATE, Array::from_floats(&[slots.len(), ours.shape()[1]], all));
        }
        Ok(())
    }

    pub fn restore_shaping(&mut self, arrays: &Arrays) -> Result<()> {
        self.rollouts.iter_mut().try_for_each(|rules| rules.shaping.restore(arrays))
    }

    /// Takes this rank's share of the episodes that any number of ranks saved.
    pub fn restore_episodes(&mut self, arrays: &Arrays) -> Result<()> {
        let slots: Vec<SavedSlot> = postcard::from_bytes(arrays.bytes(SAVED_SLOTS)?)
            .with_context(|| format!("its {SAVED_SLOTS} is invalid"))?;
        let (share, size) =
            (self.communicator.share(slots.len()), self.envs.frames().shape().observation_bytes());
        let frames = arrays.shaped(SAVED_FRAMES, Element::Byte, &self.frames_shape(slots.len()))?;
        let frames = &frames.raw_bytes()[share.start * size..share.end * size];
        self.envs.restore(&slots[share.clone()], frames)?;
        if let Some(ours) = self.hidden.to_array() {
            let shape = [slots.len(), ours.shape()[1]];
            let all = arrays.shaped(SAVED_HIDDEN_STATE, Element::Float, &shape)?;
            self.hidden = HiddenState::from_array(all)?.select(&Vec::from_iter(share));
        }
        Ok(())
    }

    fn frames_shape(&self, environments: usize) -> [usize; 4] {
        let shape = self.envs.frames().shape();
        [environments, shape.stack, shape.height, shape.row_bytes()]
    }
}

/// Adds the newest frames of every rank's `observations`, if the network normalises its inputs.
pub fn update_observation_statistics(
    network: &mut Network,
    observations: Observations,
    communicator: Communicator,
) {
    if network.spec().normalize_inputs {
        let moments = communicator.gather(Moments::of_observations(observations));
        network.update_observation_statistics(&moments);
    }
}

/// The weights are fixed during a rollout, so each group of `size` environments can be played from its
/// first step to its last by a worker of its own.
fn collect_in_groups(
    collector: &Collector,
    Master { envs, networks }: Master,
    size: usize,
    hidden: &mut HiddenState,
    watch: &mut Stopwatch,
) -> Result<Rollout> {
    let (id, groups) = (envs.rollout_id(), envs.groups(size, collector.t_max));
    let played = networks.policy.play_in_groups(id, groups, |envs: EnvGroup, network| {
        let mut hidden = hidden.select(&Vec::from_iter(envs.first..envs.first + envs.size()));
        let mut watch = Stopwatch::start();
        let rollout = collector.collect(&mut Group { envs, network }, &mut hidden, &mut watch)?;
        Ok((rollout, hidden, watch))
    })?;
    let (rollouts, states, watches): (Vec<_>, Vec<_>, Vec<_>) = played.into_iter().collect();
    *hidden = HiddenState::default();
    states.iter().for_each(|states| hidden.append(states));
    let rollout = Rollout::interleave(&rollouts, collector.t_max);
    watch.lap_like(&watches);
    Ok(rollout)
}
