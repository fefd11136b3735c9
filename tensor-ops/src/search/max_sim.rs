//! Late interaction: `max_sim`, and search by it.

use tensor_core::kernel::{PackedIndices, RowsMut, operation};
use tensor_core::{AsViewMut, Backend, Float, Index, Parallel, Result, Tensor};
use tensor_ragged::{MaybeRagged, RaggedTensor};

use super::interaction::{Interaction, Meeting};
use super::leaders::{Hits, Leaders};
use crate::batch::nest;
use crate::rank::filter::{Filter, check_id_lists};
use crate::rank::order::Order;
use crate::segments::fold::in_wide;

/// ColBERT's score: the sum, over a query's tokens, of the largest inner product with a document's.
///
/// Queries and documents have shape `[count, (tokens), width]`, and may differ in type. Scores have the
/// queries' type, and `f16` and `bf16` compute in `f32`. No product of two tokens is ever stored.
///
/// An empty query scores 0, and otherwise an empty document scores -infinity. NaN propagates. A pair's
/// score is the same bits in any batch and on any backend, though another CPU may round differently.
///
/// ```
/// use tensor_ops::{MaxSim, RaggedTensor, Sequential, ragged, tensor};
///
/// let documents = RaggedTensor::from_row_lengths(tensor![[1.0, 0.0], [0.0, 2.0], [3.0, 0.0]], [2, 1])?;
/// let query = [[[1.0, 0.0], [0.0, 1.0]]];
/// assert_eq!(MaxSim::new().run(&Sequential, query, &documents)?, [[3.0, 3.0]]);
/// assert_eq!(MaxSim::new().run_among(&Sequential, query, &documents, [[1]])?, ragged![[3.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MaxSim(());

impl MaxSim {
    /// The default options.
    pub fn new() -> Self {
        Self(())
    }

    /// A row for each query, with its score for each document.
    ///
    /// # Errors
    ///
    /// Unless both are rows of vectors of one width, or if the result cannot be allocated.
    pub fn run<Q: Float, T: Float>(
        &self,
        backend: &dyn Backend,
        queries: impl MaybeRagged<Q>,
        documents: impl MaybeRagged<T>,
    ) -> Result<Tensor<Q>> {
        operation("max_sim", || {
            let (queries, documents) = (queries.open_rows(backend)?, documents.open_rows(backend)?);
            let (queries, documents) = (queries.view(), documents.view());
            let shape = [queries.nrows(), documents.nrows()];
            Tensor::build_view(&shape, |out| self.run_into(backend, &queries, &documents, out))
        })
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if `out` does not have the result's shape.
    pub fn run_into<Q: Float, T: Float>(
        &self,
        backend: &dyn Backend,
        queries: impl MaybeRagged<Q>,
        documents: impl MaybeRagged<T>,
        mut out: impl AsViewMut<Q>,
    ) -> Result<()> {
        operation("max_sim", || {
            let (queries, documents) = (queries.open_rows(backend)?, documents.open_rows(backend)?);
            let (queries, documents) = (queries.view(), documents.view());
            let pairs = Interaction::new(backend, &queries, &documents, Meeting::Together)?;
            let (rows, columns) = (queries.nrows(), documents.nrows());
            out.as_view_mut()?.into_output(&[rows, columns])?.with_slice(backend, |out| {
                in_wide(backend, out, &mut |out| {
                    pairs.score_all(backend, RowsMut::new(out, rows, columns))
                })
            })
        })
    }

    /// Scores each query against its own list of documents, such as the hits of a cheaper search.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), if there is not one list for each query, or a candidate is outside
    /// the documents.
    #[doc(alias = "rerank")]
    pub fn run_among<Q: Float, T: Float, I: Index>(
        &self,
        backend: &dyn Backend,
        queries: impl MaybeRagged<Q>,
        documents: impl MaybeRagged<T>,
        candidates: impl MaybeRagged<I>,
    ) -> Result<RaggedTensor<Q>> {
        operation("max_sim", || {
            let (queries, documents) = (queries.open_rows(backend)?, documents.open_rows(backend)?);
            let (queries, documents) = (queries.view(), documents.view());
            let pairs = Interaction::new(backend, &queries, &documents, Meeting::Apart)?;
            let lists = candidates.open_rows(backend)?;
            let lists = lists.view();
            let packed = PackedIndices::new(backend, &lists.flat_values())?;
            let (splits, ids) = (lists.levels()[0], packed.indices());
            let given = (ids, splits, lists.rank());
            check_id_lists(backend, "candidate", given, queries.nrows(), documents.nrows())?;
            let scores = Tensor::build(&[ids.len()], |out| {
                in_wide(backend, out, &mut |out| pairs.score_lists(backend, (splits, ids), out))
            })?;
            nest(scores, lists.levels())
        })
    }
}

/// Each query's late-interaction score for each document. See [`MaxSim`] for the rules.
///
/// ```
/// # use tensor_ops::max_sim;
/// assert_eq!(max_sim([[[1.0], [-1.0]]], [[[2.0], [5.0]]])?, [[3.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`MaxSim::run`].
#[doc(alias("maxsim", "colbert", "late_interaction"))]
#[expect(clippy::disallowed_methods)]
pub fn max_sim<Q: Float, T: Float>(
    queries: impl MaybeRagged<Q>,
    documents: impl MaybeRagged<T>,
) -> Result<Tensor<Q>> {
    MaxSim::new().run(&Parallel::new(), queries, documents)
}

/// Finds each query's `k` best documents by [`MaxSim`], without building the score matrix.
///
/// The scores are those of `f32` queries. Ties go to the lowest id, and a document whose score is NaN
/// is never a hit.
///
/// ```
/// use tensor_ops::{Filter, MaxSimSearch, Sequential, ragged};
///
/// let (query, documents) = ([[[1.0]]], [[[2.0]], [[7.0]], [[5.0]]]);
/// let unseen = Filter::new().allow(&[true, false, true]);
/// let hits = MaxSimSearch::new(1).run_filtered(&Sequential, documents, query, &unseen)?;
/// assert_eq!(hits.ids, ragged![[2]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct MaxSimSearch {
    k: usize,
}

