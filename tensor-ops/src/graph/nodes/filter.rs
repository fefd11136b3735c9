//! Filters whose lists and masks are nodes.

use tensor_core::kernel::ensure;
use tensor_core::{ErrorKind, Index, Result};

use crate::Filter;
use crate::graph::dims::{Dim, Dims, agree};
use crate::graph::node::{NewNode, Node, RaggedNode};
use crate::graph::value::Call;

/// A [`Filter`] made of nodes, for `node_filtered`. `I` is the type of the excluded ids.
#[derive(Clone, Debug)]
#[must_use]
pub struct FilterNodes<I = i64> {
    excluded: Option<RaggedNode<I>>,
    allowed: Option<Node<bool>>,
}

impl Default for FilterNodes {
    fn default() -> Self {
        Self::new()
    }
}

impl FilterNodes {
    /// A filter that passes everything.
    pub fn new() -> Self {
        Self { excluded: None, allowed: None }
    }
}

impl<I: Index> FilterNodes<I> {
    /// As [`Filter::exclude`]: a list of ids for each query.
    pub fn exclude<J: Index>(self, ids: &RaggedNode<J>) -> FilterNodes<J> {
        FilterNodes { excluded: Some(ids.clone()), allowed: self.allowed }
    }

    /// As [`Filter::allow`]: one mask over the items, for all queries.
    pub fn allow(self, mask: &Node<bool>) -> Self {
        Self { allowed: Some(mask.clone()), ..self }
    }

    /// Makes the filter's nodes the last inputs of `node`.
    pub(super) fn attach(&self, node: NewNode) -> (NewNode, FilterInputs) {
        let node = self.excluded.iter().fold(node, NewNode::input);
        let inputs =
            FilterInputs { excludes: self.excluded.is_some(), masks: self.allowed.is_some() };
        (self.allowed.iter().fold(node, NewNode::input), inputs)
    }

    /// The shape of what passes, for each of `queries`, out of `items`.
    pub(super) fn infer(&self, queries: Dim, items: Dim) -> Result<Dims> {
        if let Some(mask) = &self.allowed {
            ensure(
                agree(mask.dims().require_rank(1, "the allow mask")?[0], items),
                ErrorKind::Shape,
                || {
                    format!(
                        "the allow mask has shape {}, but there are {} items",
                        mask.dims(),
                        items.unwrap_or(0)
                    )
                },
            )?;
        }
        lists_for(queries, self.excluded.as_ref().map(Node::dims), "the excluded ids")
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

/// Which of a filter's parts are among a node's inputs.
#[derive(Clone, Copy)]
pub(super) struct FilterInputs {
    excludes: bool,
    masks: bool,
}

impl FilterInputs {
    pub(super) fn with<I: Index, R>(
        self,
        call: &Call<'_, '_>,
        select: impl FnOnce(&Filter<'_>) -> R,
    ) -> R {
        let end = call.inputs.len();
        let mask = self.masks.then(|| call.dense::<bool>(end - 1));
        let ids = self.excludes.then(|| call.ragged::<I>(end - 1 - usize::from(self.masks)));
        select(&mask.iter().fold(ids.iter().fold(Filter::new(), Filter::exclude), Filter::allow))
    }
}
