//! Checks a stored ALE state before ALE reads it, since ALE aborts or overruns on a malformed one.
//!
//! A state is a run of 32-bit words: numbers, flags, and the lengths of texts and of RAM.

use crate::RAM_BYTES;

const FLAGS: [u32; 2] = [0xFAB1_FAB2, 0xBAD1_BAD2];
/// The bytes of the paddles and the frame counts, which precede the game's mode and difficulty.
const FREE_AT_START: usize = 16;
const HEADER: usize = 28;
const FOOTER: usize = 8;

/// Whether `state` has the fields of `model`, which ALE wrote for the same game.
pub fn has_form_of(state: &[u8], model: &[u8]) -> bool {
    compare(state, model).is_some()
}

fn compare(state: &[u8], model: &[u8]) -> Option<()> {
    let (fixed, mut state) = split(state)?;
    let (fixed_in_model, mut model) = split(model)?;
    require(fixed == fixed_in_model)?;
    while !model.is_empty() {
        let (ours, theirs) = (word(&mut state)?, word(&mut model)?);
        let is_name = |text: &&[u8]| text.len() >= 3 && text.iter().all(|c| (32..127).contains(c));
        let is_ram = |words: &[u8]| words.chunks(4).all(|word| word[1..] == [0; 3]);
        if let Some(name) = model.get(..theirs as usize).filter(is_name) {
            let text = state.split_off(..ours as usize)?;
            // The random generator is a list of decimal numbers.
            let is_numbers = |text: &[u8]| text.iter().all(|c| b"0123456789 ".contains(c));
            require(text == name || is_numbers(text) && is_numbers(name))?;
            model = &model[name.len()..];
        } else if theirs as usize == RAM_BYTES && model.get(..4 * RAM_BYTES).is_some_and(is_ram) {
            require(ours == theirs)?;
            state.split_off(..4 * RAM_BYTES).and(model.split_off(..4 * RAM_BYTES))?;
        } else {
            require(FLAGS.contains(&ours) || !FLAGS.contains(&theirs))?;
        }
    }
    require(state.is_empty())
}

/// Splits a state into the settings that never change, and the machine's state.
fn split(state: &[u8]) -> Option<([&[u8]; 2], &[u8])> {
    let (header, rest) = state.split_at_checked(HEADER)?;
    let (settings, mut length) = header[FREE_AT_START..].split_at(HEADER - FREE_AT_START - 4);
    let (machine, footer) = rest.split_at_checked(word(&mut length)? as usize)?;
    (footer.len() == FOOTER).then_some(([settings, footer], machine))
}

fn word(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?))
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
