//! Borrowed tensors with their element type erased.

use std::any::Any;

use tensor_core::{Element, TensorView, bf16, f16};
use tensor_ragged::RaggedView;

use super::dims::Dims;

/// A caller's tensor, or a view of one.
#[derive(Clone)]
pub enum Lent<'a, T> {
    Dense(TensorView<'a, T>),
    Ragged(RaggedView<'a, T>),
}

// `Any` cannot hold a borrow, but it can hold a function that works for every lifetime. So each
// conversion is written for every element type, and `Any` picks the one whose type is `T`.
type Erase<T> = for<'a> fn(Lent<'a, T>) -> AnyLent<'a>;
type Restore<T> = for<'a, 'b> fn(&'b AnyLent<'a>) -> Option<&'b Lent<'a, T>>;

macro_rules! any_lent {
    ($($variant:ident $type:ident),*) => {
        /// A [`Lent`] of any element type.
        #[derive(Clone)]
        pub enum AnyLent<'a> {
            $($variant(Lent<'a, $type>)),*
        }

        /// The name of `T`. Unlike its `DType`, this tells `usize` from the type of its width.
        pub(super) fn element_name<T: Element>() -> &'static str {
            $(if <dyn Any>::is::<$type>(&T::default()) {
                return stringify!($type);
            })*
            unreachable!("{} is missing from `AnyLent`", T::DTYPE)
        }

        impl<'a> AnyLent<'a> {
            #[inline]
            pub(super) fn new<T: Element>(lent: Lent<'a, T>) -> Self {
                $(let erase: Erase<$type> = |lent| AnyLent::$variant(lent);
                if let Some(erase) = <dyn Any>::downcast_ref::<Erase<T>>(&erase) {
                    return erase(lent);
                })*
                unreachable!("{} is missing from `AnyLent`", T::DTYPE)
            }

            #[inline]
            pub(super) fn downcast<T: Element>(&self) -> Option<&Lent<'a, T>> {
                $(let restore: Restore<$type> = |any| match any {
                    AnyLent::$variant(lent) => Some(lent),
                    _ => None,
                };
                if let Some(restore) = <dyn Any>::downcast_ref::<Restore<T>>(&restore) {
                    return restore(self);
                })*
                None
            }

            pub(super) fn element_name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => stringify!($type)),*
                }
            }

            pub(super) fn dims(&self) -> Dims {
                match self {
                    $(Self::$variant(Lent::Dense(view)) => view.shape().into(),
                    Self::$variant(Lent::Ragged(view)) => Dims::of_ragged(view)),*
                }
            }

            /// The shape, unless the tensor is ragged.
            #[inline]
            pub(super) fn dense_shape(&self) -> Option<&[usize]> {
                match self {
                    $(Self::$variant(Lent::Dense(view)) => Some(view.shape()),)*
                    _ => None,
                }
            }
        }
    };
}

any_lent! {
    Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, Usize usize,
    F16 f16, Bf16 bf16, F32 f32, F64 f64
}
