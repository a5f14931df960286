//! One step as the page gets it: the screens that led to an observation, and the agent's decision.

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ColorType, ImageEncoder};
use paac_env::{ActionSpace, Element, EnvAction, Screens, Shape};
use serde_json::{Value, json};

use crate::checkpoint::Checkpoint;
use crate::eval::{Decision, RunningEpisode};

/// A control task has no clock, and is shown at 30 steps a second.
const SECONDS_WITHOUT_SCREEN: f64 = 1.0 / 30.0;

pub struct Snapshot {
    pub json: Value,
    pub seconds: f64,
}

impl Snapshot {
    /// `scores` are those of the episodes that have ended, of all the `episodes` to play. Once
    /// this one has ended, `decision` is its last.
    pub fn of(
        checkpoint: &Checkpoint,
        (scores, episodes): (&[f64], usize),
        episode: &mut RunningEpisode,
        decision: &Decision,
    ) -> Result<Self> {
        let (experiment, progress) = (&checkpoint.config.experiment, checkpoint.progress.as_ref());
        let (shape, space) = (experiment.shape(), experiment.action_space());
        let Screens { frames: screens, width, frames_per_second } = episode.take_screens()?;
        let (frames, bytes) = (screens.len(), &episode.observation());
        let seconds = match frames {
            0 => SECONDS_WITHOUT_SCREEN,
            _ => frames as f64 / f64::from(frames_per_second),
        };
        let screens =
            (frames > 0).then(|| png_url(screens.concat().as_flattened(), width, ColorType::Rgb8));
        // The agent is never shown the final observation, so it makes no decision there.
        let decision = (!episode.is_over()).then_some(decision);
        let observation = match shape.element {
            _ if shape == Shape::SCREEN => {
                json!(png_url(bytes, shape.width, ColorType::L8)?)
            }
            Element::Byte => json!(bytes),
            Element::Float => json!(bytemuck::pod_collect_to_vec::<u8, f32>(bytes)),
        };
        let json = json!({
            "checkpoint": checkpoint.config.run.checkpoint,
            "env": experiment.env,
            "trained_steps": progress.map(|progress| progress.steps),
            "episode": scores.len() + usize::from(!episode.is_over()),
            "episodes": (episodes < usize::MAX).then_some(episodes),
            "mean_score": (!scores.is_empty()).then(|| scores.iter().sum::<f64>() / scores.len() as f64),
            "step": episode.so_far().steps,
            "score": episode.so_far().score,
            "is_over": episode.is_over(),
            "seconds": seconds,
            "frames": frames,
            "screens": screens.transpose()?,
            "observation": observation,
            "action_names": experiment.action_names(),
            "has_action_values": experiment.network().readout.is_q(),
            "is_continuous": matches!(space, ActionSpace::Box { .. }),
            "is_ram": shape == Shape::RAM,
            "logits": decision.map(|it| &it.logits),
            "probabilities": decision.map(|it| &it.policy),
            "value": decision.and_then(|it| it.value),
            "action": decision.map(|it| chosen_outputs(&space, &it.action)),
        });
        Ok(Self { json, seconds })
    }
}

/// The index of the output that an action chose, or a list with one for each factor.
fn chosen_outputs(space: &ActionSpace, action: &EnvAction) -> Value {
    let EnvAction::MultiDiscrete(choices) = action else {
        return if let EnvAction::Discrete(index) = action { json!(index) } else { Value::Null };
    };
    let start = |factor: usize| space.factors()[..factor].iter().sum::<usize>();
    choices.iter().enumerate().map(|(factor, choice)| start(factor) + choice).collect()
}

/// Frames that follow each other in `pixels` come out one below the other.
fn png_url(pixels: &[u8], width: usize, colours: ColorType) -> Result<String> {
    let height = pixels.len() / width / usize::from(colours.bytes_per_pixel());
    let mut file = Vec::new();
    // Flat colours compress best without a filter.
    PngEncoder::new_with_quality(&mut file, CompressionType::Default, FilterType::NoFilter)
        .write_image(pixels, width as u32, height as u32, colours.into())?;
    Ok(format!("data:image/png;base64,{}", BASE64_STANDARD.encode(file)))
}
