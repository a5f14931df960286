//! The learning settings that every algorithm has.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use paac_env::gymnasium::{EnvRecord, Kwargs, ObservationType, Spaces};
use paac_env::{EnvId, Preprocessing, Shape};
use paac_nn::{Arch, WeightInit};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Algo;
use crate::settings::parse::{self, Widths, count, decay, number, positive};
use crate::settings::{ATARI, Declare, GYMNASIUM, Role};

/// PAAC is the synchronous form of these.
pub const NAMES_OF_PAAC: [&str; 2] = ["a2c", "a3c"];
/// A seventh convolution would not fit what is left of a screen.
const MOST_CONVS: usize = 6;

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
pub struct Shared {
    /// A Gym id (BreakoutDeterministic-v4, ALE/Pong-v5, CartPole-v1) or a game (Pong, air_raid); in the Python package, any id of Gymnasium's, or module:id
    #[arg(long, value_name = "ID", default_value = "Pong-v0", help_heading = "Game")]
    pub env: EnvId,

    /// Keyword arguments for an environment that is not built in, as a JSON object [default: none]
    #[arg(long, value_name = "JSON", value_parser = parse::kwargs, help_heading = "Game")]
    #[arg(unset_by = "none", only_on = GYMNASIUM)]
    pub env_kwargs: Option<Kwargs>,

    /// How the network reads the observations of an environment that is not built in [default: by their shape and bounds]
    #[arg(long, value_name = "KIND", ignore_case = true, help_heading = "Game", role = Role::Fixed)]
    #[arg(only_on = GYMNASIUM)]
    pub observation_type: Option<ObservationType>,

    /// What the run has seen of a Gymnasium environment. No user gives this.
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env_record: Option<EnvRecord>,

    /// The game's variation, by ALE's number; `paac games --flavors` lists them [default: the first]
    #[arg(long, value_name = "N", range = count::<u32>(0, 100_000), help_heading = "Game")]
    #[arg(only_on = ATARI)]
    pub mode: Option<u32>,

    /// The console's difficulty switches, by ALE's number [default: 0]
    #[arg(long, value_name = "N", range = count::<u32>(0, 100_000), help_heading = "Game")]
    #[arg(only_on = ATARI)]
    pub difficulty: Option<u32>,

    /// The probability that a frame repeats the last frame's action [default: the id's]
    #[arg(long, value_name = "X", range = number(0.0, 1.0), help_heading = "Game", only_on = ATARI)]
    pub sticky_probability: Option<f64>,

    /// Frames in a step [default: the id's; under --preprocessing sb3, four of the id's own steps]
    #[arg(long, value_name = "FRAMES", range = count::<u32>(1, 100), help_heading = "Game")]
    #[arg(only_on = ATARI)]
    pub frame_skip: Option<u32>,

    /// Offer Gymnasium's full action space, and not only the actions that the game uses
    #[arg(long, switch = false, help_heading = "Game", role = Role::Fixed, only_on = ATARI)]
    pub full_action_space: bool,

    /// Fewest no-op steps at an episode's start [default: 1 to 30 frames]
    #[arg(long, value_name = "STEPS", help_heading = "Game", range = count::<u32>(0, 10_000))]
    #[arg(only_on = ATARI)]
    #[arg(yields_to("max_starting_point", |least, most| most.is_u64() && least.as_u64() > most.as_u64()))]
    #[arg(follows("max_starting_point", |_, was_typed| !was_typed))]
    pub min_starting_point: Option<u32>,

    /// Most no-op steps at an episode's start
    #[arg(long, value_name = "STEPS", help_heading = "Game", range = count::<u32>(0, 10_000))]
    #[arg(only_on = ATARI)]
    #[arg(yields_to("min_starting_point", |most, least| most.is_u64() && least.as_u64() > most.as_u64()))]
    #[arg(follows("min_starting_point", |_, was_typed| !was_typed))]
    pub max_starting_point: Option<u32>,

    /// Press FIRE after each start and lost life
    #[arg(long, switch = false, help_heading = "Game", only_on = ATARI)]
    pub auto_fire: bool,

