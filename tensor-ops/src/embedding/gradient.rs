//! Gradients of lookups and bags, given that of their result.

use tensor_core::kernel::{Packed, PackedIndices, RowCodec, Shape, ensure, join_shapes, operation};
use tensor_core::{Backend, ErrorKind, Float, Index, Result, SparseRows, Tensor};

use super::backward::{row_sums, weights_gradient};
use super::bag::{Call, EmbeddingBag};
use super::combiner::Combiner;
use super::ids::Ids;
use super::lookup::{EmbeddingLookup, describe};
use super::plan::BagPlan;
use super::sums::RowSums;
use crate::batch::{AsBatch, Batch};
use crate::table::{AsTable, GradientOf};

const UPSTREAM: &str = "the upstream gradient";

/// A table's gradient, and the shape of its rows.
type Sums<'a, A> = (RowSums<'a, GradientOf<<A as AsTable>::Element>>, Shape);

impl EmbeddingBag<'_> {
    /// The gradient of the table, given the `upstream` gradient of what [`run`](Self::run) gave. For a
    /// ragged result, that may be ragged or flat.
    ///
    /// It lists each row that was used once, ascending, even if its gradient is zero. A row gains its
    /// bag's upstream row times its weight over the bag's divisor, in the order of the ids. Under
    /// [`Combiner::Max`] each column goes to its winner, the first of equals. With
    /// [`max_norm`](Self::max_norm) it passes through the scaling, as in TensorFlow.
    /// [`Optimizer::step_bags`](crate::Optimizer::step_bags) applies it without storing it.
    ///
    /// ```
    /// use tensor_ops::{Combiner, EmbeddingBag, Sequential, Tensor, ragged};
    ///
    /// let (table, ids) = (Tensor::<f32>::zeros([10, 2])?, ragged![[7, 2], [7]]);
    /// let upstream = [[2.0, 4.0], [1.0, 1.0]];
    /// let gradient = EmbeddingBag::new(Combiner::Mean).gradient(&Sequential, &table, &ids, upstream)?;
    /// assert_eq!(gradient.ids(), &[2, 7]);
    /// assert_eq!(gradient.rows(), &[[1.0, 2.0], [2.0, 3.0]]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `upstream` is not shaped like the result.
    #[doc(alias = "backward")]
    pub fn gradient<A: AsTable<Element: Float>>(
        &self,
        backend: &dyn Backend,
        table: A,
        ids: impl AsBatch<Element: Index>,
        upstream: impl AsBatch<Element: Float>,
    ) -> Result<SparseRows<GradientOf<A::Element>>> {
        operation("embedding_bag_gradient", || {
            let (sums, row_shape) =
                self.sums(backend, table, ids.as_batch(), &upstream.as_batch())?;
            sums.into_sparse(backend, &row_shape)
        })
    }

    /// The gradient of each id's weight, shaped like the ids, given the `upstream` gradient as for
    /// [`gradient`](Self::gradient). Without [`weights`](Self::weights) they are taken as ones. An id
    /// that is left out, or whose bag's divisor is zero, gets zero.
    ///
    /// ```
    /// use tensor_ops::{Combiner, EmbeddingBag, Sequential, ragged, tensor};
    ///
    /// let (table, weights) = (tensor![[1.0f32, 2.0], [3.0, 4.0]], [0.5f32, 2.0]);
    /// let bag = EmbeddingBag::new(Combiner::Sum).weights(&weights);
    /// let gradient = bag.weights_gradient(&Sequential, &table, ragged![[1, 0]], [[1.0, 10.0]])?;
    /// assert_eq!(gradient, ragged![[43.0, 21.0]]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`gradient`](Self::gradient), and for [`Combiner::Max`], which takes no weights.
    pub fn weights_gradient<A: AsTable<Element: Float>, B: AsBatch<Element: Index>>(
        &self,
        backend: &dyn Backend,
        table: A,
        ids: B,
        upstream: impl AsBatch<Element: Float>,
    ) -> Result<B::Like<GradientOf<A::Element>>> {
        operation("embedding_bag_gradient", || {
            self.open(backend, table, ids.as_batch(), |call| {
                let upstream = call.upstream(backend, &upstream.as_batch())?;
                call.with_plan(|plan| {
                    ensure(plan.combiner != Combiner::Max, ErrorKind::InvalidArgument, || {
                        "the max combiner takes no weights".into()
                    })?;
                    ids.like(Tensor::build(call.ids_shape, |out| {
                        weights_gradient(backend, plan, call.table, upstream.rows(), out)
                    })?)
                })
            })
        })
    }

    pub(crate) fn sums<'a, A: AsTable<Element: Float>>(
        &self,
        backend: &dyn Backend,
        table: A,
        ids: Batch<'_, impl Index>,
        upstream: &Batch<'a, impl Float>,
    ) -> Result<Sums<'a, A>> {
        self.open(backend, table, ids, |call| call.sums(backend, call.upstream(backend, upstream)?))
    }
}

