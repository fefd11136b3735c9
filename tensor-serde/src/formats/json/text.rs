//! A file's text as UTF-8, whichever way it was saved.

use std::io::{self, BufReader, Read};

use tensor_core::Result;
use tensor_core::kernel::lists;

use crate::io::{Input, IoResult, Stream};

/// How much UTF-16 is recoded at a time.
const STEP: usize = 32 << 10;

/// The text, and where it starts after any byte-order mark. JSON starts with ASCII, so UTF-16 shows
/// even without one.
pub fn utf8(input: Input<'static>) -> Result<(Input<'static>, u64)> {
    let (start, unit): (_, fn(_) -> _) = match input.bytes_at(0, input.len().min(3))?.as_slice() {
        [0xef, 0xbb, 0xbf] => return Ok((input, 3)),
        [0xff, 0xfe, ..] => (2, u16::from_le_bytes),
        [0xfe, 0xff, ..] => (2, u16::from_be_bytes),
        [_, 0, ..] => (0, u16::from_le_bytes),
        [0, ..] => (0, u16::from_be_bytes),
        _ => return Ok((input, 0)),
    };
    let mut text = Utf16 { bytes: BufReader::new(Stream::new(&input, start)), unit };
    // What came from a file goes to one, so that memory does not grow with it.
    let recoded = match input {
        Input::Owned(_) => in_memory(&mut text)?,
        _ => Input::spool(&mut text)?,
    };
    Ok((recoded, 0))
}

fn in_memory(text: &mut Utf16) -> Result<Input<'static>> {
    let (mut bytes, mut step) = (Vec::new(), vec![0; STEP]);
    while let len @ 1.. = text.read(&mut step).cannot("read")? {
        lists::reserve(&mut bytes, len)?;
        bytes.extend_from_slice(&step[..len]);
    }
    Ok(Input::Owned(bytes.into()))
}

struct Utf16 {
    bytes: BufReader<Stream>,
    unit: fn([u8; 2]) -> u16,
}

impl Utf16 {
    fn next_unit(&mut self) -> io::Result<Option<u16>> {
        let mut pair = [0; 2];
        if self.bytes.read(&mut pair[..1])? == 0 {
            return Ok(None);
        }
        self.bytes.read_exact(&mut pair[1..])?;
        Ok(Some((self.unit)(pair)))
    }
}

/// Needs room for a whole character.
impl Read for Utf16 {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut len = 0;
        while len + char::MAX.len_utf8() <= out.len()
            && let Some(first) = self.next_unit()?
        {
            let second = if (0xd800..0xdc00).contains(&first) { self.next_unit()? } else { None };
            let decoded = char::decode_utf16(std::iter::once(first).chain(second)).next();
            let character = decoded.and_then(Result::ok).ok_or_else(|| {
                io::Error::new(io::ErrorKind::InvalidData, "the text is not valid UTF-16")
            })?;
            len += character.encode_utf8(&mut out[len..]).len();
        }
        Ok(len)
    }
}
