//! The sentences that go under a report's table.

use std::collections::BTreeSet;

use indicatif::HumanCount;

use super::cells::Cell;
use super::ratios::RATIO_BOUNDS;
use super::scores::{GameScores, RunScore, SettingScores};
use super::settings::{differences_of, place};
use super::stalls::Counting;
use super::statistics::ENOUGH_SEEDS;
use super::table::Medium;
use super::{Report, caveats, group_by, short_number, some_of};
use crate::eval::protocol_in_words;
use crate::text;

/// A list of settings in a note has at most this many letters. The JSON has it whole.
const LONGEST_LIST: usize = 400;

impl Report {
    pub fn outside_aggregates(&self) -> Option<String> {
        let outside = self.games().filter(|game| game.human_normalized_score.is_none());
        caveats::without_human_score(outside.map(|game| game.game.as_str()))
    }

    pub(super) fn notes(&self, medium: Medium) -> Vec<String> {
        let source = self.score_source.in_words();
        let form = match self.runs_said_once(medium) {
            None => "mean ± sample standard deviation (runs)".into(),
            Some(1) => "one run of each game".into(),
            Some(runs) => format!("mean ± sample standard deviation of {runs} runs"),
        };
        let range = |of: fn(&RunScore) -> u64| {
            let all = || self.games().flat_map(|game| &game.runs).map(of);
            let [least, most] = [all().min(), all().max()].map(|it| HumanCount(it.unwrap_or(0)));
            if least.0 == most.0 { least.to_string() } else { format!("{least} to {most}") }
        };
        let (episodes, steps) = (range(|run| run.episodes), range(|run| run.steps));
        let mut notes = vec![
            format!("Scores are from {source}: {form}."),
            format!("Episodes a run: {episodes}. Steps of training: {steps}."),
        ];
        if medium == Medium::Paper && self.settings.len() + self.published.len() > 1 {
            let has_stalls = self.games().any(|game| game.counts.stalled > 0);
            let counted = if has_stalls { ", with stalls counted strictly" } else { "" };
            notes.push(format!("The best of a row is in bold{counted}."));
        }
        notes.extend(self.protocols());
        notes.extend(self.qualifications());
        let has_aggregates = self.settings.iter().any(|it| it.human_normalized.is_some());
        let is_clean = |run: &RunScore| run.episodes > 0 && run.games_stalled == 0;
        if has_aggregates && self.games().flat_map(|game| &game.runs).all(is_clean) {
            notes.push("No episode stalled, so the strict scores are the same.".into());
        }
        for it in &self.improvements {
            let (setting, over, mark) =
                (&it.setting, &it.over, Counting::AsInPapers.mark(it.counts));
            let [usual, strict] = [it.probability, it.strict_probability].map(Cell::of_estimate);
            let strictly =
                if mark.is_empty() { String::new() } else { format!("; strictly {strict}") };
            notes.push(format!(
                "Probability of improvement of {setting} over {over}, in per cent: {usual}{mark}{strictly}."
            ));
        }
        let means = || self.settings.iter().flat_map(|it| &it.human_normalized).map(|all| all.mean);
        if means().any(|mean| mean.interval.is_some()) {
            let percent = 100.0 * self.confidence;
            notes.push(format!("In brackets are {percent}% stratified bootstrap t intervals."));
        }
        if means().any(|mean| mean.interval.is_none()) {
            notes.push(format!("An interval needs {ENOUGH_SEEDS}."));
        }
        notes.extend(self.outside_aggregates());
        let differences =
            differences_of(&Vec::from_iter(self.settings.iter().map(|it| &it.values)));
        for (at, setting) in self.settings.iter().enumerate() {
            let pairs =
                differences.iter().filter(|it| !it.values[at].is_null()).map(|it| it.pair(at));
            let pairs = Vec::from_iter(pairs);
            if !pairs.iter().all(|pair| format!("{} ", setting.name).contains(&format!("{pair} ")))
            {
                let values = text::shortened(&pairs.join(" "), LONGEST_LIST);
                notes.push(format!("Setting {}: {values}", setting.name));
            }
        }
        for (published, ratios) in self.ratios_by_agent() {
            let (name, agent) = (&published.name, &published.agent);
            let steps = short_number(agent.steps as f64);
            notes.push(format!("{name} is published, at {steps} steps. Source: {}.", agent.source));
            notes.extend(published.caveats());
            let left_out = BTreeSet::from_iter(ratios.iter().flat_map(|it| &it.left_out));
            let unlearned = left_out.into_iter().filter(|it| published.score_on(it).is_some());
            let unlearned = Vec::from_iter(unlearned.map(String::as_str)).join(", ");
            if !unlearned.is_empty() {
                notes.push(format!("{name} is too near random play for a ratio on {unlearned}."));
            }
        }
        if self.ratios.iter().any(|it| it.mean_ratio.is_some()) {
            let [least, most] = RATIO_BOUNDS;
            notes.push(format!(
                "A ratio is (strict score - random) / (published - random), held between {least} and {most}. The mean ratio is geometric."
            ));
        }
        notes
    }

    /// Gives a line for each protocol. If there are several, each line names the runs that used it.
    fn protocols(&self) -> Vec<String> {
        let cells = self.settings.iter().flat_map(|it| it.games.iter().map(move |game| (it, game)));
        let groups = group_by(cells, |(_, game)| protocol_in_words(&game.protocol));
        let line = |(words, cells): &(String, Vec<(&SettingScores, &GameScores)>)| {
            let places =
                cells.iter().map(|(it, game)| place(&game.game, &it.name, self.settings.len()));
            let (places, words) = (Vec::from_iter(places), text::shortened(words, LONGEST_LIST));
            match groups.len() {
                1 => format!("Protocol: {words}."),
                _ => format!("Protocol of {}: {words}.", some_of(places.iter().map(|it| &**it))),
            }
        };
        groups.iter().filter(|(words, _)| !words.is_empty()).map(line).collect()
    }
}
