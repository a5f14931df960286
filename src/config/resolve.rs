//! An experiment's settings, checked together, and the game and the network that they describe.

use anyhow::{Result, bail, ensure};

use super::{Algo, Bonus, Experiment, Machine, Optimizer, Schedule};
use crate::algo::parts::policy::ActionSelection;
use paac_atari::{Action, Emulator, Rom};
use paac_env::{EnvId, Rules, Shape, StartDelay, World};
use paac_nn::{Arch, ModelSpec, Readout, Rule};
use crate::distributed::Communicator;
use crate::text;

const DEFAULT_TARGET_KL: f64 = 0.01;
const DEFAULT_START_DELAY: (u32, u32) = (1, 30);

impl Experiment {
    /// Fills in the defaults that depend on other settings, and checks the settings together.
    pub(super) fn resolve(&mut self) -> Result<()> {
        let (arch, env) = (self.arch(), self.env);
        match (env.shape() == Shape::SCREEN, arch == Arch::Mlp) {
            (false, false) => bail!("{env} does not observe a screen; use --arch mlp"),
            (true, true) => bail!(
                "--arch mlp is for RAM ids and control tasks; use --arch nature or nips with {env}"
            ),
            _ => {}
        }
        ensure!(
            self.rules().is_none_or(|rules| rules.longest_opening() < rules.frame_limit),
            "--frame-limit {} ends a game within its first step; raise it, or lower --frame-skip",
            self.frame_limit
        );
        (self.arch, self.loss_scale) = (Some(arch), Some(self.loss_weights().scale));
        if let StartDelay::Steps(steps) = self.start_delay() {
            let (least, most) = steps.into_inner();
            ensure!(
                least <= most,
                "--min-starting-point {least} is above --max-starting-point {most}; swap them"
            );
            (self.min_starting_point, self.max_starting_point) = (Some(least), Some(most));
        }
        if self.algo == Algo::Trpo || self.lr_schedule == Schedule::Adaptive {
            self.ppo.target_kl.get_or_insert(DEFAULT_TARGET_KL);
        }
        self.check_frozen_layers()?;
        self.check_algorithm()?;
        self.check_team(Communicator::SOLO)
    }

    fn check_frozen_layers(&self) -> Result<()> {
        let layers = self.model().layer_names();
        for name in self.frozen_names() {
            if !layers.iter().any(|layer| is_named(layer, &name)) {
                let list = format!("use {}, convs or torso", layers.join(", "));
                let remedy = text::suggest(&name, layers.into_iter(), &list);
                bail!("--freeze: this network has no {name:?}; {remedy}");
            }
        }
        let is_all = layers.iter().all(|layer| self.is_frozen(layer));
        ensure!(!is_all, "--freeze leaves nothing to learn; name fewer layers");
        Ok(())
    }

    fn check_algorithm(&self) -> Result<()> {
        let algo = text::value_name(self.algo);
        ensure!(
            self.uses("clip_ratio") || self.lr_schedule != Schedule::Adaptive,
            "--lr-schedule adaptive is for --algo ppo and its hybrids; use linear or constant"
        );
        ensure!(
            self.uses("t_max") || self.environments.is_multiple_of(2),
            "--algo {algo} plays in mirrored pairs; use an even --environments"
        );
        if self.uses("replay_size") {
            ensure!(
                !self.preprocessing.is_sb3(),
                "--algo {algo} cannot replay --preprocessing sb3; leave that out"
            );
            let for_one = self.environments * (self.env.shape().stack + self.replay.n_step);
            let (size, least) = (self.replay.replay_size, for_one.max(self.replay.learn_after));
            ensure!(
                size >= least,
                "--replay-size {size} is too small ever to learn from; use {least} or more, or lower --learn-after, --n-step or --environments"
            );
        }
        Ok(())
    }

    /// Whether each rank's share of the environments is enough.
    pub fn check_team(&self, Communicator { ranks, .. }: Communicator) -> Result<()> {
        let (algo, games) = (text::value_name(self.algo), self.environments / ranks);
        ensure!(
            ranks == 1 || Algo::ON_RANKS.contains(&self.algo),
            "--algo {algo} runs on one rank only; start it without mpirun, or use one of {}",
            Algo::ON_RANKS.map(text::value_name).join(", ")
        );
        ensure!(
            ranks == 1 || self.bonus == Bonus::None,
            "--bonus runs on one rank only; start it without mpirun"
        );
        ensure!(games > 0, "{ranks} ranks need as many environments; raise --environments");
        let (most, what) = match self.lstm {
            true => (games, "environments, which an LSTM keeps whole"),
            false => (games * self.t_max, "steps of a rollout"),
        };
        let (minibatches, each) =
            (self.ppo.minibatches, if ranks > 1 { ", on each rank" } else { "" });
        ensure!(
            !self.uses("minibatches") || minibatches <= most,
            "--minibatches {minibatches} is more than the {most} {what}{each}; lower it"
        );
        Ok(())
    }

