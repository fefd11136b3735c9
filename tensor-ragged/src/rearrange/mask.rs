//! Keeping the rows or items that a mask marks.

use std::ops::Range;

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Buffer, Traffic, WORD, compress, ensure, list_marks, marks, operation};
use tensor_core::{Backend, Element, ErrorKind, Parallel, Result, Tensor, TryAsView, vectorize};

use super::runs::take_positions;
use crate::splits::checks::check_same_rows;
use crate::splits::scan::splits_from_lengths;
use crate::splits::valid::{RaggedRowsMut, Splits};
use crate::tensor::operand::MaybeRagged;
use crate::tensor::owned::{RaggedTensor, on_tensor_and_view};
use crate::tensor::view::RaggedView;

on_tensor_and_view!(
    /// The rows for which `mask` is true.
    ///
    /// ```
    /// use tensor_ragged::ragged;
    ///
    /// assert_eq!(ragged![[1], [2, 3]].mask_rows([false, true])?, ragged![[2, 3]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless `mask` is a list with an entry for each row.
    #[expect(clippy::disallowed_methods)]
    pub fn mask_rows(&self, mask: impl TryAsView<bool>) -> Result<RaggedTensor<T>> {
        RaggedMask::new().run_rows(&Parallel::new(), self, mask)
    }

    /// Keeps every row, and in it what `mask` marks. A mask with `n` ragged dimensions drops
    /// positions on axis `n`. TensorFlow's `ragged.boolean_mask`.
    ///
    /// ```
    /// use tensor_ragged::ragged;
    ///
    /// let rt = ragged![[1], [2, 3, 4]];
    /// assert_eq!(rt.boolean_mask(rt.map_values(|x| x % 2 == 0)?)?, ragged![[], [2, 4]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless the mask's axes are ragged in both, and its rows have the tensor's lengths.
    #[expect(clippy::disallowed_methods)]
    pub fn boolean_mask(&self, mask: impl MaybeRagged<bool>) -> Result<RaggedTensor<T>> {
        RaggedMask::new().run(&Parallel::new(), self, mask)
    }
);

/// [`RaggedTensor::boolean_mask`] and [`RaggedTensor::mask_rows`] on a backend.
///
/// ```
/// use tensor_ragged::{RaggedMask, Sequential, ragged};
///
/// let (rt, mask) = (ragged![[1, 2], [3]], RaggedMask::new());
/// assert_eq!(mask.run(&Sequential, &rt, ragged![[false, true], [false]])?, ragged![[2], []]);
/// assert_eq!(mask.run_rows(&Sequential, &rt, [false, true])?, ragged![[3]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RaggedMask(());

impl RaggedMask {
    /// The default options.
    pub fn new() -> Self {
        Self(())
    }

    /// Runs [`RaggedTensor::boolean_mask`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::boolean_mask`].
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        input: impl MaybeRagged<T>,
        mask: impl MaybeRagged<bool>,
    ) -> Result<RaggedTensor<T>> {
        operation("boolean_mask", || {
            let (input, mask) = (input.open_rows(backend)?, mask.open_rows(backend)?);
            let (input, mask) = (input.view(), mask.view());
            let axis = mask.rank() - 1;
            ensure(axis <= input.ragged_rank().min(mask.ragged_rank()), ErrorKind::Shape, || {
                format!("axis {axis} must be ragged in both the tensor and the mask")
            })?;
            check_same_rows(input.levels(), mask.levels(), axis, "the mask")?;
            let marks = Marks::new(backend, mask.as_slice())?;
            let mut levels = input.owned_levels(axis - 1)?;
            levels.push(marks.thin(backend, input.levels()[axis - 1])?);
            marks.take(backend, &input, axis, levels)
        })
    }

    /// Runs [`RaggedTensor::mask_rows`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::mask_rows`].
    pub fn run_rows<T: Element>(
        &self,
        backend: &dyn Backend,
        input: impl MaybeRagged<T>,
        mask: impl TryAsView<bool>,
    ) -> Result<RaggedTensor<T>> {
        operation("mask_rows", || {
            let (input, mask) = (input.open_rows(backend)?, mask.try_as_view()?);
            let input = input.view();
            ensure(mask.shape() == [input.nrows()], ErrorKind::Shape, || {
                format!(
                    "there are {} rows, but the mask has shape {:?}",
                    input.nrows(),
                    mask.shape()
                )
            })?;
            Marks::new(backend, &mask.contiguous(backend)?)?.take(backend, &input, 0, Vec::new())
        })
    }
}

