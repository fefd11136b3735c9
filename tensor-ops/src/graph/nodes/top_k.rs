//! Selection and sorting, dense or ragged.

use tensor_core::kernel::{ensure, resolve_axis};
use tensor_core::{Element, ErrorKind, Index, Result};

use super::filter::{FilterNodes, as_matrix};
use super::reduce::reduced;
use crate::graph::dims::{Dim, Dims, at_most};
use crate::graph::fetch::{self, Fetch, Wanted};
use crate::graph::kind::{Dense, Ragged, TensorKind};
use crate::graph::node::{NewNode, Node, RaggedNode};
use crate::graph::operand::Input;
use crate::graph::plan::Results;
use crate::graph::value::Value;
use crate::{ArgBest, ArgSort, Order, RaggedSelection, Selection, Sort, TopK};

/// The nodes of a top-k. Fetching the whole gives a [`Selection`] or a [`RaggedSelection`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SelectionNodes<T, K = Dense> {
    /// The selected elements.
    pub values: Node<T, K>,
    /// Their positions along the axis.
    pub indices: Node<i64, K>,
}

impl<T, K> fetch::Sealed for SelectionNodes<T, K> {}

macro_rules! selections {
    ($($kind:ident $result:ident),*) => {$(
        impl<T: Element> Fetch for SelectionNodes<T, $kind> {
            type Output = $result<T>;

            fn list<'f>(&'f self, wanted: &mut Wanted<'f>) {
                self.values.list(wanted);
                self.indices.list(wanted);
            }

            fn collect(&self, results: &Results<'_, '_>) -> Result<$result<T>> {
                let (values, indices) = (&self.values, &self.indices).collect(results)?;
                Ok($result { values, indices })
            }
        }
    )*};
}

selections!(Dense Selection, Ragged RaggedSelection);

impl<T: Element, K: TensorKind> Node<T, K> {
    /// The `k` largest elements along the last axis, where `k` is a number or a scalar node. See
    /// [`TopK`].
    pub fn top_k<I: Index>(&self, k: impl Input<I>) -> SelectionNodes<T, K> {
        TopK::new(0).node_with_k(self, k)
    }

    /// The position of the largest element along `axis`. See [`ArgBest`].
    pub fn argmax(&self, axis: isize) -> Node<i64> {
        ArgBest::along(axis).node(self)
    }

    /// The position of the smallest element along `axis`. See [`ArgBest`].
    pub fn argmin(&self, axis: isize) -> Node<i64> {
        ArgBest::along(axis).order(Order::Smallest).node(self)
    }

    /// The elements in ascending order along `axis`. See [`Sort`].
    pub fn sort(&self, axis: isize) -> Self {
        Sort::along(axis).node(self)
    }

    /// The positions that sort the elements along `axis`. See [`ArgSort`].
    pub fn argsort(&self, axis: isize) -> Node<i64, K> {
        ArgSort::along(axis).node(self)
    }
}

impl TopK {
    /// The nodes for the top k of `x`, dense or ragged.
    pub fn node<T: Element, K: TensorKind>(&self, x: &Node<T, K>) -> SelectionNodes<T, K> {
        self.node_with_k(x, self.k)
    }

    /// [`node`](Self::node) with a `k` that may be known only at run time, in place of the options'.
    pub fn node_with_k<T: Element, K: TensorKind, I: Index>(
        &self,
        x: &Node<T, K>,
        k: impl Input<I>,
    ) -> SelectionNodes<T, K> {
        let (options, k) = (self.clone(), k.into_node(x.graph()));
        let dims = k.known_count("k").and_then(|k| self.infer(x.dims(), k));
        let (values, indices) =
            x.then("top_k").input(&k).pair(dims, ["values", "indices"], move |call| {
                let mut options = options.clone();
                options.k = call.count::<I>(1, "k")?;
                if const { K::IS_RAGGED } {
                    let best = options.run_ragged(call.backend, call.ragged::<T>(0))?;
                    Ok([Box::new(best.values), Box::new(best.indices)])
                } else {
                    let best = options.run(call.backend, call.dense::<T>(0))?;
                    Ok([Box::new(best.values), Box::new(best.indices)])
                }
            });
        SelectionNodes { values, indices }
    }

