//! `search` and `score`.

use tensor_core::kernel::{Contiguous, PackedIndices, Rows, ensure, operation};
use tensor_core::{
    AsViewMut, Backend, ErrorKind, Float, Index, Parallel, Result, Tensor, TensorView, TryAsView,
};
use tensor_ragged::{MaybeRagged, RaggedTensor, RaggedView};

use super::among::Among;
use super::candidates::Candidates;
use super::leaders::{Hits, Leaders};
use super::metric::Metric;
use super::scan::scan;
use super::shortlist::Scope;
use crate::batch::nest;
use crate::rank::filter::Filter;
use crate::table::AsTable;

/// The `k` items with the largest inner product for each query. [`Search`] has the options and rules.
///
/// ```
/// use tensor_ops::{ragged, search, tensor};
///
/// let items = tensor![[1.0f32, 0.0], [0.0, 1.0], [2.0, 2.0]];
/// let hits = search(&items, [[0.0, 3.0]], 2)?;
/// assert_eq!(hits.ids, ragged![[2, 1]]);
/// assert_eq!(hits.scores, ragged![[6.0, 3.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Search::run`].
#[doc(alias("knn", "IndexFlat", "nearest"))]
#[expect(clippy::disallowed_methods)]
pub fn search(
    table: impl AsTable<Element: Float>,
    queries: impl TryAsView<f32>,
    k: usize,
) -> Result<Hits> {
    Search::new(k).run(&Parallel::new(), table, queries)
}

/// The inner product of each query with each of its own candidates. [`Score`] has the options.
///
/// ```
/// use tensor_ops::{ragged, score, tensor};
///
/// let items = tensor![[1.0f32, 0.0], [0.0, 1.0], [2.0, 2.0]];
/// let scores = score(&items, [[0.0, 3.0], [1.0, 1.0]], ragged![[0, 2], [1]])?;
/// assert_eq!(scores, ragged![[0.0, 6.0], [1.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Score::run`].
#[expect(clippy::disallowed_methods)]
pub fn score<I: Index>(
    table: impl AsTable<Element: Float>,
    queries: impl TryAsView<f32>,
    candidates: impl MaybeRagged<I>,
) -> Result<RaggedTensor<f32>> {
    Score::new().run(&Parallel::new(), table, queries, candidates)
}

/// Finds each query's `k` best items in a table, exactly, and without building the score matrix.
///
/// The table is a matrix of floats: plain, sharded, mapped or quantized. The queries are a matrix of
/// the same width, or one vector. A score is summed in `f64` and rounded to `f32` once, so a query's
/// hits are the same bits alone or in any batch, for any shards and on any backend.
///
/// Ties go to the lowest id, and an item whose score is NaN is never a hit. Beyond the results, a
/// search takes a few megabytes a thread however large the table is. One query uses all threads.
///
/// ```
/// use tensor_ops::{Filter, Metric, Search, Sequential, ragged, tensor};
///
/// let items = tensor![[0.0f32, 0.0], [1.0, 1.0], [5.0, 5.0]];
/// let seen = ragged![[1]];
/// let nearest = Search::new(2).metric(Metric::SquaredL2);
/// let hits = nearest.run_filtered(&Sequential, &items, [1.0, 2.0], &Filter::new().exclude(&seen))?;
/// assert_eq!(hits.ids, ragged![[0, 2]]);
/// assert_eq!(hits.scores, ragged![[5.0, 25.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Search {
    pub(crate) k: usize,
    pub(crate) metric: Metric,
}

impl Search {
    /// The `k` largest inner products.
    pub fn new(k: usize) -> Self {
        Self { k, metric: Metric::InnerProduct }
    }

    /// How queries and items are compared.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Searches the whole table.
    ///
    /// # Errors
    ///
    /// If the table is not a matrix, the queries have another width, or the hits cannot be allocated.
    pub fn run(
        &self,
        backend: &dyn Backend,
        table: impl AsTable<Element: Float>,
        queries: impl TryAsView<f32>,
    ) -> Result<Hits> {
        self.run_filtered(backend, table, queries, &Filter::new())
    }

    /// Searches the items that `filter` lets through.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `filter` does not fit the queries and the table.
    pub fn run_filtered(
        &self,
        backend: &dyn Backend,
        table: impl AsTable<Element: Float>,
        queries: impl TryAsView<f32>,
        filter: &Filter<'_>,
    ) -> Result<Hits> {
        operation("search", || {
            let table = &table.open(backend)?;
            let queries = Queries::new(backend, &queries.try_as_view()?, table.row_shape())?;
            let filter = &filter.check(backend, queries.count, table.nrows())?;

            let leaders =
                Leaders::new(queries.count, self.k, self.metric.order(), &|_| table.nrows())?;
            if self.k > 0 && queries.count > 0 {
                let (queries, leaders) = (queries.rows(), &leaders);
                scan(
                    backend,
                    Scope { items: table, queries, metric: self.metric, filter, leaders },
                )?;
            }
            leaders.into_hits(backend)
        })
    }

