//! What a setting is declared with. A setting is a field of a struct that clap and serde both derive:
//! its flag, config key, help and stored value. Its `default_value` is its neutral value, which never
//! changes, and [`Declare`] says all else. `config` merges the settings of a run.

mod facts;
pub mod parse;

use serde::Serialize;
use serde_json::Value;

pub use facts::{ATARI, BUILT_IN, Declare, Facts, GYMNASIUM, Role};

/// Some settings, by key. A null stands for the default, and an optional setting's unset word for no
/// value whatever the default.
pub type SettingsMap = serde_json::Map<String, Value>;

pub fn to_map(settings: &impl Serialize) -> SettingsMap {
    match serde_json::to_value(settings) {
        Ok(Value::Object(map)) => map,
        _ => unreachable!("settings are structs of numbers and UTF-8 text"),
    }
}
