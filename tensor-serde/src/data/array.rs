//! Owned rows of any element type: what every format gives when it is read.

use std::ops::Range;

use tensor_core::kernel::copy::{cast_slice, copy_row};
use tensor_core::kernel::work::first_where;
use tensor_core::kernel::{element_count, ensure, join_shapes, lists};
use tensor_core::{AnyTensor, Backend, DType, ErrorKind, Result, Tensor};
use tensor_ragged::kernel::Splits;
use tensor_ragged::{RaggedConcat, RaggedGather, RaggedTensor};

use super::entry::Entry;
use super::flat::Flat;
use super::slab::Slab;
use crate::io::corrupt;

/// The owned form of a [`Slab`], with its invariants. Each level starts at 0.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub values: AnyTensor,
    pub levels: Vec<Tensor<i64>>,
}

impl Array {
    pub fn dense(values: AnyTensor) -> Self {
        Self { values, levels: Vec::new() }
    }

    /// Dense rows whose bytes `fill` must write in full.
    pub fn build(
        dtype: DType,
        shape: &[usize],
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        let bytes = Tensor::build(&[element_count(shape)?.saturating_mul(dtype.size())], fill)?;
        AnyTensor::from_bytes(bytes, dtype, shape).map(Self::dense)
    }

    /// The rows `ids` of `table`. Under either partition, each shard holds one run of them, which
    /// `read` gives.
    pub fn by_id(
        table: &Entry,
        ids: Range<usize>,
        read: impl Fn(usize, Range<usize>) -> Result<AnyTensor>,
    ) -> Result<Self> {
        let (locator, width) = (table.locator(), table.item_bytes());
        Self::build(table.dtype, &table.flat_shape(ids.len()), |out| {
            for shard in 0..table.shard_count().unwrap_or(1) {
                let all = 0..locator.shard_rows(shard);
                let from = |id| first_where(all.clone(), |row| locator.id(shard, row) >= id);
                let rows = from(ids.start)..from(ids.end);
                let run = read(shard, rows.clone())?;
                for (row, bytes) in rows.zip(run.as_bytes().chunks_exact(width.max(1))) {
                    out[(locator.id(shard, row) - ids.start) * width..][..width]
                        .copy_from_slice(bytes);
                }
            }
            Ok(())
        })
    }

    pub fn copy_of(backend: &dyn Backend, rows: &Slab<'_>) -> Result<Self> {
        let levels = rows.levels.iter().map(|level| level.to_tensor());
        let values = Self::build(rows.dtype, &rows.shape, |out| {
            cast_slice(backend, rows.bytes, out);
            Ok(())
        })?;
        Ok(Self { levels: levels.collect::<Result<_>>()?, ..values })
    }

