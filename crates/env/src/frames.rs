//! The frame store. Workers write each frame into it once, and an observation is a few indices.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Shape;
use crate::growing::GrowingVec;

/// Holds planes of one frame for each of `n` environments. Environment `e`'s frame in plane `p` has
/// the index `p * n + e`.
pub struct FrameStore {
    shape: Shape,
    environments: usize,
    bytes: GrowingVec<u8>,
    stamps: GrowingVec<u64>,
}

/// Some observations in a store. Each is `stack` frame indices, oldest first.
#[derive(Clone, Copy)]
pub struct ObservationBatch<'a> {
    pub frames: &'a FrameStore,
    pub stacks: &'a [usize],
    /// The row that the first observation has in the whole batch, of which this may be a part.
    pub first_row: usize,
}

/// Reserves `count` numbers that this process has never given before. None is zero.
pub(crate) fn unique_ids(count: usize) -> Range<u64> {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let first = NEXT.fetch_add(count as u64, Ordering::Relaxed);
    first..first + count as u64
}

impl FrameStore {
    /// The memory that a store takes for each frame beside the frame's own bytes.
    pub const STAMP_BYTES: usize = size_of::<u64>();

    /// Makes a store whose frames are all zeros.
    pub fn new(shape: Shape, environments: usize, planes: usize) -> Self {
        let mut store = Self::growing(shape, environments, planes);
        store.grow(planes * environments);
        store
    }

    /// Makes an empty store that takes memory only as planes are written, up to `planes`.
    pub fn growing(shape: Shape, environments: usize, planes: usize) -> Self {
        let frames = planes * environments;
        let bytes = GrowingVec::new(frames * shape.frame_bytes());
        Self { shape, environments, bytes, stamps: GrowingVec::new(frames) }
    }

    /// Makes a store of what [`Self::gather`] gave, and gives the observations' stacks in it.
    pub fn from_observations(shape: Shape, bytes: Vec<u8>) -> (Self, Vec<usize>) {
        assert!(bytes.len().is_multiple_of(shape.observation_bytes()), "an observation is partial");
        let count = bytes.len() / shape.frame_bytes();
        let stamps = Vec::from_iter(unique_ids(count)).into();
        (Self { shape, environments: count, bytes: bytes.into(), stamps }, (0..count).collect())
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Gives every frame, in the order of their indices.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Gives each frame's stamp, which is never zero, is unique in the process, and is new whenever
    /// the frame is written. So a cache that remembers a stamp can tell whether it is stale.
    pub fn stamps(&self) -> &[u64] {
        &self.stamps
    }

    pub fn index(&self, plane: usize, environment: usize) -> usize {
        plane * self.environments + environment
    }

    pub fn frame(&self, index: usize) -> &[u8] {
        &self.bytes[self.byte_range(&(index..index + 1))]
    }

    pub fn observations<'a>(&'a self, stacks: &'a [usize]) -> ObservationBatch<'a> {
        ObservationBatch { frames: self, stacks, first_row: 0 }
    }

    /// Gives the index of the last frame in each of `stacks`.
    pub fn newest(&self, stacks: &[usize]) -> Vec<usize> {
        stacks.chunks(self.shape.stack).filter_map(<[_]>::last).copied().collect()
    }

    /// Copies some frames, as `[N, frame_bytes]`.
    pub fn select(&self, indices: &[usize]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(indices.len() * self.shape.frame_bytes());
        indices.iter().for_each(|&index| bytes.extend_from_slice(self.frame(index)));
        bytes
    }

    /// Copies the observations whose frames are `stacks`, as `[N, stack, height, row_bytes]`.
    pub fn gather(&self, stacks: &[usize]) -> Vec<u8> {
        assert!(stacks.len().is_multiple_of(self.shape.stack), "a stack is partial");
        self.select(stacks)
    }

    /// Sets a plane from the bytes of its frames.
    pub fn write(&mut self, plane: usize, frames: &[u8]) {
        self.part_mut(plane, 0..self.environments).copy_from_slice(frames);
    }

    /// Sets a plane from the frames that have these `indices` in `source`.
    pub fn write_from(&mut self, plane: usize, source: &Self, indices: &[usize]) {
        assert_eq!(indices.len(), self.environments);
        let length = self.shape.frame_bytes();
        let frames = self.part_mut(plane, 0..self.environments).chunks_mut(length);
        frames.zip(indices).for_each(|(frame, &index)| frame.copy_from_slice(source.frame(index)));
    }

    /// Lends the frames of some `environments` in a plane for writing, and so stamps them anew.
    pub(crate) fn part_mut(&mut self, plane: usize, environments: Range<usize>) -> &mut [u8] {
        let bytes = self.prepare_write(plane, environments);
        &mut self.bytes[bytes]
    }

    /// Lends distinct planes for writing, and so stamps them anew.
    pub(crate) fn planes_mut<const N: usize>(&mut self, planes: [usize; N]) -> [&mut [u8]; N] {
        let ranges = planes.map(|plane| self.prepare_write(plane, 0..self.environments));
        self.bytes.get_disjoint_mut(ranges).expect("distinct planes")
    }

    /// For each group of `size` environments, lends its frames in every plane. It stamps the planes
    /// that will be `written`.
    pub(crate) fn planes_in_groups(
        &mut self,
        size: usize,
        written: impl Iterator<Item = usize>,
    ) -> Vec<Vec<&mut [u8]>> {
        written.for_each(|plane| _ = self.prepare_write(plane, 0..self.environments));
        let length = self.shape.frame_bytes();
        let mut groups = Vec::from_iter((0..self.environments).step_by(size).map(|_| Vec::new()));
        for plane in self.bytes.chunks_mut(self.environments * length) {
            let parts = plane.chunks_mut(size * length);
            groups.iter_mut().zip(parts).for_each(|(group, part)| group.push(part));
        }
        groups
    }

    /// Makes room for some frames, stamps them, and gives their place in `bytes`.
    fn prepare_write(&mut self, plane: usize, environments: Range<usize>) -> Range<usize> {
        self.grow((plane + 1) * self.environments);
        let frames = self.index(plane, environments.start)..self.index(plane, environments.end);
        self.stamp(frames.clone());
        self.byte_range(&frames)
    }

    fn grow(&mut self, frames: usize) {
        let held = self.stamps.len();
        if frames > held {
            self.bytes.grow(frames * self.shape.frame_bytes());
            self.stamps.grow(frames);
            self.stamp(held..frames);
        }
    }

    fn stamp(&mut self, frames: Range<usize>) {
        let ids = unique_ids(frames.len());
        self.stamps[frames].iter_mut().zip(ids).for_each(|(stamp, id)| *stamp = id);
    }

    fn byte_range(&self, frames: &Range<usize>) -> Range<usize> {
        frames.start * self.shape.frame_bytes()..frames.end * self.shape.frame_bytes()
    }
}

impl ObservationBatch<'_> {
    pub fn rows(&self) -> usize {
        self.stacks.len() / self.frames.shape.stack
    }

