//! Settings as format version 2 stored them.

use serde_json::{Value, json};

use super::{RECORD_KEY, SettingsMap, flags};

/// Turns stored settings into those that give the same behaviour today.
pub(super) fn migrate(settings: &mut SettingsMap) {
    if settings.get("hl_gauss") == Some(&Value::Bool(true)) {
        settings.insert("hl_gauss_bins".into(), "symlog".into());
    }
    // Action values and PGQ had no such setting, and some of their defaults are now true.
    if flags::algo_of(settings).is_ok_and(|algo| flags::of(algo, "normalize_values").is_some()) {
        settings.entry("normalize_values").or_insert(false.into());
    }
    if let Some(Value::Object(mut spaces)) = settings.shift_remove("env_spaces") {
        let reading = spaces.get("observation").and_then(|it| it["type"].as_str());
        settings.insert("observation_type".into(), reading.map(str::to_lowercase).into());
        settings.insert("scale_free".into(), false.into());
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
