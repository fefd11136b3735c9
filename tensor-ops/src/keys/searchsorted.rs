//! `searchsorted`: where values fall among sorted ones.

use std::hint::select_unpredictable;
use std::ops::Range;

use tensor_core::kernel::operation;
use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::{
    AsViewMut, Backend, Error, ErrorKind, Number, Parallel, Result, Tensor, TensorViewMut,
    vectorize,
};
use tensor_ragged::kernel::{Splits, check_same_rows};

use crate::batch::{AsBatch, Batch};

/// This many searches take each step together, so that none waits for its own last load.
const LANES: usize = 16;
/// Up to this many bytes of entries are quicker to count, a vector of values at a time, than to search.
const COUNTED: usize = 128;

/// For each of `values`, how many entries of `sorted` are below it. [`SearchSorted`] has the rules.
///
/// ```
/// assert_eq!(tensor_ops::searchsorted([10, 20, 30], [5, 20, 99])?, [0, 1, 3]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`SearchSorted::run`].
#[doc(alias = "lower_bound")]
#[expect(clippy::disallowed_methods)]
pub fn searchsorted<T: Number, B: AsBatch<Element = T>>(
    sorted: impl AsBatch<Element = T>,
    values: B,
) -> Result<B::Like<i64>> {
    SearchSorted::new().run(&Parallel::new(), sorted, values)
}

/// [`searchsorted`] with options.
///
/// `sorted` is one list, or has a list for each list on the last axis of `values`, dense or ragged.
/// Its order is that of [`sort`](crate::sort), with NaN highest and the zeros equal, and is not
/// checked.
///
/// ```
/// use tensor_ops::{SearchSorted, Sequential, ragged};
///
/// let (sorted, values) = (ragged![[1, 2, 2], [7]], ragged![[2], [0, 7]]);
/// assert_eq!(SearchSorted::new().right(true).run(&Sequential, sorted, values)?, ragged![[3], [0, 1]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SearchSorted {
    right: bool,
}

impl SearchSorted {
    /// Counts the entries below each value.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the entries that equal a value count too.
    pub fn right(self, right: bool) -> Self {
        Self { right }
    }

    /// The counts, in the structure of `values`.
    ///
    /// # Errors
    ///
    /// If `sorted` is neither one list nor has the leading axes of `values`, or the result cannot
    /// be allocated.
    pub fn run<T: Number, B: AsBatch<Element = T>>(
        &self,
        backend: &dyn Backend,
        sorted: impl AsBatch<Element = T>,
        values: B,
    ) -> Result<B::Like<i64>> {
        operation("searchsorted", || {
            let flat = values.as_batch().flat;
            let write = |out: TensorViewMut<'_, _>| self.run_into(backend, sorted, &values, out);
            values.like(Tensor::build_view(flat.shape(), write)?)
        })
    }

    /// Writes the counts to `out`, which has the shape of the flat values or is a slice of their
    /// number.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has another shape.
    pub fn run_into<T: Number>(
        &self,
        backend: &dyn Backend,
        sorted: impl AsBatch<Element = T>,
        values: impl AsBatch<Element = T>,
        mut out: impl AsViewMut<i64>,
    ) -> Result<()> {
        operation("searchsorted", || {
            let (sorted, values) = (sorted.as_batch(), values.as_batch());
            let mut out = out.as_view_mut()?.into_output(values.flat.shape())?;
            out.with_slice(backend, |out| self.write(backend, &sorted, &values, out))
        })
    }

    fn write<T: Number>(
        &self,
        backend: &dyn Backend,
        sorted: &Batch<'_, T>,
        values: &Batch<'_, T>,
        out: &mut [i64],
    ) -> Result<()> {
        let [lists, rows] = pair_lists(
            (&sorted.levels, sorted.flat.shape()),
            (&values.levels, values.flat.shape()),
        )?;
        let (sorted, values) = (sorted.flat.contiguous(backend)?, values.flat.contiguous(backend)?);
        if out.is_empty() {
            return Ok(());
        }
        let steps = (sorted.len() / (rows.list_of(out.len() - 1) + 1) + 1).ilog2() as usize;
        let parts = Parts::even(backend, out.len(), (2 + steps) * SCALAR_STEP / 2);
        work::run(backend, &parts, out, |own, out| {
            for list in rows.list_of(own.start)..=rows.list_of(own.end - 1) {
                let row = rows.span(list);
                let row = row.start.max(own.start)..row.end.min(own.end);
                let out = &mut out[row.start - own.start..row.end - own.start];
                self.search(&sorted[lists.span(list)], &values[row], out);
            }
        });
        Ok(())
    }

