//! A column's pages, decoded a page a task.
//!
//! Only a page's levels say how many values it has. So a wave of pages is first decompressed and
//! its levels decoded, and then each page's values go straight to their place in the result.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use parquet::file::metadata::ParquetMetaData;
use tensor_core::kernel::{Buffer, element_count, lists, work};
use tensor_core::{Backend, Result, Tensor};
use tensor_ragged::kernel::Splits;

use super::levels::{Lists, Nesting};
use super::page::{self, Content, Page};
use super::values::{self, Dictionary, Layout};
use crate::data::{Array, Decoded, Flat, fill_in_order, worth};
use crate::formats::arrow::columns::{Target, ordinary, some};
use crate::formats::source::{CHUNK_BYTES, Cursor, OnNull};
use crate::io::Input;

/// The pages in a wave, for each thread. With fewer, threads would wait more for each other, and
/// with more, a wave would leave the cache before its values are used.
const PAGES_PER_THREAD: usize = 8;
/// Decompressing and decoding a byte take about as long as moving this many.
const DECODING: usize = 8;

/// A place in the pages of some row groups.
pub struct Pages {
    input: Input<'static>,
    metadata: Arc<ParquetMetaData>,
    target: Target,
    nesting: Nesting,
    layout: Layout,
    /// About how many bytes a step decodes.
    bytes: usize,
    /// How many of the target's groups have been listed, their rows, and their pages that are left.
    listed: usize,
    listed_rows: usize,
    queue: VecDeque<Queued>,
    dictionary: Option<Arc<Dictionary>>,
    /// The last row that was decoded, which may go on in the next page.
    open_row: Option<Decoded>,
    /// The rows that are still wanted, and the next to be given, counted from the first group's start.
    wanted: Range<usize>,
    position: usize,
    /// How many rows have begun in the pages so far.
    begun: usize,
}

struct Queued {
    page: Page,
    /// If it is the last of its group, the row after that.
    ends_at: Option<usize>,
}

/// A page whose levels are decoded.
struct Loaded {
    bytes: Buffer<u8>,
    lists: Lists,
    values: Values,
}

enum Values {
    /// They start at this offset.
    Encoded(usize, Option<Arc<Dictionary>>),
    /// The bytes are those of the result.
    Ready,
}

impl Pages {
    pub fn new(
        input: Input<'static>,
        metadata: Arc<ParquetMetaData>,
        target: Target,
        bytes: usize,
    ) -> Result<Self> {
        let schema = metadata.file_metadata().schema_descr();
        let column = some(schema.columns().get(target.leaf.number))?;
        let nesting = Nesting::of(
            schema.root_schema(),
            column.path().parts(),
            target.on_null != OnNull::Refuse,
        )?;
        let layout = some(Layout::of(column, &target.entry))?;
        let (first, rows) =
            (some(target.pieces.first())?, target.pieces.iter().map(|piece| piece.rows.len()));
        let wanted = first.rows.start..first.rows.start + rows.sum::<usize>();
        // A fixed-shape tensor of any rank is one list.
        let merged = target.leaf.tensor.as_ref().map_or(0, |tensor| tensor.shape.len() - 1);
        ordinary(nesting.depth() + merged == target.entry.depth())?;
        let (queue, dictionary, open_row) = (VecDeque::new(), None, None);
        Ok(Self {
            input,
            metadata,
            target,
            nesting,
            layout,
            bytes,
            listed: 0,
            listed_rows: 0,
            queue,
            dictionary,
            open_row,
            wanted,
            position: 0,
            begun: 0,
        })
    }

    /// All the rows, in memory of their own.
    pub fn all(mut self, backend: &dyn Backend) -> Result<Decoded> {
        let groups =
            self.target.pieces.iter().map(|piece| self.metadata.row_group(piece.group).num_rows());
        if groups.sum::<i64>() == self.wanted.len() as i64 {
            return some(self.step(backend)?);
        }
        self.bytes = CHUNK_BYTES;
        let mut parts = lists::try_collect(std::iter::from_fn(|| self.step(backend).transpose()))?;
        if let [only] = parts.as_mut_slice() {
            only.array = Array::copy_of(backend, &only.array.slab())?;
        }
        Decoded::concat(backend, parts)
    }

    /// The next of the wanted rows.
    fn step(&mut self, backend: &dyn Backend) -> Result<Option<Decoded>> {
        while !self.wanted.is_empty() {
            let run = self.next_run()?;
            let is_closed = self.nesting.depth() == 0 || some(run.last())?.ends_at.is_some();
            let decoded = self.decode(backend, &run)?;
            let whole = some(decoded.rows().checked_sub((!is_closed).into()))?;
            self.open_row = (!is_closed).then(|| decoded.slice(whole..whole + 1)).transpose()?;
            let first = std::mem::replace(&mut self.position, self.begun - usize::from(!is_closed));
            let end = self.position.min(self.wanted.end);
            if self.wanted.start < end {
                let rows = decoded.slice(self.wanted.start - first..end - first)?;
                self.wanted.start = end;
                return self.shaped(rows).map(Some);
            }
        }
        Ok(None)
    }

