//! Bags whose ids have a weight for each head.

use tensor_core::kernel::{RowCodec, Shape, ensure, operation};
use tensor_core::{
    AsViewMut, Backend, Element, ErrorKind, Float, Index, Parallel, Result, Tensor, TensorViewMut,
};

use super::bag::{Call, EmbeddingBag};
use super::combiner::Combiner;
use super::head_pool::Pool;
use super::weights::Weights;
use crate::batch::AsBatch;
use crate::table::AsTable;

impl EmbeddingBag<'_> {
    /// Pools with a weight for each id and head, as a graph attention layer does. It makes no copy of a
    /// row for each id.
    ///
    /// The weights have the ids' shape, or their flat one, and then an axis of heads. The table's rows have
    /// shape `[heads, ..]`, or are vectors that are cut into that many equal parts. Each head is pooled as
    /// a bag of its own would be, with its own divisor and to the same bits.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), if the heads do not fit the table's rows, or with the max combiner,
    /// [`weights`](Self::weights) or [`max_norm`](Self::max_norm).
    pub fn run_heads<A: AsTable<Element: Float>>(
        &self,
        backend: &dyn Backend,
        table: A,
        ids: impl AsBatch<Element: Index>,
        weights: impl AsBatch<Element: Float>,
    ) -> Result<Tensor<A::Element>> {
        operation("embedding_bag_heads", || {
            self.open(backend, table, ids.as_batch(), |call| {
                Tensor::build_view(&call.shape(), |out| {
                    self.write_heads(backend, &call, &weights, out)
                })
            })
        })
    }

    /// [`run_heads`](Self::run_heads) into memory of yours.
    ///
    /// # Errors
    ///
    /// As for [`run_heads`](Self::run_heads), and if `out` has the wrong shape or is shared.
    pub fn run_heads_into<A: AsTable<Element: Float>>(
        &self,
        backend: &dyn Backend,
        table: A,
        ids: impl AsBatch<Element: Index>,
        weights: impl AsBatch<Element: Float>,
        mut out: impl AsViewMut<A::Element>,
    ) -> Result<()> {
        operation("embedding_bag_heads", || {
            self.open(backend, table, ids.as_batch(), |call| {
                self.write_heads(
                    backend,
                    &call,
                    &weights,
                    out.as_view_mut()?.into_output(&call.shape())?,
                )
            })
        })
    }

    fn write_heads<C: RowCodec<Value: Float>>(
        &self,
        backend: &dyn Backend,
        call: &Call<'_, C>,
        weights: &impl AsBatch<Element: Float>,
        mut out: TensorViewMut<'_, C::Value>,
    ) -> Result<()> {
        let (table, batch) = (call.table, weights.as_batch());
        ensure(call.outer.is_empty(), ErrorKind::Shape, || {
            "the ids have a ragged axis before their last".into()
        })?;
        let heads = count_heads(batch.flat.shape(), call.ids_shape, table.row_shape())?;
        let shape = Shape::from_slice(batch.flat.shape());
        let weights = Weights::new(batch).open(backend, C::Value::DTYPE, &shape, call.levels)?;
        call.with_plan(|plan| {
            let is_plain = plan.weights.is_none() && self.rules.max_norm.is_none();
            ensure(is_plain && plan.combiner != Combiner::Max, ErrorKind::InvalidArgument, || {
                "weights for each head go with no max combiner, max_norm or other weights".into()
            })?;
            if table.width() == 0 {
                return plan.ids.check();
            }
            let pool = Pool {
                plan,
                table,
                weights: weights.as_slice(),
                heads,
                width: table.width() / heads,
            };
            out.with_slice(backend, |out| pool.run(backend, out))
        })
    }
}

/// Pools each head of each bag's rows by its own weights. See [`EmbeddingBag::run_heads`].
///
/// ```
/// use tensor_ops::{Combiner, embedding_bag_heads, ragged, tensor};
///
/// let nodes = tensor![[[1.0f32], [2.0]], [[3.0], [4.0]]];
/// let attention = [[1.0f32, 0.5], [0.0, 0.5]];
/// let pooled = embedding_bag_heads(&nodes, ragged![[0, 1], []], attention, Combiner::Sum)?;
/// assert_eq!(pooled, [[[1.0], [3.0]], [[0.0], [0.0]]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`EmbeddingBag::run_heads`].
#[doc(alias("u_mul_e_sum", "spmm"))]
#[expect(clippy::disallowed_methods)]
pub fn embedding_bag_heads<A: AsTable<Element: Float>>(
    table: A,
    ids: impl AsBatch<Element: Index>,
    weights: impl AsBatch<Element: Float>,
    combiner: Combiner,
) -> Result<Tensor<A::Element>> {
    EmbeddingBag::new(combiner).run_heads(&Parallel::new(), table, ids, weights)
}

fn count_heads(weights: &[usize], ids: &[usize], row: &[usize]) -> Result<usize> {
    let (&heads, each) = weights.split_last().unwrap_or((&0, &[]));
    ensure(each == ids || each == [ids.iter().product::<usize>()], ErrorKind::Shape, || {
        format!(
            "the weights have shape {weights:?}, but need the ids' {ids:?} and an axis of heads"
        )
    })?;
    let fits = match *row {
        [width] => width.is_multiple_of(heads),
        _ => row.first() == Some(&heads),
    };
    ensure(fits, ErrorKind::Shape, || {
        format!("the weights are for {heads} heads, but the table's rows have shape {row:?}")
    })?;
    Ok(heads)
}
