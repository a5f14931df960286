//! Atari preprocessing: a console's last two screens are max-pooled and resized to one frame. Only
//! the rows that changed are computed again.

use std::mem;

use super::colour_pooling::ColourPooler;
use super::resize::Resizer;
use crate::Shape;
use paac_atari::{Console, PixelFormat, Rows, Screen, TvStandard};

pub struct Preprocessor {
    screens: [Screen; 2],
    /// Without this, the screens are grey and the resizer pools them.
    colour_pooler: Option<ColourPooler>,
    /// The rows of either screen that changed since `frame` was made.
    changed: Rows,
    frame: Vec<u8>,
    resizer: Resizer,
}

impl Preprocessor {
    pub fn new(screen_height: usize) -> Self {
        Self::with_pooler(screen_height, None)
    }

    /// Pools the screens before they turn grey. The `standard` is the console's.
    pub fn in_colour(screen_height: usize, standard: Option<TvStandard>) -> Self {
        Self::with_pooler(screen_height, Some(ColourPooler::new(screen_height, standard)))
    }

    fn with_pooler(screen_height: usize, colour_pooler: Option<ColourPooler>) -> Self {
        let format = colour_pooler.as_ref().map_or(PixelFormat::Grey, ColourPooler::format);
        Self {
            screens: [(); 2].map(|()| Screen::black(format, screen_height)),
            colour_pooler,
            changed: Rows::default(),
            frame: vec![0; Shape::SCREEN.frame_bytes()],
            resizer: Resizer::new(screen_height),
        }
    }

    /// Takes the console's screen in place of the older of the two.
    pub fn capture(&mut self, console: &dyn Console) {
        self.screens.swap(0, 1);
        self.changed |= console.refresh(&mut self.screens[1]);
    }

    pub fn write(&mut self, frame: &mut [u8]) {
        let changed = mem::take(&mut self.changed);
        let mut screens = self.screens.each_ref().map(Screen::bytes);
        if let Some(pooler) = &mut self.colour_pooler {
            screens = [pooler.pool(screens, changed); 2];
        }
        self.resizer.pool_and_resize_rows(screens, changed, &mut self.frame);
        frame.copy_from_slice(&self.frame);
    }

    pub fn latest_screen(&self) -> &[u8] {
        self.screens[1].bytes()
    }

    pub fn restore_latest_screen(&mut self, bytes: &[u8]) {
        self.screens[1].overwrite(bytes);
        self.changed = Rows::ALL;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::atari::colour_pooling::pooled_grey;
    use paac_atari::{Emulator, Game, Rom, SCREEN_WIDTH};
    use paac_testing::noise;

    /// Pooling whole screens in colour is slow, so only one step in this many is checked so.
    const COLOUR_CHECK_EVERY: usize = 16;

    #[test]
    fn every_game_looks_the_same_as_with_every_frame_drawn_and_resized_whole() {
        for game in Game::all() {
            let consoles = Emulator::Native.load(&Rom::find(game, None).unwrap()).unwrap();
            let [mut quick, mut plain] = [(); 2].map(|()| consoles.power_on().unwrap());
            let height = plain.screen_height();
            let (mut in_grey, resizer) = (Preprocessor::new(height), Resizer::new(height));
            let mut in_colour = Preprocessor::in_colour(height, quick.tv_standard());
            let mut greys = [(); 2].map(|()| vec![0; height * SCREEN_WIDTH]);
            let mut colours = [(); 2].map(|()| vec![[0; 3]; height * SCREEN_WIDTH]);
            let [mut frame, mut expected] = [[0; Shape::SCREEN.frame_bytes()]; 2];
            for (step, draw) in noise(1, 400).enumerate() {
                if step % 300 == 0 || plain.game_over() {
                    quick.reset();
                    plain.reset();
                }
                let steps_to_colour_check = step.next_multiple_of(COLOUR_CHECK_EVERY) - step;
                let action = plain.actions()[draw as usize % game.actions];
                for frames_left in (0..=draw >> 30).rev() {
                    quick.step(action, frames_left < 2);
                    if frames_left < 2 {
                        in_grey.capture(&*quick);
                        in_colour.capture(&*quick);
                    }
                    plain.step(action, true);
                    greys.swap(0, 1);
                    plain.read_screen(&mut greys[1]);
                    if steps_to_colour_check < 2 {
                        colours.swap(0, 1);
                        plain.read_colours(&mut colours[1]);
                    }
                }
                in_grey.write(&mut frame);
                resizer.pool_and_resize(&greys[0], &greys[1], &mut expected);
                assert!(frame == expected, "{} at step {step}", game.name);
                in_colour.write(&mut frame);
                if steps_to_colour_check == 0 {
                    let pairs = colours[0].iter().zip(&colours[1]);
                    let pooled = Vec::from_iter(pairs.map(|(&a, &b)| pooled_grey(a, b)));
                    resizer.pool_and_resize(&pooled, &pooled, &mut expected);
                    assert!(frame == expected, "{} in colour at step {step}", game.name);
                }
            }
        }
    }
}
