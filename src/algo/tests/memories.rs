//! The replay memory and the density network of the bonus.

use serde_json::{Value, json};

use super::probes::Probe;
use super::scripted::assert_equals_numpys;
use crate::algo::Actor;
use crate::algo::parts::cts::{Cts, Size};
use crate::algo::parts::replay::{Replay, ReplayIndex};
use crate::algo::parts::rollout::Rollout;
use crate::phases::Stopwatch;
use crate::random::{Purpose, stream};
use crate::testing;
use paac_env::{Outcome, Shape};
use paac_nn::Arrays;
use paac_nn::Pass;
use paac_testing::fuzz;
use paac_testing::noise;

/// On episodes of four steps with no reward.
fn actor(mut settings: Value) -> Actor {
    settings["env"] = "Pong-ram".into();
    let rule = |state, _| (Outcome { game_over: state == 3, ..Outcome::default() }, state + 1);
    testing::actor_on(&testing::config(settings), |_| Probe::new(1, rule))
}

fn play(actor: &mut Actor) -> Rollout {
    actor.play(0, Pass::Inference, actor.sampler(), &mut Stopwatch::start()).unwrap()
}

/// A memory of ten steps of two environments, after some rollouts of three steps.
fn small_replay(rollouts: usize) -> Replay {
    let mut actor = actor(json!({"environments": 2, "t_max": 3}));
    let mut replay = Replay::new(20, &actor.envs);
    (0..rollouts).for_each(|_| replay.add(&play(&mut actor), actor.envs.frames()));
    replay
}

#[test]
fn only_transitions_whose_steps_are_all_held_are_drawn() {
    let random = &mut stream(1, Purpose::Replay, 0);
    let mut planes = |rollouts, least| {
        let drawn = small_replay(rollouts).draw(400, 3, least, random)?;
        let planes = drawn.iter().map(|index| index.plane);
        Some((planes.clone().min()?, planes.max()?))
    };
    assert_eq!(planes(1, 0), None);
    assert_eq!([planes(2, 12), planes(2, 13)], [Some((0, 2)), None]);
    assert_eq!(planes(5, 20), Some((5, 11)));
}

#[test]
fn no_transition_or_return_joins_episodes_that_were_interrupted() {
    let (mut replay, mut actor) = (small_replay(1), actor(json!({"environments": 2, "t_max": 5})));
    replay.interrupt();
    replay.add(&play(&mut actor), actor.envs.frames());
    // Planes 0 to 2 are from before, plane 3 is the gap, and planes 4 to 8 are from after.
    let drawn = replay.draw(400, 2, 0, &mut stream(1, Purpose::Replay, 0)).unwrap();
    let planes = std::collections::BTreeSet::from_iter(drawn.iter().map(|index| index.plane));
    assert_eq!(Vec::from_iter(planes), [0, 4, 5, 6]);
    assert_eq!(
        [1, 5].map(|plane| replay.monte_carlo_return(ReplayIndex { environment: 0, plane })),
        [None, Some(0.0)]
    );
}

#[test]
fn replayed_stacks_are_those_that_were_played_under_each_kind_of_padding() {
    for preprocessing in ["gymnasium", "sb3"] {
        let config = testing::config(json!({
            "env": "Breakout", "arch": "nips", "environments": 2, "t_max": 150, "auto_fire": true,
            "frame_limit": 400, "preprocessing": preprocessing, "device": "cpu",
        }));
        let mut actor = testing::learner(&config).actor;
        let (rollout, mut replay) = (play(&mut actor), Replay::new(300, &actor.envs));
        replay.add(&rollout, actor.envs.frames());
        let terminals = rollout.discounts.iter().filter(|&&discount| discount == 0.0).count();
        let episodes = rollout.experience.episodes.len();
        assert!(terminals > episodes && episodes > 0, "some lives are lost within episodes");

        let rows = Vec::from_iter(
            (3..149).flat_map(|plane| [0, 1].map(|environment| ReplayIndex { environment, plane })),
        );
        let played = actor.envs.frames().gather(&rollout.stacks[3 * 2 * 4..149 * 2 * 4]);
        assert!(replay.frames().gather(&replay.batch(&rows, 1).stacks) == played);
    }
}

#[test]
fn fuzzed_replay_memories_are_refused_or_recalled() {
    let folder = tempfile::tempdir().unwrap();
    let (mut replay, random) = (small_replay(3), &mut stream(1, Purpose::Replay, 0));
    let (saved, mut accepted) = (replay.save(), 0);
    let tail = lz4_flex::decompress(saved.bytes("replay.tail").unwrap(), 1000).unwrap();
    fuzz::damage(&[tail], 2000, |tail| {
        for tail in [tail, &lz4_flex::compress(tail)] {
            let mut damaged = Arrays::default();
            damaged.add_bytes("replay.tail", tail.into());
            damaged.append(saved.clone());
            if replay.restore(&damaged, folder.path()).is_ok()
                && let Some(places) = replay.draw(4, 2, 0, random)
            {
                assert!(replay.batch(&places, 2).actions.iter().all(|&action| action < 2));
                accepted += 1;
            }
        }
    });
    assert!(accepted > 0);
}

#[test]
fn pseudo_count_bonuses_equal_numpys_on_any_number_of_workers() {
    let level = |x: u32| if x.is_multiple_of(16) { (x / 16 % 8) as u8 } else { 0 };
    let frames: Vec<_> = noise(5, 1200).map(level).collect();
    for workers in [1, 2].map(testing::workers) {
        let mut cts = Cts::new(Shape { width: 30, ..Shape::RAM }, 0.05);
        let size = Size { height: 5, width: 6 };
        let bonuses = frames.chunks(7 * 30).flat_map(|some| cts.learn(some, size, &workers));
        assert_equals_numpys("cts", &[bonuses.collect()]);
    }
}

#[test]
fn the_bonus_joins_the_rewards_and_fades_with_the_root_of_the_visits() {
    let mut actor = actor(json!({"bonus": "cts", "environments": 1, "t_max": 1600}));
    let rollout = play(&mut actor);
    assert!(rollout.experience.episodes.iter().all(|game| game.score == 0.0));
    let ratio = rollout.rewards[399] / rollout.rewards[1599];
    assert!((1.9..2.1).contains(&ratio), "{ratio}");
}

#[test]
fn fuzzed_density_models_are_refused_or_learn_on() {
    let (mut cts, workers) =
        (Cts::new(Shape { width: 2, ..Shape::RAM }, 0.05), testing::workers(1));
    let size = Size { height: 1, width: 2 };
    cts.learn(&[1, 2, 3, 4], size, &workers);
    fuzz::damage(&[cts.save().bytes("bonus.cts").unwrap().to_vec()], 2000, |bytes| {
        let mut damaged = Arrays::default();
        damaged.add_bytes("bonus.cts", bytes.into());
        if cts.restore(&damaged).is_ok() {
            assert_eq!(cts.learn(&[1, 2, 7, 7], size, &workers).len(), 2);
        }
    });
}
