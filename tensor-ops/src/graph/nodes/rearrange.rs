//! Joining, slicing, repeating and reversing ragged nodes, and ragged ranges.

use smallvec::SmallVec;
use tensor_core::kernel::{ensure, resolve_axis};
use tensor_core::{Element, Error, ErrorKind, Index, Number, Result, Selector};
use tensor_ragged::{
    RaggedConcat, RaggedRange, RaggedReverse, RaggedSlice, RaggedStack, RaggedTile, RaggedView,
};

use super::join::joined;
use super::shape::{sliced, tiled, unsqueezed};
use crate::graph::builder::Graph;
use crate::graph::dims::Dims;
use crate::graph::kind::Ragged;
use crate::graph::node::{NewNode, Node, RaggedNode};
use crate::graph::operand::{Input, Operand};
use crate::graph::value::Call;

impl Graph {
    /// A row for each of `starts`, `stops` and `steps`, which are scalars or lists:
    /// `tf.ragged.range`. See [`RaggedTensor::range`](crate::RaggedTensor::range).
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let positions = graph.ragged_range(0, [2, 0, 3], 1);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&positions, Feed::new())?, ragged![[0, 1], [], [0, 1, 2]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn ragged_range<T: Number>(
        &self,
        starts: impl Input<T>,
        stops: impl Input<T>,
        steps: impl Input<T>,
    ) -> RaggedNode<T> {
        let lists = [self.node(starts), self.node(stops), self.node(steps)];
        let dims = (lists.iter().try_fold(Dims::from([1]), |all, list| all.broadcast(list.dims())))
            .and_then(|all| all.require_rank(1, "the starts, stops and steps"))
            .map(|rows| Dims::from([rows[0], None]).ragged(1));
        lists.iter().fold(self.begin("ragged_range"), NewNode::input).dims(dims).kernel(|call| {
            RaggedRange::new().run::<T>(call.backend, call.dense(0), call.dense(1), call.dense(2))
        })
    }

    /// Joins ragged `parts` along an existing axis. See
    /// [`RaggedTensor::concat`](crate::RaggedTensor::concat).
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let parts = [graph.constant(ragged![[1], [2]]), graph.constant(ragged![[], [3]])];
    /// let joined = graph.ragged_concat(&parts, 1);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&joined, Feed::new())?, ragged![[1], [2, 3]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn ragged_concat<T: Element>(
        &self,
        parts: impl IntoIterator<Item: Operand<T, Kind = Ragged>>,
        axis: isize,
    ) -> RaggedNode<T> {
        self.join_ragged("ragged_concat", parts, |parts, ragged_rank| {
            Ok(joined(parts, axis)?.ragged(ragged_rank))
        })
        .kernel(move |call| RaggedConcat::along(axis).run(call.backend, &all_inputs::<T>(call)))
    }

    /// Joins ragged `parts` along a new axis: `tf.ragged.stack`. An axis below -1 needs a part of
    /// known rank. See [`RaggedTensor::stack`](crate::RaggedTensor::stack).
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let parts = [graph.constant(ragged![[1], [2]]), graph.constant(ragged![[], [3]])];
    /// let pairs = graph.ragged_stack(&parts, 1);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&pairs, Feed::new())?, ragged![[[1], []], [[2], [3]]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn ragged_stack<T: Element>(
        &self,
        parts: impl IntoIterator<Item: Operand<T, Kind = Ragged>>,
        axis: isize,
    ) -> RaggedNode<T> {
        self.join_ragged("ragged_stack", parts, |parts, ragged_rank| {
            stacked(parts, ragged_rank, axis)
        })
        .kernel(move |call| RaggedStack::along(axis).run(call.backend, &all_inputs::<T>(call)))
    }

    /// Begins a node whose shape `infer` finds from those of `parts` and their one ragged rank.
    fn join_ragged<T: Element>(
        &self,
        operation: &'static str,
        parts: impl IntoIterator<Item: Operand<T, Kind = Ragged>>,
        infer: impl FnOnce(&[Dims], usize) -> Result<Dims>,
    ) -> NewNode {
        let parts = Vec::from_iter(parts.into_iter().map(|part| self.node(part)));
        let shapes = Vec::from_iter(parts.iter().map(|part| part.dims().clone()));
        let dims = shared_ragged_rank(&shapes).and_then(|ragged_rank| infer(&shapes, ragged_rank));
        parts.iter().fold(self.begin(operation), NewNode::input).dims(dims)
    }
}

