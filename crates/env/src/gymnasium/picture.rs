//! From a picture of any size, in grey or colour, to one 84x84 frame.

use crate::Shape;
use crate::atari::resize::AnyResizer;

const SIDE: usize = Shape::SCREEN.width;

/// Resamples by area, and then keeps one colour of each pixel, as a camera's Bayer filter does: each
/// 2x2 square is red, green, green and blue. So colour costs the network nothing, and its fast kernels
/// serve every picture.
pub struct PictureResizer(AnyResizer);

impl PictureResizer {
    /// There are one or three `channels`.
    pub fn new(shape @ [_, _, channels]: [usize; 3]) -> Self {
        let pattern = if channels == 1 { [[0; 2]; 2] } else { [[0, 1], [1, 2]] };
        Self(AnyResizer::mosaic(shape, [SIDE, SIDE], pattern))
    }

    /// The channels of a pixel lie side by side in `picture`.
    pub fn frame(&self, picture: &[u8]) -> Vec<u8> {
        let mut frame = vec![0; SIDE * SIDE];
        self.0.resize(picture, &mut frame);
        frame
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_make_a_mosaic_and_greys_stay_as_they_are() {
        let frame = PictureResizer::new([1, 2, 3]).frame(&[10, 20, 30, 40, 50, 60]);
        let square = |left: usize| [0, 1, SIDE, SIDE + 1].map(|at| frame[left + at]);
        assert_eq!([square(0), square(82)], [[10, 20, 20, 30], [40, 50, 50, 60]]);
        let stripes = [[0, 100].repeat(SIDE), [100, 200].repeat(SIDE)].concat().repeat(SIDE);
        assert_eq!(PictureResizer::new([168, 168, 1]).frame(&stripes), [100; SIDE * SIDE]);
    }
}
