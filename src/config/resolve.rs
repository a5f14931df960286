//! An experiment's settings, checked together and handed to the parts that they are for.

use anyhow::{Result, bail, ensure};

use super::{Algo, Experiment, Machine, Optimizer, Schedule};
use crate::algo::paac::{LossWeights, Paac};
use crate::algo::ppo::Ppo;
use crate::algo::{Algorithm, Horizon};
use crate::emulator::{Action, Emulator, Rom};
use crate::env::{EnvId, Rules, Shape, StartDelay, World};
use crate::net::{Arch, ModelSpec, Rule};
use crate::text;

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
            self.frame_skip < Some(self.frame_limit),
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
        self.check_frozen_layers()?;
        self.check_ppo()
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

    fn check_ppo(&self) -> Result<()> {
        let (is_ppo, minibatches) = (self.algo == Algo::Ppo, self.ppo.minibatches as u64);
        ensure!(
            is_ppo || self.lr_schedule != Schedule::Adaptive,
            "--lr-schedule adaptive is for --algo ppo; use linear or constant"
        );
        let (most, what) = match self.lstm {
            true => (self.environments as u64, "environments, which an LSTM keeps whole"),
            false => (self.steps_per_update(), "steps of a rollout"),
        };
        ensure!(
            !is_ppo || minibatches <= most,
            "--minibatches {minibatches} is more than the {most} {what}; lower it"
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
        Some(Rules {
            observe: id.observe,
            preprocessing: self.preprocessing,
            full_action_space: self.full_action_space,
            frames_per_step: self.frame_skip.map_or(id.frames_per_step(), |frames| frames..=frames),
            sticky_probability: self.sticky_probability.unwrap_or(id.sticky_probability()),
            start_delay: self.start_delay(),
            auto_fire: self.auto_fire,
            frame_limit: self.frame_limit,
        })
    }

    /// Finds the ROM, if one is needed.
    pub fn world(&self, machine: &Machine) -> Result<World> {
        Ok(match self.env {
            EnvId::Control(task) => World::Control(task),
            EnvId::Atari(id) => World::Atari {
                emulator: Emulator::choose(machine.emulator, id.game)?,
                rom: Rom::find(id.game, machine.rom_dir.as_deref())?,
                rules: self.rules().expect("an Atari id"),
            },
        })
    }

    pub fn action_names(&self) -> Vec<String> {
        match self.env {
            EnvId::Control(task) => task.actions.iter().map(|&name| name.into()).collect(),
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
            arch: self.arch(),
            input: self.env.shape(),
            actions: self.action_names().len(),
            lstm: self.lstm,
            normalize_inputs: self.normalize_inputs,
            normalize_values: self.normalize_values,
            rule,
        }
    }

    pub fn horizon(&self) -> Horizon {
        let Self { t_max, gamma, life_loss_terminal, .. } = *self;
        Horizon { t_max, gamma: gamma as f32, life_loss_terminal }
    }

    fn loss_weights(&self) -> LossWeights {
        let scale = self.loss_scale.unwrap_or(self.t_max as f64);
        LossWeights { value: self.value_weight, entropy: self.beta, scale }
    }

    pub fn algorithm(&self) -> Box<dyn Algorithm> {
        match self.algo {
            Algo::Paac => Box::new(self.paac()),
            Algo::Ppo => Box::new(self.ppo()),
        }
    }

    pub fn paac(&self) -> Paac {
        Paac { gae_lambda: self.gae_lambda as f32, weights: self.loss_weights(), clip: self.clip }
    }

    pub fn ppo(&self) -> Ppo {
        Ppo {
            gae_lambda: self.gae_lambda as f32,
            weights: self.loss_weights(),
            clip: self.clip,
            epochs: self.ppo.epochs,
            minibatches: self.ppo.minibatches,
            clip_ratio: self.ppo.clip_ratio,
            anneal_clip_ratio: self.ppo.anneal_clip_ratio,
            normalize_advantages: self.ppo.normalize_advantages,
            target_kl: (self.lr_schedule == Schedule::Adaptive).then_some(self.ppo.target_kl),
            rate_factor: 1.0,
            seed: self.seed,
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
