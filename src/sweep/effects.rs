//! The table of a factorial sweep's effects, from the runs that are done.

use anyhow::Result;

use super::budget::Spent;
use super::{Finished, PlannedRun, Sweep};
use crate::analysis::{self, Effect, Effects, RATIO_BOUNDS, Trial};

impl Sweep {
    /// Gives `None` unless the sweep has switches.
    pub fn effects(&self) -> Result<Option<String>> {
        let (Some(factorial), Some(agent)) = (&self.factorial, &self.measure.agent) else {
            return Ok(None);
        };
        let runs = self.first_round()?.runs;
        let done = Vec::from_iter(runs.iter().filter_map(|run| Some((run, self.measured(run)?))));
        let ratio = |it: &Finished| {
            agent.ratio(&it.env.title(), it.score.strict_mean).expect("a game with a ratio")
        };
        let trial = |(run, finished): &(&PlannedRun, Finished)| Trial {
            game: finished.env.to_string(),
            levels: factorial.combinations[run.setting].levels.clone(),
            outcome: ratio(finished).ln(),
        };
        let trials = Vec::from_iter(done.iter().map(trial));
        let effects = Effects::of(factorial.switches.len(), &trials);

        let mut rows = vec![["switch", "factor", "standard error", ""].map(String::from).into()];
        let switches = factorial.switches.iter().zip(&effects.of_switches);
        rows.extend(switches.map(|(switch, effect)| row(&switch.name, *effect)));
        let (count, source) = (done.len(), self.measure.source.in_words());
        let mut lines = vec![
            format!("{}, effects on the strict ratio to {}:", self.name, agent.name),
            analysis::text_table(&rows),
            "A factor is of the second level over the first, and * marks one past two standard errors.".into(),
            format!("{count} of {} runs count, with scores from {source}.", runs.len()),
        ];
        let mean = (trials.iter().map(|it| it.outcome).sum::<f64>() / count as f64).exp();
        lines.push(match (effects.noise, effects.degrees_of_freedom) {
            (Some(noise), degrees) => format!(
                "Their mean ratio is {mean:.3}, with noise of {:.0}% a run on {degrees} degrees of freedom.",
                100.0 * noise
            ),
            (None, _) => "Standard errors need more runs, of more games or seeds.".into(),
        });
        let bounded = done.iter().filter(|(_, it)| RATIO_BOUNDS.contains(&ratio(it))).count();
        lines.extend((bounded > 0).then(|| {
            let [least, most] = RATIO_BOUNDS;
            format!("warning: {bounded} runs are held at a ratio of {least} or {most}, which hides their differences")
        }));
        lines.extend(self.unfairness(&done));
        Ok(Some(lines.join("\n")))
    }

    /// Warns of whatever, beside the switches, made the runs differ.
    fn unfairness(&self, done: &[(&PlannedRun, Finished)]) -> impl Iterator<Item = String> {
        let unlike = self.games.iter().filter(|&&env| {
            let of_game = done.iter().filter(|(_, it)| it.env == env);
            !Spent::are_alike(&Vec::from_iter(of_game.map(|(_, it)| it.spent)))
        });
        let unlike = Vec::from_iter(unlike.map(|env| env.title())).join(", ");
        let outdated = done.iter().filter(|(run, _)| !self.would_begin_alike(run)).count();
        let warnings = [
            (!unlike.is_empty())
                .then(|| format!("warning: the runs of {unlike} had unlike budgets")),
            (outdated > 0).then(|| {
                format!(
                    "warning: {outdated} runs began under other defaults or recipes than today's"
                )
            }),
            self.measure.warning(done.iter().map(|(_, it)| it)),
        ];
        warnings.into_iter().flatten()
    }
}

/// The effect is on the ratio's logarithm, so its standard error is a share of the factor.
fn row(switch: &str, effect: Option<Effect>) -> Vec<String> {
    let error = effect.and_then(|it| it.standard_error);
    vec![
        switch.into(),
        effect.map_or("unknown".into(), |it| format!("{:.2}", it.size.exp())),
        error.map(|it| format!("{:.1}%", 100.0 * it)).unwrap_or_default(),
        if effect.is_some_and(Effect::is_past_two_errors) { "*" } else { "" }.into(),
    ]
}
