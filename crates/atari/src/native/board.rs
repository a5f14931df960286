//! The motherboard: the state outside the TIA, and which chip answers at which address.

use bytemuck::{Pod, Zeroable};

use super::cartridge::{Cartridge, EXTRA_RAM, Scheme, Windows};
use super::controls::Controls;
use super::cpu::{Bus, Cpu};
use super::dpc::Dpc;
use super::games::Controller;
use super::properties::GameProperties;
use super::riot::Timer;
use super::tia::registers::{VBLANK, VSYNC, WSYNC};
use super::tia::{CYCLES_A_LINE, Tia, Write};

/// The clock of a frame that never ends stops here, after a quarter of an hour.
pub const LATEST_CYCLE: u32 = 1 << 30;
pub const NO_VSYNC: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Motherboard {
    pub ram: [u8; 128],
    pub cpu: Cpu,
    /// The cycles since the start of the line on which the frame began.
    pub cycle: u32,
    pub frame_start: u32,
    /// The cycle of the last access to the TIA. Stella draws no further than this.
    pub last_tia_access: u32,
    /// From this cycle on, switching VSYNC off ends the frame.
    pub vsync_done: u32,
    /// This is 1 from the start of a frame to its end, and otherwise 0.
    pub in_frame: u32,
    pub timer: Timer,
    pub windows: Windows,
    pub controls: Controls,
    pub extra_ram: [u8; EXTRA_RAM],
}

impl Motherboard {
    /// Whether emulation could have reached this state. Only what later emulation relies on is
    /// checked.
    pub fn is_possible(&self) -> bool {
        let Cpu { carry, overflow, decimal, no_interrupts, .. } = self.cpu;
        carry | overflow | decimal | no_interrupts <= 1
            && [self.last_tia_access, self.cycle, LATEST_CYCLE].is_sorted()
    }
}

/// The cartridge and settings, which never change while a game runs.
#[derive(Clone)]
pub struct Setup {
    pub cartridge: Cartridge,
    pub properties: GameProperties,
    pub controller: Controller,
}

impl Setup {
    pub fn new(name: &str, rom: &[u8], controller: Controller) -> Self {
        let properties = GameProperties::of(name, rom.len());
        Self { cartridge: Cartridge::new(rom, properties.scheme), properties, controller }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Chip {
    Cartridge,
    Tia,
    Ram,
    Riot,
}

impl Chip {
    pub fn at(address: u16) -> Self {
        match address & 0x1280 {
            0x1000.. => Self::Cartridge,
            0x0080 => Self::Ram,
            0x0280 => Self::Riot,
            _ => Self::Tia,
        }
    }
}

/// The bus through which the processor reaches the other chips during one instruction.
pub struct SystemBus<'a> {
    pub board: &'a mut Motherboard,
    tia: &'a mut Tia,
    setup: &'a Setup,
    /// The last byte read, which shows in the bits that the TIA does not drive.
    last_read: u8,
    /// Whether the last access was a write. WSYNC can stop the processor only while it reads.
    just_wrote: bool,
    /// Whether the processor has written anything, or read anything that depends on the clock.
    pub timed: bool,
}

impl<'a> SystemBus<'a> {
    pub fn new(board: &'a mut Motherboard, tia: &'a mut Tia, setup: &'a Setup) -> Self {
        Self { board, tia, setup, last_read: 0, just_wrote: false, timed: false }
    }

    #[inline(always)]
    fn read_cartridge(&mut self, address: u16) -> u8 {
        let cartridge = &self.setup.cartridge;
        cartridge.touch(address, &mut self.board.windows);
        if cartridge.scheme == Scheme::Dpc {
            self.timed = true;
            if let Some(byte) = Dpc::within(&mut self.board.extra_ram).read(address, &cartridge.rom)
            {
                return byte;
            }
        }
        match cartridge.ram_ports()[1].contains(&(address & 0xFFF)) {
            true => self.board.extra_ram[usize::from(address) % EXTRA_RAM],
            false => cartridge.rom[self.board.windows.offset(address)],
        }
    }

    fn read_timer(&mut self, address: u16) -> u8 {
        self.timed = true;
        let Motherboard { timer, cycle, .. } = self.board;
        if address & 1 == 0 { timer.count(*cycle) } else { timer.flag(*cycle) }
    }

    fn read_tia(&mut self, register: u16) -> u8 {
        self.timed = true;
        let now = self.board.cycle;
        self.board.last_tia_access = now;
        let driven = match register.checked_sub(8) {
            None => self.tia.collision_register(register, now),
            Some(pin) => u8::from(now > self.board.controls.high_after[usize::from(pin)]) << 7,
        };
        driven | self.last_read & 0x3F
    }

    fn write_tia(&mut self, register: u8, value: u8) {
        let board = &mut *self.board;
        let (now, overtime) = (board.cycle, self.setup.properties.overtime());
        board.last_tia_access = now;
        if now >= overtime {
            board.in_frame = 0;
        }
        match register {
            WSYNC if self.just_wrote => return,
            WSYNC => return board.cycle = now.next_multiple_of(CYCLES_A_LINE),
            VSYNC if value & 2 != 0 => board.vsync_done = now + CYCLES_A_LINE,
            VSYNC if now >= board.vsync_done => (board.vsync_done, board.in_frame) = (NO_VSYNC, 0),
            VBLANK if (value & 0x80 != 0) != board.controls.paddles_grounded() => {
                board.controls.toggle_paddle_ground(now);
                board.controls.time_paddles(self.setup.controller, board.frame_start);
            }
            _ => {}
        }
        self.tia.write_log.push(Write::new(self.setup.properties.log_time(now), register, value));
    }
}

impl Bus for SystemBus<'_> {
    #[inline(always)]
    fn read(&mut self, address: u16) -> u8 {
        self.last_read = match Chip::at(address) {
            Chip::Cartridge => self.read_cartridge(address),
            Chip::Tia => self.read_tia(address % 16),
            Chip::Ram => self.board.ram[usize::from(address % 128)],
            Chip::Riot if address & 4 == 0 => self.board.controls.ports[usize::from(address % 4)],
            Chip::Riot => self.read_timer(address),
        };
        self.just_wrote = false;
        self.last_read
    }

    #[inline(always)]
    fn write(&mut self, address: u16, value: u8) {
        match Chip::at(address) {
            Chip::Cartridge => {
                self.setup.cartridge.touch(address, &mut self.board.windows);
                if self.setup.cartridge.ram_ports()[0].contains(&(address & 0xFFF)) {
                    self.board.extra_ram[usize::from(address) % EXTRA_RAM] = value;
                } else if self.setup.cartridge.scheme == Scheme::Dpc {
                    Dpc::within(&mut self.board.extra_ram).write(address, value);
                }
            }
            Chip::Tia => self.write_tia(address as u8 % 64, value),
            Chip::Ram => self.board.ram[usize::from(address % 128)] = value,
            Chip::Riot if address & 0x14 == 0x14 => {
                self.board.timer = Timer::new(value, address, self.board.cycle);
            }
            Chip::Riot if address % 8 == 1 => self.board.controls.ports[1] = value,
            Chip::Riot => {}
        }
        (self.just_wrote, self.timed) = (true, true);
    }

    fn spend(&mut self, cycles: u32) {
        self.board.cycle += cycles;
    }
}
