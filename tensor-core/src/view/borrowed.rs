//! The two view types: a pointer and a [`Layout`].
#![allow(unsafe_code)]

use std::fmt;
use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::ops;
use std::ptr::NonNull;

use super::layout::{Layout, Strides};
use super::selector::Selector;
use crate::base::error::{Result, operation};
use crate::base::shape::{
    Position, Shape, check_count, check_rank, count_at_any_rank, resolve_shape,
};
use crate::element::Element;
use crate::memory::lists;
use crate::memory::rows::{Rows, RowsMut};

/// A borrowed tensor, which may be transposed, stepped, broadcast or a range of columns.
///
/// Every operation takes any view. Those whose last axis is adjacent in memory are read in place,
/// and the rest are packed first.
///
/// ```
/// use tensor_core::{TensorView, s, tensor};
///
/// let mine = [1, 2, 3, 4, 5, 6];
/// let matrix = TensorView::from_slice(&mine, [2, 3])?;
/// assert_eq!(matrix.slice(s![.., 1..])?, tensor![[2, 3], [5, 6]]);
/// # Ok::<(), tensor_core::Error>(())
/// ```
// Invariant: every element that `layout` reaches from `first` is valid for reads during `'a`.
#[derive(Clone)]
pub struct TensorView<'a, T> {
    first: NonNull<T>,
    layout: Layout,
    borrow: PhantomData<&'a [T]>,
}

/// A tensor borrowed for writing: what in-place operations and `run_into` write to.
///
/// ```
/// use tensor_core::{TensorViewMut, s};
///
/// let mut mine = [0; 6];
/// TensorViewMut::from_slice(&mut mine, [2, 3])?.slice_mut(s![.., 1])?.assign([7, 8])?;
/// assert_eq!(mine, [0, 7, 0, 0, 8, 0]);
/// # Ok::<(), tensor_core::Error>(())
/// ```
// Invariant: `view` reaches no element twice, may write to them, and alone reaches them during `'a`.
pub struct TensorViewMut<'a, T> {
    view: TensorView<'a, T>,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it acts as a `&[T]`.
unsafe impl<T: Sync> Send for TensorView<'_, T> {}
// SAFETY: it acts as a `&[T]`.
unsafe impl<T: Sync> Sync for TensorView<'_, T> {}

impl<'a, T: Element> TensorView<'a, T> {
    /// Sees `values` as a row-major tensor.
    ///
    /// # Errors
    ///
    /// If `shape` holds another number of elements.
    #[inline]
    pub fn from_slice(values: &'a [T], shape: impl AsRef<[usize]>) -> Result<Self> {
        operation("from_slice", || check_count(shape.as_ref(), values.len()))?;
        Ok(Self::row_major(values, shape.as_ref()))
    }

    /// For a `shape` that has passed `count_at_any_rank`. Panics unless it holds `values`.
    #[inline]
    pub(crate) fn row_major(values: &'a [T], shape: &[usize]) -> Self {
        Self::covering(NonNull::from(values), shape)
    }

    #[inline]
    fn covering(values: NonNull<[T]>, shape: &[usize]) -> Self {
        let layout = Layout::row_major(shape);
        assert_eq!(layout.len(), values.len(), "a shape must cover its slice");
        Self { first: values.cast(), layout, borrow: PhantomData }
    }

    /// A view of memory that another library describes, at any rank.
    ///
    /// # Safety
    ///
    /// `first` must be aligned, `strides` as long as `shape`, and every element that they reach
    /// valid for reads during `'a`.
    #[doc(hidden)]
    pub unsafe fn from_raw(first: NonNull<T>, shape: &[usize], strides: &[isize]) -> Result<Self> {
        count_at_any_rank(shape)?;
        let layout = Layout { shape: Shape::from_slice(shape), strides: Strides::from(strides) };
        Ok(Self { first, layout, borrow: PhantomData })
    }

