//! A view that keeps its tensor alive, so that transposing or slicing an intermediate copies nothing.
#![allow(unsafe_code)]

use tensor_core::{Element, Result, Tensor, TensorView};

/// A strided view together with the tensor that it borrows from.
// Invariant: `view` reaches only the elements of `owner` (or static ones), and leaves this module
// only under a lifetime that ends before `self` does.
#[derive(Clone)]
pub(super) struct SharedView<T: 'static> {
    view: TensorView<'static, T>,
    owner: Tensor<T>,
}

impl<T: Element> SharedView<T> {
    pub(super) fn new(owner: Tensor<T>) -> Self {
        // SAFETY: a tensor's elements do not move with it or with its clones, and a view holds its
        // own copy of the shape. Nothing can write to the elements while `owner` shares them.
        let view = unsafe {
            std::mem::transmute::<TensorView<'_, T>, TensorView<'static, T>>(owner.view())
        };
        Self { view, owner }
    }

    pub(super) fn view(&self) -> TensorView<'_, T> {
        self.view.clone()
    }

    /// Another view of the same elements. `change` works for every lifetime, so it cannot keep its
    /// argument, nor return a view of anything that might be dropped sooner.
    pub(super) fn map(
        self,
        change: impl for<'v> FnOnce(&TensorView<'v, T>) -> Result<TensorView<'v, T>>,
    ) -> Result<Self> {
        Ok(Self { view: change(&self.view)?, owner: self.owner })
    }

    /// The elements as a tensor, if the view is all of its owner in the same order.
    pub(super) fn as_tensor(&self) -> Option<Tensor<T>> {
        let whole = std::ptr::eq(self.view.as_slice()?, self.owner.as_slice());
        whole.then(|| self.owner.reshape(self.view.shape()).ok())?
    }
}
