//! The settings that say what is learned, and how.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction::Set, Args, ValueEnum};
use paac_env::gymnasium::{EnvRecord, Kwargs, ObservationType};
use paac_env::{EnvId, Preprocessing};
use paac_nn::{Arch, WeightInit};
use serde::{Deserialize, Serialize};

use super::parse::{self, Widths, count, decay, number, positive};
use crate::algo::{Algo, AnySettings};

/// PAAC is the synchronous form of these.
pub const NAMES_OF_PAAC: [&str; 2] = ["a2c", "a3c"];
/// A seventh convolution would not fit what is left of a screen.
const MOST_CONVS: usize = 6;

/// Only `--resume` lets any of this change within a run. It dereferences to the shared settings.
#[derive(Clone, Debug, Serialize)]
pub struct Experiment {
    #[serde(flatten)]
    pub shared: Shared,
    #[serde(flatten)]
    pub algorithm: AnySettings,
}

/// The settings that every algorithm has.
#[derive(Args, Clone, Debug, Serialize, Deserialize)]
pub struct Shared {
    /// A Gym id (BreakoutDeterministic-v4, ALE/Pong-v5, CartPole-v1) or a game (Pong, air_raid); in the Python package, any id of Gymnasium's, or module:id
    #[arg(long, value_name = "ID", default_value = "Pong-v0", help_heading = "Game")]
    pub env: EnvId,

    /// Keyword arguments for an environment that is not built in, as a JSON object [default: none]
    #[arg(long, value_name = "JSON", value_parser = parse::kwargs, help_heading = "Game")]
    pub env_kwargs: Option<Kwargs>,

    /// How the network reads the observations of an environment that is not built in [default: by their shape and bounds]
    #[arg(long, value_name = "KIND", ignore_case = true, help_heading = "Game")]
    pub observation_type: Option<ObservationType>,

    /// What the run has seen of a Gymnasium environment. No user gives this.
    #[arg(skip)]
    pub env_record: Option<EnvRecord>,

    /// The game's variation, by ALE's number; `paac games --flavors` lists them [default: the first]
    #[arg(long, value_name = "N", value_parser = count::<u32>(0, 100_000), help_heading = "Game")]
    pub mode: Option<u32>,

    /// The console's difficulty switches, by ALE's number [default: 0]
    #[arg(long, value_name = "N", value_parser = count::<u32>(0, 100_000), help_heading = "Game")]
    pub difficulty: Option<u32>,

    /// The probability that a frame repeats the last frame's action [default: the id's]
    #[arg(long, value_name = "X", value_parser = number(0.0, 1.0), help_heading = "Game")]
    pub sticky_probability: Option<f64>,

    /// Frames in a step [default: the id's; under --preprocessing sb3, four of the id's own steps]
    #[arg(long, value_name = "FRAMES", value_parser = count::<u32>(1, 100), help_heading = "Game")]
    pub frame_skip: Option<u32>,

    /// Offer Gymnasium's full action space, and not only the actions that the game uses
    #[arg(long, default_value = "false", help_heading = "Game")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub full_action_space: bool,

    /// Fewest no-op steps at an episode's start [default: 1 to 30 frames]
    #[arg(long, value_name = "STEPS", help_heading = "Game")]
    #[arg(value_parser = count::<u32>(0, 10_000))]
    pub min_starting_point: Option<u32>,

    /// Most no-op steps at an episode's start
    #[arg(long, value_name = "STEPS", help_heading = "Game")]
    #[arg(value_parser = count::<u32>(0, 10_000))]
    pub max_starting_point: Option<u32>,

    /// Press FIRE after each start and lost life
    #[arg(long, default_value = "false", help_heading = "Game")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub auto_fire: bool,

