//! The Atari rules, on a scripted console and on real games.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tch::Tensor;

use super::*;
use paac_atari::{self, Game, RAM_BYTES};
use crate::env::batch::{Batch, FinishedGame, Transition};
use paac_testing::random_stream;
use crate::testing;

/// Scores 2 a frame. Its screen is flat, at 50 times the game's number plus the frame's.
#[derive(Clone)]
struct ScriptedConsole {
    /// Of each game, in frames. The last one repeats.
    lengths: Vec<usize>,
    lives_at: fn(usize) -> i32,
    /// The action of every frame of every game.
    played: Arc<Mutex<Vec<Vec<Action>>>>,
    drawn: Option<u8>,
    /// The frames whose colours were read.
    coloured: Arc<Mutex<Vec<usize>>>,
}

impl ScriptedConsole {
    fn new(lengths: &[usize]) -> Self {
        Self {
            lengths: lengths.into(),
            lives_at: |_| 0,
            played: Arc::default(),
            drawn: None,
            coloured: Arc::default(),
        }
    }

    fn game_and_frame(&self) -> (usize, usize) {
        let played = self.played.lock().unwrap();
        (played.len(), played.last().unwrap().len())
    }

    fn shade(&self) -> u8 {
        let (game, frame) = self.game_and_frame();
        (50 * game + frame) as u8
    }

    fn games(&self) -> Vec<Vec<Action>> {
        self.played.lock().unwrap().clone()
    }

    fn under(&self, rules: AtariRules) -> Batch {
        testing::batch([AtariEnv::new(Box::new(self.clone()), rules)], 0)
    }
}

impl Console for ScriptedConsole {
    fn actions(&self) -> &[Action] {
        &[Action::NOOP, Action::FIRE]
    }

    fn screen_height(&self) -> usize {
        210
    }

    fn reset(&mut self) {
        self.played.lock().unwrap().push(Vec::new());
        self.drawn = Some(self.shade());
    }

    fn step(&mut self, action: Action, draw: bool) -> i32 {
        let playing = !self.game_over();
        if playing {
            self.played.lock().unwrap().last_mut().unwrap().push(action);
        }
        self.drawn = draw.then(|| self.shade());
        2 * i32::from(playing)
    }

    fn read_screen(&self, grey: &mut [u8]) {
        grey.fill(self.drawn.expect("only a drawn frame is read"));
    }

    fn read_colours(&self, _: &mut [[u8; 3]]) {
        self.coloured.lock().unwrap().push(self.game_and_frame().1);
    }

    fn ram(&self) -> [u8; RAM_BYTES] {
        [self.shade(); RAM_BYTES]
    }

    fn lives(&self) -> i32 {
        (self.lives_at)(self.game_and_frame().1)
    }

    fn game_over(&self) -> bool {
        let (game, frame) = self.game_and_frame();
        frame >= self.lengths[game.min(self.lengths.len()) - 1]
    }

    fn save(&self) -> Vec<u8> {
        unreachable!("the real consoles test saving")
    }

    fn restore(&mut self, _: &[u8]) -> Result<()> {
        unreachable!("the real consoles test saving")
    }
}

/// Four frames a step and nothing else.
fn bare() -> AtariRules {
    testing::config(json!({"env": "Pong", "max_starting_point": 0})).experiment.rules().unwrap()
}

fn step(batch: &mut Batch, action: usize) -> Transition {
    batch.step([Some(action)].into_iter());
    batch.transitions().next().unwrap().clone()
}

/// The first pixel of each frame.
fn shades(batch: &Batch, stack: &[i64]) -> Vec<u8> {
    batch.frames().gather(stack).flatten(2, 3).select(2, 0).reshape(-1).try_into().unwrap()
}

#[test]
fn the_step_after_game_over_belongs_to_the_new_game() {
    let console = ScriptedConsole::new(&[10]);
    let mut batch = console.under(bare());
    assert_eq!(shades(&batch, batch.stacks()), [50; 4]);
    step(&mut batch, 0);
    step(&mut batch, 0);
    assert_eq!(shades(&batch, batch.stacks()), [50, 50, 54, 58]);

    let last = step(&mut batch, 0);
    assert_eq!(
        last.finished,
        Some(FinishedGame { score: 20.0, clipped_score: 3.0, steps: 3, cut_short: false })
    );
    assert_eq!(shades(&batch, batch.stacks()), [100; 4]);

    assert_eq!(step(&mut batch, 1).outcome, Outcome { reward: 8.0, ..Outcome::default() });
    assert_eq!(console.games()[1], [Action::FIRE; 4]);
    assert_eq!(shades(&batch, batch.stacks()), [100, 100, 100, 104]);
}

