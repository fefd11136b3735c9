//! Drawing items from each row, with even chances and without replacement.

use tensor_core::kernel::copy::copy_row;
use tensor_core::kernel::simd::prefetch_far;
use tensor_core::kernel::work::{self, RANDOM_ACCESS, SCALAR_STEP};
use tensor_core::kernel::{Buffer, PackedIndices, SplitMix64, ensure, join_shapes, operation};
use tensor_core::{Backend, Element, ErrorKind, Index, Parallel, Result, Tensor, TryAsView};
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_of};
use tensor_ragged::{MaybeRagged, RaggedTensor, RaggedView};

use super::lines::Streams;
use crate::room::Room;
use crate::top_k::RaggedSelection;

/// In a row with this many items for each draw, repeats are rare enough to just draw again.
const SPARSE_FROM: usize = 16;
/// Items are asked for while this many rows are drawn, and copied after that.
const TOGETHER: usize = 16;

/// Draws `k` items of each innermost row, without replacement and in random order, as a graph network
/// samples neighbours. A shorter row gives all its items, so a `k` of `usize::MAX` shuffles each row.
///
/// A row's draws depend only on the seed, the row's number, its length and `k`. So they are the same on
/// any backend, and with [`first_row`](Self::first_row) for any way of cutting up the rows. For uneven
/// chances, see [`multinomial_distinct`](crate::multinomial_distinct).
///
/// ```
/// use tensor_ops::{SampleWithin, Sequential, ragged};
///
/// let neighbours = ragged![[1, 2, 3], [0], [0, 3], [0, 2]];
/// let all = SampleWithin::new(2, 7).run(&Sequential, &neighbours)?.values;
/// assert_eq!(all.row_lengths(), [2, 1, 2, 2]);
///
/// let some = SampleWithin::new(2, 7).run_rows(&Sequential, &neighbours, [3, 0])?.values;
/// assert_eq!(some, all.gather_rows([3, 0])?);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias("NeighborSampler", "sample_neighbors"))]
#[must_use]
pub struct SampleWithin {
    k: usize,
    streams: Streams,
}

impl SampleWithin {
    /// Up to `k` items of each row.
    pub fn new(k: usize, seed: u64) -> Self {
        Self { k, streams: Streams { seed, first_row: 0 } }
    }

    /// The number of the first row, for a part of a larger tensor.
    pub fn first_row(mut self, row: u64) -> Self {
        self.streams.first_row = row;
        self
    }

