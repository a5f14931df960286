//! Which settings an experiment has a use for. The others are refused, and never stored.

use super::{Config, Difference, Experiment, OptimizerKind, RECORD_KEY, differences, flags};
use crate::algo::Unused;

const ATARI_KEYS: &str = "preprocessing min_starting_point max_starting_point life_loss_terminal \
    life_loss_penalty life_loss_penalty_steps auto_fire frame_limit frame_skip sticky_probability \
    full_action_space mode difficulty";

impl Experiment {
    /// The keys that this experiment has no use for, each with the flag that makes it so.
    pub(super) fn foreign_keys(&self) -> Vec<(&'static str, &'static str)> {
        let own = flags::flag_defaults(self.algo);
        let of_others = flags::all_keys().filter(|key| !own.contains_key(*key));
        let mut unused = Unused::where_true([
            ("pipeline", "algo", self.algorithm.rollouts().is_none()),
            ("channels", "arch", !self.arch().is_convolutional()),
            ("pipeline", "env", self.env.gymnasium().is_some()),
            (
                "env_kwargs env_record observation_type scale_free",
                "env",
                self.env.gymnasium().is_none(),
            ),
            (ATARI_KEYS, "env", self.env.game().is_none()),
        ]);
        unused.extend(self.algorithm.rollouts().into_iter().flat_map(|it| it.unused()));
        unused.extend(self.algorithm.unused());
        let each = |it: Unused| it.keys.split(' ').map(move |key| (key, it.because_of));
        of_others.map(|key| (key, "algo")).chain(unused.into_iter().flat_map(each)).collect()
    }

    /// For messages and for merging settings by name. Behaviour follows the typed settings.
    pub fn uses(&self, key: &str) -> bool {
        self.foreign_keys().iter().all(|&(foreign, _)| foreign != key)
    }

    /// Of the settings that both have a use for.
    pub fn changes_from(&self, before: &Self) -> Vec<Difference> {
        let mut changes = differences(before, self);
        changes.retain(|Difference { key, .. }| {
            key != RECORD_KEY && self.uses(key) && before.uses(key)
        });
        changes.extend(self.record_changes_from(before));
        changes
    }
}

impl Config {
    /// The settings that are accepted and stored but do nothing here, each with what it lacks.
    /// PAAC.pytorch's commands give both optimisers' settings, so these cannot be refused.
    pub fn idle_keys(&self) -> Vec<(&'static str, &'static str)> {
        let experiment = &self.experiment;
        let (is_adam, is_atari) = (
            matches!(experiment.optimizer, OptimizerKind::Adam | OptimizerKind::Muon),
            experiment.env.game().is_some(),
        );
        let rules = [
            ("alpha rmsprop_epsilon", "--optimizer rmsprop", is_adam),
            ("beta1 beta2 adam_epsilon", "--optimizer adam", !is_adam),
            ("eval_episodes", "--eval-step", self.run.eval_interval().is_none()),
            ("log_step", "--log-every none", self.run.log_every.is_some()),
            ("save_step", "--save-every none", self.run.save_every.is_some()),
            ("keep_step", "--keep-every none", self.run.keep_every.is_some()),
            ("eval_step", "--eval-every none", self.run.eval_every.is_some()),
            ("epsilon_spread", "a second environment", experiment.environments == 1),
            ("emulator rom_dir", "an Atari game", !is_atari),
        ];
        let idle = rules.into_iter().filter(|&(.., is_idle)| is_idle);
        idle.flat_map(|(keys, lack, _)| keys.split(' ').map(move |key| (key, lack))).collect()
    }
}
