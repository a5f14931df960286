//! The Atari 2600 in Rust, equal to ale-py's frame for frame. [`NativeConsole`] is its [`Console`],
//! and docs/emulator.md describes its parts.

mod board;
mod cartridge;
mod chipset;
mod controls;
mod cpu;
mod dpc;
mod games;
#[cfg_attr(not(jit), path = "no_jit.rs")]
mod jit;
mod mt19937;
mod palette;
mod properties;
mod reset_cache;
mod riot;
mod snapshot;
#[cfg(test)]
mod tests;
mod tia;

use std::sync::Arc;

use anyhow::{Context, Result};

use super::prefetch::prefetch;
use super::{Action, Console, Flavor, Game, PixelFormat, RAM_BYTES, ResetCounts, Rows, Screen};
use board::Setup;
use chipset::Chipset;
pub use games::ScoreCounter;
use games::{EpisodeState, GameRules, Input, Ram};
use jit::Compiled;
pub use mt19937::Mt19937;
pub use palette::TvStandard;
use properties::GameProperties;
use reset_cache::{ResetCache, SETTLING_FRAMES};

/// What all the consoles that play one game share.
struct Shared {
    setup: Setup,
    compiled: Option<Compiled>,
    rules: &'static GameRules,
    actions: Vec<Action>,
    checksum: u32,
    resets: ResetCache,
}

/// A console of the native emulator. A clone is another console in the same state.
#[derive(Clone)]
pub struct NativeConsole {
    shared: Arc<Shared>,
    chipset: Chipset,
    episode: EpisodeState,
    mode: u32,
    difficulty: u32,
    reset_counts: ResetCounts,
    /// Whether to leave the compiled code unused, as systems without a compiler must.
    pub(crate) only_interprets: bool,
}

pub fn action_set(name: &str, full: bool) -> Vec<Action> {
    let minimal = GameRules::of(name).expect("every game has rules").actions().iter().copied();
    let ignores_firing = GameProperties::of(name, 0).ignores_firing;
    match full {
        true => Action::all().filter(|action| !(ignores_firing && action.fires())).collect(),
        false => minimal.map(Action).collect(),
    }
}

impl NativeConsole {
    /// Loads a game. `game` chooses the rules and the kind of cartridge, and `rom` may be any
    /// bytes.
    pub fn load(game: &Game, rom: &[u8], flavor: Flavor) -> Result<Self> {
        let name = &game.name;
        let rules = GameRules::of(name)
            .with_context(|| format!("the native emulator has no rules for {name}"))?;
        let setup = Setup::new(name, rom, rules.controller);
        let (chipset, compiled) = (Chipset::new(&setup), Compiled::new(&setup));
        let actions = action_set(name, false);
        let (checksum, resets) = (crc32fast::hash(rom), ResetCache::default());
        let shared = Shared { setup, compiled, rules, actions, checksum, resets };
        let mut console = Self {
            shared: Arc::new(shared),
            chipset,
            episode: EpisodeState::default(),
            mode: game.modes()[0],
            difficulty: 0,
            reset_counts: ResetCounts::default(),
            only_interprets: false,
        };
        // ALE's loading ends with a reset in the default flavor, which leaves its traces in the RAM.
        console.begin_reset();
        console.finish_reset(&mut || 0);
        console.mode = flavor.mode.unwrap_or(console.mode);
        console.difficulty = flavor.difficulty.unwrap_or(0);
        Ok(console)
    }

    fn run_frame(&mut self, input: Input) {
        let Shared { setup, compiled, .. } = &*self.shared;
        self.chipset.board.controls.hold(input, setup.controller);
        self.chipset.board.controls.set_difficulty(self.difficulty);
        self.chipset.run_frame(setup, compiled.as_ref().filter(|_| !self.only_interprets));
    }

    fn begin_reset(&mut self) {
        self.chipset.board.controls.centre_paddles(self.shared.setup.controller);
        self.chipset.reset(&self.shared.setup);
        self.episode = EpisodeState::default();
        (0..SETTLING_FRAMES).for_each(|_| self.run_frame(Input::Action(Action::NOOP.0)));
    }

