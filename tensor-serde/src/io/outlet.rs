//! The file that is being written.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};

/// Gathers small writes into one system call.
const BUFFER: usize = 256 << 10;

pub(crate) type Outlet = BufWriter<Reserving>;

pub(crate) fn outlet(file: File) -> Outlet {
    BufWriter::with_capacity(BUFFER, Reserving { file, position: 0 })
}

/// Asks for a range's blocks before it writes them. One request costs the file system less than one
/// for each page. And one block that is not reserved makes ext4 start writing the whole file out
/// when it replaces another, which takes longer than the save.
pub(crate) struct Reserving {
    file: File,
    position: u64,
}

impl Write for Reserving {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A refusal is left for the write to report.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fallocate(
            &self.file,
            rustix::fs::FallocateFlags::empty(),
            self.position,
            bytes.len() as u64,
        );
        let written = self.file.write(bytes)?;
        self.position += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for Reserving {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = self.file.seek(to)?;
        Ok(self.position)
    }
}
