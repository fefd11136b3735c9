//! What operations accept wherever they take a dense tensor.

use std::sync::Arc;

use half::{bf16, f16};

use super::tensor::Tensor;
use crate::base::error::{Result, operation};
use crate::base::shape::{Shape, count_at_any_rank, element_count};
use crate::element::Element;
use crate::exec::parallel::Parallel;
use crate::view::{TensorView, TensorViewMut, copy_view};

/// Anything that can be read as a dense tensor, without a copy: a [`Tensor`], a view, a slice, a
/// `Vec`, an array (nested ones too), a scalar, or a reference, `Box` or `Arc` of any of them. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a dense tensor of `{T}`",
    note = "for rows in `Vec`s, collect a `RaggedTensor`; for a ragged tensor, call the operation's \
            ragged form; for a scalar of a generic type, pass `Tensor::scalar(value)`"
)]
pub trait AsView<T: Element>: TryAsView<T> + Sealed {
    /// Borrows the elements.
    ///
    /// An array of more than [`MAX_RANK`](crate::MAX_RANK) axes, such as an ndarray `ArrayD`, is
    /// borrowed as it is. An operation on it gives the right result or an error of kind
    /// [`Shape`](crate::ErrorKind::Shape), and always the error if the result has too many axes.
    ///
    /// # Panics
    ///
    /// Only for a Rust array of more than `isize::MAX` empty arrays.
    fn as_view(&self) -> TensorView<'_, T>;
}

/// What an operation takes as a dense tensor: any [`AsView`], or the `DenseOrRagged` that another
/// operation gave. If that turns out to be ragged, the call is an error of kind
/// [`Type`](crate::ErrorKind::Type). Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a dense tensor of `{T}`",
    note = "for rows in `Vec`s, collect a `RaggedTensor`; for a ragged tensor, call the operation's \
            ragged form; for a scalar of a generic type, pass `Tensor::scalar(value)`"
)]
pub trait TryAsView<T: Element>: MaybeDense {
    #[doc(hidden)]
    fn try_as_view(&self) -> Result<TensorView<'_, T>>;
}

/// Seals [`TryAsView`] against all but the sibling crates.
#[doc(hidden)]
pub trait MaybeDense {}

/// Lets a type that has [`AsView`] be an argument.
macro_rules! always_dense {
    ([$($generics:tt)*] $type:ty => $element:ty) => {
        impl<$($generics)*> $crate::dense::argument::Sealed for $type {}
        impl<$($generics)*> $crate::dense::argument::MaybeDense for $type {}

        impl<$($generics)*> $crate::TryAsView<$element> for $type {
            #[inline]
            fn try_as_view(&self) -> $crate::Result<$crate::TensorView<'_, $element>> {
                Ok($crate::AsView::as_view(self))
            }
        }
    };
}

#[cfg(feature = "ndarray-0_17")]
pub(crate) use always_dense;

/// Anything that can be written as a dense tensor: a [`TensorViewMut`], or a mutable reference to
/// one, to a [`Tensor`], a slice, a `Vec` or an array. Sealed.
///
/// Owned values are left out on purpose: what was written to them would be dropped with them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written to as a dense tensor of `{T}`",
    note = "pass a mutable reference, such as `&mut tensor`"
)]
pub trait AsViewMut<T: Element>: Sealed {
    /// Borrows the elements for writing.
    ///
    /// # Errors
    ///
    /// If they belong to a [`Tensor`] that is shared or read-only, or have more than
    /// [`MAX_RANK`](crate::MAX_RANK) axes.
    fn as_view_mut(&mut self) -> Result<TensorViewMut<'_, T>>;
}

pub trait Sealed {}

/// An element, or arrays of one nested to any depth.
#[doc(hidden)]
pub trait Nested: Sized + nesting::Sealed {
    type Element: Element;

    fn push_dimensions(shape: &mut Shape);
    fn flatten(items: &[Self]) -> &[Self::Element];
    fn flatten_mut(items: &mut [Self]) -> &mut [Self::Element];
}

mod nesting {
    pub trait Sealed {}
    impl<T: crate::Element> Sealed for T {}
    impl<A: Sealed, const N: usize> Sealed for [A; N] {}
}

impl<T: Element> Nested for T {
    type Element = T;

    fn push_dimensions(_: &mut Shape) {}

    fn flatten(items: &[T]) -> &[T] {
        items
    }

    fn flatten_mut(items: &mut [T]) -> &mut [T] {
        items
    }
}

impl<A: Nested, const N: usize> Nested for [A; N] {
    type Element = A::Element;

    fn push_dimensions(shape: &mut Shape) {
        shape.push(N);
        A::push_dimensions(shape);
    }

    fn flatten(items: &[Self]) -> &[A::Element] {
        A::flatten(items.as_flattened())
    }

    fn flatten_mut(items: &mut [Self]) -> &mut [A::Element] {
        A::flatten_mut(items.as_flattened_mut())
    }
}