    /// Whose wrappers to follow; sb3 is Stable-Baselines3's, for the models that `paac import` reads
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "gymnasium")]
    #[arg(help_heading = "Game", only_on = ATARI)]
    #[serde(deserialize_with = "parse::from_value_name")]
    pub preprocessing: Preprocessing,

    /// Frames after which an episode is cut short
    #[arg(long, value_name = "FRAMES", default_value = "108000", help_heading = "Game")]
    #[arg(range = count::<u32>(10, 1_000_000_000), only_on = ATARI)]
    pub frame_limit: u32,

    /// The algorithm; with --help, it shows that algorithm's flags and defaults
    #[arg(long, ignore_case = true, default_value = "paac", help_heading = "Learning")]
    #[arg(value_parser = algo_names(), role = Role::Fixed)]
    pub algo: Algo,

    /// Seed of the weights, the episodes and the actions
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Learning")]
    #[arg(range = count::<u64>(0, u64::MAX), role = Role::Fixed)]
    pub seed: u64,

    /// Environments stepped side by side
    #[arg(short, long, visible_alias = "n_e", value_name = "N", default_value = "32")]
    #[arg(range = count::<usize>(1, 65_536), help_heading = "Learning")]
    pub environments: usize,

    /// The network [default: nature, or mlp for RAM and control tasks]
    #[arg(long, ignore_case = true, help_heading = "Network", role = Role::Network)]
    pub arch: Option<Arch>,

    /// The channels of each convolution or IMPALA stage, such as 32,64,64 [default: the network's]
    #[arg(long, value_name = "LIST", help_heading = "Network")]
    #[arg(value_parser = parse::widths(MOST_CONVS, 16, 256), role = Role::Network)]
    #[arg(needs("arch", |it| Arch::deserialize(it).is_ok_and(|it| it.is_convolutional())))]
    pub channels: Option<Widths>,

    /// The width of each dense layer, such as 512 or 256,256 [default: the network's]
    #[arg(long, value_name = "LIST", help_heading = "Network")]
    #[arg(value_parser = parse::widths(8, 1, 8192), role = Role::Network)]
    pub hidden: Option<Widths>,

    /// Standardise the channels of each position before each convolution's and dense layer's ReLU
    #[arg(long, switch = false, help_heading = "Network", role = Role::Network)]
    pub layer_norm: bool,

    /// How the first weights are drawn
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "orthogonal")]
    #[arg(help_heading = "Network", role = Role::Fixed)]
    pub weight_init: WeightInit,

    /// Give the network each pixel's distance from its running mean, in standard deviations
    #[arg(long, switch = false, help_heading = "Network", role = Role::Network)]
    pub normalize_inputs: bool,

    /// For an environment that is not built in, normalise numbers of any size alike; without it, a spread under 0.003 counts as none
    #[arg(long, switch = false, help_heading = "Network", role = Role::Fixed, only_on = GYMNASIUM)]
    pub scale_free: bool,

    /// Start from this checkpoint's weights, with new heads if its actions differ
    #[arg(long, value_name = "FILE", value_parser = parse::path, help_heading = "Network")]
    #[arg(unset_by = "none", role = Role::Fixed)]
    pub init_from: Option<PathBuf>,

    /// Layers that do not learn, such as conv1,conv2; or convs, or torso
    #[arg(long, value_name = "LAYERS", help_heading = "Network", unset_by = "none")]
    pub freeze: Option<String>,

    /// The update rule; muon leaves biases and heads to Adam, rmsprop is PyTorch's form and rmsprop-tf TensorFlow's
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "adam")]
    #[arg(help_heading = "Optimiser")]
    pub optimizer: OptimizerKind,

    /// Step as if each layer's inputs had their running mean taken away
    #[arg(long, switch = false, help_heading = "Optimiser")]
    pub center_activations: bool,

    /// Step each convolution as if the numbers of its input patch were uncorrelated
    #[arg(long, switch = false, help_heading = "Optimiser", needs("optimizer", |it| it == "muon"))]
    pub whiten_patches: bool,

    /// Learning rate at the start
    #[arg(long, visible_alias = "lr", value_name = "X", default_value = "0.0007")]
    #[arg(range = number(0.0, 100.0), help_heading = "Optimiser")]
    pub learning_rate: f64,

    /// How the rate changes; linear reaches 0 at --steps, and PPO's adaptive follows --target-kl
    #[arg(long, value_name = "KIND", ignore_case = true, default_value = "linear")]
    #[arg(help_heading = "Optimiser")]
    pub lr_schedule: Schedule,

    /// Largest norm of the gradient
    #[arg(short = 'C', long, value_name = "X", default_value = "1", help_heading = "Optimiser")]
    #[arg(range = positive(1e30))]
    pub clip: f64,

    /// Adam's and Muon's decay of the mean gradient
    #[arg(long, value_name = "X", default_value = "0.9", help_heading = "Optimiser")]
    #[arg(range = decay(), idle_if(|all| !has_adam(all), "--optimizer adam"))]
    pub beta1: f64,

    /// Adam's decay of the mean square
    #[arg(long, value_name = "X", default_value = "0.99", help_heading = "Optimiser")]
    #[arg(range = decay(), idle_if(|all| !has_adam(all), "--optimizer adam"))]
    pub beta2: f64,

    /// Adam's epsilon
    #[arg(long, value_name = "X", default_value = "0.00005", help_heading = "Optimiser")]
    #[arg(range = number(1e-30, 100.0), idle_if(|all| !has_adam(all), "--optimizer adam"))]
    pub adam_epsilon: f64,

    /// RMSProp's decay of the mean square
    #[arg(long, value_name = "X", default_value = "0.99", help_heading = "Optimiser")]
    #[arg(range = decay(), idle_if(has_adam, "--optimizer rmsprop"))]
    pub alpha: f64,

    /// RMSProp's epsilon
    #[arg(long, value_name = "X", default_value = "0.00005", help_heading = "Optimiser")]
    #[arg(range = number(1e-30, 100.0), idle_if(has_adam, "--optimizer rmsprop"))]
    pub rmsprop_epsilon: f64,
}

impl Shared {
    pub fn spaces(&self) -> Option<&Spaces> {
        self.env_record.as_ref().map(|record| &record.spaces)
    }

    /// Until a Gymnasium environment's spaces are known it counts as having a screen, which leaves a use
    /// for every setting.
    pub fn shape(&self) -> Shape {
        self.env.shape().or(self.spaces().map(Spaces::shape)).unwrap_or(Shape::SCREEN)
    }

    /// The kind of environment, as the files of defaults and [`Declare::only_on`] name it.
    pub fn kind(&self) -> &'static str {
        match self.env {
            EnvId::Atari(_) => ATARI,
            EnvId::Task(_) => "control",
            EnvId::Gymnasium(_) if self.shape() == Shape::SCREEN => "pictures",
            EnvId::Gymnasium(_) => "vectors",
        }
    }

    /// `atari-screens` is the part of Atari that is not RAM ids.
    pub fn is_among(&self, kinds: &str) -> bool {
        let is_atari_screen = self.kind() == ATARI && self.shape() == Shape::SCREEN;
        kinds
            .split(' ')
            .any(|kind| kind == self.kind() || kind == "atari-screens" && is_atari_screen)
    }
}

fn has_adam(settings: &Value) -> bool {
    settings["optimizer"] == "adam" || settings["optimizer"] == "muon"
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
