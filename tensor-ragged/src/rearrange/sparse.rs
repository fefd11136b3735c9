//! To and from the coordinates of each element.

use tensor_core::kernel::{Buffer, Indices, PackedIndices, check_rank, ensure, operation};
use tensor_core::{Element, ErrorKind, Index, Parallel, Result, Tensor, TryAsView};

use crate::tensor::owned::{RaggedTensor, on_tensor_and_view};
use crate::tensor::view::{AsRagged, RaggedView};

/// A tensor as a list of its elements and their coordinates: TensorFlow's `SparseTensor`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SparseCoordinates<T: Element> {
    /// Of shape `[elements, rank]`, in row-major order.
    pub indices: Tensor<i64>,
    /// Of shape `[elements]`.
    pub values: Tensor<T>,
    /// The bounding shape.
    pub dense_shape: Vec<usize>,
}

on_tensor_and_view!(
    /// Each element with its coordinates. Values that a tensor owns are shared.
    ///
    /// ```
    /// use tensor_ragged::ragged;
    ///
    /// let sparse = ragged![[7, 8], [], [9]].to_sparse()?;
    /// assert_eq!(sparse.indices, [[0, 0], [0, 1], [2, 0]]);
    /// assert_eq!(sparse.dense_shape, [3, 2]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the coordinates cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn to_sparse(&self) -> Result<SparseCoordinates<T>> {
        operation("to_sparse", || {
            let (view, count) = (self.as_ragged(), self.as_slice().len());
            let indices = Tensor::build(&[count, view.rank()], |mut out| {
                if count > 0 {
                    write_coordinates(&view, 0..view.nrows(), &mut Vec::new(), &mut out);
                }
                Ok(())
            })?;
            let values = view
                .owned_items(&Parallel::new(), 0..view.flat_rows().count())?
                .reshape([count])?;
            Ok(SparseCoordinates { indices, values, dense_shape: view.bounding_shape() })
        })
    }
);

/// Writes those of the elements under `positions`, which lie at `prefix`, and advances `out`.
fn write_coordinates<T: Element>(
    view: &RaggedView<'_, T>,
    positions: std::ops::Range<usize>,
    prefix: &mut Vec<i64>,
    out: &mut &mut [i64],
) {
    let (axis, rank) = (prefix.len(), view.rank());
    for (n, position) in positions.enumerate() {
        prefix.push(n as i64);
        if axis + 1 == rank {
            out.split_off_mut(..rank)
                .expect("there is room for each element")
                .copy_from_slice(prefix);
        } else {
            write_coordinates(view, view.children(axis, position), prefix, out);
        }
        prefix.pop();
    }
}

impl<T: Element> RaggedTensor<T> {
    /// Puts `values[i]` at `indices[i]`, among `nrows` rows, without copying the values. Every axis
    /// after the first is ragged, and ends at its last coordinate.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// let rt = RaggedTensor::from_sparse([[0, 0], [0, 1], [2, 0]], vec![7, 8, 9], 3)?;
    /// assert_eq!(rt, ragged![[7, 8], [], [9]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless `indices` has a row of at least 2 coordinates for each value, in row-major order, within
    /// `nrows`, and with no gap on the last axis.
    #[expect(clippy::disallowed_methods)]
    pub fn from_sparse<I: Index>(
        indices: impl TryAsView<I>,
        values: impl Into<Tensor<T>>,
        nrows: usize,
    ) -> Result<Self> {
        operation("from_sparse", || {
            let (indices, values) = (indices.try_as_view()?, values.into());
            let shape = indices.shape();
            let fits = matches!(*shape, [count, (2..)] if values.shape().first() == Some(&count));
            ensure(fits, ErrorKind::Shape, || {
                format!(
                    "indices of shape {shape:?} do not place values of shape {:?}",
                    values.shape()
                )
            })?;
            check_rank(shape[1])?;
            let packed = PackedIndices::new(&Parallel::new(), &indices)?;
            Self::from_trusted(values, levels_of(packed.indices(), shape[1], nrows)?)
        })
    }
}

fn levels_of(indices: Indices<'_>, rank: usize, nrows: usize) -> Result<Vec<Tensor<i64>>> {
    let count = indices.len() / rank;
    let of = |element: usize| (element * rank..(element + 1) * rank).map(move |at| indices.get(at));
    for element in 0..count {
        let describe = |fault: &str| {
            let at = Vec::from_iter((0..rank).map(|axis| indices.value(element * rank + axis)));
            format!("element {element} at {at:?} {fault}")
        };
        let inside =
            indices.get(element * rank) < nrows && of(element).all(|at| at < isize::MAX as usize);
        ensure(inside, ErrorKind::OutOfRange, || {
            describe(&format!("is outside the {nrows} rows"))
        })?;
        let line = |element| of(element).take(rank - 1);
        let follows = match indices.get((element + 1) * rank - 1) {
            0 => element == 0 || line(element - 1).lt(line(element)),
            last => element > 0 && of(element - 1).eq(line(element).chain([last - 1])),
        };
        ensure(follows, ErrorKind::Splits, || {
            describe("is out of order, or leaves a gap in its row")
        })?;
    }
    // Each element's position on the axis above, counted across the tensor.
    let mut parents = Tensor::from_fn([count], |element| indices.get(element * rank))?;
    let (mut rows, mut levels) = (nrows, Vec::new());
    for axis in 1..rank {
        let (parents, at) =
            (parents.as_mut_slice()?, |element: usize| indices.get(element * rank + axis));
        let mut splits = Buffer::<i64>::zeroed(rows.saturating_add(1))?;
        (0..count).for_each(|element| splits[parents[element] + 1] = at(element) as i64 + 1);
        (0..rows).for_each(|row| splits[row + 1] = splits[row + 1].saturating_add(splits[row]));
        for (element, parent) in parents.iter_mut().enumerate() {
            *parent = splits[*parent] as usize + at(element);
        }
        let items = splits[rows] as usize;
        levels.push(Tensor::from_buffer(splits, &[rows + 1])?);
        rows = items;
    }
    Ok(levels)
}
