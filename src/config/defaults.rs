//! Where the defaults for an algorithm and a kind of environment are not the flags' own.

use serde_json::{Value, json};

use super::Algo::*;
use super::{Experiment, Layer, to_layer};
use paac_env::EnvId;

impl Experiment {
    pub(super) fn defaults(&self) -> Layer {
        let mut layers = vec![self.of_family(), self.of_algorithm()];
        if let EnvId::Task(task) = self.env {
            layers.push(json!({
                "steps": "1M", "target_score": task.solved_at, "environments": 16, "beta": 0.001,
                "gae_lambda": 0.95, "normalize_inputs": true, "normalize_values": true,
            }));
            layers.push(self.on_control_tasks());
        }
        layers.iter().flat_map(to_layer).filter(|(key, _)| self.uses(key)).collect()
    }

    fn of_family(&self) -> Value {
        match self.algo {
            Paac | Pgq => json!({}),
            Ppo | Trpo | EsPpo | MaxPpo | AltPpo => json!({
                "environments": 8, "t_max": 128, "gae_lambda": 0.95, "value_weight": 0.5,
                "loss_scale": 1, "learning_rate": 2.5e-4, "clip": 0.5, "beta2": 0.999,
                "adam_epsilon": 1e-5, "log_step": 10, "save_step": 100,
            }),
            Q | Sarsa | Dqn => json!({"learning_rate": 2.5e-4, "clip": 10, "adam_epsilon": 1e-5}),
            // One observation at a time is no work for a GPU.
            Es | Dvd => json!({
                "learning_rate": 0.01, "clip": 1e6, "beta2": 0.999, "adam_epsilon": 1e-8,
                "log_step": 1, "save_step": 10, "device": "cpu",
            }),
        }
    }

    fn of_algorithm(&self) -> Value {
        match self.algo {
            Paac | Ppo | Es | Dvd => json!({}),
            Q | Sarsa => json!({"epsilon_spread": 20, "target_every": "4k"}),
            Dqn => json!({"environments": 16, "t_max": 4, "learning_rate": 1e-4}),
            Pgq => json!({"replay_size": "100k", "learn_after": "10k"}),
            Trpo => json!({"environments": 32, "t_max": 64, "epochs": 1, "minibatches": 16}),
            EsPpo | MaxPpo => {
                json!({"sigma": 0.002, "member_updates": 4, "log_step": 1, "save_step": 10})
            }
            AltPpo => json!({}),
        }
    }

    fn on_control_tasks(&self) -> Value {
        match self.algo {
            Paac | Pgq => json!({"t_max": 16, "loss_scale": 1, "learning_rate": 1e-3}),
            Ppo | EsPpo | MaxPpo | AltPpo => json!({
                "t_max": 64, "clip_ratio": 0.2, "learning_rate": 5e-4, "member_updates": 1,
            }),
            Q | Sarsa => json!({
                "environments": 64, "gamma": 0.98, "learning_rate": 1e-3, "dueling": true,
                "huber_delta": 1000, "exploration_steps": "50k", "final_epsilon": 0.2,
                "epsilon_spread": 3,
            }),
            Dqn => json!({
                "steps": "150k", "learning_rate": 1e-3, "replay_size": "100k", "learn_after": "1k",
                "batch_size": 128, "learn_every": 32, "n_step": 3, "target_every": "1k",
                "exploration_steps": "20k", "dueling": true, "double": true, "huber_delta": 1000,
            }),
            Trpo => {
                json!({"t_max": 128, "epochs": 2, "minibatches": 8, "learning_rate": 1e-3, "cg_samples": 256})
            }
            Es | Dvd => json!({}),
        }
    }
}
