//! Turning the failures of Arrow's and Parquet's readers, panics included, into errors.

use std::error::Error as StdError;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tensor_core::{Error, Result};

use crate::io::{IoResult, corrupt, unsupported};

/// Runs a decoder that asserts some of what a damaged file can get wrong. The caller drops the
/// decoder after an error, so no broken state is seen.
pub fn decode<T, E: ToString>(step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(step)) {
        Ok(Ok(decoded)) => return Ok(decoded),
        Ok(Err(error)) => error.to_string(),
        Err(panic) => match panic.downcast::<String>() {
            Ok(message) => *message,
            Err(panic) => panic.downcast_ref::<&str>().map_or("no reason", |why| why).into(),
        },
    };
    Err(corrupt(format_args!("the file is damaged, or cannot be decoded: {cause}")))
}

/// An encoder's error: the system's own if it caused it, and otherwise a refusal of the data.
pub fn encode_fault(error: impl StdError + 'static) -> Error {
    let mut causes = std::iter::successors(Some(&error as &dyn StdError), |&error| error.source());
    let system = causes.find_map(|cause| cause.downcast_ref::<io::Error>());
    let system = system.and_then(|cause| {
        Err::<(), _>(io::Error::new(cause.kind(), cause.to_string())).cannot("write").err()
    });
    system.unwrap_or_else(|| unsupported(error))
}
