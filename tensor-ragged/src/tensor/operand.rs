//! What operations accept wherever they take a ragged tensor.

use tensor_core::kernel::{Contiguous, Nested, Shape};
use tensor_core::{AsView, Backend, Element, Result, Tensor, TensorView, TensorViewMut, bf16, f16};

use super::dense_or_ragged::DenseOrRagged;
use super::owned::RaggedTensor;
use super::view::RaggedView;
use crate::build::rows_of_dense;
use crate::splits::scan::uniform_splits;
use crate::splits::valid::Splits;

/// A tensor that may be ragged: any [`AsRagged`](crate::AsRagged), a [`DenseOrRagged`], a dense
/// tensor, view, slice, `Vec`, array or scalar, or a reference to one. Sealed.
///
/// Where rows are needed, those of a dense tensor all have the length of its axis 1. Pass an ndarray
/// array as `array.as_view()`.
///
/// ```
/// use tensor_ragged::ragged;
///
/// assert_eq!(ragged![[1, 2], [3, 4, 5]].gather_within([[1], [2]])?, ragged![[2], [5]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a ragged or dense tensor of `{T}`",
    note = "for rows in `Vec`s, collect a `RaggedTensor`"
)]
pub trait MaybeRagged<T: Element>: Sealed {
    #[doc(hidden)]
    fn form(&self) -> Form<'_, T>;

    #[doc(hidden)]
    #[inline]
    fn open_rows(&self, backend: &dyn Backend) -> Result<OpenRows<'_, T>> {
        match self.form() {
            Form::Ragged(view) => Ok(OpenRows::Ragged(view)),
            Form::Dense(view) => OpenRows::of_dense(backend, &view),
        }
    }
}

pub trait Sealed {}

/// Which of the two a [`MaybeRagged`] is.
#[derive(Clone)]
#[doc(hidden)]
pub enum Form<'a, T> {
    Dense(TensorView<'a, T>),
    Ragged(RaggedView<'a, T>),
}

impl<T: Element> Form<'_, T> {
    pub fn rank(&self) -> usize {
        match self {
            Self::Dense(view) => view.rank(),
            Self::Ragged(view) => view.rank(),
        }
    }
}

/// A [`MaybeRagged`] that has row splits, its own or ones made for it.
#[doc(hidden)]
pub enum OpenRows<'a, T> {
    Ragged(RaggedView<'a, T>),
    Dense { values: Contiguous<'a, T>, flat_shape: Shape, splits: Tensor<i64> },
}

impl<'a, T: Element> OpenRows<'a, T> {
    fn of_dense(backend: &dyn Backend, view: &TensorView<'a, T>) -> Result<Self> {
        let (rows, len, flat_shape) = rows_of_dense(view.shape())?;
        let (values, splits) = (view.contiguous(backend)?, uniform_splits(rows, len)?);
        Ok(Self::Dense { values, flat_shape: flat_shape.into(), splits })
    }

    #[inline]
    pub fn view(&self) -> RaggedView<'_, T> {
        match self {
            Self::Ragged(view) => view.clone(),
            Self::Dense { values, flat_shape, splits } => {
                RaggedView::of_rows(values, flat_shape, Splits::trusted(splits.as_slice()))
            }
        }
    }
}

macro_rules! forms {
    ($form:ident by $view:path: $([$($generics:tt)*] $type:ty => $element:ty),*) => {$(
        impl<$($generics)*> Sealed for $type {}

        impl<$($generics)*> MaybeRagged<$element> for $type {
            #[inline]
            fn form(&self) -> Form<'_, $element> {
                Form::$form($view(self))
            }
        }
    )*};
    ($($scalar:ty),*) => {
        forms!(Dense by AsView::as_view: $([] $scalar => $scalar),*);
    };
}

forms!(bool, i8, i16, i32, i64, u8, u16, u32, u64, usize, f16, bf16, f32, f64);
forms! { Dense by AsView::as_view:
    [T: Element] Tensor<T> => T,
    [T: Element] TensorView<'_, T> => T,
    [T: Element] TensorViewMut<'_, T> => T,
    [A: Nested] [A] => A::Element,
    [A: Nested] Vec<A> => A::Element,
    [A: Nested, const N: usize] [A; N] => A::Element
}
forms!(Ragged by RaggedTensor::view: [T: Element] RaggedTensor<T> => T);
forms!(Ragged by RaggedView::clone: [T: Element] RaggedView<'_, T> => T);

impl<T: Element> Sealed for DenseOrRagged<T> {}

impl<T: Element> MaybeRagged<T> for DenseOrRagged<T> {
    fn form(&self) -> Form<'_, T> {
        self.as_ragged().map_or_else(|| self.flat_values().form(), MaybeRagged::form)
    }
}

impl<A: Sealed + ?Sized> Sealed for &A {}

impl<T: Element, A: MaybeRagged<T> + ?Sized> MaybeRagged<T> for &A {
    #[inline]
    fn form(&self) -> Form<'_, T> {
        (**self).form()
    }
}
