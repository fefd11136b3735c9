//! Reading a section's bytes and verifying them in the same pass.

use std::ops::Range;

use tensor_core::kernel::work::{self, blocks};
use tensor_core::kernel::{Buffer, ensure};
use tensor_core::{Backend, ErrorKind, Result, Tensor};

use super::layout::{BLOCK, Section};
use crate::data::{fill_in_order, worth};
use crate::io::Input;

/// How much is read before it is checksummed: little enough to be still in the core's own cache,
/// and enough to make the system call's cost small.
const STEP: usize = 256 << 10;

impl Section {
    /// A verified copy of `range`. The blocks at its ends are verified in full.
    pub fn read(
        &self,
        input: &Input<'_>,
        backend: &dyn Backend,
        range: Range<usize>,
    ) -> Result<Tensor<u8>> {
        self.verify_frame(input)?;
        let pieces = (range.start / BLOCK..range.end.div_ceil(BLOCK)).map(|block| {
            let (start, end) = (range.start.max(block * BLOCK), range.end.min((block + 1) * BLOCK));
            (end - start, start)
        });
        Tensor::build(&[range.len()], |out| {
            let pieces = pieces.filter(|&(len, _)| len > 0);
            fill_in_order(backend, out, pieces, |start, out| self.read_block(input, start, out))?;
            Ok(())
        })
    }

    /// Verifies the blocks that `range` touches, and keeps nothing.
    pub fn verify(
        &self,
        input: &Input<'_>,
        backend: &dyn Backend,
        range: Range<usize>,
    ) -> Result<()> {
        self.verify_frame(input)?;
        let touched = range.start / BLOCK..range.end.div_ceil(BLOCK);
        work::try_for_each(worth(backend, range.len()), touched, |block| {
            self.read_block(input, block * BLOCK, &mut [])
        })
    }

    pub fn verify_frame(&self, input: &Input<'_>) -> Result<()> {
        let start = self.frame_start();
        let frame = input.bytes_at(start, self.offset - start)?;
        let frame = frame.as_slice();
        let intact = crc32fast::hash(frame) == self.frame_checksum && frame == self.frame();
        ensure(intact, ErrorKind::Corrupt, || mismatch(start..self.offset))
    }

    /// Fills `out` from `start`, all within one block, and verifies that block.
    fn read_block(&self, input: &Input<'_>, start: usize, out: &mut [u8]) -> Result<()> {
        let (block, end) = (start / BLOCK, start + out.len());
        let whole = block * BLOCK..(self.len as usize).min((block + 1) * BLOCK);
        let mut hasher = crc32fast::Hasher::new();
        self.hash_unwanted(input, whole.start..start, &mut hasher)?;
        for (at, step) in (start..).step_by(STEP).zip(out.chunks_mut(STEP)) {
            input.read_at(self.offset + at as u64, step)?;
            hasher.update(step);
        }
        self.hash_unwanted(input, end..whole.end, &mut hasher)?;
        ensure(hasher.finalize() == self.block_checksums[block], ErrorKind::Corrupt, || {
            mismatch(self.offset + whole.start as u64..self.offset + whole.end as u64)
        })
    }

    fn hash_unwanted(
        &self,
        input: &Input<'_>,
        range: Range<usize>,
        hasher: &mut crc32fast::Hasher,
    ) -> Result<()> {
        let mut scratch = Buffer::scratch(range.len().min(STEP))?;
        blocks(range, STEP).try_for_each(|step| {
            let bytes = &mut scratch[..step.len()];
            input.read_at(self.offset + step.start as u64, bytes)?;
            hasher.update(bytes);
            Ok(())
        })
    }
}

fn mismatch(bytes: Range<u64>) -> String {
    format!("bytes {bytes:?} do not match their checksum: the file is damaged")
}
