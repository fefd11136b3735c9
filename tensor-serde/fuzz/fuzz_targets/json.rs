//! The JSON and JSON Lines reader. An input is tried as it is, and as UTF-16.
#![no_main]

use tensor_serde_fuzz::exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise([b"\xef\xbb\xbf", bytes].concat());
    exercise([b"\xff\xfe", bytes].concat());
});
