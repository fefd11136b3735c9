//! `substring`: a part of each string.

use std::ops::Range;

use tensor_core::kernel::operation;
use tensor_core::kernel::work::SCALAR_STEP;
use tensor_core::{Backend, Parallel, Result};
use tensor_ragged::kernel::Strings;
use tensor_ragged::{AsStrings, StringTensor};

use super::compose::excerpts;
use super::fault::fault;
use super::lengths::TextUnit;

/// Strings of up to this mean length are quicker to check for ASCII all at once than one by one.
const SHORT: usize = 32;

/// Up to `len` characters of each string, from `start`. [`Substring`] has the rules.
///
/// ```
/// use tensor_ops::substring;
///
/// assert_eq!(substring(["été", "a"], 0, 2)?, ["ét", "a"]);
/// assert_eq!(substring(["été", "a"], -2, usize::MAX)?, ["té", "a"]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Substring::run`].
#[doc(alias = "substr")]
#[expect(clippy::disallowed_methods)]
pub fn substring<S: AsStrings>(strings: S, start: isize, len: usize) -> Result<S::LikeStrings> {
    Substring::new(start, len).run(&Parallel::new(), strings)
}

/// [`substring`] with options.
///
/// It is Python's `string[start:][:len]`: a negative start counts from the end, and a string that is
/// too short gives what it has.
///
/// ```
/// use tensor_ops::{Sequential, Substring, TextUnit};
///
/// assert_eq!(Substring::new(0, 3).unit(TextUnit::Bytes).run(&Sequential, ["été"])?, ["ét"]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Substring {
    start: isize,
    len: usize,
    unit: TextUnit,
}

impl Substring {
    /// Takes up to `len` characters from `start`.
    pub fn new(start: isize, len: usize) -> Self {
        Self { start, len, unit: TextUnit::Chars }
    }

    /// What the start and the length count.
    pub fn unit(self, unit: TextUnit) -> Self {
        Self { unit, ..self }
    }

    /// The parts, in the structure of the strings.
    ///
    /// # Errors
    ///
    /// If counting bytes would cut a character, or the result cannot be allocated.
    pub fn run<S: AsStrings>(&self, backend: &dyn Backend, strings: S) -> Result<S::LikeStrings> {
        operation("substring", || strings.like_strings(self.take(backend, &strings.as_strings()?)?))
    }

    fn take(&self, backend: &dyn Backend, strings: &Strings<'_>) -> Result<StringTensor> {
        let flat = &*strings.flat;
        let (text, spans) = (flat.text(), flat.splits());
        let in_bytes =
            self.unit == TextUnit::Bytes || (text.len() / SHORT <= flat.len() && text.is_ascii());
        // A cut character leaves a part that is not UTF-8, which is refused. Only then is it sought.
        let (bytes, shape, cost) = (text.as_bytes(), flat.shape(), 6 * SCALAR_STEP);
        match in_bytes {
            true => excerpts(backend, bytes, shape, cost, |n| self.bytes_of(spans.row(n))),
            false => excerpts(backend, bytes, shape, cost, |n| self.chars_of(text, spans.row(n))),
        }
        .map_err(|error| {
            let span = |n| self.bytes_of(spans.row(n));
            let is_cut =
                |&n: &usize| in_bytes && !span(n).is_empty() && text.get(span(n)).is_none();
            (0..flat.len()).find(is_cut).map_or(error, |n| {
                let own = self.bytes_of(0..spans.row(n).len());
                fault(strings, n, &format!("has no whole characters at bytes {own:?}"))
            })
        })
    }

    /// The part to take of the string that lies at `string`, if bytes are counted.
    #[inline(always)]
    fn bytes_of(&self, string: Range<usize>) -> Range<usize> {
        let steps = self.start.unsigned_abs().min(string.end - string.start);
        let start = if self.start < 0 { string.end - steps } else { string.start + steps };
        start..start + self.len.min(string.end - start)
    }

    /// The same if characters are.
    #[inline(always)]
    fn chars_of(&self, text: &str, string: Range<usize>) -> Range<usize> {
        let (bytes, end) = (self.bytes_of(string.clone()), string.end);
        let counted = if self.start < 0 { bytes.start..end } else { string.start..bytes.end };
        if text.as_bytes()[counted].is_ascii() {
            return bytes;
        }
        let after = |from: usize, chars| {
            text[from..end].char_indices().nth(chars).map_or(end, |(at, _)| from + at)
        };
        let (steps, first) = (self.start.unsigned_abs(), string.start);
        let start = match self.start {
            0.. => after(first, steps),
            _ => {
                text[string].char_indices().nth_back(steps - 1).map_or(first, |(at, _)| first + at)
            }
        };
        start..after(start, self.len)
    }
}
