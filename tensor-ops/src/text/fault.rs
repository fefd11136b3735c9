//! Naming a string and its place in an error.

use tensor_core::{Error, ErrorKind};
use tensor_ragged::kernel::Strings;

/// A message shows at most this many characters of a string.
const SHOWN: usize = 48;

/// The start of `string`, quoted and escaped.
pub(crate) fn quote(string: &str) -> String {
    match string.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{:?}...", &string[..end]),
        None => format!("{string:?}"),
    }
}

/// The error for flat string `n`. `complaint` finishes the sentence `"x" (at [0, 2]) ...`.
#[cold]
pub(super) fn fault(strings: &Strings<'_>, n: usize, complaint: &str) -> Error {
    let (string, place) = (quote(strings.flat.string(n)), strings.coordinates(n));
    Error::new(ErrorKind::InvalidArgument, format!("{string} (at {place:?}) {complaint}"))
}
