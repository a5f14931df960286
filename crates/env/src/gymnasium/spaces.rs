//! What a Gymnasium environment observes and takes. A run stores this, so that its network can be
//! built without the environment.

use std::fmt;

use anyhow::{Error, Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::{ActionSpace, Shape};

const MOST_INPUTS: usize = 65_536;
const MOST_OUTPUTS: usize = 8192;
const LONGEST_SIDE: usize = 4096;
/// An `f64` holds every whole number up to this.
const LARGEST_START: u64 = 1 << 52;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Spaces {
    pub observation: ObservationSpace,
    pub action: ActionSpace,
    /// NumPy's name for the type of an action's numbers.
    pub action_dtype: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unchecked {
    observation: ObservationSpace,
    action: ActionSpace,
    action_dtype: String,
}

/// How the network reads an observation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum ObservationType {
    /// Resampled to 84x84, with the last four stacked
    Picture,
    /// Its numbers, in one row
    Vector,
}

/// An observation space, with the shape that the environment gives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", deny_unknown_fields)]
pub enum ObservationSpace {
    /// The network sees its numbers in one row.
    Vector { shape: Vec<usize> },
    /// The network sees it as a screen: see [`super::PictureResizer`]. Its levels run from `black` to `white`.
    Picture {
        shape: Vec<usize>,
        #[serde(default)]
        black: f64,
        white: f64,
    },
}

impl ObservationSpace {
    pub fn kind(&self) -> ObservationType {
        match self {
            Self::Vector { .. } => ObservationType::Vector,
            Self::Picture { .. } => ObservationType::Picture,
        }
    }
}

impl Spaces {
    /// These spaces, with a policy's real numbers standing for what they do in `other`.
    pub fn scaled_as(&self, other: &Self) -> Self {
        let mut spaces = self.clone();
        if let ActionSpace::Box { center, scale, .. } = &mut spaces.action
            && let ActionSpace::Box { center: their_center, scale: their_scale, .. } = &other.action
        {
            (*center, *scale) = (their_center.clone(), their_scale.clone());
        }
        spaces
    }

    pub fn shape(&self) -> Shape {
        match &self.observation {
            ObservationSpace::Vector { shape } => Shape::floats(size(shape)),
            ObservationSpace::Picture { .. } => Shape::SCREEN,
        }
    }
}

fn size(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}

impl TryFrom<Unchecked> for Spaces {
    type Error = Error;

    fn try_from(Unchecked { observation, action, action_dtype }: Unchecked) -> Result<Self> {
        // Only a stored space says how a policy's numbers are scaled.
        let action = match action {
            ActionSpace::Box { low, high, shape, center, .. } if center.is_empty() => {
                ActionSpace::real(low, high, shape)
            }
            action => action,
        };
        match &observation {
            ObservationSpace::Vector { shape } => ensure!(
                (1..=MOST_INPUTS).contains(&size(shape)),
                "an observation of the shape {shape:?} is read as a vector, which has 1 to {MOST_INPUTS} numbers; shrink it in a wrapper, or give --observation-type picture if it is one"
            ),
            ObservationSpace::Picture { shape, black, white } => ensure!(
                black < white
                    && (2..=3).contains(&shape.len())
                    && shape.iter().all(|side| (1..=LONGEST_SIDE).contains(side)),
                "a picture has 1 to {LONGEST_SIDE} pixels a side, and this is {shape:?}; resize it in a wrapper"
            ),
        }
        let is_small = |start: &i64| start.unsigned_abs() <= LARGEST_START;
        let is_consistent = match &action {
            ActionSpace::Discrete { start, .. } => is_small(start),
            ActionSpace::MultiDiscrete { nvec, start, shape } => {
                [nvec.len(), start.len()] == [size(shape); 2] && start.iter().all(is_small)
            }
            ActionSpace::Box { low, high, shape, center, scale } => {
                [low.len(), high.len(), center.len(), scale.len()] == [size(shape); 4]
            }
        };
        ensure!(is_consistent, "its {} action space is invalid", action.kind());
        let allows = |count: &usize| (1..=MOST_OUTPUTS).contains(count);
        ensure!(
            action.factors().iter().all(allows) && allows(&action.outputs()),
            "an action has 1 to {MOST_OUTPUTS} choices in all, or up to {} real numbers; change its {} space in a wrapper",
            MOST_OUTPUTS / 2,
            action.kind()
        );
        Ok(Self { observation, action, action_dtype })
    }
}

impl fmt::Display for Spaces {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

#[cfg(test)]
mod tests {
    use paac_testing::fuzz;

    use super::*;
    use crate::Pcg64;

    const VALID: [&str; 3] = [
        r#"{"observation":{"type":"Vector","shape":[2,3]},"action":{"type":"Discrete","n":4,"start":-1},"action_dtype":"int64"}"#,
        r#"{"observation":{"type":"Picture","shape":[9,7,3],"black":0.0,"white":255.0},"action":{"type":"MultiDiscrete","nvec":[2,3],"start":[0,1],"shape":[2]},"action_dtype":"int8"}"#,
        r#"{"observation":{"type":"Vector","shape":[]},"action":{"type":"Box","low":[null,-1.0],"high":[2.0,1.0],"shape":[1,2],"center":[0.0,0.0],"scale":[2.0,1.0]},"action_dtype":"float32"}"#,
    ];

    #[test]
    fn stored_spaces_give_the_networks_sizes_and_are_written_as_they_were_read() {
        let expected = [(Shape::floats(6), 4), (Shape::SCREEN, 5), (Shape::floats(1), 4)];
        for (json, sizes) in VALID.into_iter().zip(expected) {
            let spaces: Spaces = serde_json::from_str(json).unwrap();
            assert_eq!((spaces.shape(), spaces.action.outputs()), sizes);
            assert_eq!(spaces.to_string(), json);
        }
    }

    #[test]
    fn fuzzed_spaces_are_refused_or_give_whole_actions() {
        fuzz::damage(&VALID, 3000, |bytes| {
            if let Ok(Spaces { action, .. }) = serde_json::from_slice(bytes) {
                let numbers = action.numbers(&action.sample(&mut Pcg64::new(1, 0)));
                assert_eq!(numbers.len(), action.dimensions());
                assert_eq!(action.output_names().len(), action.outputs());
            }
        });
    }
}
