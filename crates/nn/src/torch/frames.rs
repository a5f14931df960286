//! The device's own copy of a rollout's frames.

use tch::{Device, Kind, Tensor};

use super::transfer::{upload, upload_indices};
use crate::{Observations, Rows};

/// A mirror of the store that steps come from, frame for frame, with the stamp of each copy.
///
/// A step uploads only the frames whose stamps are new, and so a minibatch of a rollout uploads
/// none. A sample from another store, such as a replay memory, uploads its frames for that pass
/// alone, so the mirror never grows beyond a rollout's store.
pub struct DeviceFrames {
    device: Device,
    /// u8 `[frames, frame_bytes]`.
    mirror: Tensor,
    stamps: Vec<Option<u64>>,
    /// How many frames have been uploaded.
    #[cfg(test)]
    pub uploads: usize,
}

impl DeviceFrames {
    pub fn new(device: Device) -> Self {
        Self {
            device,
            mirror: Tensor::new(),
            stamps: Vec::new(),
            #[cfg(test)]
            uploads: 0,
        }
    }

    /// A copy of the observations on the device, as u8 `[rows * stack, frame_bytes]`.
    pub fn gather(&mut self, observations: Observations) -> Tensor {
        let Observations { shape, stamps, stacks, rows, .. } = observations;
        if rows != Rows::Sample && self.stamps.len() < stamps.len() {
            let size = [stamps.len() as i64, shape.frame_bytes() as i64];
            self.mirror = Tensor::zeros(size, (Kind::Uint8, self.device));
            self.stamps = vec![None; stamps.len()];
        }
        let is_missing = |&index: &usize| self.stamps.get(index) != Some(&Some(stamps[index]));
        let missing = distinct(stacks.iter().copied().filter(is_missing));
        if !missing.is_empty() && rows == Rows::Sample {
            let needed = distinct(stacks.iter().copied());
            let places = stacks.iter().map(|index| needed.partition_point(|other| other < index));
            let bytes = Vec::from_iter(needed.iter().map(|&it| observations.frame(it))).concat();
            let frames = self.upload(&bytes, needed.len());
            return frames.index_select(0, &upload_indices(places, self.device));
        }
        // A step's new frames lie side by side, so this is mostly one copy.
        for run in missing.chunk_by(|index, next| index + 1 == *next) {
            let (first, length) = (run[0], shape.frame_bytes());
            let frames = &observations.frames[first * length..][..run.len() * length];
            let frames = self.upload(frames, run.len());
            self.mirror.narrow(0, first as i64, run.len() as i64).copy_(&frames);
            run.iter().for_each(|&index| self.stamps[index] = Some(stamps[index]));
        }
        self.mirror.index_select(0, &upload_indices(stacks.iter().copied(), self.device))
    }

    fn upload(&mut self, bytes: &[u8], frames: usize) -> Tensor {
        #[cfg(test)]
        {
            self.uploads += frames;
        }
        upload(bytes, self.device).view([frames as i64, -1])
    }
}

/// Sorts some indices and removes repeats.
fn distinct(indices: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut indices: Vec<_> = indices.collect();
    indices.sort_unstable();
    indices.dedup();
    indices
}
