//! Atari preprocessing: a console's last two screens are max-pooled and resized to one frame. Only
//! the rows that changed are computed again.

use std::mem;

use super::resize::Resizer;
use crate::Shape;
use paac_atari::{Console, Rows, SCREEN_WIDTH, Screen};

pub struct Preprocessor {
    screens: [Screen; 2],
    /// These replace `screens` if the screens are pooled before they turn grey.
    colours: Option<[Vec<[u8; 3]>; 2]>,
    /// The rows of either screen that changed since `frame` was made.
    changed: Rows,
    frame: Vec<u8>,
    resizer: Resizer,
}

impl Preprocessor {
    pub fn new(screen_height: usize) -> Self {
        Self {
            screens: [(); 2].map(|()| Screen::black(screen_height)),
            colours: None,
            changed: Rows::default(),
            frame: vec![0; Shape::SCREEN.frame_bytes()],
            resizer: Resizer::new(screen_height),
        }
    }

    pub fn in_colour(screen_height: usize) -> Self {
        let black = vec![[0; 3]; screen_height * SCREEN_WIDTH];
        Self { colours: Some([black.clone(), black]), ..Self::new(screen_height) }
    }

    /// Takes the console's screen in place of the older of the two.
    pub fn capture(&mut self, console: &dyn Console) {
        if let Some(colours) = &mut self.colours {
            colours.swap(0, 1);
            return console.read_colours(&mut colours[1]);
        }
        self.screens.swap(0, 1);
        self.changed |= console.refresh(&mut self.screens[1]);
    }

    pub fn write(&mut self, frame: &mut [u8]) {
        if let Some([earlier, later]) = &self.colours {
            let grey: Vec<_> = earlier.iter().zip(later).map(pooled_grey).collect();
            return self.resizer.pool_and_resize_rows([&grey, &grey], Rows::ALL, frame);
        }
        let screens = self.screens.each_ref().map(Screen::grey);
        self.resizer.pool_and_resize_rows(screens, mem::take(&mut self.changed), &mut self.frame);
        frame.copy_from_slice(&self.frame);
    }

    pub fn latest_screen(&self) -> &[u8] {
        self.screens[1].grey()
    }

    pub fn restore_latest_screen(&mut self, grey: &[u8]) {
        self.screens[1].overwrite(grey);
        self.changed = Rows::ALL;
    }
}

/// Pools two pixels and turns the result grey, with OpenCV's 15-bit weights.
fn pooled_grey((a, b): (&[u8; 3], &[u8; 3])) -> u8 {
    let [red, green, blue] = [0, 1, 2].map(|channel| u32::from(a[channel].max(b[channel])));
    ((9798 * red + 19_235 * green + 3735 * blue + (1 << 14)) >> 15) as u8
}

#[cfg(test)]
mod tests {
    use super::*;
    use paac_atari::{Emulator, Game, Rom};
    use paac_testing::noise;

    #[test]
    fn every_game_looks_the_same_as_with_every_frame_drawn_and_resized_whole() {
        for game in Game::all() {
            let consoles = Emulator::Native.load(&Rom::find(game, None).unwrap()).unwrap();
            let [mut quick, mut plain] = [(); 2].map(|()| consoles.power_on().unwrap());
            let height = plain.screen_height();
            let (mut preprocessor, resizer) = (Preprocessor::new(height), Resizer::new(height));
            let mut screens = [(); 2].map(|()| vec![0; height * SCREEN_WIDTH]);
            let [mut frame, mut expected] = [[0; Shape::SCREEN.frame_bytes()]; 2];
            for (step, draw) in noise(1, 400).enumerate() {
                if step % 300 == 0 || plain.game_over() {
                    quick.reset();
                    plain.reset();
                }
                let action = plain.actions()[draw as usize % game.actions];
                for frames_left in (0..=draw >> 30).rev() {
                    quick.step(action, frames_left < 2);
                    if frames_left < 2 {
                        preprocessor.capture(&*quick);
                    }
                    plain.step(action, true);
                    screens.swap(0, 1);
                    plain.read_screen(&mut screens[1]);
                }
                preprocessor.write(&mut frame);
                resizer.pool_and_resize(&screens[0], &screens[1], &mut expected);
                assert!(frame == expected, "{} at step {step}", game.name);
            }
        }
    }
}
