//! One row for each id.

use std::ops::Range;

use tensor_core::kernel::simd::{Simd, prefetch_row, streaming};
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{
    Indices, PackedIndices, RowsMut, Shape, cast, copy, join_shapes, operation, unravel,
};
use tensor_core::{
    AsViewMut, Backend, DType, Element, Float, Index, Parallel, Result, Tensor, TensorViewMut,
    vectorize,
};
use tensor_ragged::kernel::Splits;

use super::fetch::{AHEAD, Fetch, Window};
use super::rules::{OutOfRange, Rules, norm_scale};
use crate::batch::AsBatch;
use crate::table::{AsTable, Codec, Table};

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

struct Call<'a, C: Codec> {
    backend: &'a dyn Backend,
    table: &'a Table<'a, C>,
    rules: Rules,
    ids: Indices<'a>,
    ids_shape: &'a [usize],
    levels: &'a [Splits<'a>],
}

impl<C: Codec> Call<'_, C> {
    fn shape(&self) -> Shape {
        join_shapes(&[self.ids_shape, self.table.row_shape()])
    }

    fn write<U: Element>(&self, out: TensorViewMut<'_, U>) -> Result<()> {
        let Self { backend, table, rules, ids, .. } = *self;
        let fetch = Fetch { table, ids, rules, describe: &|position| self.describe(position) };
        out.into_output(&self.shape())?.with_rows(backend, self.ids_shape.len(), |out| {
            let cost = table.row_cost().saturating_add(out.width() * size_of::<U>());
            let parts = Parts::even(backend, ids.len(), cost);
            let past_cache = fetch.streams_to(&out)
                && rules.max_norm.is_none()
                && C::as_values::<U>(&[]).is_some();
            let write = if past_cache { stream_rows } else { write_rows };
            work::try_run(backend, &parts, out, |positions, out| write(&fetch, positions, out))
        })
    }

    fn describe(&self, position: usize) -> String {
        let mut at = unravel(position, self.ids_shape);
        for level in self.levels.iter().rev() {
            let row = level.row_of(at[0]);
            at[0] -= level.start(row);
            at.insert(0, row);
        }
        format!("at {at:?}")
    }
}

fn write_rows<C: Codec, U: Element>(
    fetch: &Fetch<'_, C>,
    positions: Range<usize>,
    mut out: RowsMut<'_, U>,
) -> Result<()> {
    let (mut rest, mut window) = (positions.clone(), Window::new());
    vectorize!(simd => {
        let mut out = out.iter_mut();
        while !rest.is_empty() {
            for (slot, out) in fetch.advance(&mut rest, positions.end, &mut window)?.zip(&mut out) {
                prefetch_row(window.rows[slot + AHEAD]);
                write_row::<C, _, U>(simd, window.rows[slot], fetch.rules.max_norm, out);
            }
        }
        Ok(())
    })
}

/// [`write_rows`] for rows that are copied as they are, to an output too large for the cache.
fn stream_rows<C: Codec, U: Element>(
    fetch: &Fetch<'_, C>,
    positions: Range<usize>,
    mut out: RowsMut<'_, U>,
) -> Result<()> {
    let (mut rest, mut window, mut out) = (positions.clone(), Window::new(), out.iter_mut());
    streaming(|writer| {
        vectorize!(simd => {
            while !rest.is_empty() {
                let slots = fetch.advance(&mut rest, positions.end, &mut window)?;
                // Rows arrive sooner if they are asked for in a loop that does nothing else.
                for row in &window.rows[slots.start + AHEAD..slots.end + AHEAD] {
                    prefetch_row(row);
                }
                for (slot, out) in slots.zip(&mut out) {
                    match C::as_values(window.rows[slot]) {
                        None | Some([]) => out.fill(U::default()),
                        Some(values) => writer.copy(simd, out, values),
                    }
                }
            }
            Ok(())
        })
    })
}

#[inline(always)]
fn write_row<C: Codec, S: Simd, U: Element>(
    simd: S,
    row: &[C::Stored],
    max_norm: Option<f64>,
    out: &mut [U],
) {
    if row.is_empty() {
        return out.fill(U::default());
    }
    if const { C::Value::DTYPE.is_float() }
        && let Some(limit) = max_norm
        && let scale @ ..1.0 = norm_scale::<C, S>(simd, row, out.len(), limit)
    {
        return write_scaled::<C, S, U>(simd, row, scale, out);
    }
    match C::as_values(row) {
        Some(values) => copy::copy_row(out, values),
        None => C::decode_row(simd, row, out),
    }
}

/// Multiplies in the type that pooling does, so that a bag of one id gives the same bits.
#[inline(always)]
fn write_scaled<C: Codec, S: Simd, U: Element>(
    simd: S,
    row: &[C::Stored],
    scale: f64,
    out: &mut [U],
) {
    let scaled = |value: C::Value| match C::Value::DTYPE {
        DType::F64 => cast(cast::<_, f64>(value) * scale),
        _ => cast(cast::<_, f32>(value) * scale as f32),
    };
    let (groups, rest) = out.as_chunks_mut::<8>();
    let whole = groups.len() * 8;
    for (group, out) in groups.iter_mut().enumerate() {
        let values: [_; 8] = C::decode(simd, row, group * 8).expect("the row is as wide as `out`");
        out.iter_mut().zip(values).for_each(|(out, value)| *out = scaled(value));
    }
    for (column, out) in (whole..).zip(rest) {
        let [value] = C::decode(simd, row, column).expect("the row is as wide as `out`");
        *out = scaled(value);
    }
}