    pub fn part(self, rows: Range<usize>) -> Self {
        let depth = self.frames.shape.stack;
        let stacks = &self.stacks[rows.start * depth..rows.end * depth];
        Self { stacks, first_row: self.first_row + rows.start, ..self }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    const SHAPE: Shape = Shape { stack: 2, width: 2, ..Shape::RAM };

    #[test]
    fn a_growing_store_takes_planes_as_they_are_written_and_keeps_the_earlier_ones() {
        let mut store = FrameStore::growing(SHAPE, 2, 100);
        store.write(0, &[1, 2, 3, 4]);
        let stamps = store.stamps().to_vec();
        store.write(2, &[5, 6, 7, 8]);
        assert_eq!(store.bytes(), [1, 2, 3, 4, 0, 0, 0, 0, 5, 6, 7, 8]);
        assert_eq!((&store.stamps()[..2], store.stamps().len()), (&stamps[..], 6));
    }

    #[test]
    fn gathered_observations_make_a_store_from_which_planes_can_be_written() {
        let (first, _) = FrameStore::from_observations(SHAPE, (0..8).collect());
        let (second, stacks) = FrameStore::from_observations(SHAPE, first.gather(&[3, 0, 1, 1]));
        assert_eq!(second.gather(&stacks), [6, 7, 0, 1, 2, 3, 2, 3]);
        let mut third = FrameStore::new(SHAPE, 2, 2);
        third.write_from(1, &second, &second.newest(&stacks));
        assert_eq!(third.bytes(), [0, 0, 0, 0, 0, 1, 2, 3]);
    }

    #[test]
    fn no_two_stores_or_writes_share_a_stamp() {
        let (gathered, _) = FrameStore::from_observations(SHAPE, vec![0; 8]);
        let mut store = FrameStore::new(SHAPE, 2, 2);
        let mut stamps = [&[0], gathered.stamps(), store.stamps()].concat();
        store.write(1, &[0; 4]);
        stamps.extend(&store.stamps()[2..]);
        store.write_from(1, &gathered, &[0, 0]);
        stamps.extend(&store.stamps()[2..]);
        assert_eq!(HashSet::<_>::from_iter(&stamps).len(), 1 + 4 + 4 + 2 + 2);
    }
}
