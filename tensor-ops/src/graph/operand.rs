//! What a node's methods accept as another input: a node, or a value that becomes a constant.

use std::any::Any;
use std::sync::{Arc, Weak};

use tensor_core::kernel::cast;
use tensor_core::{Element, Int8Table, MAX_RANK, Sharded, Tensor};
use tensor_ragged::RaggedTensor;

use super::definition::{Contents, Registry, Role};
use super::kind::{Dense, Int8, Kind, Ragged, Shards};
use super::node::{NewNode, Node};

/// A node, a variable, a reference to either, or a [`Constant`]. Sealed.
pub trait Operand<T: Element>: Sealed<T> {
    /// The [kind](super::kind) of node that it stands for.
    type Kind: Kind<T>;

    #[doc(hidden)]
    fn into_node(self, graph: &Weak<Registry>) -> Node<T, Self::Kind>;
}

/// A dense [`Operand`]. Sealed.
pub trait Input<T: Element>: Operand<T, Kind = Dense> {}

impl<T: Element, A: Operand<T, Kind = Dense>> Input<T> for A {}

/// A value that a graph can hold: a scalar, an array, a slice, a `Vec`, or a [`Tensor`],
/// [`RaggedTensor`], [`Sharded`] or [`Int8Table`] or a reference to one. Those four are shared and
/// not copied. Sealed.
pub trait Constant<T: Element>: Operand<T> {
    #[doc(hidden)]
    fn into_value(self) -> <Self::Kind as Kind<T>>::Output;
}

pub trait Sealed<T> {}

impl<T, K> Sealed<T> for Node<T, K> {}
impl<T, K> Sealed<T> for &Node<T, K> {}

impl<T: Element, K: Kind<T>> Operand<T> for Node<T, K> {
    type Kind = K;

    fn into_node(self, _: &Weak<Registry>) -> Self {
        self
    }
}

impl<T: Element, K: Kind<T>> Operand<T> for &Node<T, K> {
    type Kind = K;

    fn into_node(self, _: &Weak<Registry>) -> Node<T, K> {
        self.clone()
    }
}

macro_rules! constants {
    ($([$($generics:tt)*] $type:ty => $element:ty, $kind:ty, $convert:expr;)*) => {$(
        impl<$($generics)*> Sealed<$element> for $type {}

        impl<$($generics)*> Operand<$element> for $type {
            type Kind = $kind;

            fn into_node(self, graph: &Weak<Registry>) -> Node<$element, $kind> {
                constant(graph, Constant::<$element>::into_value(self))
            }
        }

        impl<$($generics)*> Constant<$element> for $type {
            fn into_value(self) -> <$kind as Kind<$element>>::Output {
                $convert(self)
            }
        }
    )*};
}

constants! {
    [T: Element] T => T, Dense, Tensor::scalar;
    [T: Element, const N: usize] [T; N] => T, Dense, Tensor::from_iter;
    [T: Element] &[T] => T, Dense, |values: &[T]| values.to_vec().into();
    [T: Element] Vec<T> => T, Dense, Tensor::from;
    [T: Element] Tensor<T> => T, Dense, Tensor::from;
    [T: Element] &Tensor<T> => T, Dense, Tensor::clone;
    [T: Element] RaggedTensor<T> => T, Ragged, RaggedTensor::from;
    [T: Element] &RaggedTensor<T> => T, Ragged, RaggedTensor::clone;
    [T: Element] Sharded<T> => T, Shards, std::convert::identity;
    [T: Element] &Sharded<T> => T, Shards, Sharded::clone;
    [] Int8Table => f32, Int8, std::convert::identity;
    [] &Int8Table => f32, Int8, Int8Table::clone;
}

fn constant<T: Element, K: Kind<T>>(graph: &Weak<Registry>, value: K::Output) -> Node<T, K> {
    NewNode::new(graph, "constant")
        .dims(Ok(K::dims(&value)))
        .contents(<dyn Any>::downcast_ref::<Tensor<T>>(&value).and_then(contents))
        .add(Role::Constant(Arc::new(value)))
}

/// The elements of a tensor that could be a shape or a part of one.
fn contents<T: Element>(tensor: &Tensor<T>) -> Option<Contents> {
    let integers = tensor.as_slice().iter().map(|&value| Some(saturate(value)));
    (!T::DTYPE.is_float() && tensor.len() <= MAX_RANK).then(|| integers.collect())
}

/// An integer as `i64`. No dimension is larger, so nothing is lost by saturating.
pub(super) fn saturate<T: Element>(integer: T) -> i64 {
    let wrapped: i64 = cast(integer);
    if wrapped < 0 && !T::DTYPE.is_signed() { i64::MAX } else { wrapped }
}
