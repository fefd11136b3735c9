//! A table's first values, from a seed.

use std::f32::consts::{LN_2, PI};

use super::layout::ShardLayout;
use super::partition::Partition;
use super::sharded::Sharded;
use crate::base::error::{ErrorKind, Result, ensure, operation};
use crate::base::random::SplitMix64;
use crate::base::shape::join_shapes;
use crate::dense::argument::AsViewMut;
use crate::dense::tensor::Tensor;
use crate::element::{Element, Float};
use crate::exec::backend::Backend;
use crate::exec::work::{self, Parts, SCALAR_STEP};
use crate::memory::{copy, lists};
use crate::vectorize;

/// Values are drawn this many at a time, and then cast.
const BLOCK: usize = 256;

/// Fills a table or a dense parameter from a seed: `torch.nn.init.uniform_` and `normal_`.
///
/// Element `n` of the whole table, in row-major order, is made from draw `n` of SplitMix64 with the
/// seed as its state. So it is the same on any CPU, backend and shards, in a table that grew, and in
/// every release. It is computed in `f32`, and then cast.
///
/// ```
/// use tensor_core::{Initializer, Partition, Sequential, ShardLayout};
///
/// let small = Initializer::normal(0.0, 0.01).seed(7);
/// let table = small.run::<f32>(&Sequential, [1000, 16])?;
/// let shards = small.run_sharded(&Sequential, &ShardLayout::new(1000, 3, Partition::Mod)?, [16])?;
/// assert_eq!(shards.join()?, table);
/// # Ok::<(), tensor_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Initializer {
    distribution: Distribution,
    seed: u64,
    skipped: u64,
}

#[derive(Clone, Copy, Debug)]
enum Distribution {
    Uniform { low: f32, high: f32 },
    Normal { mean: f32, deviation: f32 },
}

impl Initializer {
    /// `low + u * (high - low)`, where `u` is a draw's top 24 bits over 2^24.
    pub fn uniform(low: f32, high: f32) -> Self {
        Self { distribution: Distribution::Uniform { low, high }, seed: 0, skipped: 0 }
    }

    /// A normal distribution with this standard deviation, by the method of Box and Muller. No value
    /// is more than 6.7 deviations from the mean.
    pub fn normal(mean: f32, deviation: f32) -> Self {
        Self { distribution: Distribution::Normal { mean, deviation }, seed: 0, skipped: 0 }
    }

    /// All zeros.
    pub fn zeros() -> Self {
        Self::uniform(0.0, 0.0)
    }

    /// The default is 0. Give each table its own, or they start alike.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Starts after this many `draws`, such as those that another table took from the same seed.
    pub fn skip(self, draws: usize) -> Self {
        Self { skipped: draws as u64, ..self }
    }

