//! The commands that need no agent. Each takes flags, and the host that it runs under.

use std::path::PathBuf;

use paac::embedding::commands::{self, Reading};
use paac::embedding::{self, Request};
use paac_env::{Element, Shape};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use serde_json::json;

use crate::gymnasium::attached;
use crate::host::hosted;

/// Gives the run's checkpoint.
#[pyfunction]
pub fn train(flags: Vec<String>, host: Bound<PyAny>) -> PyResult<PathBuf> {
    hosted(host, || commands::train(&flags))
}

/// Gives the JSON of `paac eval`. `prepare` takes a description of the observations as JSON, and
/// gives the function that acts on a batch of them.
#[pyfunction]
pub fn evaluate_function(
    flags: Vec<String>,
    episodes: usize,
    prepare: Py<PyAny>,
    host: Bound<PyAny>,
) -> PyResult<String> {
    hosted(host, || {
        let config = commands::evaluation_config(&flags)?;
        let Shape { stack, height, width, element } = config.experiment.shape();
        let description = json!({
            "shape": [stack, height, width],
            "has_bytes": element == Element::Byte,
            "spaces": config.experiment.spaces(),
        });
        let act = attached(|python| prepare.call1(python, (description.to_string(),)))?;
        let mut function = |Request { observations, rows, is_start }| {
            attached(|python| {
                let arguments = (PyByteArray::new(python, &observations), rows, is_start);
                act.bind(python).call1(arguments)?.extract::<Vec<f64>>()
            })
        };
        Ok(serde_json::to_string(&embedding::evaluate_function(&config, episodes, &mut function)?)?)
    })
}

/// Whether the command accepts a word such as `--steps=2M`, or `None` if it has no such flag.
#[pyfunction]
pub fn accepts_flag(command: &str, word: &str) -> Option<bool> {
    let reading = commands::read_flag(command, word);
    (reading != Reading::UnknownFlag).then_some(reading == Reading::Accepted)
}
