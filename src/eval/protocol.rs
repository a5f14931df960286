//! The protocol: what must be alike for scores of a game to compare.

use serde_json::{Value, json};

use super::Options;
use crate::checkpoint::Checkpoint;
use crate::config::{self, Experiment, SettingsMap};

/// An experiment's protocol, with all that its id implies spelled out. A control task has none, and a
/// Gymnasium environment has its keyword arguments and its identity.
pub fn protocol(experiment: &Experiment) -> SettingsMap {
    let Some(rules) = experiment.rules() else {
        let mut protocol = config::to_map(
            &json!({"env_kwargs": experiment.env_kwargs, "environment": experiment.identity()}),
        );
        protocol.retain(|_, value| !value.is_null());
        return protocol;
    };
    let frame_skip = match rules.frames_per_step.into_inner() {
        (least, most) if least == most => json!(least),
        (least, most) => json!(format!("{least} to {most}")),
    };
    config::to_map(&json!({
        "sticky_probability": rules.sticky_probability,
        "frame_skip": frame_skip,
        "full_action_space": rules.full_action_space,
        "frame_limit": rules.frame_limit,
        "preprocessing": rules.preprocessing,
        "auto_fire": rules.auto_fire,
        "min_starting_point": experiment.min_starting_point,
        "max_starting_point": experiment.max_starting_point,
        "mode": experiment.mode,
        "difficulty": experiment.difficulty,
    }))
}

/// Whether a setting says which episodes are played, and not how they are learned from.
pub fn is_protocol_key(experiment: &Experiment, key: &str) -> bool {
    ["env", "env_kwargs", config::RECORD_KEY, "observation_type", "seed"].contains(&key)
        || protocol(experiment).contains_key(key)
}

/// Gives a line such as "no sticky actions, 4 frames a step, the minimal action set, ...".
pub fn protocol_in_words(protocol: &SettingsMap) -> String {
    let value = |key: &str| protocol.get(key).filter(|value| !value.is_null());
    let plain = |key: &str| value(key).map(config::plain);
    let starts = plain("min_starting_point").zip(plain("max_starting_point"));
    let parts = [
        plain("env_kwargs").map(|kwargs| format!("the arguments {kwargs}")),
        plain("mode").map(|mode| format!("mode {mode}")),
        plain("difficulty").map(|difficulty| format!("difficulty {difficulty}")),
        value("sticky_probability").map(|probability| match probability.as_f64() {
            Some(0.0) => "no sticky actions".into(),
            _ => format!("sticky actions with probability {probability}"),
        }),
        plain("frame_skip").map(|frames| match frames.as_str() {
            "1" => "1 frame a step".into(),
            _ => format!("{frames} frames a step"),
        }),
        value("full_action_space").map(|full| {
            format!("the {} action set", if full == true { "full" } else { "minimal" })
        }),
        protocol.contains_key("max_starting_point").then(|| match starts {
            Some((_, most)) if most == "0" => "no no-op starts".into(),
            Some((least, most)) => format!("{least} to {most} no-op steps at the start"),
            None => "1 to 30 no-op frames at the start".into(),
        }),
        (value("auto_fire") == Some(&Value::Bool(true)))
            .then(|| "FIRE pressed for the agent".into()),
        plain("preprocessing")
            .filter(|it| it != "gymnasium")
            .map(|it| format!("{it} preprocessing")),
        plain("frame_limit").map(|frames| format!("a limit of {frames} frames")),
        (value("use_max") == Some(&Value::Bool(true))).then(|| "the most likely action".into()),
        plain("eval_epsilon").map(|it| format!("a random action with probability {it}")),
    ];
    crate::text::printable(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

impl Options {
    /// What is evaluated, and how.
    pub fn to_record(&self, checkpoint: &Checkpoint) -> SettingsMap {
        let mut protocol = protocol(&checkpoint.config.experiment);
        protocol.insert("episodes".into(), self.episodes.into());
        protocol.insert("use_max".into(), self.use_max.into());
        protocol.extend(self.epsilon.map(|epsilon| ("eval_epsilon".into(), epsilon.into())));
        config::to_map(&json!({
            "trained_steps": checkpoint.progress.as_ref().map(|progress| progress.steps),
            "weights": checkpoint.weights_id(),
            "seed": self.seed_for(checkpoint),
            "protocol": protocol,
        }))
    }
}
