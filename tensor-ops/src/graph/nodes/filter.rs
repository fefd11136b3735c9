//! Filters whose lists and masks are nodes.

use tensor_core::kernel::ensure;
use tensor_core::{ErrorKind, Index, Result};

use crate::Filter;
use crate::graph::dims::{Dim, Dims, agree};
use crate::graph::node::{NewNode, Node, RaggedNode};
use crate::graph::value::{Call, Value};

/// A [`Filter`] made of nodes, for `node_filtered`.
///
/// ```
/// use tensor_ops::graph::{Feed, FilterNodes, Graph, Session};
/// use tensor_ops::{Sequential, TopK, ragged, tensor};
///
/// let graph = Graph::new();
/// let scores = graph.constant(tensor![[9, 8, 7]]);
/// let seen = graph.ragged_placeholder::<u32>("seen", [None, None]);
/// let best = TopK::new(1).node_filtered(&scores, &FilterNodes::new().exclude(&seen));
///
/// let session = Session::new(graph, Sequential)?;
/// assert_eq!(session.run(&best.indices, Feed::new().with(&seen, &ragged![[0]]))?, ragged![[1]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct FilterNodes {
    /// The nodes of any type, each with what makes its value a part of a filter.
    parts: Vec<(Node<(), ()>, Narrow)>,
}

type Narrow = for<'v> fn(Filter<'v>, &'v Value<'_>) -> Filter<'v>;

impl FilterNodes {
    /// A filter that passes everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`Filter::exclude`]: a list of ids for each query.
    pub fn exclude<I: Index>(self, ids: &RaggedNode<I>) -> Self {
        self.with(ids, |filter, ids| filter.exclude_view(&ids.ragged::<I>()))
    }

    /// As [`Filter::allow`]: one mask over the items, for all queries.
    pub fn allow(self, mask: &Node<bool>) -> Self {
        self.with(mask, |filter, mask| filter.allow_view(mask.dense()))
    }

    fn with<T, K>(mut self, node: &Node<T, K>, narrow: Narrow) -> Self {
        self.parts.push((Node::from_signature(node.signature.clone()), narrow));
        self
    }

    /// Makes the filter's nodes the last inputs of `node`.
    pub(super) fn attach(&self, node: NewNode) -> (NewNode, FilterInputs) {
        let node = self.parts.iter().fold(node, |node, (part, _)| node.input(part));
        (node, FilterInputs(self.parts.iter().map(|&(_, narrow)| narrow).collect()))
    }

    /// The shape of what passes, for each of `queries`, out of `items`.
    pub(super) fn infer(&self, queries: Dim, items: Dim) -> Result<Dims> {
        let mut passed = lists_for(queries, None, "the excluded ids")?;
        for dims in self.parts.iter().map(|(part, _)| part.dims()) {
            if dims.ragged_rank() > 0 {
                passed = lists_for(passed.dim(0), Some(dims), "the excluded ids")?;
            } else {
                let fits = agree(dims.require_rank(1, "the allow mask")?[0], items);
                ensure(fits, ErrorKind::Shape, || {
                    let items = items.unwrap_or(0);
                    format!("the allow mask has shape {dims}, but there are {items} items")
                })?;
            }
        }
        Ok(passed)
    }
}

/// The shape of a ragged list for each of `queries`, which `given` must have too.
pub(super) fn lists_for(queries: Dim, given: Option<&Dims>, what: &str) -> Result<Dims> {
    let lists = Dims::from([queries, None]).ragged(1);
    given.map_or(Ok(lists.clone()), |given| lists.merge(given).map_err(|error| error.context(what)))
}

/// The rows and columns of a matrix, or of a vector as one row.
pub(super) fn as_matrix(x: &Dims, what: &str) -> Result<(Dim, Dim)> {
    match x.axes() {
        Some(&[columns]) => Ok((Some(1), columns)),
        _ => x.require_rank(2, what).map(|axes| (axes[0], axes[1])),
    }
}

/// How a node's last inputs make a filter.
pub(super) struct FilterInputs(Vec<Narrow>);

impl FilterInputs {
    pub(super) fn filter<'c>(&self, call: &'c Call<'_, '_>) -> Filter<'c> {
        let inputs = (call.inputs.len() - self.0.len()..).zip(&self.0);
        inputs.fold(Filter::new(), |filter, (input, narrow)| narrow(filter, call.value(input)))
    }
}