impl<T: Element> RaggedNode<T> {
    /// The positions and ranges that [`s!`](crate::s) lists, which must leave a ragged axis. See
    /// [`RaggedTensor::slice`](crate::RaggedTensor::slice), and [`slice_dense`](Self::slice_dense)
    /// for those that leave none.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let latest = graph.constant(ragged![[1, 2, 3], [4]]).slice(s![.., -2..]);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&latest, Feed::new())?, ragged![[2, 3], [4]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn slice(&self, selectors: impl AsRef<[Selector]>) -> Self {
        let (options, node) = self.begin_slice(selectors.as_ref());
        node.kernel(move |call| options.run(call.backend, call.ragged::<T>(0))?.into_ragged())
    }

    /// A slice that leaves no ragged axis, because it begins with a position for each: one row, or a
    /// part of one. See [`RaggedTensor::slice`](crate::RaggedTensor::slice).
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let first = graph.constant(ragged![[1, 2, 3], [4]]).slice_dense(s![0]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&first, Feed::new())?, [1, 2, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn slice_dense(&self, selectors: impl AsRef<[Selector]>) -> Node<T> {
        let (options, node) = self.begin_slice(selectors.as_ref());
        node.kernel(move |call| options.run(call.backend, call.ragged::<T>(0))?.into_dense())
    }

    /// Repeats each axis by `multiples`, a list or a node. On a ragged axis each row repeats itself.
    /// See [`RaggedTensor::tile`](crate::RaggedTensor::tile).
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let twice = graph.constant(ragged![[1, 2], [3]]).tile([1, 2]);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&twice, Feed::new())?, ragged![[1, 2, 1, 2], [3, 3]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn tile<I: Index>(&self, multiples: impl Input<I>) -> Self {
        let (own, multiples) = (self.dims(), multiples.into_node(self.graph()));
        let dims = multiples.known_shape("the multiples").and_then(|all| {
            all.rank().map(|rank| own.require_rank(rank, "what is tiled")).transpose()?;
            Ok(tiled(own, &all)?.ragged(own.ragged_rank()))
        });
        self.then("tile").input(&multiples).dims(dims).kernel(|call| {
            let multiples = call.shape::<I>(1, "the multiples")?;
            RaggedTile::new(multiples).run(call.backend, call.ragged::<T>(0))
        })
    }

    /// Reverses the order along `axis`: of the rows for 0, and within each row for 1. See
    /// [`RaggedTensor::reverse`](crate::RaggedTensor::reverse).
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let backwards = graph.constant(ragged![[1, 2, 3], [4]]).reverse(1);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&backwards, Feed::new())?, ragged![[3, 2, 1], [4]]);
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "flip")]
    pub fn reverse(&self, axis: isize) -> Self {
        self.then("reverse")
            .dims(self.dims().along(axis))
            .kernel(move |call| RaggedReverse::along(axis).run(call.backend, call.ragged::<T>(0)))
    }

    fn begin_slice(&self, selectors: &[Selector]) -> (RaggedSlice, NewNode) {
        (RaggedSlice::new(selectors), self.then("slice").dims(selected(self.dims(), selectors)))
    }
}

fn all_inputs<'c, T: Element>(call: &'c Call<'_, '_>) -> SmallVec<[RaggedView<'c, T>; 2]> {
    (0..call.inputs.len()).map(|input| call.ragged(input)).collect()
}

fn shared_ragged_rank(parts: &[Dims]) -> Result<usize> {
    ensure(!parts.is_empty(), ErrorKind::InvalidArgument, || "there is nothing to join".into())?;
    let due = parts[0].ragged_rank();
    for (number, part) in parts.iter().enumerate() {
        ensure(part.ragged_rank() == due, ErrorKind::Shape, || {
            format!("part {number} has ragged rank {}, not {due}", part.ragged_rank())
        })?;
    }
    Ok(due)
}

/// A new axis after the last ragged one is uniform. Any other adds a ragged dimension.
fn stacked(parts: &[Dims], ragged_rank: usize, axis: isize) -> Result<Dims> {
    let new = match parts.iter().find_map(Dims::rank) {
        Some(rank) => resolve_axis(axis, rank + 1)?,
        // Whatever the rank, a new last axis comes after the ragged ones.
        None if axis == -1 => usize::MAX,
        None => usize::try_from(axis).map_err(|_| {
            Error::new(ErrorKind::Shape, format!("axis {axis} needs a part of known rank"))
        })?,
    };
    if new > ragged_rank {
        let widened: Result<Vec<_>> = parts.iter().map(|part| unsqueezed(part, axis)).collect();
        return Ok(joined(&widened?, axis)?.ragged(ragged_rank));
    }
    joined(parts, new as isize)?.ragged(ragged_rank + 1).edit(|axes| {
        axes[new] = None;
        axes.insert(new, (new == 0).then_some(parts.len()));
        Ok(())
    })
}

/// Each leading position takes a ragged dimension away.
fn selected(x: &Dims, selectors: &[Selector]) -> Result<Dims> {
    let is_position = |axis: &usize| matches!(selectors[*axis], Selector::At(_));
    let leading = (0..selectors.len()).take_while(is_position).count();
    if let Some(axis) =
        (leading..selectors.len().min(x.ragged_rank().saturating_add(1))).find(is_position)
    {
        let message = format!("a position on ragged axis {axis} cannot follow a range");
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    Ok(sliced(x, selectors)?.ragged(x.ragged_rank().saturating_sub(leading)))
}
