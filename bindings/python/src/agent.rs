//! A trained agent, for `paac.load`.

use std::path::PathBuf;
use std::sync::LazyLock;

use numpy::{PyArray1, PyReadonlyArray1};
use paac::embedding::{EmbeddedAgent, Inference, commands, load_checkpoint};
use paac_env::{Element, Shape};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::host::hosted;
use crate::shared::{Exclusive, to_bytes, value_error};
use crate::threads::on_threads;

/// A batch gets a thread for each so many bytes, which are two Atari observations.
const BYTES_PER_THREAD: usize = 2 * 4 * 84 * 84;
/// Counting them reads files, which takes as long as a small batch.
static CORES: LazyLock<usize> = LazyLock::new(paac_pool::cores);

type Floats<'py> = Bound<'py, PyArray1<f32>>;

#[pyclass(frozen, module = "paac._native")]
pub struct Agent(Exclusive<EmbeddedAgent>);

#[pymethods]
impl Agent {
    #[new]
    fn new(python: Python, path: PathBuf) -> PyResult<Self> {
        let agent = python.detach(|| EmbeddedAgent::of(load_checkpoint(&path)?));
        Ok(Self(Exclusive::new(agent.map_err(value_error)?)))
    }

    #[staticmethod]
    fn from_bytes(python: Python, bytes: &[u8], file: PathBuf) -> PyResult<Self> {
        let agent = python.detach(|| EmbeddedAgent::from_bytes(bytes, file));
        Ok(Self(Exclusive::new(agent.map_err(value_error)?)))
    }

    /// What `from_bytes` takes.
    fn to_bytes<'py>(&self, python: Python<'py>) -> PyResult<(Bound<'py, PyBytes>, PathBuf)> {
        let (bytes, file) = self
            .0
            .with(|agent| Ok((agent.checkpoint.clone().into_bytes()?, agent.file().into())))?;
        Ok((to_bytes(python, &bytes)?, file))
    }

    fn with_weights(&self, python: Python, tensors: Vec<PyReadonlyArray1<f32>>) -> PyResult<Self> {
        let numbers = tensors.iter().map(|it| it.as_array().to_vec()).collect();
        Ok(Self(Exclusive::new(self.0.detached(python, |agent| agent.with_weights(numbers))?)))
    }

    fn folder(&self) -> PyResult<Option<PathBuf>> {
        self.0.with(|agent| Ok(agent.folder()))
    }

    fn history(&self) -> PyResult<Option<Vec<Vec<String>>>> {
        self.0.with(|agent| agent.history())
    }

    /// Gives the JSON of `paac eval`.
    fn evaluate(&self, flags: Vec<String>, host: Bound<PyAny>) -> PyResult<String> {
        let agent = self.0.with(|agent| Ok(agent.checkpoint.clone()))?;
        hosted(host, || Ok(serde_json::to_string(&commands::evaluate(agent, &flags)?)?))
    }

    fn export(&self, flags: Vec<String>, host: Bound<PyAny>) -> PyResult<()> {
        let agent = self.0.with(|agent| Ok(agent.checkpoint.clone()))?;
        hosted(host, || commands::export(agent, &flags))
    }

    /// An observation's frames, height and width, and whether it holds bytes.
    fn input(&self) -> PyResult<([usize; 3], bool)> {
        let Shape { stack, height, width, element } = self.0.with(|agent| Ok(agent.shape))?;
        Ok(([stack, height, width], element == Element::Byte))
    }

    fn metadata(&self) -> PyResult<Vec<(String, String)>> {
        self.0.with(|agent| Ok(agent.metadata.clone()))
    }

    /// Each tensor's name, shape and numbers.
    fn weights<'py>(
        &self,
        python: Python<'py>,
    ) -> PyResult<Vec<(String, Vec<usize>, Floats<'py>)>> {
        self.0.with(|agent| {
            let tensors = agent.weights.0.iter().map(|(name, array)| {
                let numbers = PyArray1::from_slice(python, array.floats().unwrap_or_default());
                (name.clone(), array.shape().into(), numbers)
            });
            Ok(tensors.collect())
        })
    }

    fn infer<'py>(
        &self,
        python: Python<'py>,
        observations: PyReadonlyArray1<u8>,
        episode_starts: Vec<bool>,
    ) -> PyResult<(Floats<'py>, Option<Floats<'py>>)> {
        let observations = observations.as_slice()?;
        let threads = CORES.min(observations.len() / BYTES_PER_THREAD);
        let Inference { logits, values } = self.0.detached(python, |agent| {
            on_threads(threads, || agent.infer(observations.into(), &episode_starts))
        })?;
        Ok((PyArray1::from_vec(python, logits), values.map(|it| PyArray1::from_vec(python, it))))
    }
}
