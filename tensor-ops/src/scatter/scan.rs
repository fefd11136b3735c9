//! Picking one owner's updates out of the whole index, without a branch for each.

use std::ops::Range;

use fearless_simd::{prelude::*, u32x8};
use tensor_core::kernel::simd::{
    SET_BITS, STREAM_AHEAD, compress8, prefetch_after, prefetch_onward,
};
use tensor_core::kernel::{INDEX_BLOCK, IndexBlock, Indices, work};
use tensor_core::{Element, vectorize};

use super::burst::{Burst, Origins};

/// Hands `visit` the updates to the `owned` rows.
pub(super) fn scan(targets: Indices<'_>, owned: &Range<usize>, visit: &mut dyn FnMut(Burst<'_>)) {
    let (mut room, mut masks) = (IndexBlock::default(), [0; INDEX_BLOCK / 8]);
    let (mut picked, first_row) = ([0; INDEX_BLOCK + 8], owned.start);
    let (mut own, mut origins) = ([0; INDEX_BLOCK], [0; INDEX_BLOCK]);
    for block in work::blocks(0..targets.len(), INDEX_BLOCK) {
        let (first, rows) = (block.start, targets.read(block, &mut room));
        let masks = &mut masks[..rows.len().div_ceil(8)];
        vectorize!(mark(rows, owned, masks));
        // In an index that is roughly in order, a block is wholly one owner's.
        let (any, all) = masks.iter().fold((0, !0), |(any, all), mask| (any | mask, all & mask));
        if all == u8::MAX {
            visit(Burst { rows: rows.into(), first_row, origins: Origins::From(first) });
        } else if any != 0 {
            let count = vectorize!(list(masks, &mut picked));
            for ((row, origin), &at) in own.iter_mut().zip(&mut origins).zip(&picked[..count]) {
                (*row, *origin) = (rows[usize::from(at)] - first_row, first + usize::from(at));
            }
            visit(Burst::listed(&own[..count], &origins[..count]));
        }
    }
}

/// [`scan`] for rows of one element, of which there are fewer than 2^32. These take so little time
/// each that it pays to move them together: `visit` gets their cells, counted from the first owned
/// one, and their values.
pub(super) fn scan_cells<T: Element>(
    (targets, values): (Indices<'_>, &[T]),
    owned: &Range<usize>,
    visit: &mut dyn FnMut(&[u32], &[T]),
) {
    let (mut cells, mut picked) = ([0; INDEX_BLOCK + 8], [T::default(); INDEX_BLOCK + 8]);
    let (mut room, span) = (IndexBlock::default(), owned.len() as u32);
    for block in work::blocks(0..targets.len(), INDEX_BLOCK) {
        let (rows, rest) = targets.read(block.clone(), &mut room).as_chunks::<8>();
        let (values, values_rest) = values[block].as_chunks::<8>();
        let mut count = vectorize!(simd => {
            let (first, span) = (u32x8::splat(simd, owned.start as u32), u32x8::splat(simd, span));
            let mut count = 0;
            for (rows, values) in rows.iter().zip(values) {
                prefetch_onward(rows.as_ptr());
                prefetch_onward(values.as_ptr());
                let own = u32x8::from_fn(simd, |lane| rows[lane] as u32) - first;
                let (mask, at) = (own.simd_lt(span).to_bitmask() as u8, count % INDEX_BLOCK);
                compress8(simd, own.as_array(), mask, cells[at..].first_chunk_mut().expect("eight more fit"));
                compress8(simd, values, mask, picked[at..].first_chunk_mut().expect("eight more fit"));
                count += mask.count_ones() as usize;
            }
            count
        });
        for (row, &value) in rest.iter().zip(values_rest).filter(|(row, _)| owned.contains(row)) {
            (cells[count], picked[count]) = ((row - owned.start) as u32, value);
            count += 1;
        }
        visit(&cells[..count], &picked[..count]);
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
        prefetch_after(chunk, STREAM_AHEAD);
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
