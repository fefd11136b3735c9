//! Checking that each row of bytes is UTF-8.

use tensor_core::kernel::{unravel, work};
use tensor_core::{Backend, Error, ErrorKind, Result};

use crate::splits::valid::Splits;

/// Fails unless each row of `bytes` is UTF-8. The error places the first that is not in `shape`.
pub(super) fn check(
    backend: &dyn Backend,
    bytes: &[u8],
    splits: Splits<'_>,
    shape: &[usize],
) -> Result<()> {
    work::try_run(backend, &splits.parts(backend, size_of::<i64>(), 1), (), |mut strings, ()| {
        if all_valid(&bytes[splits.span(strings.clone())], splits.range(strings.clone())) {
            return Ok(());
        }
        strings.try_for_each(|n| {
            let string = &bytes[splits.row(n)];
            str::from_utf8(string).map(drop).map_err(|fault| {
                let (place, at) = (unravel(n, shape), fault.valid_up_to());
                let message = format!(
                    "the string at {place:?} is not UTF-8 from its byte {at} ({:#04x})",
                    string[at]
                );
                Error::new(ErrorKind::InvalidArgument, message)
            })
        })
    })
}

/// The rows are valid if the whole is, and each starts a character.
fn all_valid(bytes: &[u8], splits: Splits<'_>) -> bool {
    let whole_rows = |text: &str| splits.iter().all(|row| text.is_char_boundary(row.start));
    bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok_and(whole_rows)
}
