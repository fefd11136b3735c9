//! Writing runs of unforeseeable lengths one after another.
//!
//! A run is written in whole lines, and the next one overwrites the excess. That spares it all but
//! one branch on its length, and short runs even that.
#![doc(hidden)]

use std::ops::Range;

use super::cache::LINE;
use super::copy::copy_line;

/// From this many bytes on, `memcpy` may know a better way than a loop over lines.
const MEMCPY_FROM: usize = 256 * LINE;
/// Up to this many bytes, writing too much takes less time than a mispredicted length does.
const MOST_USUAL: usize = 4 * LINE;
/// Runs of up to this many bytes are read as that, since a whole line would reach into a second one.
const TINY: usize = LINE / 4;

/// Writes runs to the start of a slice, any of whose later elements it may overwrite too.
#[derive(Clone, Copy)]
pub struct RunWriter {
    usual: usize,
}

impl RunWriter {
    /// For runs of which most have at most `usual` elements.
    #[inline]
    pub fn new(usual: usize) -> Self {
        Self { usual }
    }

    /// The whole lines that reach to `len`. Those of long runs start where `out` is aligned, within
    /// the first half line.
    #[inline(always)]
    fn lines<T>(self, out: &[T], len: usize) -> Range<usize> {
        let (step, half) = (LINE / size_of::<T>(), LINE / 2);
        let (head, rest) = if self.usual <= MOST_USUAL / size_of::<T>() {
            (0, len.max(self.usual))
        } else {
            let head = (half - out.as_ptr().addr() % half) / size_of::<T>();
            (head, len.saturating_sub(head).max(1))
        };
        head..head + ((rest + step - 1) & !(step - 1))
    }

    /// Copies the first `len` of `values`.
    #[inline(always)]
    pub fn copy<T: Copy>(self, out: &mut [T], values: &[T], len: usize) {
        let (tiny, step) = (TINY / size_of::<T>(), LINE / size_of::<T>());
        let room = out.len().min(values.len());
        if self.usual.max(len) <= tiny && tiny <= room {
            return out[..tiny].copy_from_slice(&values[..tiny]);
        }
        let lines = self.lines(out, len);
        if lines.end > room.min(MEMCPY_FROM / size_of::<T>()) {
            return out[..len].copy_from_slice(&values[..len]);
        }
        if lines.start > 0 {
            out[..step / 2].copy_from_slice(&values[..step / 2]);
        }
        let values = values[lines.clone()].chunks_exact(step);
        for (line, values) in out[lines].chunks_exact_mut(step).zip(values) {
            copy_line(line, values);
        }
    }

    /// Writes `value` `len` times.
    #[inline(always)]
    pub fn fill<T: Copy>(self, out: &mut [T], value: T, len: usize) {
        let (step, lines) = (LINE / size_of::<T>(), self.lines(out, len));
        if lines.end > out.len() {
            return out[..len].fill(value);
        }
        if lines.start > 0 {
            out[..step / 2].fill(value);
        }
        for line in out[lines].chunks_exact_mut(step) {
            line.fill(value);
            std::hint::black_box(());
        }
    }
}
