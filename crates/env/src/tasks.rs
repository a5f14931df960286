//! The environments that are not Atari games. A new kind is one more entry in [`BUILT_IN`].

use std::sync::{PoisonError, RwLock};

use anyhow::{Result, ensure};

use crate::{EnvId, Environment, Shape, control};

static BUILT_IN: &[&Task] = &[&control::CART_POLE, &control::MOUNTAIN_CAR, &control::ACROBOT];

static REGISTERED: RwLock<Vec<&'static Task>> = RwLock::new(Vec::new());

/// An environment that needs no ROM and has no settings.
#[derive(Debug)]
pub struct Task {
    /// A name and a version, as in `CartPole-v1`.
    pub id: &'static str,
    /// The mean score at which the task counts as solved.
    pub solved_at: f64,
    /// The trainer also calls this to learn the shape and the actions, so it should be cheap.
    pub make: fn() -> Box<dyn Environment>,
}

impl Task {
    pub fn all() -> Vec<&'static Self> {
        [BUILT_IN, &REGISTERED.read().unwrap_or_else(PoisonError::into_inner)].concat()
    }

    /// Makes this task's id parse in this process, for a task that is defined in another crate.
    pub fn register(&'static self) -> Result<()> {
        let taken_by = self.name().parse::<EnvId>().or_else(|_| self.id.parse());
        if let Ok(other) = taken_by {
            let is_self = matches!(other, EnvId::Task(task) if std::ptr::eq(task, self));
            ensure!(is_self, "{} has the name of {other}; give the task another id", self.id);
            return Ok(());
        }
        REGISTERED.write().unwrap_or_else(PoisonError::into_inner).push(self);
        Ok(())
    }

    pub fn shape(&self) -> Shape {
        (self.make)().shape()
    }

    pub fn action_names(&self) -> Vec<String> {
        (self.make)().action_names()
    }

    /// Gives the id without its version.
    pub(crate) fn name(&self) -> &'static str {
        without_version(self.id)
    }
}

pub(crate) fn without_version(id: &str) -> &str {
    id.split('-').next().unwrap_or_default()
}

impl PartialEq for Task {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}
