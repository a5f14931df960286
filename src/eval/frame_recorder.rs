//! A console that keeps every frame of its first episode, in colour.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use paac_atari::{Action, Console, RAM_BYTES, SCREEN_WIDTH};

pub const FRAMES_PER_SECOND: u32 = 60;

/// Rows of [`SCREEN_WIDTH`] pixels, each red, green and blue.
pub type RgbFrame = Vec<[u8; 3]>;

#[derive(Clone, Default)]
pub struct FrameRecorder(Arc<Mutex<Recording>>);

#[derive(Default)]
struct Recording {
    phase: Phase,
    screens: Vec<RgbFrame>,
}

#[derive(Default, PartialEq)]
enum Phase {
    /// During the resets and no-ops, only the last frame is kept.
    #[default]
    Starting,
    Playing,
    /// A vector environment starts the next episode by itself, and that one is not recorded.
    Over,
}

struct RecordedConsole {
    console: Box<dyn Console>,
    recorder: FrameRecorder,
}

impl FrameRecorder {
    pub fn wrap(&self, console: Box<dyn Console>) -> Box<dyn Console> {
        Box::new(RecordedConsole { console, recorder: self.clone() })
    }

    /// The frames since the last call. The first call marks the start of the episode.
    pub fn take(&self) -> Vec<RgbFrame> {
        let mut recording = self.recording();
        if recording.phase == Phase::Starting {
            recording.phase = Phase::Playing;
        }
        mem::take(&mut recording.screens)
    }

    fn recording(&self) -> MutexGuard<'_, Recording> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn capture(&self, console: &dyn Console) {
        let mut recording = self.recording();
        match recording.phase {
            Phase::Starting => recording.screens.clear(),
            Phase::Playing => {}
            Phase::Over => return,
        }
        let mut screen = vec![[0; 3]; console.screen_height() * SCREEN_WIDTH];
        console.read_colours(&mut screen);
        recording.screens.push(screen);
    }
}

impl Console for RecordedConsole {
    fn reset(&mut self) {
        self.reset_with(&mut || 0);
    }

    fn reset_with(&mut self, random: &mut dyn FnMut() -> u32) {
        self.console.reset_with(random);
        let mut recording = self.recorder.recording();
        if recording.phase == Phase::Playing {
            recording.phase = Phase::Over;
        }
        drop(recording);
        self.recorder.capture(&*self.console);
    }

    fn step(&mut self, action: Action, _draw: bool) -> i32 {
        let reward = self.console.step(action, true);
        self.recorder.capture(&*self.console);
        reward
    }

    fn actions(&self) -> &[Action] {
        self.console.actions()
    }

    fn full_actions(&self) -> Vec<Action> {
        self.console.full_actions()
    }

    fn screen_height(&self) -> usize {
        self.console.screen_height()
    }

    fn read_screen(&self, grey: &mut [u8]) {
        self.console.read_screen(grey);
    }

    fn read_colours(&self, rgb: &mut [[u8; 3]]) {
        self.console.read_colours(rgb);
    }

    fn ram(&self) -> [u8; RAM_BYTES] {
        self.console.ram()
    }

    fn cartridge_ram(&self) -> [u8; RAM_BYTES] {
        self.console.cartridge_ram()
    }

    fn lives(&self) -> i32 {
        self.console.lives()
    }

    fn game_over(&self) -> bool {
        self.console.game_over()
    }

    fn save(&self) -> Vec<u8> {
        self.console.save()
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        self.console.restore(saved)
    }
}
