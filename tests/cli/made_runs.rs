//! Run folders written by hand, so that what they hold is known.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

impl Sandbox {
    /// A run that has had 1000 steps and ended a game with each of `scores` along the way.
    pub fn make_run(&self, name: &str, mut config: Value, scores: &[f64]) {
        config.as_object_mut().unwrap().entry("steps").or_insert(1000.into());
        self.write(&format!("runs/{name}/config.json"), config.to_string());
        let game = |(number, score): (usize, &f64)| {
            let steps = 1000 * number / scores.len();
            format!("{steps},{},{score},9,0\n", steps as f64 * 0.6)
        };
        let games: String = (1..).zip(scores).map(game).collect();
        self.write(
            &format!("runs/{name}/games.csv"),
            format!("steps,seconds,score,length,cut_short\n{games}"),
        );
        let mean = scores.iter().sum::<f64>() / scores.len() as f64;
        let mean = if scores.is_empty() { String::new() } else { mean.to_string() };
        let metrics =
            format!("steps,seconds,score_mean,entropy\n500,300,,1.7\n1000,600,{mean},1.2\n");
        self.write(&format!("runs/{name}/metrics.csv"), metrics);
    }

    pub fn make_evaluation(&self, run: &str, trained_steps: u64, use_max: bool, score: f64) {
        let record = json!({"trained_steps": trained_steps, "protocol": {"use_max": use_max}, "score_mean": score});
        self.write(&format!("runs/{run}/evaluation.json"), record.to_string());
    }
}
