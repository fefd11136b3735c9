//! The reader of Parquet's pages. An input is a whole file, best without compression or checksums.
#![no_main]

use tensor_serde_fuzz::{exercise, let_decoders_panic};

libfuzzer_sys::fuzz_target!(init: let_decoders_panic(), |bytes: &[u8]| {
    if bytes.starts_with(b"PAR1") {
        exercise(bytes.to_vec());
    }
});
