//! The names that people bring from CleanRL, Stable-Baselines3 and Gymnasium.

use anyhow::{Result, ensure};

use super::Experiment;
use crate::algo::Algo;

/// Each name, and our key that means the same. [`check`] has the exceptions.
pub const SAME: [(&str, &str); 28] = [
    ("env_id", "env"),
    ("exp_name", "experiment_name"),
    ("total_timesteps", "steps"),
    ("n_timesteps", "steps"),
    ("num_envs", "environments"),
    ("n_envs", "environments"),
    ("num_steps", "t_max"),
    ("n_steps", "t_max"),
    ("ent_coef", "beta"),
    ("max_grad_norm", "clip"),
    ("rms_prop_eps", "rmsprop_epsilon"),
    ("update_epochs", "epochs"),
    ("n_epochs", "epochs"),
    ("num_minibatches", "minibatches"),
    ("clip_coef", "clip_ratio"),
    ("clip_range", "clip_ratio"),
    ("clip_vloss", "clip_value_loss"),
    ("norm_adv", "normalize_advantages"),
    ("normalize_advantage", "normalize_advantages"),
    ("buffer_size", "replay_size"),
    ("learning_starts", "learn_after"),
    ("end_e", "final_epsilon"),
    ("exploration_final_eps", "final_epsilon"),
    ("target_update_interval", "target_every"),
    ("frameskip", "frame_skip"),
    ("repeat_action_probability", "sticky_probability"),
    ("terminal_on_life_loss", "life_loss_terminal"),
    ("max_num_frames_per_episode", "frame_limit"),
];

/// Names that mean something a little different, or that we have no setting for.
const OTHERWISE: [(&str, &str); 20] = [
    (
        "vf_coef",
        "use --value-weight: half of CleanRL's value, since CleanRL halves its squared error, or Stable-Baselines3's as it is",
    ),
    (
        "noop_max",
        "it counts frames, and 30 is our default; otherwise use --max-starting-point, which counts steps, so divide by the frame skip",
    ),
    ("anneal_lr", "use --lr-schedule linear, which is the default, or --lr-schedule constant"),
    ("no_anneal_lr", "use --lr-schedule constant"),
    ("no_norm_adv", "use --normalize-advantages false"),
    ("no_clip_vloss", "use --clip-value-loss false"),
    (
        "clip_range_vf",
        "the nearest is --clip-value-loss, which is CleanRL's form and has --clip-ratio as its range",
    ),
    ("exploration_fraction", "use --exploration-steps, with that fraction of --steps"),
    ("start_e exploration_initial_eps", "epsilon falls from 1, or use --exploration constant"),
    (
        "target_network_frequency",
        "use --target-every, in steps of all environments together: multiply by their number",
    ),
    (
        "train_frequency train_freq gradient_steps",
        "use --learn-every, the steps of all environments for each gradient step: the training frequency times the environments, over the gradient steps",
    ),
    (
        "tau",
        "for 1, use --target-every alone; --polyak moves the target after every gradient step, so divide by the gradient steps between its updates",
    ),
    ("action_repeat_probability", "use --sticky-probability"),
    ("use_rms_prop", "use --optimizer rmsprop, or --optimizer adam"),
    ("cuda", "use --device cuda; a GPU is used by default where there is one"),
    ("policy policy_kwargs", "use --arch, and --lstm"),
    ("frame_stack screen_size", "screens are always 84x84, in stacks of four; leave it out"),
    ("track tensorboard_log", "every run logs to runs/NAME, for: tensorboard --logdir runs"),
    ("capture_video", "use `paac eval --record game.gif`"),
    ("save_model torch_deterministic", "that is always so; leave it out"),
];

fn as_key(name: &str) -> String {
    name.trim_start_matches('-').replace('-', "_")
}

pub fn same_as(name: &str) -> Option<&'static str> {
    SAME.iter().find(|(known, _)| *known == as_key(name)).map(|&(_, key)| key)
}

/// What to write in place of a flag or key that we do not take.
pub fn advice(name: &str) -> Option<&'static str> {
    let is_among = |names: &str| names.split(' ').any(|known| known == as_key(name));
    OTHERWISE.iter().find(|(names, _)| is_among(names)).map(|&(_, advice)| advice)
}

/// What to write in place of one of our own keys, which other tools use for more algorithms than we do.
pub fn instead_of(key: &str, experiment: &Experiment) -> Option<String> {
    let remedy = match key {
        "batch_size" if experiment.uses("minibatches") => {
            "use --minibatches: --environments times --t-max, over a minibatch's size"
        }
        "n_step" if experiment.algorithm.rollouts().is_some() => {
            "use --t-max for the steps of a rollout"
        }
        _ => return None,
    };
    Some(remedy.into())
}

/// Refuses a name of [`SAME`] where it would not mean the same.
pub fn check(name: &str, experiment: &Experiment) -> Result<()> {
    ensure!(
        name != "n_steps" || experiment.algo != Algo::Dqn,
        "--n-steps is ambiguous for dqn; use --n-step for the rewards in a target, or --t-max for the steps of a rollout"
    );
    let scale = experiment.algorithm.loss_scale();
    ensure!(
        name != "max_grad_norm" || scale == 1.0,
        "--max-grad-norm is for a mean loss, and this one is {scale} times that; add --loss-scale 1, or use --clip {}",
        (experiment.clip * scale) as f32
    );
    Ok(())
}
