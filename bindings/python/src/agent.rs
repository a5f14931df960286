//! A trained agent, for `paac.load`.

use std::path::PathBuf;

use numpy::PyArray1;
use paac::embedding::{EmbeddedAgent, Inference, load_checkpoint};
use paac_env::{Element, Shape};
use pyo3::prelude::*;

use crate::shared::{Exclusive, value_error};

type Floats<'py> = Bound<'py, PyArray1<f32>>;

#[pyclass(frozen, module = "paac._native")]
pub struct Agent(Exclusive<EmbeddedAgent>);

#[pymethods]
impl Agent {
    #[new]
    fn new(python: Python, path: PathBuf) -> PyResult<Self> {
        let agent = python.detach(|| EmbeddedAgent::of(&load_checkpoint(&path)?));
        Ok(Self(Exclusive::new(agent.map_err(value_error)?)))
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
        observations: &[u8],
        episode_starts: Vec<bool>,
    ) -> PyResult<(Floats<'py>, Option<Floats<'py>>)> {
        let Inference { logits, values } =
            self.0.detached(python, |agent| agent.infer(observations.into(), &episode_starts))?;
        Ok((PyArray1::from_vec(python, logits), values.map(|it| PyArray1::from_vec(python, it))))
    }
}
