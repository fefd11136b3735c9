//! Sorting the updates by owner, once, so that no task reads the whole index.
//!
//! The index is sorted a chunk at a time, in cache and in parallel. An owner then walks its segment
//! of every chunk, which keeps its updates in input order.

use std::ops::Range;

use tensor_core::kernel::simd::{LINE, prefetch, prefetch_row};
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, INDEX_BLOCK, IndexBlock, Indices, Rows, RowsMut, copy};
use tensor_core::{Backend, Element, Result};

use super::burst::Burst;
use super::owners::Owners;
use crate::address::slots::runs;

/// An entry is an update's row, above this many bits of its position in the chunk.
const POSITION_BITS: u32 = 14;
/// Longer chunks give longer segments, and fall out of L2 cache while they are sorted.
const LONGEST_CHUNK: usize = 1 << POSITION_BITS;
/// How far ahead an owner prefetches its segments, which are too short for the hardware to follow.
const SEGMENTS_AHEAD: usize = 2;
/// The cost of sorting one update.
const SORT_COST: usize = 3 * work::SCALAR_STEP;

/// The updates of a scatter, by owner.
pub(super) struct ByOwner {
    pub(super) owners: Owners,
    chunk_len: usize,
    entries: Buffer<u64>,
    /// For each chunk, where each owner's segment ends.
    segment_ends: Buffer<u16>,
}

impl ByOwner {
    /// The most rows that entries can tell apart. No memory holds as many.
    pub(super) const MOST_ROWS: u64 = 1 << (u64::BITS - POSITION_BITS);

    pub(super) fn new(backend: &dyn Backend, targets: Indices<'_>, owners: Owners) -> Result<Self> {
        let (len, count) = (targets.len(), owners.count());
        let tasks = work::task_count(backend, len.saturating_mul(SORT_COST));
        let chunk_len = len.div_ceil(tasks).max(count).min(LONGEST_CHUNK);
        let chunks = len.div_ceil(chunk_len);
        let mut entries = Buffer::scratch(len)?;
        let mut segment_ends = Buffer::scratch(chunks * count)?;
        {
            let owner_of = owners.finder();
            let outputs = entries.chunks_mut(chunk_len).zip(segment_ends.chunks_mut(count));
            work::for_each(backend, outputs.enumerate(), |(chunk, (entries, ends))| {
                let first = chunk * chunk_len;
                sort_chunk(targets.range(first..first + entries.len()), &owner_of, entries, ends);
            });
        }
        Ok(Self { owners, chunk_len, entries, segment_ends })
    }

    /// How many updates go to `owner`.
    pub(super) fn updates(&self, owner: usize) -> usize {
        self.segments(owner).map(|(_, segment)| segment.len()).sum()
    }

    /// The source rows in the order of the entries. Rows that share a cache line with other owners'
    /// rows are moved once like this, rather than fetched by each of those owners.
    pub(super) fn reorder<T: Element>(
        &self,
        backend: &dyn Backend,
        source: Rows<'_, T>,
    ) -> Result<Buffer<T>> {
        let (len, width) = (source.count(), source.width());
        let mut sorted = Buffer::scratch(len * width)?;
        let parts = Parts::even(backend, len, work::SCALAR_STEP + 2 * width * size_of::<T>());
        work::run(backend, &parts, RowsMut::new(&mut sorted, len, width), |range, mut out| {
            let entries = &self.entries[range.clone()];
            for run in runs(range, self.chunk_len) {
                let (first, entries) = (run.row * self.chunk_len, &entries[run.span.clone()]);
                let (origin, mut out) = (|n| first + position(entries[n]), out.range(run.span));
                if let (1, Some(values), Some(out)) = (width, source.as_slice(), out.as_mut_slice())
                {
                    // Asked for in order, the chunk arrives sooner than at random.
                    values[first..]
                        .iter()
                        .take(self.chunk_len)
                        .step_by(LINE / size_of::<T>())
                        .for_each(|value| prefetch(value));
                    out.iter_mut().enumerate().for_each(|(n, cell)| *cell = values[origin(n)]);
                } else {
                    copy::gather_rows(out, |n| source.row(origin(n)));
                }
            }
        });
        Ok(sorted)
    }

