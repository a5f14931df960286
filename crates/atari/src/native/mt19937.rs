//! The MT19937 generator, from which Stella draws the state that the hardware leaves undefined, and
//! ALE its sticky actions.

use bytemuck::{Pod, Zeroable};

const WORDS: usize = 624;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Mt19937 {
    words: [u32; WORDS],
    next: u32,
}

impl Mt19937 {
    pub fn new(seed: u32) -> Self {
        let mut words = [seed; WORDS];
        for index in 1..WORDS {
            let mixed = words[index - 1] ^ words[index - 1] >> 30;
            words[index] = mixed.wrapping_mul(1_812_433_253).wrapping_add(index as u32);
        }
        Self { words, next: 0 }
    }

    pub fn draw(&mut self) -> u32 {
        let at = self.next as usize % WORDS;
        let ahead = |distance: usize| self.words[(at + distance) % WORDS];
        let joined = ahead(0) & 0x8000_0000 | ahead(1) & 0x7FFF_FFFF;
        let mut word = ahead(397) ^ joined >> 1 ^ ((joined & 1) * 0x9908_B0DF);
        (self.words[at], self.next) = (word, at as u32 + 1);
        word ^= word >> 11;
        word ^= word << 7 & 0x9D2C_5680;
        word ^= word << 15 & 0xEFC6_0000;
        word ^ word >> 18
    }

    pub fn bytes<const COUNT: usize>(&mut self) -> [u8; COUNT] {
        std::array::from_fn(|_| self.draw() as u8)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_ten_thousandth_number_is_the_one_in_the_cpp_standard() {
        let mut mt19937 = super::Mt19937::new(5489);
        assert_eq!((0..10_000).map(|_| mt19937.draw()).last(), Some(4_123_659_995));
    }
}
