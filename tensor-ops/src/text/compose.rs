//! Making a tensor of strings in two passes: one measures them, and one writes them in place.

use std::fmt;

use tensor_core::kernel::copy::copy_row;
use tensor_core::kernel::element_count;
use tensor_core::kernel::work::{self, SCALAR_STEP};
use tensor_core::{Backend, Result, Tensor};
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_from_lengths};
use tensor_ragged::{RaggedTensor, StringTensor};

/// Takes the text of strings. Without room to write it, it only measures.
#[derive(Default)]
pub(crate) struct Pen<'a> {
    room: &'a mut [u8],
    written: usize,
}

impl Pen<'_> {
    #[inline(always)]
    pub(crate) fn put(&mut self, text: &[u8]) {
        let end = self.written.saturating_add(text.len());
        if let Some(room) = self.room.get_mut(self.written..end) {
            copy_row(room, text);
        }
        self.written = end;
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

/// The tensor of `shape` whose string `n` is what `write(n, pen)` writes, the same each time.
pub(crate) fn compose(
    backend: &dyn Backend,
    shape: &[usize],
    cost_each: usize,
    write: impl Fn(usize, &mut Pen<'_>) + Sync,
) -> Result<StringTensor> {
    let count = element_count(shape)?;
    let level = splits_from_lengths(backend, count, cost_each, (), |own, lengths, ()| {
        for (len, n) in lengths.iter_mut().zip(own) {
            let mut pen = Pen::default();
            write(n, &mut pen);
            *len = pen.written.min(isize::MAX as usize) as i64;
        }
        Ok(())
    })?;
    let splits = Splits::trusted(level.as_slice());
    let bytes = Tensor::build(&[splits.items()], |values| {
        let parts = splits.parts(backend, cost_each, 2);
        work::run(backend, &parts, RaggedRowsMut { values, splits, width: 1 }, |own, out| {
            let mut pen = Pen { room: out.values, written: 0 };
            own.for_each(|n| write(n, &mut pen));
        });
        Ok(())
    })?;
    StringTensor::checked(backend, RaggedTensor::from_trusted(bytes, vec![level])?, shape)
}