impl Default for RaggedMask {
    fn default() -> Self {
        Self::new()
    }
}

/// A mask as bits, so that it is shared among tasks evenly whatever the rows are.
struct Marks {
    /// Ends in a word that is not full.
    words: Buffer<u64>,
    /// How many bits are set before each word.
    before: Tensor<i64>,
}

impl Marks {
    fn new(backend: &dyn Backend, mask: &[bool]) -> Result<Self> {
        let mut words = Buffer::scratch(mask.len() / WORD + 1)?;
        let before = splits_from_lengths(
            backend,
            words.len(),
            2 * WORD,
            &mut *words,
            |own, counts, words| {
                vectorize!(@256 simd => for ((number, count), word) in own.zip(counts).zip(words) {
                    *word = marks(simd, &mask[number * WORD..mask.len().min((number + 1) * WORD)]);
                    *count = word.count_ones().into();
                });
                Ok(())
            },
        )?;
        Ok(Self { words, before })
    }

    /// `splits` without the items that are not marked.
    fn thin(&self, backend: &dyn Backend, splits: Splits<'_>) -> Result<Tensor<i64>> {
        Tensor::build(&[splits.nrows() + 1], |out| {
            let parts = Parts::even(backend, out.len(), 2 * SCALAR_STEP);
            work::run(backend, &parts, out, |rows, out| {
                let (words, before) = (&*self.words, self.before.as_slice());
                vectorize!(@256 _simd => for (split, item) in out.iter_mut().zip(rows.map(|row| splits.start(row))) {
                    let earlier = words[item / WORD] & !(u64::MAX << (item % WORD));
                    *split = before[item / WORD] + i64::from(earlier.count_ones());
                });
            });
            Ok(())
        })
    }

    /// A list with an element for each mark, which `write` fills for a range of words at a time.
    fn collect<U: Element>(
        &self,
        backend: &dyn Backend,
        write: &(dyn Fn(Range<usize>, &mut [U]) + Sync),
    ) -> Result<Tensor<U>> {
        let splits = Splits::trusted(self.before.as_slice());
        Tensor::build(&[splits.items()], |values| {
            let parts = splits.parts(backend, 8 * SCALAR_STEP, 2 * size_of::<U>());
            let out = RaggedRowsMut { values, splits, width: 1 };
            work::run(backend, &parts, out, |own, out| write(own, out.values));
            Ok(())
        })
    }

    fn take<T: Element>(
        &self,
        backend: &dyn Backend,
        input: &RaggedView<'_, T>,
        axis: usize,
        levels: Vec<Tensor<i64>>,
    ) -> Result<RaggedTensor<T>> {
        if axis + 1 == input.rank() {
            let values = input.as_slice();
            let kept = self.before.as_slice()[self.words.len()] as usize * size_of::<T>();
            let streams = Traffic::of_pass(size_of_val(values), kept).streams;
            let values = self.collect(backend, &|own, out| {
                compress(&self.words[own.clone()], &values[own.start * WORD..], out, streams);
            })?;
            return RaggedTensor::from_trusted(values, levels);
        }
        let positions = self.collect(backend, &|own, out| {
            list_marks(&self.words[own.clone()], own.start * WORD, out, false);
        })?;
        take_positions(backend, input, axis, positions.as_slice().into(), levels)?.into_ragged()
    }
}
