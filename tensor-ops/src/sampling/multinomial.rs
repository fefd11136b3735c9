//! Drawing positions from each row's weights.

use tensor_core::kernel::work::{self, SCALAR_STEP};
use tensor_core::kernel::{RowsMut, SplitMix64, join_shapes, operation};
use tensor_core::{AsViewMut, Backend, Number, Parallel, Result, Tensor, vectorize};
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_of};
use tensor_ragged::{MaybeRagged, RaggedMask, RaggedTensor};

use super::alias::Alias;
use super::lines::{Lines, Streams, fraction};
use super::totals::Totals;
use super::wheel::{Wheel, require_weight};
use crate::crew::Crew;
use crate::dense::Comparison;
use crate::room::Room;
use crate::segments::exp::ln;
use crate::top_k::TopK;

/// A draw from the wheel takes about as long as this many weights take to be added up in order.
const WEIGHTS_PER_SPIN: usize = 64;
/// Fewer draws than this never repay a table of aliases, or a race.
const FEW_DRAWS: usize = 48;
const DRAW_COST: usize = 12 * SCALAR_STEP;

/// Draws positions from each row, with chances in proportion to its weights: `torch.multinomial`.
///
/// The weights are a vector, a matrix or ragged rows, and need not add up to 1. A weight of zero is
/// never drawn. To draw from logits, see [`TopP::sample`](crate::TopP::sample).
///
/// A row's draws depend only on the seed, the row's number, its weights and the count. So they are the
/// same on any backend, and with [`first_row`](Self::first_row) for any way of cutting up a batch.
///
/// ```
/// use tensor_ops::{Multinomial, Sequential, ragged};
///
/// let (draws, weights) = (Multinomial::new(2), [[0.0, 3.0, 0.0]]);
/// assert_eq!(draws.run(&Sequential, weights, 7)?, [[1, 1]]);
/// assert_eq!(draws.run_distinct(&Sequential, weights, 7)?, ragged![[1]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Multinomial {
    count: usize,
    first_row: u64,
}

impl Multinomial {
    /// `count` draws from each row.
    pub fn new(count: usize) -> Self {
        Self { count, first_row: 0 }
    }

    /// The number of the first row, for a part of a larger batch.
    pub fn first_row(self, first_row: u64) -> Self {
        Self { first_row, ..self }
    }

