//! A vector environment that is saved and restored goes on as the original does, on real consoles.

use paac_atari::{Emulator, Game};
use paac_testing::{fuzz, noise};

use super::{SavedSlot, VectorEnv};
use crate::testing::{self, NO_DELAY, rules, rules_with};
use crate::{AtariRules, Preprocessing};

fn vector_env(emulator: Emulator, rules: AtariRules) -> VectorEnv {
    testing::vector_env(testing::atari(emulator, rules))
}

/// Gives one that has played `steps` steps, and a new one that was restored from it.
fn original_and_restored(emulator: Emulator, rules: AtariRules, steps: usize) -> [VectorEnv; 2] {
    let [mut original, mut restored] = [(); 2].map(|()| vector_env(emulator, rules.clone()));
    play(&mut original, steps);
    let saved = original.save().unwrap();
    let slots: Vec<SavedSlot> =
        postcard::from_bytes(&postcard::to_stdvec(&saved.slots).unwrap()).unwrap();
    restored.restore(&slots, &saved.stacks).unwrap();
    [original, restored]
}

/// Gives all that an agent sees in `steps` steps.
fn play(envs: &mut VectorEnv, steps: usize) -> Vec<(String, Vec<u8>)> {
    let actions = envs.action_space().outputs();
    let step = |draw: u32| {
        envs.step([Some(draw as usize % actions)].into_iter()).unwrap();
        let transition = envs.transitions().next().unwrap();
        let facts = format!("{:?}", (transition.outcome, transition.finished));
        (facts, envs.frames().gather(envs.stacks()))
    };
    noise(steps as u32, steps).map(step).collect()
}

#[test]
fn every_game_goes_on_exactly_through_its_next_reset() {
    for &emulator in Emulator::AVAILABLE {
        for game in Game::all().iter().filter(|game| Emulator::choose(Some(emulator), game).is_ok())
        {
            let rules = AtariRules { frame_limit: 150, ..rules(&format!("{}-v0", game.title())) };
            let [mut original, mut restored] = original_and_restored(emulator, rules, 70);
            let is_same = play(&mut original, 50) == play(&mut restored, 50);
            assert!(is_same, "{} on {emulator}", game.name);
        }
    }
}

#[test]
fn a_last_step_of_one_frame_is_pooled_with_the_screen_from_before_the_save() {
    // This game draws its asteroids and its ship on alternate frames.
    let rules = AtariRules { frame_limit: 101, start_delay: NO_DELAY, ..rules("Asteroids") };
    for &emulator in Emulator::AVAILABLE {
        let [ours, theirs] = original_and_restored(emulator, rules.clone(), 25).map(|mut envs| {
            play(&mut envs, 1);
            envs.frames().gather(envs.transitions().next().unwrap().last_stack.as_ref().unwrap())
        });
        assert!(ours == theirs, "{emulator}");
    }
}

#[test]
fn steps_of_one_frame_go_on_exactly_under_every_preprocessing() {
    use Preprocessing::*;
    for preprocessing in [Gymnasium, PoolAcrossSteps, Sb3] {
        let rules = rules_with("Asteroids", preprocessing, Some(1));
        let [mut original, mut restored] = original_and_restored(Emulator::Native, rules, 25);
        assert!(play(&mut original, 3) == play(&mut restored, 3), "{preprocessing:?}");
    }
}

#[test]
fn a_stall_is_counted_across_a_save() {
    // Breakout never serves without FIRE. The limit is 100 steps, of which 50 make a stall.
    let rules = AtariRules { frame_limit: 400, start_delay: NO_DELAY, ..rules("Breakout") };
    let [mut original, mut restored] =
        [(); 2].map(|()| vector_env(Emulator::Native, rules.clone()));
    let wait = |envs: &mut VectorEnv, steps| {
        (0..steps).for_each(|_| envs.step([Some(0)].into_iter()).unwrap());
        envs.transitions().next().unwrap().finished
    };
    assert_eq!(wait(&mut original, 70), None);
    let saved = original.save().unwrap();
    restored.restore(&saved.slots, &saved.stacks).unwrap();
    let episode = wait(&mut restored, 30).unwrap();
    assert_eq!((episode.stalled(), episode.idleness.unwrap().idle_steps), (true, 100));
}

#[test]
fn fuzzed_saved_episodes_are_refused_or_play_on() {
    for &emulator in Emulator::AVAILABLE {
        let mut games = ["Breakout", "ElevatorAction"].map(|id| vector_env(emulator, rules(id)));
        let saved = games.each_mut().map(|envs| envs.save().unwrap());
        let states = saved.each_ref().map(|saved| postcard::to_stdvec(&saved.slots).unwrap());
        fuzz::damage(&states, 300, |state| {
            let Ok(slots) = postcard::from_bytes::<Vec<SavedSlot>>(state) else { return };
            for (envs, saved) in games.iter_mut().zip(&saved) {
                if envs.restore(&slots, &saved.stacks).is_ok() {
                    play(envs, 3);
                }
            }
        });
    }
}
