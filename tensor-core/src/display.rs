//! Printing tensors.

use std::fmt;

use crate::argument::AsView;
use crate::element::Element;
use crate::tensor::Tensor;
use crate::view::{TensorView, TensorViewMut};

macro_rules! printable {
    ($($tensor:ty),*) => {$(
        impl<T: Element> fmt::Debug for $tensor {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let view = self.as_view();
                write!(f, "{}{:?} ", T::DTYPE, view.shape())?;
                f.debug_list().entries(view.iter()).finish()
            }
        }
    )*};
}

printable!(Tensor<T>, TensorView<'_, T>, TensorViewMut<'_, T>);
