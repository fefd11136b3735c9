//! Reading a table into other shards than it was saved in.

use std::ops::Range;

use tensor_core::kernel::{Buffer, ensure, lists, operation};
use tensor_core::{
    AnySharded, AnyTensor, Backend, Error, ErrorKind, Partition, Result, ShardLayout, Tensor,
};

use super::column::Wanted;
use super::options::Load;
use super::reader::Reader;
use crate::data::{Entry, Kind, Loadable, Stored};

impl Load {
    /// Reads a dense, sharded or quantized table as one of `shards` shards, however it was saved. With
    /// [`shard`](Self::shard), it gives only that one of the new shards.
    ///
    /// It holds the result and a few megabytes. For one shard it reads each saved shard from the first
    /// row that it needs to the last.
    ///
    /// ```
    /// use tensor_serde::{Load, Partition, Reader, Sequential, Sharded, Tensor, to_bytes};
    ///
    /// let saved = Sharded::split([10, 11, 12, 13, 14], 3, Partition::Div)?;
    /// let (reader, load) = (Reader::from_vec(to_bytes(&saved)?)?, Load::new());
    /// let table: Sharded<i32> = load.read_resharded(&Sequential, &reader, 2, Partition::Mod)?;
    /// let odd: Tensor<i32> = load.shard(1).read_resharded(&Sequential, &reader, 2, Partition::Mod)?;
    /// assert_eq!(table.shards()[1], odd);
    /// assert_eq!(odd, [11, 13]);
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `shards` is 0, the tensor is no table, or
    /// [`rows`](Self::rows) is set.
    pub fn read_resharded<L: Loadable>(
        &self,
        backend: &dyn Backend,
        reader: &Reader,
        shards: usize,
        partition: Partition,
    ) -> Result<L> {
        let saved = self.name.as_ref().map_or_else(|| reader.only_entry(), |n| reader.entry(n))?;
        let blame = |error| reader.blame("read", saved.blame(error));
        let (table, wanted) = self.resharded::<L>(saved, shards, partition).map_err(blame)?;
        if saved.sharding == table.sharding {
            return self.read(backend, reader);
        }
        let dealt = self.deal(backend, reader, saved, &table, wanted)?;
        let dealt = AnySharded::from_shards(dealt, partition).map_err(blame)?;
        match self.shard {
            Some(_) => table.present_rows(dealt.shards()[0].clone()).map_err(blame),
            None => Stored::from_table(table.kind.row_format(), dealt).and_then(L::from_stored),
        }
    }

    /// The table in its new shards, and which of them are to be read.
    fn resharded<L: Loadable>(
        &self,
        saved: &Entry,
        shards: usize,
        partition: Partition,
    ) -> Result<(Entry, Range<usize>)> {
        ensure(self.rows.is_none(), ErrorKind::InvalidArgument, || {
            "a range of rows has no shards".into()
        })?;
        saved.check_table()?;
        let layout = ShardLayout::new(saved.rows, shards, partition)?;
        self.shard.map(|shard| layout.shard_rows(shard)).transpose()?;
        let kind = match self.shard {
            _ if saved.kind.is_quantized() => saved.kind,
            Some(_) => Kind::Dense,
            None => Kind::Sharded,
        };
        let (wanted, dtype) = (Wanted::of::<L>(), self.treatment.dtype.unwrap_or(saved.dtype));
        if let Some(other) = wanted.kind.filter(|&other| other != kind) {
            return Err(kind.mistaken_for(other));
        }
        if let Some(other) = wanted.dtype.filter(|&other| other != dtype) {
            return Err(Error::new(ErrorKind::Type, format!("it holds {dtype}, not {other}")));
        }
        let table = Entry { kind, dtype, sharding: Some((shards, partition)), ..saved.clone() };
        Ok((table, self.shard.map_or(0..shards, |shard| shard..shard + 1)))
    }

    /// The `wanted` shards of `table`, filled in one pass over `saved`.
    fn deal(
        &self,
        backend: &dyn Backend,
        reader: &Reader,
        saved: &Entry,
        table: &Entry,
        wanted: Range<usize>,
    ) -> Result<Vec<AnyTensor>> {
        let (old, new, width) = (saved.locator(), table.locator(), table.item_bytes());
        let room = |shard| Buffer::<u8>::scratch(new.shard_rows(shard).saturating_mul(width));
        let mut shards = operation("read", || lists::try_collect(wanted.clone().map(room)))?;
        for shard in 0..saved.shard_count().unwrap_or(1) {
            let place = |row| new.locate(old.id(shard, row));
            let mut needed =
                (0..old.shard_rows(shard)).filter(|&row| wanted.contains(&place(row).shard));
            let Some(first) = needed.next().filter(|_| width > 0) else { continue };
            let mut rows = first..needed.next_back().unwrap_or(first) + 1;
            let load = Self { shard: saved.sharding.map(|_| shard), ..self.clone() };
            for chunk in
                load.name(&saved.name).rows(rows.clone()).chunks::<Stored>(backend, reader)?
            {
                for (bytes, row) in chunk?.into_rows()?.as_bytes().chunks(width).zip(&mut rows) {
                    let at = place(row);
                    if wanted.contains(&at.shard) {
                        shards[at.shard - wanted.start][at.row * width..][..width]
                            .copy_from_slice(bytes);
                    }
                }
            }
            ensure(rows.is_empty(), ErrorKind::InvalidArgument, || {
                "a table's rows cannot be skipped, since that would move the ids".into()
            })?;
        }
        lists::try_collect(shards.into_iter().zip(wanted).map(|(bytes, shard)| {
            let (len, shape) = (bytes.len(), table.flat_shape(new.shard_rows(shard)));
            AnyTensor::from_bytes(Tensor::from_buffer(bytes, &[len])?, table.dtype, shape)
        }))
    }
}
