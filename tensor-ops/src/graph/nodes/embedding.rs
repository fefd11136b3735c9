//! Lookups and bags in a plain, sharded or quantized table.

use tensor_core::kernel::ensure;
use tensor_core::{Element, ErrorKind, Float, Index, Number, Result, Sequential, Tensor};

use super::reduce::reduced;
use crate::graph::dims::Dims;
use crate::graph::kind::{Kind, TableKind, TensorKind};
use crate::graph::node::{NewNode, Node, RaggedNode};
use crate::graph::operand::Operand;
use crate::graph::value::{Call, Value};
use crate::{AsTable, Combiner, EmbeddingBag, EmbeddingLookup};

impl<T: Element, K: TableKind<T>> Node<T, K> {
    /// This table's row for each id. See [`EmbeddingLookup`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let table = graph.constant(tensor![[1, 2], [3, 4], [5, 6]]);
    /// let rows = table.embedding_lookup([2, 0]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&rows, Feed::new())?, [[5, 6], [1, 2]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn embedding_lookup<I: Index, B: Operand<I, Kind: TensorKind>>(
        &self,
        ids: B,
    ) -> Node<T, B::Kind> {
        EmbeddingLookup::new().node(self, ids)
    }

    /// One pooled row of this table for each bag of ids. See [`EmbeddingBag`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let table = graph.constant(tensor![[1.0f32, 2.0], [3.0, 6.0]]);
    /// let means = table.embedding_bag(ragged![[0, 1], []], Combiner::Mean);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&means, Feed::new())?, [[2.0, 4.0], [0.0, 0.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn embedding_bag<I: Index>(
        &self,
        ids: impl Operand<I, Kind: TensorKind>,
        combiner: Combiner,
    ) -> Node<T>
    where
        T: Number,
    {
        EmbeddingBag::new(combiner).node(self, ids)
    }
}

impl EmbeddingLookup {
    /// A node for the rows of `table` at `ids`, which is ragged if they are.
    pub fn node<T: Element, K: TableKind<T>, I: Index, B: Operand<I, Kind: TensorKind>>(
        &self,
        table: &Node<T, K>,
        ids: B,
    ) -> Node<T, B::Kind> {
        let options = self.clone();
        self.begin(table, &ids.into_node(table.graph())).value(move |call| {
            let ids = <B::Kind>::view::<I>(call.value(1));
            options.run(call.backend, K::table(call.value(0)), ids).map(Value::owned)
        })
    }

    /// [`node`](Self::node) with the rows converted to `U`, as by [`run_as`](Self::run_as).
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let table = graph.constant(tensor![[1.0, 2.0], [3.0, 6.0]].cast::<f16>()?);
    /// let rows: Node<f32> = EmbeddingLookup::new().node_as(&table, [1]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&rows, Feed::new())?, [[3.0, 6.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node_as<
        U: Float,
        T: Float,
        K: TableKind<T>,
        I: Index,
        B: Operand<I, Kind: TensorKind>,
    >(
        &self,
        table: &Node<T, K>,
        ids: B,
    ) -> Node<U, B::Kind> {
        let options = self.clone();
        self.begin(table, &ids.into_node(table.graph())).value(move |call| {
            let ids = <B::Kind>::view::<I>(call.value(1));
            options.run_as::<U, _>(call.backend, K::table(call.value(0)), ids).map(Value::owned)
        })
    }

    fn begin<T: Element, K, I, B>(&self, table: &Node<T, K>, ids: &Node<I, B>) -> NewNode {
        let dims = hollow::<T>(table.dims())
            .and_then(|hollow| self.rules.check(&hollow.open(&Sequential)?))
            .map(|()| with_rows(ids.dims(), table.dims()));
        table.then("embedding_lookup").input(ids).dims(dims)
    }
}

