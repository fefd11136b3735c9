//! Drawing many ids from one distribution.

use std::fmt;
use std::sync::Arc;

use tensor_core::kernel::work::{self, SCALAR_STEP};
use tensor_core::kernel::{
    Buffer, Indices, PackedIndices, RowsMut, SplitMix64, cast, ensure, operation,
};
use tensor_core::{
    AsViewMut, Backend, ErrorKind, Index, Number, Parallel, Result, Tensor, TryAsView,
};
use tensor_ragged::MaybeRagged;

use super::alias::Alias;
use super::lines::Streams;
use super::wheel::{Wheel, require_weight};
use crate::crew::Crew;
use crate::dense::Map;
use crate::rank::filter::check_id_lists;
use crate::room::Room;

const DRAW_COST: usize = 3 * SCALAR_STEP;
/// After this many excluded draws in a row, it pays to take the excluded weights out.
const MOST_TRIES: usize = 256;

/// Draws ids with chances in proportion to fixed weights, with replacement, in constant time each:
/// `tf.random.fixed_unigram_candidate_sampler`. Clones share their tables.
///
/// A row's draws depend only on the weights, the seed, the count, its number and what it excludes. So they are
/// the same on any backend, and with [`first_row`](Self::first_row) for any way of cutting up a batch.
/// At most 2³² − 1 ids can have weights, and each one's chance is exact to 2⁻³² of an even share.
///
/// ```
/// use tensor_ops::{NegativeSampler, Sequential, map, ragged};
///
/// let counts = [81.0f32, 0.0, 1.0];
/// let sampler = NegativeSampler::new(&Sequential, map(counts, |count| count.powf(0.75))?)?;
/// let negatives = sampler.run_excluding(&Sequential, ragged![[0], [2]], 3, 7)?;
/// assert_eq!(negatives, [[2, 2, 2], [0, 0, 0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct NegativeSampler {
    alias: Arc<Alias>,
    probabilities: Tensor<f64>,
    first_row: u64,
}

impl NegativeSampler {
    /// For a list with the weight of each id.
    ///
    /// # Errors
    ///
    /// Unless the weights are a list, if one is negative or not finite, or none is above 0.
    pub fn new<T: Number>(backend: &dyn Backend, weights: impl TryAsView<T>) -> Result<Self> {
        operation("sample_negatives", || {
            let given = weights.try_as_view()?;
            ensure(given.rank() == 1, ErrorKind::Shape, || {
                format!("the weights have shape {:?}, but must be a list", given.shape())
            })?;
            let (weights, room) = (given.contiguous(backend)?, &mut Room::default());
            let total = Wheel::new(Crew::Shared(backend), &weights, None, room)?.total();
            require_weight(total, weights.len(), None)?;
            let probabilities =
                Map::new(|weight: T| cast::<T, f64>(weight) / total).run(backend, &given)?;
            let alias = Arc::new(Alias::new(probabilities.as_slice(), 1.0)?);
            Ok(Self { alias, probabilities, first_row: 0 })
        })
    }

    /// The number of the first row, for a part of a larger batch.
    pub fn first_row(self, first_row: u64) -> Self {
        Self { first_row, ..self }
    }

    /// Each id's chance in one draw, as a sampled softmax needs to correct its logits.
    pub fn probabilities(&self) -> &Tensor<f64> {
        &self.probabilities
    }

    /// A matrix of `[rows, count]` ids.
    ///
    /// # Errors
    ///
    /// If it cannot be allocated.
    pub fn run(&self, backend: &dyn Backend, shape: [usize; 2], seed: u64) -> Result<Tensor<i64>> {
        operation("sample_negatives", || {
            Tensor::build_view(&shape, |out| self.run_into(backend, seed, out))
        })
    }

    /// [`run`](Self::run) into a matrix of yours.
    ///
    /// # Errors
    ///
    /// If `out` is not a matrix, or is shared.
    pub fn run_into(
        &self,
        backend: &dyn Backend,
        seed: u64,
        mut out: impl AsViewMut<i64>,
    ) -> Result<()> {
        operation("sample_negatives", || {
            let mut out = out.as_view_mut()?;
            ensure(out.shape().len() == 2, ErrorKind::Shape, || {
                format!("the output has shape {:?}, but must be a matrix", out.shape())
            })?;
            let count = out.shape()[1];
            out.with_slice(backend, |out| {
                Crew::Shared(backend)
                    .fill(out, DRAW_COST, &|start, out| self.fill(seed, count, start, out));
                Ok(())
            })
        })
    }

