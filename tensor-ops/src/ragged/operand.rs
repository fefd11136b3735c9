//! What ragged arithmetic accepts on either side.

use tensor_core::kernel::Nested;
use tensor_core::{AsView, Element, Tensor, TensorView, bf16, f16};
use tensor_ragged::{AsRagged, DenseOrRagged, RaggedTensor, RaggedView};

/// Either side of ragged arithmetic: a ragged tensor or view, a dense tensor or view, a
/// [`DenseOrRagged`], a slice, `Vec`, array or scalar, or a reference to any of them. Sealed.
///
/// Axes are matched from the last, as for dense tensors. Against a ragged tensor of `n` rows:
///
/// | Operand | Meaning |
/// |---|---|
/// | A scalar | The same value everywhere |
/// | Shape `[n, 1]` | One value for each row |
/// | A ragged tensor with the same row lengths | One value for each element |
/// | A `keepdims` reduction of the last ragged axis | One value for each innermost row |
///
/// Uniform inner axes broadcast as usual: with an inner shape of `[d]`, a shape of `[d]` is one
/// vector for all items, and `[n, 1, d]` is one for each row. A uniform axis that meets a ragged
/// one must have size 1.
pub trait RaggedOperand<T: Element>: Sealed<T> {}

impl<T: Element, A: Sealed<T> + ?Sized> RaggedOperand<T> for A {}

pub trait Sealed<T> {
    fn side(&self) -> Side<'_, T>;
}

pub enum Side<'a, T> {
    Dense(TensorView<'a, T>),
    Ragged(RaggedView<'a, T>),
}

macro_rules! sides {
    ($side:ident by $view:ident: $([$($generics:tt)*] $type:ty => $element:ty),*) => {$(
        impl<$($generics)*> Sealed<$element> for $type {
            fn side(&self) -> Side<'_, $element> {
                Side::$side(self.$view())
            }
        }
    )*};
    ($($scalar:ty),*) => {
        sides!(Dense by as_view: $([] $scalar => $scalar),*);
    };
}

sides!(bool, i8, i16, i32, i64, u8, u16, u32, u64, usize, f16, bf16, f32, f64);
sides! { Dense by as_view:
    [T: Element] Tensor<T> => T,
    [T: Element] TensorView<'_, T> => T,
    [A: Nested] [A] => A::Element,
    [A: Nested] Vec<A> => A::Element,
    [A: Nested, const N: usize] [A; N] => A::Element
}
sides! { Ragged by as_ragged:
    [T: Element] RaggedTensor<T> => T,
    [T: Element] RaggedView<'_, T> => T
}

impl<T: Element> Sealed<T> for DenseOrRagged<T> {
    fn side(&self) -> Side<'_, T> {
        self.as_ragged().map_or_else(|| self.flat_values().side(), Sealed::side)
    }
}

impl<T, A: Sealed<T> + ?Sized> Sealed<T> for &A {
    fn side(&self) -> Side<'_, T> {
        (**self).side()
    }
}
