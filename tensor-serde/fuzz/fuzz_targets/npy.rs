//! The `.npy` header parser and reader, which `.npz` members go through too. An input is a whole file
//! after its magic, and is also tried as a header's text and data, cut at the first line's end.
#![no_main]

use tensor_serde_fuzz::exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise([b"\x93NUMPY", bytes].concat());
    let text = bytes.iter().take_while(|&&byte| byte != b'\n').count();
    let length = (text as u16).saturating_add(1).to_le_bytes();
    exercise([b"\x93NUMPY\x01\x00", &length[..], bytes].concat());
});
