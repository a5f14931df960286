//! What an agent sees of a console: its last two screens, pooled and shrunk. Only the rows that
//! changed are worked out again.

use std::mem;

use super::{Shape, Shrinker};
use crate::emulator::{Console, Rows, Screen};

pub struct View {
    screens: [Screen; 2],
    /// The rows of either screen that changed since `frame` was made.
    changed: Rows,
    frame: Vec<u8>,
    shrinker: Shrinker,
}

impl View {
    pub fn new(screen_height: usize) -> Self {
        Self {
            screens: [(); 2].map(|()| Screen::black(screen_height)),
            changed: Rows::default(),
            frame: vec![0; Shape::SCREEN.frame_bytes()],
            shrinker: Shrinker::new(screen_height),
        }
    }

    /// Takes the console's screen in place of the older of the two.
    pub fn look(&mut self, console: &dyn Console) {
        self.screens.swap(0, 1);
        self.changed |= console.refresh(&mut self.screens[1]);
    }

    pub fn write(&mut self, frame: &mut [u8]) {
        let screens = self.screens.each_ref().map(Screen::grey);
        self.shrinker.pool_and_shrink_rows(screens, mem::take(&mut self.changed), &mut self.frame);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::emulator::{Emulator, Game, Rom, SCREEN_WIDTH};
    use crate::testing::noise;

    #[test]
    fn every_game_looks_the_same_as_with_every_frame_drawn_and_shrunk_whole() {
        for game in Game::all() {
            let rom = Rom::find(game, None).unwrap();
            let [mut quick, mut plain] = [(); 2].map(|()| Emulator::Native.power_on(&rom).unwrap());
            let height = plain.screen_height();
            let (mut view, shrinker) = (View::new(height), Shrinker::new(height));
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
                        view.look(&*quick);
                    }
                    plain.step(action, true);
                    screens.swap(0, 1);
                    plain.read_screen(&mut screens[1]);
                }
                view.write(&mut frame);
                shrinker.pool_and_shrink(&screens[0], &screens[1], &mut expected);
                assert!(frame == expected, "{} at step {step}", game.name);
            }
        }
    }
}
