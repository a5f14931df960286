//! How another program makes a run's environment in Gymnasium. Exports and datasets store this.

use paac_env::{Observe, Shape, StartDelay};
use serde_json::{Value, json};

use crate::config::Experiment;

pub struct GymnasiumRecipe {
    /// The arguments of `gym.make`.
    pub gym_make: Value,
    /// What must be done around that environment, or null if nothing.
    pub preprocessing: Value,
}

pub fn gymnasium_recipe(experiment: &Experiment) -> GymnasiumRecipe {
    if let Some(id) = experiment.env.gymnasium() {
        let mut gym_make = experiment.env_kwargs.clone().unwrap_or_default();
        // With its module, the id would make the file's reader import that.
        gym_make.insert("id".into(), id.without_module().into());
        return GymnasiumRecipe { gym_make: gym_make.into(), preprocessing: Value::Null };
    }
    let Some(rules) = experiment.rules() else {
        return GymnasiumRecipe {
            gym_make: json!({"id": experiment.env}),
            preprocessing: Value::Null,
        };
    };
    let (is_screen, shape) = (rules.observe == Observe::Screen, Shape::SCREEN);
    let observation_type = match rules.observe {
        Observe::Ram => "ram",
        Observe::Screen if rules.is_sb3() => "rgb",
        Observe::Screen => "grayscale",
    };
    // ale-py no longer has most of the ids, and its own skipping would hide the frames to pool.
    let mut gym_make = json!({
        "id": format!("ALE/{}-v5", experiment.env.title()),
        "obs_type": observation_type,
        "frameskip": 1,
        "repeat_action_probability": rules.sticky_probability,
        "full_action_space": rules.full_action_space,
        "max_num_frames_per_episode": rules.frame_limit,
    });
    for (key, value) in [("mode", experiment.mode), ("difficulty", experiment.difficulty)] {
        value.into_iter().for_each(|value| gym_make[key] = value.into());
    }
    let (noop_unit, noops) = match &rules.start_delay {
        StartDelay::Frames(range) => ("frames", range),
        StartDelay::Steps(range) => ("steps", range),
    };
    let preprocessing = json!({
        "style": if rules.is_sb3() { "sb3" } else { "gymnasium" },
        "frame_skip": rules.frames_per_step.clone().into_inner(),
        "inner_skip": rules.inner_skip.clone().into_inner(),
        "pool_across_steps": rules.pools_across_steps(),
        "noops": noops.clone().into_inner(),
        "noop_unit": noop_unit,
        "auto_fire": rules.presses_fire(),
        "screen_size": is_screen.then_some(shape.width),
        "frame_stack": is_screen.then_some(shape.stack),
    });
    GymnasiumRecipe { gym_make, preprocessing }
}
