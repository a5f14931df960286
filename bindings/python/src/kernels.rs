//! The kernels, for `paac.nn`. The arrays are views of PyTorch's tensors.

use anyhow::{Context, Result, bail};
use numpy::{PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use paac_nn::{BorrowedTorso, Pass, Primitive, RecordedPass, Torso, Window};
use paac_pool::Workers;
use pyo3::prelude::*;

use crate::shared::{Exclusive, guarded};
use crate::threads;

type Floats<'py> = PyReadonlyArrayDyn<'py, f32>;
type Room<'py, T> = PyReadwriteArrayDyn<'py, T>;
/// A name, the values that it reads, its outputs' channels, and its kernel, stride and padding.
type Operation = (String, Vec<usize>, usize, [usize; 3]);

#[pyclass(frozen, module = "paac._native")]
pub struct Kernels(Exclusive<BorrowedTorso>);

/// The backward pass uses it up.
#[pyclass(frozen, module = "paac._native")]
pub struct Recording(Exclusive<Option<RecordedPass>>);

#[pymethods]
impl Kernels {
    #[new]
    fn new(picture: [usize; 3], operations: Vec<Operation>, may_use_int16: bool) -> PyResult<Self> {
        guarded(|| {
            let mut torso = Torso::new(&picture);
            for (name, inputs, channels, [kernel, stride, padding]) in operations {
                let window = Window { kernel, stride, padding };
                let primitive = match name.as_str() {
                    "conv" => Primitive::Conv { channels, window },
                    "linear" => Primitive::Linear { width: channels },
                    "max_pool" => Primitive::MaxPool(window),
                    "relu" => Primitive::Relu,
                    "add" => Primitive::Add,
                    "flatten" => Primitive::Flatten,
                    _ => bail!("no operation is named {name}"),
                };
                torso.push(primitive, &inputs, &name);
            }
            Ok(Self(Exclusive::new(BorrowedTorso::new(&torso, may_use_int16)?)))
        })
    }

    fn forward(
        &self,
        weights: Vec<Floats>,
        pictures: PyReadonlyArrayDyn<u8>,
        mut features: Room<f32>,
        records: bool,
        threads: usize,
    ) -> PyResult<Option<Recording>> {
        let (python, pass) =
            (pictures.py(), if records { Pass::Training } else { Pass::Inference });
        let (weights, pictures, features) =
            (slices(&weights)?, pictures.as_slice()?, features.as_slice_mut()?);
        let recorded = self.0.detached(python, |torso| {
            on_threads(threads, |it| torso.forward(it, &weights, pictures, features, pass))
        })?;
        Ok(recorded.map(|it| Recording(Exclusive::new(Some(it)))))
    }

    fn backward(
        &self,
        weights: Vec<Floats>,
        recording: &Recording,
        of_features: Floats,
        mut gradients: Vec<Room<f32>>,
        threads: usize,
    ) -> PyResult<()> {
        let pass = recording.0.with(|it| it.take().context("this recording is used up"))?;
        let (python, weights, of_features) =
            (of_features.py(), slices(&weights)?, of_features.as_slice()?);
        let gradients = gradients.iter_mut().map(|it| it.as_slice_mut());
        let mut gradients = gradients.collect::<Result<Vec<_>, _>>()?;
        self.0.detached(python, |torso| {
            on_threads(threads, |it| {
                torso.backward(it, &weights, pass, of_features, &mut gradients)
            })
        })
    }
}

#[pyfunction]
pub fn recover_bytes(
    floats: Floats,
    divisor: u8,
    mut bytes: Room<u8>,
    threads: usize,
) -> PyResult<bool> {
    let (python, floats, bytes) = (floats.py(), floats.as_slice()?, bytes.as_slice_mut()?);
    let recover = |workers: &Workers| paac_nn::recover_bytes(workers, floats, divisor, bytes);
    python.detach(|| guarded(|| on_threads(threads, recover)))
}

fn slices<'a>(arrays: &'a [Floats]) -> PyResult<Vec<&'a [f32]>> {
    arrays.iter().map(|it| Ok(it.as_slice()?)).collect()
}

/// The pool that `work` is given has no helpers, and passes its jobs on to the shared threads.
fn on_threads<R>(count: usize, work: impl FnOnce(&Workers) -> Result<R>) -> Result<R> {
    threads::on_threads(count, || work(&Workers::new(1)?))
}
