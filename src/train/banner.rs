//! What a run says as it starts.

use paac_env::ActionSpace;
use paac_env::gymnasium::{EnvRecord, ObservationSpace};

use super::Resources;
use super::place::{Past, Place};
use crate::config::Config;
use crate::distributed::Communicator;
use crate::eval::{protocol, protocol_in_words};
use crate::text::{printable, value_name};

pub fn lines(config: &Config, place: &Place, resources: &Resources) -> Vec<String> {
    let (experiment, Resources { compute, workers, communicator, .. }) =
        (&config.experiment, resources);
    let (file, folder) = (config.run.checkpoint.display(), place.folder.path.display());
    let mut lines = Vec::new();
    match &place.past {
        Past::Parent(parent) => lines.push(format!(
            "this is a branch of {}, which stays as it is; the branch saves to {file}",
            parent.path.display()
        )),
        Past::Missing => {
            lines.push("note: this run's folder was not found, so its logs begin here".into())
        }
        Past::None | Past::Own(_) => {}
    }
    if let Some(asked) = config.machine.workers.filter(|asked| asked > workers) {
        let cause = match config.run.cpu_time {
            Some(_) => "since --cpu-time counts one thread",
            None => "which is all the cores that paac may use",
        };
        lines.push(format!("note: --workers {asked} runs as {workers}, {cause}"));
    }
    if experiment.rules().is_some() {
        let rollouts = experiment.algorithm.rollouts().filter(|it| it.life_loss_terminal);
        let life_loss = rollouts.map_or("a lost life is not terminal".into(), |it| {
            let penalty = it.life_loss_penalty;
            let cost = match it.life_loss_penalty_steps {
                _ if penalty == 0.0 => String::new(),
                Some(steps) => format!(" and costs {penalty}, falling to 0 by step {steps},"),
                None => format!(" and costs {penalty}"),
            };
            format!("a lost life is terminal{cost} for learning, and scores are of whole episodes")
        });
        lines.push(format!("protocol: {}; {life_loss}", protocol_in_words(&protocol(experiment))));
    }
    lines.extend(experiment.env_record.iter().flat_map(of_environment));
    let ranks = if *communicator == Communicator::SOLO {
        String::new()
    } else {
        format!(" on each of {} ranks", communicator.ranks)
    };
    lines.push(format!(
        "training {} with {} and {} on {compute}, {} environments, {workers} workers{ranks}; logs in {folder}",
        experiment.env,
        value_name(experiment.algo),
        value_name(experiment.arch()),
        experiment.environments,
    ));
    lines
}

/// What paac makes of a Gymnasium environment, where a user may expect otherwise.
fn of_environment(EnvRecord { spaces, identity }: &EnvRecord) -> Vec<String> {
    let mut lines = vec![match &spaces.observation {
        ObservationSpace::Vector { shape } if shape.len() < 2 => {
            format!("observations are read as a vector of {} numbers", spaces.shape().width)
        }
        ObservationSpace::Vector { shape } => format!(
            "observations of the shape {shape:?} are read as a vector; --observation-type picture reads them as pictures"
        ),
        ObservationSpace::Picture { shape, black, white } => format!(
            "observations of the shape {shape:?} are read as pictures with levels from {black} to {white}, and resampled to 84x84; --observation-type vector keeps each number"
        ),
    }];
    if let ActionSpace::Box { low, high, .. } = &spaces.action
        && low.iter().chain(high).any(Option::is_none)
    {
        lines.push("note: an action lacks a bound, so paac can only guess its unit; bounds in the Box tell it".into());
    }
    let Some(identity) = identity else { return lines };
    if identity.step_limit.is_none() {
        lines.push("note: an episode is cut at 108,000 steps, unless a TimeLimit wrapper gives another limit".into());
    }
    if !identity.unscored_wrappers.is_empty() {
        lines.push(format!(
            "scores count the rewards beneath {}; a RecordEpisodeStatistics wrapper counts those at its own place",
            printable(&identity.unscored_wrappers.join(", "))
        ));
    }
    lines
}
