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
    pub fn of(
        checkpoint: &Checkpoint,
        scores: &[f64],
        game: &SoloGame,
        decision: &Decision,
    ) -> Result<Self> {
        let (experiment, progress) = (&checkpoint.config.experiment, checkpoint.progress.as_ref());
        let (pictures, shape) = (game.take_pictures(), experiment.env.shape());
        let frames = if pictures.is_empty() { FRAMES_WITHOUT_SCREEN } else { pictures.len() };
        let seconds = frames as f64 / f64::from(FRAMES_PER_SECOND);
        let screens = (!pictures.is_empty())
            .then(|| png_url(pictures.concat().as_flattened(), SCREEN_WIDTH, png::ColorType::Rgb));
        let observation = match shape.element {
            _ if shape == Shape::SCREEN => {
                json!(png_url(&decision.observation, shape.width, png::ColorType::Grayscale)?)
            }
            Element::Byte => json!(decision.observation),
            Element::Float => json!(bytemuck::pod_collect_to_vec::<u8, f32>(&decision.observation)),
        };
        let json = json!({
            "checkpoint": checkpoint.config.run.checkpoint,
            "env": experiment.env,
            "trained_steps": progress.map(|progress| progress.steps),
            "game": scores.len() + 1,
            "mean_score": (!scores.is_empty()).then(|| scores.iter().sum::<f64>() / scores.len() as f64),
            "step": game.so_far().steps,
            "score": game.so_far().score,
            "is_over": game.is_over(),
            "seconds": seconds,
            "frames": frames,
            "screens": screens.transpose()?,
            "observation": observation,
            "action_names": experiment.action_names(),
            "logits": decision.logits,
            "probabilities": decision.policy.0,
            "value": decision.value,
            "action": decision.action,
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
