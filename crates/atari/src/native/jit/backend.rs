//! The steps that a back end emits for its processor.
//!
//! Besides the 6507's registers, the code keeps the *clock*, the *origin* (see [`Emitter::unit`])
//! and an *address*, which shares its register with [`Register::Operand`]. An `offset` is in the
//! motherboard, unless it is said to be in the ROM. *Now* is the clock plus the site's pending time.
//!
//! [`Emitter::unit`]: super::emitter::Emitter::unit

use dynasmrt::DynamicLabel as Label;

use crate::native::cpu::opcodes::Op;

pub const RAM: i32 = field!(ram);
/// The offset at which address 0 would lie, since the RAM starts at address 128.
pub const ZERO_PAGE: i32 = RAM - 128;

/// A register that holds a byte, with zeros above it.
#[derive(Clone, Copy)]
pub enum Register {
    A,
    X,
    Y,
    /// The operand, and before that its address.
    Operand,
    /// A value on its way within one instruction.
    Scratch,
}

#[derive(Clone, Copy)]
pub enum Flag {
    Carry,
    Zero,
    Negative,
    Overflow,
    Decimal,
}

/// The ways in and out, the clock and the jumps.
pub trait Control {
    /// Starts the function that `Compiled::run` calls. The address is then the program counter.
    fn enter(&mut self);
    /// Ends that function, at the label `leave`. The address becomes the program counter.
    fn leave(&mut self);
    fn add_to_clock(&mut self, time: i32);
    fn set_origin(&mut self, origin: i32);
    fn set_address(&mut self, address: i32);
    fn address_from_origin(&mut self, distance: i32);
    fn jump(&mut self, to: Label);
    fn jump_to_leave(&mut self);
    /// Jumps to the code for the address, or leaves if there is none. No time may be pending.
    fn jump_to_address(&mut self);
    fn jump_in_overtime(&mut self, to: Label);
    fn jump_on_flag(&mut self, flag: Flag, is_set: bool, to: Label);
}

/// The work on registers and flags.
pub trait Arithmetic {
    fn set(&mut self, register: Register, value: u8);
    /// Sets the zero and negative flags by the register.
    fn note(&mut self, register: Register);
    /// Emits AND, ORA, EOR, LAX, ADC, SBC or BIT, and nothing for other operations. It keeps
    /// `Operand` and `Scratch`.
    fn combine(&mut self, op: Op);
    /// Compares the register with `Operand`. It keeps that and `Scratch`.
    fn compare(&mut self, register: Register);
    /// Emits a shift, a rotation, INC or DEC. It keeps `Scratch`.
    fn change(&mut self, op: Op, register: Register);
    /// Emits TAX or one of its five kin.
    fn transfer(&mut self, op: Op);
    fn set_carry(&mut self, is_set: bool);
    fn set_stored_flag(&mut self, offset: i32, is_set: bool);
    fn status_to_scratch(&mut self);
    /// Emits PLP, for a stack that is in the RAM.
    fn pull_status(&mut self);
}

/// Addresses, and the accesses to RAM and ROM.
pub trait Memory {
    fn address_from_index(&mut self, index: Register, base: i32);
    fn address_in_zero_page(&mut self, index: Register, base: i32);
    /// Also sets bit 8 of `Scratch` if the index crosses a page.
    fn address_absolute(&mut self, index: Register, base: i32);
    /// Takes the address of `(base,X)`, or jumps if the pointer is not in the RAM.
    fn address_indirect_x(&mut self, base: i32, otherwise: Label);
    /// Adds Y to the pointer at `offset`, and sets bit 8 of `Scratch` if that crosses a page.
    fn address_indirect_y(&mut self, offset: i32);
    fn read_address(&mut self, offset: i32);
    /// Adds a cycle to the clock if bit 8 of `Scratch` is set.
    fn charge_page_crossing(&mut self);

