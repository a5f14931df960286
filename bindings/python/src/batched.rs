//! Many preprocessed games, for `paac.AtariVectorEnv` and `paac.envpool`.

use anyhow::{Result, ensure};
use numpy::{PyArray1, PyReadonlyArray1};
use paac::embedding::check_memory_of_environments;
use paac_compat::{Batch, BatchSettings, BatchedEnv, Report, Request};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::openmp;
use crate::shared::{self, Exclusive, guarded, to_bytes};

/// The rows of a batch's numbers. `_batch.py` names them in the same order.
const COLUMNS: [fn(&Report) -> i32; 10] = [
    |it| it.id as i32,
    |it| it.reward,
    |it| it.unclipped_reward,
    |it| it.terminated.into(),
    |it| it.truncated.into(),
    |it| it.game_over.into(),
    |it| it.lives,
    |it| it.frame_number as i32,
    |it| it.episode_frame_number as i32,
    |it| it.elapsed as i32,
];

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// Observations, numbers, RAM, executed actions, and each final observation with its row.
type Arrays<'py> =
    (Array<'py, u8>, Array<'py, i32>, Array<'py, u8>, Array<'py, i8>, Vec<(usize, Array<'py, u8>)>);

#[pyclass(frozen, module = "paac._native")]
pub struct Batched {
    envs: Exclusive<BatchedEnv>,
    frame_skip: usize,
    threads: usize,
}

#[pymethods]
impl Batched {
    #[new]
    fn new(python: Python, settings: &str) -> PyResult<Self> {
        let settings = parse(settings)?;
        check_memory_of_environments(settings.peak_bytes(), settings.thread_count())
            .map_err(|error| PyMemoryError::new_err(error.to_string()))?;
        let envs = python.detach(|| guarded(|| BatchedEnv::new(&settings)))?;
        let (frame_skip, threads) = (settings.frame_skip(), settings.thread_count());
        Ok(Self { envs: Exclusive::new(envs), frame_skip, threads })
    }

    /// The number of actions that environments with these settings offer.
    #[staticmethod]
    fn count_actions(settings: &str) -> PyResult<usize> {
        let settings = parse(settings)?;
        guarded(|| Ok(settings.actions()?.len()))
    }

    fn action_names(&self) -> PyResult<Vec<String>> {
        self.envs.with(|envs| Ok(envs.actions().iter().map(|action| action.name()).collect()))
    }

    /// Each of `resets` is an environment and perhaps a seed. The `observed` report as they are.
    fn reset(
        &self,
        python: Python,
        resets: Vec<(usize, Option<u32>)>,
        observed: Vec<usize>,
    ) -> PyResult<()> {
        let mut requests =
            Vec::from_iter(resets.into_iter().map(|(id, seed)| (id, Request::Reset(seed))));
        if !observed.is_empty() {
            requests.extend(observed.into_iter().map(|id| (id, Request::Observe)));
            requests.sort_by_key(|&(id, _)| id);
        }
        self.envs.detached(python, |envs| {
            let is_partial = requests.iter().any(|(_, it)| matches!(it, Request::Observe));
            ensure!(
                !is_partial || !envs.last_received().is_empty(),
                "reset every environment first"
            );
            envs.enqueue(requests)?;
            envs.start()
        })
    }

    fn send(
        &self,
        python: Python,
        actions: PyReadonlyArray1<i64>,
        ids: Option<PyReadonlyArray1<i64>>,
    ) -> PyResult<()> {
        let (actions, ids) = (indices(actions), ids.map(indices));
        self.envs.detached(python, |envs| {
            enqueue_steps(envs, actions, ids)?;
            envs.start()
        })
    }

    fn recv<'py>(&self, python: Python<'py>) -> PyResult<Arrays<'py>> {
        Ok(self.to_arrays(python, self.envs.detached(python, BatchedEnv::receive)?))
    }

    /// As `send` and `recv`, without a thread in between.
    fn step<'py>(
        &self,
        python: Python<'py>,
        actions: PyReadonlyArray1<i64>,
        ids: Option<PyReadonlyArray1<i64>>,
    ) -> PyResult<Arrays<'py>> {
        let (actions, ids) = (indices(actions), ids.map(indices));
        let batch = self.envs.detached(python, |envs| {
            enqueue_steps(envs, actions, ids)?;
            openmp::beside_kernels(self.threads, || envs.receive())
        })?;
        Ok(self.to_arrays(python, batch))
    }

    fn screen<'py>(&self, python: Python<'py>, id: usize) -> PyResult<Array<'py, u8>> {
        let screen =
            self.envs.detached(python, |envs| Ok(shared::screen_in_colour(envs.console(id)?)))?;
        Ok(PyArray1::from_vec(python, screen))
    }

    fn save_env<'py>(&self, python: Python<'py>, id: usize) -> PyResult<Bound<'py, PyBytes>> {
        to_bytes(python, &self.envs.detached(python, |envs| envs.save_env(id))?)
    }

    fn restore_envs<'py>(
        &self,
        python: Python<'py>,
        states: Vec<(usize, PyBackedBytes)>,
    ) -> PyResult<Arrays<'py>> {
        let states = Vec::from_iter(states.iter().map(|(id, state)| (*id, &state[..])));
        Ok(self.to_arrays(python, self.envs.detached(python, |envs| envs.restore_envs(&states))?))
    }

    fn save<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        to_bytes(python, &self.envs.detached(python, BatchedEnv::save)?)
    }

    fn restore(&self, python: Python, state: &[u8]) -> PyResult<()> {
        self.envs.detached(python, |envs| envs.restore(state))
    }
}

impl Batched {
    /// Python owns each array, so nothing here can write to it again.
    fn to_arrays<'py>(
        &self,
        python: Python<'py>,
        Batch { observations, reports }: Batch,
    ) -> Arrays<'py> {
        let numbers = COLUMNS.iter().flat_map(|column| reports.iter().map(column)).collect();
        let (mut ram, mut executed, mut finals) = (Vec::new(), Vec::new(), Vec::new());
        for (row, report) in reports.into_iter().enumerate() {
            ram.extend(report.ram);
            executed.extend(report.executed_actions);
            executed.resize((row + 1) * self.frame_skip, -1);
            finals.extend(report.final_observation.map(|it| (row, PyArray1::from_vec(python, it))));
        }
        let [observations, ram] = [observations, ram].map(|it| PyArray1::from_vec(python, it));
        (
            observations,
            PyArray1::from_vec(python, numbers),
            ram,
            PyArray1::from_vec(python, executed),
            finals,
        )
    }
}

fn parse(settings: &str) -> PyResult<BatchSettings> {
    guarded(|| Ok(serde_json::from_str(settings)?))
}

/// A negative number becomes one that is out of every range.
fn indices(numbers: PyReadonlyArray1<i64>) -> Vec<usize> {
    numbers.as_array().iter().map(|&it| it.try_into().unwrap_or(usize::MAX)).collect()
}

/// Without `ids`, the actions are for the environments that were last received.
fn enqueue_steps(
    envs: &mut BatchedEnv,
    actions: Vec<usize>,
    ids: Option<Vec<usize>>,
) -> Result<()> {
    let ids = match ids {
        Some(ids) => ids,
        None if envs.last_received().is_empty() => {
            anyhow::bail!("call reset before the first step")
        }
        None => envs.last_received().into(),
    };
    let (given, wanted) = (actions.len(), ids.len());
    ensure!(
        given == wanted,
        "there are {given} actions for {wanted} environments; give one for each"
    );
    envs.enqueue(ids.into_iter().zip(actions.into_iter().map(Request::Step)).collect())
}
