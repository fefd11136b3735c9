//! `+ - * /` between nodes, variables and constants.

use std::ops;

use tensor_core::{Number, bf16, f16};

use crate::graph::kind::{Dense, TensorKind};
use crate::graph::node::Node;
use crate::graph::operand::Operand;
use crate::graph::variable::Variable;

macro_rules! operators {
    ($($operator:ident $function:ident $method:ident),*) => {$(
        operators!(@node $operator $function $method; [K: TensorKind] Node<T, K>, K);
        operators!(@node $operator $function $method; [K: TensorKind] &Node<T, K>, K);
        operators!(@node $operator $function $method; [] Variable<T>, Dense);
        operators!(@node $operator $function $method; [] &Variable<T>, Dense);
        operators!(@scalars $operator $function $method;
            i8, i16, i32, i64, u8, u16, u32, u64, usize, f16, bf16, f32, f64);
    )*};
    (@node $operator:ident $function:ident $method:ident; [$($generics:tt)*] $node:ty, $kind:ty) => {
        impl<T: Number, B: Operand<T, Kind: TensorKind>, $($generics)*> ops::$operator<B> for $node {
            type Output = Node<T, <$kind as TensorKind>::With<B::Kind>>;

            fn $function(self, other: B) -> Self::Output {
                Node::$method(&self, other)
            }
        }
    };
    (@scalars $operator:ident $function:ident $method:ident; $($type:ty),*) => {$(
        operators!(@scalar $operator $function $method; $type, [K: TensorKind] Node<$type, K>, K);
        operators!(@scalar $operator $function $method; $type, [K: TensorKind] &Node<$type, K>, K);
        operators!(@scalar $operator $function $method; $type, [] Variable<$type>, Dense);
        operators!(@scalar $operator $function $method; $type, [] &Variable<$type>, Dense);
    )*};
    (@scalar $operator:ident $function:ident $method:ident;
        $type:ty, [$($generics:tt)*] $node:ty, $kind:ty) => {
        impl<$($generics)*> ops::$operator<$node> for $type {
            type Output = Node<$type, $kind>;

            // Inline, so that only the element types a program uses are compiled.
            #[inline]
            fn $function(self, other: $node) -> Self::Output {
                Node::$method(&Operand::<$type>::into_node(self, other.graph()), other)
            }
        }
    };
}

operators!(Add add add, Sub sub subtract, Mul mul multiply, Div div divide);
