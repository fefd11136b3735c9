//! Giving kernels the slices and matrices they want, whatever a view's layout.

use std::ops::Deref;

use super::borrowed::{TensorView, TensorViewMut};
use super::strided_copy::copy_view;
use crate::base::error::{ErrorKind, Result, ensure};
use crate::element::{Element, Index};
use crate::exec::backend::Backend;
use crate::index::indices::Indices;
use crate::memory::buffer::Buffer;
use crate::memory::copy::cast_slice;
use crate::memory::rows::{Rows, RowsMut};

/// A view's elements in row-major order: its own memory, or a copy if it is strided.
#[doc(hidden)]
pub enum Contiguous<'a, T> {
    Borrowed(&'a [T]),
    Copied(Buffer<T>),
}

impl<T: Element> Deref for Contiguous<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Borrowed(values) => values,
            Self::Copied(buffer) => buffer,
        }
    }
}

/// A view as a matrix: its own memory, or a copy if its rows are not slices.
#[doc(hidden)]
pub enum Packed<'a, T> {
    Borrowed(Rows<'a, T>),
    Copied { buffer: Buffer<T>, count: usize, width: usize },
}

#[doc(hidden)]
impl<T: Element> Packed<'_, T> {
    #[inline]
    pub fn rows(&self) -> Rows<'_, T> {
        match self {
            Self::Borrowed(rows) => *rows,
            Self::Copied { buffer, count, width } => Rows::new(buffer, *count, *width),
        }
    }
}

/// Shared with the sibling crates. Not part of the API.
#[doc(hidden)]
impl<'a, T: Element> TensorView<'a, T> {
    #[inline]
    pub fn contiguous(&self, backend: &dyn Backend) -> Result<Contiguous<'a, T>> {
        match self.as_slice() {
            Some(values) => Ok(Contiguous::Borrowed(values)),
            None => self.pack(backend).map(Contiguous::Copied),
        }
    }

    /// The view as a matrix whose rows are the axes before `axis`.
    #[inline]
    pub fn packed(&self, backend: &dyn Backend, axis: usize) -> Result<Packed<'a, T>> {
        if let Some(rows) = self.as_rows(axis) {
            return Ok(Packed::Borrowed(rows));
        }
        let (count, width) = matrix_shape(self.shape(), axis);
        Ok(Packed::Copied { buffer: self.pack(backend)?, count, width })
    }

    fn pack(&self, backend: &dyn Backend) -> Result<Buffer<T>> {
        let mut buffer = Buffer::scratch(self.len())?;
        copy_view(backend, self, &mut TensorViewMut::row_major(&mut buffer, self.shape()));
        Ok(buffer)
    }
}

/// Shared with the sibling crates. Not part of the API.
#[doc(hidden)]
impl<T: Element> TensorViewMut<'_, T> {
    /// The view as the output of a `run_into` whose result has `shape`. A plain slice of the right
    /// length will do.
    #[inline]
    pub fn into_output(self, shape: &[usize]) -> Result<Self> {
        if self.shape() == shape {
            return Ok(self);
        }
        let count = crate::base::shape::element_count(shape)?;
        let flat = self.shape() == [count] && self.view().as_slice().is_some();
        ensure(flat, ErrorKind::Shape, || {
            format!("the output has shape {:?}, but the result has {shape:?}", self.shape())
        })?;
        self.into_reshaped(shape)
    }

    /// Lets `kernel` update the view as a matrix whose rows are the axes before `axis`. If its rows
    /// are not slices, the kernel works on a copy, which is written back if it succeeds.
    #[inline]
    pub fn with_rows<R>(
        &mut self,
        backend: &dyn Backend,
        axis: usize,
        kernel: impl FnOnce(RowsMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let (count, width) = matrix_shape(self.shape(), axis);
        let mut copy = None;
        let rows = match self.view().as_rows(axis) {
            Some(_) => self.as_rows_mut(axis).expect("the view is a matrix"),
            None => RowsMut::new(copy.insert(self.view().pack(backend)?), count, width),
        };
        let result = kernel(rows)?;
        if let Some(copy) = copy {
            copy_view(backend, &TensorView::row_major(&copy, self.shape()), self);
        }
        Ok(result)
    }

    /// [`with_rows`](Self::with_rows) for a kernel that wants one slice.
    #[inline]
    pub fn with_slice<R>(
        &mut self,
        backend: &dyn Backend,
        kernel: impl FnOnce(&mut [T]) -> Result<R>,
    ) -> Result<R> {
        self.with_rows(backend, 0, |mut all| kernel(all.row(0)))
    }
}

#[inline]
fn matrix_shape(shape: &[usize], axis: usize) -> (usize, usize) {
    (shape[..axis].iter().product(), shape[axis..].iter().product())
}

/// The indices of a view in row-major order, copied only if the view is strided or of `u16`.
#[doc(hidden)]
pub enum PackedIndices<'a, I> {
    Given(Contiguous<'a, I>),
    Widened(Buffer<u32>),
}

impl<'a, I: Index> PackedIndices<'a, I> {
    #[inline]
    pub fn new(backend: &dyn Backend, view: &TensorView<'a, I>) -> Result<Self> {
        let given = view.contiguous(backend)?;
        if const { size_of::<I>() >= size_of::<u32>() } {
            return Ok(Self::Given(given));
        }
        let mut widened = Buffer::scratch(given.len())?;
        cast_slice(backend, &given, &mut widened);
        Ok(Self::Widened(widened))
    }

    #[inline]
    pub fn indices(&self) -> Indices<'_> {
        match self {
            Self::Given(given) => Indices::in_place(given).expect("`u16` was widened"),
            Self::Widened(widened) => Indices::from(&**widened),
        }
    }
}
