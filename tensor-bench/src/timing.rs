//! How times are taken and summed up.

use std::time::Duration;

use crate::contender::{Call, Contender};
use crate::error::Result;

/// Contenders take turns, so that a slow spell of the machine falls on all of them.
pub const ROUNDS: u32 = 3;

/// The milliseconds of one contender's calls.
#[derive(Clone, Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    /// Times `contender` for one round's share of `budget`.
    pub fn take_turn(&mut self, contender: &mut dyn Contender, budget: Duration) -> Result<()> {
        let turn = contender.time(budget / ROUNDS)?;
        // The first call finds another's data in the caches, and its threads asleep.
        let warm = &turn[usize::from(turn.len() > 1)..];
        self.0.extend(warm.iter().copied().map(milliseconds));
        Ok(())
    }

    /// The typical call, once there has been a turn.
    pub fn median(&self) -> Option<f64> {
        (!self.0.is_empty()).then(|| median(&mut self.0.clone()))
    }
}

/// The median milliseconds of each call, from about `budget` of calls each.
pub fn race_all<const N: usize>(calls: &mut [Call; N], budget: Duration) -> Result<[f64; N]> {
    let mut samples = [(); N].map(|()| Samples::default());
    for _ in 0..ROUNDS {
        for (call, samples) in calls.iter_mut().zip(&mut samples) {
            samples.take_turn(call, budget)?;
        }
    }
    Ok(samples.map(|mut samples| median(&mut samples.0)))
}

/// A duration in milliseconds.
pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

/// The middle value, or the mean of the two middle ones. Sorts `values`, which must not be empty.
pub fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The mean that suits ratios.
pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

/// Milliseconds to three figures, in the unit that suits them.
pub fn format_time(milliseconds: f64) -> String {
    let (value, unit) = match milliseconds {
        ..0.001 => (milliseconds * 1e6, "ns"),
        ..1.0 => (milliseconds * 1e3, "µs"),
        ..1000.0 => (milliseconds, "ms"),
        _ => (milliseconds / 1e3, "s"),
    };
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}
