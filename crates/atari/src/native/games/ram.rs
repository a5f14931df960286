//! Fields of the console's RAM, and conditions on them.

/// A cartridge's RAM at `0x00..=0x7F`, and the console's at `0x80..=0xFF`, where the 6507 has it.
#[derive(Clone, Copy)]
pub struct Ram<'a>(pub [&'a [u8; 128]; 2]);

impl Ram<'_> {
    pub fn at(self, address: u8) -> i32 {
        self.0[usize::from(address / 128)][usize::from(address % 128)].into()
    }

    pub fn signed(self, address: u8) -> i32 {
        (self.at(address) as i8).into()
    }

    /// Reads two decimal digits, one from each nibble. A nibble above nine counts at face value.
    pub fn bcd(self, address: u8) -> i32 {
        let byte = self.at(address);
        10 * (byte >> 4) + (byte & 0xF)
    }
}

/// Adjacent bits of one byte, read as a number.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    address: u8,
    mask: u8,
}

pub const fn bits(address: u8, mask: u8) -> Field {
    Field { address, mask }
}

pub const fn byte(address: u8) -> Field {
    bits(address, 0xFF)
}

pub const fn low(address: u8) -> Field {
    bits(address, 0x0F)
}

pub const fn high(address: u8) -> Field {
    bits(address, 0xF0)
}

impl Field {
    pub fn read(self, ram: Ram) -> i32 {
        (ram.at(self.address) & i32::from(self.mask)) >> self.mask.trailing_zeros()
    }

    pub const fn is(self, value: i32) -> Test {
        Test::Is(self, value)
    }

    pub const fn is_not(self, value: i32) -> Test {
        Test::IsNot(self, value)
    }

    pub const fn above(self, value: i32) -> Test {
        Test::Above(self, value)
    }
}

/// A condition on RAM.
#[derive(Clone, Copy, Debug)]
pub enum Test {
    Never,
    Is(Field, i32),
    IsNot(Field, i32),
    Above(Field, i32),
    All(&'static [Test]),
    Any(&'static [Test]),
    When(fn(Ram) -> bool),
}

impl Test {
    pub fn holds(&self, ram: Ram) -> bool {
        match *self {
            Test::Never => false,
            Test::Is(field, value) => field.read(ram) == value,
            Test::IsNot(field, value) => field.read(ram) != value,
            Test::Above(field, value) => field.read(ram) > value,
            Test::All(tests) => tests.iter().all(|test| test.holds(ram)),
            Test::Any(tests) => tests.iter().any(|test| test.holds(ram)),
            Test::When(holds) => holds(ram),
        }
    }
}
