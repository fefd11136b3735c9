//! The rearrangements that numbers have, as methods of strings.
#![expect(clippy::disallowed_methods, reason = "these are the plain forms")]

use tensor_core::kernel::{lists, operation};
use tensor_core::{Backend, Index, Parallel, Result, Selector, Tensor, TryAsView};

use super::argument::AsStrings;
use super::moves::{MoveStrings, StringPositions};
use super::{DenseOrRaggedStrings, RaggedStrings, StringTensor};
use crate::rearrange::RaggedGather;
use crate::tensor::dense_or_ragged::DenseOrRagged;
use crate::tensor::operand::MaybeRagged;
use crate::tensor::owned::RaggedTensor;

/// The plain form of the operation `name`, which `moves` does to numbers.
fn moved<S: AsStrings, P: StringPositions>(
    name: &'static str,
    strings: S,
    moves: impl FnOnce(&S::Like<i64>) -> Result<P>,
) -> Result<P::Strings> {
    operation(name, || MoveStrings::new().run(&Parallel::new(), strings, moves))
}

/// These copy the strings that they pick. `tensor-ops` has gather, mask, concat, stack and tile,
/// and [`MoveStrings`] runs any of them on a backend.
impl StringTensor {
    /// The positions and ranges that [`s!`](crate::s) lists.
    ///
    /// ```
    /// use tensor_ragged::{StringTensor, s};
    ///
    /// assert_eq!(StringTensor::new([["a", "b"], ["c", "d"]])?.slice(s![..;-1, 0])?, ["c", "a"]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`Tensor::slice`].
    pub fn slice(&self, selectors: impl AsRef<[Selector]>) -> Result<Self> {
        moved("slice", self, |at| at.slice(selectors)?.to_tensor())
    }

    /// The tensor whose axis `i` is this one's axis `axes[i]`.
    ///
    /// # Errors
    ///
    /// Unless `axes` names each axis once.
    pub fn transpose(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        moved("transpose", self, |at| at.transpose(axes)?.to_tensor())
    }
}

/// Each of these has the rules of its namesake on [`RaggedTensor`]. [`MoveStrings`] runs them with
/// options, or on a backend.
///
/// ```
/// use tensor_ragged::{RaggedStrings, ragged, s};
///
/// let words = ragged![["a", "b"], [], ["c"]];
/// assert_eq!(words.gather_rows([2, 0])?, ragged![["c"], ["a", "b"]]);
/// assert_eq!(words.slice(s![.., -1..])?, ragged![["b"], [], ["c"]]);
/// assert_eq!(RaggedStrings::from_padded_by_value(words.to_padded("_")?, "_")?, words);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
impl RaggedStrings {
    /// The positions and ranges that [`s!`](crate::s) lists, as on Python's nested lists.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::slice`].
    pub fn slice(&self, selectors: impl AsRef<[Selector]>) -> Result<DenseOrRaggedStrings> {
        let selectors = selectors.as_ref();
        // A selector too many would reach the bytes of each string.
        match self.as_bytes().filter(|_| selectors.len() <= self.rank()) {
            Some(bytes) => operation("slice", || of_whole_strings(bytes.slice(selectors)?)),
            None => moved("slice", self, |at| at.slice(selectors)),
        }
    }

    /// The rows that `indices` name. [`RaggedGather::run_strings`] takes a backend.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::gather_rows`].
    pub fn gather_rows<I: Index>(&self, indices: impl TryAsView<I>) -> Result<Self> {
        RaggedGather::new().run_strings(&Parallel::new(), self, indices)
    }

    /// For each row, the positions that the same row of `indices` names.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::gather_within`].
    pub fn gather_within<I: Index>(&self, indices: impl MaybeRagged<I>) -> Result<Self> {
        moved("gather_within", self, |at| at.gather_within(indices))
    }

    /// The rows for which `mask` is true.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::mask_rows`].
    pub fn mask_rows(&self, mask: impl TryAsView<bool>) -> Result<Self> {
        moved("mask_rows", self, |at| at.mask_rows(mask))
    }

    /// Keeps every row, and in it what `mask` marks.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::boolean_mask`].
    pub fn boolean_mask(&self, mask: impl MaybeRagged<bool>) -> Result<Self> {
        moved("boolean_mask", self, |at| at.boolean_mask(mask))
    }

    /// Reverses the order along `axis`.
    ///
    /// # Errors
    ///
    /// If there is no such axis.
    pub fn reverse(&self, axis: isize) -> Result<Self> {
        moved("reverse", self, |at| at.reverse(axis))
    }

