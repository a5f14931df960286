//! What a run says as it starts.

use super::Resources;
use super::place::{Past, Place};
use crate::config::Config;
use crate::distributed::Communicator;
use crate::eval::{protocol, protocol_in_words};
use crate::text::value_name;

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
        lines.push(format!(
            "note: --workers {asked} runs as {workers}, which is all the cores that paac may use"
        ));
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
