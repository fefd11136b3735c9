//! Conversions to and from ndarray 0.17, without a copy where the layout allows.
#![allow(unsafe_code)]

use std::ptr::NonNull;

use ndarray::{
    Array, ArrayBase, ArrayD, ArrayRef, ArrayView, ArrayViewD, ArrayViewMut, ArrayViewMutD, Axis,
    Data, DataMut, Dimension, IxDyn, RawArrayViewMut, RawData, ShapeBuilder,
};

use crate::argument::{AsView, AsViewMut, Sealed};
use crate::element::Element;
use crate::error::{Error, Result};
use crate::tensor::Tensor;
use crate::view::{TensorView, TensorViewMut};

/// Keeps the strides. Fails if the rank is above 32.
impl<'a, T: Element, D: Dimension> TryFrom<ArrayView<'a, T, D>> for TensorView<'a, T> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self> {
        let first = NonNull::new(array.as_ptr().cast_mut()).expect("an array is never at null");
        // SAFETY: these are the array's own elements, which it borrows for `'a`.
        unsafe { Self::from_raw(first, array.shape(), array.strides()) }
    }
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

/// The elements of `view` as ndarray describes them. Only reads are allowed unless `view` is mutable.
fn raw_view<T: Element>(view: &TensorView<'_, T>) -> RawArrayViewMut<T, IxDyn> {
    // ndarray takes no negative stride here, and needs even an empty array's to stay in bounds.
    let stride = |axis: usize| if view.is_empty() { 0 } else { view.strides()[axis] };
    let reversed = (0..view.rank()).filter(|&axis| stride(axis) < 0);
    let lowest = reversed.clone().map(|axis| (view.shape()[axis] - 1) as isize * stride(axis));
    let start = view.as_ptr().wrapping_offset(lowest.sum()).cast_mut();
    let strides = Vec::from_iter((0..view.rank()).map(|axis| stride(axis).unsigned_abs()));
    // SAFETY: from its lowest address, these strides reach exactly the view's elements.
    let mut raw = unsafe {
        RawArrayViewMut::from_shape_ptr(IxDyn(view.shape()).strides(IxDyn(&strides)), start)
    };
    reversed.for_each(|axis| raw.invert_axis(Axis(axis)));
    raw
}

/// Keeps the strides.
impl<'a, T: Element> From<TensorView<'a, T>> for ArrayViewD<'a, T> {
    fn from(view: TensorView<'a, T>) -> Self {
        // SAFETY: the view's elements are valid for reads during `'a`.
        unsafe { raw_view(&view).deref_into_view() }
    }
}

/// Keeps the strides.
impl<'a, T: Element> From<TensorViewMut<'a, T>> for ArrayViewMutD<'a, T> {
    fn from(view: TensorViewMut<'a, T>) -> Self {
        // SAFETY: the consumed view alone reached these distinct elements for `'a`, and its pointer
        // allows writes.
        unsafe { raw_view(&view.view()).deref_into_view_mut() }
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

impl<S: RawData, D> Sealed for ArrayBase<S, D> {}
impl<T, D> Sealed for ArrayRef<T, D> {}

/// Panics if the rank is above 32. `TensorView::try_from` does not.
impl<T: Element, D: Dimension> AsView<T> for ArrayRef<T, D> {
    fn as_view(&self) -> TensorView<'_, T> {
        self.view().try_into().expect("an array's rank is at most 32")
    }
}

/// Panics if the rank is above 32. `TensorView::try_from` does not.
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
