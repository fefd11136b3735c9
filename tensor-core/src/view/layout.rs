//! Where a view's elements lie, and the arithmetic of rearranging them. No memory is touched here.

use smallvec::SmallVec;

use super::selector::{Selector, Steps};
use crate::base::error::{Error, ErrorKind, Result, ensure};
use crate::base::shape::{Shape, check_rank, element_count, resolve_axis, resolve_position};

pub(crate) type Strides = SmallVec<[isize; 4]>;

/// The element at coordinates `c` lies `sum(c[i] * strides[i])` elements from the first.
///
/// Invariant: `shape` passes `count_at_any_rank`, and `strides` is as long. Each method gives a layout
/// that reaches only elements which this one does, and only `broadcast_to` reaches one twice.
///
/// The rank of a borrowed array may be above `MAX_RANK`, so code that needs that limit checks it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    pub(crate) shape: Shape,
    pub(crate) strides: Strides,
}

impl Layout {
    #[inline]
    pub(crate) fn row_major(shape: &[usize]) -> Self {
        let mut strides = Strides::from_elem(1, shape.len());
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis] * shape[axis].max(1) as isize;
        }
        Self { shape: Shape::from_slice(shape), strides }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    #[inline]
    pub(crate) fn is_row_major(&self) -> bool {
        self.as_matrix(0).is_some()
    }

    /// The row count, width and row stride of this layout as a matrix whose rows are the axes before
    /// `axis`, if its rows are slices at even distances.
    #[inline]
    pub(crate) fn as_matrix(&self, axis: usize) -> Option<(usize, usize, isize)> {
        let (outer, inner) = self.shape.split_at(axis);
        let (count, width) = (outer.iter().product(), inner.iter().product());
        if count == 0 || width == 0 {
            return Some((count, width, 0));
        }
        let row_stride = common_stride(outer, &self.strides[..axis], width as isize)?;
        (common_stride(inner, &self.strides[axis..], 1)? == 1).then_some((count, width, row_stride))
    }

    pub(crate) fn offset(&self, coordinates: &[usize]) -> Option<isize> {
        let inside = coordinates.len() == self.shape.len()
            && coordinates.iter().zip(&self.shape).all(|(at, dim)| at < dim);
        let distances = coordinates.iter().zip(&self.strides);
        inside.then(|| distances.map(|(&at, stride)| at as isize * stride).sum())
    }

    /// The selected part, and how far its first element lies from this layout's.
    pub(crate) fn slice(&self, selectors: &[Selector]) -> Result<(Self, isize)> {
        let rank = self.shape.len();
        ensure(selectors.len() <= rank, ErrorKind::Shape, || {
            format!("{} axes were selected from a tensor of rank {rank}", selectors.len())
        })?;
        let (mut sliced, mut offset) = (Self::default(), 0);
        for (axis, (&dim, &stride)) in self.shape.iter().zip(&self.strides).enumerate() {
            let first = match selectors.get(axis).copied().unwrap_or(Selector::from(..)) {
                Selector::At(position) => resolve_position(position, dim).ok_or_else(|| {
                    let message =
                        format!("position {position} is outside axis {axis} of size {dim}");
                    Error::new(ErrorKind::OutOfRange, message)
                })?,
                Selector::Range { start, stop, step } => {
                    let steps = Steps::new(start, stop, step, dim)?;
                    sliced.push(steps.count, if steps.count > 1 { stride * step } else { stride });
                    steps.first
                }
            };
            offset += first as isize * stride;
        }
        let offset = if sliced.len() == 0 { 0 } else { offset };
        Ok((sliced, offset))
    }

    pub(crate) fn transpose(&self, axes: &[isize]) -> Result<Self> {
        let rank = self.shape.len();
        // `seen` has a bit for each axis.
        check_rank(rank)?;
        let (mut transposed, mut seen) = (Self::default(), 0u64);
        for &axis in axes {
            let axis = resolve_axis(axis, rank)?;
            seen |= 1 << axis;
            transposed.push(self.shape[axis], self.strides[axis]);
        }
        ensure(axes.len() == rank && seen.count_ones() as usize == rank, ErrorKind::Shape, || {
            format!("{axes:?} does not name each of the {rank} axes once")
        })?;
        Ok(transposed)
    }

    pub(crate) fn squeeze(&self, axis: isize) -> Result<Self> {
        let axis = resolve_axis(axis, self.shape.len())?;
        ensure(self.shape[axis] == 1, ErrorKind::Shape, || {
            format!("axis {axis} of shape {:?} is not of size 1", self.shape)
        })?;
        let mut squeezed = self.clone();
        squeezed.shape.remove(axis);
        squeezed.strides.remove(axis);
        Ok(squeezed)
    }

    pub(crate) fn unsqueeze(&self, axis: isize) -> Result<Self> {
        check_rank(self.shape.len() + 1)?;
        let axis = resolve_axis(axis, self.shape.len() + 1)?;
        let mut unsqueezed = self.clone();
        unsqueezed.shape.insert(axis, 1);
        unsqueezed.strides.insert(axis, 0);
        Ok(unsqueezed)
    }

    pub(crate) fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        element_count(shape)?;
        let refusal = || {
            let message = format!("shape {:?} does not broadcast to {shape:?}", self.shape);
            Error::new(ErrorKind::Shape, message)
        };
        let added = shape.len().checked_sub(self.shape.len()).ok_or_else(refusal)?;
        let mut strides = Strides::from_elem(0, shape.len());
        for (axis, &dim) in self.shape.iter().enumerate() {
            if dim == shape[added + axis] {
                strides[added + axis] = self.strides[axis];
            } else if dim != 1 {
                return Err(refusal());
            }
        }
        Ok(Self { shape: Shape::from_slice(shape), strides })
    }

    /// The same elements under `shape`, which holds as many.
    pub(crate) fn reshape(&self, shape: &[usize]) -> Result<Self> {
        ensure(self.is_row_major(), ErrorKind::Shape, || {
            "a strided view cannot be reshaped; `to_tensor()` copies it".into()
        })?;
        Ok(Self::row_major(shape))
    }

    fn push(&mut self, dim: usize, stride: isize) {
        self.shape.push(dim);
        self.strides.push(stride);
    }
}

/// The one stride that walks these axes in row-major order, if there is one. Axes that hold a single
/// element have any, and get `single`.
#[inline]
fn common_stride(shape: &[usize], strides: &[isize], single: isize) -> Option<isize> {
    let mut axes = shape.iter().zip(strides).rev().filter(|&(&dim, _)| dim != 1);
    let Some((&dim, &stride)) = axes.next() else { return Some(single) };
    let mut span = stride.wrapping_mul(dim as isize);
    for (&dim, &outer) in axes {
        if outer != span {
            return None;
        }
        span = span.wrapping_mul(dim as isize);
    }
    Some(stride)
}
