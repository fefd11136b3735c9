//! Nodes that have no first input to be a method of: ranges, and lists joined along an axis.

use smallvec::SmallVec;
use tensor_core::kernel::{ensure, range_len, resolve_axis};
use tensor_core::{Element, ErrorKind, MAX_RANK, Number, Result, Tensor, TensorView};

use super::shape::unsqueezed;
use crate::graph::builder::Graph;
use crate::graph::definition::Contents;
use crate::graph::dims::Dims;
use crate::graph::node::{NewNode, Node};
use crate::graph::operand::Input;
use crate::graph::value::Call;
use crate::{Concat, Stack};

impl Graph {
    /// The values from `start` up to `stop` by `step`, each a scalar or a scalar node: `tf.range`.
    /// See [`Tensor::arange`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let odd = graph.range(1, graph.constant(6), 2);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&odd, Feed::new())?, [1, 3, 5]);
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "arange")]
    pub fn range<T: Number>(
        &self,
        start: impl Input<T>,
        stop: impl Input<T>,
        step: impl Input<T>,
    ) -> Node<T> {
        let parts = [self.node(start), self.node(stop), self.node(step)];
        parts.iter().fold(self.begin("range"), NewNode::input).dims(range_dims(&parts)).kernel(
            |call| {
                let [start, stop, step] = [0, 1, 2].map(|at| call.scalar::<T>(at, RANGE_PARTS[at]));
                Tensor::arange(start?, stop?, step?)
            },
        )
    }

    /// Joins `parts` along an existing axis. See [`Concat`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let joined = graph.concat([graph.constant([1, 2]), graph.constant([3])], 0);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&joined, Feed::new())?, [1, 2, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "cat")]
    pub fn concat<T: Element>(
        &self,
        parts: impl IntoIterator<Item: Input<T>>,
        axis: isize,
    ) -> Node<T> {
        let node = self.join("concat", parts, axis, |part| Ok(part.clone()));
        node.kernel(move |call| Concat::along(axis).run(call.backend, &all_inputs::<T>(call)))
    }

    /// Joins `parts`, which have one shape, along a new axis. See [`Stack`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let pairs = graph.stack([graph.constant([1, 2]), graph.constant([3, 4])], 1);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&pairs, Feed::new())?, [[1, 3], [2, 4]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn stack<T: Element>(
        &self,
        parts: impl IntoIterator<Item: Input<T>>,
        axis: isize,
    ) -> Node<T> {
        let node = self.join("stack", parts, axis, |part| unsqueezed(part, axis));
        node.kernel(move |call| Stack::along(axis).run(call.backend, &all_inputs::<T>(call)))
    }

    /// Begins a node that concatenates `parts` as `widen` sees them.
    fn join<T: Element>(
        &self,
        operation: &'static str,
        parts: impl IntoIterator<Item: Input<T>>,
        axis: isize,
        widen: impl Fn(&Dims) -> Result<Dims>,
    ) -> NewNode {
        let parts = Vec::from_iter(parts.into_iter().map(|part| self.node(part)));
        let widened: Result<Vec<_>> = parts.iter().map(|part| widen(part.dims())).collect();
        let dims = widened.and_then(|parts| joined(&parts, axis));
        let contents = dims.as_ref().ok().and_then(|dims| joined_contents(&parts, dims));
        parts.iter().fold(self.begin(operation), NewNode::input).dims(dims).contents(contents)
    }
}

const RANGE_PARTS: [&str; 3] = ["the start", "the stop", "the step"];

fn range_dims<T: Number>(parts: &[Node<T>; 3]) -> Result<Dims> {
    for (part, what) in parts.iter().zip(RANGE_PARTS) {
        part.dims().require_rank(0, what)?;
    }
    // The largest value may stand for a larger one.
    let known = |part: &Node<T>| part.contents()?[0].filter(|&value| value < i64::MAX);
    Ok(match parts.each_ref().map(known) {
        [Some(start), Some(stop), Some(step)] => [range_len(start, stop, step)?].into(),
        _ => Dims::of_rank(1),
    })
}

fn all_inputs<'c, T: Element>(call: &'c Call<'_, '_>) -> SmallVec<[TensorView<'c, T>; 2]> {
    (0..call.inputs.len()).map(|input| call.dense(input)).collect()
}

pub(super) fn joined(parts: &[Dims], axis: isize) -> Result<Dims> {
    ensure(!parts.is_empty(), ErrorKind::InvalidArgument, || "there is nothing to join".into())?;
    let Some(rank) = parts.iter().find_map(Dims::rank) else { return Ok(Dims::unknown()) };
    let axis = resolve_axis(axis, rank)?;
    let (mut shared, mut total) = (Dims::of_rank(rank), Some(0usize));
    for part in parts {
        let mut axes = part.require_rank(rank, "each part")?;
        total = total.zip(axes[axis].take()).and_then(|(total, dim)| total.checked_add(dim));
        shared = shared.merge(&axes[..].into())?;
    }
    shared.edit(|axes| {
        axes[axis] = total;
        Ok(())
    })
}

/// What is known of the elements of a joined list, such as a shape put together from its parts.
fn joined_contents<T: Element>(parts: &[Node<T>], dims: &Dims) -> Option<Contents> {
    let &[Some(..=MAX_RANK)] = dims.axes()? else { return None };
    let known = |part: &Node<T>| match part.contents() {
        Some(contents) => Some(contents.to_vec()),
        None => Some(vec![None; part.dims().shape()?.iter().product()]),
    };
    Some(parts.iter().map(known).collect::<Option<Vec<_>>>()?.concat())
}