    fn search<T: Number>(&self, sorted: &[T], values: &[T], out: &mut [i64]) {
        let is_number = |x: &T| x.partial_cmp(x).is_some();
        match self.right {
            true => count_leading(sorted, values, out, |entry, value| entry <= value),
            false => count_leading(sorted, values, out, |entry, value| entry < value),
        }
        // A NaN entry compares as the highest already, but a NaN value as the lowest.
        if !values.iter().fold(true, |all, value| all & is_number(value)) {
            let count = if self.right { sorted.len() } else { sorted.partition_point(is_number) };
            let nans = out.iter_mut().zip(values).filter(|(_, value)| !is_number(value));
            nans.for_each(|(out, _)| *out = count as i64);
        }
    }
}

/// For each value, the number of entries that come `before` it, which are the first ones.
fn count_leading<T: Number>(
    sorted: &[T],
    values: &[T],
    out: &mut [i64],
    before: impl Fn(T, T) -> bool,
) {
    let ((blocks, rest), (outs, rest_out)) = (values.as_chunks(), out.as_chunks_mut::<LANES>());
    for (out, &value) in rest_out.iter_mut().zip(rest) {
        *out = sorted.partition_point(|&entry| before(entry, value)) as i64;
    }
    let blocks = outs.iter_mut().zip::<&[[T; LANES]]>(blocks);
    if size_of_val(sorted) <= COUNTED {
        return vectorize!(for (out, values) in blocks {
            let mut counts = [0i32; LANES];
            for &entry in sorted {
                (0..LANES).for_each(|lane| counts[lane] += i32::from(before(entry, values[lane])));
            }
            *out = counts.map(i64::from);
        });
    }
    for (out, values) in blocks {
        let (mut starts, mut len) = ([0; LANES], sorted.len());
        while len > 1 {
            let half = len / 2;
            for (start, &value) in starts.iter_mut().zip(values) {
                let middle = *start + half;
                *start = select_unpredictable(before(sorted[middle], value), middle, *start);
            }
            len -= half;
        }
        for ((out, start), &value) in out.iter_mut().zip(starts).zip(values) {
            *out = start as i64 + i64::from(before(sorted[start], value));
        }
    }
}

/// How flat elements fall into lists.
#[derive(Clone, Copy)]
enum Lists<'a> {
    Uniform(usize),
    Ragged(Splits<'a>),
}

impl Lists<'_> {
    fn span(self, list: usize) -> Range<usize> {
        match self {
            Self::Uniform(len) => list * len..(list + 1) * len,
            Self::Ragged(splits) => splits.row(list),
        }
    }

    fn list_of(self, element: usize) -> usize {
        match self {
            Self::Uniform(len) => element / len,
            Self::Ragged(splits) => splits.row_of(element),
        }
    }
}

/// The ragged dimensions of a batch, and the shape of its flat values.
type Structure<'a> = (&'a [Splits<'a>], &'a [usize]);

/// The lists of the sorted entries, and those of the values that are searched in each.
fn pair_lists<'a>(sorted: Structure<'a>, values: Structure<'a>) -> Result<[Lists<'a>; 2]> {
    let depth = sorted.0.len();
    let same_rows = |count| match depth {
        0 => Ok(()),
        _ => check_same_rows(values.0, sorted.0, count, "the sorted tensor"),
    };
    match (sorted, values) {
        (([], &[len]), (_, shape)) => Ok([len, shape.iter().product()].map(Lists::Uniform)),
        _ if depth != values.0.len() => Err(Error::new(
            ErrorKind::Shape,
            format!("the sorted tensor has {depth} ragged dimensions, not {}", values.0.len()),
        )),
        (([.., lists], [_]), ([.., rows], [_])) => {
            same_rows(depth - 1).map(|()| [*lists, *rows].map(Lists::Ragged))
        }
        ((_, [lead @ .., len]), (_, [other @ .., count])) if lead == other => {
            same_rows(depth).map(|()| [*len, *count].map(Lists::Uniform))
        }
        ((_, sorted), (_, values)) => Err(Error::new(
            ErrorKind::Shape,
            format!("sorted entries of shape {sorted:?} lack the leading axes of {values:?}"),
        )),
    }
}
