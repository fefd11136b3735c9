//! Reading any range of rows.

use std::ops::Range;

use tensor_core::kernel::join_shapes;
use tensor_core::{AnyTensor, Backend, DType, Result, Sequential, Tensor};

use super::catalog::{self, Contents, Placement, SPLIT_BYTES, level_rows};
use super::layout::{self, Section};
use crate::data::{Array, Entry, uniform_splits};
use crate::formats::catalog::Catalog;
use crate::formats::source::{Span, Tensors};
use crate::io::Input;

pub(crate) struct TsrSource<'a> {
    input: Input<'a>,
    contents: Contents,
}

impl<'a> TsrSource<'a> {
    pub fn open(input: Input<'a>) -> Result<Self> {
        let (offset, footer) = layout::read_footer(&input)?;
        let contents = catalog::contents(layout::decode(footer.as_slice())?, offset)?;
        Ok(Self { input, contents })
    }

    /// The trailer's checksum. It covers all others, and so stands for the whole file.
    pub fn checksum(&self) -> Result<u32> {
        self.input.array_at(self.input.len() - 8).map(u32::from_le_bytes)
    }

    fn tensor<'r>(&'r self, backend: &'r dyn Backend, entry: usize, in_place: bool) -> Reading<'r> {
        let (entry, placement) =
            (&self.contents.catalog.entries()[entry], &self.contents.placements[entry]);
        Reading { input: &self.input, backend, entry, placement, in_place }
    }
}

/// One tensor, and how it is being read.
struct Reading<'a> {
    input: &'a Input<'a>,
    backend: &'a dyn Backend,
    entry: &'a Entry,
    placement: &'a Placement,
    in_place: bool,
}

#[derive(Clone, Copy)]
enum Level<'a> {
    /// A section of splits, and how many items they divide.
    Stored(&'a Section, usize),
    /// A uniform dimension of strings, whose splits the file does without.
    Uniform(usize),
}

impl Reading<'_> {
    fn levels(&self) -> impl Iterator<Item = Level<'_>> {
        let (entry, Placement { sections, items }) = (self.entry, self.placement);
        let ragged = &sections[1..][..entry.ragged_dims()];
        let below = ragged.iter().skip(1).map(level_rows).chain([*items]);
        let bytes = Level::Stored(&sections[sections.len() - 1], sections[0].len as usize);
        (ragged.iter().zip(below).map(|(splits, items)| Level::Stored(splits, items)))
            .chain(entry.string_dims.iter().map(|&size| Level::Uniform(size)))
            .chain(entry.is_text().then_some(bytes))
    }

    /// A range of a section's bytes. In place, they are verified only if they are to be `checked`.
    fn bytes(&self, section: &Section, range: Range<usize>, checked: bool) -> Result<Tensor<u8>> {
        let shared = self.input.share(section.offset + range.start as u64, range.len());
        let Some(shared) = shared.filter(|_| self.in_place) else {
            return section.read(self.input, self.backend, range);
        };
        section.verify(self.input, self.backend, if checked { range } else { 0..0 })?;
        Ok(shared)
    }

    fn values(&self, shard: usize, items: Range<usize>) -> Result<AnyTensor> {
        let Self { entry, placement, .. } = self;
        let range = items.start * entry.item_bytes()..items.end * entry.item_bytes();
        // Bools are read through anyway, to see that each is 0 or 1.
        let checked = entry.dtype == DType::Bool;
        let bytes = self.bytes(&placement.sections[shard], range, checked)?;
        AnyTensor::from_bytes(bytes, entry.dtype, join_shapes(&[&[items.len()], &entry.inner]))
    }

    /// The splits of `rows`, moved to start at 0, and which of the `items` below they hold.
    fn splits(
        &self,
        section: &Section,
        rows: Range<usize>,
        items: usize,
    ) -> Result<(Tensor<i64>, Range<usize>)> {
        let range = rows.start * SPLIT_BYTES..(rows.end + 1) * SPLIT_BYTES;
        let bytes = self.bytes(section, range, true)?;
        let splits: Tensor<i64> =
            AnyTensor::from_bytes(bytes, DType::I64, [rows.len() + 1])?.downcast()?;
        Array::check_window(splits, rows, level_rows(section), items)
    }

    /// About how many bytes `rows` take. It peeks at splits that are not verified, which can only
    /// make a chunk's size a poor one.
    fn estimate(&self, rows: Range<usize>) -> u64 {
        let entry = self.entry;
        let (mut start, mut end, mut bytes) = (rows.start as u64, rows.end as u64, 0u64);
        if entry.string_dims.contains(&0) {
            return 0;
        }
        for level in self.levels() {
            let peek = |row: u64| match level {
                Level::Uniform(size) => row.saturating_mul(size as u64),
                Level::Stored(splits, _) => {
                    let row = row.min(level_rows(splits) as u64);
                    let offset = splits.offset + row * SPLIT_BYTES as u64;
                    self.input.array_at(offset).map_or(0, u64::from_le_bytes)
                }
            };
            bytes =
                bytes.saturating_add(end.saturating_sub(start).saturating_mul(SPLIT_BYTES as u64));
            (start, end) = (peek(start), peek(end));
        }
        bytes.saturating_add(end.saturating_sub(start).saturating_mul(entry.item_bytes() as u64))
    }

    fn rows(&self, shard: Option<usize>, mut rows: Range<usize>) -> Result<Array> {
        if shard.is_none() && self.entry.shard_count().is_some_and(|shards| shards > 1) {
            return Array::by_id(self.entry, rows, |shard, rows| self.values(shard, rows));
        }
        let mut levels = Vec::new();
        for level in self.levels() {
            let (splits, held) = match level {
                Level::Stored(section, items) => self.splits(section, rows, items)?,
                Level::Uniform(size) => {
                    (uniform_splits(rows.len(), size)?, rows.start * size..rows.end * size)
                }
            };
            levels.push(splits);
            rows = held;
        }
        Ok(Array { values: self.values(shard.unwrap_or(0), rows)?, levels })
    }
}

impl Tensors for TsrSource<'_> {
    fn listing(&self) -> &Catalog {
        &self.contents.catalog
    }

    fn rows(&self, backend: &dyn Backend, entry: usize, span: &Span) -> Result<Array> {
        self.tensor(backend, entry, span.in_place).rows(span.shard, span.rows.clone())
    }

    fn size(&self, entry: usize, span: &Span) -> u64 {
        self.tensor(&Sequential, entry, span.in_place).estimate(span.rows.clone())
    }

    fn verify_unlisted(&self, backend: &dyn Backend) -> Result<()> {
        let mut sections = self.contents.other_sections.iter();
        sections
            .try_for_each(|section| section.verify(&self.input, backend, 0..section.len as usize))
    }
}