    /// Repeats each axis `multiples[axis]` times.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::tile`].
    pub fn tile(&self, multiples: impl AsRef<[usize]>) -> Result<Self> {
        moved("tile", self, |at| at.tile(multiples))
    }

    /// Flattens the axes `outer..=inner` into one.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::merge_dims`].
    pub fn merge_dims(&self, outer: isize, inner: isize) -> Result<DenseOrRaggedStrings> {
        moved("merge_dims", self, |at| at.merge_dims(outer, inner))
    }

    /// Joins tensors along `axis`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::concat`].
    pub fn concat(parts: &[impl AsStrings], axis: isize) -> Result<Self> {
        let concat = |at: &[_]| RaggedTensor::concat(at, axis);
        operation("concat", || MoveStrings::new().run_parts(&Parallel::new(), parts, concat))
    }

    /// Joins tensors along a new axis, which is `axis` of the result.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::stack`].
    pub fn stack(parts: &[impl AsStrings], axis: isize) -> Result<Self> {
        let stack = |at: &[_]| RaggedTensor::stack(at, axis);
        operation("stack", || MoveStrings::new().run_parts(&Parallel::new(), parts, stack))
    }

    /// Pads every row on the right with `pad`, to the [`bounding_shape`](Self::bounding_shape).
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    pub fn to_padded(&self, pad: &str) -> Result<StringTensor> {
        let moves = MoveStrings::new().fill(pad);
        operation("pad", || moves.run(&Parallel::new(), self, |at| at.to_padded(-1)))
    }

    /// The first `lengths[i]` items of each row `i`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::from_padded`].
    pub fn from_padded<I: Index>(
        padded: impl AsStrings<LikeStrings = StringTensor>,
        lengths: impl TryAsView<I>,
    ) -> Result<Self> {
        moved("from_padded", StringTensor::new(padded)?, |at| {
            RaggedTensor::from_padded(at, lengths)
        })
    }

    /// Each row without its trailing items that are all `pad`.
    ///
    /// # Errors
    ///
    /// If the rank is below 2.
    pub fn from_padded_by_value(
        padded: impl AsStrings<LikeStrings = StringTensor>,
        pad: &str,
    ) -> Result<Self> {
        operation("from_padded_by_value", || {
            let padded = StringTensor::new(padded)?;
            let is_pad = Tensor::from_fn(padded.shape(), |n| padded.string(n) == pad)?;
            let kept = RaggedTensor::from_padded_by_value(is_pad, true)?;
            let lengths = kept.row_splits().windows(2).map(|row| row[1] - row[0]);
            Self::from_padded(padded, lists::collect(lengths)?)
        })
    }

    /// The strings as a further ragged axis of bytes, on which picking a few rows touches no other.
    /// There is none if a uniform axis, or the limit on the rank, stands in the way.
    fn as_bytes(&self) -> Option<RaggedTensor<u8>> {
        let bytes = self.inner_shape().is_empty().then(|| self.flat_values().bytes().clone())?;
        DenseOrRagged::from(bytes).under(self.nested_row_splits().to_vec()).ok()
    }
}

impl RaggedGather {
    /// Runs [`RaggedStrings::gather_rows`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::gather_rows`].
    pub fn run_strings<I: Index>(
        &self,
        backend: &dyn Backend,
        input: &RaggedStrings,
        indices: impl TryAsView<I>,
    ) -> Result<RaggedStrings> {
        operation("gather_rows", || match input.as_bytes() {
            Some(bytes) => {
                of_whole_strings(self.run_rows(backend, bytes, indices)?.into())?.into_ragged()
            }
            None => {
                MoveStrings::new().run(backend, input, |at| self.run_rows(backend, at, indices))
            }
        })
    }
}

/// The strings that the lists on the last axis of `bytes` are copies of.
fn of_whole_strings(bytes: DenseOrRagged<u8>) -> Result<DenseOrRaggedStrings> {
    let values = bytes.flat_values().clone();
    let list = |values, splits| {
        RaggedTensor::from_trusted(values, vec![splits]).map(StringTensor::of_whole_strings)
    };
    match bytes.nested_row_splits() {
        [] => {
            let splits = vec![0, values.len() as i64].into();
            list(values, splits)?.reshape([0usize; 0]).map(DenseOrRaggedStrings::Dense)
        }
        [levels @ .., last] => {
            DenseOrRaggedStrings::from_trusted(list(values, last.clone())?, levels.to_vec())
        }
    }
}