    /// Hands `visit` the updates of `owner`, from a source that is or is not `reordered`.
    pub(super) fn for_each_burst(
        &self,
        owner: usize,
        reordered: bool,
        visit: &mut dyn FnMut(Burst<'_>),
    ) {
        let first_row = self.owners.rows(owner).start;
        let (mut rows, mut origins, mut held) = ([0; INDEX_BLOCK], [0; INDEX_BLOCK], 0);
        let mut upcoming = self.segments(owner).skip(SEGMENTS_AHEAD);
        for (first, mut segment) in self.segments(owner) {
            if let Some((_, segment)) = upcoming.next() {
                prefetch_row(&self.entries[segment]);
            }
            while !segment.is_empty() {
                let taken = segment.len().min(INDEX_BLOCK - held);
                let entries = &self.entries[segment.start..][..taken];
                let outputs = rows[held..].iter_mut().zip(&mut origins[held..]);
                for (n, ((row, origin), &entry)) in outputs.zip(entries).enumerate() {
                    *row = (entry >> POSITION_BITS) as usize - first_row;
                    *origin = if reordered { segment.start + n } else { first + position(entry) };
                }
                (segment.start, held) = (segment.start + taken, (held + taken) % INDEX_BLOCK);
                if held == 0 {
                    visit(Burst::listed(&rows, &origins));
                }
            }
        }
        visit(Burst::listed(&rows[..held], &origins[..held]));
    }

    /// For each chunk, its first update and the range of entries that belong to `owner`.
    fn segments(&self, owner: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.segment_ends.chunks(self.owners.count()).enumerate().map(move |(chunk, ends)| {
            let first = chunk * self.chunk_len;
            let start = owner.checked_sub(1).map_or(0, |previous| ends[previous]);
            (first, first + usize::from(start)..first + usize::from(ends[owner]))
        })
    }
}

#[inline(always)]
fn position(entry: u64) -> usize {
    entry as usize % LONGEST_CHUNK
}

/// A stable counting sort. Its steps are loops of their own, so that no load waits to learn the
/// address of a store that came from a table.
fn sort_chunk(
    targets: Indices<'_>,
    owner_of: &impl Fn(usize) -> u8,
    entries: &mut [u64],
    ends: &mut [u16],
) {
    let (mut owners, mut places) = ([0; LONGEST_CHUNK], [0; LONGEST_CHUNK]);
    let (owners, places) = (&mut owners[..entries.len()], &mut places[..entries.len()]);
    let (blocks, mut room) = (work::blocks(0..entries.len(), INDEX_BLOCK), IndexBlock::default());
    for block in blocks.clone() {
        for (owner, &row) in owners[block.clone()].iter_mut().zip(targets.read(block, &mut room)) {
            *owner = owner_of(row);
        }
    }
    let mut counts = [0u32; 1 << u8::BITS];
    for (owners, places) in owners.chunks(8).zip(places.chunks_mut(8)) {
        let mut eight = owners.try_into().map_or_else(
            |_| owners.iter().rev().fold(0, |word, &owner| word << 8 | u64::from(owner)),
            u64::from_le_bytes,
        );
        for place in places {
            let count = &mut counts[usize::from(eight as u8)];
            (*place, *count, eight) = (*count as u16, *count + 1, eight >> 8);
        }
    }
    let (mut starts, mut total) = (counts, 0);
    for (start, end) in starts.iter_mut().zip(ends) {
        total += std::mem::replace(start, total);
        *end = total as u16;
    }
    for (place, &owner) in places.iter_mut().zip(&*owners) {
        *place += starts[usize::from(owner)] as u16;
    }
    for block in blocks {
        let (first, places) = (block.start, &places[block.clone()]);
        let rows = targets.read(block, &mut room);
        for (position, (&row, &place)) in (first..).zip(rows.iter().zip(places)) {
            entries[usize::from(place)] = (row as u64) << POSITION_BITS | position as u64;
        }
    }
}
