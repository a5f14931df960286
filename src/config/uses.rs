//! Which settings an experiment has a use for. The others are refused, and never stored.

use super::Algo::{self, *};
use super::{Bonus, Config, Difference, Experiment, Optimizer, differences};
use crate::algo::parts::exploration::Straying;

const ATARI_KEYS: &str = "preprocessing min_starting_point max_starting_point life_loss_terminal \
    auto_fire frame_limit frame_skip sticky_probability full_action_space";

/// Keys, and the only algorithms that use them. A key that is not here is every algorithm's.
const USERS: [(&str, &[Algo]); 16] = [
    (
        "t_max gamma life_loss_terminal bonus bonus_scale pipeline",
        &[Paac, Ppo, Q, Sarsa, Dqn, Pgq, Trpo, EsPpo, MaxPpo, AltPpo],
    ),
    ("beta value_weight loss_scale", &[Paac, Ppo, Pgq, EsPpo, MaxPpo, AltPpo]),
    ("gae_lambda", &[Paac, Ppo, Pgq, Trpo, EsPpo, MaxPpo, AltPpo]),
    ("normalize_values", &[Paac, Ppo, Trpo, EsPpo, MaxPpo, AltPpo]),
    ("lstm", &[Paac, Ppo]),
    ("epochs minibatches target_kl", &[Ppo, Trpo, EsPpo, MaxPpo, AltPpo]),
    ("clip_ratio anneal_clip_ratio normalize_advantages", &[Ppo, EsPpo, MaxPpo, AltPpo]),
    (
        "dueling huber_delta target_every polyak exploration exploration_steps final_epsilon epsilon_spread temperature",
        &[Q, Sarsa, Dqn],
    ),
    ("eval_epsilon", &[Q, Sarsa, Dqn, Es, Dvd]),
    ("replay_size learn_after batch_size learn_every", &[Dqn, Pgq]),
    ("n_step double mixed_target learners elastic_alpha elastic_every", &[Dqn]),
    ("cg_steps cg_damping cg_samples", &[Trpo]),
    ("sigma", &[Es, Dvd, EsPpo, MaxPpo, AltPpo]),
    ("population", &[Dvd, EsPpo, MaxPpo, AltPpo]),
    ("member_updates member_games", &[EsPpo, MaxPpo]),
    ("es_every", &[AltPpo]),
];

impl Experiment {
    /// The keys that this experiment has no use for, each with the flag that makes it so.
    pub(super) fn foreign_keys(&self) -> Vec<(&'static str, &'static str)> {
        let (exploration, is_elastic) = (self.values.exploration, self.replay.learners > 1);
        let by_algo = USERS.map(|(keys, users)| (keys, "algo", !users.contains(&self.algo)));
        let by_others = [
            (ATARI_KEYS, "env", self.env.game().is_none()),
            ("bonus_scale", "bonus", self.bonus == Bonus::None),
            ("temperature", "exploration", exploration != Straying::Softmax),
            ("final_epsilon epsilon_spread", "exploration", exploration == Straying::Softmax),
            (
                "exploration_steps",
                "exploration",
                matches!(exploration, Straying::Constant | Straying::Softmax),
            ),
            ("elastic_alpha elastic_every", "learners", !is_elastic),
            ("target_every polyak", "learners", is_elastic),
            ("target_every", "polyak", self.values.polyak.is_some()),
        ];
        let foreign = by_algo.into_iter().chain(by_others).filter(|&(.., is_foreign)| is_foreign);
        foreign.flat_map(|(keys, by, _)| keys.split(' ').map(move |key| (key, by))).collect()
    }

    pub fn uses(&self, key: &str) -> bool {
        self.foreign_keys().iter().all(|&(foreign, _)| foreign != key)
    }

    /// Of the settings that both have a use for.
    pub fn changes_from(&self, before: &Self) -> Vec<Difference> {
        let mut changes = differences(before, self);
        changes.retain(|change| self.uses(&change.key) && before.uses(&change.key));
        changes
    }
}

impl Config {
    /// The settings that are accepted and stored but do nothing here, each with what it lacks.
    /// PAAC.pytorch's commands give both optimisers' settings, so these cannot be refused.
    pub fn idle_keys(&self) -> Vec<(&'static str, &'static str)> {
        let experiment = &self.experiment;
        let (is_adam, is_atari) =
            (experiment.optimizer == Optimizer::Adam, experiment.env.game().is_some());
        let rules = [
            ("alpha rmsprop_epsilon", "--optimizer rmsprop", is_adam),
            ("beta1 beta2 adam_epsilon", "--optimizer adam", !is_adam),
            ("eval_episodes", "--eval-step", self.run.eval_step.is_none()),
            ("epsilon_spread", "a second environment", experiment.environments == 1),
            ("emulator rom_dir", "an Atari game", !is_atari),
        ];
        let idle = rules.into_iter().filter(|&(.., is_idle)| is_idle);
        idle.flat_map(|(keys, lack, _)| keys.split(' ').map(move |key| (key, lack))).collect()
    }
}
