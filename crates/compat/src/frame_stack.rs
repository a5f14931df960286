//! From a console's screens to a stack of resized frames.
//!
//! Both peers pool two captured screens into an image that they keep, and show that again if a step
//! ends early. So the image is kept here too, and only its changed rows are resized.

use std::mem;

use anyhow::{Result, ensure};
use paac_atari::{Console, PixelFormat, Rows, SCREEN_WIDTH, Screen};
use paac_env::{AnyResizer, Resizer, Shape};
use serde::Deserialize;

#[derive(Clone, Copy, Deserialize)]
pub struct StackShape {
    pub frames: usize,
    pub height: usize,
    pub width: usize,
    /// 1 for grey levels, and 3 for red, green and blue.
    pub channels: usize,
}

impl StackShape {
    fn frame_bytes(self) -> usize {
        self.height * self.width * self.channels
    }

    pub fn bytes(self) -> usize {
        self.frames * self.frame_bytes()
    }
}

/// One of the two screens that a step captures.
#[derive(Clone, Copy, PartialEq)]
pub enum Capture {
    Earlier,
    Later,
}

enum Resizing {
    Usual(Box<Resizer>),
    Any(AnyResizer),
}

pub struct FrameStack {
    shape: StackShape,
    screens: [Screen; 2],
    image: Vec<u8>,
    /// The screens that `image` is the maximum of, but for the rows that are `newly_captured`.
    sources: Option<[Capture; 2]>,
    newly_captured: Rows,
    /// The rows of `image` that changed since the newest frame was made.
    newly_pooled: Rows,
    resizing: Resizing,
    /// A ring of frames, which starts at the `oldest`.
    ring: Vec<u8>,
    oldest: usize,
}

impl FrameStack {
    /// Only the top `image_height` rows of the screen are seen.
    pub fn new(shape: StackShape, screen_height: usize, image_height: usize) -> Self {
        let StackShape { height, width, channels, .. } = shape;
        let is_usual = (height, width, channels) == (Shape::SCREEN.height, Shape::SCREEN.width, 1);
        let format = if channels == 1 { PixelFormat::Grey } else { PixelFormat::Rgb };
        Self {
            shape,
            screens: [(); 2].map(|()| Screen::black(format, screen_height)),
            image: vec![0; image_height * SCREEN_WIDTH * channels],
            sources: None,
            newly_captured: Rows::ALL,
            newly_pooled: Rows::ALL,
            resizing: match is_usual {
                true => Resizing::Usual(Resizer::new(image_height).into()),
                false => Resizing::Any(AnyResizer::new(
                    [image_height, SCREEN_WIDTH],
                    [height, width, channels],
                )),
            },
            ring: vec![0; shape.bytes()],
            oldest: 0,
        }
    }

    pub fn capture(&mut self, which: Capture, console: &dyn Console) {
        self.newly_captured |= console.refresh(&mut self.screens[which as usize]);
    }

    /// Makes the image the maximum of two screens, which may be the same one.
    pub fn pool(&mut self, sources: [Capture; 2]) {
        let captured = mem::take(&mut self.newly_captured);
        let rows =
            if self.sources.replace(sources) == Some(sources) { captured } else { Rows::ALL };
        let [first, second] = sources.map(|which| self.screens[which as usize].bytes());
        let length = SCREEN_WIDTH * self.shape.channels;
        for start in rows.iter().map(|row| row * length) {
            let Some(row) = self.image.get_mut(start..start + length) else { break };
            let pairs = first[start..].iter().zip(&second[start..]);
            row.iter_mut().zip(pairs).for_each(|(pixel, (a, b))| *pixel = *a.max(b));
        }
        self.newly_pooled |= rows;
    }

    /// Makes the image the maximum of itself and a screen.
    pub fn pool_with_image(&mut self, which: Capture) {
        let pairs = self.image.iter_mut().zip(self.screens[which as usize].bytes());
        pairs.for_each(|(pixel, other)| *pixel = *other.max(pixel));
        (self.sources, self.newly_pooled) = (None, Rows::ALL);
    }

    /// Puts the resized image in place of the oldest frame.
    pub fn push(&mut self) {
        let (length, frames) = (self.shape.frame_bytes(), self.shape.frames);
        let [newest, oldest] =
            [self.oldest + frames - 1, self.oldest].map(|it| it % frames * length);
        self.ring.copy_within(newest..newest + length, oldest);
        let (frame, rows) = (&mut self.ring[oldest..][..length], mem::take(&mut self.newly_pooled));
        match &self.resizing {
            Resizing::Usual(resizer) => resizer.pool_and_resize_rows([&self.image; 2], rows, frame),
            Resizing::Any(resizer) => resizer.resize(&self.image, frame),
        }
        self.oldest = (self.oldest + 1) % frames;
    }

    /// Makes every frame black.
    pub fn clear(&mut self) {
        self.ring.fill(0);
        self.newly_pooled = Rows::ALL;
    }

    /// Gives the stack in two parts, oldest first.
    pub fn frames(&self) -> [&[u8]; 2] {
        let (newer, older) = self.ring.split_at(self.oldest * self.shape.frame_bytes());
        [older, newer]
    }

    /// Gives the frames and the image, which is all that later frames depend on.
    pub fn save(&self) -> Vec<u8> {
        let [older, newer] = self.frames();
        [older, newer, &self.image].concat()
    }

    pub fn check(&self, saved: &[u8]) -> Result<()> {
        let fits = saved.len() == self.ring.len() + self.image.len();
        ensure!(fits, "the state is of an environment with other observations");
        Ok(())
    }

    /// Takes what [`Self::check`] accepts.
    pub fn restore(&mut self, saved: &[u8]) {
        let (frames, image) = saved.split_at(self.ring.len());
        self.ring.copy_from_slice(frames);
        self.image.copy_from_slice(image);
        (self.oldest, self.sources, self.newly_pooled) = (0, None, Rows::ALL);
    }
}