#[inline]
fn shape_of<A: Nested>(items: &[A]) -> Shape {
    let mut shape = Shape::from_slice(&[items.len()]);
    A::push_dimensions(&mut shape);
    shape
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty),*) => {$(
        always_dense!([A: Nested, $($generics)*] $list => A::Element);

        impl<A: Nested, $($generics)*> AsView<A::Element> for $list {
            #[inline]
            fn as_view(&self) -> TensorView<'_, A::Element> {
                let shape = shape_of(self);
                count_at_any_rank(&shape).expect("an array's dimensions multiply to an `isize`");
                TensorView::row_major(A::flatten(self), &shape)
            }
        }

        impl<A: Nested, $($generics)*> AsViewMut<A::Element> for &mut $list {
            #[inline]
            fn as_view_mut(&mut self) -> Result<TensorViewMut<'_, A::Element>> {
                let shape = shape_of(&self[..]);
                element_count(&shape)?;
                Ok(TensorViewMut::row_major(A::flatten_mut(&mut self[..]), &shape))
            }
        }
    )*};
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        always_dense!([] $type => $type);

        impl AsView<$type> for $type {
            #[inline]
            fn as_view(&self) -> TensorView<'_, $type> {
                TensorView::row_major(std::slice::from_ref(self), &[])
            }
        }
    )*};
}

macro_rules! tensors {
    ($($tensor:ty => $view:path),*) => {$(
        always_dense!([T: Element] $tensor => T);

        impl<T: Element> AsView<T> for $tensor {
            #[inline]
            fn as_view(&self) -> TensorView<'_, T> {
                $view(self)
            }
        }

        /// Equal shapes and equal elements, whatever the layouts.
        impl<T: Element, Other: AsView<T>> PartialEq<Other> for $tensor {
            fn eq(&self, other: &Other) -> bool {
                equal(&self.as_view(), &other.as_view())
            }
        }

        impl<T: Element + Eq> Eq for $tensor {}
    )*};
}

lists!([][A], [] Vec<A>, [const N: usize] [A; N]);
scalars!(bool, i8, i16, i32, i64, u8, u16, u32, u64, usize, f16, bf16, f32, f64);
tensors! {
    Tensor<T> => Tensor::view,
    TensorView<'_, T> => TensorView::clone,
    TensorViewMut<'_, T> => TensorViewMut::view
}

fn equal<T: Element>(a: &TensorView<'_, T>, b: &TensorView<'_, T>) -> bool {
    a.shape() == b.shape()
        && match (a.as_slice(), b.as_slice()) {
            (Some(a), Some(b)) => a == b,
            _ => a.iter().eq(b.iter()),
        }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<A: Sealed + ?Sized> Sealed for $pointer {}
        impl<A: MaybeDense + ?Sized> MaybeDense for $pointer {}

        impl<T: Element, A: TryAsView<T> + ?Sized> TryAsView<T> for $pointer {
            #[inline]
            fn try_as_view(&self) -> Result<TensorView<'_, T>> {
                (**self).try_as_view()
            }
        }

        impl<T: Element, A: AsView<T> + ?Sized> AsView<T> for $pointer {
            #[inline]
            fn as_view(&self) -> TensorView<'_, T> {
                (**self).as_view()
            }
        }
    )*};
}

pointers!(&A, &mut A, Box<A>, Arc<A>);

impl<T: Element> AsViewMut<T> for &mut Tensor<T> {
    #[inline]
    fn as_view_mut(&mut self) -> Result<TensorViewMut<'_, T>> {
        self.view_mut()
    }
}

impl<T: Element> AsViewMut<T> for TensorViewMut<'_, T> {
    #[inline]
    fn as_view_mut(&mut self) -> Result<TensorViewMut<'_, T>> {
        Ok(self.view_mut())
    }
}

impl<T: Element> AsViewMut<T> for &mut TensorViewMut<'_, T> {
    #[inline]
    fn as_view_mut(&mut self) -> Result<TensorViewMut<'_, T>> {
        Ok(self.view_mut())
    }
}

impl<T: Element> TensorViewMut<'_, T> {
    /// Overwrites the elements with `source`, broadcast to this view's shape. A scalar fills it.
    ///
    /// # Errors
    ///
    /// If `source` does not broadcast to the view's shape.
    #[expect(clippy::disallowed_methods)]
    pub fn assign(&mut self, source: impl AsView<T>) -> Result<()> {
        let source = operation("assign", || source.as_view().broadcast_to(self.shape()))?;
        copy_view(&Parallel::new(), &source, self);
        Ok(())
    }
}

/// A view of rank 1.
impl<'a, T: Element> From<&'a [T]> for TensorView<'a, T> {
    fn from(values: &'a [T]) -> Self {
        Self::row_major(values, &[values.len()])
    }
}

impl<'a, T: Element> From<&'a Tensor<T>> for TensorView<'a, T> {
    fn from(tensor: &'a Tensor<T>) -> Self {
        tensor.view()
    }
}