    /// Lists the pages of the next group.
    fn list(&mut self) -> Result<()> {
        let pieces = &self.target.pieces;
        let group = self.metadata.row_group(some(pieces.get(self.listed))?.group);
        let chunk = some(group.columns().get(self.target.leaf.number))?;
        let pages = page::list(&self.input, chunk)?;
        let data = &pages[usize::from(some(pages.first())?.content == Content::Dictionary)..];
        ordinary(
            data.iter().all(|page| matches!(page.content, Content::Values | Content::Indices)),
        )?;
        ordinary(
            !data.is_empty()
                && data.iter().map(|page| page.count as i64).sum::<i64>() == chunk.num_values(),
        )?;
        ordinary(self.nesting.depth() > 0 || chunk.num_values() == group.num_rows())?;
        self.listed_rows += group.num_rows() as usize;
        let (last, end) = (pages.len() - 1, self.listed_rows);
        let queued = pages
            .into_iter()
            .enumerate()
            .map(|(at, page)| Queued { page, ends_at: (at == last).then_some(end) });
        self.queue = lists::collect(queued)?.into();
        self.listed += 1;
        Ok(())
    }

    /// The pages of the next step, of which the last has data.
    fn next_run(&mut self) -> Result<Vec<Queued>> {
        // A long row is not copied again for each of its pages.
        let budget = self.bytes.max(self.open_row.as_ref().map_or(0, |row| row.array.size()));
        let (mut run, mut bytes, mut rows, mut is_empty) = (Vec::new(), 0usize, 0, true);
        while bytes < budget
            && (is_empty || !self.queue.is_empty() || self.listed < self.target.pieces.len())
        {
            if self.queue.is_empty() {
                self.list()?;
            }
            let next = some(self.queue.pop_front())?;
            let Page { content, count, size, .. } = next.page;
            if content != Content::Dictionary {
                // Without lists a page's header tells its rows, so one that is not wanted is not read.
                if is_empty && self.nesting.depth() == 0 && self.begun + count <= self.wanted.start
                {
                    self.begun += count;
                    self.position = self.begun;
                    continue;
                }
                let each = if self.layout == Layout::Strings {
                    2 * size_of::<i64>()
                } else {
                    self.layout.element()
                };
                (bytes, is_empty) = (bytes.saturating_add(size.max(count * each).max(1)), false);
            }
            lists::push(&mut run, next)?;
            if content != Content::Dictionary && self.nesting.depth() == 0 {
                rows += count;
                if self.begun + rows >= self.wanted.end {
                    break;
                }
            }
        }
        Ok(run)
    }

    fn load(&self, page: &Page) -> Result<Loaded> {
        let bytes = page.load(&self.input)?;
        if page.content == Content::Dictionary {
            let dictionary = Arc::new(self.layout.dictionary(bytes, page.count)?);
            return Ok(Loaded {
                bytes: Buffer::scratch(0)?,
                lists: Lists::default(),
                values: Values::Encoded(0, Some(dictionary)),
            });
        }
        let (mut rest, nesting) = (&*bytes, &self.nesting);
        let [repetition, definition] =
            some(page.levels(&mut rest, [nesting.depth() > 0, nesting.has_value > 0]))?;
        let lists = nesting.decode(repetition, definition, page.count)?;
        Ok(Loaded { values: Values::Encoded(bytes.len() - rest.len(), None), bytes, lists })
    }