    /// Whose wrappers to follow; sb3 is Stable-Baselines3's, for the models that `paac import` reads
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "gymnasium")]
    #[arg(help_heading = "Game")]
    #[serde(deserialize_with = "parse::from_value_name")]
    pub preprocessing: Preprocessing,

    /// Frames after which an episode is cut short
    #[arg(long, value_name = "FRAMES", default_value = "108000", help_heading = "Game")]
    #[arg(value_parser = count::<u32>(10, 1_000_000_000))]
    pub frame_limit: u32,

    /// The algorithm; with --help, it shows that algorithm's flags and defaults
    #[arg(long, ignore_case = true, default_value = "paac", help_heading = "Learning")]
    #[arg(value_parser = algo_names())]
    pub algo: Algo,

    /// Seed of the weights, the episodes and the actions
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Learning")]
    #[arg(value_parser = count::<u64>(0, u64::MAX))]
    pub seed: u64,

    /// Environments stepped side by side
    #[arg(short, long, visible_alias = "n_e", value_name = "N", default_value = "32")]
    #[arg(value_parser = count::<usize>(1, 65_536), help_heading = "Learning")]
    pub environments: usize,

    /// The network [default: nature, or mlp for RAM and control tasks]
    #[arg(long, ignore_case = true, help_heading = "Network")]
    pub arch: Option<Arch>,

    /// The channels of each convolution or IMPALA stage, such as 32,64,64 [default: the network's]
    #[arg(long, value_name = "LIST", help_heading = "Network")]
    #[arg(value_parser = parse::widths(MOST_CONVS, 16, 256))]
    pub channels: Option<Widths>,

    /// The width of each dense layer, such as 512 or 256,256 [default: the network's]
    #[arg(long, value_name = "LIST", help_heading = "Network")]
    #[arg(value_parser = parse::widths(8, 1, 8192))]
    pub hidden: Option<Widths>,

    /// Standardise the channels of each position before each convolution's and dense layer's ReLU
    #[arg(long, default_value = "false", help_heading = "Network")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub layer_norm: bool,

    /// How the first weights are drawn
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "orthogonal")]
    #[arg(help_heading = "Network")]
    pub weight_init: WeightInit,

    /// Give the network each pixel's distance from its running mean, in standard deviations
    #[arg(long, default_value = "false", help_heading = "Network")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub normalize_inputs: bool,

    /// For an environment that is not built in, normalise numbers of any size alike; without it, a spread under 0.003 counts as none
    #[arg(long, default_value = "false", help_heading = "Network")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub scale_free: bool,

    /// Start from this checkpoint's weights, with new heads if its actions differ
    #[arg(long, value_name = "FILE", value_parser = parse::path, help_heading = "Network")]
    pub init_from: Option<PathBuf>,

    /// Layers that do not learn, such as conv1,conv2; or convs, or torso
    #[arg(long, value_name = "LAYERS", help_heading = "Network")]
    pub freeze: Option<String>,

    /// The update rule; muon leaves biases and heads to Adam, rmsprop is PyTorch's form and rmsprop-tf TensorFlow's
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "adam")]
    #[arg(help_heading = "Optimiser")]
    pub optimizer: OptimizerKind,

    /// Step as if each layer's inputs had their running mean taken away
    #[arg(long, default_value = "false", help_heading = "Optimiser")]
    #[arg(value_name = "BOOL", action = Set, num_args = 0..=1, default_missing_value = "true")]
    pub center_activations: bool,

    /// Learning rate at the start
    #[arg(long, visible_alias = "lr", value_name = "X", default_value = "0.0007")]
    #[arg(value_parser = number(0.0, 100.0), help_heading = "Optimiser")]
    pub learning_rate: f64,

    /// How the rate changes; linear reaches 0 at --steps, and PPO's adaptive follows --target-kl
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "linear")]
    #[arg(help_heading = "Optimiser")]
    pub lr_schedule: Schedule,

    /// Largest norm of the gradient
    #[arg(short = 'C', long, value_name = "X", default_value = "1", help_heading = "Optimiser")]
    #[arg(value_parser = positive(1e30))]
    pub clip: f64,

    /// Adam's and Muon's decay of the mean gradient
    #[arg(long, value_name = "X", default_value = "0.9", help_heading = "Optimiser")]
    #[arg(value_parser = decay)]
    pub beta1: f64,

    /// Adam's decay of the mean square
    #[arg(long, value_name = "X", default_value = "0.99", help_heading = "Optimiser")]
    #[arg(value_parser = decay)]
    pub beta2: f64,

    /// Adam's epsilon
    #[arg(long, value_name = "X", default_value = "0.00005", help_heading = "Optimiser")]
    #[arg(value_parser = number(1e-30, 100.0))]
    pub adam_epsilon: f64,

    /// RMSProp's decay of the mean square
    #[arg(long, value_name = "X", default_value = "0.99", help_heading = "Optimiser")]
    #[arg(value_parser = decay)]
    pub alpha: f64,

    /// RMSProp's epsilon
    #[arg(long, value_name = "X", default_value = "0.00005", help_heading = "Optimiser")]
    #[arg(value_parser = number(1e-30, 100.0))]
    pub rmsprop_epsilon: f64,
}

impl Deref for Experiment {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl DerefMut for Experiment {
    fn deref_mut(&mut self) -> &mut Shared {
        &mut self.shared
    }
}

fn algo_names() -> impl TypedValueParser<Value = Algo> {
    let name = |&algo: &Algo| {
        let others = NAMES_OF_PAAC.into_iter().filter(|_| algo == Algo::Paac);
        algo.to_possible_value().map(|name| name.aliases(others))
    };
    let names = PossibleValuesParser::new(Algo::value_variants().iter().filter_map(name));
    names.map(|name| Algo::from_str(&name, true).unwrap_or(Algo::Paac))
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum OptimizerKind {
    Adam,
    Muon,
    Rmsprop,
    RmspropTf,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    Constant,
    Linear,
    Adaptive,
}
