//! Many tables in one call.

use std::fmt;

use tensor_core::kernel::{Rows, RowsMut, SplitColumns, lists, operation};
use tensor_core::{AsViewMut, Backend, Float, Index, Result, SparseRows, Tensor};

use super::bag::EmbeddingBag;
use super::parts::{Feature, Layout, Part};
use crate::batch::AsBatch;
use crate::table::AsTable;

/// Pools bags from many tables into one `[batch, total width]` matrix of `f32`, as one job: FBGEMM's
/// table-batched embedding bags, and TorchRec's `EmbeddingBagCollection`.
///
/// Each part has its own options, table and ids. Tables may differ in width, type and format, and one
/// may serve several parts. A part's columns have the bits that [`EmbeddingBag::run_as`] gives.
/// [`EmbeddingSteps`](crate::EmbeddingSteps) trains them.
///
/// ```
/// use tensor_ops::{Combiner, EmbeddingBag, EmbeddingBags, Int8Table, Sequential, ragged, tensor};
///
/// let (users, items) = (tensor![[1.0f32], [2.0]], Int8Table::quantize([[0.0, 255.0], [255.0, 0.0]])?);
/// let mean = EmbeddingBag::new(Combiner::Mean);
/// let bags = EmbeddingBags::new().part(&mean, &users, [1, 0]).part(&mean, &items, ragged![[0, 1], []]);
/// assert_eq!(bags.run(&Sequential)?, [[2.0, 127.5, 127.5], [1.0, 0.0, 0.0]]);
///
/// let gradients = bags.gradients(&Sequential, [[1.0, 2.0, 4.0], [8.0, 0.0, 0.0]])?;
/// assert_eq!(gradients[0].rows(), &[[8.0], [1.0]]);
/// assert_eq!(gradients[1].rows(), &[[1.0, 2.0], [1.0, 2.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Default)]
#[must_use]
#[doc(alias("EmbeddingBagCollection", "SplitTableBatchedEmbeddingBagsCodegen"))]
pub struct EmbeddingBags<'a> {
    parts: Vec<Box<dyn Part + 'a>>,
}

impl<'a> EmbeddingBags<'a> {
    /// No table yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the columns that `bag` pools from `table`, of any type but `f64`. The ids are a bag for
    /// each example, dense or ragged, or a list with one id for each.
    pub fn part(
        mut self,
        bag: &EmbeddingBag<'a>,
        table: impl AsTable<Element: Float<Wide = f32>> + Send + Sync + 'a,
        ids: impl AsBatch<Element: Index> + Send + Sync + 'a,
    ) -> Self {
        self.parts.push(Box::new(Feature { bag: bag.clone(), table, ids }));
        self
    }

    /// The parts' pooled rows, side by side.
    ///
    /// # Errors
    ///
    /// As for [`EmbeddingBag::run`], if there is no part, or if the parts differ in their number of
    /// examples. The error names the part.
    pub fn run(&self, backend: &dyn Backend) -> Result<Tensor<f32>> {
        operation("embedding_bags", || {
            let layout = self.layout()?;
            let [count, width] = layout.shape;
            Tensor::build(&layout.shape, |out| {
                self.write(backend, &layout, RowsMut::new(out, count, width))
            })
        })
    }

    /// [`run`](Self::run) into `out`, which may be a column range of a wider matrix.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has the wrong shape or is shared.
    pub fn run_into(&self, backend: &dyn Backend, mut out: impl AsViewMut<f32>) -> Result<()> {
        operation("embedding_bags", || {
            let layout = self.layout()?;
            let mut out = out.as_view_mut()?.into_output(&layout.shape)?;
            out.with_rows(backend, 1, |out| self.write(backend, &layout, out))
        })
    }

    /// Each part's [`EmbeddingBag::gradient`], given the `upstream` gradient of the whole result.
    /// [`SparseRows::concat`] joins those of parts that share a table.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `upstream` is not shaped like the result.
    pub fn gradients(
        &self,
        backend: &dyn Backend,
        upstream: impl AsBatch<Element: Float>,
    ) -> Result<Vec<SparseRows>> {
        operation("embedding_bags_gradients", || {
            let layout = self.layout()?;
            self.differentiate(
                backend,
                &layout,
                layout.upstream(backend, &upstream.as_batch())?.rows(),
            )
        })
    }

    fn layout(&self) -> Result<Layout> {
        Layout::new(&mut self.parts.iter().map(|part| part.extent()), 1)
    }

    fn write(&self, backend: &dyn Backend, layout: &Layout, out: RowsMut<'_, f32>) -> Result<()> {
        let mut rest = Some(out);
        let mut pieces = lists::collect((0..self.parts.len()).map(|n| {
            let (own, right) =
                rest.take().expect("a rest is left").split_columns(layout.columns(n).len());
            rest = Some(right);
            own
        }))?;
        layout.run(backend, &mut pieces, &|backend, n, out| {
            self.parts[n].pool(backend, out.reborrow())
        })
    }

    fn differentiate(
        &self,
        backend: &dyn Backend,
        layout: &Layout,
        upstream: Rows<'_, f32>,
    ) -> Result<Vec<SparseRows>> {
        let mut gradients = lists::filled(None, self.parts.len())?;
        layout.run(backend, &mut gradients, &|backend, n, gradient| {
            let (sums, row_shape) =
                self.parts[n].sums(backend, upstream.columns(layout.columns(n)))?;
            sums.into_sparse(backend, &row_shape).map(|rows| *gradient = Some(rows))
        })?;
        lists::collect(gradients.into_iter().flatten())
    }
}

impl fmt::Debug for EmbeddingBags<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EmbeddingBags").field("parts", &self.parts.len()).finish()
    }
}
