//! A ragged tensor's components, and building one from them.

use tensor_core::kernel::ensure;
use tensor_core::{Backend, Element, ErrorKind, Index, Result, Tensor, s};
use tensor_ragged::kernel::rowids;
use tensor_ragged::{RaggedTensor, RaggedView};

use crate::graph::dims::{Dim, Dims};
use crate::graph::node::{NewNode, Node, RaggedNode};
use crate::graph::operand::Input;

impl<T: Element> RaggedNode<T> {
    /// Makes row `i` from `values[row_splits[i]..row_splits[i + 1]]`.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let rows = RaggedNode::from_row_splits(&graph.constant([1, 2, 3]), [0, 2, 2, 3]);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&rows, Feed::new())?, ragged![[1, 2], [], [3]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_row_splits(values: &Node<T>, row_splits: impl Input<i64>) -> Self {
        let splits = row_splits.into_node(values.graph());
        let rows = list_len(&splits).map(|len| len?.checked_sub(1));
        divide("from_row_splits", values, rows).input(&splits).kernel(|call| {
            RaggedTensor::from_row_splits(call.tensor::<T>(0)?, call.tensor::<i64>(1)?)
        })
    }

    /// Deals `values` to rows of the given lengths.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let rows = RaggedNode::from_row_lengths(&graph.constant([1, 2, 3]), [2, 0, 1]);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&rows, Feed::new())?, ragged![[1, 2], [], [3]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_row_lengths<I: Index>(values: &Node<T>, row_lengths: impl Input<I>) -> Self {
        let lengths = row_lengths.into_node(values.graph());
        divide("from_row_lengths", values, list_len(&lengths))
            .input(&lengths)
            .kernel(|call| RaggedTensor::from_row_lengths(call.tensor::<T>(0)?, call.dense::<I>(1)))
    }

    /// Puts each of `values` in the row that its sorted id names, out of `nrows`.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let rows = RaggedNode::from_value_rowids(&graph.constant([1, 2, 3]), [0, 0, 2], 3);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&rows, Feed::new())?, ragged![[1, 2], [], [3]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_value_rowids<I: Index, N: Index>(
        values: &Node<T>,
        value_rowids: impl Input<I>,
        nrows: impl Input<N>,
    ) -> Self {
        let (ids, nrows) =
            (value_rowids.into_node(values.graph()), nrows.into_node(values.graph()));
        let rows = list_len(&ids).and(nrows.known_count("nrows"));
        divide("from_value_rowids", values, rows).input(&ids).input(&nrows).kernel(|call| {
            let nrows = call.count::<N>(2, "nrows")?;
            RaggedTensor::from_value_rowids(call.tensor::<T>(0)?, call.dense::<I>(1), nrows)
        })
    }

    /// The [`values`](RaggedTensor::values) of a node with several ragged dimensions: its rows joined
    /// end to end. With only one, they are the [`flat_values`](Self::flat_values).
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let lists = graph.constant(ragged![[[1], [2, 3]], [[4]]]).ragged_values();
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&lists, Feed::new())?, ragged![[1], [2, 3], [4]]);
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "values")]
    #[expect(clippy::disallowed_methods, reason = "an owned tensor shares its values")]
    pub fn ragged_values(&self) -> Self {
        let (axes, ragged_rank) = (self.dims().axes(), self.dims().ragged_rank() - 1);
        let dims = axes.map(|axes| Dims::from(&axes[1..])).unwrap_or_default().ragged(ragged_rank);
        let node = self.then("ragged_values").dims(Ok(dims));
        node.kernel(|call| call.value(0).to_ragged::<T>(call.backend)?.values()?.into_ragged())
    }

    /// The values without any ragged dimension. Nothing is copied.
    ///
    /// See the example at [`row_splits`](Self::row_splits).
    #[doc(alias = "values")]
    pub fn flat_values(&self) -> Node<T> {
        let inner = self.dims().axes().map(|axes| &axes[self.dims().ragged_rank()..]);
        let node = self.then("flat_values").dims(Ok(inner.map(Dims::from).unwrap_or_default()));
        node.value(|call| Ok(call.value(0).flat_values::<T>()))
    }

    /// The same rows over other flat values.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let rows = graph.constant(ragged![[1, 2], [], [3]]).with_flat_values([7, 8, 9]);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&rows, Feed::new())?, ragged![[7, 8], [], [9]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn with_flat_values<U: Element>(&self, flat_values: impl Input<U>) -> RaggedNode<U> {
        let (values, ragged_rank) =
            (flat_values.into_node(self.graph()), self.dims().ragged_rank());
        let dims = nested(self.dims().dim(0), ragged_rank, values.dims());
        let node = self.then("with_flat_values").input(&values).dims(dims);
        node.kernel(|call| call.ragged::<T>(0).with_flat_values(call.tensor::<U>(1)?))
    }

    /// The number of rows, as a scalar.
    ///
    /// See the example at [`row_splits`](Self::row_splits).
    pub fn nrows(&self) -> Node<i64> {
        let known = vec![self.dims().dim(0).and_then(|rows| i64::try_from(rows).ok())];
        let node = self.then("nrows").dims(Ok(Dims::scalar())).contents(Some(known));
        node.kernel(|call| Ok(Tensor::scalar(call.ragged::<T>(0).nrows() as i64)))
    }

    /// Where each row starts, and where the last one ends. They start at 0, whatever was fed.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let x = graph.constant(ragged![[7, 8], [], [9]]);
    /// let (values, nrows) = (x.flat_values(), x.nrows());
    /// let (splits, starts, limits) = (x.row_splits(), x.row_starts(), x.row_limits());
    /// let (lengths, rowids, shape) = (x.row_lengths(), x.value_rowids(), x.bounding_shape());
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&values, Feed::new())?, [7, 8, 9]);
    /// assert_eq!(session.run(&nrows, Feed::new())?, 3);
    /// assert_eq!(session.run(&splits, Feed::new())?, [0, 2, 2, 3]);
    /// assert_eq!(session.run(&starts, Feed::new())?, [0, 2, 2]);
    /// assert_eq!(session.run(&limits, Feed::new())?, [2, 2, 3]);
    /// assert_eq!(session.run(&lengths, Feed::new())?, [2, 0, 1]);
    /// assert_eq!(session.run(&rowids, Feed::new())?, [0, 0, 2]);
    /// assert_eq!(session.run(&shape, Feed::new())?, [3, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn row_splits(&self) -> Node<i64> {
        let len = self.dims().dim(0).and_then(|rows| rows.checked_add(1));
        self.component("row_splits", len, |_, x| x.owned_level(0))
    }

    /// The row splits of each ragged dimension, outermost first.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let levels = graph.constant(ragged![[[1], [2, 3]], [[4]]]).nested_row_splits();
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&levels, Feed::new())?, [tensor![0, 2, 3], tensor![0, 1, 3, 4]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn nested_row_splits(&self) -> Vec<Node<i64>> {
        let inner = |depth| self.component("row_splits", None, move |_, x| x.owned_level(depth));
        [self.row_splits()].into_iter().chain((1..self.dims().ragged_rank()).map(inner)).collect()
    }

    /// Where each row starts.
    ///
    /// See the example at [`row_splits`](Self::row_splits).
    pub fn row_starts(&self) -> Node<i64> {
        self.row_splits().slice(s![..-1])
    }

    /// Where each row ends.
    ///
    /// See the example at [`row_splits`](Self::row_splits).
    pub fn row_limits(&self) -> Node<i64> {
        self.row_splits().slice(s![1..])
    }

    /// The length of each row.
    ///
    /// See the example at [`row_splits`](Self::row_splits).
    pub fn row_lengths(&self) -> Node<i64> {
        self.component("row_lengths", self.dims().dim(0), |_, x| Ok(x.row_lengths().into()))
    }

    /// The row of each value.
    ///
    /// See the example at [`row_splits`](Self::row_splits).
    pub fn value_rowids(&self) -> Node<i64> {
        self.component("value_rowids", None, |backend, x| rowids(backend, x.levels()[0]))
    }

    /// The smallest dense shape that holds every row.
    ///
    /// See the example at [`row_splits`](Self::row_splits).
    pub fn bounding_shape(&self) -> Node<i64> {
        self.component("bounding_shape", self.dims().rank(), |_, x| {
            Ok(x.bounding_shape().into_iter().map(|dim| dim as i64).collect())
        })
    }

    fn component(
        &self,
        operation: &'static str,
        len: Dim,
        read: impl Fn(&dyn Backend, &RaggedView<'_, T>) -> Result<Tensor<i64>> + Send + Sync + 'static,
    ) -> Node<i64> {
        self.then(operation)
            .dims(Ok([len].into()))
            .kernel(move |call| read(call.backend, &call.ragged(0)))
    }
}

pub(super) fn list_len<I>(list: &Node<I>) -> Result<Dim> {
    Ok(list.dims().require_rank(1, "what describes the rows")?[0])
}

fn divide<T>(operation: &'static str, values: &Node<T>, rows: Result<Dim>) -> NewNode {
    values.then(operation).dims(rows.and_then(|rows| nested(rows, 1, values.dims())))
}

/// The shape of `rows` rows with `ragged_rank` ragged dimensions over flat `values`.
fn nested(rows: Dim, ragged_rank: usize, values: &Dims) -> Result<Dims> {
    ensure(values.rank() != Some(0), ErrorKind::Shape, || "the values cannot be a scalar".into())?;
    let over = |values: &[Dim]| Dims::join(&[&[rows], &vec![None; ragged_rank], &values[1..]]);
    Ok(values.axes().map(over).unwrap_or_default().ragged(ragged_rank))
}
