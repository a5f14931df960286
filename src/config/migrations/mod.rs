//! What earlier format versions stored, as today's settings with the same behaviour. A setting that is
//! merely new needs nothing here, since its neutral value does what they did.

mod origin;
mod preprocessing;

use serde_json::{Value, json};

use super::{RECORD_KEY, SettingsMap};

pub(super) fn migrate(settings: &mut SettingsMap, version: i64) {
    if version <= 1 {
        from_version_1(settings);
    }
    if version <= 2 {
        from_version_2(settings);
    }
}

fn from_version_1(settings: &mut SettingsMap) {
    preprocessing::migrate(settings);
    let is = |key: &str, word: &str| settings.get(key).is_some_and(|value| value == word);
    // PPO stored a target that only its adaptive schedule read.
    if !is("algo", "trpo") && !is("lr_schedule", "adaptive") {
        settings.entry("target_kl").and_modify(|target| *target = Value::Null);
    }
}

fn from_version_2(settings: &mut SettingsMap) {
    if settings.get("hl_gauss") == Some(&Value::Bool(true)) {
        settings.insert("hl_gauss_bins".into(), "symlog".into());
    }
    if let Some(Value::Object(mut spaces)) = settings.shift_remove("env_spaces") {
        let reading = spaces.get("observation").and_then(|it| it["type"].as_str());
        settings.insert("observation_type".into(), reading.map(str::to_lowercase).into());
        if let Some(Value::Object(action)) = spaces.get_mut("action") {
            let dtype = complete_action_space(action);
            spaces.insert("action_dtype".into(), dtype.into());
        }
        settings.insert(RECORD_KEY.into(), json!({"spaces": spaces}));
    }
}

/// Adds how the policy's numbers were scaled, and gives the type that the bounds imply.
fn complete_action_space(action: &mut SettingsMap) -> &'static str {
    let bounds = |side: &str| -> Option<Vec<Option<f64>>> {
        serde_json::from_value(action.get(side)?.clone()).ok()
    };
    let Some((low, high)) = bounds("low").zip(bounds("high")) else { return "int64" };
    // Only a number with both bounds was scaled.
    let spans = low.iter().zip(&high).map(|(low, high)| low.zip(*high).unwrap_or((-1.0, 1.0)));
    let (center, scale): (Vec<_>, Vec<_>) =
        spans.map(|(low, high)| (low.midpoint(high), (high - low) / 2.0)).unzip();
    action.extend([("center".into(), json!(center)), ("scale".into(), json!(scale))]);
    let is_single = low.iter().chain(&high).flatten().all(|&it| f64::from(it as f32) == it);
    if is_single { "float32" } else { "float64" }
}
