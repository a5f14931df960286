//! The preprocessing that format version 1 stored, as today's settings with the same frames.

use serde_json::{Value, json};

use crate::config::SettingsMap;
use paac_atari::Action;
use paac_env::{AtariId, Observe, Preprocessing};

/// Converts the settings of a checkpoint or a `config.json` of format version 1, which always name
/// their `env`. Whatever is invalid is left for the parser to report.
pub fn migrate(settings: &mut SettingsMap) {
    let id = settings.get("env").and_then(Value::as_str).and_then(|id| id.parse::<AtariId>().ok());
    let Some(id) = id else { return };
    let frame_skip = settings.get("frame_skip").and_then(Value::as_u64);
    let frame_skip = frame_skip.and_then(|frames| u32::try_from(frames).ok());

    match settings.get("preprocessing").and_then(Value::as_str).unwrap_or("gymnasium") {
        // Version 1 pooled a step of one frame with the step before.
        "gymnasium" if frame_skip == Some(1) && id.observe == Observe::Screen => {
            settings.insert("preprocessing".into(), json!(Preprocessing::PoolAcrossSteps));
        }
        "sb3" => {
            // Version 1 did not count steps and no-ops in the id's own steps.
            let skips = |preprocessing: Preprocessing| preprocessing.frame_skips(id, frame_skip);
            if skips(Preprocessing::Sb3) != skips(Preprocessing::Sb3SingleFrames) {
                settings.insert("preprocessing".into(), json!(Preprocessing::Sb3SingleFrames));
            }
            // Version 1 pressed FIRE only where the minimal action set has it.
            let has_fire = |full| id.game.action_set(full).contains(&Action::FIRE);
            let is_full = settings.get("full_action_space") == Some(&Value::Bool(true));
            if has_fire(is_full) && !has_fire(false) {
                settings.insert("auto_fire".into(), false.into());
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use paac_env::{AtariEnv, EnvFactory, Environment};

    use super::*;
    use crate::config::{Config, to_map};
    use crate::random::{Purpose, stream};

    fn migrated(settings: &Value) -> SettingsMap {
        let mut map = to_map(settings);
        migrate(&mut map);
        map
    }

    /// A CRC-32 of the frames and outcomes of 150 steps.
    fn trace(settings: &SettingsMap) -> u32 {
        let Config { experiment, machine, .. } = Config::from_map(settings).unwrap();
        let Ok(EnvFactory::Atari { consoles, rules }) = experiment.env_factory(&machine) else {
            panic!("these are Atari settings")
        };
        let mut environment = AtariEnv::new(consoles.power_on().unwrap(), rules);
        let (mut random, mut frame) = (stream(1, Purpose::Evaluation, 0), [0; 84 * 84]);
        let mut checksum = crc32fast::Hasher::new();
        environment.reset(&mut random, &mut frame);
        for draw in paac_testing::noise(1, 150) {
            let outcome = environment.step(draw as usize % 3, &mut random, &mut frame);
            checksum.update(&frame);
            checksum.update(&[outcome.reward as u8, outcome.life_lost.into()]);
            if outcome.ends_episode() {
                environment.reset(&mut random, &mut frame);
            }
        }
        checksum.finalize()
    }

    #[test]
    fn stored_settings_play_as_they_did_in_version_1() {
        let imported = |env: &str, frame_skip: Option<u32>, full: bool| {
            json!({
                "env": env, "preprocessing": "sb3", "auto_fire": true, "frame_skip": frame_skip,
                "full_action_space": full, "frame_limit": 1001,
            })
        };
        // The checksums are those that `trace` gave in the release that wrote version 1.
        for (settings, checksum) in [
            (
                json!({"env": "Freeway-v4", "preprocessing": "gymnasium", "frame_skip": 1}),
                3_143_235_920,
            ),
            (imported("ALE/Breakout-v5", None, false), 1_052_659_447),
            (imported("ALE/Breakout-v5", Some(16), false), 3_134_369_074),
            (imported("Breakout-v4", None, false), 997_939_266),
            (imported("FreewayNoFrameskip-v4", None, true), 2_511_308_413),
        ] {
            assert_eq!(trace(&migrated(&settings)), checksum, "{settings}");
            assert_ne!(trace(&to_map(&settings)), checksum, "{settings}");
        }
    }

    #[test]
    fn settings_whose_meaning_is_the_same_are_untouched() {
        for settings in [
            json!({"env": "Pong-v0", "preprocessing": "gymnasium", "frame_skip": null}),
            json!({"env": "Pong-v0", "preprocessing": "gymnasium", "frame_skip": 2}),
            json!({"env": "Pong-ram-v0", "preprocessing": "gymnasium", "frame_skip": 1}),
            json!({"env": "FreewayNoFrameskip-v4", "preprocessing": "sb3", "auto_fire": true}),
            json!({"env": "ALE/Pong-v5", "preprocessing": "sb3", "frame_skip": 4}),
            json!({"env": "Freeway-v4", "auto_fire": true, "full_action_space": true}),
            json!({"env": "CartPole-v1"}),
            json!({"env": 7, "frame_skip": 1}),
        ] {
            assert_eq!(migrated(&settings), to_map(&settings));
        }
    }
}
