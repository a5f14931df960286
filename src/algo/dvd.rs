//! Diversity via determinants (Parker-Holder and others, arXiv 2002.00632).
//!
//! Several ES agents are perturbed together. Each perturbation's fitness gains lambda times the
//! volume that the agents' policies then span, and a bandit chooses lambda. The actor's network is
//! the agent that last scored best.

use anyhow::{Result, ensure};
use clap::Args;
use paac_env::{ActionSpace, FrameStore};
use paac_nn::{Arrays, Network, Observations, Pass, Readout};
use rand::RngExt;
use rand::seq::IteratorRandom;
use rand_distr::Beta;
use serde::{Deserialize, Serialize};

use super::es::{self, Es};
use super::parts::actor::RolloutSettings;
use super::parts::distribution;
use super::parts::observations::of_sample;
use super::parts::perturbations::Perturbations;
use super::parts::policy::argmax;
use super::parts::returns::{chunk_means, mean_and_deviation, standard_scores};
use super::{Actor, Algorithm, AlgorithmSettings, MemoryNeeds, Pace, Setup, Shared, Update};
use super::{restore_replicas, save_replicas};
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose, Stream};
use crate::settings::parse::count;
use crate::settings::{Declare, Role};

const SAVED_AGENTS: &str = "agent";
const SAVED_BANDIT: &str = "dvd.bandit";
const LAMBDAS: [f32; 2] = [0.0, 0.5];
/// The observations on which policies are compared.
const STATES: usize = 20;

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[group(skip)]
pub struct Settings {
    #[command(flatten)]
    #[serde(flatten)]
    pub es: es::Settings,

    /// The agents of dvd, each with -e members; the members of es-ppo and max-ppo; or the mirrored
    /// pairs of alt-ppo
    #[arg(long, value_name = "N", default_value = "5", range = count::<usize>(2, 64))]
    #[arg(role = Role::Fixed)]
    pub population: usize,
}

impl AlgorithmSettings for Settings {
    fn build(&self, setup: Setup) -> Box<dyn Algorithm> {
        Box::new(Dvd::new(self, setup))
    }

    fn resolve(&mut self, shared: &Shared) -> Result<()> {
        self.es.resolve(shared)
    }

    fn rollouts(&self) -> Option<&RolloutSettings> {
        None
    }

    fn readout(&self) -> Readout {
        Readout::Policy
    }

    fn eval_epsilon(&self) -> Option<f64> {
        self.es.eval_epsilon()
    }

    fn has_population(&self) -> bool {
        true
    }

    fn memory(&self, _: u64) -> MemoryNeeds {
        let (replicas, count_flag) = (self.population as u64, Some("--population"));
        MemoryNeeds { replicas, count_flag, ..Default::default() }
    }
}

pub struct Dvd {
    es: Es,
    pub agents: Vec<Network>,
    bandit: Bandit,
}

/// Thompson sampling, in which a lambda wins if the best score rises after a step with it.
#[derive(Default, Serialize, Deserialize)]
pub struct Bandit {
    /// For each lambda, its losses and its wins.
    tallies: [[u32; 2]; LAMBDAS.len()],
    /// The last choice, and the best score before it.
    last: Option<(usize, f32)>,
}

impl Algorithm for Dvd {
    fn statistics(&self) -> &'static [&'static str] {
        &["best_fitness", "diversity", "diversity_weight", "gradient_norm"]
    }

    fn begin(&mut self, actor: &mut Actor) {
        self.agents.iter_mut().for_each(|agent| agent.polyak_update(&actor.network, 1.0));
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let (es, generation, members) = (&self.es, pace.updates_done, self.es.members);
        let perturb = |(index, agent)| es.perturb(agent, generation, index);
        let perturbations: Vec<_> = self.agents.iter().enumerate().map(perturb).collect();
        let everyone = 0..perturbations.len() * members;
        let fitness = es.evaluator.evaluate(
            &actor.network,
            generation,
            everyone.clone(),
            |it| perturbations[it / members].member(it % members),
            |it| it % members / 2,
            watch,
        )?;

        let random = &mut random::stream(es.evaluator.seed, Purpose::Bandit, generation as usize);
        let states = everyone.sample(random, STATES).into_iter();
        let states = states.flat_map(|it| &fitness.observations[it]).copied().collect();
        let (frames, stacks) = FrameStore::from_observations(actor.envs.frames().shape(), states);
        let states = of_sample(&frames, &stacks);
        let space = actor.envs.action_space();
        let diversities = diversities(&actor.network, space, &perturbations, members, states)?;
        let (scores, means) = (fitness.scores(), chunk_means(&fitness.scores(), members));
        let best = argmax(&means);
        let lambda = self.bandit.choose(means[best], random);
        let norms = self.ascend(&perturbations, &scores, (lambda, &diversities), pace.rate);
        actor.network.polyak_update(&self.agents[best], 1.0);
        es::observe(actor, &fitness);
        watch.lap(Phase::Optimize);

        let [diversity, norm] = [diversities, norms].map(|it| mean_and_deviation(&it)[0]);
        let statistics = vec![means[best], diversity, lambda, norm];
        Ok(Update { statistics, rate: pace.rate, experience: fitness.into_experience() })
    }

    fn save(&self) -> Arrays {
        let mut arrays = save_replicas(&self.agents, SAVED_AGENTS);
        arrays.add_json(SAVED_BANDIT, &self.bandit);
        arrays
    }

    fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        self.bandit = arrays.json(SAVED_BANDIT)?;
        let is_valid = self.bandit.last.is_none_or(|(choice, _)| choice < LAMBDAS.len());
        ensure!(is_valid, "its {SAVED_BANDIT} is invalid");
        restore_replicas(&mut self.agents, SAVED_AGENTS, arrays)
    }
}

