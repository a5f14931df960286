//! Deep Q-learning from a replay memory (Mnih and others, Nature 518), with double, n-step and
//! mixed targets, and elastic averaging of several learners (Zhang and others, arXiv 1412.6651).

use anyhow::Result;
use tch::{Kind, Tensor};

use super::parts::exploration::Exploration;
use super::parts::policy::largest;
use super::parts::replay::{Place, Replay};
use super::parts::target::{Fit, Lesson, Target};
use super::{Actor, Algorithm, Pace, Update, mean};
use paac_nn::{Model, Tape};
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose};
use paac_nn::Arrays;

pub struct Dqn {
    pub exploration: Exploration,
    pub networks: Networks,
    pub batch_size: usize,
    /// Environment steps for each optimiser step.
    pub learn_every: u64,
    pub learn_after: usize,
    pub targets: Targets,
    pub fit: Fit,
    pub seed: u64,
}

pub enum Networks {
    /// The actor's model learns.
    Single(Box<Target>),
    /// The learners take turns. The actor's model is their centre and their target network; after
    /// `every` steps of its own, a learner and the centre each move `alpha` of the way to the other.
    Elastic { learners: Vec<Model>, alpha: f64, every: u64 },
}

#[derive(Clone, Copy)]
pub struct Targets {
    pub n_step: usize,
    /// Whether the learning network picks the next action, for the target network to value.
    pub double: bool,
    /// The share of the game's own return, where that is known.
    pub mixed: f32,
}

impl Algorithm for Dqn {
    fn statistics(&self) -> &'static [&'static str] {
        Fit::STATISTICS
    }

    fn begin(&mut self, actor: &mut Actor) {
        self.networks.twins().iter_mut().for_each(|twin| twin.blend(&mut actor.model, 1.0));
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let played =
            actor.play(Tape::Follow, self.exploration.chooser(pace.steps_done), watch)?.played;
        let (model, replay) = (&mut actor.model, actor.replay.as_ref().expect("DQN's replay"));
        self.networks.twins().iter_mut().for_each(|twin| twin.take_input_scaling(model));

        let random = &mut random::stream(self.seed, Purpose::Recall, pace.updates_done as usize);
        let mut statistics = Vec::new();
        for turn in
            pace.steps_done / self.learn_every..(pace.steps_done + played.steps) / self.learn_every
        {
            if let Some(places) =
                replay.draw(self.batch_size, self.targets.n_step, self.learn_after, random)
            {
                statistics.push(self.learn(model, replay, &places, (turn, pace.rate), watch)?);
            }
        }
        if statistics.is_empty() {
            statistics
                .push(Tensor::zeros(Fit::STATISTICS.len() as i64, (Kind::Float, model.device())));
        }
        Ok(Update { statistics: mean(&statistics), rate: pace.rate, played })
    }

    fn save(&self) -> Arrays {
        match &self.networks {
            Networks::Single(target) => target.save(),
            Networks::Elastic { learners, .. } => Model::save_twins(learners, "learner"),
        }
    }

    fn restore(&mut self, tensors: &Arrays) -> Result<()> {
        match &mut self.networks {
            Networks::Single(target) => target.restore(tensors),
            Networks::Elastic { learners, .. } => {
                Model::restore_twins(learners, "learner", tensors)
            }
        }
    }
}

impl Dqn {
    /// The optimiser step with the number `turn`.
    pub(super) fn learn(
        &mut self,
        model: &mut Model,
        replay: &Replay,
        places: &[Place],
        (turn, rate): (u64, f64),
        watch: &mut Stopwatch,
    ) -> Result<Tensor> {
        let (online, target) = self.networks.of_turn(model, turn);
        let (frames, recalled) = (replay.frames(), replay.recall(places, self.targets.n_step));
        let next_sight = frames.sight(&recalled.next_stacks);
        let mut next = target.judge(next_sight, Tape::Glance)?;
        if self.targets.double {
            let picker = online.judge(next_sight, Tape::Glance)?;
            next.values = next.of_actions(&Vec::from_iter(picker.rows().map(largest)));
        }
        let aim = |(row, &place): (usize, &Place)| {
            let aim = recalled.rewards[row] + recalled.discounts[row] * next.values[row];
            let own_return = (self.targets.mixed > 0.0).then(|| replay.own_return(place)).flatten();
            own_return.map_or(aim, |own| aim + self.targets.mixed * (own - aim))
        };
        let targets = places.iter().enumerate().map(aim).collect();
        let features = online.study(frames.sight(&recalled.stacks));
        watch.lap(Phase::Forward);

        let lesson = Lesson { frames, features, actions: &recalled.actions, targets };
        let statistics = self.fit.step(online, lesson, rate, watch);
        self.networks.settle(model, turn, self.learn_every);
        watch.lap(Phase::Optimize);
        Ok(statistics)
    }
}

impl Networks {
    fn twins(&mut self) -> &mut [Model] {
        match self {
            Self::Single(target) => std::slice::from_mut(&mut target.model),
            Self::Elastic { learners, .. } => learners,
        }
    }

    /// The one that learns, and its target network.
    fn of_turn<'a>(
        &'a mut self,
        actors: &'a mut Model,
        turn: u64,
    ) -> (&'a mut Model, &'a mut Model) {
        match self {
            Self::Single(target) => (actors, &mut target.model),
            Self::Elastic { learners, .. } => {
                let learner = turn as usize % learners.len();
                (&mut learners[learner], actors)
            }
        }
    }

    fn settle(&mut self, actors: &mut Model, turn: u64, steps_per_turn: u64) {
        match self {
            Self::Single(target) => {
                target.follow(actors, turn * steps_per_turn..(turn + 1) * steps_per_turn)
            }
            &mut Self::Elastic { ref learners, alpha, every } => {
                if (turn / learners.len() as u64 + 1).is_multiple_of(every) {
                    let (learner, centre) = self.of_turn(actors, turn);
                    learner.blend(centre, alpha);
                    // The gap is now `1 - alpha` of what it was.
                    centre.blend(learner, alpha / (1.0 - alpha));
                }
            }
        }
    }
}
