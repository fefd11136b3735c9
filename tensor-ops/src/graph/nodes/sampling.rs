//! Decoding and sampling. A seed is an input, so that each run can be fed its own.

use tensor_core::{Element, Float, Index, Number, Result};

use super::filter::{as_matrix, lists_for};
use super::top_k::SelectionNodes;
use crate::graph::dims::{Dim, Dims};
use crate::graph::fetch::{self, Fetch, Wanted};
use crate::graph::kind::{Ragged, TensorKind};
use crate::graph::node::{NewNode, Node, RaggedNode};
use crate::graph::operand::Input;
use crate::graph::plan::Results;
use crate::graph::value::Call;
use crate::{Multinomial, NegativeSampler, Nucleus, RaggedSelection, SampleWithin, TopP};

/// The nodes of a top-p. Fetching the whole gives a [`Nucleus`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NucleusNodes<T> {
    /// The positions of the tokens that are kept.
    pub indices: RaggedNode<i64>,
    /// Their probabilities.
    pub probabilities: RaggedNode<T>,
}

impl<T> fetch::Sealed for NucleusNodes<T> {}

impl<T: Element> Fetch for NucleusNodes<T> {
    type Output = Nucleus<T>;

    fn list<'f>(&'f self, wanted: &mut Wanted<'f>) {
        self.indices.list(wanted);
        self.probabilities.list(wanted);
    }

    fn collect(&self, results: &Results<'_, '_>) -> Result<Nucleus<T>> {
        let (indices, probabilities) = (&self.indices, &self.probabilities).collect(results)?;
        Ok(Nucleus { indices, probabilities })
    }
}

impl<T: Float, K: TensorKind> Node<T, K> {
    /// The fewest tokens of each row whose probabilities reach `p`. See [`TopP`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let kept = graph.constant([1.0, 9.0, 8.0]).top_p(0.9);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&kept.indices, Feed::new())?, ragged![[1, 2]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn top_p(&self, p: f64) -> NucleusNodes<T> {
        TopP::new(p).node(self)
    }
}

impl TopP {
    /// The nodes for the tokens of `logits` that are kept.
    pub fn node<T: Float, K: TensorKind>(&self, logits: &Node<T, K>) -> NucleusNodes<T> {
        let (options, dims) = (self.clone(), list_for_each_row(logits.dims(), "the logits"));
        let (indices, probabilities) =
            logits.then("top_p").pair(dims, ["indices", "probabilities"], move |call| {
                let kept = options.run(call.backend, K::view::<T>(call.value(0)))?;
                Ok([Box::new(kept.indices), Box::new(kept.probabilities)])
            });
        NucleusNodes { indices, probabilities }
    }

    /// A node for [`sample`](Self::sample). The seed is a number or a scalar node.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let token = TopP::new(0.5).node_sample(&graph.constant(tensor![[1.0, 9.0]]), 7);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&token, Feed::new())?, [1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node_sample<T: Float, K: TensorKind>(
        &self,
        logits: &Node<T, K>,
        seed: impl Input<u64>,
    ) -> Node<i64> {
        let (options, dims) = (self.clone(), in_place_of_rows(logits.dims(), "the logits", &[]));
        seeded(logits, "top_p", seed, dims).kernel(move |call| {
            options.sample(call.backend, K::view::<T>(call.value(0)), seed_of(call)?)
        })
    }
}

impl<T: Number, K: TensorKind> Node<T, K> {
    /// `count` draws from each row of these weights, with replacement. The seed is a number or a scalar
    /// node. See [`Multinomial`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let drawn = graph.constant([0.0, 3.0]).multinomial(2, 7);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&drawn, Feed::new())?, [1, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn multinomial(&self, count: usize, seed: impl Input<u64>) -> Node<i64> {
        let dims = in_place_of_rows(self.dims(), "the weights", &[Some(count)]);
        seeded(self, "multinomial", seed, dims).kernel(move |call| {
            Multinomial::new(count).run(call.backend, K::view::<T>(call.value(0)), seed_of(call)?)
        })
    }

    /// [`multinomial`](Self::multinomial) without replacement.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let drawn = graph.constant([0.0, 3.0]).multinomial_distinct(2, 7);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&drawn, Feed::new())?, ragged![[1]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn multinomial_distinct(&self, count: usize, seed: impl Input<u64>) -> RaggedNode<i64> {
        seeded(self, "multinomial", seed, list_for_each_row(self.dims(), "the weights")).kernel(
            move |call| {
                Multinomial::new(count).run_distinct(
                    call.backend,
                    K::view::<T>(call.value(0)),
                    seed_of(call)?,
                )
            },
        )
    }
}

