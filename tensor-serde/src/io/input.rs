//! The bytes that are being read, wherever they are.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use tensor_core::{Result, Tensor};

use super::fault::{IoResult, corrupt};

/// Large enough to make the system calls' cost small.
const COPY_STEP: usize = 256 << 10;

/// Bytes that any thread can read at any offset. Cheap to clone.
#[derive(Clone)]
pub(crate) enum Input<'a> {
    File { file: Arc<File>, len: u64 },
    Mapped(Tensor<u8>),
    Owned(Tensor<u8>),
    Borrowed(&'a [u8]),
}

impl Input<'static> {
    pub fn open(path: &Path) -> Result<Self> {
        let (file, len) = open_seekable(path)?;
        Ok(Self::File { file: Arc::new(file), len })
    }

    /// All that `reader` gives, in a temporary file.
    pub fn spool(reader: &mut dyn io::Read) -> Result<Self> {
        let (file, len) = temporary_copy(reader)?;
        Ok(Self::File { file: Arc::new(file), len })
    }

    /// All that `decoder` makes of this input. What came from a file goes to one, so that memory does
    /// not grow with it.
    pub fn decoded(&self, decoder: &mut dyn io::Read) -> Result<Self> {
        let Self::Owned(_) = self else { return Self::spool(decoder) };
        let mut bytes = Vec::new();
        // It reports a lack of memory as an error.
        decoder.read_to_end(&mut bytes).cannot("read")?;
        Ok(Self::Owned(bytes.into()))
    }

    /// # Safety
    ///
    /// The file must not be changed or truncated while the input, or bytes that it shared, live.
    pub unsafe fn map(path: &Path) -> Result<Self> {
        let (file, _) = open_seekable(path)?;
        // SAFETY: the caller promises that the file stays as it is.
        let map = || unsafe { memmap2::Mmap::map(&file) }.cannot("map the file");
        let mapping = map()?;
        let len = mapping.len();
        let bytes = Tensor::from_owner(mapping, [len])?;
        // Advice holds for a whole mapping, and scans need the system to read ahead. So lookups of a few
        // rows get a mapping of their own, where a fault reads one page. Both share the page cache.
        #[cfg(unix)]
        if let Ok(twin) = map()
            && twin.len() == len
            && twin.advise(memmap2::Advice::Random).is_ok()
        {
            return bytes.with_twin(Tensor::from_owner(twin, [len])?).map(Self::Mapped);
        }
        Ok(Self::Mapped(bytes))
    }
}

impl Input<'_> {
    pub fn len(&self) -> u64 {
        match self {
            Self::File { len, .. } => *len,
            Self::Mapped(bytes) | Self::Owned(bytes) => bytes.len() as u64,
            Self::Borrowed(bytes) => bytes.len() as u64,
        }
    }

    /// Fails unless the range lies inside. Whoever allocates what a file claims calls this first.
    pub fn check_range(&self, offset: u64, len: u64) -> Result<()> {
        if offset.checked_add(len).is_some_and(|end| end <= self.len()) {
            return Ok(());
        }
        Err(corrupt(format_args!(
            "{len} bytes at offset {offset} reach past the file's {} bytes: it is truncated or damaged",
            self.len()
        )))
    }

    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.check_range(offset, out.len() as u64)?;
        let bytes = match self {
            Self::File { file, .. } => return read_exact_at(file, out, offset).cannot("read"),
            Self::Mapped(bytes) | Self::Owned(bytes) => bytes.as_slice(),
            Self::Borrowed(bytes) => bytes,
        };
        out.copy_from_slice(&bytes[offset as usize..][..out.len()]);
        Ok(())
    }

    pub fn array_at<const N: usize>(&self, offset: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// A copy of a range.
    pub fn bytes_at(&self, offset: u64, len: u64) -> Result<Tensor<u8>> {
        self.check_range(offset, len)?;
        let len = usize::try_from(len).unwrap_or(usize::MAX);
        Tensor::build(&[len], |out| self.read_at(offset, out))
    }

    /// A copy of the first `len` bytes from `offset` on, or of as many as there are.
    pub fn head(&self, offset: u64, len: usize) -> Result<Tensor<u8>> {
        self.bytes_at(offset, self.len().saturating_sub(offset).min(len as u64))
    }

    /// A range without a copy, if the file is mapped and holds it.
    pub fn share(&self, offset: u64, len: usize) -> Option<Tensor<u8>> {
        let Self::Mapped(bytes) = self else { return None };
        let start = usize::try_from(offset).ok()?;
        bytes.slice_rows(start..start.checked_add(len)?).ok()
    }
}

/// Opens a file and gives its length. A pipe is first copied to a temporary file, because most
/// formats are read from their end.
fn open_seekable(path: &Path) -> Result<(File, u64)> {
    let mut file = File::open(path).cannot("open the file")?;
    let metadata = file.metadata().cannot("open the file")?;
    if metadata.is_file() {
        return Ok((file, metadata.len()));
    }
    temporary_copy(&mut file)
}

fn temporary_copy(reader: &mut dyn io::Read) -> Result<(File, u64)> {
    let mut copy = tempfile::tempfile().cannot("create a temporary file")?;
    let mut reader = io::BufReader::with_capacity(COPY_STEP, reader);
    let len = io::copy(&mut reader, &mut copy).cannot("copy it to a temporary file")?;
    Ok((copy, len))
}

#[cfg(unix)]
fn read_exact_at(file: &File, out: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, offset)
}

/// Without positional reads, threads take turns with the file's cursor.
#[cfg(not(unix))]
fn read_exact_at(mut file: &File, out: &mut [u8], offset: u64) -> io::Result<()> {
    use std::io::{Read, Seek};

    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = TURN.lock();
    file.seek(io::SeekFrom::Start(offset))?;
    file.read_exact(out)
}
