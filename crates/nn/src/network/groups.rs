//! A network that several threads run at once, each for its own group of environments.

use std::any::Any;

use anyhow::Result;
use paac_pool::Workers;

use super::recording::{Forward, Recording};
use super::{Buffer, Network};
use crate::cpu::{CpuEngine, Passes, STEP_GROUP, SharedModel};
use crate::hidden::Unrolling;
use crate::interleaving::Interleaving;
use crate::observations::Batch;
use crate::{HiddenState, NetworkSpec, Outputs, Pass, Rows, ValueScale};

/// The network as one group has it. It shares the weights, and records passes of its own.
pub struct NetworkGroup<'a> {
    /// The threads that work for this group.
    pub workers: &'a Workers,
    spec: &'a NetworkSpec,
    value_scale: ValueScale,
    rollout: u64,
    model: SharedModel<'a>,
    passes: &'a mut Passes,
    recording: &'a mut Recording,
}

impl Network {
    /// The environments that each of [`Self::play_in_groups`]'s groups should have, but for the last.
    /// It is `None` on a back end that takes only whole batches.
    pub fn group_size(&self) -> Option<usize> {
        (&*self.engine as &dyn Any).is::<CpuEngine>().then_some(STEP_GROUP)
    }

    /// Begins the rollout that has this id, and lets the workers `play` each of the `groups` through it.
    ///
    /// Each group must record the same number of steps. Outputs and recorded rows are then the same to
    /// the bit as if every step had been one batch.
    pub fn play_in_groups<T: Send, R: Send>(
        &mut self,
        rollout: u64,
        groups: Vec<T>,
        play: impl Fn(T, NetworkGroup) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.rollout = Some(rollout);
        self.discard_passes();
        let (spec, value_scale) = (&self.spec, self.value_scale());
        let engine: Option<&mut CpuEngine> = (&mut *self.engine as &mut dyn Any).downcast_mut();
        let engine = engine.expect("a back end that has groups");
        let (model, mut passes) = engine.split(groups.len());
        let mut recordings = Vec::from_iter(groups.iter().map(|_| Recording::default()));
        let tasks = groups.into_iter().zip(passes.iter_mut().zip(&mut recordings));
        let results = self.workers.map_in_teams(tasks, |(group, (passes, recording)), workers| {
            play(
                group,
                NetworkGroup { workers, spec, value_scale, rollout, model, passes, recording },
            )
        });
        let results = results.into_iter().collect::<Result<_>>()?;

        let steps = recordings.first().map_or(0, |it| it.passes);
        assert!(recordings.iter().all(|it| it.passes == steps), "as many steps in each group");
        let order =
            Interleaving::new(&Vec::from_iter(recordings.iter().map(Recording::rows)), steps);
        engine.join(passes, &order);
        self.recording = Recording::interleave(&recordings, &order);
        if steps > 0 {
            self.expect_buffer(Buffer::Gradient);
        }
        Ok(results)
    }
}

impl NetworkGroup<'_> {
    /// [`Network::forward`] on one step of the group. `frames` has each environment's stack in turn.
    pub fn step(
        &mut self,
        frames: &[&[u8]],
        hidden: &mut HiddenState,
        pass: Pass,
    ) -> Result<Outputs> {
        self.forward(frames, Rows::Step { rollout: self.rollout, first: 0 }, hidden, pass)
    }

    /// Infers for observations that are no step of the rollout.
    pub fn sample(&mut self, frames: &[&[u8]], hidden: &mut HiddenState) -> Result<Outputs> {
        self.forward(frames, Rows::Sample, hidden, Pass::Inference)
    }

    fn forward(
        &mut self,
        frames: &[&[u8]],
        rows: Rows,
        hidden: &mut HiddenState,
        pass: Pass,
    ) -> Result<Outputs> {
        let Self { workers, spec, value_scale, model, .. } = *self;
        let batch = Batch { shape: spec.input, frames, rows };
        let engine =
            |unrolling: &Unrolling| model.forward(workers, self.passes, batch, unrolling, pass);
        self.recording.step(
            Forward { spec, value_scale, pass, engine },
            (rows, batch.len()),
            hidden,
        )
    }
}
