//! The values that a scatter sends.

use std::ops::Range;

use tensor_core::kernel::{Packed, Rows, ensure, join_shapes};
use tensor_core::{Backend, Element, ErrorKind, Result, TensorView};

/// A matrix of values, or one value that stands for all of them.
#[derive(Clone, Copy)]
pub(super) enum Source<'a, T> {
    Scalar(T),
    Rows(Rows<'a, T>),
}

impl<T> Source<'_, T> {
    pub(super) fn columns(self, columns: Range<usize>) -> Self {
        match self {
            Self::Rows(rows) => Self::Rows(rows.columns(columns)),
            scalar => scalar,
        }
    }

    pub(super) fn rows(self, range: Range<usize>) -> Self {
        match self {
            Self::Rows(rows) => Self::Rows(rows.range(range)),
            scalar => scalar,
        }
    }

    /// The values as one column, if there are no gaps between the rows.
    pub(super) fn flattened(self) -> Option<Self> {
        match self {
            Self::Rows(rows) => rows.as_slice().map(|all| Self::Rows(Rows::new(all, all.len(), 1))),
            scalar => Some(scalar),
        }
    }
}

/// What keeps a [`Source`] alive: the caller's memory, or a copy if that is strided.
pub(super) enum PackedSource<'a, T> {
    Scalar(T),
    Rows(Packed<'a, T>),
}

impl<'a, T: Element> PackedSource<'a, T> {
    /// `src` as a matrix whose rows are the axes before `axis`, unless it is a scalar.
    pub(super) fn new(backend: &dyn Backend, src: &TensorView<'a, T>, axis: usize) -> Result<Self> {
        let repeated = src.strides().iter().all(|&stride| stride == 0);
        match repeated.then(|| src.iter().next()).flatten() {
            Some(&value) => Ok(Self::Scalar(value)),
            None => src.packed(backend, axis).map(Self::Rows),
        }
    }

    /// For a scalar, or a source that has a row of shape `row` for each item of a `list`.
    pub(super) fn of_rows(
        backend: &dyn Backend,
        src: &TensorView<'a, T>,
        list: &[usize],
        row: &[usize],
    ) -> Result<Self> {
        let fits = src.rank() == 0 || src.shape().split_at_checked(list.len()) == Some((list, row));
        ensure(fits, ErrorKind::Shape, || {
            let (given, due) = (src.shape(), join_shapes(&[list, row]));
            format!(
                "the source has shape {given:?}, but the index and destination call for {due:?}"
            )
        })?;
        Self::new(backend, src, list.len())
    }

    pub(super) fn get(&self) -> Source<'_, T> {
        match self {
            Self::Scalar(value) => Source::Scalar(*value),
            Self::Rows(packed) => Source::Rows(packed.rows()),
        }
    }
}
