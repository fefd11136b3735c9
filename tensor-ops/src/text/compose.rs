//! Making a tensor of strings in two passes: one measures them, and one writes them in place.

use std::fmt;
use std::ops::Range;

use tensor_core::kernel::copy::copy_row;
use tensor_core::kernel::work::{self, SCALAR_STEP};
use tensor_core::kernel::{Buffer, element_count};
use tensor_core::{Backend, Result, Tensor};
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_from_lengths};
use tensor_ragged::{RaggedTensor, StringTensor};

/// Text up to this long is copied with what follows it, which spares a branch on its length.
pub(super) const OVERCOPY: usize = 32;

/// Copies at least the first `len` bytes of `text` to `out`.
#[inline(always)]
pub(super) fn copy_start(out: &mut [u8], text: &[u8], len: usize) {
    match (out.first_chunk_mut::<OVERCOPY>(), text.first_chunk()) {
        (Some(out), Some(text)) if len <= OVERCOPY => *out = *text,
        _ => copy_row(&mut out[..len], &text[..len]),
    }
}

/// Takes the text of strings, one after another.
pub(super) struct Pen<'a> {
    room: &'a mut [u8],
    written: usize,
}

impl Pen<'_> {
    /// How many bytes `write` writes, for text whose length has no shorter way to it.
    pub(super) fn measure(write: impl FnOnce(&mut Pen<'_>)) -> usize {
        let mut dry = Pen { room: &mut [], written: 0 };
        write(&mut dry);
        dry.written
    }

    #[inline(always)]
    pub(super) fn put(&mut self, text: &[u8]) {
        self.put_from(text, 0..text.len());
    }

    #[inline(always)]
    pub(super) fn put_from(&mut self, text: &[u8], span: Range<usize>) {
        let len = span.end - span.start;
        if self.written < self.room.len() {
            copy_start(&mut self.room[self.written..], &text[span.start..], len);
        }
        self.written += len;
    }
}

impl fmt::Write for Pen<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.put(text.as_bytes());
        Ok(())
    }
}

/// What it costs to go through the text of one of `strings`.
pub(super) fn text_cost(strings: &StringTensor) -> usize {
    4 * SCALAR_STEP + 2 * strings.text().len() / strings.len().max(1)
}

/// The tensor of `shape` whose string `n` is the `span(n)` of `text`.
pub(crate) fn excerpts(
    backend: &dyn Backend,
    text: &[u8],
    shape: &[usize],
    cost_each: usize,
    span: impl Fn(usize) -> Range<usize> + Sync,
) -> Result<StringTensor> {
    let mut starts = Buffer::scratch(element_count(shape)?)?;
    let measure = |own: Range<usize>, lengths: &mut [i64], starts: &mut [usize]| {
        for ((len, start), n) in lengths.iter_mut().zip(starts).zip(own) {
            let span = span(n);
            (*start, *len) = (span.start, (span.end - span.start) as i64);
        }
        Ok(())
    };
    let level = splits_from_lengths(backend, starts.len(), cost_each, &mut *starts, measure)?;
    fill(backend, level, shape, cost_each, &|own, lengths, mut pen| {
        for (&start, span) in starts[own].iter().zip(lengths.iter()) {
            pen.put_from(text, start..start + (span.end - span.start));
        }
    })
}

/// The tensor of `shape` whose string `n` is the `len(n)` bytes that `write(n, pen)` writes.
pub(super) fn compose(
    backend: &dyn Backend,
    shape: &[usize],
    cost_each: usize,
    len: impl Fn(usize) -> usize + Sync,
    write: impl Fn(usize, &mut Pen<'_>) + Sync,
) -> Result<StringTensor> {
    let count = element_count(shape)?;
    let level = splits_from_lengths(backend, count, cost_each, (), |own, lengths, ()| {
        let len = |n| len(n).min(isize::MAX as usize) as i64;
        lengths.iter_mut().zip(own).for_each(|(slot, n)| *slot = len(n));
        Ok(())
    })?;
    fill(backend, level, shape, cost_each, &|own, _, mut pen| own.for_each(|n| write(n, &mut pen)))
}

/// Writes a range of strings, which are to have these splits.
type Write<'a> = &'a (dyn Fn(Range<usize>, Splits<'_>, Pen<'_>) + Sync);

fn fill(
    backend: &dyn Backend,
    level: Tensor<i64>,
    shape: &[usize],
    cost_each: usize,
    write: Write<'_>,
) -> Result<StringTensor> {
    let splits = Splits::trusted(level.as_slice());
    let bytes = Tensor::build(&[splits.items()], |values| {
        let parts = splits.parts(backend, cost_each, 2);
        work::run(backend, &parts, RaggedRowsMut { values, splits, width: 1 }, |own, out| {
            write(own, out.splits, Pen { room: out.values, written: 0 });
        });
        Ok(())
    })?;
    StringTensor::checked(backend, RaggedTensor::from_trusted(bytes, vec![level])?, shape)
}
