//! Seeded data. It is made on all threads, and depends on the seed alone.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::{Distribution, Geometric, StandardNormal, Zipf};
use rayon::prelude::*;
use tensor_core::{Element, Tensor};

use crate::error::Result;

/// Each block of this many elements has a generator of its own.
const BLOCK: usize = 1 << 16;

/// A source of tensors. Each one that it gives is independent of the others.
pub struct Random(SmallRng);

impl Random {
    /// The same seed gives the same tensors.
    pub fn new(seed: u64) -> Self {
        Self(SmallRng::seed_from_u64(seed))
    }

    /// Standard normal values.
    pub fn normal(&mut self, shape: &[usize]) -> Result<Tensor<f32>> {
        self.sample(shape, |rng| rng.sample(StandardNormal))
    }

    /// Indices that are uniform in `0..limit`.
    pub fn uniform(&mut self, shape: &[usize], limit: usize) -> Result<Tensor<i64>> {
        self.sample(shape, |rng| rng.random_range(0..limit as i64))
    }

    /// Ids in `0..limit`, where id `n` comes with a probability of about `(n + 1)^-exponent`.
    pub fn zipf(&mut self, count: usize, limit: usize, exponent: f64) -> Result<Tensor<i64>> {
        let zipf = Zipf::new(limit as f64, exponent)?;
        self.sample(&[count], |rng| zipf.sample(rng) as i64 - 1)
    }

    /// Row lengths that are geometric from 0.
    pub fn lengths(&mut self, rows: usize, mean: f64) -> Result<Vec<i64>> {
        let geometric = Geometric::new(1.0 / (mean + 1.0))?;
        Ok(self.sample(&[rows], |rng| geometric.sample(rng) as i64)?.into_vec())
    }

    /// Elements that each come from a call of `draw`.
    pub fn sample<T: Element>(
        &mut self,
        shape: &[usize],
        draw: impl Fn(&mut SmallRng) -> T + Sync,
    ) -> Result<Tensor<T>> {
        let seed: u64 = self.0.random();
        let mut tensor = Tensor::zeros(shape)?;
        tensor.as_mut_slice()?.par_chunks_mut(BLOCK).enumerate().for_each(|(block, values)| {
            let mut rng = SmallRng::seed_from_u64(seed.wrapping_add(block as u64));
            values.fill_with(|| draw(&mut rng));
        });
        Ok(tensor)
    }
}

/// The row splits of rows with these lengths, and the number of values that they hold.
pub fn row_splits(lengths: &[i64]) -> Result<(Tensor<i64>, usize)> {
    let mut total = 0;
    let splits = Tensor::from_fn([lengths.len() + 1], |row| {
        total += row.checked_sub(1).map_or(0, |last| lengths[last]);
        total
    })?;
    Ok((splits, total as usize))
}
