//! The reader of tables. An input is tried as it is, and with options that its length picks.
#![no_main]

use tensor_serde::{Format, Open};
use tensor_serde_fuzz::{exercise, exercise_with};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise(bytes.to_vec());
    let (table, bit) = (Open::new().format(Format::Csv), |n: u32| bytes.len() >> n & 1 == 1);
    let options = match bytes.len() % 4 {
        0 => table,
        1 => table.header(bit(2)).quotes(bit(3)),
        2 => table.decimal_comma(bit(2)).skip_lines(bit(3).into()),
        _ => table.separator(if bit(2) { b' ' } else { b'\n' }).quotes(bit(3)),
    };
    exercise_with(options, bytes);
});
