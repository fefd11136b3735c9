//! Seeing a slice of a generic element type as one of the type that it is.
#![allow(unsafe_code)]

use super::Element;

/// `values` as a slice of `U`, if `T` and `U` name the same [`DType`](super::DType). This lets
/// generic code take a path written for one type.
#[inline(always)]
pub fn same_type<T: Element, U: Element>(values: &[T]) -> Option<&[U]> {
    // SAFETY: types of one dtype have the same layout and the same values.
    (T::DTYPE == U::DTYPE)
        .then(|| unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), values.len()) })
}

/// The mutable form of [`same_type`].
#[inline(always)]
pub fn same_type_mut<T: Element, U: Element>(values: &mut [T]) -> Option<&mut [U]> {
    let (start, len) = (values.as_mut_ptr().cast(), values.len());
    // SAFETY: types of one dtype have the same layout and the same values.
    (T::DTYPE == U::DTYPE).then(|| unsafe { std::slice::from_raw_parts_mut(start, len) })
}
