//! The TIA's addresses for writing. Where objects have one each, they follow the order in `cells`.

pub const VSYNC: u8 = 0x00;
pub const VBLANK: u8 = 0x01;
pub const WSYNC: u8 = 0x02;
pub const NUSIZ0: u8 = 0x04;
pub const NUSIZ1: u8 = 0x05;
pub const COLUP0: u8 = 0x06;
pub const COLUBK: u8 = 0x09;
pub const CTRLPF: u8 = 0x0A;
pub const REFP0: u8 = 0x0B;
pub const REFP1: u8 = 0x0C;
pub const PF0: u8 = 0x0D;
pub const PF1: u8 = 0x0E;
pub const PF2: u8 = 0x0F;
pub const RESP0: u8 = 0x10;
pub const RESP1: u8 = 0x11;
pub const RESM0: u8 = 0x12;
pub const RESM1: u8 = 0x13;
pub const RESBL: u8 = 0x14;
pub const GRP0: u8 = 0x1B;
pub const GRP1: u8 = 0x1C;
pub const ENAM0: u8 = 0x1D;
pub const ENAM1: u8 = 0x1E;
pub const ENABL: u8 = 0x1F;
pub const HMP0: u8 = 0x20;
pub const HMM0: u8 = 0x22;
pub const HMBL: u8 = 0x24;
pub const VDELP0: u8 = 0x25;
pub const VDELP1: u8 = 0x26;
pub const VDELBL: u8 = 0x27;
pub const RESMP0: u8 = 0x28;
pub const RESMP1: u8 = 0x29;
pub const HMOVE: u8 = 0x2A;
pub const HMCLR: u8 = 0x2B;
pub const CXCLR: u8 = 0x2C;

/// The bits of each register that matter to the picture. The write log holds no others, so that
/// more bands repeat.
pub static USED_BITS: [u8; 64] = table!(|register| match register as u8 {
    VBLANK | ENAM0..=ENABL | RESMP0..=RESMP1 => 0x02,
    NUSIZ0..=NUSIZ1 | CTRLPF => 0x37,
    COLUP0..=COLUBK => 0xFE,
    REFP0..=REFP1 => 0x08,
    PF0 | HMP0..=HMBL => 0xF0,
    PF1..=PF2 | GRP0..=GRP1 => 0xFF,
    VDELP0..=VDELBL => 0x01,
    _ => 0,
});
