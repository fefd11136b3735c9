//! One row for each id.

use std::ops::Range;

use tensor_core::kernel::simd::prefetch_elements;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{
    INDEX_BLOCK, Indices, PackedIndices, RowCodec, RowFormat, RowList, RowsMut, Shape, Traffic,
    cast, join_shapes, operation, spool_items, unravel,
};
use tensor_core::{
    AsViewMut, Backend, DType, Element, Float, Index, Parallel, Result, Tensor, TensorViewMut,
    vectorize,
};
use tensor_ragged::kernel::Splits;

use super::ids::Ids;
use super::rules::{OutOfRange, Rules, norm_scale};
use crate::batch::AsBatch;
use crate::table::{AsTable, Table};

/// The row of `table` for each id. [`EmbeddingLookup`] has the options and the rules.
///
/// ```
/// use tensor_ops::{Partition, Sharded, embedding_lookup, tensor};
///
/// let table = Sharded::from_shards([tensor![1, 2], tensor![10, 20]], Partition::Mod)?;
/// assert_eq!(embedding_lookup(&table, [2, 0, 3])?, tensor![2, 1, 20]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If an id is outside the table.
#[doc(alias = "embedding")]
#[expect(clippy::disallowed_methods)]
pub fn embedding_lookup<A: AsTable, B: AsBatch<Element: Index>>(
    table: A,
    ids: B,
) -> Result<B::Like<A::Element>> {
    EmbeddingLookup::new().run(&Parallel::new(), table, ids)
}

/// Looks up one row of a table for each id: `tf.nn.embedding_lookup` and `torch.nn.Embedding`.
///
/// The result has the ids' shape followed by the shape of a row, and is ragged if the ids are. It
/// is the same however the table is sharded.
///
/// ```
/// use tensor_ops::{EmbeddingLookup, Sequential, tensor};
///
/// let table = tensor![[3.0f32, 4.0], [0.0, 0.5]];
/// let rows = EmbeddingLookup::new().max_norm(2.5).skip_id(-1).run(&Sequential, &table, [0, -1, 1])?;
/// assert_eq!(rows, tensor![[1.5, 2.0], [0.0, 0.0], [0.0, 0.5]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct EmbeddingLookup {
    pub(crate) rules: Rules,
}

impl Default for EmbeddingLookup {
    fn default() -> Self {
        Self::new()
    }
}

impl EmbeddingLookup {
    /// A lookup in which every id must be inside the table.
    pub fn new() -> Self {
        Self { rules: Rules::default() }
    }

    /// Scales down each row whose L2 norm is above `limit`. Other rows come back bit for bit, and
    /// the table is not changed (PyTorch changes it). For tables of floats.
    pub fn max_norm(mut self, limit: f64) -> Self {
        self.rules.max_norm = Some(limit);
        self
    }

    /// Gives a row of zeros for this id, which may lie outside the table. (PyTorch's `padding_idx`
    /// gives the stored row, and reads -1 as the last.)
    #[doc(alias = "padding_idx")]
    pub fn skip_id(self, id: impl Index) -> Self {
        Self { rules: self.rules.skipping(id) }
    }

    /// What becomes of other ids outside the table. By default they are an error.
    pub fn out_of_range(mut self, policy: OutOfRange) -> Self {
        self.rules.out_of_range = policy;
        self
    }

    /// Looks up `ids`.
    ///
    /// # Errors
    ///
    /// If an id is outside the table, an option does not suit the table, or the result cannot be
    /// allocated.
    pub fn run<A: AsTable, B: AsBatch<Element: Index>>(
        &self,
        backend: &dyn Backend,
        table: A,
        ids: B,
    ) -> Result<B::Like<A::Element>> {
        self.allocating(backend, table, ids)
    }

    /// [`run`](Self::run) with a result of another float type, such as `f32` from an `f16` table:
    /// `run_as::<f32, _>(..)`.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_as<U: Float, B: AsBatch<Element: Index>>(
        &self,
        backend: &dyn Backend,
        table: impl AsTable<Element: Float>,
        ids: B,
    ) -> Result<B::Like<U>> {
        self.allocating(backend, table, ids)
    }

    /// Writes the rows to `out`, which may be a column range of a wider matrix. For ragged ids it
    /// receives the flat values.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has the wrong shape or is shared.
    pub fn run_into<A: AsTable>(
        &self,
        backend: &dyn Backend,
        table: A,
        ids: impl AsBatch<Element: Index>,
        mut out: impl AsViewMut<A::Element>,
    ) -> Result<()> {
        self.call(backend, table, &ids, |call| call.write(out.as_view_mut()?))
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
        self.call(backend, table, &ids, |call| call.write(out.as_view_mut()?))
    }

    fn allocating<U: Element, B: AsBatch<Element: Index>>(
        &self,
        backend: &dyn Backend,
        table: impl AsTable,
        ids: B,
    ) -> Result<B::Like<U>> {
        self.call(backend, table, &ids, |call| {
            ids.like(Tensor::build_view(&call.shape(), |out| call.write(out))?)
        })
    }

    /// Checks the arguments, and erases the types that the kernel does not depend on.
    fn call<A: AsTable, R>(
        &self,
        backend: &dyn Backend,
        table: A,
        ids: &impl AsBatch<Element: Index>,
        finish: impl FnOnce(Call<'_, A::Codec>) -> Result<R>,
    ) -> Result<R> {
        operation("embedding_lookup", || {
            let (table, batch) = (table.open(backend)?, ids.as_batch());
            self.rules.check(&table)?;
            let packed = PackedIndices::new(backend, &batch.flat)?;
            let (ids, ids_shape, levels) = (packed.indices(), batch.flat.shape(), &batch.levels);
            finish(Call { backend, table: &table, rules: self.rules, ids, ids_shape, levels })
        })
    }
}

