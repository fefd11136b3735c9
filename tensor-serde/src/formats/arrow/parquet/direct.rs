//! Whole row groups of a column without nulls, decoded a page a task.
//!
//! Only a page's levels say how many values it has. So a wave of pages is first decompressed and
//! its levels decoded, and then each page's values go straight to their place in the result.

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::Type as Physical;
use parquet::file::metadata::ParquetMetaData;
use tensor_core::kernel::{Buffer, element_count, lists, work};
use tensor_core::{Backend, DType, Result, Tensor};
use tensor_ragged::kernel::Splits;

use super::hybrid::look_up;
use super::levels::{Lists, Nesting};
use super::page::{self, Content, Page};
use crate::data::{Array, Entry, Flat, fill_in_order, worth};
use crate::formats::arrow::columns::{Piece, ordinary, some};
use crate::io::Input;

/// The pages in a wave, for each thread. With fewer, threads would wait more for each other, and
/// with more, a wave would leave the cache before its values are used.
const PAGES_PER_THREAD: usize = 8;
/// Decompressing and decoding a byte take about as long as moving this many.
const DECODING: usize = 8;

pub fn read(
    backend: &dyn Backend,
    (input, metadata): (&Input<'_>, &ParquetMetaData),
    column: usize,
    entry: &Entry,
    pieces: &[Piece],
) -> Result<Array> {
    let schema = metadata.file_metadata().schema_descr();
    let nesting = Nesting::of(some(schema.root_schema().get_fields().get(column))?)?;
    let leaf =
        some((0..schema.num_columns()).find(|&leaf| schema.get_column_root_idx(leaf) == column))?;
    let stored = match (schema.column(leaf).physical_type(), entry.dtype) {
        (
            Physical::INT32,
            DType::I8 | DType::U8 | DType::I16 | DType::U16 | DType::I32 | DType::U32,
        ) => Some(4),
        (Physical::INT64, DType::I64 | DType::U64) | (Physical::DOUBLE, DType::F64) => Some(8),
        (Physical::FLOAT, DType::F32) => Some(4),
        (Physical::FIXED_LEN_BYTE_ARRAY, DType::F16) if schema.column(leaf).type_length() == 2 => {
            Some(2)
        }
        _ => None,
    };
    let sizes = Sizes { stored: some(stored)?, element: entry.dtype.size() };
    ordinary(
        nesting.depth() == entry.ragged_rank + entry.inner.len() && !entry.inner.contains(&0),
    )?;

    // For each group, its pages and its rows.
    let (mut pages, mut groups) = (Vec::new(), Vec::<(Range<usize>, usize)>::new());
    for Piece { group, rows } in pieces {
        let (group, first) = (metadata.row_group(*group), pages.len());
        ordinary(rows.len() as i64 == group.num_rows())?;
        page::list(input, some(group.columns().get(leaf))?, &mut pages)?;
        let data = pages[first..].iter().filter(|page| page.content != Content::Dictionary);
        ordinary(
            data.map(|page| page.count as i64).sum::<i64>() == group.column(leaf).num_values(),
        )?;
        lists::push(&mut groups, (first..pages.len(), rows.len()))?;
    }
    let (flat, lists) = decode(backend, input, &pages, &groups, &nesting, sizes)?;
    for (pages, rows) in groups {
        let found =
            lists[pages].iter().map(|page| page.starts.first().map_or(page.values, Vec::len));
        ordinary(found.sum::<usize>() == rows)?;
    }

    let levels = (0..nesting.depth()).map(|depth| splits(backend, &lists, depth));
    let mut levels = levels.collect::<Result<Vec<_>>>()?;
    for (level, &dim) in levels.drain(entry.ragged_rank..).zip(&entry.inner) {
        ordinary(Splits::trusted(level.as_slice()).iter().all(|list| list.len() == dim))?;
    }
    let items = lists.iter().map(|page| page.values).sum::<usize>() / element_count(&entry.inner)?;
    Ok(Array { values: flat.finish(entry.dtype, &entry.flat_shape(items))?, levels })
}

/// The bytes of a value in a page, and in the result. Narrow integers are stored in 32 bits.
#[derive(Clone, Copy)]
struct Sizes {
    stored: usize,
    element: usize,
}

impl Sizes {
    fn copy(self, page: &[u8], out: &mut [u8]) -> Result<()> {
        let values = some(page.get(..out.len() / self.element * self.stored))?;
        let words = values.as_chunks::<4>().0;
        match self.element {
            _ if self.element == self.stored => out.copy_from_slice(values),
            1 => out.iter_mut().zip(words).for_each(|(slot, word)| *slot = word[0]),
            _ => (out.as_chunks_mut().0.iter_mut().zip(words))
                .for_each(|(slot, word)| *slot = [word[0], word[1]]),
        }
        Ok(())
    }

    fn look_up(self, page: &[u8], dictionary: &[u8], out: &mut [u8]) -> Result<()> {
        match self.element {
            1 => look_up(page, dictionary, out),
            2 => look_up::<[u8; 2]>(page, dictionary.as_chunks().0, out.as_chunks_mut().0),
            4 => look_up::<[u8; 4]>(page, dictionary.as_chunks().0, out.as_chunks_mut().0),
            _ => look_up::<[u8; 8]>(page, dictionary.as_chunks().0, out.as_chunks_mut().0),
        }
    }
}

/// The values of all pages, and the lists of each.
fn decode(
    backend: &dyn Backend,
    input: &Input<'_>,
    pages: &[Page],
    groups: &[(Range<usize>, usize)],
    nesting: &Nesting,
    sizes: Sizes,
) -> Result<(Flat, Vec<Lists>)> {
    // A page's bytes, where its values start in them, and its lists.
    let load = |page: &Page| {
        let bytes = page.load(input)?;
        if page.content == Content::Dictionary {
            ordinary(page.count <= bytes.len() / sizes.stored)?;
            let mut elements = Buffer::scratch(page.count * sizes.element)?;
            sizes.copy(&bytes, &mut elements)?;
            return Ok((elements, 0, nesting.decode(&[], &[], 0)?));
        }
        let mut rest = &*bytes;
        let [repetition, definition] =
            some(page.levels(&mut rest, [nesting.depth() > 0, nesting.has_value > 0]))?;
        let (start, lists) =
            (bytes.len() - rest.len(), nesting.decode(repetition, definition, page.count)?);
        Result::<_>::Ok((bytes, start, lists))
    };

    let data = pages.iter().filter(|page| page.content != Content::Dictionary);
    let most_values = data.map(|page| page.count).fold(0, usize::saturating_add);
    let mut flat = Flat::with_room(most_values.saturating_mul(sizes.element))?;
    let total = pages.iter().map(|page| page.size).fold(0, usize::saturating_add);
    let backend = worth(backend, total.max(most_values).saturating_mul(DECODING));
    let mut firsts = groups.iter().map(|(pages, _)| pages.start).peekable();
    let (mut all, mut dictionary) = (Vec::new(), None);
    for wave in pages.chunks(PAGES_PER_THREAD * backend.threads().get()) {
        let mut jobs = Vec::new();
        for (page, loaded) in wave.iter().zip(work::map(backend, wave.iter(), load)) {
            let (bytes, start, lists) = loaded?;
            if firsts.next_if_eq(&all.len()).is_some() {
                dictionary = None;
            }
            match page.content {
                Content::Dictionary => ordinary(dictionary.replace(Arc::new(bytes)).is_none())?,
                _ if lists.values == 0 => {}
                Content::Values => jobs.push((lists.values * sizes.element, (bytes, start, None))),
                Content::Indices => jobs.push((
                    lists.values * sizes.element,
                    (bytes, start, Some(some(dictionary.clone())?)),
                )),
            }
            lists::push(&mut all, lists)?;
        }
        flat.extend(backend, jobs, |(bytes, start, dictionary), out| match dictionary {
            Some(dictionary) => sizes.look_up(&bytes[start..], &dictionary, out),
            None => sizes.copy(&bytes[start..], out),
        })?;
    }
    Ok((flat, all))
}

/// The splits of the lists at `depth`.
fn splits(backend: &dyn Backend, pages: &[Lists], depth: usize) -> Result<Tensor<i64>> {
    let lists: usize = pages.iter().map(|page| page.starts[depth].len()).sum();
    Tensor::build(&[lists + 1], |splits| {
        let mut items = 0;
        let pieces = pages.iter().map(|page| {
            let (starts, before) = (&page.starts[depth], items);
            items += page.items(depth) as i64;
            (starts.len(), (starts, before))
        });
        fill_in_order(backend, splits, pieces, |(starts, before), out| {
            out.iter_mut().zip(starts).for_each(|(slot, &start)| *slot = before + i64::from(start));
            Ok(())
        })?;
        splits[lists] = items;
        // The starts never decrease, but a damaged page can have items before its first list.
        ordinary(splits[0] == 0)
    })
}
