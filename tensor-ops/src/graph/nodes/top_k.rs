//! Selection and sorting, dense or ragged.

use tensor_core::kernel::{ensure, resolve_axis};
use tensor_core::{Element, Error, ErrorKind, Index, Result};

use super::filter::{FilterNodes, as_matrix};
use super::reduce::reduced;
use crate::batch::Batch;
use crate::graph::builder::Graph;
use crate::graph::dims::{Dim, Dims, at_most};
use crate::graph::fetch::{self, Fetch, Wanted};
use crate::graph::kind::{Dense, Ragged, TensorKind};
use crate::graph::node::{NewNode, Node, RaggedNode};
use crate::graph::operand::Input;
use crate::graph::plan::Results;
use crate::graph::value::{Call, Value};
use crate::segments::bounds::across_rows;
use crate::{ArgBest, ArgSort, Order, RaggedSelection, Selection, Sort, TopK, TopKMerge};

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
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let best = graph.constant([3, 9, 1, 7]).top_k(2);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&best.values, Feed::new())?, [9, 7]);
    /// assert_eq!(session.run(&best.indices, Feed::new())?, [1, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn top_k<I: Index>(&self, k: impl Input<I>) -> SelectionNodes<T, K> {
        TopK::new(0).node_with_k(self, k)
    }

    /// The position of the largest element along `axis`. See [`ArgBest`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let at = graph.constant(tensor![[3, 9, 1], [7, 2, 5]]).argmax(1);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&at, Feed::new())?, [1, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn argmax(&self, axis: isize) -> Node<i64> {
        ArgBest::along(axis).node(self)
    }

    /// The position of the smallest element along `axis`. See [`ArgBest`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let at = graph.constant(tensor![[3, 9, 1], [7, 2, 5]]).argmin(1);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&at, Feed::new())?, [2, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn argmin(&self, axis: isize) -> Node<i64> {
        ArgBest::along(axis).order(Order::Smallest).node(self)
    }

    /// The elements in ascending order along `axis`. See [`Sort`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let sorted = graph.constant([3, 9, 1, 7]).sort(0);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&sorted, Feed::new())?, [1, 3, 7, 9]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn sort(&self, axis: isize) -> Self {
        Sort::along(axis).node(self)
    }

    /// The positions that sort the elements along `axis`. See [`ArgSort`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let order = graph.constant([3, 9, 1, 7]).argsort(0);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&order, Feed::new())?, [2, 0, 3, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn argsort(&self, axis: isize) -> Node<i64, K> {
        ArgSort::along(axis).node(self)
    }
}

impl Graph {
    /// The best `k` of several selections or searches, each given as its values, its indices and the
    /// offset to add to those. See [`TopKMerge`].
    ///
    /// ```
    /// use tensor_ops::graph::{Feed, Graph, Session};
    /// use tensor_ops::{Order, Sequential};
    ///
    /// let graph = Graph::new();
    /// let [a, b] = [[1, 8, 3], [9, 2, 5]].map(|part| graph.constant(part).top_k(2));
    /// let parts = [(&a.values, &a.indices, 0), (&b.values, &b.indices, 3)];
    /// let best = graph.merge_top_k(&parts, 2, Order::Largest);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&best.indices, Feed::new())?, [3, 1]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    #[expect(clippy::type_complexity, reason = "the arguments of `TopKMerge::part`")]
    pub fn merge_top_k<T: Element, K: TensorKind>(
        &self,
        parts: &[(&Node<T, K>, &Node<i64, K>, usize)],
        k: usize,
        order: Order,
    ) -> SelectionNodes<T, K> {
        let node = self.begin("merge_top_k");
        let node = parts.iter().fold(node, |node, part| node.input(part.0).input(part.1));
        let dims = merged(parts.iter().map(|part| [part.0.dims(), part.1.dims()]), k);
        let offsets = Vec::from_iter(parts.iter().map(|part| part.2));
        let (values, indices) = node.pair(dims, ["values", "indices"], move |call| {
            let mut merge = TopKMerge::<T>::new(k).order(order);
            for (part, &offset) in offsets.iter().enumerate() {
                merge = merge.with_part(
                    batch::<_, K>(call, 2 * part),
                    batch::<_, K>(call, 2 * part + 1),
                    offset,
                );
            }
            if const { K::IS_RAGGED } {
                let best = merge.run_ragged(call.backend)?;
                Ok([Box::new(best.values), Box::new(best.indices)])
            } else {
                let best = merge.run(call.backend)?;
                Ok([Box::new(best.values), Box::new(best.indices)])
            }
        });
        SelectionNodes { values, indices }
    }
}

