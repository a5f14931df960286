//! Environments that Gymnasium makes and steps, in the Python that this process may be a part of.
//!
//! The Python package [`install`]s a [`Gymnasium`]. Without one, a stored [`GymnasiumId`] can still be
//! read, since a run keeps its [`EnvRecord`] beside it.

mod picture;
mod record;
mod spaces;

use std::collections::BTreeSet;
use std::error::Error;
use std::fmt;
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, ensure};

pub use picture::PictureResizer;
pub use record::{EnvRecord, Identity, Mismatch};
pub use spaces::{ObservationSpace, ObservationType, Spaces};

use crate::{Outcome, Screens};

/// The keyword arguments with which an environment is made.
pub type Kwargs = serde_json::Map<String, serde_json::Value>;

const LONGEST_ID: usize = 200;

static INSTALLED: OnceLock<&'static dyn Gymnasium> = OnceLock::new();

pub trait Gymnasium: Sync {
    /// Checks that an id without a module is registered.
    fn check_registered(&self, id: &str) -> Result<()>;

    /// Imports the module of an id that the user named. No other method imports one, and an id with a
    /// module can be made only after this.
    fn import(&self, id: &str) -> Result<()>;

    /// See [`GymnasiumId::describe`].
    fn describe(
        &self,
        id: &str,
        kwargs: &Kwargs,
        reading: Option<ObservationType>,
    ) -> Result<EnvRecord>;

    /// Makes an environment for each of the `seeds`, which serve whatever it draws as it is made.
    fn open(&self, factory: &GymnasiumFactory, seeds: &[u32]) -> Result<Box<dyn GymnasiumVector>>;
}

/// What one step gave one environment.
pub struct GymnasiumStep {
    /// Its reward is the task's own, which scores add up.
    pub outcome: Outcome,
    /// The reward to learn from, as the environment's wrappers left it.
    pub reward: f32,
}

/// Some environments that step together. Each of `frames` holds one frame for each of them.
pub trait GymnasiumVector {
    fn reset(&mut self, seeds: &[u32], frames: &mut [u8]) -> Result<()>;

    /// An environment without an action is not stepped. Where an episode ends, its final frame goes to
    /// `last_frames`, and the next episode's first to `frames`.
    fn step(
        &mut self,
        actions: &[Option<Vec<f64>>],
        frames: &mut [u8],
        last_frames: &mut [u8],
    ) -> Result<Vec<GymnasiumStep>>;

    /// Gives what the first environment has shown of its first episode since the last call.
    fn take_screens(&mut self) -> Result<Screens>;
}

pub fn install(gymnasium: &'static dyn Gymnasium) {
    INSTALLED.get_or_init(|| gymnasium);
}

pub(crate) fn installed() -> Result<&'static dyn Gymnasium> {
    INSTALLED.get().copied().context(
        "Gymnasium's other environments need the paac command of the Python package, which `pip install .` makes in a checkout",
    )
}

/// An id such as `LunarLander-v3` or `my_module:Maze-v0`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GymnasiumId(&'static str);

impl GymnasiumId {
    /// Each distinct id is kept for good, so that an id can be a plain value.
    pub fn new(id: &str) -> Result<Self> {
        static KNOWN: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
        ensure!(
            (1..=LONGEST_ID).contains(&id.len()) && !id.contains(char::is_control),
            "an id has 1 to {LONGEST_ID} printable letters"
        );
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = known.get(id).copied().unwrap_or_else(|| id.to_owned().leak());
        known.insert(kept);
        Ok(Self(kept))
    }

    pub fn as_str(self) -> &'static str {
        self.0
    }

    pub fn has_module(self) -> bool {
        self.0.contains(':')
    }

    /// Whether it stands for a function that no module holds, and so names nothing that can be made.
    pub fn is_anonymous(self) -> bool {
        self.0.starts_with("<function>:")
    }

    pub fn without_module(self) -> &'static str {
        self.0.rsplit(':').next().unwrap_or_default()
    }

    /// Imports the id's module. That runs its code, so this is only for an id that the user named,
    /// and never for a stored one.
    pub fn import(self) -> Result<()> {
        installed()?.import(self.0)
    }

    /// Makes the environment and plays a few steps, to check it and to record what it is. Without a
    /// `reading`, the observations' shape and bounds decide how they are read.
    pub fn describe(self, kwargs: &Kwargs, reading: Option<ObservationType>) -> Result<EnvRecord> {
        installed()?.describe(self.0, kwargs, reading)
    }
}

#[derive(Clone)]
pub struct GymnasiumFactory {
    pub id: GymnasiumId,
    pub kwargs: Kwargs,
    pub spaces: Spaces,
    /// The most processes that may step a vector's environments, this one included.
    pub processes: usize,
    /// Whether a vector keeps what it shows, for [`GymnasiumVector::take_screens`].
    pub renders: bool,
}

/// An exception that an environment raised.
#[derive(Debug)]
pub struct EnvironmentFault {
    pub traceback: String,
    pub exception: Box<dyn Error + Send + Sync>,
}

impl fmt::Display for EnvironmentFault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the environment raised {}", self.exception)
    }
}

impl Error for EnvironmentFault {}
