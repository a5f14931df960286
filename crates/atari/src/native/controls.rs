//! The joystick, the paddles and the console's switches, as the chips' pins see them.

use bytemuck::{Pod, Zeroable};

use super::games::{Controller, Input};

const UP: u8 = 1;
const DOWN: u8 = 2;
const LEFT: u8 = 4;
const RIGHT: u8 = 8;
const DIRECTIONS: [u8; 8] =
    [UP, RIGHT, LEFT, DOWN, UP | RIGHT, UP | LEFT, DOWN | RIGHT, DOWN | LEFT];

/// At rest, colour is on, both difficulties are on B, and neither Reset nor Select is held.
const SWITCHES_AT_REST: u8 = 0x3F;

// A paddle's position is its resistance, in ohms.
const LEAST_OHMS: u32 = 27_450;
const OHMS_A_FRAME: u32 = 23_000;

const ALWAYS: u32 = 0;
const NEVER: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Controls {
    /// The cycle after which each of the TIA's input pins reads high. The last two do not exist.
    pub high_after: [u32; 8],
    /// SWCHA, SWACNT, SWCHB and SWBCNT.
    pub ports: [u8; 4],
    /// The two paddles' resistances, which are zero until ALE first sets them.
    ohms: [u32; 2],
    /// When the paddles' capacitors began to charge, unless they are `grounded`.
    released_at: u32,
    pub grounded: u32,
}

impl Controls {
    pub fn new(controller: Controller, expert: bool) -> Self {
        let mut controls = Self::zeroed();
        controls.hold(Input::Action(0), controller);
        controls.set_difficulty(if expert { 0b11 } else { 0 });
        controls
    }

    pub fn reset(&mut self) {
        (self.ports[1], self.released_at, self.grounded) = (0, 0, 0);
    }

    pub fn centre_paddles(&mut self, controller: Controller) {
        self.ohms = [(LEAST_OHMS + controller.most_ohms()) / 2; 2];
    }

    /// Puts the switches of these two bits on A, until the next [`Self::hold`].
    pub fn set_difficulty(&mut self, switches: u32) {
        self.ports[2] |= (switches as u8) << 6;
    }

    /// Holds `input` for a frame, which turns a paddle by one notch.
    pub fn hold(&mut self, input: Input, controller: Controller) {
        let (direction, fire) = match input {
            Input::Action(code @ 2..18) => (DIRECTIONS[usize::from(code - 2) % 8], code >= 10),
            _ => (0, input == Input::Action(1)),
        };
        let switch = u8::from(input == Input::Reset) | u8::from(input == Input::Select) << 1;
        let (closed, trigger) = match controller {
            Controller::LeftJoystick => (direction << 4, Some(4)),
            Controller::RightJoystick => (direction, Some(5)),
            Controller::FirstPaddle { .. } => (self.turn(0, controller, direction, fire), None),
            Controller::SecondPaddle => (self.turn(1, controller, direction, fire), None),
        };
        (self.ports[0], self.ports[2]) = (!closed, SWITCHES_AT_REST & !switch);
        self.high_after[4..].copy_from_slice(&[ALWAYS, ALWAYS, NEVER, NEVER]);
        if let Some(pin) = trigger.filter(|_| fire) {
            self.high_after[pin] = NEVER;
        }
    }

    /// Gives the bit of SWCHA that the paddle's button closes, if any.
    fn turn(&mut self, paddle: usize, controller: Controller, direction: u8, fire: bool) -> u8 {
        let ohms = &mut self.ohms[paddle];
        match direction & (LEFT | RIGHT) {
            LEFT => *ohms = ohms.saturating_add(OHMS_A_FRAME).min(controller.most_ohms()),
            RIGHT => *ohms = ohms.saturating_sub(OHMS_A_FRAME).max(LEAST_OHMS),
            _ => {}
        }
        u8::from(fire) << (7 - paddle)
    }

    /// Whether the paddles' capacitors are grounded, which is bit 7 of VBLANK.
    pub fn paddles_grounded(&self) -> bool {
        self.grounded != 0
    }

    /// Grounds or releases the paddles' capacitors. [`Self::time_paddles`] must be called next.
    pub fn toggle_paddle_ground(&mut self, now: u32) {
        (self.grounded, self.released_at) = ((!self.paddles_grounded()).into(), now);
    }

    /// Shifts the stored times when the clock is rewound.
    pub fn rewind(&mut self, cycles: u32) {
        self.released_at = self.released_at.wrapping_sub(cycles);
    }

    /// Works out when the paddles' pins go high, in a frame that began at cycle `frame_start`.
    pub fn time_paddles(&mut self, controller: Controller, frame_start: u32) {
        let charged_at = |ohms: u32| {
            let seconds = 1.6 * f64::from(ohms) * 0.01e-6;
            let time = self.released_at.wrapping_add((seconds * 1.19e6) as u32);
            match ohms {
                0 => ALWAYS,
                _ if self.paddles_grounded() => NEVER,
                // To Stella, a time before the frame's start lies far ahead.
                _ => time.wrapping_sub(frame_start).saturating_add(frame_start),
            }
        };
        let (left, right) = match controller {
            Controller::LeftJoystick | Controller::RightJoystick => ([NEVER; 2], [NEVER; 2]),
            Controller::FirstPaddle { .. } => (self.ohms.map(charged_at), [NEVER; 2]),
            Controller::SecondPaddle => (self.ohms.map(charged_at), [ALWAYS; 2]),
        };
        self.high_after[..4].copy_from_slice([left, right].as_flattened());
    }
}
