//! Packing sequences into rows of one length.

use tensor_core::kernel::work::{self, SCALAR_STEP};
use tensor_core::kernel::{Buffer, RowsMut, element_count, ensure, join_shapes, operation};
use tensor_core::{Backend, Element, ErrorKind, Parallel, Result, Tensor, vectorize};
use tensor_ragged::kernel::Splits;
use tensor_ragged::{MaybeRagged, RaggedTensor, RaggedView};

use super::bins::Packing;

/// The labels in a cache line.
const LANES: usize = 8;

/// Rows that each hold several sequences, one after another, and then padding.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PackedSequences<T: Element> {
    /// The items, in shape `[rows, len, ..]`.
    pub values: Tensor<T>,
    /// Which of its row's sequences each item is from, counting from 1. Padding has 0.
    pub segment_ids: Tensor<i64>,
    /// Where in its sequence each item was. Padding has 0.
    pub positions: Tensor<i64>,
    /// For each row, the numbers that its sequences had in the input.
    pub sequences: RaggedTensor<i64>,
}

/// Packs sequences into rows of a fixed length, as a language model is trained on.
///
/// Empty sequences are left out. The rows depend only on the lengths, so labels of the same lengths are
/// packed alike.
///
/// ```
/// use tensor_ops::{PackSequences, Packing, Sequential, ragged};
///
/// let pack = PackSequences::new(4).packing(Packing::BestFit).pad(-1);
/// let packed = pack.run(&Sequential, ragged![[1, 2], [3, 4, 5], [6]])?;
/// assert_eq!(packed.values, [[3, 4, 5, 6], [1, 2, -1, -1]]);
/// assert_eq!(packed.segment_ids, [[1, 1, 1, 2], [1, 1, 0, 0]]);
/// assert_eq!(packed.positions, [[0, 1, 2, 0], [0, 1, 0, 0]]);
/// assert_eq!(packed.sequences, ragged![[1, 2], [0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct PackSequences<T> {
    pub(crate) len: usize,
    packing: Packing,
    pad: T,
}

impl<T: Element> PackSequences<T> {
    /// Rows of `len` items, filled in order and padded with zeros.
    pub fn new(len: usize) -> Self {
        Self { len, packing: Packing::default(), pad: T::default() }
    }

    /// How sequences are dealt to the rows.
    pub fn packing(self, packing: Packing) -> Self {
        Self { packing, ..self }
    }

    /// What fills the rest of a row.
    pub fn pad(self, pad: T) -> Self {
        Self { pad, ..self }
    }

    /// Packs the rows of `sequences`.
    ///
    /// # Errors
    ///
    /// If the length is 0, there is more than one ragged axis, a sequence that must stay whole is
    /// longer than a row, or the result cannot be allocated.
    pub fn run(
        &self,
        backend: &dyn Backend,
        sequences: impl MaybeRagged<T>,
    ) -> Result<PackedSequences<T>> {
        operation("pack_sequences", || self.pack(backend, &sequences.open_rows(backend)?.view()))
    }

    fn pack(&self, backend: &dyn Backend, x: &RaggedView<'_, T>) -> Result<PackedSequences<T>> {
        let (len, splits, width) = (self.len, x.levels()[0], x.flat_rows().width());
        ensure(len > 0, ErrorKind::InvalidArgument, || {
            "the length is 0, but must be at least 1".into()
        })?;
        ensure(x.ragged_rank() == 1, ErrorKind::Shape, || {
            format!("the sequences have {} ragged axes, but must have one", x.ragged_rank())
        })?;
        let sequences = self.packing.deal(backend, splits, len)?;
        let (rows, lists) = (sequences.nrows(), Splits::trusted(sequences.row_splits()));
        let (shape, cells) =
            (join_shapes(&[&[rows, len], x.inner_shape()]), element_count(&[rows, len])?);
        let mut values = Buffer::scratch(element_count(&shape)?)?;
        let (mut segment_ids, mut positions) = (Buffer::scratch(cells)?, Buffer::scratch(cells)?);
        let labels =
            (RowsMut::new(&mut segment_ids, rows, len), RowsMut::new(&mut positions, rows, len));
        let out = (RowsMut::new(&mut values, rows, len * width), labels);
        let row_cost = len.saturating_mul(2 * (width * size_of::<T>() + size_of::<i64>()));
        let parts = lists.parts(backend, row_cost, 4 * SCALAR_STEP);
        work::run(backend, &parts, out, |rows, (mut values, (mut segment_ids, mut positions))| {
            for (n, row) in rows.enumerate() {
                let members = &sequences.as_slice()[lists.row(row)];
                let first = match self.packing {
                    Packing::Split => row * len,
                    _ => splits.start(members[0] as usize),
                };
                let used = label(splits, members, first, segment_ids.row(n), positions.row(n));
                let (mut out, padding) = values.row(n).split_at_mut(used * width);
                padding.fill(self.pad);
                if self.packing != Packing::BestFit {
                    out.copy_from_slice(&x.as_slice()[first * width..][..out.len()]);
                    continue;
                }
                for items in members.iter().map(|&sequence| splits.row(sequence as usize)) {
                    let own = out.split_off_mut(..items.len() * width).expect("the sequences fit");
                    own.copy_from_slice(&x.as_slice()[items.start * width..items.end * width]);
                }
            }
        });
        Ok(PackedSequences {
            values: Tensor::from_buffer(values, &shape)?,
            segment_ids: Tensor::from_buffer(segment_ids, &shape[..2])?,
            positions: Tensor::from_buffer(positions, &shape[..2])?,
            sequences,
        })
    }
}

/// Labels a row that holds `members` from item `first` on, and returns how much of it they fill.
///
/// Whole lines are written, and what reaches too far is overwritten by the next sequence. So a short
/// one takes no branch on its length.
fn label(
    splits: Splits<'_>,
    members: &[i64],
    first: usize,
    segment_ids: &mut [i64],
    positions: &mut [i64],
) -> usize {
    vectorize!(@256 _simd => {
        let (len, mut done) = (segment_ids.len(), 0);
        let (positions, mut skipped) = (&mut positions[..len], first - splits.start(members[0] as usize));
        for (segment, &sequence) in (1..).zip(members) {
            let end = len.min(done + splits.row(sequence as usize).len() - skipped);
            let mut line: [i64; LANES] = std::array::from_fn(|lane| (skipped + lane) as i64);
            while done < end {
                if let (Some(ids), Some(places)) = (segment_ids[done..].first_chunk_mut(), positions[done..].first_chunk_mut()) {
                    (*ids, *places) = ([segment; LANES], line);
                } else {
                    segment_ids[done..].fill(segment);
                    positions[done..].copy_from_slice(&{ line }[..len - done]);
                }
                line.iter_mut().for_each(|position| *position += LANES as i64);
                done += LANES;
            }
            (done, skipped) = (end, 0);
        }
        segment_ids[done..].fill(0);
        positions[done..].fill(0);
        done
    })
}

/// Packs `sequences`, in order, into rows of `len`. [`PackSequences`] has the options and the rules.
///
/// ```
/// # use tensor_ops::{pack_sequences, ragged};
/// assert_eq!(pack_sequences(ragged![[1], [2], [3, 4]], 3)?.values, [[1, 2, 0], [3, 4, 0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`PackSequences::run`].
#[expect(clippy::disallowed_methods)]
pub fn pack_sequences<T: Element>(
    sequences: impl MaybeRagged<T>,
    len: usize,
) -> Result<PackedSequences<T>> {
    PackSequences::new(len).run(&Parallel::new(), sequences)
}