struct Call<'a, C: RowCodec> {
    backend: &'a dyn Backend,
    table: &'a Table<'a, C>,
    rules: Rules,
    ids: Indices<'a>,
    ids_shape: &'a [usize],
    levels: &'a [Splits<'a>],
}

impl<C: RowCodec> Call<'_, C> {
    fn shape(&self) -> Shape {
        join_shapes(&[self.ids_shape, self.table.row_shape()])
    }

    fn write<U: Element>(&self, out: TensorViewMut<'_, U>) -> Result<()> {
        let Self { backend, table, rules, ids, .. } = *self;
        let describe = |position| describe(position, self.ids_shape, self.levels);
        let ids = &Ids::new(ids, rules, table.nrows(), &describe);
        out.into_output(&self.shape())?.with_rows(backend, self.ids_shape.len(), |out| {
            let (count, row_bytes) = (out.count(), out.width() * size_of::<U>());
            let parts = Parts::even(backend, count, table.row_cost().saturating_add(row_bytes));
            let mut traffic = table.traffic(count, count * row_bytes);
            // Rows that are too long are written twice.
            traffic.streams &= rules.max_norm.is_none();
            work::try_run(backend, &parts, out, |own, out| {
                look_up(table, ids, own.start, traffic, out)
            })
        })
    }
}

/// Fills `out` with the rows of the ids from position `first` on.
pub(super) fn look_up<C: RowCodec, U: Element>(
    table: &Table<'_, C>,
    ids: &Ids<'_>,
    first: usize,
    traffic: Traffic,
    mut out: RowsMut<'_, U>,
) -> Result<()> {
    let mut rows = RowList::new(table.stored_width());
    let ahead = rows.ahead(traffic);
    for block in work::blocks(0..out.count(), INDEX_BLOCK - ahead) {
        ids.find(table, first + block.start..first + block.end, ahead, &mut rows)?;
        write_rows::<C, U>(&mut rows, ids.rules.max_norm, traffic, out.range(block));
    }
    Ok(())
}

/// Says where the id at a flat `position` is, among ids of this structure.
pub(super) fn describe(position: usize, shape: &[usize], levels: &[Splits<'_>]) -> String {
    let mut at = unravel(position, shape);
    for level in levels.iter().rev() {
        let row = level.row_of(at[0]);
        at[0] -= level.start(row);
        at.insert(0, row);
    }
    format!("at {at:?}")
}

/// Writes the listed rows, and zeros for those that are missing.
fn write_rows<C: RowCodec, U: Element>(
    rows: &mut RowList<'_, C::Stored>,
    max_norm: Option<f64>,
    traffic: Traffic,
    mut out: RowsMut<'_, U>,
) {
    let slots = 0..out.count();
    if const { matches!(C::FORMAT, RowFormat::Plain) && C::Stored::DTYPE as u8 == U::DTYPE as u8 } {
        rows.copy_to(out.same_type().expect("the types are the same"), traffic);
    } else {
        let (ahead, width) = (rows.ahead(traffic), rows.width());
        let decode = |slots: Range<usize>, mut out: RowsMut<'_, U>| {
            vectorize!(@256 simd => {
                let (ahead, width, mut outs) = (ahead, width, out.iter_mut());
                for (row, later) in rows.iter(slots.clone(), ahead) {
                    let Some(out) = outs.next() else { break };
                    if ahead > 0 {
                        prefetch_elements(later, width);
                    }
                    match row {
                        Some(row) => C::decode_row(simd, row, out),
                        None => out.fill(U::default()),
                    }
                }
            });
        };
        match (out.width(), out.as_mut_slice()) {
            (len @ 1.., Some(out)) => spool_items(out, len, traffic.streams, &mut |slots, out| {
                decode(slots.clone(), RowsMut::new(out, slots.len(), len));
            }),
            _ => decode(slots.clone(), out.reborrow()),
        }
    }
    if const { C::Value::DTYPE.is_float() }
        && let Some(limit) = max_norm
    {
        vectorize!(@256 simd => for ((row, _), out) in rows.iter(slots, 0).zip(out.iter_mut()) {
            if let Some(row) = row
                && let scale @ ..1.0 = norm_scale::<C, _>(simd, row, limit)
            {
                write_scaled::<C, U>(row, scale, out);
            }
        });
    }
}

/// Scales a row in the type that bags sum it in, and rounds once.
#[inline(always)]
fn write_scaled<C: RowCodec, U: Element>(row: &[C::Stored], scale: f64, out: &mut [U]) {
    let codes = C::codes(row);
    for (n, out) in out.iter_mut().enumerate() {
        *out = match C::Value::DTYPE {
            DType::F64 => cast(C::decode::<f64>(row, codes, n) * scale),
            _ => cast(C::decode::<f32>(row, codes, n) * scale as f32),
        };
    }
}
