//! `ngrams`: each run of neighbouring words as one string.

use std::ops::RangeInclusive;

use tensor_core::kernel::work::SCALAR_STEP;
use tensor_core::kernel::{ensure, operation};
use tensor_core::{Backend, ErrorKind, Parallel, Result};
use tensor_ragged::kernel::{Splits, Strings, fill_pieces, splits_of};
use tensor_ragged::{AsStrings, RaggedStrings};

use super::axes::{all_levels, uniform};
use super::join::JoinStrings;

/// Each `width` neighbours on the last axis, joined by a space. [`NGrams`] has the rules.
///
/// ```
/// use tensor_ops::{ngrams, ragged};
///
/// assert_eq!(ngrams(ragged![["to", "be", "or"], ["not"]], 2)?, ragged![["to be", "be or"], []]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`NGrams::run`].
#[expect(clippy::disallowed_methods)]
pub fn ngrams(words: impl AsStrings, width: usize) -> Result<RaggedStrings> {
    NGrams::new(width..=width).run(&Parallel::new(), words)
}

/// [`ngrams`] with options.
///
/// Each list on the last axis gives all its runs of the least width, then those of the next, as in
/// TensorFlow. Nothing is padded, so a short list gives none. All axes but the first come out ragged,
/// and a plain list of words gives one row.
///
/// ```
/// use tensor_ops::{NGrams, Sequential, ragged};
///
/// let grams = NGrams::new(1..=2).separator("_").run(&Sequential, ragged![["to", "be"]])?;
/// assert_eq!(grams, ragged![["to", "be", "to_be"]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct NGrams {
    widths: RangeInclusive<usize>,
    join: JoinStrings,
}

impl NGrams {
    /// Gives the runs of each of `widths` words, joined by a space.
    pub fn new(widths: RangeInclusive<usize>) -> Self {
        Self { widths, join: JoinStrings::with(" ") }
    }

    /// What goes between the words of a run.
    pub fn separator(self, separator: impl Into<String>) -> Self {
        Self { join: JoinStrings::with(separator), ..self }
    }

    /// The n-grams of each list.
    ///
    /// # Errors
    ///
    /// If a width is 0, `words` is a scalar, or the result cannot be allocated.
    pub fn run(&self, backend: &dyn Backend, words: impl AsStrings) -> Result<RaggedStrings> {
        operation("ngrams", || self.grams(backend, &words.as_strings()?))
    }

    fn grams(&self, backend: &dyn Backend, words: &Strings<'_>) -> Result<RaggedStrings> {
        let (&least, &most) = (self.widths.start(), self.widths.end());
        ensure(least > 0, ErrorKind::InvalidArgument, || "a width is 0, below 1".into())?;
        ensure(words.flat.rank() > 0, ErrorKind::Shape, || "a scalar has no axis of words".into())?;
        let mut levels = all_levels(words)?;
        let lists = levels.pop().map_or_else(|| uniform(1, words.flat.len()), Ok)?;
        let lists = Splits::trusted(lists.as_slice());

        // For each width that fits `list`: the width, and where its runs start.
        let starts = |list| {
            let words = lists.row(list);
            (least..=most.min(words.len()))
                .map(move |width| (width, words.start..words.end - width + 1))
        };
        let count = |list| {
            let counts = starts(list).map(|(_, starts)| starts.len());
            counts.fold(0, usize::saturating_add).min(isize::MAX as usize)
        };
        let level = splits_of(backend, lists.nrows(), &count)?;
        let splits = Splits::trusted(level.as_slice());
        let runs = fill_pieces(backend, splits, 2, [SCALAR_STEP; 2], &|piece, runs| {
            for (list, part, runs) in piece.rows(runs, 2) {
                let all = starts(list).flat_map(|(width, at)| at.map(move |at| [at, at + width]));
                runs.as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(all.skip(part.start))
                    .for_each(|(a, b)| *a = b);
            }
            Ok(())
        })?;
        let (run, total) = (|n| runs[2 * n]..runs[2 * n + 1], splits.items().saturating_mul(least));
        let grams = self.join.join(backend, &words.flat, &[splits.items()], total, run)?;
        levels.push(level);
        RaggedStrings::from_trusted(grams, levels)
    }
}
