//! The errors that files give.

use std::io;

use tensor_core::{Error, ErrorKind, Result};

pub(crate) fn corrupt(message: impl ToString) -> Error {
    Error::new(ErrorKind::Corrupt, message.to_string())
}

pub(crate) fn unsupported(message: impl ToString) -> Error {
    Error::new(ErrorKind::Unsupported, message.to_string())
}

pub(crate) trait IoResult<T> {
    /// Says what could not be done, as in `cannot("read")`.
    fn cannot(self, action: &str) -> Result<T>;
}

impl<T> IoResult<T> for io::Result<T> {
    fn cannot(self, action: &str) -> Result<T> {
        self.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => corrupt("the file ends early: it is truncated"),
            // What a decoder says of the bytes, and not the system of the file.
            io::ErrorKind::InvalidData => corrupt(error),
            io::ErrorKind::OutOfMemory => {
                Error::new(ErrorKind::OutOfMemory, format!("cannot {action}: {error}"))
            }
            _ => Error::new(ErrorKind::Io, format!("cannot {action}: {error}")).caused_by(error),
        })
    }
}
