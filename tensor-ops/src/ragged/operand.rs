//! What ragged arithmetic accepts on either side.

use tensor_core::Element;
use tensor_ragged::MaybeRagged;

/// Either side of ragged arithmetic: any [`MaybeRagged`]. Sealed.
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

pub trait Sealed<T: Element>: MaybeRagged<T> {}

impl<T: Element, A: MaybeRagged<T> + ?Sized> Sealed<T> for A {}