    /// A row of `count` ids for each list of `positives`, none of which is in that list.
    ///
    /// # Errors
    ///
    /// Unless `positives` is rows of ids that have weights, or if a row leaves no weight above 0.
    pub fn run_excluding<I: Index>(
        &self,
        backend: &dyn Backend,
        positives: impl MaybeRagged<I>,
        count: usize,
        seed: u64,
    ) -> Result<Tensor<i64>> {
        operation("sample_negatives", || {
            let lists = positives.open_rows(backend)?;
            let lists = lists.view();
            let packed = PackedIndices::new(backend, &lists.flat_values())?;
            let (splits, ids, rows) = (lists.levels()[0], packed.indices(), lists.nrows());
            check_id_lists(
                backend,
                "positive",
                (ids, splits, lists.rank()),
                rows,
                self.probabilities.len(),
            )?;
            let parts = splits.parts(backend, count.saturating_mul(2 * DRAW_COST), DRAW_COST);
            Tensor::build(&[rows, count], |out| {
                work::try_run(backend, &parts, RowsMut::new(out, rows, count), |rows, mut out| {
                    let all = out.as_mut_slice().expect("the rows have no gaps");
                    self.fill(seed, count, rows.start * count, all);
                    let mut room = Room::default();
                    rows.zip(out.iter_mut()).try_for_each(|(row, out)| {
                        self.redraw(seed, row, ids.range(splits.row(row)), &mut room, out)
                    })
                })
            })
        })
    }

    /// Fills the part of a matrix with rows of `count` that begins at element `start`.
    fn fill(&self, seed: u64, count: usize, start: usize, out: &mut [i64]) {
        let first = self.first_row.wrapping_mul(count as u64).wrapping_add(start as u64);
        self.alias.fill(SplitMix64::new(seed).fork(1), first, out);
    }

    /// Draws again for each id in `out` that is `excluded`.
    fn redraw(
        &self,
        seed: u64,
        row: usize,
        excluded: Indices<'_>,
        room: &mut Room<usize>,
        out: &mut [i64],
    ) -> Result<()> {
        let sorted = room.take(excluded.len())?;
        excluded.widen_into(sorted);
        sorted.sort_unstable();
        let is_excluded = |id: usize| sorted.binary_search(&id).is_ok();
        let mut draws = Streams { seed, first_row: self.first_row }.of_row(row);
        for n in 0..out.len() {
            let others =
                std::iter::repeat_with(|| self.alias.position(draws.next())).take(MOST_TRIES);
            if let Some(id) =
                [out[n] as usize].into_iter().chain(others).find(|&id| !is_excluded(id))
            {
                out[n] = id as i64;
                continue;
            }
            let (mut left, room) =
                (Buffer::copy_of(self.probabilities.as_slice())?, &mut Room::default());
            sorted.iter().for_each(|&id| left[id] = 0.0);
            let wheel = Wheel::new(Crew::Alone, &left, None, room)?;
            ensure(wheel.total() > 0.0, ErrorKind::InvalidArgument, || {
                format!("row {row} excludes every id whose weight is above 0")
            })?;
            out[n..].fill_with(|| wheel.spin(draws.next()) as i64);
            break;
        }
        Ok(())
    }
}

impl fmt::Debug for NegativeSampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NegativeSampler")
            .field("ids", &self.probabilities.len())
            .field("first_row", &self.first_row)
            .finish_non_exhaustive()
    }
}

/// A matrix of `[rows, count]` ids, drawn by their `weights`. To draw again, keep a [`NegativeSampler`].
///
/// ```
/// assert_eq!(tensor_ops::sample_negatives([0, 0, 5], [1, 2], 7)?, [[2, 2]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`NegativeSampler::new`], or if the result cannot be allocated.
#[doc(alias = "negative_sampling")]
#[expect(clippy::disallowed_methods)]
pub fn sample_negatives<T: Number>(
    weights: impl TryAsView<T>,
    shape: [usize; 2],
    seed: u64,
) -> Result<Tensor<i64>> {
    NegativeSampler::new(&Parallel::new(), weights)?.run(&Parallel::new(), shape, seed)
}
