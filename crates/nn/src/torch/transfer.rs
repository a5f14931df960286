//! Copies between the host and the device. Only a download waits for the device.

use tch::kind::Element;
use tch::{Device, Tensor};

/// A flat copy of `numbers` on the device.
pub fn upload<T: Element>(numbers: &[T], device: Device) -> Tensor {
    if device == Device::Cpu {
        return Tensor::from_slice(numbers);
    }
    let (data, size) = (numbers.as_ptr().cast(), [numbers.len() as i64]);
    // SAFETY: the tensor is only read, and is gone before the slice is.
    let borrowed = unsafe { Tensor::from_blob(data, &size, &[], T::KIND, Device::Cpu) };
    // Only a copy from pinned memory can go on by itself. libtorch keeps that memory until it ends.
    borrowed.internal_pin_memory(device).internal_to_copy((T::KIND, device), true)
}

pub fn upload_indices(indices: impl Iterator<Item = usize>, device: Device) -> Tensor {
    upload(&Vec::from_iter(indices.map(|index| index as i64)), device)
}

/// A flat copy in host memory, from any device.
pub fn download(tensor: &Tensor) -> Vec<f32> {
    let mut numbers = vec![0.0; tensor.numel()];
    tensor.detach().copy_data(&mut numbers, tensor.numel());
    numbers
}