    /// The open row and the rows of `run`, with every dimension ragged.
    fn decode(&mut self, backend: &dyn Backend, run: &[Queued]) -> Result<Decoded> {
        let (layout, mut waiting) =
            (self.layout, Vec::from_iter(self.open_row.take().map(as_a_page).transpose()?));
        let data =
            run.iter().map(|own| &own.page).filter(|page| page.content != Content::Dictionary);
        let most = data.map(|page| page.count).chain(waiting.iter().map(|row| row.lists.values));
        let most = most.fold(0, usize::saturating_add);
        let total = run.iter().map(|own| own.page.size).fold(0, usize::saturating_add);
        let backend = worth(backend, total.max(most).saturating_mul(DECODING));
        // How many bytes strings have is known only when all are decoded.
        let is_text = layout == Layout::Strings;
        let mut flat =
            Flat::with_room(if is_text { 0 } else { most.saturating_mul(layout.element()) })?;
        let mut all = Vec::new();
        for wave in run.chunks(PAGES_PER_THREAD * backend.threads().get()) {
            let (loaded, first) =
                (work::map(backend, wave.iter(), |own| self.load(&own.page)), waiting.len());
            for (Queued { page, ends_at }, loaded) in wave.iter().zip(loaded) {
                let mut loaded = loaded?;
                match (page.content, &mut loaded.values) {
                    (Content::Dictionary, Values::Encoded(_, own)) => {
                        self.dictionary = own.take();
                        continue;
                    }
                    (Content::Indices, Values::Encoded(_, own)) => {
                        *own = Some(some(self.dictionary.clone())?)
                    }
                    _ => {}
                }
                self.begun += loaded.lists.starts.first().map_or(loaded.lists.values, Vec::len);
                ordinary(ends_at.is_none_or(|end| end == self.begun))?;
                self.dictionary.take_if(|_| ends_at.is_some());
                lists::push(&mut waiting, loaded)?;
            }
            if is_text {
                work::try_for_each(backend, waiting[first..].iter_mut(), Loaded::decode_strings)?;
            } else {
                place(backend, layout, &mut waiting, &mut flat, &mut all)?;
            }
        }
        if is_text {
            flat = Flat::with_room(waiting.iter().map(|page| page.lists.values).sum())?;
            place(backend, layout, &mut waiting, &mut flat, &mut all)?;
        }
        let levels = (0..self.nesting.depth() + usize::from(is_text))
            .map(|depth| splits(backend, &all, depth));
        let levels = levels.collect::<Result<_>>()?;
        let (mut nulls, mut leaves) =
            (lists::with_capacity(all.iter().map(|page| page.nulls.len()).sum())?, 0);
        for page in &all {
            nulls.extend(page.nulls.iter().map(|&null| leaves + null as usize));
            leaves += page.starts.last().filter(|_| is_text).map_or(page.values, Vec::len);
        }
        let values =
            flat.finish(self.target.entry.dtype, &[all.iter().map(|page| page.values).sum()])?;
        Ok(Decoded { array: Array { values, levels }, is_text, nulls })
    }

    /// `rows` with the entry's uniform dimensions, if their lists have those sizes.
    fn shaped(&self, mut rows: Decoded) -> Result<Decoded> {
        let (Target { entry, leaf, .. }, Array { values, levels }) =
            (&self.target, &mut rows.array);
        let mut sizes = entry.uniform_dims().to_vec();
        if let Some(tensor) = &leaf.tensor {
            sizes.truncate(sizes.len() - tensor.shape.len());
            sizes.push(element_count(&tensor.shape)?);
        }
        for (level, size) in levels[entry.ragged_dims()..].iter().zip(sizes) {
            ordinary(Splits::trusted(level.as_slice()).iter().all(|list| list.len() == size))?;
        }
        levels.truncate(entry.ragged_rank);
        *values =
            values.reshape(entry.flat_shape(values.shape()[0] / element_count(&entry.inner)?))?;
        Ok(rows)
    }
}

impl Cursor for Pages {
    fn next(&mut self, backend: &dyn Backend) -> Result<Option<Vec<Decoded>>> {
        Ok(self.step(backend)?.map(|rows| vec![rows]))
    }
}

impl Loaded {
    fn decode_strings(&mut self) -> Result<()> {
        if let Values::Encoded(start, dictionary) =
            std::mem::replace(&mut self.values, Values::Ready)
        {
            self.bytes =
                values::strings(&self.bytes[start..], dictionary.as_deref(), &mut self.lists)?;
        }
        Ok(())
    }
}

/// A row as a page that the next ones go on from.
fn as_a_page(Decoded { array, nulls, .. }: Decoded) -> Result<Loaded> {
    let narrow = |position: usize| some(u32::try_from(position).ok());
    let starts = |level: &Tensor<i64>| {
        lists::try_collect(
            level.as_slice()[..level.len() - 1].iter().map(|&start| narrow(start as usize)),
        )
    };
    let lists = Lists {
        starts: array.levels.iter().map(starts).collect::<Result<_>>()?,
        values: array.values.shape()[0],
        nulls: lists::try_collect(nulls.into_iter().map(narrow))?,
    };
    Ok(Loaded { bytes: Buffer::copy_of(array.values.as_bytes())?, lists, values: Values::Ready })
}

/// Moves the values of `pages` to `flat`, and their lists to `all`.
fn place(
    backend: &dyn Backend,
    layout: Layout,
    pages: &mut Vec<Loaded>,
    flat: &mut Flat,
    all: &mut Vec<Lists>,
) -> Result<()> {
    let sized = pages.iter().map(|page| (page.lists.values * layout.element(), page));
    flat.extend(backend, sized, |Loaded { bytes, lists, values }, out| match values {
        Values::Encoded(start, dictionary) => {
            layout.numbers(&bytes[*start..], dictionary.as_deref(), &lists.nulls, out)
        }
        Values::Ready => {
            out.copy_from_slice(bytes);
            Ok(())
        }
    })?;
    pages.drain(..).try_for_each(|page| lists::push(all, page.lists))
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
