//! The gathers.

use tensor_core::kernel::{ensure, resolve_axis};
use tensor_core::{Element, Error, ErrorKind, Index, Result};

use crate::graph::dims::{Axes, Dim, Dims, agree, at_most};
use crate::graph::kind::TensorKind;
use crate::graph::node::{NewNode, Node, RaggedNode};
use crate::graph::operand::Input;
use crate::{BooleanMask, Gather, GatherElements, GatherNd, Nonzero, RaggedGather, RaggedMask};

impl<T: Element> Node<T> {
    /// The slices at `indices` along `axis`. See [`Gather`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let columns = graph.constant(tensor![[1, 2, 3], [4, 5, 6]]).gather([2, 0], 1);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&columns, Feed::new())?, [[3, 1], [6, 4]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn gather<I: Index>(&self, indices: impl Input<I>, axis: isize) -> Self {
        Gather::along(axis).node(self, indices)
    }

    /// The slices at the coordinates in the last axis of `indices`. See [`GatherNd`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let x = graph.constant(tensor![[1, 2, 3], [4, 5, 6]]);
    /// let picked = x.gather_nd(tensor![[1, 0], [0, 2]]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&picked, Feed::new())?, [4, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn gather_nd<I: Index>(&self, indices: impl Input<I>) -> Self {
        GatherNd::new().node(self, indices)
    }

    /// One element for each of `index`, along `axis`. See [`GatherElements`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let x = graph.constant(tensor![[1, 2, 3], [4, 5, 6]]);
    /// let picked = x.gather_elements(tensor![[2], [0]], 1);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&picked, Feed::new())?, [[3], [4]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn gather_elements<I: Index>(&self, index: impl Input<I>, axis: isize) -> Self {
        let index = index.into_node(self.graph());
        let fit = check_fit(index.dims(), "input", self.dims(), Some(axis));
        let node =
            self.then("gather_elements").input(&index).dims(fit.map(|()| index.dims().clone()));
        node.kernel(move |call| {
            GatherElements::along(axis).run(call.backend, call.dense::<T>(0), call.dense::<I>(1))
        })
    }

    /// The slices where `mask` is true. See [`BooleanMask`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let x = graph.constant([3, -1, 4]);
    /// let positive = x.boolean_mask(x.greater(0));
    /// assert_eq!(Session::new(graph, Sequential)?.run(&positive, Feed::new())?, [3, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn boolean_mask(&self, mask: impl Input<bool>) -> Self {
        BooleanMask::along(0).node(self, mask)
    }

    /// The coordinates of the elements that are not zero. See [`Nonzero`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let at = graph.constant(tensor![[0, 7], [8, 0]]).nonzero();
    /// assert_eq!(Session::new(graph, Sequential)?.run(&at, Feed::new())?, [[0, 1], [1, 0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn nonzero(&self) -> Node<i64> {
        let node = self.then("nonzero").dims(Ok([None, self.dims().rank()].into()));
        node.kernel(|call| Nonzero::new().run(call.backend, call.dense::<T>(0)))
    }
}

