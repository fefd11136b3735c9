//! The kinds of value that a [`Node`](super::Node) can stand for.

use std::any::Any;

use tensor_core::{Backend, Element, Int8Table, Result, Sharded, Tensor, TensorView};
use tensor_ragged::{RaggedTensor, RaggedView};

use super::dims::Dims;
use super::value::Value;
use crate::RaggedOperand;
use crate::batch::AsBatch;
use crate::table::AsTable;

/// A dense tensor.
#[derive(Clone, Debug)]
pub enum Dense {}

/// A ragged tensor.
#[derive(Clone, Debug)]
pub enum Ragged {}

/// A [`Sharded`] table.
#[derive(Clone, Debug)]
pub enum Shards {}

/// An [`Int8Table`], whose rows are read as `f32`.
#[derive(Clone, Debug)]
pub enum Int8 {}

/// One of [`Dense`], [`Ragged`], [`Shards`] and [`Int8`], with elements of type `T`. Sealed.
pub trait Kind<T: Element>: Sealed + 'static {
    /// What fetching such a node gives.
    type Output: Any + Clone + Send + Sync;

    /// What stands before the element type when a node is printed.
    #[doc(hidden)]
    const PREFIX: &'static str;

    #[doc(hidden)]
    fn dims(value: &Self::Output) -> Dims;

    #[doc(hidden)]
    fn fetch(value: &Value<'_>, _backend: &dyn Backend) -> Result<Self::Output> {
        Ok(value.stored::<Self::Output>().clone())
    }
}

use sealed::Sealed;

mod sealed {
    pub trait Sealed {}
}

impl Sealed for Dense {}
impl Sealed for Ragged {}
impl Sealed for Shards {}
impl Sealed for Int8 {}

/// [`Dense`] or [`Ragged`]. Sealed.
pub trait TensorKind: Sealed + 'static {
    /// [`Tensor`] or [`RaggedTensor`].
    type Tensor<T: Element>: Any + Clone + Send + Sync;

    /// The kind of an elementwise result: ragged if this kind or `Other` is.
    type With<Other: TensorKind>: TensorKind;

    #[doc(hidden)]
    type View<'v, T: Element>: AsBatch<Element = T> + RaggedOperand<T>;

    #[doc(hidden)]
    const IS_RAGGED: bool;

    #[doc(hidden)]
    fn view<'v, T: Element>(value: &'v Value<'_>) -> Self::View<'v, T>;

    #[doc(hidden)]
    fn tensor<T: Element>(value: &Value<'_>, backend: &dyn Backend) -> Result<Self::Tensor<T>>;

    #[doc(hidden)]
    fn tensor_dims<T: Element>(tensor: &Self::Tensor<T>) -> Dims;
}

impl TensorKind for Dense {
    type Tensor<T: Element> = Tensor<T>;
    type With<Other: TensorKind> = Other;
    type View<'v, T: Element> = TensorView<'v, T>;
    const IS_RAGGED: bool = false;

    fn view<'v, T: Element>(value: &'v Value<'_>) -> TensorView<'v, T> {
        value.dense()
    }

    fn tensor<T: Element>(value: &Value<'_>, backend: &dyn Backend) -> Result<Tensor<T>> {
        value.to_tensor(backend)
    }

    fn tensor_dims<T: Element>(tensor: &Tensor<T>) -> Dims {
        tensor.shape().into()
    }
}

impl TensorKind for Ragged {
    type Tensor<T: Element> = RaggedTensor<T>;
    type With<Other: TensorKind> = Self;
    type View<'v, T: Element> = RaggedView<'v, T>;
    const IS_RAGGED: bool = true;

    fn view<'v, T: Element>(value: &'v Value<'_>) -> RaggedView<'v, T> {
        value.ragged()
    }

    fn tensor<T: Element>(value: &Value<'_>, backend: &dyn Backend) -> Result<RaggedTensor<T>> {
        value.to_ragged(backend)
    }

    fn tensor_dims<T: Element>(tensor: &RaggedTensor<T>) -> Dims {
        Dims::of_ragged(&tensor.view())
    }
}

impl<T: Element, K: TensorKind> Kind<T> for K {
    type Output = K::Tensor<T>;
    const PREFIX: &'static str = if K::IS_RAGGED { RAGGED_PREFIX } else { "" };

    fn dims(value: &Self::Output) -> Dims {
        K::tensor_dims(value)
    }

    fn fetch(value: &Value<'_>, backend: &dyn Backend) -> Result<Self::Output> {
        K::tensor(value, backend)
    }
}

pub(super) const RAGGED_PREFIX: &str = "ragged ";

impl<T: Element> Kind<T> for Shards {
    type Output = Sharded<T>;
    const PREFIX: &'static str = "sharded ";

    fn dims(value: &Sharded<T>) -> Dims {
        value.shape().into()
    }
}

impl Kind<f32> for Int8 {
    type Output = Int8Table;
    const PREFIX: &'static str = "int8 ";

    fn dims(value: &Int8Table) -> Dims {
        value.shape().into()
    }
}

/// What lookups and searches read: [`Dense`], [`Shards`] or [`Int8`]. Sealed.
pub trait TableKind<T: Element>: Kind<T> {
    #[doc(hidden)]
    type Table<'v>: AsTable<Element = T>;

    #[doc(hidden)]
    fn table<'v>(value: &'v Value<'_>) -> Self::Table<'v>;
}

impl<T: Element> TableKind<T> for Dense {
    type Table<'v> = TensorView<'v, T>;

    fn table<'v>(value: &'v Value<'_>) -> TensorView<'v, T> {
        value.dense()
    }
}

impl<T: Element> TableKind<T> for Shards {
    type Table<'v> = &'v Sharded<T>;

    fn table<'v>(value: &'v Value<'_>) -> &'v Sharded<T> {
        value.stored()
    }
}

impl TableKind<f32> for Int8 {
    type Table<'v> = &'v Int8Table;

    fn table<'v>(value: &'v Value<'_>) -> &'v Int8Table {
        value.stored()
    }
}
