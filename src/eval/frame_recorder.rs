//! A console that keeps every frame of its first episode: the screen in colour, or the action.

use std::mem;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use paac_atari::{Action, Console, RAM_BYTES, Rows, SCREEN_WIDTH, Screen, TvStandard};
use paac_env::{EnvFactory, Pcg64, RgbFrame, Screens, VectorEnv};
use paac_pool::Workers;

use super::HISTORY;

const FRAMES_PER_SECOND: u32 = 60;

#[derive(Clone)]
pub struct FrameRecorder(Arc<Mutex<Recording>>);

#[derive(Default)]
struct Recording {
    phase: Phase,
    keeps_screens: bool,
    screens: Vec<RgbFrame>,
    actions: Vec<Action>,
}

#[derive(Default, PartialEq)]
enum Phase {
    /// During the resets and no-ops, only the last screen is kept.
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
    pub fn of_screens() -> Self {
        Self(Arc::new(Mutex::new(Recording { keeps_screens: true, ..Recording::default() })))
    }

    pub fn of_actions() -> Self {
        Self(Arc::default())
    }

    /// As [`EnvFactory::vector`], and each of `recorders` records one console, if there are consoles.
    pub fn vector(
        factory: &EnvFactory,
        recorders: &[Self],
        streams: Vec<Pcg64>,
        workers: Rc<Workers>,
    ) -> Result<VectorEnv> {
        let mut recorders = recorders.iter().cloned();
        factory.vector_with_consoles(streams, HISTORY, workers, |console| match recorders.next() {
            Some(recorder) => Box::new(RecordedConsole { console, recorder }),
            None => console,
        })
    }

    /// Gives the screens since the last call. The first call marks the start of the episode.
    pub fn take_screens(&self) -> Screens {
        let frames = mem::take(&mut self.begun().screens);
        Screens { frames, width: SCREEN_WIDTH, frames_per_second: FRAMES_PER_SECOND }
    }

    /// Gives the actions that the console executed since the last call, or at first since the reset.
    pub fn take_actions(&self) -> Vec<Action> {
        mem::take(&mut self.begun().actions)
    }

    fn begun(&self) -> MutexGuard<'_, Recording> {
        let mut recording = self.recording();
        if recording.phase == Phase::Starting {
            recording.phase = Phase::Playing;
        }
        recording
    }

    fn recording(&self) -> MutexGuard<'_, Recording> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Recording {
    /// Records a frame that had this `action`, or a reset if there is none.
    fn add(&mut self, console: &dyn Console, action: Option<Action>) {
        match (&self.phase, action) {
            (Phase::Playing, None) | (Phase::Over, _) => self.phase = Phase::Over,
            _ if self.keeps_screens => self.add_screen(console),
            (_, Some(action)) => self.actions.push(action),
            (Phase::Starting, None) => self.actions.clear(),
        }
    }

    fn add_screen(&mut self, console: &dyn Console) {
        if self.phase == Phase::Starting {
            self.screens.clear();
        }
        let mut screen = vec![[0; 3]; console.screen_height() * SCREEN_WIDTH];
        console.read_colours(&mut screen);
        self.screens.push(screen);
    }
}

impl Console for RecordedConsole {
    fn reset(&mut self) {
        self.reset_with(&mut || 0);
    }

    fn reset_with(&mut self, random: &mut dyn FnMut() -> u32) {
        self.console.reset_with(random);
        self.recorder.recording().add(&*self.console, None);
    }

    fn step(&mut self, action: Action, draw: bool) -> i32 {
        let mut recording = self.recorder.recording();
        let reward = self.console.step(action, draw || recording.keeps_screens);
        recording.add(&*self.console, Some(action));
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

    fn tv_standard(&self) -> Option<TvStandard> {
        self.console.tv_standard()
    }

    fn refresh(&self, screen: &mut Screen) -> Rows {
        self.console.refresh(screen)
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
