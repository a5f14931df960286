//! The distinct-patch path over weights that another library owns. The main type is [`BorrowedTorso`].
//!
//! That library may write to its weights at any time and tell nobody, so each pass compares them with
//! the copy that was packed. `layout.rs` packs them, and `bytes.rs` finds the bytes in pictures of floats.

mod bytes;
mod layout;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use paac_pool::Workers;

use super::matrix::Matrix;
use super::patches::{Groups, PatchTorso};
use super::simd::{Level, Line, floats_mut};
use super::{Cpu, Gemm};
use crate::{Element, InputShape, Observations, Pass, Rows, Torso};
pub use bytes::recover_bytes;
use layout::Layout;

/// A task compares or converts this many floats.
const FLOATS_PER_TASK: usize = 1 << 15;
/// The memory of this many finished passes is kept for later ones.
const MOST_SPARE: usize = 2;

/// Its `weights` are each linear map's matrix and then its bias, in PyTorch's order.
pub struct BorrowedTorso {
    level: Level,
    input: InputShape,
    features: usize,
    patches: PatchTorso,
    layouts: Vec<Layout>,
    /// The weights that `packed` was made from.
    seen: Vec<Vec<f32>>,
    packed: Vec<Line>,
    gradient: Vec<Line>,
    /// The patches of passes that only infer. Each recorded pass has its own.
    inferred: Groups,
    spare: Vec<Groups>,
}

/// What the backward pass needs of a forward one. It serves any torso of the same operations and
/// precision.
pub struct RecordedPass {
    recording: Groups,
    rows: usize,
}

impl BorrowedTorso {
    /// The `torso` is operations on pictures, and perhaps a flattening and a linear map at its end.
    /// It computes in int16 if it `may_use_int16` and that is faster.
    pub fn new(torso: &Torso, may_use_int16: bool) -> Result<Self> {
        let level = Level::choose()?;
        let gemm = Gemm { level, is_int16: may_use_int16 && level.has_fast_int16() };
        let [stack, height, width] = torso.shape_of(0).try_into().context("not a picture")?;
        let input = InputShape { stack, height, width, element: Element::Byte };
        let patches = PatchTorso::new(gemm, torso, input)
            .filter(|it| it.operations() == torso.last() && !it.ends_in_relu())
            .context("the kernels cannot run all of these operations")?;

        let tensors = torso.operations().iter().flat_map(|it| &it.tensors);
        let seen = Vec::from_iter(tensors.map(|tensor| vec![0.0; tensor.size()]));
        let layout = |(layer, lines): (usize, _)| {
            let sizes = [0, 1].map(|tensor| seen[2 * layer + tensor].len());
            Layout::new(lines, sizes, |visit| patches.strips(layer, visit))
        };
        let layouts = Vec::from_iter(patches.ranges().enumerate().map(layout));
        let packed = vec![Line::ZERO; patches.ranges().last().map_or(0, |lines| lines.end)];
        let (features, gradient, spare) =
            (torso.shape_of(torso.last()).iter().product(), Vec::new(), Vec::new());
        let inferred = Groups::default();
        Ok(Self {
            level,
            input,
            features,
            patches,
            layouts,
            seen,
            packed,
            gradient,
            inferred,
            spare,
        })
    }

    /// Writes the `features` of some `pictures`, whose bytes count as 255ths.
    pub fn forward(
        &mut self,
        workers: &Workers,
        weights: &[&[f32]],
        pictures: &[u8],
        features: &mut [f32],
        pass: Pass,
    ) -> Result<Option<RecordedPass>> {
        let (shape, rows) = (self.input, features.len() / self.features);
        let is_whole = rows * self.features == features.len() && rows > 0;
        ensure!(
            is_whole && pictures.len() == rows * shape.stack * shape.frame_bytes(),
            "the pictures and the features are not those of one batch"
        );
        self.follow(workers, weights)?;
        let stacks = Vec::from_iter(0..rows * shape.stack);
        let observations = Observations {
            shape,
            frames: pictures,
            stamps: &[],
            stacks: &stacks,
            rows: Rows::Sample,
        };
        let mut recording = (pass == Pass::Training).then(|| self.spare.pop().unwrap_or_default());
        let groups = recording.as_mut().unwrap_or(&mut self.inferred);
        let found = observations
            .with_frames(|batch| self.patches.forward(workers, &self.packed, groups, batch, pass));
        for (row, features) in features.chunks_mut(self.features).enumerate() {
            features.copy_from_slice(found.row(row));
        }
        Ok(recording.map(|recording| RecordedPass { recording, rows }))
    }

