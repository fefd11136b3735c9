//! One pooled row for each bag of ids.

use tensor_core::kernel::{
    Indices, PackedIndices, RowCodec, Shape, ensure, join_shapes, operation,
};
use tensor_core::{
    AsViewMut, Backend, Element, ErrorKind, Float, Index, Number, Parallel, Result, Tensor,
    TensorViewMut,
};
use tensor_ragged::RaggedTensor;
use tensor_ragged::kernel::Splits;

use super::combiner::Combiner;
use super::ids::Ids;
use super::plan::BagPlan;
use super::pool;
use super::rules::{OutOfRange, Rules, require_float};
use super::weights::Weights;
use crate::batch::{AsBatch, Batch, nest};
use crate::segments::bounds::Bounds;
use crate::segments::last_axis::LastAxis;
use crate::table::{AsTable, Table};

/// Pools the rows of each bag of ids into one. [`EmbeddingBag`] has the options and the rules.
///
/// ```
/// use tensor_ops::{Combiner, embedding_bag, ragged, tensor};
///
/// let table = tensor![[1.0f32, 2.0], [3.0, 4.0], [5.0, 6.0]];
/// let pooled = embedding_bag(&table, ragged![[0, 2], [], [1]], Combiner::Mean)?;
/// assert_eq!(pooled, tensor![[3.0, 4.0], [0.0, 0.0], [3.0, 4.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`EmbeddingBag::run`].
#[doc(alias("embedding_lookup_sparse", "safe_embedding_lookup_sparse"))]
#[expect(clippy::disallowed_methods)]
pub fn embedding_bag<A: AsTable<Element: Number>>(
    table: A,
    ids: impl AsBatch<Element: Index>,
    combiner: Combiner,
) -> Result<Tensor<A::Element>> {
    EmbeddingBag::new(combiner).run(&Parallel::new(), table, ids)
}

/// Pools each bag of ids into one row, without building the looked-up rows:
/// `torch.nn.EmbeddingBag` and `tf.nn.embedding_lookup_sparse`.
///
/// A bag is the ids' last axis, ragged or not. Every bag gives a row, and an empty bag or a zero
/// divisor gives zeros. Rows are added in id order, `f16` and `bf16` ones in `f32` with one rounding
/// at the end, so the result is the same however the table is sharded.
///
/// Two tables fill one feature matrix like this:
///
/// ```
/// use tensor_ops::{Combiner, EmbeddingBag, Sequential, Tensor, ragged, s, tensor};
///
/// let (colours, sizes) = (tensor![[1.0f32, 2.0], [3.0, 4.0]], tensor![[10.0f32], [20.0]]);
/// let mut features = Tensor::zeros([2, 3])?;
///
/// let sum = EmbeddingBag::new(Combiner::Sum);
/// sum.run_into(&Sequential, &colours, ragged![[0, 1], [1]], features.slice_mut(s![.., ..2])?)?;
/// let weighted = sum.weights(&[0.5f32, 2.0]);
/// weighted.run_into(&Sequential, &sizes, [[0], [1]], features.slice_mut(s![.., 2..])?)?;
///
/// assert_eq!(features, tensor![[4.0, 6.0, 5.0], [3.0, 4.0, 40.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct EmbeddingBag<'a> {
    pub(super) combiner: Combiner,
    pub(crate) rules: Rules,
    weights: Option<Weights<'a>>,
}

impl<'a> EmbeddingBag<'a> {
    /// Unweighted pooling in which every id must be inside the table.
    pub fn new(combiner: Combiner) -> Self {
        Self { combiner, rules: Rules::default(), weights: None }
    }

    /// Multiplies each id's row by a weight. The weights are shaped like the ids, or are a flat list
    /// of as many. Those that are not `f32` (`f64` for an `f64` table) are converted on each call.
    #[doc(alias("per_sample_weights", "sp_weights"))]
    pub fn weights(self, weights: &'a (impl AsBatch<Element: Float> + ?Sized)) -> Self {
        Self { weights: Some(Weights::new(weights.as_batch())), ..self }
    }

