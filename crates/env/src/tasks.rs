//! The environments that are not Atari games. A new kind is one more entry in [`BUILT_IN`].

use std::sync::{PoisonError, RwLock};

use anyhow::{Result, ensure};

use crate::{EnvId, Environment, Shape, control};

static BUILT_IN: &[&Task] = &[
    &control::CART_POLE,
    &control::MOUNTAIN_CAR,
    &control::ACROBOT,
    #[cfg(feature = "examples")]
    &crate::corridor::CORRIDOR,
];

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
        let taken_by = EnvId::built_in(self.name()).or_else(|_| EnvId::built_in(self.id));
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

#[cfg(test)]
mod tests {
    use super::*;

    const fn task(id: &'static str) -> Task {
        Task { id, solved_at: 1.0, make: control::ACROBOT.make }
    }

    #[test]
    fn a_registered_task_is_named_by_its_id_and_hides_no_game_of_a_like_name() {
        static PING: Task = task("Ping-v2");
        assert!("Ping-v2".parse::<EnvId>().is_err());
        PING.register().unwrap();
        PING.register().unwrap();
        assert_eq!(Task::all().iter().filter(|task| task.id == PING.id).count(), 1);
        for typed in ["Ping-v2", "ping"] {
            assert_eq!(typed.parse::<EnvId>().unwrap(), EnvId::Task(&PING));
        }
        assert_eq!(EnvId::Task(&PING).shape().unwrap(), Shape::floats(6));
        assert!("Ping-v1".parse::<EnvId>().unwrap_err().to_string().contains("mean Ping-v2?"));
        assert!("Pong".parse::<EnvId>().unwrap().game().is_some());
    }

    #[test]
    fn a_task_cannot_take_the_name_of_another_or_of_a_game() {
        static TAKEN: [Task; 3] = [task("CartPole-v1"), task("CartPole-v2"), task("Pong-v9")];
        for task in &TAKEN {
            assert!(task.register().unwrap_err().to_string().contains("give the task another id"));
        }
    }
}