    /// Draws with replacement. The result has `count` positions in place of each row.
    ///
    /// # Errors
    ///
    /// Unless the weights have rank 1 or 2, if one is negative or not finite, or a row has none above 0.
    pub fn run<T: Number>(
        &self,
        backend: &dyn Backend,
        weights: impl MaybeRagged<T>,
        seed: u64,
    ) -> Result<Tensor<i64>> {
        operation("multinomial", || {
            let lines = Lines::new(backend, "weights", weights.form())?;
            let shape = join_shapes(&[&lines.lead, &[self.count]]);
            Tensor::build(&shape, |out| self.write(backend, &lines, seed, out))
        })
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if `out` does not have the result's shape.
    pub fn run_into<T: Number>(
        &self,
        backend: &dyn Backend,
        weights: impl MaybeRagged<T>,
        seed: u64,
        mut out: impl AsViewMut<i64>,
    ) -> Result<()> {
        operation("multinomial", || {
            let lines = Lines::new(backend, "weights", weights.form())?;
            let shape = join_shapes(&[&lines.lead, &[self.count]]);
            let mut out = out.as_view_mut()?.into_output(&shape)?;
            out.with_slice(backend, |out| self.write(backend, &lines, seed, out))
        })
    }

    /// Draws without replacement, and gives the positions in the order drawn. A row with fewer than
    /// `count` weights above 0 gives them all. A vector is one row.
    ///
    /// # Errors
    ///
    /// Unless the weights have rank 1 or 2, or if one is negative or not finite.
    pub fn run_distinct<T: Number>(
        &self,
        backend: &dyn Backend,
        weights: impl MaybeRagged<T>,
        seed: u64,
    ) -> Result<RaggedTensor<i64>> {
        operation("multinomial", || {
            let lines = Lines::new(backend, "weights", weights.form())?;
            let levels =
                splits_of(backend, lines.count(), &|row| lines.bounds.len(row).min(self.count))?;
            let splits = Splits::trusted(levels.as_slice());
            let positions = Tensor::build(&[splits.items()], |values| {
                self.write_distinct(
                    backend,
                    &lines,
                    seed,
                    RaggedRowsMut { values, splits, width: 1 },
                )
            })?;
            let positions = RaggedTensor::from_trusted(positions, vec![levels])?;
            if !positions.as_slice().contains(&-1) {
                return Ok(positions);
            }
            let drawn = Comparison::NotEqual.run_ragged(backend, &positions, -1)?;
            RaggedMask::new().run(backend, &positions, &drawn)
        })
    }

    fn write<T: Number>(
        &self,
        backend: &dyn Backend,
        lines: &Lines<'_, T>,
        seed: u64,
        out: &mut [i64],
    ) -> Result<()> {
        let streams = Streams { seed, first_row: self.first_row };
        let (parts, crew) =
            lines.share(backend, [self.count.saturating_mul(DRAW_COST), 2 * size_of::<T>()]);
        work::try_run(
            backend,
            &parts,
            RowsMut::new(out, lines.count(), self.count),
            |rows, mut out| {
                let mut room = Room::default();
                for (row, out) in rows.zip(out.iter_mut()) {
                    let (crew, weights, draws) = (crew(row), lines.row(row), streams.of_row(row));
                    draw(crew, (weights, row), draws, &mut room, out)?;
                }
                Ok(())
            },
        )
    }

    /// Where a row runs out of weight, the rest of its positions are -1.
    fn write_distinct<T: Number>(
        &self,
        backend: &dyn Backend,
        lines: &Lines<'_, T>,
        seed: u64,
        out: RaggedRowsMut<'_, i64>,
    ) -> Result<()> {
        let streams = Streams { seed, first_row: self.first_row };
        let usual = out.values.len() / lines.count().max(1);
        let (parts, crew) = lines.share(backend, [usual * DRAW_COST, 2 * size_of::<T>()]);
        work::try_run(backend, &parts, out, |rows, mut out| {
            let mut rooms = Default::default();
            for (n, row) in rows.enumerate() {
                let (draws, out) = (streams.of_row(row), out.row(n));
                let drawn =
                    draw_distinct(crew(row), (lines.row(row), row), draws, &mut rooms, out)?;
                out[drawn..].fill(-1);
            }
            Ok(())
        })
    }
}

/// Fills `out` with draws from the weights of a row, given with its number.
fn draw<T: Number>(
    crew: Crew<'_>,
    (weights, row): (&[T], usize),
    draws: SplitMix64,
    room: &mut Room<f64>,
    out: &mut [i64],
) -> Result<()> {
    #[inline(always)]
    fn fill(draws: SplitMix64, start: usize, out: &mut [i64], position: impl Fn(u64) -> usize) {
        (start as u64..).zip(out).for_each(|(n, slot)| *slot = position(draws.at(n)) as i64);
    }
    let (len, count) = (weights.len(), out.len());
    if count < len / WEIGHTS_PER_SPIN {
        let wheel = Wheel::new(crew, weights, Some(row), room)?;
        require_weight(wheel.total(), len, Some(row))?;
        crew.fill(out, 4 * DRAW_COST, &|start, out| {
            fill(draws, start, out, |draw| wheel.spin(draw))
        });
        return Ok(());
    }
    let totals = Totals::new(weights, row, room)?;
    require_weight(totals.total(), len, Some(row))?;
    if count < FEW_DRAWS.max(2 * len) || len > Alias::MOST_WEIGHTS {
        crew.fill(out, DRAW_COST, &|start, out| {
            fill(draws, start, out, |draw| totals.position(draw))
        });
        return Ok(());
    }
    let alias = Alias::new(totals.weights, totals.total())?;
    crew.fill(out, 2 * SCALAR_STEP, &|start, out| alias.fill(draws, start as u64, out));
    Ok(())
}

/// [`draw`] without replacement. Returns how many positions had any weight.
fn draw_distinct<T: Number>(
    crew: Crew<'_>,
    (weights, row): (&[T], usize),
    mut draws: SplitMix64,
    (sums, speeds, taken): &mut (Room<f64>, Room<f64>, Room<u8>),
    out: &mut [i64],
) -> Result<usize> {
    let (len, count) = (weights.len(), out.len());
    if 2 * count < len / WEIGHTS_PER_SPIN {
        return Wheel::new(crew, weights, Some(row), sums)?.take(|| draws.next(), taken, out);
    }
    let mut totals = Totals::new(weights, row, sums)?;
    let early = if count < FEW_DRAWS.max(len / 4) { totals.take(|| draws.next(), out) } else { 0 };
    if early == count {
        return Ok(count);
    }
    Ok(early + race(crew, totals.weights, draws, speeds, &mut out[early..])?)
}

/// Efraimidis and Spirakis: weights over exponential draws rank as if drawn one after another. Returns
/// how many of the winners have any weight.
fn race(
    crew: Crew<'_>,
    weights: &[f64],
    draws: SplitMix64,
    room: &mut Room<f64>,
    out: &mut [i64],
) -> Result<usize> {
    let (speeds, best) = room.take(weights.len() + out.len())?.split_at_mut(weights.len());
    crew.fill(speeds, 3 * SCALAR_STEP, &|start, speeds| {
        for (n, slot) in (start as u64..).zip(&mut *speeds) {
            *slot = fraction(draws.at(n)).max(f64::MIN_POSITIVE);
        }
        vectorize!(@256 _simd => for (speed, &weight) in speeds.iter_mut().zip(&weights[start..]) {
            *speed = if weight > 0.0 { weight / -ln(*speed) } else { -1.0 };
        });
    });
    TopK::new(out.len()).run_into(crew.backend(), &*speeds, &mut *best, out)?;
    Ok(best.partition_point(|&speed| speed >= 0.0))
}

/// `count` draws from each row's weights, with replacement. See [`Multinomial`] for the rules.
///
/// ```
/// assert_eq!(tensor_ops::multinomial([[0.0, 1.0], [1.0, 0.0]], 1, 7)?, [[1], [0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Multinomial::run`].
#[doc(alias("categorical", "choice"))]
#[expect(clippy::disallowed_methods)]
pub fn multinomial<T: Number>(
    weights: impl MaybeRagged<T>,
    count: usize,
    seed: u64,
) -> Result<Tensor<i64>> {
    Multinomial::new(count).run(&Parallel::new(), weights, seed)
}

/// Up to `count` draws from each row's weights, without replacement. See [`Multinomial`] for the rules.
///
/// ```
/// # use tensor_ops::{multinomial_distinct, ragged};
/// assert_eq!(multinomial_distinct(ragged![[1e-30, 1.0], []], 5, 7)?, ragged![[1, 0], []]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Multinomial::run_distinct`].
#[doc(alias = "gumbel_top_k")]
#[expect(clippy::disallowed_methods)]
pub fn multinomial_distinct<T: Number>(
    weights: impl MaybeRagged<T>,
    count: usize,
    seed: u64,
) -> Result<RaggedTensor<i64>> {
    Multinomial::new(count).run_distinct(&Parallel::new(), weights, seed)
}