fn batch<'c, T: Element, K: TensorKind>(call: &'c Call<'_, '_>, input: usize) -> Batch<'c, T> {
    if const { K::IS_RAGGED } { call.ragged(input).into() } else { call.dense(input).into() }
}

/// The shape of a merge of parts whose values and indices have these shapes.
fn merged<'d>(parts: impl Iterator<Item = [&'d Dims; 2]>, k: usize) -> Result<Dims> {
    let mut shapes = parts.map(|[values, indices]| {
        values.merge(indices)?.edit(|axes| {
            let last = resolve_axis(-1, axes.len())?;
            axes[last] = Some(k).filter(|_| values.ragged_rank() == 0);
            Ok(())
        })
    });
    let none = || Err(Error::new(ErrorKind::InvalidArgument, "there is no part to merge"));
    let first = shapes.next().unwrap_or_else(none)?;
    shapes.try_fold(first, |all, part| all.merge(&part?))
}

impl TopK {
    /// The nodes for the top k of `x`, dense or ragged.
    pub fn node<T: Element, K: TensorKind>(&self, x: &Node<T, K>) -> SelectionNodes<T, K> {
        self.node_with_k(x, self.k)
    }

    /// [`node`](Self::node) with a `k` that may be known only at run time, in place of the options'.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let k = graph.placeholder::<i32>("k", Dims::scalar());
    /// let x = graph.constant([3, 9, 1, 7]);
    /// let least = TopK::new(0).order(Order::Smallest).node_with_k(&x, &k);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&least.values, Feed::new().with(&k, 2))?, [1, 3]);
    /// # Ok::<(), Error>(())
    /// ```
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
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let in_stock = FilterNodes::new().allow(&graph.constant([true, false, true]));
    /// let best = TopK::new(1).node_filtered(&graph.constant(tensor![[3, 9, 7]]), &in_stock);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&best.indices, Feed::new())?, ragged![[2]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node_filtered<T: Element>(
        &self,
        x: &Node<T>,
        filter: &FilterNodes,
    ) -> SelectionNodes<T, Ragged> {
        let (options, (node, inputs)) = (self.clone(), filter.attach(x.then("top_k")));
        let dims = along_last(x.dims(), self.axis)
            .and_then(|_| as_matrix(x.dims(), "what is filtered"))
            .and_then(|(queries, items)| filter.infer(queries, items));
        let (values, indices) = node.pair(dims, ["values", "indices"], move |call| {
            let best =
                options.run_filtered(call.backend, call.dense::<T>(0), &inputs.filter(call))?;
            Ok([Box::new(best.values), Box::new(best.indices)])
        });
        SelectionNodes { values, indices }
    }

    fn infer(&self, x: &Dims, k: Dim) -> Result<Dims> {
        if x.ragged_rank() > 0 {
            return along_any(x, self.axis)?.edit(|axes| {
                let axis = resolve_axis(self.axis, axes.len())?;
                axes[axis] = axes[axis].zip(k).map(|(len, k)| len.min(k));
                Ok(())
            });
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

/// `x`, if `axis` is its last.
fn along_last(x: &Dims, axis: isize) -> Result<Dims> {
    x.edit(|axes| {
        ensure(resolve_axis(axis, axes.len())? + 1 == axes.len(), ErrorKind::Shape, || {
            format!("this form works along the last axis, not along axis {axis} of shape {x}")
        })
    })
}

/// `x`, unless `axis` comes before its last ragged one.
fn along_any(x: &Dims, axis: isize) -> Result<Dims> {
    x.edit(|axes| match resolve_axis(axis, axes.len())? < x.ragged_rank() {
        true => Err(across_rows(ErrorKind::Shape, axis, x.ragged_rank())),
        false => Ok(()),
    })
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
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let x = graph.constant(ragged![[[3, 9], [1]], [[7, 2]]]);
    /// let at = ArgBest::along(2).node_ragged(&x);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&at, Feed::new())?, ragged![[1, 0], [0]]);
    /// # Ok::<(), Error>(())
    /// ```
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
