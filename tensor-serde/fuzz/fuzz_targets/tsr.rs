//! The `.tsr` reader. Each input is tried as it is, and again with its checksums made right, so that
//! a mutation reaches the checks behind them. The golden files make a good first corpus.
#![no_main]

use tensor_serde_fuzz::exercise;

const HEADER: usize = 12;
const TRAILER: usize = 16;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise(bytes.to_vec());
    let mut sealed = bytes.to_vec();
    if seal(&mut sealed).is_some() {
        exercise(sealed);
    }
});

fn seal(file: &mut [u8]) -> Option<()> {
    let trailer = file.len().checked_sub(TRAILER)?;
    let size = Walk { file, at: trailer }.number()?;
    let footer = trailer.checked_sub(size).filter(|&footer| footer >= HEADER)?;
    // A footer that stops making sense part-way still gets its own checksum.
    let _ = Walk { file, at: footer }.seal_sections();
    let checksum = crc32fast::hash(&[&file[..HEADER], &file[footer..trailer + 8]].concat());
    file[trailer + 8..][..4].copy_from_slice(&checksum.to_le_bytes());
    Some(())
}

/// A position in the footer.
struct Walk<'a> {
    file: &'a mut [u8],
    at: usize,
}

impl Walk<'_> {
    fn take(&mut self, len: usize) -> Option<&mut [u8]> {
        let start = self.at;
        self.at = start.checked_add(len)?;
        self.file.get_mut(start..self.at)
    }

    fn number(&mut self) -> Option<usize> {
        Some(u64::from_le_bytes(self.take(8)?.try_into().ok()?) as usize)
    }

    /// Passes over `count` lists whose items have `size` bytes.
    fn skip_lists(&mut self, count: usize, size: usize) -> Option<()> {
        (0..count).try_for_each(|_| {
            let len = self.number()?.checked_mul(size)?;
            self.take(len).map(drop)
        })
    }

    fn put_checksum_of(&mut self, start: usize, end: usize) -> Option<()> {
        let checksum = crc32fast::hash(self.file.get(start..end)?);
        self.take(4)?.copy_from_slice(&checksum.to_le_bytes());
        Some(())
    }

    fn seal_sections(&mut self) -> Option<()> {
        for _ in 0..self.number()? {
            self.skip_lists(3, 1)?;
            self.skip_lists(1, 8)?;
            let attributes = self.number()?;
            self.skip_lists(attributes.checked_mul(2)?, 1)?;
            for _ in 0..self.number()? {
                let (offset, len, padding) = (self.number()?, self.number()?, self.take(1)?[0]);
                self.put_checksum_of(offset.checked_sub(16 + usize::from(padding))?, offset)?;
                // No input is as long as a block, so a section has at most one.
                for _ in 0..self.number()? {
                    self.put_checksum_of(offset, offset.checked_add(len)?)?;
                }
            }
        }
        Some(())
    }
}
