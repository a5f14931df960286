//! One episode as a GIF or an MP4, at true speed. An Atari screen is shown at twice its size, and a
//! control task as its scene.

use std::fs::{self, File};
use std::io::Write;
use std::iter::repeat_n;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use paac_env::{Episode, RgbFrame, Screens};

use super::runner::{EpisodeRunner, RunningEpisode};

const ATARI_ZOOM: usize = 2;
/// Viewers slow down a GIF of more frames a second.
const FASTEST_GIF: u32 = 50;

/// The size of the screens, before the zoom, and their rate.
#[derive(Clone, Copy)]
struct Video {
    width: usize,
    height: usize,
    zoom: usize,
    frames_per_second: u32,
}

#[derive(Clone, Copy)]
pub enum VideoFormat {
    Gif,
    Mp4,
}

pub struct Recorded {
    pub file: Vec<u8>,
    pub episode: Episode,
}

pub fn record(runner: &mut EpisodeRunner, format: VideoFormat) -> Result<Recorded> {
    let mut episode = runner.start(0)?;
    let Screens { mut frames, width, frames_per_second } = screens(runner, &mut episode)?;
    let first = frames.pop().context(
        "this environment has no screen, and renders no rgb_array; record a dataset, or leave out --record",
    )?;
    let zoom = if runner.plays_atari() { ATARI_ZOOM } else { 1 };
    let video = Video { width, height: first.len() / width, zoom, frames_per_second };
    let mut play = |emit: &mut dyn FnMut(RgbFrame) -> Result<()>| {
        emit(first.clone())?;
        play_out(runner, &mut episode, emit)
    };
    let file = match format {
        VideoFormat::Gif => {
            let mut gif = Gif::new(video)?;
            play(&mut |screen| gif.add(screen))?;
            gif.finish()?
        }
        VideoFormat::Mp4 => mp4(video, play)?,
    };
    Ok(Recorded { file, episode: episode.so_far() })
}

/// Gives the pictures since the last step.
fn screens(runner: &EpisodeRunner, episode: &mut RunningEpisode) -> Result<Screens> {
    match runner.scene {
        Some(scene) => Ok(scene.screens(&episode.observation())),
        None => episode.take_screens(),
    }
}

fn play_out(
    runner: &mut EpisodeRunner,
    episode: &mut RunningEpisode,
    emit: &mut dyn FnMut(RgbFrame) -> Result<()>,
) -> Result<()> {
    while !episode.is_over() {
        let action = runner.decide(episode)?.action;
        episode.act(action)?;
        screens(runner, episode)?.frames.into_iter().try_for_each(&mut *emit)?;
    }
    Ok(())
}

fn mp4(
    Video { width, height, zoom, frames_per_second }: Video,
    play: impl FnOnce(&mut dyn FnMut(RgbFrame) -> Result<()>) -> Result<()>,
) -> Result<Vec<u8>> {
    const REMEDY: &str = "or record a .gif";
    let folder = tempfile::tempdir()?;
    let [video, log] = ["episode.mp4", "log"].map(|name| folder.path().join(name));
    // H.264 needs sides of even length.
    let flags = format!(
        "-v error -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {frames_per_second} -i - \
         -vf scale=iw*{zoom}:ih*{zoom}:flags=neighbor,pad=ceil(iw/2)*2:ceil(ih/2)*2 \
         -pix_fmt yuv420p -movflags +faststart"
    );
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(flags.split(' ')).arg(&video).stdin(Stdio::piped()).stderr(File::create(&log)?);
    let mut ffmpeg = ffmpeg
        .spawn()
        .ok()
        .with_context(|| format!("MP4 needs ffmpeg on the PATH; install it, {REMEDY}"))?;
    let mut input = ffmpeg.stdin.take().expect("a pipe");
    // The error has no cause attached, since a broken pipe would be taken for a closed stdout.
    let played = play(&mut |screen| {
        input.write_all(screen.as_flattened()).ok().context("ffmpeg stopped reading")
    });
    drop(input);
    let (status, complaints) = (ffmpeg.wait()?, fs::read_to_string(log).unwrap_or_default());
    ensure!(
        status.success(),
        "ffmpeg failed ({}); mend it, {REMEDY}",
        complaints.lines().next().unwrap_or_default()
    );
    played?;
    Ok(fs::read(video)?)
}