impl EmbeddingBag<'static> {
    /// A node that pools the rows of `table` for each bag of `ids`, dense or ragged.
    pub fn node<T: Number, K: TableKind<T>, I: Index, B: Operand<I, Kind: TensorKind>>(
        &self,
        table: &Node<T, K>,
        ids: B,
    ) -> Node<T> {
        let options = self.clone();
        self.begin(table, &ids.into_node(table.graph())).kernel(move |call| {
            options.run(call.backend, K::table(call.value(0)), <B::Kind>::view::<I>(call.value(1)))
        })
    }

    /// [`node`](Self::node) with the result in `U`, as by [`run_as`](Self::run_as).
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let table = graph.constant(tensor![[1.0, 2.0], [3.0, 6.0]].cast::<f16>()?);
    /// let sums: Node<f32> = EmbeddingBag::new(Combiner::Sum).node_as(&table, ragged![[0, 1]]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&sums, Feed::new())?, [[4.0, 8.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node_as<
        U: Float,
        T: Float,
        K: TableKind<T>,
        I: Index,
        B: Operand<I, Kind: TensorKind>,
    >(
        &self,
        table: &Node<T, K>,
        ids: B,
    ) -> Node<U> {
        let options = self.clone();
        self.begin(table, &ids.into_node(table.graph())).kernel(move |call| {
            options.run_as(
                call.backend,
                K::table(call.value(0)),
                <B::Kind>::view::<I>(call.value(1)),
            )
        })
    }

    /// [`node`](Self::node) for nested ids, whose pooled rows are still ragged.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let table = graph.constant([1.0f32, 10.0]);
    /// let ids = graph.constant(ragged![[[0, 1], [1]], [[0]]]);
    /// let sums = EmbeddingBag::new(Combiner::Sum).node_ragged(&table, &ids);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&sums, Feed::new())?, ragged![[11.0, 10.0], [1.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node_ragged<T: Number, K: TableKind<T>, I: Index>(
        &self,
        table: &Node<T, K>,
        ids: &RaggedNode<I>,
    ) -> RaggedNode<T> {
        let options = self.clone();
        self.begin(table, ids).kernel(move |call| {
            options.run_ragged(call.backend, K::table(call.value(0)), call.ragged::<I>(1))
        })
    }

    /// [`node_as`](Self::node_as) with [`weights`](Self::weights) that are a node.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let table = graph.constant(tensor![[1.0f32, 2.0], [3.0, 6.0]]);
    /// let ids = graph.constant(ragged![[0, 1]]);
    /// let weights = graph.constant(ragged![[2.0f32, 0.5]]);
    /// let sums = EmbeddingBag::new(Combiner::Sum).node_weighted(&table, &ids, &weights);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&sums, Feed::new())?, [[3.5, 7.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node_weighted<U: Float, T: Float, K: TableKind<T>, I: Index, B: TensorKind>(
        &self,
        table: &Node<T, K>,
        ids: &Node<I, B>,
        weights: &Node<U, impl TensorKind>,
    ) -> Node<U> {
        self.weighted(table, ids, weights, |options, call| {
            options.run_as::<U>(call.backend, K::table(call.value(0)), B::view::<I>(call.value(1)))
        })
    }

    /// [`node_ragged`](Self::node_ragged) with [`weights`](Self::weights) that are a node.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let table = graph.constant([1.0f32, 10.0]);
    /// let ids = graph.constant(ragged![[[0, 1], [1]], [[0]]]);
    /// let weights = graph.constant(ragged![[[2.0f32, 0.5], [3.0]], [[4.0]]]);
    /// let sums = EmbeddingBag::new(Combiner::Sum).node_weighted_ragged(&table, &ids, &weights);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&sums, Feed::new())?, ragged![[7.0, 30.0], [4.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node_weighted_ragged<T: Float, K: TableKind<T>, I: Index>(
        &self,
        table: &Node<T, K>,
        ids: &RaggedNode<I>,
        weights: &Node<impl Float, impl TensorKind>,
    ) -> RaggedNode<T> {
        self.weighted(table, ids, weights, |options, call| {
            options.run_ragged(call.backend, K::table(call.value(0)), call.ragged::<I>(1))
        })
    }

    /// A node for [`run_heads`](Self::run_heads).
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let table = graph.constant(tensor![[1.0f32, 2.0], [3.0, 4.0]]);
    /// let weights = graph.constant(tensor![[1.0f32, 0.5], [0.0, 0.5]]);
    /// let sums = EmbeddingBag::new(Combiner::Sum).node_heads(&table, ragged![[0, 1]], &weights);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&sums, Feed::new())?, [[1.0, 3.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node_heads<
        T: Float,
        K: TableKind<T>,
        I: Index,
        B: Operand<I, Kind: TensorKind>,
        W: Float,
        C: TensorKind,
    >(
        &self,
        table: &Node<T, K>,
        ids: B,
        weights: &Node<W, C>,
    ) -> Node<T> {
        let (options, ids) = (self.clone(), ids.into_node(table.graph()));
        let dims = self.clone().weights(&[0f32; 0]).infer::<T>(table.dims(), ids.dims());
        table.then("embedding_bag_heads").input(&ids).input(weights).dims(dims).kernel(
            move |call| {
                let (ids, weights) =
                    (<B::Kind>::view::<I>(call.value(1)), C::view::<W>(call.value(2)));
                options.run_heads(call.backend, K::table(call.value(0)), ids, weights)
            },
        )
    }

    fn weighted<U: Element, Out: Kind<U>, T: Number, K, I, B, W: Float, C: TensorKind>(
        &self,
        table: &Node<T, K>,
        ids: &Node<I, B>,
        weights: &Node<W, C>,
        pool: fn(&EmbeddingBag<'_>, &Call<'_, '_>) -> Result<Out::Output>,
    ) -> Node<U, Out> {
        let (own, theirs) = (weights.dims(), ids.dims());
        // Weights may also be a flat list, or a ragged tensor's flat values.
        let comparable =
            own.ragged_rank() > 0 || theirs.ragged_rank() == 0 && own.rank() != Some(1);
        let fit = ensure(!comparable || own.merge(theirs).is_ok(), ErrorKind::Shape, || {
            format!("the weights have shape {own}, but the ids {theirs}")
        });
        let dims = fit.and(self.clone().weights(&[0f32; 0]).infer::<T>(table.dims(), theirs));
        let options = self.clone();
        table
            .then("embedding_bag")
            .input(ids)
            .input(weights)
            .dims(dims)
            .kernel(move |call| pool(&options.clone().weights(&C::view::<W>(call.value(2))), call))
    }

    fn begin<T: Number, K, I, B>(&self, table: &Node<T, K>, ids: &Node<I, B>) -> NewNode {
        table.then("embedding_bag").input(ids).dims(self.infer::<T>(table.dims(), ids.dims()))
    }

    fn infer<T: Number>(&self, table: &Dims, ids: &Dims) -> Result<Dims> {
        self.check_combiner::<T>()?;
        self.rules.check(&hollow::<T>(table)?.open(&Sequential)?)?;
        Ok(with_rows(&reduced(ids, -1, false)?, table))
    }
}

/// A table with the rows of `table` and no columns. It is enough to check the options by.
fn hollow<T: Element>(table: &Dims) -> Result<Tensor<T>> {
    ensure(table.rank() != Some(0), ErrorKind::Shape, || {
        "the table is a scalar, with no rows".into()
    })?;
    Tensor::zeros([table.dim(0).unwrap_or(isize::MAX as usize), 0])
}

/// The shape of a row of `table` for each position of `lead`.
fn with_rows(lead: &Dims, table: &Dims) -> Dims {
    let known = lead.axes().zip(table.axes());
    known
        .map_or_else(Dims::unknown, |(lead, table)| Dims::join(&[lead, &table[1..]]))
        .ragged(lead.ragged_rank())
}
