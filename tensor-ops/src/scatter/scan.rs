//! Picking one owner's updates out of the whole index, without a branch for each.

use std::ops::Range;

use tensor_core::kernel::simd::{LINE, SET_BITS, compress8, prefetch};
use tensor_core::kernel::{INDEX_BLOCK, IndexBlock, Indices, work};
use tensor_core::{Element, vectorize};

use super::batch::{Batch, Origins};

/// How far ahead the index is prefetched. The hardware loses track of it among the updates.
const INDICES_AHEAD: usize = 1024;

/// Hands `visit` the updates to the `owned` rows.
pub(super) fn scan(targets: Indices<'_>, owned: &Range<usize>, visit: &mut dyn FnMut(Batch<'_>)) {
    let (mut picked, first_row) = ([0; INDEX_BLOCK + 8], owned.start);
    for_each_marked(targets, owned, &mut |first, rows, masks| {
        let origins = match masks.iter().fold(u8::MAX, |all, mask| all & mask) {
            u8::MAX => Origins::From(first),
            _ => {
                let count = vectorize!(list(masks, &mut picked));
                Origins::Picked(first, &picked[..count])
            }
        };
        visit(Batch { rows, first_row, origins });
    });
}

/// [`scan`] for rows of one element, of which fewer than 2^32 are owned. These take so little time
/// each that it pays to move them together: `visit` gets their cells, counted from the first owned
/// one, and their values.
pub(super) fn scan_cells<T: Element>(
    (targets, values): (Indices<'_>, &[T]),
    owned: &Range<usize>,
    visit: &mut dyn FnMut(&[u32], &[T]),
) {
    let (mut cells, mut picked) = ([0; INDEX_BLOCK + 8], [T::default(); INDEX_BLOCK + 8]);
    for_each_marked(targets, owned, &mut |first, rows, masks| {
        let (rows, rest) = rows.as_chunks::<8>();
        let (values, mut count) = (&values[first..], 0);
        vectorize!(simd => for ((rows, values), &mask) in rows.iter().zip(values.as_chunks().0).zip(masks) {
            prefetch(values.as_ptr().wrapping_add(INDICES_AHEAD));
            let mut own = [0; 8];
            for lane in 0..8 {
                own[lane] = (rows[lane] as u32).wrapping_sub(owned.start as u32);
            }
            let at = count % INDEX_BLOCK;
            cells[at..at + 8].copy_from_slice(&compress8(simd, &own, mask));
            picked[at..at + 8].copy_from_slice(&compress8(simd, values, mask));
            count += mask.count_ones() as usize;
        });
        for (row, &value) in
            rest.iter().zip(&values[rows.len() * 8..]).filter(|(row, _)| owned.contains(row))
        {
            (cells[count], picked[count]) = ((row - owned.start) as u32, value);
            count += 1;
        }
        visit(&cells[..count], &picked[..count]);
    });
}

/// What is done with a block of the index: its first position, its rows, and a bit for each owned one.
type Marked<'a> = &'a mut dyn FnMut(usize, &[usize], &[u8]);

/// Visits the blocks that hold an owned row. In an index that is roughly in order, few do.
fn for_each_marked(targets: Indices<'_>, owned: &Range<usize>, visit: Marked<'_>) {
    let (mut room, mut masks) = (IndexBlock::default(), [0; INDEX_BLOCK / 8]);
    for block in work::blocks(0..targets.len(), INDEX_BLOCK) {
        let (first, rows) = (block.start, targets.read(block, &mut room));
        let masks = &mut masks[..rows.len().div_ceil(8)];
        vectorize!(mark(rows, owned, masks));
        if masks.iter().fold(0, |any, mask| any | mask) != 0 {
            visit(first, rows, masks);
        }
    }
}

/// Sets a bit for each of `rows` that is owned.
#[inline(always)]
fn mark(rows: &[usize], owned: &Range<usize>, masks: &mut [u8]) {
    // Rows fit an `isize`, so the signs of two differences tell, and vectors can gather signs.
    let is_owned = |row: usize| {
        (!row.wrapping_sub(owned.start) & row.wrapping_sub(owned.end)).cast_signed() < 0
    };
    let (chunks, rest) = rows.as_chunks::<32>();
    for (chunk, masks) in chunks.iter().zip(masks.as_chunks_mut().0) {
        for line in (0..chunk.len()).step_by(LINE / size_of::<usize>()) {
            prefetch(chunk.as_ptr().wrapping_add(INDICES_AHEAD + line));
        }
        let mut mask = 0u32;
        for (bit, &row) in chunk.iter().enumerate() {
            mask |= u32::from(is_owned(row)) << bit;
        }
        *masks = mask.to_le_bytes();
    }
    for (rows, mask) in rest.chunks(8).zip(&mut masks[chunks.len() * 4..]) {
        *mask = rows.iter().rev().fold(0, |mask, &row| mask << 1 | u8::from(is_owned(row)));
    }
}

/// Writes the positions of the set bits, eight at a time, and returns how many there are.
#[inline(always)]
fn list(masks: &[u8], picked: &mut [u16; INDEX_BLOCK + 8]) -> usize {
    let mut count = 0;
    for (n, &mask) in masks.iter().enumerate() {
        let positions = SET_BITS[usize::from(mask)].map(|bit| u16::from(bit) + 8 * n as u16);
        picked[count..count + 8].copy_from_slice(&positions);
        count += mask.count_ones() as usize;
    }
    count
}
