//! The mean score of some episodes, both as papers count it and strictly.
//!
//! Strictly counted, a stalled episode is worth [`EnvId::score_of_stall`]. Whatever picks a winner goes
//! by the strict mean, and whatever prints a mean says how many episodes stalled.

use std::fmt;

use paac_env::{EnvId, Episode};

use crate::text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// The mean in which every episode counts with its own score, as in papers.
    pub mean: f64,
    pub strict_mean: f64,
    pub counts: Counts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub episodes: u64,
    /// The episodes that a limit ended, whether or not they stalled.
    pub cut_short: u64,
    pub stalled: u64,
    /// The stalls that are only assumed, since the episode was stored without its idleness.
    pub assumed_stalled: u64,
}

/// What a score needs to know of one episode.
#[derive(Clone, Copy)]
pub struct Ending {
    pub score: f64,
    pub cut_short: bool,
    /// Whether the episode stalled, or `None` if that was not recorded.
    pub stalled: Option<bool>,
}

impl From<&Episode> for Ending {
    fn from(episode: &Episode) -> Self {
        let stalled = episode.idleness.map(|_| episode.stalled());
        Self { score: episode.score, cut_short: episode.cut_short, stalled }
    }
}

impl Ending {
    /// Scores this one episode. If its stall was not recorded, an Atari episode that the limit
    /// ended counts as stalled.
    pub fn counted(self, env: EnvId) -> Score {
        let is_assumed = self.stalled.is_none() && self.cut_short && env.game().is_some();
        let is_stalled = self.stalled.unwrap_or(is_assumed);
        Score {
            mean: self.score,
            strict_mean: if is_stalled { env.score_of_stall(self.score) } else { self.score },
            counts: Counts {
                episodes: 1,
                cut_short: self.cut_short.into(),
                stalled: is_stalled.into(),
                assumed_stalled: is_assumed.into(),
            },
        }
    }
}

impl Score {
    /// Gives `None` if there is no episode.
    pub fn of(env: EnvId, episodes: impl IntoIterator<Item = impl Into<Ending>>) -> Option<Self> {
        Self::pooled(&Vec::from_iter(episodes.into_iter().map(|it| it.into().counted(env))))
    }

    /// Gives the score of all the episodes of `parts`, if there are any.
    pub fn pooled(parts: &[Self]) -> Option<Self> {
        if let [only] = parts {
            return Some(*only);
        }
        let counts: Counts = parts.iter().map(|part| part.counts).sum();
        let mean = |of: fn(&Self) -> f64| {
            let sum: f64 = parts.iter().map(|part| of(part) * part.counts.episodes as f64).sum();
            sum / counts.episodes as f64
        };
        let [mean, strict_mean] = [mean(|it| it.mean), mean(|it| it.strict_mean)];
        (counts.episodes > 0).then_some(Self { mean, strict_mean, counts })
    }

    /// Gives words such as `30 of 30 episodes stalled; strictly -18.6`, if any episode stalled.
    pub fn stalls(&self) -> Option<String> {
        let strictly = (self.strict_mean != self.mean)
            .then(|| format!("; strictly {}", text::score(self.strict_mean)));
        let (share, strictly) = (self.counts.share_stalled(), strictly.unwrap_or_default());
        (self.counts.stalled > 0).then(|| format!("{share} episodes stalled{strictly}"))
    }
}

impl Counts {
    /// Gives words such as `3 of 30`, or `at most 3 of 30` if some of the stalls are assumed.
    pub fn share_stalled(&self) -> String {
        let bound = if self.assumed_stalled > 0 { "at most " } else { "" };
        format!("{bound}{} of {}", self.stalled, self.episodes)
    }
}

/// The mean, followed by its [`Score::stalls`] in brackets.
impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&text::score(self.mean))?;
        self.stalls().map_or(Ok(()), |stalls| write!(f, " ({stalls})"))
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, it| Self {
            episodes: sum.episodes + it.episodes,
            cut_short: sum.cut_short + it.cut_short,
            stalled: sum.stalled + it.stalled,
            assumed_stalled: sum.assumed_stalled + it.assumed_stalled,
        })
    }
}

/// Gives the share of the steps that were idle, over the episodes that recorded their idleness.
pub fn idle_share<'a>(episodes: impl IntoIterator<Item = &'a Episode>) -> Option<f64> {
    let recorded = |it: &Episode| Some([it.idleness?.idle_steps, it.steps].map(|it| it as f64));
    let sums = episodes.into_iter().filter_map(recorded).reduce(|a, b| [a[0] + b[0], a[1] + b[1]]);
    sums.map(|[idle, all]| idle / all)
}

/// Gives words such as `12.5% of steps idle`, if any were.
pub fn idle_words(idle_share: Option<f64>) -> Option<String> {
    let percent = idle_share.filter(|&share| share > 0.0).map(|share| text::score(100.0 * share));
    percent.map(|percent| format!("{percent}% of steps idle"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(env: &str, endings: &[(f64, bool, Option<bool>)]) -> String {
        let ending = |&(score, cut_short, stalled): &_| Ending { score, cut_short, stalled };
        Score::of(env.parse().unwrap(), endings.iter().map(ending)).unwrap().to_string()
    }

    #[test]
    fn only_stalls_lose_their_score_and_an_unrecorded_one_is_assumed() {
        // Random play scores -18.6.
        let recorded = [(-2.0, true, Some(true)), (4.0, true, Some(false))];
        assert_eq!(shown("DoubleDunk", &recorded), "1 (1 of 2 episodes stalled; strictly -7.3)");
        let stored = [(-2.0, true, None), (4.0, false, None)];
        assert_eq!(
            shown("DoubleDunk", &stored),
            "1 (at most 1 of 2 episodes stalled; strictly -7.3)"
        );
        assert_eq!(shown("Breakout", &[(9.0, true, Some(true))]), "9 (1 of 1 episodes stalled)");
        assert_eq!(shown("CartPole-v1", &[(500.0, true, None)]), "500");
    }
}
