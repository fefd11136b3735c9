//! Writing runs of unforeseeable lengths one after another.
//!
//! A run is written in whole lines, and the next one overwrites the excess. That spares it all but
//! one branch on its length, and short runs even that.
#![doc(hidden)]

use super::cache::LINE;

/// From this many bytes on, a call to `memcpy` beats a loop over lines.
const MEMCPY_FROM: usize = 32 * LINE;
/// Up to this many bytes, writing too much takes less time than a mispredicted length does.
const MOST_USUAL: usize = 4 * LINE;

/// Writes runs to the start of a slice, any of whose later elements it may overwrite too.
#[derive(Clone, Copy)]
pub struct RunWriter {
    /// How many elements each run writes at least.
    least: usize,
}

impl RunWriter {
    /// For runs of `T`, most of which have at most `usual` elements.
    #[inline]
    pub fn new<T>(usual: usize) -> Self {
        Self { least: if usual <= MOST_USUAL / size_of::<T>() { usual } else { 0 } }
    }

    /// `len` in whole steps, which are a power of two.
    #[inline(always)]
    fn reach(self, len: usize, step: usize) -> usize {
        (len.max(self.least) + step - 1) & !(step - 1)
    }

    /// Copies the first `len` of `values`.
    #[inline(always)]
    pub fn copy<T: Copy>(self, out: &mut [T], values: &[T], len: usize) {
        let step = LINE / size_of::<T>();
        let reach = self.reach(len, step);
        if reach > out.len().min(values.len()).min(MEMCPY_FROM / size_of::<T>()) {
            return out[..len].copy_from_slice(&values[..len]);
        }
        for (line, values) in
            out[..reach].chunks_exact_mut(step).zip(values[..reach].chunks_exact(step))
        {
            line.copy_from_slice(values);
            // Keeps the compiler from calling `memcpy`, which costs more than this does.
            std::hint::black_box(());
        }
    }

    /// Writes `value` `len` times.
    #[inline(always)]
    pub fn fill<T: Copy>(self, out: &mut [T], value: T, len: usize) {
        let step = LINE / size_of::<T>();
        let reach = self.reach(len, step);
        let Some(lines) = out.get_mut(..reach) else { return out[..len].fill(value) };
        for line in lines.chunks_exact_mut(step) {
            line.fill(value);
            std::hint::black_box(());
        }
    }
}
