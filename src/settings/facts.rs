//! The facts of a setting that clap has no words for. They are written in the field's `#[arg(...)]`.

use clap::builder::ArgExt;
use clap::{Arg, ArgAction};
use serde_json::Value;

use super::parse::Range;

// Kinds of environment. Gymnasium's are told apart by what they observe.
pub const ATARI: &str = "atari";
pub const BUILT_IN: &str = "atari control";
pub const GYMNASIUM: &str = "vectors pictures";

/// What a change of a learning setting does to a resumed run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    /// `--resume` applies it.
    #[default]
    Adjustable,
    /// It is refused.
    Fixed,
    /// It is refused, and under `--init-from` the setting defaults to the donor's.
    Network,
}

/// A test that concerns another setting, which `other` names.
#[derive(Clone, Debug)]
pub struct Rule<Test> {
    pub other: &'static str,
    pub holds: Test,
}

type OfOne = fn(&Value) -> bool;
type OfBoth = fn(&Value, &Value) -> bool;
type OfStored = fn(&Value, bool) -> bool;

/// Each field is set by the method of [`Declare`] that has its name.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub range: Option<String>,
    pub unset_by: Option<&'static str>,
    pub role: Role,
    pub only_on: Option<&'static str>,
    pub needs: Vec<Rule<OfOne>>,
    pub idle_if: Option<Rule<OfOne>>,
    pub yields_to: Vec<Rule<OfBoth>>,
    pub follows: Vec<Rule<OfStored>>,
}

impl ArgExt for Facts {}

pub trait Declare: Into<Arg> {
    fn with_facts(self, change: impl FnOnce(&mut Facts)) -> Arg {
        let arg: Arg = self.into();
        let mut facts = arg.get::<Facts>().cloned().unwrap_or_default();
        change(&mut facts);
        arg.add(facts)
    }

    /// The setting is true or false, and its flag alone means true.
    fn switch(self, neutral: impl Into<Option<bool>>) -> Arg {
        let arg = self.into().value_name("BOOL").action(ArgAction::Set).num_args(0..=1);
        arg.default_missing_value("true").default_values(neutral.into().map(|it| it.to_string()))
    }

    /// The setting takes these numbers, and its help says so.
    fn range<T: Clone + Send + Sync + 'static>(self, range: Range<T>) -> Arg {
        self.with_facts(|facts| facts.range = Some(range.in_short())).value_parser(range)
    }

    /// This word unsets the optional setting. Otherwise that is `auto`, which suits a setting that
    /// then follows the id, the machine or another setting.
    fn unset_by(self, word: &'static str) -> Arg {
        self.with_facts(|facts| facts.unset_by = Some(word))
    }

    fn role(self, role: Role) -> Arg {
        self.with_facts(|facts| facts.role = role)
    }

    /// The setting is refused, and not stored, on other kinds of environment.
    fn only_on(self, kinds: &'static str) -> Arg {
        self.with_facts(|facts| facts.only_on = Some(kinds))
    }

    /// The setting is refused, and not stored, where the algorithm has `other` and its value fails the test.
    fn needs(self, other: &'static str, holds: OfOne) -> Arg {
        self.with_facts(|facts| facts.needs.push(Rule { other, holds }))
    }

    /// Where the test holds of all settings, this one gets a note that it has no effect without `other`.
    fn idle_if(self, holds: OfOne, other: &'static str) -> Arg {
        self.with_facts(|facts| facts.idle_if = Some(Rule { other, holds }))
    }

    /// A later source of settings drops this one's value by giving `other` one that it conflicts with.
    fn yields_to(self, other: &'static str, holds: OfBoth) -> Arg {
        self.with_facts(|facts| facts.yields_to.push(Rule { other, holds }))
    }

    /// A later source of settings drops this one's value by giving `other` any.
    fn replaced_by(self, other: &'static str) -> Arg {
        self.yields_to(other, |_, _| true)
    }

    /// A resumed run drops the stored value when `other` changes, if it was only derived from `other`.
    /// The test tells that from all stored settings, and from whether this one was typed.
    fn follows(self, other: &'static str, holds: OfStored) -> Arg {
        self.with_facts(|facts| facts.follows.push(Rule { other, holds }))
    }
}

impl Declare for Arg {}
