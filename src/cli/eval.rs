use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;

use super::output::{self, Output};
use super::play::Play;
use super::watch;
use crate::checkpoint::Checkpoint;
use crate::config::parse::{count, expand_home};
use crate::config::{self, Experiment, Workload};
use crate::eval::{self, Dataset, EpisodeRunner, Options, Summary, VideoFormat};
use crate::run_folder::RunFolder;
use crate::{score, terminal, text};

const USUAL_EPISODES: usize = 30;
pub const USE_LESS_MEMORY: &str = "lower --episodes, or use --device cpu";

#[derive(Clone)]
enum Recording {
    Video(Output<VideoFormat>),
    Dataset(PathBuf),
}

pub struct Evaluated {
    pub summary: Summary,
    /// The agent's experiment, with the protocol that it was evaluated under.
    experiment: Experiment,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  paac eval --checkpoint paac.ot
  paac eval -f pong.ot --env ALE/Pong-v5 --episodes 100   With sticky actions
  paac eval -f pong.ot --episodes 1 --record game.gif
  paac eval -f pong.ot --record pong-v0                   A dataset for Minari")]
pub struct Flags {
    /// Episodes to play, up to a million [default: 30]
    #[arg(long, value_name = "N", value_parser = count::<usize>(1, 1_000_000))]
    episodes: Option<usize>,

    /// Print the policy, value, entropy and action at every step
    #[arg(short, long)]
    debug: bool,

    /// Add the result to the run's folder, for `paac report`
    #[arg(long)]
    save: bool,

    /// Write the first episode to a .gif, or to an .mp4 through ffmpeg; or all to a Minari dataset,
    /// which is a new folder named as NAME-v0
    #[arg(long, value_name = "PATH", value_parser = recording)]
    record: Option<Recording>,

    /// Play in a local web page instead, as `paac watch` does
    #[arg(long, conflicts_with_all = ["debug", "save", "record", "json"])]
    pub render: bool,

    /// Of that page; 0 takes any free one [default: 8600 if it is free]
    #[arg(long, value_name = "N", requires = "render", value_parser = count::<u16>(0, u16::MAX.into()))]
    port: Option<u16>,

    /// End with a line of JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    pub play: Play,
}

impl Flags {
    pub fn run(self) -> Result<()> {
        if self.render {
            let Self { episodes, port, play, .. } = self;
            return watch::Flags { episodes, port, play }.run();
        }
        let (json, Evaluated { summary, experiment }) = (self.json, self.evaluate()?);
        describe(&summary, &experiment)?;
        if json {
            terminal::try_print(json!(summary))?;
        }
        Ok(())
    }

    /// Plays the episodes, and records and saves them if that was asked for.
    pub fn evaluate(self) -> Result<Evaluated> {
        let Self { episodes, play, .. } = self;
        let (machine, checkpoint) = (play.machine()?, play.load()?);
        let folder =
            self.save.then(|| run_folder(&play.agent.checkpoint, &checkpoint)).transpose()?;
        let compute = machine.compute(checkpoint.config.experiment.arch(), Workload::Batches, 0)?;
        compute.fallback.into_iter().for_each(terminal::note);
        let options = Options {
            debug: self.debug,
            shows_bar: !self.debug,
            heeds_host: true,
            ..play.options(episodes.unwrap_or(USUAL_EPISODES))
        };
        if let Some(Recording::Video(output)) = &self.record {
            output.check(&play.agent.checkpoint)?;
            let video = eval::record(
                &mut EpisodeRunner::new(&checkpoint, &machine, compute, &options)?,
                output.kind,
            )?;
            output.write(&video.file)?;
            terminal::note(format_args!(
                "wrote {}, an episode that scores {}",
                output.path.display(),
                eval::score_in_words(checkpoint.config.experiment.env, &video.episode)
            ));
        }

        let mut record = options.to_record(&checkpoint);
        let mut dataset = match &self.record {
            Some(Recording::Dataset(path)) => {
                Some(Dataset::new(path, &checkpoint.config.experiment, record.clone())?)
            }
            _ => None,
        };
        let summary = eval::evaluate(&checkpoint, &machine, compute, &options, dataset.as_mut())?;
        if let Some(Recording::Dataset(path)) = &self.record {
            terminal::note(format_args!("wrote {}, with {} steps", path.display(), summary.steps));
        }
        if let Some(folder) = &folder {
            record.extend(config::to_map(&summary));
            let kept = folder.add_evaluation(&record)?;
            terminal::note(format_args!("saved as {}", kept.display()));
        }
        Ok(Evaluated { summary, experiment: checkpoint.config.experiment })
    }
}

fn recording(text: &str) -> Result<Recording, String> {
    if Dataset::is_named(Path::new(text)) {
        return Ok(Recording::Dataset(expand_home(Path::new(text))));
    }
    let video = output::parser(&[("gif", VideoFormat::Gif), ("mp4", VideoFormat::Mp4)])(text);
    video
        .map(Recording::Video)
        .map_err(|remedy| format!("{remedy}, or a dataset such as expert-v0"))
}

fn run_folder(file: &Path, checkpoint: &Checkpoint) -> Result<RunFolder> {
    ensure!(checkpoint.progress.is_some(), "--save needs a run's checkpoint; leave it out");
    RunFolder::of(file, checkpoint).with_context(|| {
        let remedy = "run this where its runs/ lies, or leave out --save";
        format!("the folder of the run of {} was not found; {remedy}", file.display())
    })
}

fn describe(summary: &Summary, experiment: &Experiment) -> Result<()> {
    let Summary { env, score, games_cut_short, .. } = summary;
    let [deviation, least, most] =
        [summary.score_std, summary.score_min, summary.score_max].map(text::score);
    let episodes = summary.scores.len();
    let noun = if episodes == 1 { "episode" } else { "episodes" };
    let error =
        summary.score_standard_error.map(|it| format!(", standard error {}", text::score(it)));
    let error = error.unwrap_or_default();
    terminal::say(format_args!(
        "{env}, {episodes} {noun}: mean {score}{error}, standard deviation {deviation}, range {least} to {most}"
    ))?;
    let percent = |share: Option<f64>| share.map(|share| format!("{:.1}%", 100.0 * share));
    let normalized = match percent(summary.human_normalized_score)
        .zip(percent(summary.strict_human_normalized_score))
    {
        Some((usual, strict)) if score.strict_mean != score.mean => {
            format!("{usual} (strictly {strict})")
        }
        Some((usual, _)) => usual,
        None => "none, since this game has no published human score".into(),
    };
    terminal::say(format_args!("human-normalised score: {normalized}"))?;
    score::idle_words(summary.idle_share).map(terminal::say).transpose()?;
    if *games_cut_short > 0 {
        let limit = experiment
            .rules()
            .map_or("steps".into(), |rules| format!("{} frames", rules.frame_limit));
        terminal::say(format_args!(
            "the limit of {limit} ended {games_cut_short} of the {episodes} episodes"
        ))?;
    }
    Ok(())
}