impl<T: Element> RaggedNode<T> {
    /// The rows that `indices`, whose rank must be known, name. See [`RaggedGather`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let rows = graph.constant(ragged![[1, 2], [], [3]]).gather_rows([2, 0]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&rows, Feed::new())?, ragged![[3], [1, 2]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn gather_rows<I: Index>(&self, indices: impl Input<I>) -> Self {
        let indices = indices.into_node(self.graph());
        let node = self
            .then("gather_rows")
            .input(&indices)
            .dims(gathered_rows(self.dims(), indices.dims()));
        node.kernel(|call| {
            RaggedGather::new().run_rows(call.backend, call.ragged::<T>(0), call.dense::<I>(1))
        })
    }

    /// For each row, the positions that the same row of `indices` names. See [`RaggedGather`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let x = graph.constant(ragged![[1, 2], [], [3]]);
    /// let picked = x.gather_within(&graph.constant(ragged![[1], [], [0, 0]]));
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&picked, Feed::new())?, ragged![[2], [], [3, 3]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn gather_within<I: Index>(&self, indices: &RaggedNode<I>) -> Self {
        self.within("gather_within", indices).kernel(|call| {
            RaggedGather::new().run_within(call.backend, call.ragged::<T>(0), call.ragged::<I>(1))
        })
    }

    /// Every row, and in it what `mask` marks. See [`RaggedMask`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let x = graph.constant(ragged![[1, 2], [], [3]]);
    /// let large = x.boolean_mask(&x.greater(1));
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&large, Feed::new())?, ragged![[2], [], [3]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn boolean_mask(&self, mask: &RaggedNode<bool>) -> Self {
        self.within("boolean_mask", mask)
            .kernel(|call| RaggedMask::new().run(call.backend, call.ragged::<T>(0), call.ragged(1)))
    }

    /// The rows that `mask` marks. See [`RaggedMask`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let x = graph.constant(ragged![[1, 2], [], [3]]);
    /// let filled = x.mask_rows(x.row_lengths().greater(0));
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&filled, Feed::new())?, ragged![[1, 2], [3]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn mask_rows(&self, mask: impl Input<bool>) -> Self {
        let mask = mask.into_node(self.graph());
        let dims = (mask.dims().merge(&[self.dims().dim(0)].into()))
            .and_then(|_| gathered_rows(self.dims(), &Dims::of_rank(1)));
        let node = self.then("mask_rows").input(&mask).dims(dims);
        node.kernel(|call| {
            RaggedMask::new().run_rows(call.backend, call.ragged::<T>(0), call.dense(1))
        })
    }

    /// Begins a node that keeps the rows, and picks inside them by those of `picks`.
    fn within<P>(&self, operation: &'static str, picks: &RaggedNode<P>) -> NewNode {
        let (own, theirs) = (self.dims(), picks.dims());
        let fits = agree(own.dim(0), theirs.dim(0)) && theirs.ragged_rank() <= own.ragged_rank();
        let fit =
            ensure(fits, ErrorKind::Shape, || format!("shapes {own} and {theirs} have other rows"));
        self.then(operation).input(picks).dims(fit.map(|()| own.clone()))
    }
}

/// Each axis of `indices` after its first becomes a ragged one.
fn gathered_rows(x: &Dims, indices: &Dims) -> Result<Dims> {
    let Some([rows, added @ ..]) = indices.axes() else {
        let message = format!("the indices need a known rank above 0, but have shape {indices}");
        return Err(Error::new(ErrorKind::Shape, message));
    };
    let under = |own: &[Dim]| Dims::join(&[&[*rows], &vec![None; added.len()], &own[1..]]);
    Ok(x.axes().map(under).unwrap_or_default().ragged(x.ragged_rank() + added.len()))
}

impl Gather {
    /// A node that gathers from `params`.
    pub fn node<T: Element, I: Index>(&self, params: &Node<T>, indices: impl Input<I>) -> Node<T> {
        let (options, indices) = (self.clone(), indices.into_node(params.graph()));
        let node =
            params.then("gather").input(&indices).dims(self.infer(params.dims(), indices.dims()));
        node.kernel(move |call| options.run(call.backend, call.dense::<T>(0), call.dense::<I>(1)))
    }

    /// A node for [`run_ragged`](Self::run_ragged), where either input may be ragged. Their ranks must be known.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let ids = graph.constant(ragged![[2, 0], []]);
    /// let items = Gather::along(0).node_ragged(&graph.constant([10, 20, 30]), &ids);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&items, Feed::new())?, ragged![[30, 10], []]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node_ragged<T: Element, I: Index, K: TensorKind, B: TensorKind>(
        &self,
        params: &Node<T, K>,
        indices: &Node<I, B>,
    ) -> RaggedNode<T> {
        let (options, dims) = (self.clone(), self.infer_ragged(params.dims(), indices.dims()));
        params.then("gather").input(indices).dims(dims).kernel(move |call| {
            options.run_ragged(
                call.backend,
                K::view::<T>(call.value(0)),
                B::view::<I>(call.value(1)),
            )
        })
    }

    fn infer_ragged(&self, params: &Dims, indices: &Dims) -> Result<Dims> {
        let Some((rank, theirs)) = params.rank().zip(indices.rank()) else {
            let message = format!("shapes {params} and {indices} need known ranks");
            return Err(Error::new(ErrorKind::Shape, message));
        };
        let ragged_rank = match resolve_axis(self.axis, rank)? {
            0 if params.ragged_rank() == 0 && indices.ragged_rank() > 0 => indices.ragged_rank(),
            0 => params.ragged_rank().max(1) + theirs.saturating_sub(1),
            _ => params.ragged_rank().max(1),
        };
        let dims = self.infer(params, indices)?.edit(|axes| {
            axes.iter_mut().skip(1).take(ragged_rank).for_each(|dim| *dim = None);
            Ok(())
        });
        Ok(dims?.ragged(ragged_rank))
    }

    fn infer(&self, params: &Dims, indices: &Dims) -> Result<Dims> {
        params.along(self.axis)?;
        let Some((params, indices)) = params.axes().zip(indices.axes()) else {
            return Ok(Dims::unknown());
        };
        let (axis, batch_dims) = (resolve_axis(self.axis, params.len())?, self.batch_dims);
        let batch = shared_batch(&params[..axis], indices, batch_dims)?;
        Ok(Dims::join(&[
            &batch,
            &params[batch_dims..axis],
            &indices[batch_dims..],
            &params[axis + 1..],
        ]))
    }
}