    /// Writes the `gradients` of the weights, from that of a pass's features. As in PyTorch, the
    /// weights are those of now.
    pub fn backward(
        &mut self,
        workers: &Workers,
        weights: &[&[f32]],
        RecordedPass { mut recording, rows }: RecordedPass,
        of_features: &[f32],
        gradients: &mut [&mut [f32]],
    ) -> Result<()> {
        ensure!(of_features.len() == rows * self.features, "the gradient is of another batch");
        self.check_sizes(gradients.iter().map(|it| it.len()))?;
        self.follow(workers, weights)?;
        // A loss may have any scale, but int16 rounds the tiniest gradients to zero.
        let scale = power_of_two_near_largest(of_features);
        let mut of_sums = Matrix::from_rows(self.features, of_features.chunks(self.features));
        floats_mut(of_sums.all_lines_mut()).iter_mut().for_each(|it| *it /= scale);

        self.gradient.resize(self.packed.len(), Line::ZERO);
        self.patches.backward(workers, &self.packed, &recording, &of_sums, &mut self.gradient);
        recording.clear();
        if self.spare.len() < MOST_SPARE {
            self.spare.push(recording);
        }
        let cpu = Cpu { level: self.level, workers };
        for (layout, [matrix, bias]) in self.layouts.iter().zip(gradients.as_chunks_mut().0) {
            layout.unpack(cpu, &self.gradient, scale, matrix, bias);
        }
        Ok(())
    }

    /// Packs the `weights` and forgets the patches of earlier passes, if any bit has changed.
    fn follow(&mut self, workers: &Workers, weights: &[&[f32]]) -> Result<()> {
        self.check_sizes(weights.iter().map(|it| it.len()))?;
        let has_changed = AtomicBool::new(false);
        let tasks = self.seen.iter_mut().zip(weights).flat_map(|(seen, now)| {
            seen.chunks_mut(FLOATS_PER_TASK).zip(now.chunks(FLOATS_PER_TASK))
        });
        workers.for_each(tasks, |(seen, now)| {
            if bytemuck::cast_slice::<_, u8>(seen) != bytemuck::cast_slice::<_, u8>(now) {
                seen.copy_from_slice(now);
                has_changed.store(true, Relaxed);
            }
        });
        if has_changed.into_inner() {
            let cpu = Cpu { level: self.level, workers };
            for (layout, [matrix, bias]) in self.layouts.iter().zip(self.seen.as_chunks().0) {
                layout.pack(cpu, matrix, bias, &mut self.packed);
            }
            self.patches.notice_new_weights();
            self.inferred.clear();
        }
        self.patches.prepare_weights(&self.packed, workers);
        Ok(())
    }

    fn check_sizes(&self, sizes: impl Iterator<Item = usize>) -> Result<()> {
        ensure!(sizes.eq(self.seen.iter().map(Vec::len)), "the tensors are not this torso's");
        Ok(())
    }
}

/// Dividing by it rounds nothing.
fn power_of_two_near_largest(numbers: &[f32]) -> f32 {
    let exponents = numbers.iter().map(|it| it.to_bits() & f32::INFINITY.to_bits());
    Some(f32::from_bits(exponents.fold(0, u32::max))).filter(|it| it.is_normal()).unwrap_or(1.0)
}
