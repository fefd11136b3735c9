//! The reader of Arrow's messages and buffers. An input is a whole file or stream.
#![no_main]

use tensor_serde_fuzz::{exercise, let_decoders_panic};

libfuzzer_sys::fuzz_target!(init: let_decoders_panic(), |bytes: &[u8]| {
    if bytes.starts_with(b"ARROW1") || bytes.starts_with(&[0xff; 4]) {
        exercise(bytes.to_vec());
    }
});