#[test]
fn the_frame_limit_ends_a_game_in_mid_step_and_keeps_its_last_observation() {
    let mut batch = ScriptedConsole::new(&[40]).under(AtariRules { frame_limit: 18, ..bare() });
    let last = (0..5).map(|_| step(&mut batch, 0)).last().unwrap();
    assert_eq!(
        last.finished,
        Some(FinishedGame { score: 36.0, clipped_score: 5.0, steps: 5, cut_short: true })
    );
    assert_eq!(shades(&batch, &last.last_stack.unwrap()), [58, 62, 66, 68]);
    assert_eq!(shades(&batch, batch.stacks()), [100; 4]);
}

#[test]
fn game_over_on_the_limits_step_is_game_over() {
    let mut batch = ScriptedConsole::new(&[8]).under(AtariRules { frame_limit: 8, ..bare() });
    step(&mut batch, 0);
    let last = step(&mut batch, 0);
    assert!(last.outcome.game_over && last.outcome.limit_reached);
    assert!(last.last_stack.is_none() && !last.finished.unwrap().cut_short);
}

#[test]
fn lives_that_reach_zero_before_game_over_give_one_reset_and_one_unclipped_score() {
    let console = ScriptedConsole {
        lives_at: |frame| 2 - frame.min(12) as i32 / 6,
        ..ScriptedConsole::new(&[20])
    };
    let mut batch = console.under(bare());
    let steps: Vec<_> = (0..6).map(|_| step(&mut batch, 0)).collect();
    assert_eq!(
        steps.iter().map(|step| step.outcome.life_lost).collect::<Vec<_>>(),
        [false, true, true, false, false, false]
    );
    assert_eq!(
        steps.iter().filter_map(|step| Some(step.finished?.score)).collect::<Vec<_>>(),
        [40.0]
    );
    assert_eq!(console.games().len(), 2);
}

#[test]
fn games_that_report_no_lives_never_lose_one() {
    for game in ["Pong", "Freeway", "Skiing"] {
        let rom = Rom::find(Game::named(game).unwrap(), None).unwrap();
        let mut batch =
            testing::batch([AtariEnv::new(Emulator::Native.power_on(&rom).unwrap(), bare())], 0);
        let ending = (0..5000)
            .map(|_| step(&mut batch, 0).outcome)
            .find(|outcome| outcome.life_lost || outcome.game_over);
        assert!(ending.is_some_and(|outcome| outcome.game_over && !outcome.life_lost), "{game}");
    }
}

#[test]
fn a_game_that_ends_during_its_no_ops_is_reset_again() {
    let console = ScriptedConsole::new(&[5, 40]);
    let batch = console.under(AtariRules { start_delay: StartDelay::Frames(8..=8), ..bare() });
    assert_eq!(console.games(), [vec![Action::NOOP; 5], vec![Action::NOOP; 4]]);
    assert_eq!(shades(&batch, batch.stacks()), [104; 4]);
}

#[test]
fn a_delay_longer_than_every_game_still_lets_one_start() {
    let console = ScriptedConsole::new(&[10]);
    console.under(AtariRules { start_delay: StartDelay::Steps(100..=100), ..bare() });
    assert_eq!(console.games().last().unwrap().len(), 6);
}

#[test]
fn a_game_that_ends_during_an_automatic_fire_is_reset_again() {
    let console = ScriptedConsole {
        lives_at: |frame| i32::from(frame < 8),
        ..ScriptedConsole::new(&[3, 10])
    };
    let mut batch = console.under(AtariRules { auto_fire: true, ..bare() });
    assert_eq!(shades(&batch, batch.stacks()), [104; 4]);

    // This time it ends during the FIRE that follows a lost life.
    assert_eq!(step(&mut batch, 0).finished.unwrap().score, 20.0);
    assert_eq!(
        console.games()[1],
        [&[Action::FIRE; 4][..], &[Action::NOOP; 4], &[Action::FIRE; 2]].concat()
    );
    assert_eq!(shades(&batch, batch.stacks()), [154; 4]);
}

