//! One step as the page is told of it: the frames that led to an observation, and the answer to it.

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::checkpoint::Checkpoint;
use crate::emulator::SCREEN_WIDTH;
use crate::env::{Element, Shape};
use crate::eval::{Decision, FRAMES_PER_SECOND, SoloGame};

/// A control task has no clock, and is shown at 30 steps a second.
const FRAMES_WITHOUT_SCREEN: usize = 2;

pub struct Moment {
    pub json: Value,
    pub seconds: f64,
}

impl Moment {
    /// `scores` are those of the episodes that have ended, of all the `episodes` to play. Once
    /// this one has ended, `decision` is its last.
    pub fn of(
        checkpoint: &Checkpoint,
        (scores, episodes): (&[f64], usize),
        game: &SoloGame,
        decision: &Decision,
    ) -> Result<Self> {
        let (experiment, progress) = (&checkpoint.config.experiment, checkpoint.progress.as_ref());
        let (pictures, shape) = (game.take_pictures(), experiment.env.shape());
        let frames = if pictures.is_empty() { FRAMES_WITHOUT_SCREEN } else { pictures.len() };
        let seconds = frames as f64 / f64::from(FRAMES_PER_SECOND);
        let screens = (!pictures.is_empty())
            .then(|| png_url(pictures.concat().as_flattened(), SCREEN_WIDTH, png::ColorType::Rgb));
        let final_observation = game.final_observation(&decision.observation);
        let bytes = final_observation.as_ref().unwrap_or(&decision.observation);
        // The agent is never shown the final observation, so it has no answer to it.
        let decision = (!game.is_over()).then_some(decision);
        let observation = match shape.element {
            _ if shape == Shape::SCREEN => {
                json!(png_url(bytes, shape.width, png::ColorType::Grayscale)?)
            }
            Element::Byte => json!(bytes),
            Element::Float => json!(bytemuck::pod_collect_to_vec::<u8, f32>(bytes)),
        };
        let json = json!({
            "checkpoint": checkpoint.config.run.checkpoint,
            "env": experiment.env,
            "trained_steps": progress.map(|progress| progress.steps),
            "episode": scores.len() + usize::from(!game.is_over()),
            "episodes": (episodes < usize::MAX).then_some(episodes),
            "mean_score": (!scores.is_empty()).then(|| scores.iter().sum::<f64>() / scores.len() as f64),
            "step": game.so_far().steps,
            "score": game.so_far().score,
            "is_over": game.is_over(),
            "seconds": seconds,
            "frames": frames,
            "screens": screens.transpose()?,
            "observation": observation,
            "action_names": experiment.action_names(),
            "has_action_values": experiment.model().readout.is_q(),
            "logits": decision.map(|it| &it.logits),
            "probabilities": decision.map(|it| &it.policy.0),
            "value": decision.and_then(|it| it.value),
            "action": decision.map(|it| it.action),
        });
        Ok(Self { json, seconds })
    }
}

/// Frames that follow each other in `pixels` come out one below the other.
fn png_url(pixels: &[u8], width: usize, colours: png::ColorType) -> Result<String> {
    let (mut file, height) = (Vec::new(), pixels.len() / width / colours.samples());
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(colours);
    // Flat colours repeat best as they are.
    encoder.set_filter(png::Filter::NoFilter);
    encoder.write_header()?.write_image_data(pixels)?;
    Ok(format!("data:image/png;base64,{}", BASE64_STANDARD.encode(file)))
}
