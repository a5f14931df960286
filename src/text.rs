//! Text that people write and read.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

/// Reads a text file as an editor may have saved it: UTF-8 or, with a byte-order mark, UTF-16.
pub fn read(path: &Path, limit_mb: u64) -> Result<String> {
    let (mut bytes, limit) = (Vec::new(), limit_mb << 20);
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "it is over the limit of {limit_mb} MB");
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Gives "did you mean X?" if one of `choices` is close to `typed`, or else `otherwise`.
pub fn suggest(typed: &str, choices: impl Iterator<Item = String>, otherwise: &str) -> String {
    let typed: String = typed.to_lowercase().chars().take(64).collect();
    choices
        .map(|choice| (strsim::jaro_winkler(&typed, &choice.to_lowercase()), choice))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(otherwise.into(), |(_, choice)| format!("did you mean {choice}? {otherwise}"))
}

/// Escapes the characters that would break a line, steer a terminal or be invalid in XML.
pub fn printable(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '\u{fffe}' | '\u{ffff}' => letter.escape_default().to_string(),
        _ if letter.is_control() => letter.escape_default().to_string(),
        _ => letter.into(),
    };
    text.chars().map(escaped).collect()
}

/// A score to one decimal, or to three significant digits if that is more, without trailing zeros.
pub fn score(score: f64) -> String {
    let rounded = if score.abs() < 10.0 { format!("{score:.2e}") } else { format!("{score:.1}") };
    // Adding zero turns -0 into 0.
    let rounded = rounded.parse().unwrap_or(score) + 0.0;
    let is_tiny = rounded != 0.0 && rounded.abs() < 1e-4;
    if is_tiny { format!("{rounded:e}") } else { rounded.to_string() }
}

/// Shortens `text` to at most so many `letters`, with an ellipsis in place of its middle.
pub fn shortened(text: &str, letters: usize) -> String {
    let all = Vec::from_iter(text.chars());
    if all.len() <= letters {
        return text.into();
    }
    let (start, end) = (&all[..letters / 2], &all[all.len() - (letters - 1) / 2..]);
    start.iter().chain(&['…']).chain(end).collect()
}

pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Quotes `word` for a shell, if it needs that.
pub fn shell_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.escape_default().to_string(), Into::into)
}

/// clap's complaint and its tip, without the usage text.
pub fn one_line(error: &clap::Error) -> String {
    let whole = error.to_string();
    let lines = whole.lines().map(str::trim).filter(|line| !line.is_empty());
    let wanted: Vec<_> = lines
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"))
        .collect();
    wanted.join(" ").trim_start_matches("error: ").replace(" tip: ", "; ")
}

/// How a flag's value is typed.
pub fn value_name(value: impl clap::ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_score_of_any_size_keeps_its_significant_digits() {
        let scores = [0.04, -0.001_234_9, 2.5e-9, -1.9333, 9.999, 21.0, 88.14, 106_584.46, -0.0];
        let shown = ["0.04", "-0.00123", "2.5e-9", "-1.93", "10", "21", "88.1", "106584.5", "0"];
        assert_eq!(scores.map(score), shown);
    }

    #[test]
    fn long_text_keeps_both_its_ends() {
        assert_eq!([shortened("αβγδεζη", 7), shortened("αβγδεζη", 6)], ["αβγδεζη", "αβγ…ζη"]);
    }
}
