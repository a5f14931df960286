//! A console that keeps every frame of its first game, in colour.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use crate::emulator::{Action, Console, RAM_BYTES, SCREEN_WIDTH};

pub const FRAMES_PER_SECOND: u32 = 60;

/// Rows of [`SCREEN_WIDTH`] pixels, each red, green and blue.
pub type Picture = Vec<[u8; 3]>;

#[derive(Clone, Default)]
pub struct Camera(Arc<Mutex<Reel>>);

#[derive(Default)]
struct Reel {
    phase: Phase,
    pictures: Vec<Picture>,
}

#[derive(Default, PartialEq)]
enum Phase {
    /// Resets and no-ops, of which only the last frame is kept.
    #[default]
    Starting,
    Playing,
    /// A batch starts the next game by itself.
    Over,
}

struct Filmed {
    console: Box<dyn Console>,
    camera: Camera,
}

impl Camera {
    pub fn film(&self, console: Box<dyn Console>) -> Box<dyn Console> {
        Box::new(Filmed { console, camera: self.clone() })
    }

    /// The frames since the last call. The first call marks the start of the game.
    pub fn take(&self) -> Vec<Picture> {
        let mut reel = self.reel();
        if reel.phase == Phase::Starting {
            reel.phase = Phase::Playing;
        }
        mem::take(&mut reel.pictures)
    }

    fn reel(&self) -> MutexGuard<'_, Reel> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn shoot(&self, console: &dyn Console) {
        let mut reel = self.reel();
        match reel.phase {
            Phase::Starting => reel.pictures.clear(),
            Phase::Playing => {}
            Phase::Over => return,
        }
        let mut picture = vec![[0; 3]; console.screen_height() * SCREEN_WIDTH];
        console.read_colours(&mut picture);
        reel.pictures.push(picture);
    }
}

impl Console for Filmed {
    fn reset(&mut self) {
        self.console.reset();
        let mut reel = self.camera.reel();
        if reel.phase == Phase::Playing {
            reel.phase = Phase::Over;
        }
        drop(reel);
        self.camera.shoot(&*self.console);
    }

    fn step(&mut self, action: Action, _draw: bool) -> i32 {
        let reward = self.console.step(action, true);
        self.camera.shoot(&*self.console);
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
