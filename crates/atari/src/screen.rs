//! A copy of a console's screen that can be brought up to date row by row.

use std::ops::BitOrAssign;

use super::SCREEN_WIDTH;

/// A version that no console gives a row.
const UNKNOWN: u64 = u64::MAX;

/// A set of rows of the screen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rows([u64; 4]);

impl Rows {
    pub const ALL: Self = Self([u64::MAX; 4]);

    pub fn insert(&mut self, row: usize) {
        self.0[row / 64] |= 1 << (row % 64);
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        self.0.into_iter().enumerate().flat_map(|(index, word)| {
            let rest = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            rest.take_while(|&word| word != 0)
                .map(move |it| 64 * index + it.trailing_zeros() as usize)
        })
    }

    /// Gives a bit for the row `first` and for each of the seven after it.
    pub fn eight_from(&self, first: usize) -> u8 {
        let word = |index: usize| u128::from(self.0.get(index).copied().unwrap_or(0));
        ((word(first / 64 + 1) << 64 | word(first / 64)) >> (first % 64)) as u8
    }
}

impl BitOrAssign for Rows {
    fn bitor_assign(&mut self, other: Self) {
        self.0 = std::array::from_fn(|word| self.0[word] | other.0[word]);
    }
}

/// What a screen holds for each pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PixelFormat {
    Grey,
    /// Only a console that has a [`super::Console::tv_standard`] gives these.
    ColourNumber,
    Rgb,
}

impl PixelFormat {
    pub fn row_bytes(self) -> usize {
        SCREEN_WIDTH * if self == Self::Rgb { 3 } else { 1 }
    }
}

/// A screen that [`super::Console::refresh`] keeps up to date. Row versions are a console's own, so
/// a screen must be used with one console only.
#[derive(Clone)]
pub struct Screen {
    pub(crate) format: PixelFormat,
    pub(crate) bytes: Vec<u8>,
    /// The console's version number for each row. Version zero is a black row.
    pub(crate) versions: Vec<u64>,
}

impl Screen {
    pub fn black(format: PixelFormat, height: usize) -> Self {
        Self { format, bytes: vec![0; height * format.row_bytes()], versions: vec![0; height] }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Overwrites the screen with as many of these bytes as fit.
    pub fn overwrite(&mut self, bytes: &[u8]) {
        self.bytes.iter_mut().zip(bytes).for_each(|(byte, new)| *byte = *new);
        self.versions.fill(UNKNOWN);
    }
}
