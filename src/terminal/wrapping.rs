//! Breaks messages between words, since a terminal breaks a long line anywhere.

use terminal_size::{Height, Width};
use textwrap::core::display_width;

/// A command for the user to copy follows this, up to the end of its line.
const BEFORE_COMMAND: &str = ": paac ";
/// The columns of a table are this far apart, or further.
const COLUMN_GAP: &str = "   ";

/// Wraps `message` for a terminal of this `size`. A pipe or a file has none, and gets whole lines.
pub fn for_terminal(heading: &str, message: &str, size: Option<(Width, Height)>) -> String {
    wrap(heading, message, size.map_or(usize::MAX, |(Width(width), _)| width.into()))
}

/// Wraps `message` to `width`, with its lines beside a `heading`. A table's row, a command and a word that is
/// wider than that stay whole, so that they can still be read and copied.
pub fn wrap(heading: &str, message: &str, width: usize) -> String {
    let indent = display_width(heading);
    let mut lines = Vec::<String>::new();
    for line in message.split('\n') {
        let first = lines.len();
        for word in words(line) {
            match lines[first..].last_mut() {
                Some(last) if indent + display_width(last) + display_width(word) < width => {
                    last.extend([" ", word]);
                }
                _ => lines.push(word.into()),
            }
        }
    }
    format!("{heading}{}", lines.join(&format!("\n{:indent$}", "")))
}

/// Splits a line at the spaces where it may break, which are never between backticks.
fn words(line: &str) -> Vec<&str> {
    let end = line.find(BEFORE_COMMAND).map_or(line.len(), |colon| colon + 2);
    let (mut words, mut start, mut is_quoted) = (Vec::new(), 0, false);
    for (at, letter) in line[..end].char_indices().filter(|_| !line.contains(COLUMN_GAP)) {
        is_quoted ^= letter == '`' && (is_quoted || line[at + 1..].contains('`'));
        if letter == ' ' && !is_quoted {
            words.push(&line[start..at]);
            start = at + 1;
        }
    }
    words.push(&line[start..]);
    words
}

#[cfg(test)]
mod tests {
    use super::wrap;

    #[test]
    fn lines_break_between_words_but_never_within_a_flag_a_command_or_a_row() {
        for (message, wrapped) in [
            ("twelve wide: and then more", "twelve wide:\nand then\nmore"),
            ("leave out --life-loss-penalty", "leave out\n--life-loss-penalty"),
            ("run `paac eval --save` first", "run\n`paac eval --save`\nfirst"),
            ("a stray ` is only a letter", "a stray ` is\nonly a\nletter"),
            ("To score it: paac eval -f 'a b.ot'", "To score it:\npaac eval -f 'a b.ot'"),
            ("a game   its score\n\n  set in", "a game   its score\n\n  set in"),
        ] {
            assert_eq!(wrap("", message, 12), wrapped);
            assert_eq!(wrap("", message, usize::MAX), message);
        }
        assert_eq!(wrap("ROMs  ", "one is not here", 12), "ROMs  one is\n      not\n      here");
    }
}