    fn jump_unless_below(&mut self, index: Register, limit: i32, to: Label);
    fn jump_unless_tia(&mut self, to: Label);
    fn jump_unless_ram(&mut self, to: Label);
    /// Jumps unless the address is in the cartridge's RAM, which is read from `port` on.
    fn jump_unless_extra_ram(&mut self, port: i32, to: Label);
    /// Jumps unless the address is in `Cartridge::plain`.
    fn jump_unless_rom(&mut self, to: Label);

    fn read_board(&mut self, into: Register, offset: i32);
    fn write_board(&mut self, offset: i32, from: Register);
    fn read_board_indexed(&mut self, into: Register, index: Register, offset: i32);
    fn write_board_indexed(&mut self, index: Register, offset: i32, from: Register);
    /// Reads at the address, from the 128 bytes of RAM that start at `offset`.
    fn read_ram(&mut self, into: Register, offset: i32);
    fn write_ram(&mut self, from: Register);
    /// Reads the RAM into `Operand`, and writes that back after `change`, which keeps `Scratch`.
    fn modify_ram(&mut self, change: impl FnOnce(&mut Self));
    fn read_rom_indexed(&mut self, into: Register, index: Register, rom_offset: i32);
    /// Reads right after [`Self::jump_unless_rom`], if the plain ROM starts at `rom_offset`.
    fn read_plain_rom(&mut self, into: Register, rom_offset: i32);
    /// Reads the ROM at the address, as `Windows::offset` maps it.
    fn read_through_window(&mut self, into: Register);

    fn jump_unless_stack_within(&mut self, least: i32, most: i32, to: Label);
    /// Writes at the stack pointer, or jumps if that is not in the RAM.
    fn write_stack(&mut self, from: Register, otherwise: Label);
    /// Reads the byte that a pull would give into A.
    fn peek_stack(&mut self);
    fn address_from_stack_pointer(&mut self);
    /// Takes the number of the TIA's pin that a pull would read as the address, or jumps.
    fn pin_above_stack_pointer(&mut self, otherwise: Label);
    /// Lowers the stack pointer, which wraps around.
    fn lower_stack_pointer(&mut self);
    /// Raises the stack pointer, which must be below 255.
    fn raise_stack_pointer(&mut self);
    fn push_address(&mut self, past_origin: i32);
    fn peek_return_address(&mut self);
    /// Drops the peeked address from the stack, and adds one to it.
    fn pull_return_address(&mut self);
}

/// The accesses to the TIA and the timer, which depend on the clock.
pub trait Chips {
    /// Appends a write to the TIA's write log. Only the `used_bits` of the value are kept.
    fn record(&mut self, register: u8, used_bits: u8, from: Register);
    /// Appends a write to the address, or jumps if that is VSYNC, VBLANK or WSYNC. `from` is not
    /// `Operand`.
    fn record_at_address(&mut self, from: Register, otherwise: Label);
    /// Reads the input pin whose number is the address. The low bits are `undriven`.
    fn read_pin(&mut self, into: Register, undriven: u8);
    /// Moves the clock, with all its pending time, to the end of the line.
    fn wait_for_line_end(&mut self);
    fn jump_if_paddle_ground_changes(&mut self, vblank: Register, to: Label);

    fn set_timer(&mut self, shift: u32, count: Register);
    /// Finds the timer's count and its *wait*, the cycles that remain, for the steps below. Jumps
    /// if it has run out.
    fn find_count(&mut self, run_out: Label);
    /// Jumps if the count is zero, and else cuts the wait to the cycles for which it will not be.
    fn wait_while_count_is_not_zero(&mut self, otherwise: Label);
    fn jump_if_count_is_negative(&mut self, to: Label);
    /// Moves the clock by the whole turns of a loop that fit in the wait, with `timer`'s constants.
    fn skip_turns(&mut self);
    /// Gives what INTIM reads, or with `flag` TIMINT.
    fn take_count(&mut self, flag: bool, into: Register);
}
