//! Fused search and scoring in a plain, sharded or quantized table.

use std::any::Any;

use tensor_core::kernel::ensure;
use tensor_core::{ErrorKind, Float, Index, Result};

use super::filter::{FilterNodes, as_matrix, lists_for};
use crate::graph::dims::{Dim, Dims, agree};
use crate::graph::fetch::{self, Fetch, Wanted};
use crate::graph::kind::TableKind;
use crate::graph::node::{NewNode, Node, RaggedNode};
use crate::graph::operand::Input;
use crate::graph::plan::Results;
use crate::graph::value::Call;
use crate::{Hits, Score, Search};

/// The nodes of a search. Fetching the whole gives [`Hits`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HitsNodes {
    /// Each query's best items, by their ids in the whole table.
    pub ids: RaggedNode<i64>,
    /// Their scores.
    pub scores: RaggedNode<f32>,
}

impl HitsNodes {
    pub(super) fn new(
        node: NewNode,
        dims: Result<Dims>,
        search: impl Fn(&Call<'_, '_>) -> Result<Hits> + Send + Sync + 'static,
    ) -> Self {
        let (ids, scores) = node.pair(dims, ["ids", "scores"], move |call| {
            search(call).map(|hits| [Box::new(hits.ids) as Box<dyn Any>, Box::new(hits.scores)])
        });
        Self { ids, scores }
    }
}

impl fetch::Sealed for HitsNodes {}

impl Fetch for HitsNodes {
    type Output = Hits;

    fn list<'f>(&'f self, wanted: &mut Wanted<'f>) {
        self.ids.list(wanted);
        self.scores.list(wanted);
    }

    fn collect(&self, results: &Results<'_, '_>) -> Result<Hits> {
        Ok(Hits { ids: self.ids.collect(results)?, scores: self.scores.collect(results)? })
    }
}

impl<T: Float, K: TableKind<T>> Node<T, K> {
    /// The `k` rows of this table with the largest inner product with each query. See [`Search`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let table = graph.constant(tensor![[1.0f32, 0.0], [0.0, 1.0], [2.0, 2.0]]);
    /// let hits = table.search([1.0, 3.0], 2);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&hits.ids, Feed::new())?, ragged![[2, 1]]);
    /// assert_eq!(session.run(&hits.scores, Feed::new())?, ragged![[8.0, 3.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn search(&self, queries: impl Input<f32>, k: usize) -> HitsNodes {
        Search::new(k).node(self, queries)
    }

    /// The inner product of each query with its own `candidates` in this table. See [`Score`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let table = graph.constant(tensor![[1.0f32, 0.0], [0.0, 1.0], [2.0, 2.0]]);
    /// let scores = table.score([1.0, 3.0], &graph.constant(ragged![[2, 0]]));
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&scores, Feed::new())?, ragged![[8.0, 1.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn score<I: Index>(
        &self,
        queries: impl Input<f32>,
        candidates: &RaggedNode<I>,
    ) -> RaggedNode<f32> {
        Score::new().node(self, queries, candidates)
    }
}

impl Search {
    /// The nodes for a search of `table`.
    pub fn node<T: Float, K: TableKind<T>>(
        &self,
        table: &Node<T, K>,
        queries: impl Input<f32>,
    ) -> HitsNodes {
        self.node_filtered(table, queries, &FilterNodes::new())
    }

    /// The nodes for [`run_filtered`](Self::run_filtered).
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let table = graph.constant(tensor![[1.0f32, 0.0], [0.0, 1.0], [2.0, 2.0]]);
    /// let unseen = FilterNodes::new().exclude(&graph.constant(ragged![[2]]));
    /// let hits = Search::new(2).node_filtered(&table, [1.0, 3.0], &unseen);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&hits.ids, Feed::new())?, ragged![[1, 0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node_filtered<T: Float, K: TableKind<T>>(
        &self,
        table: &Node<T, K>,
        queries: impl Input<f32>,
        filter: &FilterNodes,
    ) -> HitsNodes {
        let (options, queries) = (self.clone(), queries.into_node(table.graph()));
        let (node, inputs) = filter.attach(table.then("search").input(&queries));
        let dims = count_queries(table.dims(), queries.dims())
            .and_then(|count| filter.infer(count, table.dims().dim(0)));
        HitsNodes::new(node, dims, move |call| {
            let (table, filter) = (K::table(call.value(0)), inputs.filter(call));
            options.run_filtered(call.backend, table, call.dense(1), &filter)
        })
    }

    /// The nodes for [`run_among`](Self::run_among).
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let table = graph.constant(tensor![[1.0f32, 0.0], [0.0, 1.0], [2.0, 2.0]]);
    /// let candidates = graph.constant(ragged![[0, 1]]);
    /// let hits = Search::new(1).node_among(&table, [1.0, 3.0], &candidates);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&hits.ids, Feed::new())?, ragged![[1]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node_among<T: Float, K: TableKind<T>, I: Index>(
        &self,
        table: &Node<T, K>,
        queries: impl Input<f32>,
        candidates: &RaggedNode<I>,
    ) -> HitsNodes {
        let (options, (node, dims)) = (self.clone(), among("search", table, queries, candidates));
        HitsNodes::new(node, dims, move |call| {
            options.run_among(
                call.backend,
                K::table(call.value(0)),
                call.dense(1),
                call.ragged::<I>(2),
            )
        })
    }
}

impl Score {
    /// A node for the score of each query with its own `candidates`.
    pub fn node<T: Float, K: TableKind<T>, I: Index>(
        &self,
        table: &Node<T, K>,
        queries: impl Input<f32>,
        candidates: &RaggedNode<I>,
    ) -> RaggedNode<f32> {
        let (options, (node, dims)) = (self.clone(), among("score", table, queries, candidates));
        node.dims(dims).kernel(move |call| {
            options.run(call.backend, K::table(call.value(0)), call.dense(1), call.ragged::<I>(2))
        })
    }
}

fn among<T, K, I>(
    operation: &'static str,
    table: &Node<T, K>,
    queries: impl Input<f32>,
    candidates: &RaggedNode<I>,
) -> (NewNode, Result<Dims>) {
    let queries = queries.into_node(table.graph());
    let dims = count_queries(table.dims(), queries.dims())
        .and_then(|count| lists_for(count, Some(candidates.dims()), "the candidates"));
    (table.then(operation).input(&queries).input(candidates), dims)
}

fn count_queries(table: &Dims, queries: &Dims) -> Result<Dim> {
    let (count, width) = as_matrix(queries, "the queries")?;
    ensure(agree(width, table.require_rank(2, "the table")?[1]), ErrorKind::Shape, || {
        format!("queries of shape {queries} are not as wide as a table of shape {table}")
    })?;
    Ok(count)
}
