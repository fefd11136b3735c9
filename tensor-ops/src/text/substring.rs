//! `substring`: a part of each string.

use std::ops::Range;

use tensor_core::kernel::operation;
use tensor_core::{Backend, Parallel, Result};
use tensor_ragged::kernel::Strings;
use tensor_ragged::{AsStrings, StringTensor};

use super::compose::{Pen, compose, text_cost};
use super::fault::fault;
use super::lengths::TextUnit;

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
        let write = |n, pen: &mut Pen<'_>| {
            let string = flat.string(n);
            pen.put(&string.as_bytes()[self.span(string)]);
        };
        // A cut character leaves a part that is not UTF-8, which is refused. Only then is it sought.
        compose(backend, flat.shape(), text_cost(flat), write).map_err(|error| {
            let cut = flat.iter().enumerate().find_map(|(n, string)| {
                let span = Some(self.span(string)).filter(|span| !span.is_empty())?;
                let complaint = format_args!("has no whole characters at bytes {span:?}");
                string
                    .get(span.clone())
                    .is_none()
                    .then(|| fault(strings, n, &complaint.to_string()))
            });
            cut.unwrap_or(error)
        })
    }

    /// The bytes to take of `string`.
    fn span(&self, string: &str) -> Range<usize> {
        let (steps, end) = (self.start.unsigned_abs(), string.len());
        if self.unit == TextUnit::Bytes || string.is_ascii() {
            let start = if self.start < 0 { end.saturating_sub(steps) } else { steps.min(end) };
            return start..start.saturating_add(self.len).min(end);
        }
        let after = |from: usize, chars| {
            string[from..].char_indices().nth(chars).map_or(end, |(at, _)| from + at)
        };
        let start = match self.start {
            0.. => after(0, steps),
            _ => string.char_indices().nth_back(steps - 1).map_or(0, |(at, _)| at),
        };
        start..after(start, self.len)
    }
}
