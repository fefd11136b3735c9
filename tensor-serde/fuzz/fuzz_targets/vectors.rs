//! The readers of word vectors and of `.ivecs`.
#![no_main]

use tensor_serde::{Format, Open};
use tensor_serde_fuzz::{exercise, exercise_with};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise([b"2 2\n", bytes].concat());
    let formats = [Format::WordVectors, Format::BinaryWordVectors, Format::Ivecs];
    exercise_with(Open::new().format(formats[bytes.len() % formats.len()]), bytes);
});
