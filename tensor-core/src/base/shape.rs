//! Checks and arithmetic on shapes, axes and positions.

use std::ops::{Bound, Range, RangeBounds};

use smallvec::SmallVec;

use super::error::{Error, ErrorKind, Result, ensure};

/// The most dimensions that a tensor can have.
///
/// Only a read-only view from [`AsView::as_view`](crate::AsView::as_view) can have more.
pub const MAX_RANK: usize = 32;

/// Dimensions, held without an allocation at the usual ranks.
pub type Shape = SmallVec<[usize; 4]>;

/// An integer that gives a position or a dimension: `i32`, `u32`, `i64`, `u64`, `isize` or `usize`.
/// Sealed.
pub trait Position: Copy + sealed::ToIsize {}

mod sealed {
    pub trait ToIsize {
        /// The value, saturated: no dimension is larger than `isize::MAX`.
        fn saturate(self) -> isize;
    }
}

macro_rules! positions {
    ($($type:ty),*) => {$(
        impl Position for $type {}

        impl sealed::ToIsize for $type {
            #[inline]
            fn saturate(self) -> isize {
                (self as i128).clamp(isize::MIN as i128, isize::MAX as i128) as isize
            }
        }
    )*};
}

positions!(i32, u32, i64, u64, isize, usize);

/// The number of elements in `shape`, once its rank and size are known to be within the limits.
#[inline]
pub fn element_count(shape: &[usize]) -> Result<usize> {
    check_rank(shape.len())?;
    count_at_any_rank(shape)
}

/// [`element_count`] without the limit on the rank.
///
/// The dimensions that are not zero must multiply to an `isize`, so that no stride, and no product
/// of some of the dimensions, can overflow later.
#[inline]
pub(crate) fn count_at_any_rank(shape: &[usize]) -> Result<usize> {
    let span = shape.iter().try_fold(1usize, |span, &dim| span.checked_mul(dim.max(1)));
    match span.filter(|&span| isize::try_from(span).is_ok()) {
        Some(_) if shape.contains(&0) => Ok(0),
        Some(count) => Ok(count),
        None => Err(Error::new(ErrorKind::OutOfMemory, format!("shape {shape:?} is too large"))),
    }
}

/// Fails if `rank` is above [`MAX_RANK`].
#[inline]
pub fn check_rank(rank: usize) -> Result<()> {
    ensure(rank <= MAX_RANK, ErrorKind::Shape, || {
        format!("rank {rank} is above the limit of {MAX_RANK}")
    })
}

/// Fails unless `shape` holds exactly `given` elements.
#[inline]
pub fn check_count(shape: &[usize], given: usize) -> Result<()> {
    let count = element_count(shape)?;
    ensure(count == given, ErrorKind::Shape, || {
        format!("shape {shape:?} holds {count} elements, but {given} were given")
    })
}

/// `position` counted from the start of `len` items, where a negative one counts from the end.
#[inline]
pub fn resolve_position(position: isize, len: usize) -> Option<usize> {
    let resolved = if position < 0 { len.checked_add_signed(position)? } else { position as usize };
    (resolved < len).then_some(resolved)
}

/// The axis that `axis` names, where a negative one counts from the end.
#[inline]
pub fn resolve_axis(axis: isize, rank: usize) -> Result<usize> {
    resolve_position(axis, rank).ok_or_else(|| {
        Error::new(ErrorKind::Shape, format!("axis {axis} does not exist at rank {rank}"))
    })
}

/// The rows that `range` names, which must lie within `0..rows`. A range that runs the wrong way is
/// empty.
pub fn resolve_rows(range: impl RangeBounds<usize>, rows: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => rows,
    };
    ensure(start.max(end) <= rows, ErrorKind::OutOfRange, || {
        format!("rows {start}..{end} are outside the tensor's {rows} rows")
    })?;
    Ok(start..end.max(start))
}

/// The shape that `dims` asks for `count` elements to take. One dimension may be -1, for "the rest".
pub fn resolve_shape<P: Position>(dims: &[P], count: usize) -> Result<Shape> {
    let dims: SmallVec<[isize; 4]> = dims.iter().map(|dim| dim.saturate()).collect();
    let mut open = (0..dims.len()).filter(|&axis| dims[axis] < 0);
    let inferred = open.next();
    let valid = open.next().is_none() && inferred.is_none_or(|axis| dims[axis] == -1);
    ensure(valid, ErrorKind::Shape, || {
        format!("shape {dims:?} may have one -1 and no other negative dimension")
    })?;
    let mut shape: Shape = dims.iter().map(|dim| dim.unsigned_abs()).collect();
    if let Some(axis) = inferred {
        let known = element_count(&shape)?;
        ensure(known > 0 && count.is_multiple_of(known), ErrorKind::Shape, || {
            format!("{count} elements do not determine the -1 in shape {dims:?}")
        })?;
        shape[axis] = count / known;
    }
    check_count(&shape, count)?;
    Ok(shape)
}

/// The shape that `a` and `b` broadcast to, by NumPy's rule.
pub fn broadcast_shapes(a: &[usize], b: &[usize]) -> Result<Shape> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::from_slice(long);
    for (dim, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        ensure(*dim == other || *dim == 1 || other == 1, ErrorKind::Shape, || {
            format!("shapes {a:?} and {b:?} do not broadcast")
        })?;
        *dim = if *dim == 1 { other } else { *dim };
    }
    Ok(shape)
}

/// The dimensions of `parts`, one after another.
#[inline]
pub fn join_shapes(parts: &[&[usize]]) -> Shape {
    parts.iter().flat_map(|part| part.iter().copied()).collect()
}

/// The coordinates of the element at row-major `offset` in `shape`.
pub fn unravel(mut offset: usize, shape: &[usize]) -> Shape {
    let mut coordinates = Shape::from_slice(shape);
    for coordinate in coordinates.iter_mut().rev() {
        let dim = (*coordinate).max(1);
        (*coordinate, offset) = (offset % dim, offset / dim);
    }
    coordinates
}

/// A shape seen from one axis, so that one loop serves every rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AroundAxis {
    /// The product of the dimensions before the axis.
    pub outer: usize,
    /// The axis's own dimension.
    pub len: usize,
    /// The product of the dimensions after the axis.
    pub inner: usize,
}

impl AroundAxis {
    /// `shape` seen from `axis`, which must exist.
    #[inline]
    pub fn new(shape: &[usize], axis: usize) -> Self {
        let (outer, inner) = (shape[..axis].iter().product(), shape[axis + 1..].iter().product());
        Self { outer, len: shape[axis], inner }
    }
}
