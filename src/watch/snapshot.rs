//! One step as the page gets it: the screens that led to an observation, and the agent's decision.

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ColorType, ImageEncoder};
use paac_env::{ActionSpace, Element, EnvAction, Episode, Screens, Shape};
use serde_json::{Value, json};

use crate::checkpoint::Checkpoint;
use crate::eval::{Decision, RunningEpisode, Scene};
use crate::score::Score;
use crate::text;

/// A control task has no clock, and is shown at 30 steps a second.
const SECONDS_WITHOUT_SCREEN: f64 = 1.0 / 30.0;
/// A browser could not redraw a much longer observation at every step.
const MOST_NUMBERS_SHOWN: usize = 1024;

pub struct Snapshot {
    pub json: Value,
    pub seconds: f64,
}

/// The episodes that the watched agent has played.
pub struct Tally {
    /// How many agents were watched before this one.
    pub agent: usize,
    pub ended: Vec<Episode>,
    /// How many episodes it is to play in all.
    pub episodes: usize,
}

impl Tally {
    pub fn is_complete(&self) -> bool {
        self.ended.len() >= self.episodes
    }
}

impl Snapshot {
    /// Takes a snapshot. If `episode` has ended, it must already be in the `tally`, and `decision`
    /// is its last.
    pub fn of(
        checkpoint: &Checkpoint,
        tally: &Tally,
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
            Element::Byte => first_numbers(bytes),
            Element::Float => first_numbers(&bytemuck::pod_collect_to_vec::<u8, f32>(bytes)),
        };
        let score = Score::of(experiment.env, &tally.ended);
        let json = json!({
            "agent": tally.agent,
            "checkpoint": checkpoint.config.run.checkpoint,
            "env": experiment.env,
            "trained_steps": progress.map(|progress| progress.steps),
            "episode": tally.ended.len() + usize::from(!episode.is_over()),
            "episodes": (tally.episodes < usize::MAX).then_some(tally.episodes),
            "mean_score": score.map(|it| it.mean),
        "mean_score_text": score.map(|it| text::score(it.mean)),
        "stalls": score.and_then(|it| it.stalls()),
            "step": episode.so_far().steps,
            "score": episode.so_far().score,
        "score_text": text::score(episode.so_far().score),
        "is_stalled": episode.so_far().stalled(),
            "is_over": episode.is_over(),
            "seconds": seconds,
            "frames": frames,
            "screens": screens.transpose()?,
            "scene": Scene::of(experiment.env).map(|scene| scene.lines(bytes)),
            "observation": observation,
            "observation_size": shape.stack * shape.height * shape.width,
            "is_ram": shape == Shape::RAM,
            "action_space": space,
            "action_names": experiment.action_names(),
            "has_action_values": experiment.network().readout.is_q(),
            "logits": decision.map(|it| &it.logits),
            "probabilities": decision.and_then(|it| it.prospect.probabilities()),
            "spread": decision.and_then(|it| it.prospect.spread()),
            "value": decision.and_then(|it| it.value),
            "action": decision.map(|it| action_taken(&space, &it.action)),
        });
        Ok(Self { json, seconds })
    }
}

fn first_numbers(numbers: &[impl serde::Serialize]) -> Value {
    json!(numbers[..numbers.len().min(MOST_NUMBERS_SHOWN)])
}

/// The index of the output that was chosen, or one for each factor, or else the real numbers that the
/// environment is given.
fn action_taken(space: &ActionSpace, action: &EnvAction) -> Value {
    match action {
        EnvAction::Discrete(index) => json!(index),
        EnvAction::MultiDiscrete(choices) => {
            let start = |factor: usize| space.factors()[..factor].iter().sum::<usize>();
            choices.iter().enumerate().map(|(factor, choice)| start(factor) + choice).collect()
        }
        EnvAction::Continuous(_) => json!(space.numbers(action)),
    }
}

/// Encodes `pixels` as a PNG in a data URL. Several frames come out one below the other.
fn png_url(pixels: &[u8], width: usize, colours: ColorType) -> Result<String> {
    let height = pixels.len() / width / usize::from(colours.bytes_per_pixel());
    let mut file = Vec::new();
    // Flat colours compress best without a filter.
    PngEncoder::new_with_quality(&mut file, CompressionType::Default, FilterType::NoFilter)
        .write_image(pixels, width as u32, height as u32, colours.into())?;
    Ok(format!("data:image/png;base64,{}", BASE64_STANDARD.encode(file)))
}
