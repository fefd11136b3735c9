//! How times are taken and summed up.

use std::time::Duration;

use crate::contender::{Call, Contender};
use crate::error::Result;

/// Contenders take turns, so that a slow spell of the machine falls on all of them.
const ROUNDS: u32 = 3;
/// A peer this many times slower than the fastest cannot decide a ratio, and so it sits out
/// the later rounds, where it would take most of the time.
const HOPELESS: f64 = 4.0;

/// The median milliseconds of a call for each contender, from about `budget` of calls each.
///
/// The first `protected` contenders are timed in every round. Any other drops out once it is far
/// behind the best of the others.
pub fn race(
    contenders: &mut [&mut dyn Contender],
    protected: usize,
    budget: Duration,
) -> Result<Vec<f64>> {
    let mut samples = vec![Vec::new(); contenders.len()];
    let mut medians = vec![0.0; contenders.len()];
    for _ in 0..ROUNDS {
        let cutoff = HOPELESS * medians[protected..].iter().copied().fold(f64::INFINITY, f64::min);
        for (n, contender) in contenders.iter_mut().enumerate() {
            if n < protected || medians[n] <= cutoff {
                let turn = contender.time(budget / ROUNDS)?;
                // The first call finds another's data in the caches, and its threads asleep.
                let warm = &turn[usize::from(turn.len() > 1)..];
                samples[n].extend(warm.iter().copied().map(milliseconds));
                medians[n] = median(&mut samples[n]);
            }
        }
    }
    Ok(medians)
}

/// [`race`] for calls that are all timed to the end.
pub fn race_all<const N: usize>(calls: &mut [Call; N], budget: Duration) -> Result<[f64; N]> {
    let times = race(&mut calls.each_mut().map(|call| call as &mut dyn Contender), N, budget)?;
    Ok(std::array::from_fn(|n| times[n]))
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