impl MaxSimSearch {
    /// The `k` largest scores.
    pub fn new(k: usize) -> Self {
        Self { k }
    }

    /// Searches all documents.
    ///
    /// # Errors
    ///
    /// As for [`MaxSim::run`].
    pub fn run<T: Float>(
        &self,
        backend: &dyn Backend,
        documents: impl MaybeRagged<T>,
        queries: impl MaybeRagged<f32>,
    ) -> Result<Hits> {
        self.run_filtered(backend, documents, queries, &Filter::new())
    }

    /// Searches the documents that `filter` lets through.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `filter` does not fit the queries and the documents.
    pub fn run_filtered<T: Float>(
        &self,
        backend: &dyn Backend,
        documents: impl MaybeRagged<T>,
        queries: impl MaybeRagged<f32>,
        filter: &Filter<'_>,
    ) -> Result<Hits> {
        operation("max_sim_search", || {
            let (queries, documents) = (queries.open_rows(backend)?, documents.open_rows(backend)?);
            let (queries, documents) = (queries.view(), documents.view());
            let pairs = Interaction::<f32>::new(backend, &queries, &documents, Meeting::Together)?;
            let filter = filter.check(backend, queries.nrows(), documents.nrows())?;
            let leaders =
                Leaders::new(queries.nrows(), self.k, Order::Largest, &|_| documents.nrows())?;
            if self.k > 0 {
                pairs.search(backend, &filter, &leaders)?;
            }
            leaders.into_hits(backend)
        })
    }
}

/// The `k` documents with the largest [`max_sim`] for each query. See [`MaxSimSearch`] for the rules.
///
/// ```
/// # use tensor_ops::{max_sim_search, ragged};
/// assert_eq!(max_sim_search([[[2.0]], [[7.0]], [[5.0]]], [[[1.0]]], 2)?.ids, ragged![[1, 2]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`MaxSim::run`].
#[expect(clippy::disallowed_methods)]
pub fn max_sim_search<T: Float>(
    documents: impl MaybeRagged<T>,
    queries: impl MaybeRagged<f32>,
    k: usize,
) -> Result<Hits> {
    MaxSimSearch::new(k).run(&Parallel::new(), documents, queries)
}
