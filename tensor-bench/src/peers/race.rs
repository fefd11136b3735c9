//! One workload's peers, checked and timed in turns with us.

use std::collections::BTreeMap;
use std::time::Duration;

use super::is_library;
use super::worker::{Peer, Worker};
use crate::contender::{Answer, Call};
use crate::error::Result;
use crate::inputs::Inputs;
use crate::timing::{ROUNDS, Samples, milliseconds};

/// A peer this many times slower than its rivals cannot decide a ratio, and so it sits out the
/// later rounds, where it would take most of the time.
const HOPELESS: f64 = 2.5;
/// The same for a peer's very first call, which may also have faulted in memory or built a kernel.
const HOPELESS_AT_FIRST: f64 = 10.0;
/// The milliseconds that such one-off work can take, however small the call.
const WARM_UP: f64 = 150.0;

/// The peers of one workload, set up.
pub(crate) struct Field<'a> {
    workers: Vec<&'a Worker>,
    peers: Vec<Peer<'a>>,
}

/// The median milliseconds of a call.
pub(crate) struct Outcome {
    pub(crate) ours: Vec<f64>,
    pub(crate) peers: BTreeMap<String, f64>,
    /// The peers that failed or gave another result, each with the reason.
    pub(crate) left_out: Vec<String>,
}

struct Runner<'a> {
    peer: Peer<'a>,
    first_call: f64,
    samples: Samples,
}

impl Runner<'_> {
    fn time(&self) -> f64 {
        self.samples.median().unwrap_or(self.first_call)
    }

    fn has_a_chance(&self, field: &[Self]) -> bool {
        // Libraries have a ratio of their own, so a faster loop does not put one out.
        let is_rival = |other: &&Self| is_library(&other.peer.name) || !is_library(&self.peer.name);
        let best = field.iter().filter(is_rival).map(Self::time).fold(f64::INFINITY, f64::min);
        match self.samples.median() {
            Some(time) => time <= HOPELESS * best,
            None => self.first_call <= WARM_UP + HOPELESS_AT_FIRST * best,
        }
    }
}

impl<'a> Field<'a> {
    pub(super) fn new(workers: Vec<&'a Worker>, operation: &str, inputs: &Inputs) -> Result<Self> {
        let mut peers = Vec::new();
        for worker in &workers {
            peers.extend(worker.prepare(operation, inputs)?);
        }
        Ok(Self { workers, peers })
    }

    /// Times `ours`, and each peer whose answer passes `check`, for about `budget` each.
    pub(crate) fn race(
        self,
        ours: &mut [Call],
        check: &dyn Fn(&Answer) -> Result<()>,
        budget: Duration,
    ) -> Result<Outcome> {
        let (mut runners, mut left_out) = (Vec::new(), Vec::new());
        for peer in self.peers {
            match peer.first_call()?.and_then(|(answer, time)| check(&answer).map(|()| time)) {
                Ok(time) => {
                    let (first_call, samples) = (milliseconds(time), Samples::default());
                    runners.push(Runner { peer, first_call, samples });
                }
                Err(reason) => left_out.push(format!("{}: {reason}", peer.name)),
            }
        }

        let mut our_samples = vec![Samples::default(); ours.len()];
        for _ in 0..ROUNDS {
            for (call, samples) in ours.iter_mut().zip(&mut our_samples) {
                samples.take_turn(call, budget)?;
            }
            let running =
                Vec::from_iter(runners.iter().map(|runner| runner.has_a_chance(&runners)));
            for (runner, _) in runners.iter_mut().zip(running).filter(|(_, running)| *running) {
                runner.samples.take_turn(&mut runner.peer, budget)?;
            }
        }
        self.workers.into_iter().try_for_each(Worker::release)?;
        Ok(Outcome {
            ours: our_samples.iter().filter_map(Samples::median).collect(),
            peers: runners.iter().map(|runner| (runner.peer.name.clone(), runner.time())).collect(),
            left_out,
        })
    }
}
