//! An experiment's settings, checked together, and the game and the network that they describe.

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use paac_atari::{Action, Emulator, Flavor, Rom};
use paac_env::gymnasium::{GymnasiumFactory, GymnasiumId};
use paac_env::{ActionSpace, AtariRules, EnvFactory, EnvId, Shape, StartDelay};
use paac_nn::{Arch, NetworkSpec};
use serde_json::json;

use super::parse::Widths;
use super::{Config, Experiment, Machine, OptimizerKind, Schedule, to_map};
use crate::algo::Algo;
use crate::algo::parts::actor::Bonus;
use crate::algo::parts::observations::input_shape;
use crate::algo::parts::policy::ActionSelection;
use crate::distributed::Communicator;
use crate::text;

impl Experiment {
    /// Fills in the defaults that depend on other settings, and checks the settings together.
    pub(super) fn resolve(&mut self) -> Result<()> {
        let (arch, env) = (self.arch(), self.env);
        if let Some(id) = env.gymnasium() {
            self.check_action_space(id)?;
            self.shared.env_kwargs.take_if(|kwargs| kwargs.is_empty());
        } else {
            self.shared.env_record = None;
        }
        match (self.shape() == Shape::SCREEN, !arch.is_convolutional()) {
            (false, false) if env.gymnasium().is_some() => bail!(
                "{env}'s observations are read as a vector; use --arch mlp, or --observation-type picture if they are pictures"
            ),
            (true, true) if env.gymnasium().is_some() => bail!(
                "{env}'s observations are read as pictures; use --arch nature, nips, small or impala, or --observation-type vector"
            ),
            (false, false) => bail!("{env} does not observe a screen; use --arch mlp"),
            (true, true) => bail!(
                "--arch {} is for RAM ids and control tasks; use --arch nature, nips, small or impala with {env}",
                text::value_name(arch)
            ),
            _ => {}
        }
        ensure!(
            self.rules().is_none_or(|rules| rules.longest_opening() < rules.frame_limit),
            "--frame-limit {} ends an episode within its first step; raise it, or lower --frame-skip",
            self.frame_limit
        );
        // A dense layer over convolutions is quickest in bands of 64 outputs.
        let first_width = widths(&self.hidden).map_or(0, |widths| widths[0]);
        ensure!(
            !matches!(arch, Arch::Nature | Arch::Nips | Arch::Small)
                || first_width.is_multiple_of(64),
            "--hidden must start with a multiple of 64 under --arch {}; try {}",
            text::value_name(arch),
            first_width.next_multiple_of(64)
        );
        self.arch = Some(arch);
        if let StartDelay::Steps(steps) = self.start_delay() {
            let (least, most) = steps.into_inner();
            ensure!(
                least <= most,
                "--min-starting-point {least} is above --max-starting-point {most}; swap them"
            );
            (self.shared.min_starting_point, self.shared.max_starting_point) =
                (Some(least), Some(most));
        }
        self.resolve_flavor()?;
        self.check_frozen_layers()?;
        ensure!(
            self.algorithm.adapts_rate() || self.lr_schedule != Schedule::Adaptive,
            "--lr-schedule adaptive is for --algo ppo and its hybrids; use linear or constant"
        );
        self.algorithm.resolve(&self.shared)?;
        self.check_ranks(Communicator::SOLO)
    }

    fn check_action_space(&self, id: GymnasiumId) -> Result<()> {
        let (space, id) = (&self.stored_spaces(id)?.action, id.as_str());
        ensure!(
            space.is_discrete() || !self.algorithm.is_value_based(),
            "--algo {} learns a value for each action, so it needs a Discrete action space, and {id} has a {}; use --algo ppo",
            text::value_name(self.algo),
            space.kind()
        );
        Ok(())
    }

    pub fn flavor(&self) -> Flavor {
        Flavor { mode: self.mode, difficulty: self.difficulty }
    }

    /// Checks the mode and the difficulty. A default is left unset, so that equal protocols look equal.
    pub fn resolve_flavor(&mut self) -> Result<()> {
        if let Some(game) = self.env.game() {
            Flavor { mode: self.shared.mode, difficulty: self.shared.difficulty } =
                game.flavor(self.flavor())?;
        }
        Ok(())
    }

