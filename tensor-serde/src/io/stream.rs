//! An input as a stream, for the decoders that want one.

use std::io::{self, Read, Seek, SeekFrom};

use super::input::Input;

/// A position of its own in an input, so that several decoders can read at once.
#[derive(Clone)]
pub(crate) struct Stream {
    input: Input<'static>,
    position: u64,
}

impl Stream {
    pub fn new(input: &Input<'static>, position: u64) -> Self {
        Self { input: input.clone(), position }
    }
}

impl Read for Stream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.input.len().saturating_sub(self.position).min(out.len() as u64);
        if len > 0 {
            self.input
                .read_at(self.position, &mut out[..len as usize])
                .map_err(io::Error::other)?;
        }
        self.position += len;
        Ok(len as usize)
    }
}

impl Seek for Stream {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.input.len().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.position)
    }
}