    /// The nodes for [`run_filtered`](Self::run_filtered).
    pub fn node_filtered<T: Element, I: Index>(
        &self,
        x: &Node<T>,
        filter: &FilterNodes<I>,
    ) -> SelectionNodes<T, Ragged> {
        let (options, (node, inputs)) = (self.clone(), filter.attach(x.then("top_k")));
        let dims = along_last(x.dims(), self.axis)
            .and_then(|_| as_matrix(x.dims(), "what is filtered"))
            .and_then(|(queries, items)| filter.infer(queries, items));
        let (values, indices) = node.pair(dims, ["values", "indices"], move |call| {
            let best = inputs.with::<I, _>(call, |filter| {
                options.run_filtered(call.backend, call.dense::<T>(0), filter)
            })?;
            Ok([Box::new(best.values), Box::new(best.indices)])
        });
        SelectionNodes { values, indices }
    }

    fn infer(&self, x: &Dims, k: Dim) -> Result<Dims> {
        if x.ragged_rank() > 0 {
            return along_last(x, self.axis);
        }
        x.edit(|axes| {
            let axis = resolve_axis(self.axis, axes.len())?;
            ensure(
                at_most(k, std::mem::replace(&mut axes[axis], k)),
                ErrorKind::InvalidArgument,
                || format!("k is {}, but axis {axis} of shape {x} is shorter", k.unwrap_or(0)),
            )
        })
    }
}

/// `x`, if `axis` is its last, and is ragged where any is.
fn along_last(x: &Dims, axis: isize) -> Result<Dims> {
    x.edit(|axes| {
        let last = resolve_axis(axis, axes.len())? + 1 == axes.len();
        let fits = last && (x.ragged_rank() == 0 || x.ragged_rank() + 1 == axes.len());
        ensure(fits, ErrorKind::Shape, || {
            format!("this form works along the last axis, not along axis {axis} of shape {x}")
        })
    })
}

fn along_any(x: &Dims, axis: isize) -> Result<Dims> {
    if x.ragged_rank() > 0 { along_last(x, axis) } else { x.along(axis) }
}

macro_rules! sorts {
    ($($options:ident $name:literal => $element:ty, $($axis:tt).+;)*) => {$(
        impl $options {
            /// A node for `x`, dense or ragged, in order.
            pub fn node<T: Element, K: TensorKind>(&self, x: &Node<T, K>) -> Node<$element, K> {
                let options = self.clone();
                x.then($name).dims(along_any(x.dims(), self.$($axis).+)).value(move |call| {
                    if const { K::IS_RAGGED } {
                        options.run_ragged(call.backend, call.ragged::<T>(0)).map(Value::owned)
                    } else {
                        options.run(call.backend, call.dense::<T>(0)).map(Value::owned)
                    }
                })
            }
        }
    )*};
}

sorts! {
    Sort "sort" => T, axis;
    ArgSort "argsort" => i64, 0.axis;
}

impl ArgBest {
    /// A node for the best positions in `x`, dense or ragged, as a dense result.
    pub fn node<T: Element, K: TensorKind>(&self, x: &Node<T, K>) -> Node<i64> {
        let options = self.clone();
        self.begin(x).kernel(move |call| {
            if const { K::IS_RAGGED } {
                options.run_ragged(call.backend, call.ragged::<T>(0))?.into_dense()
            } else {
                options.run(call.backend, call.dense::<T>(0))
            }
        })
    }

    /// A node for the best positions in a nested `x`, which are still ragged.
    pub fn node_ragged<T: Element>(&self, x: &RaggedNode<T>) -> RaggedNode<i64> {
        let options = self.clone();
        self.begin(x).kernel(move |call| {
            options.run_ragged(call.backend, call.ragged::<T>(0))?.into_ragged()
        })
    }

    fn begin<T, K>(&self, x: &Node<T, K>) -> NewNode {
        x.then(self.name())
            .dims(along_any(x.dims(), self.axis).and_then(|x| reduced(&x, self.axis, false)))
    }
}
