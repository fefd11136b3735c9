//! `join_strings`: each list on the last axis as one string.

use std::ops::Range;

use tensor_core::kernel::operation;
use tensor_core::{Backend, Error, ErrorKind, Parallel, Result};
use tensor_ragged::kernel::{Splits, Strings};
use tensor_ragged::{AsStrings, DenseOrRaggedStrings, StringTensor};

use super::compose::{OVERCOPY, Pen, compose, text_cost};

/// Joins the strings along the last axis, with `separator` between them. [`JoinStrings`] has the
/// rules.
///
/// ```
/// use tensor_ops::{join_strings, ragged};
///
/// assert_eq!(join_strings(ragged![["to", "be"], []], " ")?, ["to be", ""]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`JoinStrings::run`].
#[doc(alias = "reduce_join")]
#[expect(clippy::disallowed_methods)]
pub fn join_strings(strings: impl AsStrings, separator: &str) -> Result<DenseOrRaggedStrings> {
    JoinStrings::with(separator).run(&Parallel::new(), strings)
}

/// [`join_strings`] on a backend of your choice.
///
/// The separator goes between all neighbours, empty ones too, so this undoes
/// [`SplitStrings::on`](crate::SplitStrings::on). An empty list gives `""`.
///
/// ```
/// use tensor_ops::{JoinStrings, Sequential};
///
/// assert_eq!(JoinStrings::with("/").run(&Sequential, ["", "usr", "bin"])?, "/usr/bin");
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct JoinStrings {
    separator: String,
}

impl JoinStrings {
    /// Puts `separator` between neighbours.
    pub fn with(separator: impl Into<String>) -> Self {
        Self { separator: separator.into() }
    }

    /// The joined strings, without the last axis.
    ///
    /// # Errors
    ///
    /// If `strings` is a scalar, or the result cannot be allocated.
    pub fn run(
        &self,
        backend: &dyn Backend,
        strings: impl AsStrings,
    ) -> Result<DenseOrRaggedStrings> {
        operation("join_strings", || self.join_lists(backend, &strings.as_strings()?))
    }

    fn join_lists(
        &self,
        backend: &dyn Backend,
        Strings { flat, levels }: &Strings<'_>,
    ) -> Result<DenseOrRaggedStrings> {
        let (joined, levels) = match (*levels, flat.shape()) {
            ([outer @ .., last], [_]) => {
                let lists = Splits::trusted(last.as_slice());
                (self.join(backend, flat, &[lists.nrows()], flat.len(), |n| lists.row(n))?, outer)
            }
            (levels, [shape @ .., len]) => {
                (self.join(backend, flat, shape, flat.len(), |n| n * len..(n + 1) * len)?, levels)
            }
            (_, []) => return Err(Error::new(ErrorKind::Shape, "a scalar has no axis to join")),
        };
        DenseOrRaggedStrings::from_trusted(joined, levels.to_vec())
    }

    /// The tensor of `shape` whose string `n` joins the `run(n)` of `strings`. All runs together
    /// hold about `total` strings.
    pub(super) fn join(
        &self,
        backend: &dyn Backend,
        strings: &StringTensor,
        shape: &[usize],
        total: usize,
        run: impl Fn(usize) -> Range<usize> + Sync,
    ) -> Result<StringTensor> {
        let (text, spans) = (strings.text().as_bytes(), strings.splits());
        let mean_run = total / shape.iter().product::<usize>().max(1);
        let len = |n| {
            let run = run(n);
            let separators = run.len().saturating_sub(1).saturating_mul(self.separator.len());
            spans.span(run).len().saturating_add(separators)
        };
        let separator = [self.separator.as_bytes(), &[0; OVERCOPY]].concat();
        let write = |n, pen: &mut Pen<'_>| {
            let mut gap = 0;
            for ends in spans.range(run(n)).as_slice().windows(2) {
                pen.put_from(&separator, 0..gap);
                pen.put_from(text, ends[0] as usize..ends[1] as usize);
                gap = self.separator.len();
            }
        };
        compose(backend, shape, text_cost(strings).saturating_mul(mean_run + 1), len, write)
    }
}