    fn frozen_names(&self) -> impl Iterator<Item = String> {
        let names = self.freeze.iter().flat_map(|names| names.split([',', ' ']));
        names.filter(|name| !name.is_empty()).map(str::to_lowercase)
    }

    pub fn is_frozen(&self, layer: &str) -> bool {
        self.frozen_names().any(|name| is_named(layer, &name))
    }

    pub fn steps_per_update(&self) -> u64 {
        self.environments as u64 * self.t_max as u64
    }

    pub fn arch(&self) -> Arch {
        self.arch.unwrap_or(if self.env.shape() == Shape::SCREEN {
            Arch::Nature
        } else {
            Arch::Mlp
        })
    }

    fn start_delay(&self) -> StartDelay {
        let (low, high) = DEFAULT_START_DELAY;
        match (self.min_starting_point, self.max_starting_point) {
            (None, None) => StartDelay::Frames(low..=high),
            (Some(least), most) => StartDelay::Steps(least..=most.unwrap_or(high.max(least))),
            (None, Some(most)) => StartDelay::Steps(low.min(most)..=most),
        }
    }

    /// An Atari id's protocol, under the settings that change it.
    pub fn rules(&self) -> Option<Rules> {
        let EnvId::Atari(id) = self.env else { return None };
        let [frames_per_step, inner_skip] = self.preprocessing.frame_skips(id, self.frame_skip);
        Some(Rules {
            game: id.game,
            observe: id.observe,
            preprocessing: self.preprocessing,
            full_action_space: self.full_action_space,
            frames_per_step,
            inner_skip,
            sticky_probability: self.sticky_probability.unwrap_or(id.sticky_probability()),
            start_delay: self.start_delay(),
            auto_fire: self.auto_fire,
            frame_limit: self.frame_limit,
        })
    }

    /// Finds the ROM, if one is needed.
    pub fn world(&self, machine: &Machine) -> Result<World> {
        Ok(match self.env {
            EnvId::Task(task) => World::Control(task),
            EnvId::Atari(id) => World::Atari {
                emulator: Emulator::choose(machine.emulator, id.game)?,
                rom: Rom::find(id.game, machine.rom_dir.as_deref())?,
                rules: self.rules().expect("an Atari id"),
            },
        })
    }

    pub fn action_names(&self) -> Vec<String> {
        match self.env {
            EnvId::Task(task) => task.actions.iter().map(|&name| name.into()).collect(),
            EnvId::Atari(id) => {
                id.game.action_set(self.full_action_space).into_iter().map(Action::name).collect()
            }
        }
    }

    pub fn model(&self) -> ModelSpec {
        let rule = match self.optimizer {
            Optimizer::Adam => {
                Rule::Adam { beta1: self.beta1, beta2: self.beta2, epsilon: self.adam_epsilon }
            }
            Optimizer::Rmsprop => {
                Rule::RmsProp { alpha: self.alpha, epsilon: self.rmsprop_epsilon }
            }
            Optimizer::RmspropTf => {
                Rule::RmsPropTf { alpha: self.alpha, epsilon: self.rmsprop_epsilon }
            }
        };
        ModelSpec {
            layers: self.arch().layers(),
            input: self.env.shape(),
            actions: self.action_names().len(),
            readout: self.readout(),
            lstm: self.lstm,
            normalize_inputs: self.normalize_inputs,
            normalize_values: self.normalize_values,
            rule,
        }
    }

    fn readout(&self) -> Readout {
        match self.algo {
            Algo::Q | Algo::Sarsa | Algo::Dqn if self.values.dueling => Readout::Dueling,
            Algo::Q | Algo::Sarsa | Algo::Dqn => Readout::Q,
            Algo::Trpo | Algo::Es | Algo::Dvd => Readout::Policy,
            _ => Readout::ActorCritic,
        }
    }

    /// How the trained agent plays.
    pub fn manner(&self) -> ActionSelection {
        match self.uses("eval_epsilon") {
            true => ActionSelection::Greedy { epsilon: self.values.eval_epsilon as f32 },
            false => ActionSelection::Softmax { temperature: 1.0 },
        }
    }
}

/// Whether `name`, from `--freeze`, stands for `layer`.
fn is_named(layer: &str, name: &str) -> bool {
    match name {
        "convs" => layer.starts_with("conv"),
        "torso" => layer.starts_with("conv") || layer.starts_with("dense"),
        "lstm" => layer.starts_with("lstm"),
        _ => layer == name,
    }
}