impl<C: RowCodec<Value: Float>> Call<'_, C> {
    fn upstream<'a>(
        &self,
        backend: &dyn Backend,
        upstream: &Batch<'a, impl Float>,
    ) -> Result<Packed<'a, GradientOf<C::Value>>> {
        upstream.check_like(
            UPSTREAM,
            &join_shapes(&[&self.lead, self.table.row_shape()]),
            self.outer,
        )?;
        upstream.rows_as(backend, self.lead.len())
    }

    /// From an `upstream` that has a row for each bag.
    pub(super) fn sums<'a>(
        &self,
        backend: &dyn Backend,
        upstream: Packed<'a, GradientOf<C::Value>>,
    ) -> Result<(RowSums<'a, GradientOf<C::Value>>, Shape)> {
        let sums = self.with_plan(|plan| row_sums(backend, plan, self.table, upstream))?;
        Ok((sums, self.table.row_shape().into()))
    }
}

impl EmbeddingLookup {
    /// The gradient of the table, given the `upstream` gradient of what [`run`](Self::run) gave. For
    /// ragged ids, that may be ragged or flat.
    ///
    /// It lists each row that was used once, ascending, with the sum of its upstream rows in the order
    /// of the ids. With [`max_norm`](Self::max_norm) it passes through the scaling, as in TensorFlow.
    /// [`Optimizer::step_lookup`](crate::Optimizer::step_lookup) applies it without storing it.
    ///
    /// ```
    /// use tensor_ops::{EmbeddingLookup, Sequential, Tensor};
    ///
    /// let (table, upstream) = (Tensor::<f32>::zeros([10, 1])?, [[1.0], [2.0], [4.0], [8.0]]);
    /// let lookup = EmbeddingLookup::new().skip_id(0);
    /// let gradient = lookup.gradient(&Sequential, &table, [7, 0, 2, 7], upstream)?;
    /// assert_eq!(gradient.ids(), &[2, 7]);
    /// assert_eq!(gradient.rows(), &[[4.0], [9.0]]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `upstream` is not shaped like the result.
    #[doc(alias = "backward")]
    pub fn gradient<A: AsTable<Element: Float>>(
        &self,
        backend: &dyn Backend,
        table: A,
        ids: impl AsBatch<Element: Index>,
        upstream: impl AsBatch<Element: Float>,
    ) -> Result<SparseRows<GradientOf<A::Element>>> {
        operation("embedding_lookup_gradient", || {
            let (sums, row_shape) =
                self.sums(backend, table, ids.as_batch(), &upstream.as_batch())?;
            sums.into_sparse(backend, &row_shape)
        })
    }

    pub(crate) fn sums<'a, A: AsTable<Element: Float>>(
        &self,
        backend: &dyn Backend,
        table: A,
        Batch { flat, levels }: Batch<'_, impl Index>,
        upstream: &Batch<'a, impl Float>,
    ) -> Result<Sums<'a, A>> {
        let table = table.open(backend)?;
        self.rules.check(&table)?;
        upstream.check_like(UPSTREAM, &join_shapes(&[flat.shape(), table.row_shape()]), &levels)?;
        let (packed, shape) = (PackedIndices::new(backend, &flat)?, flat.shape());
        let describe = |position| describe(position, shape, &levels);
        let plan =
            BagPlan::singles(Ids::new(packed.indices(), self.rules, table.nrows(), &describe));
        let sums = row_sums(backend, &plan, &table, upstream.rows_as(backend, shape.len())?)?;
        Ok((sums, table.row_shape().into()))
    }
}
