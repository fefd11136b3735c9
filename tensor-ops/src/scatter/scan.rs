//! Picking one owner's updates out of the whole index, without a branch for each.

use std::ops::Range;

use tensor_core::kernel::simd::{LINE, prefetch};
use tensor_core::kernel::{INDEX_BLOCK, IndexBlock, Indices, work};
use tensor_core::vectorize;

use super::batch::{Batch, Origins};

/// How far ahead the index is prefetched. The hardware loses track of it among the updates.
const INDICES_AHEAD: usize = 1024;

/// For each mask of eight bits, the positions of those that are set, and how many there are.
const SET_BITS: [([u16; 8], u8); 256] = {
    let mut table = [([0; 8], 0); 256];
    let mut n = 0;
    while n < 256 * 8 {
        let (mask, bit) = (n / 8, n % 8);
        if mask >> bit & 1 == 1 {
            table[mask].0[table[mask].1 as usize] = bit as u16;
            table[mask].1 += 1;
        }
        n += 1;
    }
    table
};

/// Hands `visit` the updates to the `owned` rows.
pub(super) fn scan(targets: Indices<'_>, owned: &Range<usize>, visit: &mut dyn FnMut(Batch<'_>)) {
    let (mut room, mut masks) = (IndexBlock::default(), [0; INDEX_BLOCK / 8]);
    let (mut picked, first_row) = ([0; INDEX_BLOCK + 8], owned.start);
    for block in work::blocks(0..targets.len(), INDEX_BLOCK) {
        let (first, rows) = (block.start, targets.read(block, &mut room));
        let masks = &mut masks[..rows.len().div_ceil(8)];
        vectorize!(mark(rows, owned, masks));
        // In an index that is roughly in order, a block is wholly one owner's.
        let (any, all) = masks.iter().fold((0, !0), |(any, all), mask| (any | mask, all & mask));
        if all == u8::MAX {
            visit(Batch { rows, first_row, origins: Origins::From(first) });
        } else if any != 0 {
            let count = list(masks, &mut picked);
            visit(Batch { rows, first_row, origins: Origins::Picked(first, &picked[..count]) });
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
fn list(masks: &[u8], picked: &mut [u16; INDEX_BLOCK + 8]) -> usize {
    let mut count = 0;
    for (n, &mask) in masks.iter().enumerate() {
        let (bits, set) = SET_BITS[usize::from(mask)];
        let positions: [u64; 2] = bytemuck::cast(bits);
        let positions = positions.map(|four| four + n as u64 * 0x0008_0008_0008_0008);
        picked[count..count + 8].copy_from_slice(&bytemuck::cast::<_, [u16; 8]>(positions));
        count += usize::from(set);
    }
    count
}
