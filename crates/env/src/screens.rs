//! What an environment showed, for a viewer.

/// Rows of pixels, each red, green and blue.
pub type RgbFrame = Vec<[u8; 3]>;

/// Some frames of one size, in order. An environment that shows nothing has none.
#[derive(Default)]
pub struct Screens {
    pub frames: Vec<RgbFrame>,
    pub width: usize,
    pub frames_per_second: u32,
}