    /// The dimensions, outermost first.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// How many elements apart the neighbours along each axis are.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.layout.strides
    }

    /// The address of the element whose coordinates are all zero.
    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self.first.as_ptr()
    }

    /// The number of dimensions.
    #[inline]
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.layout.len()
    }

    /// Whether some dimension is zero.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements, if they are adjacent and in row-major order.
    #[inline]
    pub fn as_slice(&self) -> Option<&'a [T]> {
        self.as_rows(0)?.as_slice()
    }

    /// The element at `coordinates`, or `None` if there is none: the checked form of `x[[i, j]]`.
    pub fn get(&self, coordinates: impl AsRef<[usize]>) -> Option<&'a T> {
        let offset = self.layout.offset(coordinates.as_ref())?;
        // SAFETY: the layout reaches this element.
        Some(unsafe { self.first.offset(offset).as_ref() })
    }

    #[track_caller]
    pub(crate) fn element(&self, coordinates: &[usize]) -> &'a T {
        let Some(element) = self.get(coordinates) else {
            panic!("{coordinates:?} is outside a tensor of shape {:?}", self.shape())
        };
        element
    }

    /// The elements in row-major order.
    pub fn iter(&self) -> ViewIter<'a, T> {
        let next = Shape::from_elem(0, self.rank());
        ViewIter { view: self.clone(), next, offset: 0, left: self.len() }
    }

    /// Copies the elements, in row-major order.
    ///
    /// # Errors
    ///
    /// If they cannot be allocated: a broadcast view may be far larger than its memory.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = operation("to_vec", || lists::with_capacity(self.len()))?;
        match self.as_slice() {
            Some(slice) => values.extend_from_slice(slice),
            None => values.extend(self.iter()),
        }
        Ok(values)
    }

    /// The positions and ranges that [`s!`](crate::s) lists. Axes that it leaves out are kept whole.
    ///
    /// # Errors
    ///
    /// If there are more selectors than axes, a position is outside its axis, or a step is 0.
    pub fn slice(&self, selectors: impl AsRef<[Selector]>) -> Result<Self> {
        let (layout, offset) = operation("slice", || self.layout.slice(selectors.as_ref()))?;
        // SAFETY: the offset is 0, or that of an element which this view reaches.
        let first = unsafe { self.first.offset(offset) };
        Ok(Self { first, layout, borrow: PhantomData })
    }

    /// The view whose axis `i` is this one's axis `axes[i]`.
    ///
    /// # Errors
    ///
    /// Unless `axes` names each axis once, and there are at most [`MAX_RANK`](crate::MAX_RANK).
    pub fn transpose(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        self.rearrange("transpose", |layout| layout.transpose(axes.as_ref()))
    }

    /// The same elements without `axis`.
    ///
    /// # Errors
    ///
    /// If the axis does not exist, or its dimension is not 1.
    pub fn squeeze(&self, axis: isize) -> Result<Self> {
        self.rearrange("squeeze", |layout| layout.squeeze(axis))
    }

    /// The same elements with a dimension of 1 at `axis` of the result.
    ///
    /// # Errors
    ///
    /// If the result has no such axis.
    pub fn unsqueeze(&self, axis: isize) -> Result<Self> {
        self.rearrange("unsqueeze", |layout| layout.unsqueeze(axis))
    }

    /// Repeats the elements to fill `shape`, by NumPy's rule and without copying.
    ///
    /// # Errors
    ///
    /// If the view does not broadcast to `shape`.
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        self.rearrange("broadcast_to", |layout| layout.broadcast_to(shape.as_ref()))
    }

    /// The same elements under another shape, in which one dimension may be -1 for "the rest".
    ///
    /// # Errors
    ///
    /// If the shape holds another number of elements, or the view is strided.
    pub fn reshape<P: Position>(&self, shape: impl AsRef<[P]>) -> Result<Self> {
        self.rearrange("reshape", |old| old.reshape(&resolve_shape(shape.as_ref(), old.len())?))
    }

    /// The view as a matrix whose rows are the axes before `axis`, if it is one in memory.
    #[doc(hidden)]
    #[inline]
    pub fn as_rows(&self, axis: usize) -> Option<Rows<'a, T>> {
        let (count, width, stride) = self.layout.as_matrix(axis)?;
        // SAFETY: these rows hold exactly the elements that the layout reaches.
        Some(unsafe { Rows::from_raw(self.as_ptr(), count, width, stride) })
    }

    /// The view with `U` for `T`, if they name the same [`DType`](crate::DType).
    #[doc(hidden)]
    #[inline]
    pub fn same_type<U: Element>(&self) -> Option<TensorView<'a, U>> {
        // Types of one dtype have the same layout and the same values, so the invariant holds.
        let (first, borrow) = (self.first.cast(), PhantomData);
        (T::DTYPE == U::DTYPE).then(|| TensorView { first, layout: self.layout.clone(), borrow })
    }

    fn rearrange(
        &self,
        name: &'static str,
        change: impl FnOnce(&Layout) -> Result<Layout>,
    ) -> Result<Self> {
        let layout = operation(name, || change(&self.layout))?;
        Ok(Self { first: self.first, layout, borrow: PhantomData })
    }
}

impl<'a, T: Element> TensorViewMut<'a, T> {
    /// Sees `values` as a row-major tensor.
    ///
    /// # Errors
    ///
    /// If `shape` holds another number of elements.
    #[inline]
    pub fn from_slice(values: &'a mut [T], shape: impl AsRef<[usize]>) -> Result<Self> {
        operation("from_slice", || check_count(shape.as_ref(), values.len()))?;
        Ok(Self::row_major(values, shape.as_ref()))
    }

    /// For a `shape` that has passed `element_count`. Panics unless it holds `values`.
    #[inline]
    pub(crate) fn row_major(values: &'a mut [T], shape: &[usize]) -> Self {
        Self::wrap(TensorView::covering(NonNull::from(values), shape))
    }

    /// A view of memory that another library describes.
    ///
    /// # Safety
    ///
    /// As for [`TensorView::from_raw`]. The elements must also be distinct, valid for writes, and
    /// reached by nothing else during `'a`.
    #[doc(hidden)]
    pub unsafe fn from_raw(first: NonNull<T>, shape: &[usize], strides: &[isize]) -> Result<Self> {
        check_rank(shape.len())?;
        // SAFETY: the caller's promise includes the one needed here.
        unsafe { TensorView::from_raw(first, shape, strides) }.map(Self::wrap)
    }

