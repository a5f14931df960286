//! Diversity via determinants (Parker-Holder and others, arXiv 2002.00632).
//!
//! Several ES agents are perturbed together. Each perturbation's fitness gains lambda times the
//! volume that the agents' policies then span, and a bandit chooses lambda. The actor's model is
//! the agent that last scored best.

use anyhow::{Result, ensure};
use rand::RngExt;
use rand::seq::IteratorRandom;
use rand_distr::Beta;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::es::Es;
use super::parts::cloud::Cloud;
use super::parts::policy::{Policy, largest};
use super::parts::returns::{means_of_runs, standard_scores};
use super::{Actor, Algorithm, Pace, Update, mean};
use paac_env::{FrameStore, Shape};
use paac_nn::{Model, Tape};
use crate::phases::{Phase, Stopwatch};
use crate::random::{self, Purpose, Stream};
use paac_nn::Arrays;

const SAVED_AGENTS: &str = "agent";
const SAVED_BANDIT: &str = "dvd.bandit";
const LAMBDAS: [f32; 2] = [0.0, 0.5];
const STATES: usize = 20;

pub struct Dvd {
    pub es: Es,
    pub agents: Vec<Model>,
    pub bandit: Bandit,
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
        self.agents.iter_mut().for_each(|agent| agent.blend(&mut actor.model, 1.0));
    }

    fn advance(&mut self, actor: &mut Actor, pace: Pace, watch: &mut Stopwatch) -> Result<Update> {
        let (model, shape) = (&mut actor.model, actor.batch.frames().shape());
        let (es, generation, members) = (&self.es, pace.updates_done, self.es.members);
        let around = |(index, agent)| es.cloud(agent, generation, index);
        let clouds: Vec<_> = self.agents.iter().enumerate().map(around).collect();
        let (entries, weights) =
            (0..clouds.len() * members, |it: usize| clouds[it / members].member(it % members));
        let trials = es.arena.play(
            model,
            (generation, entries.clone()),
            weights,
            |it| it % members / 2,
            watch,
        )?;

        let random = &mut random::stream(es.arena.seed, Purpose::Bandit, generation as usize);
        let states = Tensor::from_slice(&entries.map(|it| it as i64).sample(random, STATES));
        let states = trials.glimpses.index_select(0, &states.to(model.device()));
        let diversities = diversities(model, &clouds, members, shape, &states)?;
        let (scores, means) = (trials.scores(), means_of_runs(&trials.scores(), members));
        let best = largest(&means);
        let lambda = self.bandit.choose(means[best], random);
        let norms = self.climb(&clouds, &scores, (lambda, &diversities), pace.rate);
        model.blend(&mut self.agents[best], 1.0);
        let (frames, glimpses) = FrameStore::of(shape, &trials.glimpses);
        model.study_inputs(frames.sight(&glimpses));
        watch.lap(Phase::Optimize);

        let diversity = means_of_runs(&diversities, members)[0];
        let statistics = [means[best], diversity, lambda, mean(&norms).double_value(&[]) as f32];
        let statistics = Tensor::from_slice(&statistics).to(model.device());
        Ok(Update { statistics, rate: pace.rate, played: trials.played() })
    }

    fn save(&self) -> Arrays {
        let mut tensors = Model::save_twins(&self.agents, SAVED_AGENTS);
        tensors.add_json(SAVED_BANDIT, &self.bandit);
        tensors
    }

    fn restore(&mut self, tensors: &Arrays) -> Result<()> {
        self.bandit = tensors.json(SAVED_BANDIT)?;
        let is_valid = self.bandit.last.is_none_or(|(choice, _)| choice < LAMBDAS.len());
        ensure!(is_valid, "its {SAVED_BANDIT} is invalid");
        Model::restore_twins(&mut self.agents, SAVED_AGENTS, tensors)
    }
}

impl Dvd {
    /// Scores and diversities count as standard scores. It gives each gradient's norm.
    pub(super) fn climb(
        &mut self,
        clouds: &[Cloud],
        scores: &[f32],
        (lambda, diversities): (f32, &[f32]),
        rate: f64,
    ) -> Vec<Tensor> {
        let bonuses = standard_scores(diversities);
        let climb = |((agent, cloud), scores): ((&mut Model, &Cloud), &[f32])| {
            let both = standard_scores(scores).into_iter().zip(&bonuses);
            let fitness: Vec<_> = both.map(|(score, bonus)| score + lambda * bonus).collect();
            self.es.climb(agent, cloud, &fitness, rate)
        };
        self.agents.iter_mut().zip(clouds).zip(scores.chunks(bonuses.len())).map(climb).collect()
    }
}

/// For each perturbation, the determinant of the agents' RBF kernel: `exp(-d / 2)`, where `d` is the
/// mean over `states` of the squared distance between two softmax policies.
pub(super) fn diversities(
    model: &Model,
    clouds: &[Cloud],
    members: usize,
    shape: Shape,
    states: &Tensor,
) -> Result<Vec<f32>> {
    let (agents, states) = (clouds.len(), std::sync::Mutex::new(states.shallow_clone()));
    let weights = |entry: usize| clouds[entry % agents].member(entry / agents);
    let policies = model.map_members(0..members * agents, weights, |_, mut member, _| {
        let (frames, stacks) = FrameStore::of(shape, &states.lock().unwrap());
        let outputs = member.judge(frames.sight(&stacks), Tape::Glance)?;
        Ok(Tensor::from_slice2(&Vec::from_iter(
            outputs.rows().map(|it| Policy::softmax(it, 1.0).0),
        )))
    });
    let policies = Tensor::stack(&policies.into_iter().collect::<Result<Vec<_>>>()?, 0);
    // [members, agents, states, actions]
    let policies = policies.unflatten(0, [members as i64, agents as i64]).to_kind(Kind::Double);
    let gaps = (policies.unsqueeze(1) - policies.unsqueeze(2)).square();
    let distances = gaps.sum_dim_intlist(-1, false, None).mean_dim(-1, false, None);
    Ok((distances * -0.5).exp().det().to_kind(Kind::Float).try_into()?)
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
        self.last = Some((largest(&draws), best));
        LAMBDAS[largest(&draws)]
    }
}
