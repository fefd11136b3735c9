//! Packing sequences into rows of one length.

use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, RowsMut, element_count, ensure, join_shapes, operation};
use tensor_core::{Backend, Element, ErrorKind, Parallel, Result, Tensor, vectorize};
use tensor_ragged::{MaybeRagged, RaggedTensor, RaggedView};

use super::bins::Packing;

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
        let rows = sequences.nrows();
        let (shape, cells) =
            (join_shapes(&[&[rows, len], x.inner_shape()]), element_count(&[rows, len])?);
        let mut values = Buffer::scratch(element_count(&shape)?)?;
        let (mut segment_ids, mut positions) = (Buffer::scratch(cells)?, Buffer::scratch(cells)?);
        let labels =
            (RowsMut::new(&mut segment_ids, rows, len), RowsMut::new(&mut positions, rows, len));
        let out = (RowsMut::new(&mut values, rows, len * width), labels);
        let parts = Parts::even(
            backend,
            rows,
            len.saturating_mul(2 * (width * size_of::<T>() + size_of::<i64>())),
        );
        work::run(backend, &parts, out, |rows, (mut values, (mut segment_ids, mut positions))| {
            vectorize!(@256 _simd => for (n, row) in rows.enumerate() {
                let (values, segment_ids, positions) = (values.row(n), segment_ids.row(n), positions.row(n));
                let (mut done, earliest) = (0, if self.packing == Packing::Split { row * len } else { 0 });
                for (segment, &sequence) in (1..).zip(&sequences[row]) {
                    let items = splits.row(sequence as usize);
                    let first = items.start.max(earliest);
                    let place = done..len.min(done + items.end - first);
                    let source = &x.as_slice()[first * width..][..place.len() * width];
                    values[done * width..][..source.len()].copy_from_slice(source);
                    segment_ids[place.clone()].fill(segment);
                    for (slot, position) in positions[place.clone()].iter_mut().zip(first - items.start..) {
                        *slot = position as i64;
                    }
                    done = place.end;
                }
                values[done * width..].fill(self.pad);
                segment_ids[done..].fill(0);
                positions[done..].fill(0);
            });
        });
        Ok(PackedSequences {
            values: Tensor::from_buffer(values, &shape)?,
            segment_ids: Tensor::from_buffer(segment_ids, &shape[..2])?,
            positions: Tensor::from_buffer(positions, &shape[..2])?,
            sequences,
        })
    }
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
