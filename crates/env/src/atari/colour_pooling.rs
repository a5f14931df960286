//! Stable-Baselines3's pooling, which takes the maximum of two screens in colour and then turns it
//! grey.

use std::array;
use std::sync::OnceLock;

use paac_atari::{PixelFormat, Rows, SCREEN_WIDTH, TvStandard, prefetch};

/// The pooled grey level of each pair of colour numbers. A game uses only a few of its cache lines.
type PairTable = [[u8; 256]; 256];

pub struct ColourPooler {
    /// A console without colour numbers has no table, and its pixels are computed one by one.
    table: Option<&'static PairTable>,
    pooled: Vec<[u8; SCREEN_WIDTH]>,
}

impl ColourPooler {
    pub fn new(screen_height: usize, standard: Option<TvStandard>) -> Self {
        Self { table: standard.map(pair_table), pooled: vec![[0; SCREEN_WIDTH]; screen_height] }
    }

    /// Gives the format of the screens that [`Self::pool`] takes.
    pub fn format(&self) -> PixelFormat {
        if self.table.is_some() { PixelFormat::ColourNumber } else { PixelFormat::Rgb }
    }

    /// Gives the pooled screen, in grey. Only the `changed` rows may differ from the last call's.
    pub fn pool(&mut self, screens: [&[u8]; 2], changed: Rows) -> &[u8] {
        let (height, length) = (self.pooled.len(), self.format().row_bytes());
        let rows = || changed.iter().take_while(|&row| row < height);
        rows().for_each(|row| prefetch(&self.pooled[row]));
        for row in rows() {
            let [earlier, later] = screens.map(|screen| &screen[row * length..][..length]);
            let pooled = self.pooled[row].iter_mut();
            if let Some(table) = self.table {
                for ((grey, &a), &b) in pooled.zip(earlier).zip(later) {
                    *grey = table[usize::from(a)][usize::from(b)];
                }
            } else {
                for ((grey, &a), &b) in pooled.zip(earlier.as_chunks().0).zip(later.as_chunks().0) {
                    *grey = pooled_grey(a, b);
                }
            }
        }
        self.pooled.as_flattened()
    }
}

fn pair_table(standard: TvStandard) -> &'static PairTable {
    static TABLES: [OnceLock<Box<PairTable>>; 2] = [const { OnceLock::new() }; 2];
    let colour = |number: usize| standard.colour(number as u8);
    let row = |a| array::from_fn(|b| pooled_grey(colour(a), colour(b)));
    TABLES[standard as usize].get_or_init(|| Box::new(array::from_fn(row)))
}

/// Pools two pixels and turns the result grey, with OpenCV's 15-bit weights.
pub fn pooled_grey(a: [u8; 3], b: [u8; 3]) -> u8 {
    let [red, green, blue] = [0, 1, 2].map(|channel| u32::from(a[channel].max(b[channel])));
    ((9798 * red + 19_235 * green + 3735 * blue + (1 << 14)) >> 15) as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_of_colour_numbers_pools_as_its_colours_do() {
        let height = 256;
        for standard in [TvStandard::Ntsc, TvStandard::Pal] {
            for first_column in [0, 256 - SCREEN_WIDTH] {
                let pixels = || 0..height * SCREEN_WIDTH;
                let numbers = [
                    Vec::from_iter(pixels().map(|at| (at / SCREEN_WIDTH) as u8)),
                    Vec::from_iter(pixels().map(|at| (first_column + at % SCREEN_WIDTH) as u8)),
                ];
                let colours = numbers.each_ref().map(|screen| {
                    Vec::from_iter(screen.iter().flat_map(|&number| standard.colour(number)))
                });
                let [mut quick, mut plain] =
                    [Some(standard), None].map(|it| ColourPooler::new(height, it));
                let expected = plain.pool([&colours[0], &colours[1]], Rows::ALL);
                assert!(quick.pool([&numbers[0], &numbers[1]], Rows::ALL) == expected);
            }
        }
    }
}
