//! The settings as flags of `paac train`, read as they were typed and with no default filled in.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::sync::LazyLock;

use clap::builder::{PossibleValue, Resettable, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use serde_json::Value;

use super::json::{self, Entries};
use super::{Config, other_names};

/// The optional settings whose absence means that there is no such thing.
const UNSET_BY_NONE: [&str; 7] =
    ["target_score", "keep_step", "eval_step", "polyak", "target_kl", "freeze", "init_from"];
/// Any word could be meant as the name itself.
const UNSET_BY_EMPTY: [&str; 2] = ["experiment_name", "label"];

static OPTIONAL: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let command = json::command();
    let optional = command.get_arguments().filter(|arg| arg.get_default_values().is_empty());
    optional.map(|arg| arg.get_id().to_string()).collect()
});

/// The value that unsets an optional setting. It is `auto` where the setting then follows the id,
/// the machine or another setting, since `--sticky-probability none` would read as 0.
pub fn unset_word(key: &str) -> Option<&'static str> {
    match key {
        _ if UNSET_BY_NONE.contains(&key) => Some("none"),
        _ if UNSET_BY_EMPTY.contains(&key) => Some(""),
        _ => OPTIONAL.contains(key).then_some("auto"),
    }
}

pub fn is_unset(key: &str, value: &Value) -> bool {
    value.as_str().zip(unset_word(key)).is_some_and(|(text, word)| text.eq_ignore_ascii_case(word))
}

/// The settings on a command line, each under the name that it was typed with.
pub struct Typed(pub Entries);

/// Every flag of [`Config`], and a hidden one for each name that another tool has for it.
fn flags(command: Command) -> Command {
    let keys = json::command();
    let is_setting = |arg: &Arg| keys.get_arguments().any(|key| key.get_id() == arg.get_id());
    let command = Config::augment_args(command).mut_args(|arg| match is_setting(&arg) {
        true => arg.clone().value_parser(OrUnset(arg)),
        false => arg,
    });
    let other = |&(name, key): &(&'static str, &str)| {
        let ours = command.get_arguments().find(|arg| arg.get_id() == key).expect("a setting");
        let bare = ours.clone().short(None).alias(None).default_value(None);
        bare.id(name).long(name.replace('_', "-")).alias(name).hide(true)
    };
    let others: Vec<_> = other_names::SAME.iter().map(other).collect();
    command.args(others).next_help_heading(Resettable::Reset)
}

impl Args for Typed {
    fn augment_args(command: Command) -> Command {
        flags(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        flags(command)
    }
}

impl FromArgMatches for Typed {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let command = json::command();
        let keys = command.get_arguments().map(|arg| arg.get_id().as_str());
        let names = keys.chain(other_names::SAME.map(|(name, _)| name));
        let typed =
            names.filter(|name| matches.value_source(name) == Some(ValueSource::CommandLine));
        let entry =
            |name: &str| Some((name.into(), matches.get_one::<String>(name)?.clone().into()));
        Ok(Self(Entries(typed.filter_map(entry).collect())))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|typed| *self = typed)
    }
}

/// Keeps the text of what this flag's own parser accepts, or of its [`unset_word`].
#[derive(Clone)]
struct OrUnset(Arg);

impl TypedValueParser for OrUnset {
    type Value = String;

    fn parse_ref(&self, _: &Command, _: Option<&Arg>, text: &OsStr) -> Result<String, clap::Error> {
        let (key, kept) = (self.0.get_id().as_str(), text.to_string_lossy().into_owned());
        if !is_unset(key, &kept.as_str().into()) {
            let mut word = std::ffi::OsString::from(json::flag(key) + "=");
            word.push(text);
            let alone = Command::new("paac").no_binary_name(true).disable_help_flag(true);
            alone.arg(self.0.clone()).try_get_matches_from([word])?;
        }
        Ok(kept)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        self.0.get_value_parser().possible_values()
    }
}
