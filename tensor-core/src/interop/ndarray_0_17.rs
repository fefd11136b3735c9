//! Conversions to and from ndarray 0.17, without a copy where the layout allows.
#![allow(unsafe_code)]

use std::ptr::NonNull;

use ndarray::{
    Array, ArrayBase, ArrayD, ArrayRef, ArrayView, ArrayViewD, ArrayViewMut, ArrayViewMutD, Axis,
    Data, DataMut, Dimension, IxDyn, RawData, ShapeBuilder, StrideShape,
};

use crate::base::error::{Error, Result};
use crate::base::shape::check_rank;
use crate::dense::argument::{AsView, AsViewMut, always_dense};
use crate::dense::tensor::Tensor;
use crate::element::Element;
use crate::view::{TensorView, TensorViewMut};

/// Keeps the strides. Fails if the rank is above 32.
impl<'a, T: Element, D: Dimension> TryFrom<ArrayView<'a, T, D>> for TensorView<'a, T> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self> {
        check_rank(array.ndim())?;
        Ok(borrow(array))
    }
}

/// The same elements and strides, at any rank.
fn borrow<'a, T: Element, D: Dimension>(array: ArrayView<'a, T, D>) -> TensorView<'a, T> {
    let first = NonNull::new(array.as_ptr().cast_mut()).expect("an array is never at null");
    // SAFETY: these are the array's own elements, which it borrows for `'a`.
    unsafe { TensorView::from_raw(first, array.shape(), array.strides()) }
        .expect("ndarray's dimensions that are not zero multiply to an `isize`")
}

/// Keeps the strides. Fails if the rank is above 32.
impl<'a, T: Element, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for TensorViewMut<'a, T> {
    type Error = Error;

    fn try_from(mut array: ArrayViewMut<'a, T, D>) -> Result<Self> {
        let first = NonNull::new(array.as_mut_ptr()).expect("an array is never at null");
        // SAFETY: the consumed view alone reached these distinct elements for `'a`.
        unsafe { Self::from_raw(first, array.shape(), array.strides()) }
    }
}

/// Takes a row-major array's memory, and copies any other. Fails if the rank is above 32.
impl<T: Element, D: Dimension> TryFrom<Array<T, D>> for Tensor<T> {
    type Error = Error;

    #[expect(clippy::disallowed_methods)]
    fn try_from(array: Array<T, D>) -> Result<Self> {
        if !array.is_standard_layout() {
            return TensorView::try_from(array.view())?.to_tensor();
        }
        let (shape, len) = (array.shape().to_vec(), array.len());
        let (values, offset) = array.into_raw_vec_and_offset();
        let start = offset.unwrap_or(0);
        Self::from_storage(Self::from(values).into_parts().0.range(start..start + len), &shape)
    }
}

/// The elements of `view` as an array that `make` builds from strides that are not negative, which
/// is all that ndarray takes, and from the lowest address.
fn describe<T: Element, S: RawData>(
    view: &TensorView<'_, T>,
    make: impl FnOnce(StrideShape<IxDyn>, *const T) -> ArrayBase<S, IxDyn>,
) -> ArrayBase<S, IxDyn> {
    let shape = IxDyn(view.shape());
    if view.is_empty() {
        // Even an empty array's strides must stay in bounds. ndarray's own are all zero.
        return make(shape.into(), view.as_ptr());
    }
    let strides = view.strides();
    let reversed = (0..view.rank()).filter(|&axis| strides[axis] < 0);
    let lowest = reversed.clone().map(|axis| (view.shape()[axis] - 1) as isize * strides[axis]);
    let distances = IxDyn(&Vec::from_iter(strides.iter().map(|stride| stride.unsigned_abs())));
    let mut array = make(shape.strides(distances), view.as_ptr().wrapping_offset(lowest.sum()));
    reversed.for_each(|axis| array.invert_axis(Axis(axis)));
    array
}

/// Keeps the strides.
impl<'a, T: Element> From<TensorView<'a, T>> for ArrayViewD<'a, T> {
    fn from(view: TensorView<'a, T>) -> Self {
        // SAFETY: the shape reaches exactly the view's elements, which can be read during `'a`.
        describe(&view, |shape, start| unsafe { Self::from_shape_ptr(shape, start) })
    }
}

/// Keeps the strides.
impl<'a, T: Element> From<TensorViewMut<'a, T>> for ArrayViewMutD<'a, T> {
    fn from(view: TensorViewMut<'a, T>) -> Self {
        // SAFETY: the shape reaches exactly the consumed view's elements, which are distinct and
        // its own during `'a`, and its pointer allows writes.
        describe(&view.view(), |shape, at| unsafe { Self::from_shape_ptr(shape, at.cast_mut()) })
    }
}

impl<'a, T: Element> From<&'a Tensor<T>> for ArrayViewD<'a, T> {
    fn from(tensor: &'a Tensor<T>) -> Self {
        tensor.view().into()
    }
}

/// Copies only where [`Tensor::into_vec`] does.
impl<T: Element> From<Tensor<T>> for ArrayD<T> {
    fn from(tensor: Tensor<T>) -> Self {
        Self::from_shape_vec(IxDyn(tensor.shape()), tensor.into_vec())
            .expect("the shape holds the elements")
    }
}

always_dense!([T: Element, S: Data<Elem = T>, D: Dimension] ArrayBase<S, D> => T);
always_dense!([T: Element, D: Dimension] ArrayRef<T, D> => T);

/// Keeps the strides, at any rank.
impl<T: Element, D: Dimension> AsView<T> for ArrayRef<T, D> {
    fn as_view(&self) -> TensorView<'_, T> {
        borrow(self.view())
    }
}

/// Keeps the strides, at any rank.
impl<T: Element, S: Data<Elem = T>, D: Dimension> AsView<T> for ArrayBase<S, D> {
    fn as_view(&self) -> TensorView<'_, T> {
        (**self).as_view()
    }
}

impl<T: Element, D: Dimension> AsViewMut<T> for &mut ArrayRef<T, D> {
    fn as_view_mut(&mut self) -> Result<TensorViewMut<'_, T>> {
        self.view_mut().try_into()
    }
}

impl<T: Element, S: DataMut<Elem = T>, D: Dimension> AsViewMut<T> for &mut ArrayBase<S, D> {
    fn as_view_mut(&mut self) -> Result<TensorViewMut<'_, T>> {
        self.view_mut().try_into()
    }
}

impl<T: Element, D: Dimension> AsViewMut<T> for ArrayViewMut<'_, T, D> {
    fn as_view_mut(&mut self) -> Result<TensorViewMut<'_, T>> {
        self.view_mut().try_into()
    }
}
