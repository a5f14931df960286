//! The actor and the algorithm that an experiment's settings describe.

use super::{Algo, Bonus, Experiment, Schedule};
use crate::algo::alt_ppo::AltPpo;
use crate::algo::dqn::{Dqn, Networks, Targets};
use crate::algo::dvd::{Bandit, Dvd};
use crate::algo::es::Es;
use crate::algo::es_ppo::{EsPpo, Merge};
use crate::algo::paac::{LossWeights, Paac};
use crate::algo::parts::arena::Arena;
use crate::algo::parts::cts::Cts;
use crate::algo::parts::exploration::Exploration;
use crate::algo::parts::replay::Replay;
use crate::algo::parts::target::{Fit, Lag, Target};
use crate::algo::pgq::Pgq;
use crate::algo::ppo::Ppo;
use crate::algo::q::Q;
use crate::algo::trpo::Trpo;
use crate::algo::{Actor, Algorithm, Horizon};
use crate::env::{Batch, NewGame};
use crate::net::Model;

impl Experiment {
    pub fn actor(&self, model: Model, batch: Batch) -> Actor {
        let Self { t_max, gamma, life_loss_terminal, .. } = *self;
        let mut actor =
            Actor::new(model, batch, Horizon { t_max, gamma: gamma as f32, life_loss_terminal });
        let (frames, actions) = (actor.batch.frames(), actor.batch.action_names().len());
        let replay = || Replay::new(self.replay.replay_size, self.environments, actions, frames);
        actor.replay = self.uses("replay_size").then(replay);
        actor.critic = (self.algo == Algo::Trpo).then(|| actor.model.twin());
        actor.bonus =
            (self.bonus == Bonus::Cts).then(|| Cts::new(frames.shape(), self.bonus_scale));
        actor
    }

    pub fn algorithm(&self, model: &Model, new_game: NewGame) -> Box<dyn Algorithm> {
        let (of_populations, ppo) = (&self.populations, self.ppo());
        match self.algo {
            Algo::Paac => Box::new(self.paac()),
            Algo::Ppo => Box::new(ppo),
            Algo::Q | Algo::Sarsa => Box::new(self.q(model)),
            Algo::Dqn => Box::new(self.dqn(model)),
            Algo::Pgq => Box::new(self.pgq()),
            Algo::Trpo => Box::new(self.trpo()),
            Algo::Es => Box::new(self.es(self.environments, new_game)),
            Algo::Dvd => Box::new(self.dvd(model, new_game)),
            Algo::EsPpo | Algo::MaxPpo => Box::new(EsPpo {
                es: self.es(of_populations.population, new_game),
                ppo,
                merge: if self.algo == Algo::MaxPpo { Merge::Best } else { Merge::ByFitness },
                member_updates: of_populations.member_updates,
                member_games: of_populations.member_games,
            }),
            Algo::AltPpo => Box::new(AltPpo {
                ppo,
                es: self.es(2 * of_populations.population, new_game),
                es_every: of_populations.es_every,
            }),
        }
    }

    pub(super) fn loss_weights(&self) -> LossWeights {
        let scale = self.loss_scale.unwrap_or(self.t_max as f64);
        LossWeights { value: self.value_weight, entropy: self.beta, scale }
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
            target_kl: self.ppo.target_kl,
            adapts_rate: self.lr_schedule == Schedule::Adaptive,
            rate_factor: 1.0,
            seed: self.seed,
        }
    }

    pub fn q(&self, model: &Model) -> Q {
        Q {
            is_sarsa: self.algo == Algo::Sarsa,
            exploration: self.exploration(model),
            target: self.target(model),
            fit: self.fit(),
            steps_per_update: self.steps_per_update(),
        }
    }

    pub fn dqn(&self, model: &Model) -> Dqn {
        let flags = &self.replay;
        Dqn {
            exploration: self.exploration(model),
            networks: match flags.learners {
                1 => Networks::Single(Box::new(self.target(model))),
                count => Networks::Elastic {
                    learners: (0..count).map(|_| model.twin()).collect(),
                    alpha: flags.elastic_alpha,
                    every: flags.elastic_every,
                },
            },
            batch_size: flags.batch_size,
            learn_every: flags.learn_every,
            learn_after: flags.learn_after,
            targets: Targets {
                n_step: flags.n_step,
                double: flags.double,
                mixed: flags.mixed_target as f32,
            },
            fit: self.fit(),
            seed: self.seed,
        }
    }

    fn exploration(&self, model: &Model) -> Exploration {
        Exploration {
            kind: self.values.exploration,
            final_epsilon: self.values.final_epsilon,
            spread: self.values.epsilon_spread,
            steps: self.values.exploration_steps,
            temperature: self.values.temperature as f32,
            environments: self.environments,
            first_environment: model.team.share(self.environments).start,
        }
    }

    fn fit(&self) -> Fit {
        Fit { huber_delta: self.values.huber_delta, clip: self.clip }
    }

    fn target(&self, model: &Model) -> Target {
        let copied = Lag::CopiedEvery { steps: self.values.target_every };
        Target::of(model, self.values.polyak.map_or(copied, Lag::Polyak))
    }

    pub fn pgq(&self) -> Pgq {
        Pgq {
            paac: self.paac(),
            q_every: self.replay.learn_every,
            batch_size: self.replay.batch_size,
            learn_after: self.replay.learn_after,
            seed: self.seed,
        }
    }

    pub fn trpo(&self) -> Trpo {
        Trpo {
            gae_lambda: self.gae_lambda as f32,
            max_kl: self.ppo.target_kl.expect("resolved for TRPO"),
            cg_steps: self.trpo.cg_steps,
            cg_damping: self.trpo.cg_damping,
            cg_samples: self.trpo.cg_samples,
            epochs: self.ppo.epochs,
            minibatches: self.ppo.minibatches,
            clip: self.clip,
            seed: self.seed,
        }
    }

    pub fn es(&self, members: usize, new_game: NewGame) -> Es {
        let arena = Arena { new_game, manner: self.manner(), seed: self.seed };
        Es { arena, sigma: self.populations.sigma as f32, members, clip: self.clip }
    }

    pub fn dvd(&self, model: &Model, new_game: NewGame) -> Dvd {
        Dvd {
            es: self.es(self.environments, new_game),
            agents: (0..self.populations.population).map(|_| model.twin()).collect(),
            bandit: Bandit::default(),
        }
    }
}