    /// The items that were drawn, and where in their rows they were.
    ///
    /// # Errors
    ///
    /// If `x` is dense and has no rows, or the result cannot be allocated.
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl MaybeRagged<T>,
    ) -> Result<RaggedSelection<T>> {
        operation("sample_within", || {
            let x = x.open_rows(backend)?;
            let (x, last) = (&x.view(), x.view().ragged_rank() - 1);
            self.draw(backend, x, x.levels()[last].nrows(), &|row| row, x.owned_levels(last)?)
        })
    }

    /// What [`run`](Self::run) gives for the listed `rows`, in time that goes by the result.
    ///
    /// # Errors
    ///
    /// Unless `x` has one ragged axis, and `rows` is a list of its rows.
    pub fn run_rows<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        x: impl MaybeRagged<T>,
        rows: impl TryAsView<I>,
    ) -> Result<RaggedSelection<T>> {
        operation("sample_within", || {
            let (x, rows) = (x.open_rows(backend)?, rows.try_as_view()?);
            let (x, shape) = (&x.view(), rows.shape());
            ensure(x.ragged_rank() == 1 && shape.len() == 1, ErrorKind::Shape, || {
                let given = format!("shape {shape:?} and {}", x.ragged_rank());
                format!("it takes a list of rows and one ragged axis, but has {given}")
            })?;
            let packed = PackedIndices::new(backend, &rows)?;
            let rows = packed.indices();
            rows.check(backend, shape, x.nrows(), || format!("the tensor's {} rows", x.nrows()))?;
            self.draw(backend, x, rows.len(), &|n| rows.get(n), Vec::new())
        })
    }

    fn draw<T: Element>(
        &self,
        backend: &dyn Backend,
        x: &RaggedView<'_, T>,
        count: usize,
        row_at: &(dyn Fn(usize) -> usize + Sync),
        mut levels: Vec<Tensor<i64>>,
    ) -> Result<RaggedSelection<T>> {
        let (rows, items) = (x.levels()[x.ragged_rank() - 1], x.flat_rows());
        let level = splits_of(backend, count, &|n| rows.row(row_at(n)).len().min(self.k))?;
        let (splits, width) = (Splits::trusted(level.as_slice()), items.width());
        let mut values = Buffer::scratch(splits.items().saturating_mul(width))?;
        let mut indices = Buffer::scratch(splits.items())?;
        let out = (
            RaggedRowsMut { values: &mut values, splits, width },
            RaggedRowsMut { values: &mut indices, splits, width: 1 },
        );
        let parts =
            splits.parts(backend, 2 * RANDOM_ACCESS, 4 * SCALAR_STEP + width * size_of::<T>());
        work::try_run(backend, &parts, out, |own, (mut values, mut indices)| {
            let (mut room, mut starts) = (Room::default(), [0; TOGETHER]);
            for batch in work::blocks(0..own.len(), TOGETHER) {
                for (n, start) in batch.clone().zip(&mut starts) {
                    let (row, out) = (row_at(own.start + n), indices.row(n));
                    choose(self.streams.of_row(row), rows.row(row).len(), &mut room, out)?;
                    *start = rows.start(row);
                    out.iter().for_each(|&at| prefetch_far(items.address(*start + at as usize)));
                }
                for (n, start) in batch.zip(starts) {
                    let picked = indices.row(n).iter().map(|&at| items.row(start + at as usize));
                    match values.row(n) {
                        out if width == 1 => {
                            out.iter_mut().zip(picked).for_each(|(slot, item)| *slot = item[0])
                        }
                        out => out
                            .chunks_mut(width.max(1))
                            .zip(picked)
                            .for_each(|(out, item)| copy_row(out, item)),
                    }
                }
            }
            Ok(())
        })?;
        let values =
            Tensor::from_buffer(values, &join_shapes(&[&[splits.items()], x.inner_shape()]))?;
        let indices = Tensor::from_buffer(indices, &[splits.items()])?;
        levels.push(level);
        let values = RaggedTensor::from_trusted(values, levels.clone())?;
        Ok(RaggedSelection { values, indices: RaggedTensor::from_trusted(indices, levels)? })
    }
}

/// Fills `out` with distinct positions below `len`.
fn choose(mut draws: SplitMix64, len: usize, room: &mut Room<i64>, out: &mut [i64]) -> Result<()> {
    if len / SPARSE_FROM < out.len() {
        // The first steps of a shuffle.
        let left = room.take(len)?;
        left.iter_mut().zip(0..).for_each(|(slot, position)| *slot = position);
        for (slot, last) in out.iter_mut().zip((0..len).rev()) {
            let at = draws.below(last + 1);
            (*slot, left[at]) = (left[at], left[last]);
        }
        return Ok(());
    }
    // The positions are random, so their low bits serve as a hash.
    let seen = room.take((4 * out.len()).next_power_of_two())?;
    seen.fill(-1);
    let (mask, mut count) = (seen.len() - 1, 0);
    while count < out.len() {
        let position = draws.below(len) as i64;
        let mut place = position as usize & mask;
        while seen[place] >= 0 && seen[place] != position {
            place = (place + 1) & mask;
        }
        out[count] = position;
        count += usize::from(std::mem::replace(&mut seen[place], position) < 0);
    }
    Ok(())
}

/// Up to `k` items of each row, without replacement. See [`SampleWithin`] for the rules.
///
/// ```
/// # use tensor_ops::{ragged, sample_within};
/// assert_eq!(sample_within(ragged![[4, 4, 4], [], [9]], 2, 7)?.values, ragged![[4, 4], [], [9]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`SampleWithin::run`].
#[doc(alias("shuffle", "randperm"))]
#[expect(clippy::disallowed_methods)]
pub fn sample_within<T: Element>(
    x: impl MaybeRagged<T>,
    k: usize,
    seed: u64,
) -> Result<RaggedSelection<T>> {
    SampleWithin::new(k, seed).run(&Parallel::new(), x)
}