    /// Scales down each row whose L2 norm is above `limit`, before any weight. The table is not
    /// changed (PyTorch changes it). For tables of floats.
    pub fn max_norm(mut self, limit: f64) -> Self {
        self.rules.max_norm = Some(limit);
        self
    }

    /// Leaves this id, which may lie outside the table, out of both the sum and the divisor.
    #[doc(alias = "padding_idx")]
    pub fn skip_id(self, id: impl Index) -> Self {
        Self { rules: self.rules.skipping(id), ..self }
    }

    /// What becomes of other ids outside the table. By default they are an error.
    pub fn out_of_range(mut self, policy: OutOfRange) -> Self {
        self.rules.out_of_range = policy;
        self
    }

    /// Pools dense ids, or ids whose only ragged axis is the last.
    ///
    /// # Errors
    ///
    /// If an id is outside the table, the weights do not match the ids, an option does not suit the
    /// table or the combiner, the result would be ragged, or it cannot be allocated.
    pub fn run<A: AsTable<Element: Number>>(
        &self,
        backend: &dyn Backend,
        table: A,
        ids: impl AsBatch<Element: Index>,
    ) -> Result<Tensor<A::Element>> {
        self.call(backend, table, ids, |call| call.dense())
    }

    /// [`run`](Self::run) with a result of another float type, such as `f32` from an `f16` table.
    ///
    /// ```
    /// use tensor_ops::{Combiner, EmbeddingBag, Sequential, f16, tensor};
    ///
    /// let table = tensor![[2048.0], [1.0]].cast::<f16>()?;
    /// let sums = EmbeddingBag::new(Combiner::Sum).run_as::<f32>(&Sequential, &table, [[0, 1]])?;
    /// assert_eq!(sums, [[2049.0]]); // which f16 cannot hold
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_as<U: Float>(
        &self,
        backend: &dyn Backend,
        table: impl AsTable<Element: Float>,
        ids: impl AsBatch<Element: Index>,
    ) -> Result<Tensor<U>> {
        self.call(backend, table, ids, |call| call.dense())
    }

    /// Pools ids that have a ragged axis before the last, such as the words of each sentence of each
    /// document. The result keeps those axes.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), except that the result must be ragged.
    pub fn run_ragged<A: AsTable<Element: Number>>(
        &self,
        backend: &dyn Backend,
        table: A,
        ids: impl AsBatch<Element: Index>,
    ) -> Result<RaggedTensor<A::Element>> {
        self.call(backend, table, ids, |call| {
            ensure(!call.outer.is_empty(), ErrorKind::Shape, || {
                "pooling these ids gives a dense result, which `run` returns".into()
            })?;
            nest(call.flat()?, call.outer)
        })
    }

    /// Writes the pooled rows to `out`, which may be a column range of a wider matrix. Of a ragged
    /// result it receives the flat values. A small call allocates nothing.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has the wrong shape or is shared.
    pub fn run_into<A: AsTable<Element: Number>>(
        &self,
        backend: &dyn Backend,
        table: A,
        ids: impl AsBatch<Element: Index>,
        mut out: impl AsViewMut<A::Element>,
    ) -> Result<()> {
        self.call(backend, table, ids, |call| call.write(out.as_view_mut()?))
    }

    /// [`run_into`](Self::run_into) with an output of another float type.
    ///
    /// # Errors
    ///
    /// As for [`run_into`](Self::run_into).
    pub fn run_into_as<U: Float>(
        &self,
        backend: &dyn Backend,
        table: impl AsTable<Element: Float>,
        ids: impl AsBatch<Element: Index>,
        mut out: impl AsViewMut<U>,
    ) -> Result<()> {
        self.call(backend, table, ids, |call| call.write(out.as_view_mut()?))
    }

