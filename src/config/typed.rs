//! The settings on the command line of `paac train`, read as they were typed and with no default
//! filled in, and their help.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::json::{self, Entries};
use super::{Config, flags, other_names};

/// The settings of a command line, each under the name that it was typed with.
pub struct Typed(pub Entries);

impl Args for Typed {
    /// Adds every algorithm's flags, and a hidden one for each name that another tool has for one.
    fn augment_args(command: Command) -> Command {
        let as_typed = |arg: &'static Arg| arg.clone().value_parser(OrUnset(arg));
        let other = |&(name, key): &(&'static str, &str)| {
            let ours = flags::find(key).expect("a setting");
            let bare = as_typed(ours).short(None).alias(None).default_value(None);
            bare.id(name).long(name.replace('_', "-")).alias(name).hide(true)
        };
        let all = flags::all().map(as_typed).chain(other_names::SAME.iter().map(other));
        // The flags come from several commands, each of which numbered its own from zero.
        command.args(all.zip(100..).map(|(arg, order)| arg.display_order(order)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Typed {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let names = flags::all_keys().chain(other_names::SAME.map(|(name, _)| name));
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

impl Typed {
    /// Gives `command` the help and the defaults that its settings have in `config`. With `only_own`,
    /// the flags of other algorithms are hidden.
    pub fn describe(command: Command, config: &Config, only_own: bool) -> Command {
        let (algo, values) = (config.experiment.algo, super::to_map(config));
        let of_algorithm = config.defaults(false).unwrap_or_default();
        command.mut_args(|arg| {
            let key = arg.get_id().to_string();
            let Some(own) = flags::of(algo, &key) else {
                let is_hidden = arg.is_hide_set() || only_own && flags::find(&key).is_some();
                return arg.hide(is_hidden);
            };
            let help = own.get_help().map(ToString::to_string).unwrap_or_default();
            let (words, default) = help.split_at(help.find(" [default:").unwrap_or(help.len()));
            let range =
                flags::facts(own).range.as_ref().map(|it| format!(" [{it}]")).unwrap_or_default();
            let arg = arg.help_heading(own.get_help_heading());
            if own.get_default_values().is_empty() && !of_algorithm.contains_key(&key) {
                return arg.help(format!("{words}{range}{default}"));
            }
            // An optional setting's help ends in a default of its own, which the algorithm replaces.
            arg.help(format!("{words}{range}")).default_value(json::plain(&values[&key]))
        })
    }
}

fn try_value(arg: &Arg, text: &OsStr) -> Result<(), clap::Error> {
    let mut word = std::ffi::OsString::from(json::flag(arg.get_id().as_str()) + "=");
    word.push(text);
    let alone = Command::new("paac").no_binary_name(true).disable_help_flag(true);
    alone.arg(arg.clone()).try_get_matches_from([word]).map(drop)
}

/// Keeps the text of what this flag's own parser accepts, or of its unset word.
#[derive(Clone)]
struct OrUnset(&'static Arg);

impl TypedValueParser for OrUnset {
    type Value = String;

    fn parse_ref(&self, _: &Command, _: Option<&Arg>, text: &OsStr) -> Result<String, clap::Error> {
        let (key, kept) = (self.0.get_id().as_str(), text.to_string_lossy().into_owned());
        if !flags::is_unset(key, &kept.as_str().into()) {
            try_value(self.0, text)?;
        }
        Ok(kept)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        self.0.get_value_parser().possible_values()
    }
}
