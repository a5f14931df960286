//! The trainer's way to Gymnasium: calls into `paac._gymnasium`.

use anyhow::{Error, Result, anyhow, ensure};
use numpy::{PyArray1, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use paac_env::gymnasium::{
    EnvRecord, EnvironmentFault, Gymnasium, GymnasiumFactory, GymnasiumStep, GymnasiumVector,
    Kwargs, ObservationType, PictureResizer, Spaces,
};
use paac_env::{EnvId, Outcome, Screens};
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::shared::value_error;

pub struct PythonGymnasium;

/// A `paac._gymnasium._vector.Vector`, which goes back to its session as this is dropped.
struct Vector(Py<PyAny>);

/// The reward to learn from, the task's own, and whether the episode was terminated or truncated.
#[derive(FromPyObject)]
struct PythonStep(f32, f64, bool, bool);

/// Takes the GIL for `work`. A refusal becomes a plain error, and any other exception a fault.
pub fn attached<T>(work: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
    Python::attach(|python| work(python).or_else(|exception| Err(explained(python, exception)?)))
}

fn explained(python: Python, exception: PyErr) -> PyResult<Error> {
    let refusal = python.import("paac._gymnasium._spaces")?.getattr("Refusal")?;
    if exception.is_instance(python, &refusal) {
        return Ok(anyhow!("{}", exception.value(python)));
    }
    let value = exception.clone_ref(python).into_value(python);
    let lines = python.import("traceback")?.call_method1("format_exception", (value,))?;
    let traceback = lines.extract::<Vec<String>>()?.concat();
    Ok(EnvironmentFault { traceback, exception: exception.into() }.into())
}

/// The exception of the user's own code, if that is the cause.
pub fn own_exception(error: &Error) -> Option<&PyErr> {
    error.downcast_ref::<EnvironmentFault>()?.exception.downcast_ref()
}

fn call<'py>(
    python: Python<'py>,
    function: &str,
    arguments: impl PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    python.import("paac._gymnasium._environments")?.call_method1(function, arguments)
}

/// The `type` that the description of such observations has.
fn name_of(reading: ObservationType) -> &'static str {
    match reading {
        ObservationType::Picture => "Picture",
        ObservationType::Vector => "Vector",
    }
}

impl Gymnasium for PythonGymnasium {
    fn check_registered(&self, id: &str) -> Result<()> {
        attached(|python| call(python, "check_registered", (id,)).map(drop))
    }

    fn import(&self, id: &str) -> Result<()> {
        attached(|python| call(python, "import_named", (id,)).map(drop))
    }

    fn describe(
        &self,
        id: &str,
        kwargs: &Kwargs,
        reading: Option<ObservationType>,
    ) -> Result<EnvRecord> {
        let arguments = (id, serde_json::to_string(kwargs)?, reading.map(name_of));
        let json: String = attached(|python| call(python, "describe", arguments)?.extract())?;
        Ok(serde_json::from_str(&json)?)
    }

    fn open(&self, factory: &GymnasiumFactory, seeds: &[u32]) -> Result<Box<dyn GymnasiumVector>> {
        let GymnasiumFactory { id, kwargs, spaces, processes, renders } = factory;
        let (kwargs, reading) =
            (serde_json::to_string(kwargs)?, name_of(spaces.observation.kind()));
        let arguments = (id.as_str(), kwargs, reading, seeds, *processes, *renders);
        let vector = attached(|python| Ok(call(python, "open_vector", arguments)?.unbind()))?;
        Ok(Box::new(Vector(vector)))
    }
}

impl GymnasiumVector for Vector {
    fn reset(&mut self, seeds: &[u32], frames: &mut [u8]) -> Result<()> {
        let first: PyBackedBytes = attached(|python| {
            Ok(self.0.bind(python).call_method1("reset", (seeds,))?.extract()?)
        })?;
        copy(&first, frames)
    }

    fn step(
        &mut self,
        actions: &[Option<Vec<f64>>],
        frames: &mut [u8],
        last_frames: &mut [u8],
    ) -> Result<Vec<GymnasiumStep>> {
        let numbers = Vec::from_iter(actions.iter().flatten().flatten().copied());
        let idle = Vec::from_iter((0..actions.len()).filter(|&at| actions[at].is_none()));
        let (newest, steps, finals): (PyBackedBytes, Vec<PythonStep>, Vec<PyBackedBytes>) =
            attached(|python| {
                let arguments = (PyArray1::from_vec(python, numbers), idle);
                self.0.bind(python).call_method1("step", arguments)?.extract()
            })?;
        copy(&newest, frames)?;
        let step = |PythonStep(reward, score, game_over, limit_reached)| GymnasiumStep {
            outcome: Outcome { reward: score, game_over, limit_reached, life_lost: false },
            reward,
        };
        let steps = Vec::from_iter(steps.into_iter().map(step));
        let places = last_frames.chunks_mut(frames.len() / actions.len()).zip(&steps);
        let ended = places.filter(|(_, step)| step.outcome.ends_episode());
        ended.zip(finals).try_for_each(|((place, _), frame)| copy(&frame, place))?;
        Ok(steps)
    }

    fn take_screens(&mut self) -> Result<Screens> {
        let (frames, width, frames_per_second): (Vec<PyBackedBytes>, _, _) =
            attached(|python| self.0.bind(python).call_method0("take_screens")?.extract())?;
        let frames = frames.iter().map(|bytes| bytes.as_chunks().0.to_vec()).collect();
        Ok(Screens { frames, width, frames_per_second })
    }
}

impl Drop for Vector {
    fn drop(&mut self) {
        Python::attach(|python| {
            if let Err(error) = call(python, "release_vector", (&self.0,)) {
                error.write_unraisable(python, None);
            }
        });
    }
}

fn copy(frames: &[u8], place: &mut [u8]) -> Result<()> {
    ensure!(frames.len() == place.len(), "the environment's observations changed their size");
    place.copy_from_slice(frames);
    Ok(())
}

#[pyfunction]
pub fn is_built_in(id: &str) -> bool {
    EnvId::built_in(id).is_ok()
}

/// Checks an environment's spaces, and gives them as a run stores them. Both are JSON.
#[pyfunction]
pub fn checked_spaces(json: &str) -> PyResult<String> {
    let spaces = serde_json::from_str(json).and_then(serde_json::from_value::<Spaces>);
    spaces.map(|it| it.to_string()).map_err(|error| value_error(error.into()))
}

/// The 84x84 frame of a contiguous picture `[height, width, channels]`, with one or three channels.
#[pyfunction]
pub fn picture_frame<'py>(picture: PyReadonlyArrayDyn<'py, u8>) -> PyResult<Bound<'py, PyBytes>> {
    let Ok(shape @ [(1..), (1..), 1 | 3]) = <[usize; 3]>::try_from(picture.shape()) else {
        return Err(value_error(anyhow!("{:?} is not a picture's shape", picture.shape())));
    };
    let frame = PictureResizer::new(shape).frame(picture.as_slice()?);
    Ok(PyBytes::new(picture.py(), &frame))
}
