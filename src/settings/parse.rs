//! Values as people type them, each checked against its range.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::TypedValueParser;
use clap::{Arg, Command, ValueEnum};
use paac_env::gymnasium::Kwargs;
use serde::de::{Deserializer, Error};
use serde::{Deserialize, Serialize};

/// More steps than any run takes.
pub const MANY_STEPS: u64 = 10u64.pow(15);

type Parsed<T> = Result<T, String>;

/// The numbers that a flag takes.
#[derive(Clone)]
pub struct Range<T> {
    noun: &'static str,
    bounds: String,
    read: Arc<Reader<T>>,
}

type Reader<T> = dyn Fn(&str) -> Option<T> + Send + Sync;

impl<T> Range<T> {
    /// The bounds as help shows them, such as `10 to 1e9`.
    pub fn in_short(&self) -> String {
        let bounds = self.bounds.trim_start_matches("from ").replace(".0 ", " ");
        let bounds = bounds.trim_end_matches(".0");
        let power = |zeros| Some(format!("{}e{zeros}", bounds.strip_suffix(&"0".repeat(zeros))?));
        [15, 9, 6].into_iter().find_map(power).unwrap_or(bounds.into())
    }
}

impl<T: Clone + Send + Sync + 'static> TypedValueParser for Range<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        text: &OsStr,
    ) -> Result<T, clap::Error> {
        let Self { noun, bounds, read } = self.clone();
        let parse = move |text: &str| read(text).ok_or_else(|| format!("use a {noun} {bounds}"));
        parse.parse_ref(command, arg, text)
    }
}

/// A whole number, also as `2M`, `500k`, `1.15e8` or `2_000_000`.
pub fn count<T: TryFrom<u64>>(least: u64, most: u64) -> Range<T> {
    let read = move |text: &str| {
        whole_number(text).filter(|it| (least..=most).contains(it))?.try_into().ok()
    };
    Range { noun: "whole number", bounds: format!("from {least} to {most}"), read: Arc::new(read) }
}

pub fn whole_number(text: &str) -> Option<u64> {
    let text = text.trim().replace('_', "").to_lowercase();
    if let Ok(exact) = text.parse() {
        return Some(exact);
    }
    // As an exponent, a suffix costs no rounding: 1.1 * 1e6 is not a whole f64, but 1.1e6 is.
    let suffixes = [("k", "e3"), ("m", "e6"), ("b", "e9")];
    let scaled = suffixes
        .iter()
        .find_map(|(suffix, exponent)| Some(text.strip_suffix(suffix)?.to_owned() + exponent));
    let value: f64 = scaled.unwrap_or(text).parse().ok()?;
    (value.fract() == 0.0 && (0.0..=2f64.powi(53)).contains(&value)).then_some(value as u64)
}

pub fn number(least: f64, most: f64) -> Range<f64> {
    real(format!("from {least:?} to {most:?}"), move |it| (least..=most).contains(it))
}

pub fn positive(most: f64) -> Range<f64> {
    real(format!("above 0 and up to {most:?}"), move |&it| it > 0.0 && it <= most)
}

pub fn decay() -> Range<f64> {
    real("from 0 to below 1".into(), |it| (0.0..1.0).contains(it))
}

fn real(bounds: String, allows: impl Fn(&f64) -> bool + Send + Sync + 'static) -> Range<f64> {
    let read = move |text: &str| text.trim().parse().ok().filter(&allows);
    Range { noun: "number", bounds, read: Arc::new(read) }
}

/// The widths of some layers. It is stored as it is typed, such as `32,64`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Widths(pub Vec<usize>);

impl From<Widths> for String {
    fn from(Widths(widths): Widths) -> Self {
        Vec::from_iter(widths.iter().map(usize::to_string)).join(",")
    }
}

impl TryFrom<String> for Widths {
    type Error = String;

    fn try_from(text: String) -> Parsed<Self> {
        let words = text.split([',', ' ']).filter(|word| !word.is_empty());
        let width = |word| whole_number(word).filter(|&it| it > 0).map(|it| it as usize);
        let widths: Option<Vec<_>> = words.map(width).collect();
        widths.filter(|it| !it.is_empty()).map(Self).ok_or(format!("{text:?} lists no widths"))
    }
}

