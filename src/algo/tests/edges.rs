//! What the mathematics sees at the ends of lives and episodes.

use std::collections::BTreeSet;

use serde_json::json;

use super::probes::{Probe, values};
use crate::algo::paac::{self, LossWeights, Targets};
use crate::algo::parts::policy::Policy;
use crate::algo::parts::rollout::Rollout;
use crate::distributed::Communicator;
use crate::phases::Stopwatch;
use crate::random::{Purpose, stream};
use crate::testing::{self, actor_on, one_worker};
use crate::train::{Learner, Resources};
use paac_env::Outcome;
use paac_nn::{Buffer, Outputs, Pass};

const SCORES: Outcome =
    Outcome { reward: 5.0, life_lost: false, game_over: false, limit_reached: false };

/// One step from state 0, and the untrained value of each state.
fn one_step(
    life_loss_terminal: bool,
    rule: fn(usize, usize) -> (Outcome, usize),
) -> (Rollout, Vec<f32>) {
    let config = testing::config(json!({
        "env": "Pong-ram", "environments": 1, "t_max": 1, "gamma": 0.5, "life_loss_terminal": life_loss_terminal,
    }));
    let mut actor = actor_on(&config, |_| Probe::new(1, rule));
    (
        actor.play(0, Pass::Training, actor.sampler(), &mut Stopwatch::start()).unwrap(),
        values(&mut actor),
    )
}

#[test]
fn the_frame_limit_bootstraps_from_the_last_screen_of_its_own_game() {
    let (rollout, values) = one_step(false, |_, _| (Outcome { limit_reached: true, ..SCORES }, 2));
    assert!((values[2] - values[0]).abs() > 1e-3 && values[2].abs() > 1e-3);
    assert!((rollout.rewards[0] - (1.0 + 0.5 * values[2])).abs() < 1e-6);
    assert_eq!(rollout.discounts, [0.0]);
}

#[test]
fn game_over_on_the_limits_step_does_not_bootstrap() {
    let (rollout, _) =
        one_step(false, |_, _| (Outcome { limit_reached: true, game_over: true, ..SCORES }, 2));
    assert_eq!((rollout.rewards, rollout.discounts), (vec![1.0], vec![0.0]));
}

#[test]
fn a_lost_life_stops_the_return_only_if_asked_and_never_ends_the_game() {
    for (terminal, discount) in [(true, 0.0), (false, 0.5)] {
        let (rollout, _) = one_step(terminal, |_, _| (Outcome { life_lost: true, ..SCORES }, 2));
        assert_eq!((rollout.rewards, rollout.discounts), (vec![1.0], vec![discount]));
        assert!(rollout.experience.episodes.is_empty());
    }
}

#[test]
fn the_penalty_is_taken_from_the_clipped_reward_of_a_lost_life_and_from_no_score() {
    let config = testing::config(
        json!({"env": "Pong-ram", "environments": 1, "t_max": 3, "life_loss_penalty": 2.5}),
    );
    let rule = |state, _| match state {
        0 => (Outcome { life_lost: true, ..SCORES }, 1),
        1 => (SCORES, 2),
        _ => (Outcome { game_over: true, ..SCORES }, 0),
    };
    let mut actor = actor_on(&config, |_| Probe::new(1, rule));
    let rollout = actor.play(0, Pass::Training, actor.sampler(), &mut Stopwatch::start()).unwrap();
    assert_eq!(rollout.rewards, [-1.5, 1.0, 1.0]);
    let episode = &rollout.experience.episodes[0];
    assert_eq!((episode.score, episode.clipped_score), (15.0, 3.0));
}

#[test]
fn the_penalty_falls_in_a_straight_line_and_stays_at_zero() {
    let config = testing::config(json!({
        "env": "Pong-ram", "environments": 1, "t_max": 1, "life_loss_penalty": 2, "life_loss_penalty_steps": 8,
    }));
    let rule = |_, _| (Outcome { life_lost: true, ..SCORES }, 0);
    let mut actor = actor_on(&config, |_| Probe::new(1, rule));
    for (steps_done, reward) in [(0, -1.0), (2, -0.5), (8, 1.0), (80, 1.0)] {
        let rollout = actor
            .play(steps_done, Pass::Training, actor.sampler(), &mut Stopwatch::start())
            .unwrap();
        assert_eq!(rollout.rewards, [reward]);
    }
}

#[test]
fn minibatches_share_out_every_row_evenly_and_keep_games_whole_if_asked() {
    let mut rollout = Rollout::default();
    (rollout.environments, rollout.actions) = (5, vec![0.into(); 35]);
    let random = &mut stream(1, Purpose::Shuffling { rank: 0 }, 0);
    for (whole_environments, sizes) in [(false, [12, 12, 11]), (true, [14, 14, 7])] {
        let [first, second] = [(); 2].map(|()| rollout.minibatches(3, whole_environments, random));
        assert!(first != second && first.iter().map(Vec::len).eq(sizes));
        assert!(first.iter().all(|rows| rows.is_sorted_by_key(|row| (row % 5, *row))));
        assert!(BTreeSet::from_iter(first.concat()).into_iter().eq(0..35));
    }
}

#[test]
fn logits_of_a_thousand_give_a_finite_loss_entropy_and_gradient() {
    let outputs = Outputs { logits: vec![1000.0, -1000.0], values: vec![0.0] };
    let (space, actions) = (&paac_env::ActionSpace::discrete(2), &[1.into()]);
    let targets = Targets { space, actions, advantages: &[1.0], returns: &[1.0], value_unit: 1.0 };
    let loss = paac::loss(
        &outputs,
        &targets,
        LossWeights { value: 0.25, entropy: 0.01, scale: 1.0 },
        &one_worker(),
    );
    assert_eq!((loss.value, loss.terms[2], loss.gradient.logits), (2000.25, 0.0, vec![1.0, -1.0]));

    let policy = Policy::softmax(&[1000.0, -1000.0], 1.0);
    assert_eq!((&policy.0[..], policy.entropy()), (&[1.0, 0.0][..], 0.0));
}

#[test]
fn finite_weights_whose_output_overflows_are_neither_played_nor_saved() {
    let config = testing::config(json!({"env": "Pong-ram", "environments": 1}));
    let mut actor = actor_on(&config, |_| Probe::new(1, |_, _| (SCORES, 0)));
    actor.network.write(Buffer::Weights, &vec![1e30; actor.network.spec().weight_count()]);
    let played = actor.play(0, Pass::Training, actor.sampler(), &mut Stopwatch::start());
    for error in [played.err(), actor.save().err()] {
        assert!(format!("{:#}", error.unwrap()).contains("not finite"));
    }
}

#[test]
fn five_real_threads_give_one_threads_bits_even_where_there_are_fewer_cores() {
    for settings in [
        json!({"arch": "nips", "environments": 70, "t_max": 2, "frame_limit": 40, "steps": 280, "pipeline": true}),
        json!({"arch": "nips", "environments": 20, "steps": 200, "backend": testing::BACKENDS.last(), "bonus": "cts"}),
        json!({"env": "CartPole-v1", "algo": "dvd", "environments": 4, "steps": 600}),
    ] {
        let config = testing::config(settings);
        let [one, five] = [1, 5].map(|workers| {
            let resources =
                Resources { workers, ..Resources::find(&config, Communicator::SOLO).unwrap() };
            let Learner { mut algorithm, mut actor } =
                Learner::initialized(&config, &resources).unwrap();
            testing::train(&config, &mut *algorithm, &mut actor);
            actor.network.read(Buffer::Weights)
        });
        assert!(one == five);
    }
}