    fn finish_reset(&mut self, random: &mut dyn FnMut() -> u32) {
        let (rules, mode) = (self.shared.rules, self.mode);
        let run_frame = |input| {
            self.run_frame(input);
            [self.cartridge_ram(), self.ram()]
        };
        (self.episode, self.reset_counts) =
            rules.play_start(mode, SETTLING_FRAMES, random, run_frame);
    }

    fn standard(&self) -> TvStandard {
        if self.shared.setup.properties.pal { TvStandard::Pal } else { TvStandard::Ntsc }
    }

    /// Writes the whole screen.
    fn paint(&self, format: PixelFormat, bytes: &mut [u8]) {
        assert_eq!(bytes.len(), self.screen_height() * format.row_bytes());
        let rows = &self.chipset.tia.buffers[0].rows;
        for (spans, row) in rows.iter().zip(bytes.chunks_exact_mut(format.row_bytes())) {
            self.standard().paint_row(spans, format, row);
        }
    }
}

impl Console for NativeConsole {
    fn actions(&self) -> &[Action] {
        &self.shared.actions
    }

    fn full_actions(&self) -> Vec<Action> {
        action_set(self.shared.rules.name, true)
    }

    fn screen_height(&self) -> usize {
        self.shared.setup.properties.shown.len()
    }

    fn reset(&mut self) {
        self.reset_with(&mut || 0);
    }

    fn reset_with(&mut self, random: &mut dyn FnMut() -> u32) {
        self.begin_reset();
        if self.shared.rules.starts_at_random() {
            return self.finish_reset(random);
        }
        self.shared.clone().resets.finish_reset(self, |console| console.finish_reset(random));
    }

    fn reset_counts(&self) -> ResetCounts {
        self.reset_counts
    }

    // Pixels are made only when they are read, so `draw` would save nothing.
    fn step(&mut self, action: Action, _draw: bool) -> i32 {
        if self.episode.over() {
            return 0;
        }
        let ignored = self.shared.setup.properties.ignores_firing && action.fires();
        self.run_frame(Input::Action(if ignored { Action::NOOP.0 } else { action.0 }));
        let board = &self.chipset.board;
        self.episode.update(self.shared.rules, Ram([&board.extra_ram, &board.ram]))
    }

    fn read_screen(&self, grey: &mut [u8]) {
        self.paint(PixelFormat::Grey, grey);
    }

    fn read_colours(&self, rgb: &mut [[u8; 3]]) {
        self.paint(PixelFormat::Rgb, rgb.as_flattened_mut());
    }

    fn read_colour_numbers(&self, numbers: &mut [u8]) -> Result<()> {
        self.paint(PixelFormat::ColourNumber, numbers);
        Ok(())
    }

    fn tv_standard(&self) -> Option<TvStandard> {
        Some(self.standard())
    }

    fn refresh(&self, screen: &mut Screen) -> Rows {
        assert_eq!(screen.versions.len(), self.screen_height());
        let (buffer, length) = (&self.chipset.tia.buffers[0], screen.format.row_bytes());
        let mut changed = Rows::default();
        prefetch(&screen.versions[..]);
        for (row, (held, &current)) in screen.versions.iter_mut().zip(&buffer.versions).enumerate()
        {
            if *held != current {
                *held = current;
                changed.insert(row);
                prefetch(&screen.bytes[row * length..][..length]);
            }
        }
        for row in changed.iter() {
            let bytes = &mut screen.bytes[row * length..][..length];
            self.standard().paint_row(&buffer.rows[row], screen.format, bytes);
        }
        changed
    }

    fn ram(&self) -> [u8; RAM_BYTES] {
        self.chipset.board.ram
    }

    fn cartridge_ram(&self) -> [u8; RAM_BYTES] {
        self.chipset.board.extra_ram
    }

    fn set_ram(&mut self, ram: &[u8; RAM_BYTES]) -> Result<()> {
        self.chipset.board.ram = *ram;
        Ok(())
    }

    fn lives(&self) -> i32 {
        self.episode.lives()
    }

    fn game_over(&self) -> bool {
        self.episode.over()
    }

    fn save(&self) -> Vec<u8> {
        snapshot::save(self)
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        snapshot::restore(self, saved)
    }
}
