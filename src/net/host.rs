//! The numbers of tensors on the CPU, without a copy.

use tch::{Device, Kind, Tensor};

/// Nothing may change `tensor` through another handle while the result lives.
pub fn floats(tensor: &Tensor) -> &[f32] {
    assert!(tensor.is_contiguous() && tensor.numel() > 0);
    assert_eq!((tensor.kind(), tensor.device()), (Kind::Float, Device::Cpu));
    // SAFETY: as asserted, it is that many floats in a row.
    unsafe { std::slice::from_raw_parts(tensor.data_ptr().cast(), tensor.numel()) }
}

/// Nothing may use `tensor` through another handle while the result lives.
pub fn floats_mut(tensor: &mut Tensor) -> &mut [f32] {
    let length = floats(tensor).len();
    // SAFETY: as in `floats`.
    unsafe { std::slice::from_raw_parts_mut(tensor.data_ptr().cast(), length) }
}

/// A new matrix, of which `fill` must write every number.
pub fn matrix(rows: usize, columns: usize, fill: impl FnOnce(&mut [f32])) -> Tensor {
    let mut tensor = Tensor::empty([rows as i64, columns as i64], (Kind::Float, Device::Cpu));
    fill(floats_mut(&mut tensor));
    tensor
}

/// Lends `numbers` as a tensor, of which `change` must keep no handle.
pub fn lend(numbers: &mut [f32], change: &mut dyn FnMut(&mut Tensor)) {
    let (start, size) = (numbers.as_mut_ptr().cast(), [numbers.len() as i64]);
    // SAFETY: the tensor covers exactly `numbers`, and is dropped before their borrow ends.
    change(&mut unsafe { Tensor::from_blob(start, &size, &[1], Kind::Float, Device::Cpu) });
}

/// A copy, from any device.
pub fn to_vec(tensor: &Tensor) -> Vec<f32> {
    floats(&tensor.detach().to(Device::Cpu).contiguous()).into()
}
