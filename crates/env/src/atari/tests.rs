//! The Atari rules, on a scripted console and on real games.

use std::sync::{Arc, Mutex};

use paac_atari::{Emulator, RAM_BYTES};
use paac_testing::random_stream;

use super::*;
use crate::testing::{self, NO_DELAY};
use crate::{Episode, Idleness, Transition, VectorEnv};

/// The scripted console pays at every step.
const NEVER_IDLE: Option<Idleness> =
    Some(Idleness { idle_steps: 0, steps_since_reward: 0, is_idle: false });

/// This console scores 2 a frame. Its screen is flat, at 50 times the episode's number plus the
/// frame's.
#[derive(Clone)]
struct ScriptedConsole {
    /// Each episode's length in frames. The last one repeats.
    lengths: Vec<usize>,
    lives_at: fn(usize) -> i32,
    /// The action of every frame of every episode.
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

    fn episode_and_frame(&self) -> (usize, usize) {
        let played = self.played.lock().unwrap();
        (played.len(), played.last().unwrap().len())
    }

    fn shade(&self) -> u8 {
        let (episode, frame) = self.episode_and_frame();
        (50 * episode + frame) as u8
    }

    fn episodes(&self) -> Vec<Vec<Action>> {
        self.played.lock().unwrap().clone()
    }

    fn under(&self, rules: AtariRules) -> VectorEnv {
        testing::vector_env(AtariEnv::new(Box::new(self.clone()), rules))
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
        self.coloured.lock().unwrap().push(self.episode_and_frame().1);
    }

    fn ram(&self) -> [u8; RAM_BYTES] {
        [self.shade(); RAM_BYTES]
    }

    fn lives(&self) -> i32 {
        (self.lives_at)(self.episode_and_frame().1)
    }

    fn game_over(&self) -> bool {
        let (episode, frame) = self.episode_and_frame();
        frame >= self.lengths[episode.min(self.lengths.len()) - 1]
    }

    fn save(&self) -> Vec<u8> {
        unreachable!("the real consoles test saving")
    }

    fn restore(&mut self, _: &[u8]) -> Result<()> {
        unreachable!("the real consoles test saving")
    }
}

/// These rules have four frames a step and nothing else.
fn bare() -> AtariRules {
    AtariRules { start_delay: NO_DELAY, ..testing::rules("Pong") }
}

fn step(envs: &mut VectorEnv, action: usize) -> Transition {
    envs.step([Some(action)].into_iter()).unwrap();
    envs.transitions().next().unwrap().clone()
}

/// Gives the first pixel of each frame.
fn shades(envs: &VectorEnv, stack: &[usize]) -> Vec<u8> {
    stack.iter().map(|&index| envs.frames().frame(index)[0]).collect()
}

#[test]
fn the_step_after_game_over_belongs_to_the_new_episode() {
    let console = ScriptedConsole::new(&[10]);
    let mut envs = console.under(bare());
    assert_eq!(shades(&envs, envs.stacks()), [50; 4]);
    step(&mut envs, 0);
    step(&mut envs, 0);
    assert_eq!(shades(&envs, envs.stacks()), [50, 50, 54, 58]);

    let last = step(&mut envs, 0);
    assert_eq!(
        last.finished,
        Some(Episode {
            score: 20.0,
            clipped_score: 3.0,
            steps: 3,
            cut_short: false,
            idleness: NEVER_IDLE
        })
    );
    assert_eq!(shades(&envs, envs.stacks()), [100; 4]);

    assert_eq!(step(&mut envs, 1).outcome, Outcome { reward: 8.0, ..Outcome::default() });
    assert_eq!(console.episodes()[1], [Action::FIRE; 4]);
    assert_eq!(shades(&envs, envs.stacks()), [100, 100, 100, 104]);
}

#[test]
fn the_frame_limit_ends_an_episode_in_mid_step_and_keeps_its_last_observation() {
    let mut envs = ScriptedConsole::new(&[40]).under(AtariRules { frame_limit: 18, ..bare() });
    let last = (0..5).map(|_| step(&mut envs, 0)).last().unwrap();
    assert_eq!(
        last.finished,
        Some(Episode {
            score: 36.0,
            clipped_score: 5.0,
            steps: 5,
            cut_short: true,
            idleness: NEVER_IDLE
        })
    );
    assert_eq!(shades(&envs, &last.last_stack.unwrap()), [58, 62, 66, 68]);
    assert_eq!(shades(&envs, envs.stacks()), [100; 4]);
}

#[test]
fn game_over_on_the_limits_step_is_game_over() {
    let mut envs = ScriptedConsole::new(&[8]).under(AtariRules { frame_limit: 8, ..bare() });
    step(&mut envs, 0);
    let last = step(&mut envs, 0);
    assert!(last.outcome.game_over && last.outcome.limit_reached);
    assert!(!last.finished.unwrap().cut_short);
}

#[test]
fn lives_that_reach_zero_before_game_over_give_one_reset_and_one_unclipped_score() {
    let console = ScriptedConsole {
        lives_at: |frame| 2 - frame.min(12) as i32 / 6,
        ..ScriptedConsole::new(&[20])
    };
    let mut envs = console.under(bare());
    let steps: Vec<_> = (0..6).map(|_| step(&mut envs, 0)).collect();
    assert_eq!(
        steps.iter().map(|step| step.outcome.life_lost).collect::<Vec<_>>(),
        [false, true, true, false, false, false]
    );
    assert_eq!(
        steps.iter().filter_map(|step| Some(step.finished?.score)).collect::<Vec<_>>(),
        [40.0]
    );
    assert_eq!(console.episodes().len(), 2);
}