    fn check_frozen_layers(&self) -> Result<()> {
        let layers = self.network().layer_names();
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

    /// Checks that the algorithm runs on these ranks, and that each one's environments are enough.
    pub fn check_ranks(&self, Communicator { ranks, .. }: Communicator) -> Result<()> {
        if ranks > 1 && !self.algorithm.runs_on_ranks() {
            let config = |algo| Config::deserialize(&to_map(&json!({"algo": algo})));
            let can = |algo: &&Algo| {
                config(**algo).is_ok_and(|it| it.experiment.algorithm.runs_on_ranks())
            };
            let able = Algo::value_variants().iter().filter(can).map(|&it| text::value_name(it));
            bail!(
                "--algo {} runs on one rank only; start it without mpirun, or use one of {}",
                text::value_name(self.algo),
                able.collect::<Vec<_>>().join(", ")
            );
        }
        ensure!(
            ranks == 1 || self.algorithm.rollouts().is_none_or(|it| it.bonus == Bonus::None),
            "--bonus runs on one rank only; start it without mpirun"
        );
        let environments = self.environments / ranks;
        ensure!(environments > 0, "{ranks} ranks need as many environments; raise --environments");
        let checked = self.algorithm.check_environments(environments);
        checked.map_err(|error| if ranks > 1 { error.context("on each rank") } else { error })
    }

    fn frozen_names(&self) -> impl Iterator<Item = String> {
        let names = self.freeze.iter().flat_map(|names| names.split([',', ' ']));
        names.filter(|name| !name.is_empty()).map(str::to_lowercase)
    }

    pub fn is_frozen(&self, layer: &str) -> bool {
        self.frozen_names().any(|name| is_named(layer, &name))
    }

    /// The steps of each environment in a rollout, or 1 where there are no rollouts.
    pub fn t_max(&self) -> usize {
        self.algorithm.rollouts().map_or(1, |rollouts| rollouts.t_max)
    }

    pub fn steps_per_update(&self) -> u64 {
        self.environments as u64 * self.t_max() as u64
    }

    pub fn arch(&self) -> Arch {
        self.arch.unwrap_or(if self.shape() == Shape::SCREEN { Arch::Nature } else { Arch::Mlp })
    }

    fn start_delay(&self) -> StartDelay {
        let (low, high) = AtariRules::DEFAULT_NO_OPS.into_inner();
        match (self.min_starting_point, self.max_starting_point) {
            (None, None) => StartDelay::Frames(low..=high),
            (Some(least), most) => StartDelay::Steps(least..=most.unwrap_or(high.max(least))),
            (None, Some(most)) => StartDelay::Steps(low.min(most)..=most),
        }
    }

    /// An Atari id's protocol, under the settings that change it.
    pub fn rules(&self) -> Option<AtariRules> {
        let EnvId::Atari(id) = self.env else { return None };
        let [frames_per_step, inner_skip] = self.preprocessing.frame_skips(id, self.frame_skip);
        Some(AtariRules {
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
    pub fn env_factory(&self, machine: &Machine) -> Result<EnvFactory> {
        Ok(match self.env {
            EnvId::Task(task) => EnvFactory::Task(task),
            EnvId::Gymnasium(id) => {
                let kwargs = self.env_kwargs.clone().unwrap_or_default();
                let spaces = self.describe_environment(id)?.spaces;
                let (processes, renders) = (machine.workers(), false);
                let factory = GymnasiumFactory { id, kwargs, spaces, processes, renders };
                EnvFactory::Gymnasium(factory.into())
            }
            EnvId::Atari(id) => {
                let emulator = Emulator::choose(machine.emulator, id.game)?;
                let rom = Rom::find(id.game, machine.rom_dir.as_deref())?;
                let consoles = emulator.load_flavor(&rom, self.flavor())?;
                if let Some(mode) = self.mode {
                    let mut console = consoles.power_on()?;
                    console.reset();
                    ensure!(
                        !console.game_over(),
                        "mode {mode} of {} is over as soon as it is reset, in ale-py too; use another --mode",
                        id.game.title()
                    );
                }
                EnvFactory::Atari { consoles, rules: self.rules().expect("an Atari id") }
            }
        })
    }

    pub fn action_space(&self) -> ActionSpace {
        let of_gymnasium = self.spaces().map(|spaces| spaces.action.clone());
        of_gymnasium.unwrap_or_else(|| ActionSpace::discrete(self.action_names().len()))
    }

    /// A name for each of the policy's outputs.
    pub fn action_names(&self) -> Vec<String> {
        match self.env {
            EnvId::Gymnasium(_) => {
                self.spaces().iter().flat_map(|spaces| spaces.action.output_names()).collect()
            }
            EnvId::Task(task) => task.action_names(),
            EnvId::Atari(id) => {
                id.game.action_set(self.full_action_space).into_iter().map(Action::name).collect()
            }
        }
    }

    pub fn network(&self) -> NetworkSpec {
        let (beta1, beta2, epsilon) = (self.beta1, self.beta2, self.adam_epsilon);
        let optimizer = match self.optimizer {
            OptimizerKind::Adam => paac_nn::Optimizer::Adam { beta1, beta2, epsilon },
            OptimizerKind::Muon => paac_nn::Optimizer::Muon { beta1, beta2, epsilon },
            OptimizerKind::Rmsprop => {
                paac_nn::Optimizer::RmsProp { alpha: self.alpha, epsilon: self.rmsprop_epsilon }
            }
            OptimizerKind::RmspropTf => {
                paac_nn::Optimizer::RmsPropTf { alpha: self.alpha, epsilon: self.rmsprop_epsilon }
            }
        };
        NetworkSpec {
            torso: self.arch().resized(widths(&self.channels), widths(&self.hidden)),
            layer_norm: self.layer_norm,
            input: input_shape(self.shape()),
            actions: self.action_names().len(),
            readout: self.algorithm.readout(),
            lstm: self.algorithm.has_lstm(),
            normalize_inputs: self.normalize_inputs,
            normalize_values: self.algorithm.normalizes_values(),
            scale_free: self.scale_free,
            center_activations: self.center_activations,
            whiten_patches: self.whiten_patches,
            optimizer,
        }
    }

    /// How the trained agent plays.
    pub fn action_selection(&self) -> ActionSelection {
        self.algorithm.action_selection()
    }
}

fn widths(list: &Option<Widths>) -> Option<&[usize]> {
    list.as_ref().map(|Widths(widths)| &widths[..])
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