/// Up to `most_layers` multiples of `unit`.
pub fn widths(
    most_layers: usize,
    unit: usize,
    most: usize,
) -> impl TypedValueParser<Value = Widths> {
    move |text: &str| {
        let is_allowed = |Widths(widths): &Widths| {
            widths.len() <= most_layers && widths.iter().all(|&it| it % unit == 0 && it <= most)
        };
        let numbers = if unit == 1 { "numbers".into() } else { format!("multiples of {unit}") };
        let widths = Widths::try_from(text.to_owned()).ok().filter(is_allowed);
        widths.ok_or(format!("list 1 to {most_layers} {numbers} up to {most}, with commas between"))
    }
}

/// Seconds, also as `45s`, `10m`, `1.5h` or `2d`.
pub fn seconds(text: &str) -> Parsed<f64> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let text = text.trim().to_lowercase();
    let units = [("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0), ("d", 86_400.0), ("", 1.0)];
    let read = |&(name, unit): &(&str, f64)| {
        Some(text.strip_suffix(name)?.trim().parse::<f64>().ok()? * unit)
    };
    let seconds = units.iter().find_map(read).filter(|&it| it > 0.0 && it <= YEAR);
    seconds.ok_or("use a time of up to a year, such as 45s, 10m or 1.5h".into())
}

pub fn kwargs(text: &str) -> Parsed<Kwargs> {
    let example = r#"'{"continuous": true, "map_name": "8x8"}'"#;
    let kwargs: Kwargs = serde_json::from_str(text)
        .map_err(|error| format!("{error}; write JSON, such as {example}"))?;
    // A whole number that does not fit 64 bits is read as a float, and so loses its digits.
    let written = serde_json::to_string(&kwargs).expect("JSON");
    let mut words = text.split(|it: char| !it.is_ascii_alphanumeric() && !".+".contains(it));
    let is_whole = |word: &&str| word.len() > 18 && word.bytes().all(|it| it.is_ascii_digit());
    match words.find(|word| is_whole(word) && !written.contains(word)) {
        Some(number) => Err(format!("{number} does not fit 64 bits; give it as a string")),
        None => Ok(kwargs),
    }
}

/// Unlike clap's own parser it takes only UTF-8, which is all that JSON can store.
pub fn path(text: &str) -> Parsed<PathBuf> {
    Ok(expand_home(Path::new(text)))
}

/// No shell expands a `~` in a config, or in `--flag=~/file`.
pub fn expand_home(path: &Path) -> PathBuf {
    let inside = path.strip_prefix("~").ok().zip(dirs::home_dir());
    inside.map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// A file to write.
pub fn file(text: &str) -> Parsed<PathBuf> {
    // The stem names the run's folder.
    let stem = Path::new(text).file_stem().and_then(|stem| folder_name(stem.to_str()?).ok());
    let named = stem.is_some() && !text.ends_with(std::path::is_separator);
    if named { path(text) } else { Err("name a file, such as paac.ot".into()) }
}

/// A file to write, or a folder that exists.
pub fn checkpoint(text: &str) -> Parsed<PathBuf> {
    path(text).and_then(|path| if path.is_dir() { Ok(path) } else { file(text) })
}

pub fn folder_name(text: &str) -> Parsed<String> {
    let plain = Path::new(text).file_name().is_some_and(|name| name == text);
    if plain {
        Ok(text.into())
    } else {
        Err("use a plain name with no slash, such as breakout-1".into())
    }
}

/// Deserialises a type that is stored as its text.
pub fn from_text<'de, D, T>(stored: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: std::str::FromStr<Err: std::fmt::Display>,
{
    String::deserialize(stored)?.parse().map_err(D::Error::custom)
}

/// Deserialises a choice that is stored as its name.
pub fn from_value_name<'de, D: Deserializer<'de>, T: ValueEnum>(stored: D) -> Result<T, D::Error> {
    T::from_str(&String::deserialize(stored)?, false).map_err(D::Error::custom)
}