#[test]
fn games_that_report_no_lives_never_lose_one() {
    for game in ["Pong", "Freeway", "Skiing"] {
        let rules = AtariRules { start_delay: NO_DELAY, ..testing::rules(game) };
        let mut envs = testing::vector_env(testing::atari(Emulator::Native, rules));
        let ending = (0..5000)
            .map(|_| step(&mut envs, 0).outcome)
            .find(|outcome| outcome.life_lost || outcome.game_over);
        assert!(ending.is_some_and(|outcome| outcome.game_over && !outcome.life_lost), "{game}");
    }
}

#[test]
fn an_episode_that_ends_during_its_no_ops_is_reset_again() {
    let console = ScriptedConsole::new(&[5, 40]);
    let envs = console.under(AtariRules { start_delay: StartDelay::Frames(8..=8), ..bare() });
    assert_eq!(console.episodes(), [vec![Action::NOOP; 5], vec![Action::NOOP; 4]]);
    assert_eq!(shades(&envs, envs.stacks()), [104; 4]);
}

#[test]
fn a_delay_longer_than_every_episode_still_lets_one_start() {
    let console = ScriptedConsole::new(&[10]);
    console.under(AtariRules { start_delay: StartDelay::Steps(100..=100), ..bare() });
    assert_eq!(console.episodes().last().unwrap().len(), 6);
}

#[test]
fn an_episode_that_ends_during_an_automatic_fire_is_reset_again() {
    let console = ScriptedConsole {
        lives_at: |frame| i32::from(frame < 8),
        ..ScriptedConsole::new(&[3, 10])
    };
    let mut envs = console.under(AtariRules { auto_fire: true, ..bare() });
    assert_eq!(shades(&envs, envs.stacks()), [104; 4]);

    // This time it ends during the FIRE that follows a lost life.
    assert_eq!(step(&mut envs, 0).finished.unwrap().score, 20.0);
    assert_eq!(
        console.episodes()[1],
        [&[Action::FIRE; 4][..], &[Action::NOOP; 4], &[Action::FIRE; 2]].concat()
    );
    assert_eq!(shades(&envs, envs.stacks()), [154; 4]);
}

#[test]
fn episodes_start_after_1_to_30_no_op_frames() {
    let console = ScriptedConsole::new(&[100]);
    let mut atari = AtariEnv::new(Box::new(console.clone()), testing::rules("Pong-ram"));
    let mut random = random_stream(1);
    (0..400).for_each(|_| _ = atari.reset(&mut random, &mut [0; RAM_BYTES]));
    let delays: std::collections::BTreeSet<_> = console.episodes().iter().map(Vec::len).collect();
    assert_eq!(delays, (1..=30).collect());
}

#[test]
fn v0_steps_last_2_to_4_frames_and_a_quarter_of_new_actions_start_late() {
    let console = ScriptedConsole::new(&[usize::MAX]);
    let mut envs =
        console.under(AtariRules { start_delay: NO_DELAY, ..testing::rules("Pong-ram-v0") });
    let (mut lengths, mut late) = ([0; 5], 0);
    for _ in 0..3000 {
        let first_frame = console.episode_and_frame().1;
        let held = console.played.lock().unwrap()[0].last().copied().unwrap_or(Action::NOOP);
        step(&mut envs, usize::from(held == Action::NOOP));
        lengths[console.episode_and_frame().1 - first_frame] += 1;
        late += usize::from(console.played.lock().unwrap()[0][first_frame] == held);
    }
    assert!(lengths[2..].iter().all(|count| (900..1100).contains(count)), "{lengths:?}");
    assert!((670..830).contains(&late), "{late}");
}

#[test]
fn sb3_on_a_v4_id_pools_the_ends_of_the_last_two_of_four_random_skips() {
    let console = ScriptedConsole::new(&[usize::MAX]);
    let rules = testing::rules_with("Pong-v4", Preprocessing::Sb3, None);
    let mut atari = AtariEnv::new(Box::new(console.clone()), rules);
    let mut random = random_stream(1);
    console.clone().reset();
    let (mut end_before, mut seen) = (0, std::collections::BTreeSet::new());
    for _ in 0..1000 {
        atari.take_step(Action::NOOP, &mut random);
        let pooled = std::mem::take(&mut *console.coloured.lock().unwrap());
        let [earlier, end] = pooled[..] else { panic!("{pooled:?}") };
        assert_eq!(end, console.episode_and_frame().1);
        seen.insert((earlier - end_before, end - earlier));
        end_before = end;
    }
    // Three skips of 2 to 4 frames, and then a fourth.
    assert_eq!(seen, (6..=12).flat_map(|three| (2..=4).map(move |last| (three, last))).collect());
}

#[test]
fn a_ram_id_observes_the_ram() {
    let mut envs =
        ScriptedConsole::new(&[40]).under(AtariRules { observe: Observe::Ram, ..bare() });
    step(&mut envs, 0);
    assert_eq!(envs.frames().gather(envs.stacks()), [54; RAM_BYTES]);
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
        let rules = testing::rules_with(game, Preprocessing::Gymnasium, Some(frame_skip));
        let rules = AtariRules { start_delay: NO_DELAY, ..rules };
        let (mut atari, mut random) = (testing::atari(Emulator::Native, rules), random_stream(1));
        let mut frame = [0; Shape::SCREEN.frame_bytes()];
        atari.reset(&mut random, &mut frame);
        let mut ours = frame.to_vec();
        for step in 1..=100 {
            atari.step(step / 3 % atari.actions.len(), &mut random, &mut frame);
            if step % 10 == 0 {
                ours.extend(frame);
            }
        }
        assert_eq!(ours.len(), expected.len());
        let worst = ours.iter().zip(expected.iter()).map(|(a, b)| a.abs_diff(*b)).max();
        assert!(worst <= Some(1), "{game} is off by {worst:?}");
    }
}