/// Above [`FASTEST_GIF`], two frames are blended into one. That also keeps sprites visible that show
/// on every other frame.
struct Gif {
    video: Video,
    encoder: gif::Encoder<Vec<u8>>,
    unpaired: Option<RgbFrame>,
    shown: RgbFrame,
    /// The latest frame is written once it is known how long it stays.
    pending: Option<gif::Frame<'static>>,
    frames: u64,
}

impl Gif {
    fn new(video: Video) -> Result<Self> {
        let [width, height] = [video.width, video.height].map(|side| (side * video.zoom) as u16);
        let mut encoder = gif::Encoder::new(Vec::new(), width, height, &[])?;
        encoder.set_repeat(gif::Repeat::Infinite)?;
        Ok(Self {
            video,
            encoder,
            unpaired: None,
            shown: RgbFrame::new(),
            pending: None,
            frames: 0,
        })
    }

    fn add(&mut self, mut screen: RgbFrame) -> Result<()> {
        if self.video.frames_per_second <= FASTEST_GIF {
            return self.show(screen, 1);
        }
        let Some(earlier) = self.unpaired.take() else {
            self.unpaired = Some(screen);
            return Ok(());
        };
        let channels = screen.as_flattened_mut().iter_mut().zip(earlier.as_flattened());
        channels.for_each(|(channel, earlier)| *channel = channel.midpoint(*earlier));
        self.show(screen, 2)
    }

    /// Shows `screen` for the time of so many `frames`.
    fn show(&mut self, screen: RgbFrame, frames: u64) -> Result<()> {
        let hundredths = |frames: u64| frames * 100 / u64::from(self.video.frames_per_second);
        let delay = (hundredths(self.frames + frames) - hundredths(self.frames)) as u16;
        self.frames += frames;
        match &mut self.pending {
            Some(pending) if screen == self.shown && pending.delay <= u16::MAX - delay => {
                pending.delay += delay
            }
            _ => {
                let patch = gif::Frame { delay, ..self.patch_for(&screen) };
                self.pending
                    .replace(patch)
                    .iter()
                    .try_for_each(|done| self.encoder.write_frame(done))?;
                self.shown = screen;
            }
        }
        Ok(())
    }

    /// The rows in which `screen` differs from what is shown, clear wherever it does not.
    fn patch_for(&self, screen: &RgbFrame) -> gif::Frame<'static> {
        let Video { width, zoom, .. } = self.video;
        let differs = |at: &usize| self.shown.get(*at) != Some(&screen[*at]);
        let row = |at: Option<usize>| at.unwrap_or(0) / width;
        let rows = row((0..screen.len()).find(differs))..row((0..screen.len()).rfind(differs)) + 1;
        let pixel = |at: usize| {
            let [red, green, blue] = screen[at];
            if differs(&at) { [red, green, blue, u8::MAX] } else { [0; 4] }
        };
        let mut pixels: Vec<_> = (rows.start * width..rows.end * width).flat_map(pixel).collect();
        let small = gif::Frame::from_rgba_speed(width as u16, rows.len() as u16, &mut pixels, 10);
        let zoomed_rows = small.buffer.chunks(width).flat_map(|row| repeat_n(row, zoom));
        gif::Frame {
            top: (rows.start * zoom) as u16,
            width: small.width * zoom as u16,
            height: small.height * zoom as u16,
            buffer: zoomed_rows.flatten().flat_map(|&index| repeat_n(index, zoom)).collect(),
            ..small
        }
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        self.unpaired.clone().map(|last| self.add(last)).transpose()?;
        self.pending.iter().try_for_each(|last| self.encoder.write_frame(last))?;
        Ok(self.encoder.into_inner()?)
    }
}