    /// Checks the arguments, and erases the types that the kernel does not depend on.
    fn call<A: AsTable<Element: Number>, R>(
        &self,
        backend: &dyn Backend,
        table: A,
        ids: impl AsBatch<Element: Index>,
        finish: impl FnOnce(Call<'_, A::Codec>) -> Result<R>,
    ) -> Result<R> {
        operation("embedding_bag", || self.open(backend, table, ids.as_batch(), finish))
    }

    /// [`call`](Self::call) as a part of another operation.
    pub(super) fn open<A: AsTable<Element: Number>, R>(
        &self,
        backend: &dyn Backend,
        table: A,
        batch: Batch<'_, impl Index>,
        finish: impl FnOnce(Call<'_, A::Codec>) -> Result<R>,
    ) -> Result<R> {
        let table = table.open(backend)?;
        self.rules.check(&table)?;
        self.check_combiner::<A::Element>()?;
        let (ids_shape, levels) = (batch.flat.shape(), &*batch.levels);
        ensure(!ids_shape.is_empty(), ErrorKind::Shape, || {
            "the ids are a scalar, with no bag".into()
        })?;
        let LastAxis { bounds: bags, lead, outer } = LastAxis::of(ids_shape, levels);
        let packed = PackedIndices::new(backend, &batch.flat)?;
        let (table, ids) = (&table, packed.indices());
        finish(Call { options: self, backend, table, ids, ids_shape, levels, bags, lead, outer })
    }

    pub(crate) fn check_combiner<T: Element>(&self) -> Result<()> {
        if self.weights.is_some() {
            require_float::<T>("weighting")?;
        }
        match self.combiner {
            Combiner::Sum => Ok(()),
            Combiner::Mean => require_float::<T>("the mean"),
            Combiner::SqrtN => require_float::<T>("sqrtn"),
            Combiner::Max => ensure(self.weights.is_none(), ErrorKind::InvalidArgument, || {
                "the max combiner takes no weights".into()
            }),
        }
    }
}

pub(super) struct Call<'a, C: RowCodec> {
    options: &'a EmbeddingBag<'a>,
    backend: &'a dyn Backend,
    pub(super) table: &'a Table<'a, C>,
    ids: Indices<'a>,
    pub(super) ids_shape: &'a [usize],
    pub(super) levels: &'a [Splits<'a>],
    bags: Bounds<'a>,
    /// The result's dimensions before those of a row, and its ragged levels.
    pub(super) lead: Shape,
    pub(super) outer: &'a [Splits<'a>],
}

impl<C: RowCodec<Value: Number>> Call<'_, C> {
    pub(super) fn shape(&self) -> Shape {
        join_shapes(&[&self.lead, self.table.row_shape()])
    }

    fn dense<U: Element>(&self) -> Result<Tensor<U>> {
        ensure(self.outer.is_empty(), ErrorKind::Shape, || {
            "pooling these ids gives a ragged result, which `run_ragged` returns".into()
        })?;
        self.flat()
    }

    fn flat<U: Element>(&self) -> Result<Tensor<U>> {
        Tensor::build_view(&self.shape(), |out| self.write(out))
    }

    fn write<U: Element>(&self, out: TensorViewMut<'_, U>) -> Result<()> {
        let Self { backend, table, .. } = *self;
        self.with_plan(|plan| {
            let mut out = out.into_output(&self.shape())?;
            out.with_rows(backend, self.lead.len(), |out| pool::run(backend, plan, table, out))
        })
    }

    pub(super) fn with_plan<R>(&self, finish: impl FnOnce(&BagPlan<'_>) -> Result<R>) -> Result<R> {
        let Self { options, backend, table, ids, bags, .. } = *self;
        let weights = (options.weights.as_ref())
            .map(|weights| weights.open(backend, C::Value::DTYPE, self.ids_shape, self.levels))
            .transpose()?;
        let describe = &|position| {
            let bag = bags.segment_of(position);
            format!("bag {bag}, position {}", position - bags.start(bag))
        };
        let ids = Ids::new(ids, options.rules, table.nrows(), describe);
        finish(&BagPlan { ids, bags, combiner: options.combiner, weights })
    }
}
