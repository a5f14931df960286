//! A batch that is saved and restored goes on as the original does, on the real consoles.

use serde_json::{Value, json};
use tch::Tensor;

use super::{Atari, Batch};
use crate::emulator::{Emulator, Game, Rom};
use crate::team::Team;
use crate::testing::{self, noise};
use crate::{fuzz, tensors::Tensors};

const EMULATORS: [Emulator; 2] = [Emulator::Native, Emulator::Ale];

fn batch(emulator: Emulator, settings: Value) -> Batch {
    let experiment = testing::config(settings).experiment;
    let rom = Rom::find(experiment.env.game().unwrap(), None).unwrap();
    let console = emulator.power_on(&rom).unwrap();
    testing::batch([Atari::new(console, experiment.rules().unwrap())], 0)
}

/// All that a learner sees in `steps` steps.
fn play(batch: &mut Batch, steps: usize) -> Vec<(String, Tensor)> {
    let actions = batch.action_names().len();
    let step = |draw: u32| {
        batch.step([Some(draw as usize % actions)].into_iter());
        let transition = batch.transitions().next().unwrap();
        let facts = format!("{:?}", (transition.outcome, transition.finished));
        (facts, batch.frames().gather(batch.stacks()))
    };
    noise(steps as u32, steps).map(step).collect()
}

#[test]
fn every_game_goes_on_exactly_through_its_next_start() {
    let pairs = Game::all().iter().flat_map(|game| EMULATORS.map(|emulator| (emulator, game)));
    for (emulator, game) in
        pairs.filter(|&(emulator, game)| Emulator::choose(Some(emulator), game).is_ok())
    {
        let settings = json!({"env": format!("{}-v0", game.title()), "frame_limit": 150});
        let [mut original, mut restored] = [(); 2].map(|()| batch(emulator, settings.clone()));
        play(&mut original, 70);
        restored.restore(&original.save(Team::SOLO), Team::SOLO).unwrap();
        assert!(
            play(&mut original, 50) == play(&mut restored, 50),
            "{} on {emulator:?}",
            game.name
        );
    }
}

#[test]
fn a_last_step_of_one_frame_is_pooled_with_the_screen_from_before_the_save() {
    // Its asteroids and its ship are drawn on alternate frames.
    let settings = json!({"env": "Asteroids", "frame_limit": 101, "max_starting_point": 0});
    for emulator in EMULATORS {
        let [mut original, mut restored] = [(); 2].map(|()| batch(emulator, settings.clone()));
        play(&mut original, 25);
        restored.restore(&original.save(Team::SOLO), Team::SOLO).unwrap();
        let [ours, theirs] = [original, restored].map(|mut batch| {
            play(&mut batch, 1);
            batch.frames().gather(batch.transitions().next().unwrap().last_stack.as_ref().unwrap())
        });
        assert!(ours == theirs, "{emulator:?}");
    }
}

#[test]
fn steps_of_one_frame_go_on_exactly_under_every_preprocessing() {
    for preprocessing in ["gymnasium", "pool-across-steps", "sb3"] {
        let settings = json!({"env": "Asteroids", "frame_skip": 1, "preprocessing": preprocessing});
        let [mut original, mut restored] =
            [(); 2].map(|()| batch(Emulator::Native, settings.clone()));
        play(&mut original, 25);
        restored.restore(&original.save(Team::SOLO), Team::SOLO).unwrap();
        assert!(play(&mut original, 3) == play(&mut restored, 3), "{preprocessing}");
    }
}

#[test]
fn fuzzed_saved_games_are_refused_or_play_on() {
    let games =
        |emulator| ["Breakout", "ElevatorAction"].map(|env| batch(emulator, json!({"env": env})));
    EMULATORS.map(games).into_iter().for_each(restore_damaged_states);
}

fn restore_damaged_states(mut batches: [Batch; 2]) {
    let saved = batches.each_mut().map(|batch| batch.save(Team::SOLO));
    let states = saved.each_ref().map(|saved| saved.bytes("environments.state").unwrap());
    fuzz::damage(&states, 300, |state| {
        for (batch, saved) in batches.iter_mut().zip(&saved) {
            let frames = saved.get("environments.frames").unwrap().shallow_clone();
            let damaged = Tensors(vec![
                ("environments.state".into(), Tensor::from_slice(state)),
                ("environments.frames".into(), frames),
            ]);
            if batch.restore(&damaged, Team::SOLO).is_ok() {
                play(batch, 3);
            }
        }
    });
}
