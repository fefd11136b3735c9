//! The bridge to faer: strided views as its matrices, and one product on one thread.
#![allow(unsafe_code)]

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::traits::ComplexField;
use faer::{Accum, MatMut, MatRef, Par};
use tensor_core::kernel::{RowsMut, cast};
use tensor_core::{Element, TensorView};

/// The matrices in the last two axes of a view, numbered in row-major order of the other axes.
pub(super) struct Matrices<'a, T> {
    view: TensorView<'a, T>,
    pub(super) rows: usize,
    pub(super) columns: usize,
    strides: [isize; 2],
    /// How many leading axes number the matrices.
    batch_rank: usize,
}

impl<'a, T: Element> Matrices<'a, T> {
    /// Panics if `view` is empty or has fewer than two axes.
    pub(super) fn new(view: TensorView<'a, T>) -> Self {
        assert!(!view.is_empty(), "the matrices must have elements");
        let (&[rows, columns], &strides) =
            Option::zip(view.shape().last_chunk(), view.strides().last_chunk())
                .expect("a matrix has two axes");
        Self { rows, columns, strides, batch_rank: view.rank() - 2, view }
    }

    /// All rows as one matrix, if they are slices at even distances.
    pub(super) fn merged(&self) -> Option<Self> {
        let all = self.view.as_rows(self.view.rank() - 1)?;
        let (view, strides) = (self.view.clone(), [all.stride(), 1]);
        Some(Self { view, rows: all.count(), columns: all.width(), strides, batch_rank: 0 })
    }

    /// Panics unless `F` is `T`, and the ranges lie inside a matrix.
    fn block<F: Element>(
        &self,
        mut matrix: usize,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> MatRef<'a, F> {
        assert_eq!(F::DTYPE, T::DTYPE);
        let mut offset = 0;
        for axis in (0..self.batch_rank).rev() {
            let len = self.view.shape()[axis];
            offset += (matrix % len) as isize * self.view.strides()[axis];
            matrix /= len;
        }
        let (first, [down, across]) = (self.view.as_ptr().wrapping_offset(offset), self.strides);
        // SAFETY: each coordinate is inside its axis, so these are elements of the view, which are
        // `F`s and readable during `'a`.
        unsafe { MatRef::from_raw_parts(first.cast(), self.rows, self.columns, down, across) }
            .submatrix(rows.start, columns.start, rows.len(), columns.len())
    }
}

/// A box of the work: part of one product, summed over part of the inner dimension.
pub(super) struct Tile {
    pub(super) matrix: usize,
    pub(super) rows: Range<usize>,
    pub(super) columns: Range<usize>,
    pub(super) depth: Range<usize>,
}

/// Writes `tile` of the product of `a` and `b` to `out`. `T` is `f32` or `f64`.
pub(super) fn multiply<T: Element>(
    a: &Matrices<'_, T>,
    b: &Matrices<'_, T>,
    tile: Tile,
    out: RowsMut<'_, T>,
) {
    if const { size_of::<T>() == size_of::<f64>() } {
        multiply_as::<T, f64>(a, b, tile, out);
    } else {
        multiply_as::<T, f32>(a, b, tile, out);
    }
}

fn multiply_as<T: Element, F: Element + ComplexField>(
    a: &Matrices<'_, T>,
    b: &Matrices<'_, T>,
    Tile { matrix, rows, columns, depth }: Tile,
    out: RowsMut<'_, T>,
) {
    let (a, b) = (a.block::<F>(matrix, rows, depth.clone()), b.block::<F>(matrix, depth, columns));
    let place = out.as_rows();
    let first = place.address(0).cast_mut().cast::<F>();
    // SAFETY: `block` checked that `F` is `T`. These are the elements of `out`, which are distinct
    // and writable, and which this function holds the only access to.
    let out = unsafe {
        MatMut::from_raw_parts_mut(first, place.count(), place.width(), place.stride(), 1)
    };
    matmul(out, Accum::Replace, a, b, cast::<f32, F>(1.0), Par::Seq);
}