impl Dvd {
    pub fn new(settings: &Settings, setup: Setup) -> Self {
        let members = setup.shared.environments;
        Self {
            es: Es::new(settings.es.sigma, members, settings.action_selection(), setup),
            agents: (0..settings.population).map(|_| setup.actor.network.replica()).collect(),
            bandit: Bandit::default(),
        }
    }

    /// Scores and diversities count as standard scores. The result is each gradient's norm.
    pub(super) fn ascend(
        &mut self,
        perturbations: &[Perturbations],
        scores: &[f32],
        (lambda, diversities): (f32, &[f32]),
        rate: f64,
    ) -> Vec<f32> {
        let bonuses = standard_scores(diversities);
        let ascend =
            |((agent, perturbations), scores): ((&mut Network, &Perturbations), &[f32])| {
                let both = standard_scores(scores).into_iter().zip(&bonuses);
                let fitness: Vec<_> = both.map(|(score, bonus)| score + lambda * bonus).collect();
                self.es.ascend(agent, perturbations, &fitness, rate)
            };
        let agents = self.agents.iter_mut().zip(perturbations);
        agents.zip(scores.chunks(bonuses.len())).map(ascend).collect()
    }
}

/// For each perturbation, the determinant of the agents' RBF kernel: `exp(-d / 2)`, where `d` is the
/// mean over `states` of the squared distance between two policies' probabilities, or their means.
pub(super) fn diversities(
    network: &Network,
    space: &ActionSpace,
    perturbations: &[Perturbations],
    members: usize,
    states: Observations,
) -> Result<Vec<f32>> {
    let (agents, recipe) = (perturbations.len(), network.member_recipe());
    let policies = network.workers().map(0..members * agents, |index| {
        let mut member = recipe.build(&perturbations[index % agents].member(index / agents));
        let outputs = member.forward_stateless(states, Pass::Inference)?;
        Ok(outputs.rows().flat_map(|logits| distribution::of(space, logits).mean()).collect())
    });
    let policies: Vec<Vec<f32>> = policies.into_iter().collect::<Result<_>>()?;
    let similarity = |a: &[f32], b: &[f32]| {
        let squares = a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2));
        (-0.5 * squares.sum::<f64>() / states.len() as f64).exp()
    };
    let volume = |agents: &[Vec<f32>]| {
        let row = |a: &Vec<f32>| agents.iter().map(|b| similarity(a, b)).collect();
        determinant(agents.iter().map(row).collect()) as f32
    };
    Ok(policies.chunks(agents).map(volume).collect())
}

/// Uses Gaussian elimination. A kernel matrix is positive semidefinite, so it needs no pivoting.
fn determinant(mut rows: Vec<Vec<f64>>) -> f64 {
    let mut product = 1.0;
    while let Some(last) = rows.pop() {
        let (column, pivot) = (rows.len(), last[rows.len()]);
        if pivot <= 0.0 {
            return 0.0;
        }
        product *= pivot;
        for row in &mut rows {
            let factor = row[column] / pivot;
            row.iter_mut().zip(&last).for_each(|(entry, last)| *entry -= factor * last);
        }
    }
    product
}

impl Bandit {
    /// Learns from the `best` score of now, and draws the next lambda.
    pub(super) fn choose(&mut self, best: f32, random: &mut Stream) -> f32 {
        if let Some((choice, before)) = self.last {
            let tally = &mut self.tallies[choice][usize::from(best > before)];
            *tally = tally.saturating_add(1);
        }
        let draws = self.tallies.map(|[losses, wins]| {
            random
                .sample(Beta::new(wins as f32 + 1.0, losses as f32 + 1.0).expect("positive counts"))
        });
        self.last = Some((argmax(&draws), best));
        LAMBDAS[argmax(&draws)]
    }
}
