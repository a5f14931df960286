//! The frame store's observations as the network takes them. No frame is copied.

use paac_env::{FrameStore, ObservationBatch, Shape, VectorEnv};
use paac_nn::{Element, InputShape, Observations, Rows};

pub fn input_shape(Shape { stack, height, width, element }: Shape) -> InputShape {
    let element = match element {
        paac_env::Element::Byte => Element::Byte,
        paac_env::Element::Float => Element::Float,
    };
    InputShape { stack, height, width, element }
}

/// Every environment's observation now.
pub fn of_step(envs: &VectorEnv) -> Observations<'_> {
    of_batch(envs.observations(), envs.rollout_id())
}

/// One step's observations in the rollout with this id.
pub fn of_batch(batch: ObservationBatch, rollout: u64) -> Observations {
    let rows = Rows::Step { rollout, first: batch.first_row };
    Observations { rows, ..of_sample(batch.frames, batch.stacks) }
}

/// A minibatch, or any other observations that are not a step of a rollout.
pub fn of_sample<'a>(frames: &'a FrameStore, stacks: &'a [usize]) -> Observations<'a> {
    let shape = input_shape(frames.shape());
    Observations {
        shape,
        frames: frames.bytes(),
        stamps: frames.stamps(),
        stacks,
        rows: Rows::Sample,
    }
}
