//! One step as the page gets it: the screens that led to an observation, and the agent's decision.

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ColorType, ImageEncoder};
use paac_atari::SCREEN_WIDTH;
use paac_env::{Element, Shape};
use serde_json::{Value, json};

use crate::checkpoint::Checkpoint;
use crate::eval::{Decision, FRAMES_PER_SECOND, RunningEpisode};

/// A control task has no clock, and is shown at 30 steps a second.
const FRAMES_WITHOUT_SCREEN: usize = 2;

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
        episode: &RunningEpisode,
        decision: &Decision,
    ) -> Result<Self> {
        let (experiment, progress) = (&checkpoint.config.experiment, checkpoint.progress.as_ref());
        let (screens, shape) = (episode.take_screens(), experiment.env.shape());
        let frames = if screens.is_empty() { FRAMES_WITHOUT_SCREEN } else { screens.len() };
        let seconds = frames as f64 / f64::from(FRAMES_PER_SECOND);
        let screens = (!screens.is_empty())
            .then(|| png_url(screens.concat().as_flattened(), SCREEN_WIDTH, ColorType::Rgb8));
        let final_observation = episode.final_observation(&decision.observation);
        let bytes = final_observation.as_ref().unwrap_or(&decision.observation);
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
            "logits": decision.map(|it| &it.logits),
            "probabilities": decision.map(|it| &it.policy.0),
            "value": decision.and_then(|it| it.value),
            "action": decision.map(|it| it.action),
        });
        Ok(Self { json, seconds })
    }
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