#[test]
fn games_start_after_1_to_30_no_op_frames() {
    let console = ScriptedConsole::new(&[100]);
    let mut atari = AtariEnv::new(
        Box::new(console.clone()),
        testing::config(json!({"env": "Pong-ram"})).experiment.rules().unwrap(),
    );
    let mut random = random_stream(1);
    (0..400).for_each(|_| _ = atari.reset(&mut random, &mut [0; RAM_BYTES]));
    let delays: std::collections::BTreeSet<_> = console.games().iter().map(Vec::len).collect();
    assert_eq!(delays, (1..=30).collect());
}

#[test]
fn v0_steps_last_2_to_4_frames_and_a_quarter_of_new_actions_start_late() {
    let console = ScriptedConsole::new(&[usize::MAX]);
    let mut batch = console.under(
        testing::config(json!({"env": "Pong-ram-v0", "max_starting_point": 0}))
            .experiment
            .rules()
            .unwrap(),
    );
    let (mut lengths, mut late) = ([0; 5], 0);
    for _ in 0..3000 {
        let first_frame = console.game_and_frame().1;
        let held = console.played.lock().unwrap()[0].last().copied().unwrap_or(Action::NOOP);
        step(&mut batch, usize::from(held == Action::NOOP));
        lengths[console.game_and_frame().1 - first_frame] += 1;
        late += usize::from(console.played.lock().unwrap()[0][first_frame] == held);
    }
    assert!(lengths[2..].iter().all(|count| (900..1100).contains(count)), "{lengths:?}");
    assert!((670..830).contains(&late), "{late}");
}

#[test]
fn sb3_on_a_v4_id_pools_the_ends_of_the_last_two_of_four_random_skips() {
    let console = ScriptedConsole::new(&[usize::MAX]);
    let settings = json!({"env": "Pong-v4", "preprocessing": "sb3"});
    let rules = testing::config(settings).experiment.rules().unwrap();
    let mut atari = AtariEnv::new(Box::new(console.clone()), rules);
    let mut random = random_stream(1);
    console.clone().reset();
    let (mut end_before, mut seen) = (0, std::collections::BTreeSet::new());
    for _ in 0..1000 {
        atari.take_step(Action::NOOP, &mut random);
        let pooled = std::mem::take(&mut *console.coloured.lock().unwrap());
        let [earlier, end] = pooled[..] else { panic!("{pooled:?}") };
        assert_eq!(end, console.game_and_frame().1);
        seen.insert((earlier - end_before, end - earlier));
        end_before = end;
    }
    // Three skips of 2 to 4 frames, and then a fourth.
    assert_eq!(seen, (6..=12).flat_map(|three| (2..=4).map(move |last| (three, last))).collect());
}

#[test]
fn a_ram_id_observes_the_ram() {
    let mut batch = ScriptedConsole::new(&[40]).under(AtariRules { observe: Observe::Ram, ..bare() });
    step(&mut batch, 0);
    assert_eq!(
        batch.frames().gather(batch.stacks()),
        Tensor::from_slice(&[54u8; 128]).preprocessor([1, 1, 1, 128])
    );
}

#[test]
fn frames_equal_gymnasiums_to_one_grey_level() {
    let games = ["breakout", "ms_pacman", "carnival", "pooyan", "journey_escape", "air_raid"];
    let single_frames = ["freeway", "asteroids"].map(|game| (game, 1, "-skip-1"));
    for (game, frame_skip, suffix) in
        games.map(|game| (game, 4, "")).into_iter().chain(single_frames)
    {
        let expected = image::open(testing::fixture(&format!("frames/{game}{suffix}.png")))
            .unwrap()
            .into_luma8();
        let settings = json!({"env": game, "frame_skip": frame_skip, "max_starting_point": 0});
        let rules = testing::config(settings).experiment.rules().unwrap();
        let rom = Rom::find(Game::named(game).unwrap(), None).unwrap();
        let (mut atari, mut random) = (
            AtariEnv::power_on_with(emulator::Emulator::Native, &rom, &rules).unwrap(),
            random_stream(1),
        );
        let mut frame = [0; Shape::SCREEN.frame_bytes()];
        atari.reset(&mut random, &mut frame);
        let mut ours = frame.to_vec();
        for step in 1..=100 {
            atari.step(step / 3 % rom.game().actions, &mut random, &mut frame);
            if step % 10 == 0 {
                ours.extend(frame);
            }
        }
        assert_eq!(ours.len(), expected.len());
        let worst = ours.iter().zip(expected.iter()).map(|(a, b)| a.abs_diff(*b)).max();
        assert!(worst <= Some(1), "{game} is off by {worst:?}");
    }
}
