//! Between flat buffers, which are in PyTorch's order, and packed ones, which are in the kernels'.

/// A run of floats that are neighbours among a layer's packed numbers, and `stride` apart among its
/// flat ones. A layer describes its packing once, as a list of these.
#[derive(Clone, Copy)]
pub struct Strip {
    pub packed: usize,
    pub flat: usize,
    pub stride: usize,
    pub length: usize,
}

impl Strip {
    pub fn pack(self, flat: &[f32], packed: &mut [f32]) {
        for (index, number) in packed[self.packed..][..self.length].iter_mut().enumerate() {
            *number = flat[self.flat + index * self.stride];
        }
    }

    pub fn unpack(self, packed: &[f32], flat: &mut [f32]) {
        for (index, &number) in packed[self.packed..][..self.length].iter().enumerate() {
            flat[self.flat + index * self.stride] = number;
        }
    }
}