    /// A new tensor of this shape.
    ///
    /// # Errors
    ///
    /// If a parameter is not finite, `high` is below `low`, the deviation is negative, or the tensor
    /// cannot be allocated.
    pub fn run<T: Float>(
        &self,
        backend: &dyn Backend,
        shape: impl AsRef<[usize]>,
    ) -> Result<Tensor<T>> {
        operation("initialize", || {
            self.check()?;
            Tensor::build(shape.as_ref(), |out| self.fill(backend, 0, [out.len(); 2], out))
        })
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` is shared.
    pub fn run_into<T: Float>(
        &self,
        backend: &dyn Backend,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("initialize", || {
            self.check()?;
            out.as_view_mut()?.with_slice(backend, |out| self.fill(backend, 0, [out.len(); 2], out))
        })
    }

    /// A new sharded table whose rows have `row_shape`.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_sharded<T: Float>(
        &self,
        backend: &dyn Backend,
        layout: &ShardLayout,
        row_shape: impl AsRef<[usize]>,
    ) -> Result<Sharded<T>> {
        let shard = |shard| self.run_shard(backend, layout, shard, row_shape.as_ref());
        let shards =
            operation("initialize", || lists::try_collect((0..layout.shard_count()).map(shard)));
        Sharded::from_shards(shards?, layout.partition())
    }

    /// One shard of [`run_sharded`](Self::run_sharded), without the others.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if there is no such shard.
    pub fn run_shard<T: Float>(
        &self,
        backend: &dyn Backend,
        layout: &ShardLayout,
        shard: usize,
        row_shape: impl AsRef<[usize]>,
    ) -> Result<Tensor<T>> {
        operation("initialize", || {
            self.check()?;
            let (row_shape, locator) = (row_shape.as_ref(), layout.locator());
            Tensor::build(&join_shapes(&[&[layout.shard_rows(shard)?], row_shape]), |out| {
                let width = row_shape.iter().product::<usize>();
                let run = match layout.partition() {
                    Partition::Mod if layout.shard_count() > 1 => width,
                    _ => out.len(),
                };
                let first = locator.id(shard, 0).wrapping_mul(width);
                self.fill(backend, first, [run, run.wrapping_mul(locator.id_step())], out)
            })
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        let (origin, scale) = self.origin_and_scale();
        let is_sound = origin.is_finite() && (0.0..f32::INFINITY).contains(&scale);
        ensure(is_sound, ErrorKind::InvalidArgument, || match self.distribution {
            Distribution::Uniform { low, high } => {
                format!("{low} to {high} is not a finite range from low to high")
            }
            Distribution::Normal { mean, deviation } => format!(
                "the mean {mean} and the deviation {deviation} must be finite, and the second not negative"
            ),
        })
    }

    /// Whether every value is 0.0, so that new pages need not be touched.
    pub(super) fn gives_zeros(&self) -> bool {
        matches!(self.origin_and_scale(), (origin, 0.0) if origin.to_bits() == 0)
    }

    fn origin_and_scale(&self) -> (f32, f32) {
        match self.distribution {
            Distribution::Uniform { low, high } => (low, high - low),
            Distribution::Normal { mean, deviation } => (mean, deviation),
        }
    }

    /// Fills `out` with runs of `len` elements that start `step` apart in the table, from its element
    /// `first` on.
    pub(super) fn fill<T: Element>(
        &self,
        backend: &dyn Backend,
        first: usize,
        [len, step]: [usize; 2],
        out: &mut [T],
    ) -> Result<()> {
        let parts = Parts::even(backend, out.len(), SCALAR_STEP);
        work::try_run(backend, &parts, out, |own, mut out| {
            let (mut block, mut at) = ([0.0; BLOCK], own.start);
            while !out.is_empty() {
                let (run, column) = (at / len, at % len);
                let values = &mut block[..BLOCK.min(len - column).min(out.len())];
                self.draw(first.wrapping_add(run.wrapping_mul(step)).wrapping_add(column), values);
                copy::cast_values(values, out.split_off_mut(..values.len()).expect("they fit"));
                at += values.len();
            }
            Ok(())
        })
    }

    fn draw(&self, first: usize, out: &mut [f32]) {
        let (origin, scale) = self.origin_and_scale();
        let (draws, first) = (SplitMix64::new(self.seed), self.skipped.wrapping_add(first as u64));
        let is_normal = matches!(self.distribution, Distribution::Normal { .. });
        vectorize!(for (n, slot) in out.iter_mut().enumerate() {
            let draw = draws.at(first.wrapping_add(n as u64));
            *slot = origin + scale * if is_normal { standard_normal(draw) } else { fraction(draw) };
        });
    }
}

#[inline(always)]
fn fraction(draw: u64) -> f32 {
    (draw >> 40) as i32 as f32 / (1 << 24) as f32
}

/// The radius comes from the low 31 bits and the angle from the top 24. The system's logarithm and
/// sine differ between machines and do not vectorise, so these are series.
#[inline(always)]
fn standard_normal(draw: u64) -> f32 {
    let u = ((draw as i32 & i32::MAX) as f32 + 0.5) / (1u32 << 31) as f32;
    // `u` is `2^exponent` times a number within a factor of the root of 2 from 1.
    let exponent = (u.to_bits() as i32 - 0.5f32.sqrt().to_bits() as i32) >> 23;
    let near_one = f32::from_bits((u.to_bits() as i32 - (exponent << 23)) as u32);
    let t = (near_one - 1.0) / (near_one + 1.0);
    let series = [7.0, 5.0, 3.0, 1.0].iter().fold(1.0 / 9.0, |sum, odd| sum * (t * t) + 1.0 / odd);
    let log = exponent as f32 * LN_2 + 2.0 * t * series;

    let angle = (fraction(draw) - 0.5) * PI;
    let term = |sum: f32, divisor: &f32| 1.0 - sum * (angle * angle) * (1.0 / divisor);
    (-2.0 * log).sqrt() * angle * [110.0, 72.0, 42.0, 20.0, 6.0].iter().fold(1.0, term)
}
