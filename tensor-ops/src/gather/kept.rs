//! The flags that a mask sets: counting them, and then visiting their positions.

use std::ops::Range;

use smallvec::SmallVec;
use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::kernel::{
    Buffer, INDEX_BLOCK, RowsMut, Traffic, WORD, compress, for_each_mark, marks,
};
use tensor_core::{Backend, Element, Result, vectorize};

/// Writes a row for each of some ascending positions.
type Writer<'a, U> = &'a (dyn Fn(&[usize], RowsMut<'_, U>) + Sync);

/// A mask as bits, cut into parts whose set bits have been counted.
pub(super) struct Kept {
    pub(super) words: Buffer<u64>,
    parts: Parts,
    counts: SmallVec<[usize; 1]>,
    pub(super) total: usize,
}

impl Kept {
    /// For an output that has `row_bytes` for each flag that is set.
    pub(super) fn count(backend: &dyn Backend, flags: &[bool], row_bytes: usize) -> Result<Self> {
        let mut words = Buffer::scratch(flags.len().div_ceil(WORD))?;
        let parts =
            Parts::even(backend, words.len(), row_bytes.saturating_add(4).saturating_mul(WORD));
        // Counting is a small part of the work that the parts are cut for.
        let counter = if work::useful_threads(backend, flags.len()) > 1 {
            backend
        } else {
            &tensor_core::Sequential
        };
        let counts = work::map(counter, parts.cut(&mut *words), |(own, words)| {
            let mut count = 0;
            vectorize!(@256 simd => for (word, flags) in words.iter_mut().zip(flags[own.start * WORD..].chunks(WORD)) {
                *word = marks(simd, flags);
                count += word.count_ones() as usize;
            });
            count
        });
        Ok(Self { words, parts, total: counts.iter().sum(), counts })
    }

    /// Has `write` fill `out`, a block of positions at a time.
    pub(super) fn fill<U: Element>(
        &self,
        backend: &dyn Backend,
        out: RowsMut<'_, U>,
        write: Writer<'_, U>,
    ) {
        self.share(backend, out, &|mut numbers, mut out| {
            let (mut positions, mut done) = ([0; INDEX_BLOCK], 0);
            while !numbers.is_empty() {
                let count = self.list(&mut numbers, &mut positions);
                write(&positions[..count], out.range(done..done + count));
                done += count;
            }
        });
    }

    /// Copies the kept `values` to `out`.
    pub(super) fn compress<T: Element>(&self, backend: &dyn Backend, values: &[T], out: &mut [T]) {
        let streams = Traffic::of_pass(size_of_val(values), size_of_val(out)).streams;
        self.share(backend, RowsMut::new(out, self.total, 1), &|numbers, mut out| {
            let out = out.as_mut_slice().expect("a single column has no gaps");
            compress(&self.words[numbers.clone()], &values[numbers.start * WORD..], out, streams);
        });
    }

    pub(super) fn positions(&self, backend: &dyn Backend) -> Result<Buffer<usize>> {
        let mut list = Buffer::scratch(self.total)?;
        self.fill(backend, RowsMut::new(&mut list, self.total, 1), &|positions, mut out| {
            out.as_mut_slice().expect("a single column has no gaps").copy_from_slice(positions);
        });
        Ok(list)
    }

    /// Takes words off `numbers` while their positions fit in `out`, and counts those.
    fn list(&self, numbers: &mut Range<usize>, out: &mut [usize; INDEX_BLOCK]) -> usize {
        let mut count = 0;
        vectorize!(@256 _simd => while count + WORD <= INDEX_BLOCK && let Some(number) = numbers.next() {
            let word = self.words[number];
            let own = &mut out[count..][..word.count_ones() as usize];
            count += own.len();
            for_each_mark(word, own, |slot, bit| *slot = number * WORD + bit);
        });
        count
    }

    /// Gives `task` each part's words, with its rows of `out`.
    pub(super) fn share<U: Element>(
        &self,
        backend: &dyn Backend,
        out: RowsMut<'_, U>,
        task: &(dyn Fn(Range<usize>, RowsMut<'_, U>) + Sync),
    ) {
        let mut rest = Some(out);
        let pieces = self.parts.ranges().zip(&self.counts).map(|(numbers, &count)| {
            let (piece, tail) = rest.take().expect("a rest is always left").split(count);
            rest = Some(tail);
            (numbers, piece)
        });
        work::for_each(backend, pieces, |(numbers, out)| task(numbers, out));
    }
}
