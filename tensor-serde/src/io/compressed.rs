//! Files in gzip or zstd, and how far anything may expand.

use std::cell::Cell;
use std::io::{self, Read};

use tensor_core::kernel::ensure;
use tensor_core::{ErrorKind, Result};

use super::fault::unsupported;
use super::input::Input;
use super::stream::Stream;

/// Anything may expand to this size, and beyond it by this ratio. Real data stays below 20.
const ANY_RATIO_BYTES: u64 = 1 << 30;
const MOST_RATIO: u64 = 500;

/// Refuses a decompression bomb.
pub(crate) fn check_expansion(stored: u64, size: u64) -> Result<()> {
    ensure(
        size <= stored.saturating_mul(MOST_RATIO).max(ANY_RATIO_BYTES),
        ErrorKind::Corrupt,
        || {
            format!(
                "{stored} compressed bytes expand to {size}, but above 1 GiB the limit is {MOST_RATIO} \
             times as many"
            )
        },
    )
}

/// What `input` holds if it is in gzip or zstd, and otherwise itself.
pub(crate) fn decompressed(input: Input<'static>) -> Result<Input<'static>> {
    let feature = match input.head(0, 9)?.as_slice() {
        // The length of a safetensors header could spell either.
        [_, _, _, 0, 0, 0, 0, 0, b'{'] => return Ok(input),
        [0x1f, 0x8b, 8, ..] => "gzip",
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => "zstd",
        _ => return Ok(input),
    };
    let stored = Cell::new(0);
    let decoder = decoder(feature, Counted { stream: Stream::new(&input, 0), count: &stored })?;
    input.decoded(&mut Limited { decoder, stored: &stored, size: 0 })
}

#[cfg_attr(not(any(feature = "gzip", feature = "zstd")), expect(unused_variables))]
fn decoder<'a>(feature: &str, stored: Counted<'a>) -> Result<Box<dyn Read + 'a>> {
    match feature {
        #[cfg(feature = "gzip")]
        "gzip" => Ok(Box::new(flate2::read::MultiGzDecoder::new(stored))),
        #[cfg(feature = "zstd")]
        "zstd" => Ok(Box::new(super::IoResult::cannot(zstd::Decoder::new(stored), "decompress")?)),
        _ => Err(unsupported(format_args!(
            "the file is compressed, which needs the `{feature}` feature of tensor-serde"
        ))),
    }
}

struct Counted<'a> {
    stream: Stream,
    count: &'a Cell<u64>,
}

impl Read for Counted<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.stream.read(out).inspect(|&len| self.count.set(self.count.get() + len as u64))
    }
}

/// Stops as soon as what has been read expands too far.
struct Limited<'a> {
    decoder: Box<dyn Read + 'a>,
    stored: &'a Cell<u64>,
    size: u64,
}

impl Read for Limited<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let invalid = |why: String| io::Error::new(io::ErrorKind::InvalidData, why);
        let damaged =
            |error| invalid(format!("the compressed data is truncated or damaged: {error}"));
        let len = self.decoder.read(out).map_err(damaged)?;
        self.size += len as u64;
        check_expansion(self.stored.get(), self.size)
            .map_err(|error| invalid(error.to_string()))?;
        Ok(len)
    }
}