impl GatherNd {
    /// A node that gathers from `params`.
    pub fn node<T: Element, I: Index>(&self, params: &Node<T>, indices: impl Input<I>) -> Node<T> {
        let (options, indices) = (self.clone(), indices.into_node(params.graph()));
        let dims = addressed(params.dims(), indices.dims(), self.batch_dims);
        let node = params.then("gather_nd").input(&indices).dims(dims);
        node.kernel(move |call| options.run(call.backend, call.dense::<T>(0), call.dense::<I>(1)))
    }
}

impl BooleanMask {
    /// A node that keeps the slices of `x` where `mask` is true.
    pub fn node<T: Element>(&self, x: &Node<T>, mask: impl Input<bool>) -> Node<T> {
        let (options, mask) = (self.clone(), mask.into_node(x.graph()));
        let node = x.then("boolean_mask").input(&mask).dims(self.infer(x.dims(), mask.dims()));
        node.kernel(move |call| {
            options.run(call.backend, call.dense::<T>(0), call.dense::<bool>(1))
        })
    }

    fn infer(&self, x: &Dims, mask: &Dims) -> Result<Dims> {
        let Some((axes, depth)) = x.axes().zip(mask.rank()) else { return Ok(Dims::unknown()) };
        let (outer, rest) = axes.split_at(resolve_axis(self.axis, axes.len())?);
        let fits =
            depth > 0 && rest.get(..depth).is_some_and(|own| mask.merge(&own.into()).is_ok());
        ensure(fits, ErrorKind::Shape, || {
            format!("a mask of shape {mask} does not match shape {x} from axis {} on", outer.len())
        })?;
        Ok(Dims::join(&[outer, &[None], &rest[depth..]]))
    }
}

/// The first `count` dimensions, which both sides must have.
fn shared_batch(params: &[Dim], indices: &[Dim], count: usize) -> Result<Axes> {
    ensure(count <= params.len().min(indices.len()), ErrorKind::Shape, || {
        format!("the input and the indices do not have {count} batch axes")
    })?;
    Dims::from(&params[..count]).merge(&indices[..count].into())?.require_rank(count, "the batch")
}

/// The shape of the slices of `params` at the coordinates in the last axis of `indices`.
pub(super) fn addressed(params: &Dims, indices: &Dims, batch_dims: usize) -> Result<Dims> {
    ensure(indices.rank() != Some(0), ErrorKind::Shape, || {
        "the indices are a scalar, with no axis of coordinates".into()
    })?;
    let (Some(axes), Some([list @ .., Some(depth)])) = (params.axes(), indices.axes()) else {
        return Ok(Dims::unknown());
    };
    let batch = shared_batch(axes, list, batch_dims)?;
    ensure(*depth <= axes.len() - batch_dims, ErrorKind::Shape, || {
        format!("indices of shape {indices} hold more coordinates than shape {params} has axes")
    })?;
    Ok(Dims::join(&[&batch, &list[batch_dims..], &axes[batch_dims + depth..]]))
}

/// Fails if `index` has another rank than `other`, or is larger on an axis other than `free`. An
/// index that is known to be empty fits anything.
pub(super) fn check_fit(index: &Dims, name: &str, other: &Dims, free: Option<isize>) -> Result<()> {
    let Some(theirs) = other.axes() else { return Ok(()) };
    let free = free.map(|axis| resolve_axis(axis, theirs.len())).transpose()?;
    let Some(own) = index.axes().filter(|own| !own.contains(&Some(0))) else { return Ok(()) };
    let fits = |axis| Some(axis) == free || at_most(own[axis], theirs[axis]);
    ensure(own.len() == theirs.len() && (0..own.len()).all(fits), ErrorKind::Shape, || {
        format!("an index of shape {index} does not fit in the {name}, of shape {other}")
    })
}
