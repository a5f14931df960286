//! The run folder of a loop of one's own, for `paac.RunLog`.

use std::path::PathBuf;

use anyhow::Context;
use paac::embedding::{OwnLoopLog, commands};
use paac_env::Episode;
use pyo3::prelude::*;

use crate::host::hosted;
use crate::shared::Exclusive;

/// It holds `None` once it is closed, which frees the folder's lock.
#[pyclass(frozen, module = "paac._native")]
pub struct RunLog(Exclusive<Option<OwnLoopLog>>);

#[pymethods]
impl RunLog {
    /// `hyperparameters` is a JSON object.
    #[new]
    fn new(
        flags: Vec<String>,
        algo: String,
        hyperparameters: &str,
        host: Bound<PyAny>,
    ) -> PyResult<Self> {
        let open = || commands::open_own_loop(&flags, algo, serde_json::from_str(hyperparameters)?);
        Ok(Self(Exclusive::new(Some(hosted(host, open)?))))
    }

    fn folder(&self) -> PyResult<PathBuf> {
        self.with_open(|log| Ok(log.folder().into()))
    }

    fn add_episode(&self, steps: u64, score: f64, length: u64, cut_short: bool) -> PyResult<()> {
        let episode =
            Episode { score, clipped_score: f64::NAN, steps: length, cut_short, idleness: None };
        self.with_open(|log| log.add_episode(steps, episode))
    }

    fn add_metrics(&self, steps: u64, values: Vec<(String, f64)>) -> PyResult<()> {
        self.with_open(|log| log.add_metrics(steps, &values))
    }

    fn close(&self) -> PyResult<()> {
        self.0.with(|log| log.take().map_or(Ok(()), |mut log| log.finish()))
    }
}

impl RunLog {
    fn with_open<R>(&self, work: impl FnOnce(&mut OwnLoopLog) -> anyhow::Result<R>) -> PyResult<R> {
        self.0.with(|log| work(log.as_mut().context("this log is closed; make a new one")?))
    }
}
