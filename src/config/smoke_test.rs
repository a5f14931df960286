//! `PAAC_SMOKE_TEST=1` cuts every run to a second or so, to try a command, a script or a sweep.
//!
//! The cuts are ordinary settings, as if they had been typed. So a run stores what it really had,
//! and its scores are of a protocol that no real run shares.

use anyhow::Result;
use serde_json::json;

use super::{Config, Given, to_map};

const VARIABLE: &str = "PAAC_SMOKE_TEST";
const STEPS: u64 = 1024;
/// Episodes then end within those steps, and evaluations are short too.
const FRAME_LIMIT: u32 = 128;

fn is_on() -> bool {
    std::env::var_os(VARIABLE).is_some_and(|value| !value.is_empty() && value != "0")
}

/// The warning that this is a smoke test, if it is.
pub fn warning() -> Option<String> {
    is_on().then(|| format!(
        "warning: {VARIABLE} is set, so a run has at most {STEPS} steps, and an Atari episode {FRAME_LIMIT} frames"
    ))
}

/// Adds the cuts to `given`, if this is a smoke test.
pub fn shorten(given: &mut Given) -> Result<()> {
    if is_on() {
        let map = given.merged()?;
        let Config { experiment, run, .. } = Config::parse(&map)?;
        given.add_checked(to_map(&json!({"steps": run.steps.min(STEPS)})));
        // A command that names no game may resume any run, with its stored settings.
        if map.contains_key("env") && experiment.env.game().is_some() {
            let frame_limit = experiment.frame_limit.min(FRAME_LIMIT);
            given.add_checked(to_map(&json!({"frame_limit": frame_limit})));
        }
    }
    Ok(())
}
