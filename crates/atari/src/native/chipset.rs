//! All the console's chips, run a frame at a time.

use bytemuck::Zeroable;

use super::board::{Chip, LATEST_CYCLE, Motherboard, NO_VSYNC, Setup, SystemBus};
use super::controls::Controls;
use super::cpu::Cpu;
use super::jit::Compiled;
use super::mt19937::Mt19937;
use super::riot::Timer;
use super::tia::{CYCLES_A_LINE, Tia};

/// ale-py's `system_random_seed`.
const SEED: u32 = 4_753_849;
const PROBING_FRAMES: usize = 60;
/// After this many instructions, a step ends even if its frame does not.
const MOST_INSTRUCTIONS: u32 = 25_000;
const LONGEST_IDLE_LOOP: u32 = 8;

#[derive(Clone)]
pub struct Chipset {
    pub board: Motherboard,
    pub tia: Tia,
    pub rng: Mt19937,
}

impl Chipset {
    /// Makes the chipset as Stella hands it to ALE, after a second's run to detect the television
    /// standard.
    pub fn new(setup: &Setup) -> Self {
        let probing = Setup { properties: setup.properties.while_probing(), ..setup.clone() };
        let mut rng = Mt19937::new(SEED);
        let board = Motherboard {
            ram: rng.bytes(),
            timer: Timer::after_reset(rng.draw()),
            controls: Controls::new(setup.controller, setup.properties.boots_as_expert),
            ..Motherboard::zeroed()
        };
        let mut chipset = Self { board, tia: Tia::new(&probing.properties), rng };
        chipset.reset(&probing);
        (0..PROBING_FRAMES).for_each(|_| chipset.run_frame(&probing, None));
        chipset.tia = Tia::new(&setup.properties);
        chipset.reset(setup);
        chipset
    }

    /// Resets the chips. The RAM keeps its contents.
    pub fn reset(&mut self, setup: &Setup) {
        let board = &mut self.board;
        (board.cycle, board.frame_start, board.last_tia_access) = (0, 0, 0);
        (board.vsync_done, board.in_frame) = (NO_VSYNC, 0);
        board.timer = Timer::after_reset(self.rng.draw());
        if setup.cartridge.has_ram() {
            board.extra_ram = self.rng.bytes();
        }
        board.windows = setup.cartridge.windows_at_reset();
        board.controls.reset();
        self.tia.reset();
        board.cpu = Cpu::reset(&mut SystemBus::new(board, &mut self.tia, setup));
    }

    /// Runs `compiled` code where there is any, and interprets the rest.
    pub fn run_frame(&mut self, setup: &Setup, compiled: Option<&Compiled>) {
        if self.board.in_frame == 0 {
            self.begin_frame(setup);
        }
        self.board.controls.time_paddles(setup.controller, self.board.frame_start);
        let mut instructions = 0;
        while self.board.in_frame != 0 && instructions < MOST_INSTRUCTIONS {
            // Code in the RAM, where one game keeps its kernel, is never compiled.
            if let Some(compiled) = compiled.filter(|_| Chip::at(self.board.cpu.pc) != Chip::Ram) {
                instructions += compiled.run(&mut self.board, &mut self.tia.write_log);
                if self.board.cycle >= setup.properties.overtime() && instructions % 256 == 0 {
                    instructions += self.skip_idling(setup, MOST_INSTRUCTIONS - instructions);
                    continue;
                }
            }
            self.interpret(setup);
            instructions += 1;
        }
        if self.board.in_frame == 0 {
            self.tia.end_frame(self.board.last_tia_access);
        } else {
            self.tia.show_as_far_as(self.board.last_tia_access);
        }
        self.board.cycle = self.board.cycle.min(LATEST_CYCLE);
        self.board.last_tia_access = self.board.last_tia_access.min(LATEST_CYCLE);
    }

    /// Runs one instruction, and tells whether it wrote anything or depended on the clock.
    fn interpret(&mut self, setup: &Setup) -> bool {
        let mut cpu = self.board.cpu;
        let mut bus = SystemBus::new(&mut self.board, &mut self.tia, setup);
        cpu.step(&mut bus);
        bus.board.cpu = cpu;
        bus.timed
    }

    /// Runs up to `most` instructions, and counts them. If the first few are a loop that nothing in
    /// this frame can end, as when a game waits for Reset to be let go, it skips the rest.
    fn skip_idling(&mut self, setup: &Setup, most: u32) -> u32 {
        let before = self.board;
        for length in 1..=LONGEST_IDLE_LOOP.min(most) {
            if self.interpret(setup) {
                return length;
            }
            if (self.board.cpu, self.board.windows) == (before.cpu, before.windows) {
                let turns = most / length;
                self.board.cycle = before.cycle + turns * (self.board.cycle - before.cycle);
                return turns * length;
            }
        }
        LONGEST_IDLE_LOOP.min(most)
    }

    /// Rewinds the clock by whole lines.
    fn begin_frame(&mut self, setup: &Setup) {
        let board = &mut self.board;
        let lines = board.cycle / CYCLES_A_LINE;
        let rewind = lines * CYCLES_A_LINE;
        // The write log's time differs from the clock once a frame runs far too long.
        let in_log =
            u32::from(setup.properties.log_time(board.cycle)) / CYCLES_A_LINE * CYCLES_A_LINE;
        self.tia.begin_frame(in_log, setup.properties.pal && lines % 2 == 1);
        board.cycle -= rewind;
        (board.frame_start, board.last_tia_access, board.in_frame) = (board.cycle, 0, 1);
        if board.vsync_done != NO_VSYNC {
            board.vsync_done = board.vsync_done.saturating_sub(rewind);
        }
        board.timer.expiry = board.timer.expiry.wrapping_sub(rewind);
        board.controls.rewind(rewind);
    }
}
