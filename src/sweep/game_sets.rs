//! The sets of games that a sweep or a report can name.

use paac_atari::Game;

/// The first four are from Aitchison, Sweetser and Hutter (arXiv 2210.02019), who give the `val` ones
/// for tuning. The next two are those of the PAAC paper's curves and of its table.
const SETS: [(&str, &str); 7] = [
    ("atari-5", "BattleZone DoubleDunk NameThisGame Phoenix Qbert"),
    (
        "atari-10",
        "Amidar BattleZone Bowling DoubleDunk Frostbite KungFuMaster NameThisGame Phoenix Qbert Riverraid",
    ),
    ("atari-3-val", "Assault MsPacman YarsRevenge"),
    ("atari-5-val", "Assault BankHeist MsPacman VideoPinball YarsRevenge"),
    ("six-games", "BeamRider Breakout Pong Qbert Seaquest SpaceInvaders"),
    (
        "twelve-games",
        "Amidar BeamRider Boxing Breakout Centipede MsPacman NameThisGame Pong Qbert Seaquest SpaceInvaders UpNDown",
    ),
    ("tuning-games", "BattleZone Breakout Enduro Hero MsPacman Phoenix Qbert Seaquest"),
];
const WITH_HUMAN_SCORES: &str = "atari-57";

pub fn names() -> String {
    [&SETS.map(|(name, _)| name)[..], &[WITH_HUMAN_SCORES]].concat().join(", ")
}

/// The games of the set with that name, or else the name itself.
pub fn expand(name: &str) -> Vec<String> {
    if name.eq_ignore_ascii_case(WITH_HUMAN_SCORES) {
        let scored = Game::all().iter().filter(|game| game.human_normalized(0.0).is_some());
        return scored.map(Game::title).collect();
    }
    match SETS.iter().find(|(known, _)| name.eq_ignore_ascii_case(known)) {
        Some((_, games)) => games.split(' ').map(Into::into).collect(),
        None => vec![name.into()],
    }
}