impl<T: Element, K: TensorKind> Node<T, K> {
    /// Up to `k` items of each row, without replacement. The seed is a number or a scalar node. See
    /// [`SampleWithin`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let drawn = graph.constant(ragged![[4, 4, 4], [9]]).sample_within(2, 7);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&drawn.values, Feed::new())?, ragged![[4, 4], [9]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn sample_within(&self, k: usize, seed: impl Input<u64>) -> SelectionNodes<T, Ragged> {
        let (dims, depth) = (as_ragged(self.dims()), self.dims().ragged_rank().max(1));
        let positions = Dims::from_iter((0..=depth).map(|axis| dims.dim(axis))).ragged(depth);
        let drawn = seeded(self, "sample_within", seed, Ok(Dims::unknown())).bundle(
            "",
            "pair",
            move |call| {
                SampleWithin::new(k).run(call.backend, K::view::<T>(call.value(0)), seed_of(call)?)
            },
        );
        SelectionNodes {
            values: drawn.part("values", dims, |drawn: &RaggedSelection<T>| drawn.values.clone()),
            indices: drawn
                .part("indices", positions, |drawn: &RaggedSelection<T>| drawn.indices.clone()),
        }
    }
}

impl NegativeSampler {
    /// A node for [`run_excluding`](Self::run_excluding). The seed is a number or a scalar node.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let sampler = NegativeSampler::new(&Sequential, [1, 1])?;
    /// let negatives = sampler.node_excluding(&graph.constant(ragged![[0]]), 2, 7);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&negatives, Feed::new())?, [[1, 1]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node_excluding<I: Index, K: TensorKind>(
        &self,
        positives: &Node<I, K>,
        count: usize,
        seed: impl Input<u64>,
    ) -> Node<i64> {
        let (sampler, rows) = (self.clone(), positives.dims().require_rank(2, "the positives"));
        seeded(positives, "sample_negatives", seed, rows.map(|axes| [axes[0], Some(count)].into()))
            .kernel(move |call| {
                sampler.run_excluding(
                    call.backend,
                    K::view::<I>(call.value(0)),
                    count,
                    seed_of(call)?,
                )
            })
    }
}

/// Begins a node whose inputs are `x` and a seed.
fn seeded<T, K>(
    x: &Node<T, K>,
    operation: &'static str,
    seed: impl Input<u64>,
    dims: Result<Dims>,
) -> NewNode {
    let seed = seed.into_node(x.graph());
    x.then(operation).input(&seed).dims(seed.dims().require_rank(0, "the seed").and(dims))
}

fn seed_of(call: &Call<'_, '_>) -> Result<u64> {
    call.scalar(1, "the seed")
}

fn list_for_each_row(x: &Dims, what: &str) -> Result<Dims> {
    lists_for(as_matrix(x, what)?.0, None, what)
}

/// The shape of a vector or of rows, with `each` in place of its last axis.
fn in_place_of_rows(x: &Dims, what: &str, each: &[Dim]) -> Result<Dims> {
    as_matrix(x, what)?;
    Ok(x.axes().map(|axes| Dims::join(&[&axes[..axes.len() - 1], each])).unwrap_or_default())
}

/// The shape of `x` where rows are needed.
fn as_ragged(x: &Dims) -> Dims {
    let forget = |(axis, &dim): (usize, &Dim)| dim.filter(|_| axis != 1);
    let dims = x.axes().map(|axes| Dims::from_iter(axes.iter().enumerate().map(forget)));
    dims.unwrap_or_default().ragged(x.ragged_rank().max(1))
}