    /// Searches only each query's own candidates, such as the hits of a cheaper search. An id that is
    /// listed twice counts once.
    ///
    /// ```
    /// use tensor_ops::{Search, Sequential, ragged};
    ///
    /// let items = [[9.0, 0.0], [1.0, 0.0], [5.0, 0.0]];
    /// let hits = Search::new(1).run_among(&Sequential, items, [[1.0, 0.0]], ragged![[1, 2]])?;
    /// assert_eq!(hits.ids, ragged![[2]]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`Score::run`].
    #[doc(alias = "rerank")]
    pub fn run_among<I: Index>(
        &self,
        backend: &dyn Backend,
        table: impl AsTable<Element: Float>,
        queries: impl TryAsView<f32>,
        candidates: impl MaybeRagged<I>,
    ) -> Result<Hits> {
        operation("search", || {
            let (table, lists) = (&table.open(backend)?, candidates.open_rows(backend)?);
            let lists = lists.view();
            let queries = Queries::new(backend, &queries.try_as_view()?, table.row_shape())?;
            let packed = PackedIndices::new(backend, &lists.flat_values())?;
            let candidates =
                Candidates::new(backend, (&lists, &packed), queries.count, table.nrows())?;
            let most = &|query| candidates.splits.row(query).len();

            let leaders = Leaders::new(queries.count, self.k, self.metric.order(), most)?;
            if self.k > 0 {
                let (queries, metric, leaders) = (queries.rows(), self.metric, &leaders);
                Among { items: table, queries, candidates, metric, leaders }.search(backend)?;
            }
            leaders.into_hits(backend)
        })
    }
}

/// Scores each query against its own list of candidates, with the same bits as [`Search`] gives.
///
/// The scores keep the candidates' order. To keep only the best, use [`Search::run_among`].
///
/// ```
/// use tensor_ops::{Metric, Score, Sequential, ragged, tensor};
///
/// let items = tensor![[0.0f32, 0.0], [0.0, 2.0]];
/// let cosine = Score::new().metric(Metric::Cosine);
/// assert_eq!(cosine.run(&Sequential, &items, [0.0, 1.0], ragged![[1, 0]])?, ragged![[1.0, 0.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "rerank")]
#[must_use]
pub struct Score {
    metric: Metric,
}

impl Default for Score {
    fn default() -> Self {
        Self::new()
    }
}

impl Score {
    /// Inner products.
    pub fn new() -> Self {
        Self { metric: Metric::InnerProduct }
    }

    /// How queries and items are compared.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric }
    }

    /// A score for each candidate.
    ///
    /// # Errors
    ///
    /// If the table is not a matrix, the queries have another width, there is not one list for each
    /// query, or a candidate is outside the table.
    pub fn run<I: Index>(
        &self,
        backend: &dyn Backend,
        table: impl AsTable<Element: Float>,
        queries: impl TryAsView<f32>,
        candidates: impl MaybeRagged<I>,
    ) -> Result<RaggedTensor<f32>> {
        operation("score", || {
            let lists = candidates.open_rows(backend)?;
            let lists = lists.view();
            let write = |out: &mut [f32]| self.write(backend, table, queries, &lists, out);
            nest(Tensor::build(&[lists.as_slice().len()], write)?, lists.levels())
        })
    }

    /// Writes the scores to `out`, list after list.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has the wrong shape or is shared.
    pub fn run_into<I: Index>(
        &self,
        backend: &dyn Backend,
        table: impl AsTable<Element: Float>,
        queries: impl TryAsView<f32>,
        candidates: impl MaybeRagged<I>,
        mut out: impl AsViewMut<f32>,
    ) -> Result<()> {
        operation("score", || {
            let lists = candidates.open_rows(backend)?;
            let lists = lists.view();
            let mut out = out.as_view_mut()?.into_output(&[lists.as_slice().len()])?;
            out.with_slice(backend, |out| self.write(backend, table, queries, &lists, out))
        })
    }

    fn write<I: Index>(
        &self,
        backend: &dyn Backend,
        table: impl AsTable,
        queries: impl TryAsView<f32>,
        lists: &RaggedView<'_, I>,
        out: &mut [f32],
    ) -> Result<()> {
        let table = table.open(backend)?;
        let queries = Queries::new(backend, &queries.try_as_view()?, table.row_shape())?;
        let packed = PackedIndices::new(backend, &lists.flat_values())?;
        let candidates = Candidates::new(backend, (lists, &packed), queries.count, table.nrows())?;
        candidates.score(backend, (&table, queries.rows()), self.metric, out)
    }
}

/// Queries that fit their table.
pub(crate) struct Queries<'a> {
    pub(crate) values: Contiguous<'a, f32>,
    pub(crate) count: usize,
    pub(crate) width: usize,
}

impl<'a> Queries<'a> {
    pub(crate) fn new(
        backend: &dyn Backend,
        queries: &TensorView<'a, f32>,
        row_shape: &[usize],
    ) -> Result<Self> {
        ensure(row_shape.len() == 1, ErrorKind::Shape, || {
            format!("the table's rows have shape {row_shape:?}, but must be vectors")
        })?;
        ensure(matches!(queries.rank(), 1 | 2), ErrorKind::Shape, || {
            format!(
                "the queries have shape {:?}, but must be a vector or a matrix",
                queries.shape()
            )
        })?;
        let (lead, width) = queries.shape().split_at(queries.rank() - 1);
        ensure(width[0] == row_shape[0], ErrorKind::Shape, || {
            format!("the queries have width {}, but the table's rows {}", width[0], row_shape[0])
        })?;
        Ok(Self {
            values: queries.contiguous(backend)?,
            count: lead.iter().product(),
            width: width[0],
        })
    }

    fn rows(&self) -> Rows<'_, f32> {
        Rows::new(&self.values, self.count, self.width)
    }
}
