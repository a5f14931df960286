//! Environments that Gymnasium makes and steps, in the Python that this process may be a part of.
//!
//! The Python package [`install`]s a [`Gymnasium`]. Without one, a stored [`GymnasiumId`] can still be
//! read, since a run keeps its [`Spaces`] beside it.

mod picture;
mod spaces;

use std::collections::BTreeSet;
use std::error::Error;
use std::fmt;
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, ensure};

pub use picture::PictureResizer;
pub use spaces::{ObservationSpace, Spaces};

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

    fn spaces(&self, id: &str, kwargs: &Kwargs) -> Result<Spaces>;

    fn open(&self, factory: &GymnasiumFactory, size: usize) -> Result<Box<dyn GymnasiumVector>>;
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
    ) -> Result<Vec<Outcome>>;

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

/// Such as `LunarLander-v3` or `my_module:Maze-v0`.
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

    pub fn without_module(self) -> &'static str {
        self.0.rsplit(':').next().unwrap_or_default()
    }

    /// It runs the module's code, so it is only for an id that the user named, and never for a
    /// stored one.
    pub fn import(self) -> Result<()> {
        installed()?.import(self.0)
    }

    /// It makes one environment to find them.
    pub fn spaces(self, kwargs: &Kwargs) -> Result<Spaces> {
        installed()?.spaces(self.0, kwargs)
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
