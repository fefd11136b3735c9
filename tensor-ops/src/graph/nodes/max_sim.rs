//! Late interaction.

use tensor_core::kernel::ensure;
use tensor_core::{ErrorKind, Float, Index, Result};

use super::filter::{FilterNodes, lists_for};
use super::search::HitsNodes;
use crate::graph::dims::{Dim, Dims, agree};
use crate::graph::kind::TensorKind;
use crate::graph::node::{Node, RaggedNode};
use crate::{MaxSim, MaxSimSearch};

impl<Q: Float, K: TensorKind> Node<Q, K> {
    /// The score of each of these queries for each document. See [`MaxSim`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let documents = graph.constant(tensor![[[2.0], [5.0]]]);
    /// let scores = graph.constant(tensor![[[1.0], [-1.0]]]).max_sim(&documents);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&scores, Feed::new())?, [[3.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn max_sim<T: Float, D: TensorKind>(&self, documents: &Node<T, D>) -> Node<Q> {
        let dims = counts(self.dims(), documents.dims()).map(Dims::from);
        self.then("max_sim").input(documents).dims(dims).kernel(|call| {
            MaxSim::new().run(
                call.backend,
                K::view::<Q>(call.value(0)),
                D::view::<T>(call.value(1)),
            )
        })
    }
}

impl MaxSim {
    /// A node for [`run_among`](Self::run_among).
    pub fn node_among<Q: Float, T: Float, I: Index, K: TensorKind, D: TensorKind>(
        &self,
        queries: &Node<Q, K>,
        documents: &Node<T, D>,
        candidates: &RaggedNode<I>,
    ) -> RaggedNode<Q> {
        let dims = counts(queries.dims(), documents.dims())
            .and_then(|[count, _]| lists_for(count, Some(candidates.dims()), "the candidates"));
        let (options, node) =
            (self.clone(), queries.then("max_sim").input(documents).input(candidates));
        node.dims(dims).kernel(move |call| {
            let (queries, documents) = (K::view::<Q>(call.value(0)), D::view::<T>(call.value(1)));
            options.run_among(call.backend, queries, documents, call.ragged::<I>(2))
        })
    }
}

impl MaxSimSearch {
    /// The nodes for a search of `documents`.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let documents = graph.constant(tensor![[[2.0]], [[7.0]]]);
    /// let hits = MaxSimSearch::new(1).node(&documents, &graph.constant(tensor![[[1.0]]]));
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&hits.ids, Feed::new())?, ragged![[1]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node<T: Float>(
        &self,
        documents: &Node<T, impl TensorKind>,
        queries: &Node<f32, impl TensorKind>,
    ) -> HitsNodes {
        self.node_filtered(documents, queries, &FilterNodes::new())
    }

    /// The nodes for [`run_filtered`](Self::run_filtered).
    pub fn node_filtered<T: Float, K: TensorKind, D: TensorKind>(
        &self,
        documents: &Node<T, D>,
        queries: &Node<f32, K>,
        filter: &FilterNodes,
    ) -> HitsNodes {
        let dims = counts(queries.dims(), documents.dims())
            .and_then(|[queries, items]| filter.infer(queries, items));
        let (options, (node, filter)) =
            (self.clone(), filter.attach(queries.then("max_sim_search").input(documents)));
        HitsNodes::new(node, dims, move |call| {
            let (queries, documents) = (K::view::<f32>(call.value(0)), D::view::<T>(call.value(1)));
            options.run_filtered(call.backend, documents, queries, &filter.filter(call))
        })
    }
}

/// The numbers of queries and of documents.
fn counts(queries: &Dims, documents: &Dims) -> Result<[Dim; 2]> {
    let (own, theirs) =
        (queries.require_rank(3, "the queries")?, documents.require_rank(3, "the documents")?);
    ensure(agree(own[2], theirs[2]), ErrorKind::Shape, || {
        format!("the tokens of shapes {queries} and {documents} have different widths")
    })?;
    Ok([own[0], theirs[0]])
}