    pub fn slab(&self) -> Slab<'_> {
        let levels = self.levels.iter().map(|level| Splits::trusted(level.as_slice())).collect();
        let values = &self.values;
        Slab { levels, ..Slab::dense(values.dtype(), values.shape(), values.as_bytes()) }
    }

    pub fn rows(&self) -> usize {
        self.levels.first().map_or(self.values.shape()[0], |level| level.len() - 1)
    }

    /// The bytes of the values and the splits.
    pub fn size(&self) -> usize {
        let splits = self.levels.iter().map(|level| size_of_val(level.as_slice()));
        self.values.as_bytes().len() + splits.sum::<usize>()
    }

    /// A range of the rows. It shares the values.
    pub fn slice(&self, rows: Range<usize>) -> Result<Self> {
        if rows.len() == self.rows() {
            return Ok(self.clone());
        }
        let (slab, items) = self.slab().slice(rows);
        let levels = slab.levels.iter().map(|level| level.to_tensor());
        Ok(Self { values: self.values.slice_rows(items)?, levels: levels.collect::<Result<_>>()? })
    }

    /// The rows of `parts`, of which there is at least one, and which differ only in their rows.
    pub fn concat(backend: &dyn Backend, mut parts: Vec<Self>) -> Result<Self> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let levels = (0..parts[0].levels.len())
            .map(|depth| join_splits(backend, parts.iter().map(|part| part.levels[depth].clone())));
        let levels = levels.collect::<Result<_>>()?;
        let items = parts.iter().map(|part| part.values.shape()[0]).fold(0, usize::saturating_add);
        let (dtype, inner) = (parts[0].values.dtype(), &parts[0].values.shape()[1..]);
        let shape = join_shapes(&[&[items], inner]);
        let mut flat = Flat::with_room(element_count(&shape)?.saturating_mul(dtype.size()))?;
        flat.append(backend, parts.into_iter().map(|part| part.values))?;
        Ok(Self { values: flat.finish(dtype, &shape)?, levels })
    }

    /// The rows at `positions`, which exist.
    pub fn gather(&self, backend: &dyn Backend, positions: &[usize]) -> Result<Self> {
        let (dtype, shape) = (self.values.dtype(), self.values.shape());
        let (bytes, width) = (self.values.as_bytes(), self.slab().item_bytes());
        if self.levels.is_empty() {
            return Self::build(dtype, &join_shapes(&[&[positions.len()], &shape[1..]]), |out| {
                match width {
                    4 => take::<4>(bytes, positions, out),
                    8 => take::<8>(bytes, positions, out),
                    _ => (out.chunks_exact_mut(width.max(1)).zip(positions))
                        .for_each(|(out, row)| copy_row(out, &bytes[row * width..][..width])),
                }
                Ok(())
            });
        }
        // As bytes, so that the kernel is compiled once.
        let items = Tensor::from_owner(Bytes(self.values.clone()), [shape[0], width])?;
        let rows = RaggedTensor::from_trusted(items, self.levels.clone())?;
        let rows = RaggedGather::new().run_rows(backend, &rows, positions)?;
        let (levels, items) = (rows.nested_row_splits().into(), rows.into_flat_values());
        let shape = join_shapes(&[&items.shape()[..1], &shape[1..]]);
        Ok(Self { values: AnyTensor::from_bytes(items, dtype, shape)?, levels })
    }

    /// The same rows with every dimension after the first ragged.
    pub fn loosened(mut self) -> Result<Self> {
        let shape = self.values.shape();
        for axis in 1..shape.len() {
            self.levels.push(uniform_splits(shape[..axis].iter().product(), shape[axis])?);
        }
        Ok(Self { values: self.values.reshape([element_count(shape)?])?, ..self })
    }

    /// Checks the splits that a file has for `rows`, of the `total` rows that divide `items` items.
    /// Gives them moved to start at 0, and the items that they hold.
    pub fn check_window(
        splits: Tensor<i64>,
        rows: Range<usize>,
        total: usize,
        items: usize,
    ) -> Result<(Tensor<i64>, Range<usize>)> {
        let window = Splits::window(splits.as_slice()).and_then(|window| window.within(items));
        let window = window.map_err(|error| match rows.start {
            0 => corrupt(format_args!("the row splits are not valid: {error}")),
            first => {
                corrupt(format_args!("the row splits from row {first} are not valid: {error}"))
            }
        })?;
        let first = splits.as_slice()[0] as usize;
        let held = first..first + window.items();
        let covers = (rows.start > 0 || first == 0) && (rows.end < total || held.end == items);
        ensure(covers, ErrorKind::Corrupt, || {
            format!("the row splits are not valid: rows {rows:?} hold {held:?} of {items} values")
        })?;
        Ok((if first == 0 { splits } else { window.to_tensor()? }, held))
    }

    /// The same rows without ragged dimensions, if the lists at each depth have one length. An
    /// error counts them from `first_row`.
    pub fn into_uniform(self, first_row: usize) -> Result<Self> {
        let slab = self.slab();
        let mut shape = vec![self.rows()];
        for (depth, level) in slab.levels.iter().enumerate() {
            let first = level.iter().next().map_or(0, |list| list.len());
            let odd = level.iter().position(|list| list.len() != first);
            ensure(odd.is_none(), ErrorKind::Type, || {
                let list = odd.unwrap_or_default();
                let row = slab.levels[..depth].iter().rev().fold(list, |at, up| up.row_of(at));
                let (row, own) = (first_row + row, level.row(list).len());
                format!("the tensor is not dense: row {row} has a list of {own}, not of {first}")
            })?;
            shape.push(first);
        }
        self.values.reshape(join_shapes(&[&shape, &slab.shape[1..]])).map(Self::dense)
    }
}

/// A tensor as the owner of its bytes.
pub(crate) struct Bytes(pub AnyTensor);

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

fn take<const N: usize>(rows: &[u8], positions: &[usize], out: &mut [u8]) {
    let (rows, out) = (rows.as_chunks::<N>().0, out.as_chunks_mut::<N>().0);
    out.iter_mut().zip(positions).for_each(|(slot, &row)| *slot = rows[row]);
}

/// The splits of `lists` lists of `size` items each.
pub(crate) fn uniform_splits(lists: usize, size: usize) -> Result<Tensor<i64>> {
    Tensor::from_fn([lists.saturating_add(1)], |list| (list * size) as i64)
}

/// The splits of the rows of `levels`, one after another. The values are joined apart from them, as
/// bytes, so here each level divides items of no width.
pub(crate) fn join_splits(
    backend: &dyn Backend,
    levels: impl Iterator<Item = Tensor<i64>>,
) -> Result<Tensor<i64>> {
    let parts = lists::try_collect(levels.map(|level| {
        let items = Tensor::<u8>::zeros([Splits::trusted(level.as_slice()).items(), 0])?;
        RaggedTensor::from_trusted(items, vec![level])
    }))?;
    Ok(RaggedConcat::along(0).run(backend, &parts)?.nested_row_splits()[0].clone())
}