    /// Callers in this file pass only views that keep the type's invariant.
    #[inline]
    fn wrap(view: TensorView<'a, T>) -> Self {
        Self { view, borrow: PhantomData }
    }

    /// The dimensions, outermost first.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.view.shape()
    }

    /// Borrows the elements for reading.
    #[inline]
    pub fn view(&self) -> TensorView<'_, T> {
        self.view.clone()
    }

    /// Borrows the elements for a shorter time, so that this view can be used again afterwards.
    #[inline]
    pub fn view_mut(&mut self) -> TensorViewMut<'_, T> {
        TensorViewMut::wrap(self.view.clone())
    }

    /// The address of the element whose coordinates are all zero.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.view.first.as_ptr()
    }

    /// The elements, if they are adjacent and in row-major order.
    #[inline]
    pub fn as_mut_slice(&mut self) -> Option<&mut [T]> {
        let len = self.view.as_slice()?.len();
        // SAFETY: these are the view's own elements, and `self` is borrowed mutably.
        Some(unsafe { std::slice::from_raw_parts_mut(self.as_mut_ptr(), len) })
    }

    /// The element at `coordinates`, or `None` if there is none.
    pub fn get_mut(&mut self, coordinates: impl AsRef<[usize]>) -> Option<&mut T> {
        let offset = self.view.layout.offset(coordinates.as_ref())?;
        // SAFETY: the layout reaches this element, and `self` is borrowed mutably.
        Some(unsafe { self.view.first.offset(offset).as_mut() })
    }

    /// Borrows the positions and ranges that [`s!`](crate::s) lists.
    ///
    /// # Errors
    ///
    /// As for [`TensorView::slice`].
    pub fn slice_mut(&mut self, selectors: impl AsRef<[Selector]>) -> Result<TensorViewMut<'_, T>> {
        self.view_mut().into_slice(selectors)
    }

    /// [`slice_mut`](Self::slice_mut) for the whole of this view's lifetime.
    ///
    /// # Errors
    ///
    /// As for [`TensorView::slice`].
    pub fn into_slice(self, selectors: impl AsRef<[Selector]>) -> Result<Self> {
        self.view.slice(selectors).map(Self::wrap)
    }

    /// The writable form of [`TensorView::transpose`].
    ///
    /// # Errors
    ///
    /// Unless `axes` names each axis once.
    pub fn into_transposed(self, axes: impl AsRef<[isize]>) -> Result<Self> {
        self.view.transpose(axes).map(Self::wrap)
    }

    /// The writable form of [`TensorView::reshape`].
    ///
    /// # Errors
    ///
    /// If the shape holds another number of elements, or the view is strided.
    pub fn into_reshaped<P: Position>(self, shape: impl AsRef<[P]>) -> Result<Self> {
        self.view.reshape(shape).map(Self::wrap)
    }

    /// The view as a matrix whose rows are the axes before `axis`, if it is one in memory.
    #[doc(hidden)]
    #[inline]
    pub fn as_rows_mut(&mut self, axis: usize) -> Option<RowsMut<'_, T>> {
        // SAFETY: the rows are this view's elements, and `self` is borrowed mutably.
        self.view.as_rows(axis).map(|rows| unsafe { RowsMut::from_rows(rows) })
    }
}

/// Panics if there is no such element. [`TensorView::get`] does not.
impl<T: Element, const N: usize> ops::Index<[usize; N]> for TensorView<'_, T> {
    type Output = T;

    #[track_caller]
    fn index(&self, coordinates: [usize; N]) -> &T {
        self.element(&coordinates)
    }
}

/// The elements of a [`TensorView`], in row-major order.
#[derive(Clone)]
pub struct ViewIter<'a, T> {
    view: TensorView<'a, T>,
    /// The coordinates of the next element, which lies at `offset`.
    next: Shape,
    offset: isize,
    left: usize,
}

impl<'a, T: Element> Iterator for ViewIter<'a, T> {
    type Item = &'a T;

    #[inline]
    fn next(&mut self) -> Option<&'a T> {
        self.left = self.left.checked_sub(1)?;
        // SAFETY: while elements are left, `offset` is that of one which the view reaches.
        let element = unsafe { self.view.first.offset(self.offset).as_ref() };
        let axes = self.view.layout.shape.iter().zip(&self.view.layout.strides);
        for (at, (&dim, &stride)) in self.next.iter_mut().zip(axes).rev() {
            if *at + 1 < dim {
                *at += 1;
                self.offset += stride;
                break;
            }
            self.offset -= std::mem::take(at) as isize * stride;
        }
        Some(element)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<T: Element> ExactSizeIterator for ViewIter<'_, T> {}
impl<T: Element> FusedIterator for ViewIter<'_, T> {}

impl<T> fmt::Debug for ViewIter<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ViewIter").field("left", &self.left).finish_non_exhaustive()
    }
}
