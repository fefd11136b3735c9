//! `string_lengths`: how long each string is.

use tensor_core::kernel::operation;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::{AsViewMut, Backend, Parallel, Result, Tensor, vectorize};
use tensor_ragged::{AsStrings, StringTensor};

use super::compose::text_cost;

/// What lengths and positions in a string count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TextUnit {
    /// The bytes of its UTF-8.
    Bytes,
    /// Its Unicode code points, as [`str::chars`] gives them.
    Chars,
}

/// The length of each string, in `unit`.
///
/// ```
/// use tensor_ops::{TextUnit, string_lengths};
///
/// assert_eq!(string_lengths(["été", ""], TextUnit::Chars)?, [3, 0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`StringLengths::run`].
#[expect(clippy::disallowed_methods)]
pub fn string_lengths<S: AsStrings>(strings: S, unit: TextUnit) -> Result<S::Like<i64>> {
    StringLengths::new(unit).run(&Parallel::new(), strings)
}

/// [`string_lengths`] on a backend of your choice.
///
/// ```
/// use tensor_ops::{Sequential, StringLengths, TextUnit, ragged};
///
/// let lengths = StringLengths::new(TextUnit::Bytes).run(&Sequential, ragged![["été"], []])?;
/// assert_eq!(lengths, ragged![[5], []]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct StringLengths {
    unit: TextUnit,
}

impl StringLengths {
    /// Counts in `unit`.
    pub fn new(unit: TextUnit) -> Self {
        Self { unit }
    }

    /// The lengths, in the structure of the strings.
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    pub fn run<S: AsStrings>(&self, backend: &dyn Backend, strings: S) -> Result<S::Like<i64>> {
        operation("string_lengths", || {
            let flat = strings.as_strings()?.flat;
            strings.like(Tensor::build(flat.shape(), |out| self.write(backend, &flat, out))?)
        })
    }

    /// Writes the lengths to `out`, which has the shape of the flat strings or is a slice of their
    /// number.
    ///
    /// # Errors
    ///
    /// If `out` has another shape.
    pub fn run_into(
        &self,
        backend: &dyn Backend,
        strings: impl AsStrings,
        mut out: impl AsViewMut<i64>,
    ) -> Result<()> {
        operation("string_lengths", || {
            let flat = strings.as_strings()?.flat;
            let mut out = out.as_view_mut()?.into_output(flat.shape())?;
            out.with_slice(backend, |out| self.write(backend, &flat, out))
        })
    }

    fn write(&self, backend: &dyn Backend, strings: &StringTensor, out: &mut [i64]) -> Result<()> {
        let in_bytes = self.unit == TextUnit::Bytes;
        let cost = if in_bytes { 2 * size_of::<i64>() } else { text_cost(strings) };
        work::run(backend, &Parts::even(backend, out.len(), cost), out, |own, out| {
            let spans = strings.splits().range(own.clone()).as_slice();
            let text = &strings.text().as_bytes()[strings.splits().span(own.clone())];
            if in_bytes
                || vectorize!(@256 _simd => text.iter().fold(0, |seen, byte| seen | byte))
                    .is_ascii()
            {
                let lengths = spans.iter().zip(&spans[1..]).map(|(start, end)| end - start);
                vectorize!(@256 _simd => out.iter_mut().zip(lengths).for_each(|(slot, len)| *slot = len));
            } else {
                let strings = out.iter_mut().zip(strings.strings(own));
                strings.for_each(|(len, string)| *len = string.chars().count() as i64);
            }
        });
        Ok(())
    }
}
