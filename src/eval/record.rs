//! One game as a GIF or an MP4, at true speed and twice the screen's size.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::camera::{FRAMES_PER_SECOND, Picture};
use super::solo::{Solo, SoloGame};
use crate::emulator::SCREEN_WIDTH;

const ZOOM: usize = 2;

#[derive(Clone, Copy)]
pub enum Film {
    Gif,
    Mp4,
}

/// The file's bytes and the game's score.
pub fn record(solo: &mut Solo, film: Film) -> Result<(Vec<u8>, f64)> {
    let mut game = solo.start(0)?;
    let first =
        game.take_pictures().pop().context("a control task has no screen; leave out --record")?;
    let height = first.len() / SCREEN_WIDTH;
    let mut play = |show: &mut dyn FnMut(Picture) -> Result<()>| {
        show(first.clone())?;
        play_out(solo, &mut game, show)
    };
    let bytes = match film {
        Film::Gif => {
            let mut gif = Gif::new(height)?;
            play(&mut |picture| gif.add(picture))?;
            gif.finish()?
        }
        Film::Mp4 => mp4(height, play)?,
    };
    Ok((bytes, game.so_far().score))
}

fn play_out(
    solo: &mut Solo,
    game: &mut SoloGame,
    show: &mut dyn FnMut(Picture) -> Result<()>,
) -> Result<()> {
    while !game.is_over() {
        let action = solo.decide(game)?.action;
        game.act(action);
        game.take_pictures().into_iter().try_for_each(&mut *show)?;
    }
    Ok(())
}

fn mp4(
    height: usize,
    play: impl FnOnce(&mut dyn FnMut(Picture) -> Result<()>) -> Result<()>,
) -> Result<Vec<u8>> {
    const REMEDY: &str = "or record a .gif";
    let folder = tempfile::tempdir()?;
    let [video, log] = ["game.mp4", "log"].map(|name| folder.path().join(name));
    let flags = format!(
        "-v error -f rawvideo -pix_fmt rgb24 -s {SCREEN_WIDTH}x{height} -r {FRAMES_PER_SECOND} -i - \
         -vf scale=iw*{ZOOM}:ih*{ZOOM}:flags=neighbor -pix_fmt yuv420p -movflags +faststart"
    );
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(flags.split(' ')).arg(&video).stdin(Stdio::piped()).stderr(File::create(&log)?);
    let mut ffmpeg = ffmpeg
        .spawn()
        .ok()
        .with_context(|| format!("MP4 needs ffmpeg on the PATH; install it, {REMEDY}"))?;
    let mut input = ffmpeg.stdin.take().expect("a pipe");
    // With no cause attached, since a broken pipe would be taken for a closed stdout.
    let played = play(&mut |picture| {
        input.write_all(picture.as_flattened()).ok().context("ffmpeg stopped reading")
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

/// Viewers slow down a GIF of 60 frames a second, so two frames are blended into one. That also
/// keeps sprites that show on every other frame in sight.
struct Gif {
    encoder: gif::Encoder<Vec<u8>>,
    unpaired: Option<Picture>,
    shown: Picture,
    /// It is written once it is known how long it stays.
    pending: Option<gif::Frame<'static>>,
    frames: u64,
}

impl Gif {
    fn new(height: usize) -> Result<Self> {
        let [width, height] = [SCREEN_WIDTH, height].map(|side| (side * ZOOM) as u16);
        let mut encoder = gif::Encoder::new(Vec::new(), width, height, &[])?;
        encoder.set_repeat(gif::Repeat::Infinite)?;
        Ok(Self { encoder, unpaired: None, shown: Picture::new(), pending: None, frames: 0 })
    }

    fn add(&mut self, mut picture: Picture) -> Result<()> {
        let Some(earlier) = self.unpaired.take() else {
            self.unpaired = Some(picture);
            return Ok(());
        };
        let channels = picture.as_flattened_mut().iter_mut().zip(earlier.as_flattened());
        channels.for_each(|(channel, earlier)| *channel = channel.midpoint(*earlier));

        let hundredths = |frames: u64| frames * 100 / u64::from(FRAMES_PER_SECOND);
        let delay = (hundredths(self.frames + 2) - hundredths(self.frames)) as u16;
        self.frames += 2;
        match &mut self.pending {
            Some(pending) if picture == self.shown && pending.delay <= u16::MAX - delay => {
                pending.delay += delay
            }
            _ => {
                let patch = gif::Frame { delay, ..self.patch_for(&picture) };
                self.pending
                    .replace(patch)
                    .iter()
                    .try_for_each(|done| self.encoder.write_frame(done))?;
                self.shown = picture;
            }
        }
        Ok(())
    }

    /// The rows in which `picture` differs from what is shown, clear wherever it does not.
    fn patch_for(&self, picture: &Picture) -> gif::Frame<'static> {
        let differs = |at: &usize| self.shown.get(*at) != Some(&picture[*at]);
        let row = |at: Option<usize>| at.unwrap_or(0) / SCREEN_WIDTH;
        let rows =
            row((0..picture.len()).find(differs))..row((0..picture.len()).rfind(differs)) + 1;
        let pixel = |at: usize| {
            let [red, green, blue] = picture[at];
            if differs(&at) { [red, green, blue, u8::MAX] } else { [0; 4] }
        };
        let mut pixels: Vec<_> =
            (rows.start * SCREEN_WIDTH..rows.end * SCREEN_WIDTH).flat_map(pixel).collect();
        let small =
            gif::Frame::from_rgba_speed(SCREEN_WIDTH as u16, rows.len() as u16, &mut pixels, 10);
        let zoomed_rows = small.buffer.chunks(SCREEN_WIDTH).flat_map(|row| [row; ZOOM]);
        gif::Frame {
            top: (rows.start * ZOOM) as u16,
            width: small.width * ZOOM as u16,
            height: small.height * ZOOM as u16,
            buffer: zoomed_rows.flatten().flat_map(|&index| [index; ZOOM]).collect(),
            ..small
        }
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        self.unpaired.clone().map(|last| self.add(last)).transpose()?;
        self.pending.iter().try_for_each(|last| self.encoder.write_frame(last))?;
        Ok(self.encoder.into_inner()?)
    }
}
