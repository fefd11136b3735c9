//! Copying rows of bytes from a list of addresses, with a loop for each class of width.
#![allow(unsafe_code)]

use super::copy::copy_line;
use super::simd::{LINE, prefetch_far, streaming};
use super::spool::spool_items;
use crate::vectorize;

/// Rows from this length on are streamed one by one, although their ends then go through the cache.
const LONG_ROW: usize = 32 * LINE;

/// Rows of `bytes` each, `stride` apart.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub(super) first: *mut u8,
    pub(super) stride: isize,
    pub(super) bytes: usize,
}

/// Copies all but the last `ahead` rows of `starts` to `target`, past the cache if it `streams`. A
/// null row is zeros. Unless `ahead` is 0, the row that many later is prefetched meanwhile.
///
/// # Safety
///
/// Each copied row is null or readable, and `target` has as many rows, which only this call reaches.
pub(super) unsafe fn copy(starts: &[*const u8], ahead: usize, target: Target, streams: bool) {
    let Target { first, stride, bytes } = target;
    let whole_lines = (first.addr() | stride as usize | bytes).is_multiple_of(LINE);
    if bytes == 0 {
    } else if streams && (whole_lines || bytes >= LONG_ROW) {
        // SAFETY: the caller's promises are the ones needed here.
        unsafe { stream(starts, ahead, target) }
    } else if streams && stride == bytes as isize {
        // SAFETY: the rows are adjacent, and only this call reaches them.
        let out = unsafe { std::slice::from_raw_parts_mut(first, (starts.len() - ahead) * bytes) };
        spool_items(out, bytes, true, &mut |rows, out| {
            let target = Target { first: out.as_mut_ptr(), ..target };
            // SAFETY: `out` holds these rows.
            unsafe { store(&starts[rows.start..rows.end + ahead], ahead, target) }
        });
    } else {
        // SAFETY: the caller's promises are the ones needed here.
        unsafe { store(starts, ahead, target) }
    }
}

/// # Safety
///
/// As for [`copy`].
unsafe fn stream(starts: &[*const u8], ahead: usize, target: Target) {
    streaming(|writer| {
        // SAFETY: `each` passes on rows that the caller vouches for.
        vectorize!(@256 simd => unsafe {
            each(starts, ahead, target, #[inline(always)] |to, from, later| {
                writer.copy_bytes(simd, to, from, target.bytes, |at| prefetch_far(later.wrapping_add(at)));
                prefetch_far(later.wrapping_add(target.bytes - 1));
            });
        });
    });
}

/// # Safety
///
/// As for [`copy`], and rows are not empty.
#[inline(never)]
unsafe fn store(starts: &[*const u8], ahead: usize, target: Target) {
    // SAFETY: the caller's promises are the ones needed here, and each class gets its widths.
    vectorize!(@256 _simd => unsafe {
        match target.bytes {
            0..2 => store_ends::<1>(starts, ahead, target),
            2..4 => store_ends::<2>(starts, ahead, target),
            4..8 => store_ends::<4>(starts, ahead, target),
            8..16 => store_ends::<8>(starts, ahead, target),
            16..=32 => store_ends::<16>(starts, ahead, target),
            33..=LINE => store_ends::<32>(starts, ahead, target),
            _ => store_lines(starts, ahead, target),
        }
    });
}

/// Copies rows of `N` to `2 * N` bytes as two pieces, which may overlap.
#[inline(always)]
unsafe fn store_ends<const N: usize>(starts: &[*const u8], ahead: usize, target: Target) {
    let last = target.bytes - N;
    // SAFETY: both pieces lie inside the rows, which the caller vouches for.
    unsafe {
        each(
            starts,
            ahead,
            target,
            #[inline(always)]
            |to, from, later| {
                if ahead > 0 {
                    prefetch_far(later);
                    prefetch_far(later.wrapping_add(target.bytes - 1));
                }
                to.copy_from_nonoverlapping(from, N);
                to.add(last).copy_from_nonoverlapping(from.add(last), N);
            },
        );
    }
}

/// Copies rows of more than a line by lines, of which the last may overlap the one before.
#[inline(always)]
unsafe fn store_lines(starts: &[*const u8], ahead: usize, target: Target) {
    let last = target.bytes - LINE;
    // SAFETY: all pieces lie inside the rows, which the caller vouches for.
    unsafe {
        each(
            starts,
            ahead,
            target,
            #[inline(always)]
            |to, from, later| {
                let mut at = 0;
                while at < last {
                    if ahead > 0 {
                        prefetch_far(later.wrapping_add(at));
                    }
                    line(to.add(at), from.add(at));
                    at += LINE;
                }
                if ahead > 0 {
                    prefetch_far(later.wrapping_add(at));
                    prefetch_far(later.wrapping_add(target.bytes - 1));
                }
                line(to.add(last), from.add(last));
            },
        );
    }
}

/// # Safety
///
/// Both hold a line, and only this call reaches that of `to`.
#[inline(always)]
unsafe fn line(to: *mut u8, from: *const u8) {
    // SAFETY: the caller's promises are the ones needed here.
    unsafe { copy_line(&mut *to.cast::<[u8; LINE]>(), &*from.cast::<[u8; LINE]>()) }
}

/// Calls `copy_row` with the target, the source and the later source of each row that exists.
#[inline(always)]
unsafe fn each(
    starts: &[*const u8],
    ahead: usize,
    target: Target,
    copy_row: impl Fn(*mut u8, *const u8, *const u8),
) {
    let mut to = target.first;
    for (&from, &later) in starts.iter().zip(&starts[ahead..]) {
        match from.is_null() {
            // SAFETY: the caller vouches for this row of the target.
            true => unsafe { to.write_bytes(0, target.bytes) },
            false => copy_row(to, from, later),
        }
        to = to.wrapping_offset(target.stride);
    }
}
