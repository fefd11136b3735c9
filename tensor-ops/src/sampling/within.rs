//! Drawing items from each row, with even chances and without replacement.

use tensor_core::kernel::work::{self, RANDOM_ACCESS, SCALAR_STEP};
use tensor_core::kernel::{
    Buffer, PackedIndices, RowsMut, SplitMix64, Traffic, ensure, join_shapes, operation, take_rows,
};
use tensor_core::{Backend, Element, ErrorKind, Index, Parallel, Result, Tensor, TryAsView};
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_of};
use tensor_ragged::{MaybeRagged, RaggedTensor, RaggedView};

use super::lines::Streams;
use crate::room::Room;
use crate::top_k::RaggedSelection;

/// In a row with this many items for each draw, repeats are rare enough to just draw again.
const SPARSE_FROM: usize = 16;
/// Items are copied once this many rows are drawn.
const TOGETHER: usize = 128;
/// The positions in a row that is short enough to copy them for, with no branch on its length.
const SHORT_ROW: [u8; 128] = {
    let (mut positions, mut n) = ([0; _], 0);
    while n < positions.len() {
        (positions[n], n) = (n as u8, n + 1);
    }
    positions
};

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
/// let all = SampleWithin::new(2).run(&Sequential, &neighbours, 7)?.values;
/// assert_eq!(all.row_lengths(), [2, 1, 2, 2]);
///
/// let some = SampleWithin::new(2).run_rows(&Sequential, &neighbours, [3, 0], 7)?.values;
/// assert_eq!(some, all.gather_rows([3, 0])?);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias("NeighborSampler", "sample_neighbors"))]
#[must_use]
pub struct SampleWithin {
    k: usize,
    first_row: u64,
}

impl SampleWithin {
    /// Up to `k` items of each row.
    pub fn new(k: usize) -> Self {
        Self { k, first_row: 0 }
    }

    /// The number of the first row, for a part of a larger tensor.
    pub fn first_row(self, first_row: u64) -> Self {
        Self { first_row, ..self }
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
        seed: u64,
    ) -> Result<RaggedSelection<T>> {
        operation("sample_within", || {
            let x = x.open_rows(backend)?;
            let (x, last) = (&x.view(), x.view().ragged_rank() - 1);
            self.draw(backend, x, seed, x.levels()[last].nrows(), &|row| row, x.owned_levels(last)?)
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
        seed: u64,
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
            self.draw(backend, x, seed, rows.len(), &|n| rows.get(n), Vec::new())
        })
    }

    fn draw<T: Element>(
        &self,
        backend: &dyn Backend,
        x: &RaggedView<'_, T>,
        seed: u64,
        count: usize,
        row_at: &(dyn Fn(usize) -> usize + Sync),
        mut levels: Vec<Tensor<i64>>,
    ) -> Result<RaggedSelection<T>> {
        let streams = Streams { seed, first_row: self.first_row };
        let (rows, items) = (x.levels()[x.ragged_rank() - 1], x.flat_rows());
        let level = splits_of(backend, count, &|n| rows.row(row_at(n)).len().min(self.k))?;
        let (splits, width) = (Splits::trusted(level.as_slice()), items.width());
        let mut values = Buffer::scratch(splits.items().saturating_mul(width))?;
        let mut indices = Buffer::scratch(splits.items())?;
        let out = (
            RaggedRowsMut { values: &mut values, splits, width },
            RaggedRowsMut { values: &mut indices, splits, width: 1 },
        );
        let parts = splits.parts(backend, RANDOM_ACCESS, 4 * SCALAR_STEP + width * size_of::<T>());
        let traffic = Traffic::new(size_of_val(x.as_slice()), 0, 0);
        work::try_run(backend, &parts, out, |own, (values, indices)| {
            let (mut room, mut places) = (Room::default(), Room::<usize>::default());
            for batch in work::blocks(0..own.len(), TOGETHER) {
                let drawn = indices.splits.span(batch.clone());
                let places = places.take(drawn.len())?;
                let mut out = (&mut indices.values[drawn.clone()], &mut *places);
                for row in batch.map(|n| row_at(own.start + n)) {
                    let items = rows.row(row);
                    let own = ..items.len().min(self.k);
                    let own = out.0.split_off_mut(own).zip(out.1.split_off_mut(own));
                    let (indices, places) = own.expect("the batch has room for its rows");
                    choose(
                        streams.of_row(row),
                        items.len(),
                        &mut room,
                        indices.iter_mut().zip(places),
                        move |(index, place), position| {
                            (*index, *place) = (position as i64, items.start + position);
                        },
                    )?;
                }
                let out = &mut values.values[drawn.start * width..drawn.end * width];
                take_rows(items, (&*places).into(), RowsMut::new(out, drawn.len(), width), traffic);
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

/// Has `put` fill each of `slots` with another position below `len`.
#[inline(always)]
fn choose<S>(
    mut draws: SplitMix64,
    len: usize,
    room: &mut Room<usize>,
    slots: impl ExactSizeIterator<Item = S>,
    put: impl Fn(S, usize),
) -> Result<()> {
    /// The first steps of a shuffle.
    #[inline(always)]
    fn deal<P: Element, S>(
        mut draws: SplitMix64,
        mut left: &mut [P],
        slots: impl Iterator<Item = S>,
        put: impl Fn(S, usize),
    ) {
        for slot in slots {
            let (at, last) = (draws.below(left.len()), left[left.len() - 1]);
            put(slot, std::mem::replace(&mut left[at], last).cast());
            left.split_off_last_mut();
        }
    }
    if let Some(left) = { SHORT_ROW }.get_mut(..len) {
        deal(draws, left, slots, put);
    } else if len / SPARSE_FROM < slots.len() {
        let left = room.take(len)?;
        left.iter_mut().enumerate().for_each(|(position, slot)| *slot = position);
        deal(draws, left, slots, put);
    } else {
        // The positions are random, so their low bits serve as a hash.
        let seen = room.take((4 * slots.len()).next_power_of_two())?;
        seen.fill(len);
        let mask = seen.len() - 1;
        for slot in slots {
            let mut position = draws.below(len);
            let mut place = position & mask;
            while seen[place] < len {
                let is_repeat = seen[place] == position;
                position = if is_repeat { draws.below(len) } else { position };
                place = if is_repeat { position } else { place + 1 } & mask;
            }
            seen[place] = position;
            put(slot, position);
        }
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
    SampleWithin::new(k).run(&Parallel::new(), x, seed)
}
