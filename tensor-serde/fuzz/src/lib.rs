//! What must hold of any bytes, in any format.

use tensor_serde::{
    Column, ErrorKind, Load, Nulls, Open, Reader, Result, Sequential, Stored, from_bytes, to_bytes,
};

/// A few bytes of Arrow or Parquet can stand for any number of rows, which only takes time.
const MOST_ROWS: usize = 1 << 16;

/// [`check`] for a file that is known by its content.
pub fn exercise(bytes: Vec<u8>) {
    Reader::from_vec(bytes).iter().for_each(check);
}

/// [`check`] for a file that is opened with `options`.
pub fn exercise_with(options: Open, bytes: &[u8]) {
    options.read(&Sequential, bytes).iter().for_each(check);
}

/// Reading never panics. Whatever is read is a valid tensor, which survives being saved, and a
/// file that verifies can be read whole, in part and in batches.
fn check(reader: &Reader) {
    let entries = reader.columns().filter_map(|column| match column {
        Column::Tensor(entry) => Some(entry),
        _ => None,
    });
    if entries.clone().any(|entry| entry.nrows() > MOST_ROWS) {
        return;
    }
    let verified = reader.verify(&Sequential).is_ok();
    // Arrow lets columns have one name.
    for entry in entries.filter(|entry| reader.entry(entry.name()).is_ok()) {
        let named = Load::new().name(entry.name());
        let _ = named.read::<Stored>(&Sequential, reader);
        let _ = named.clone().fill(1).fill("x").read::<Stored>(&Sequential, reader);
        let options = if entry.doubt().is_some() { named.text() } else { named }.nulls(Nulls::Skip);
        let rows = entry.nrows();
        let mut reads: Vec<Result<Stored>> = vec![
            options.read(&Sequential, reader),
            options.clone().rows(rows / 3..rows / 2).read(&Sequential, reader),
        ];
        match options.batches(&Sequential, reader, 2) {
            Ok(batches) => reads.extend(batches.take(3)),
            Err(error) => reads.push(Err(error)),
        }
        for read in reads {
            match read {
                Ok(stored) => assert_survives(&stored),
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
                Err(error) => assert!(!verified, "a verified file gave {error}"),
            }
        }
    }
}

/// Compares bytes, since a NaN is not equal to itself.
fn assert_survives(stored: &Stored) {
    let saved = to_bytes(stored).unwrap();
    assert_eq!(to_bytes(from_bytes::<Stored>(&saved).unwrap()).unwrap(), saved);
}

/// libFuzzer aborts at any panic, but those of Arrow's decoders are caught and become errors.
pub fn let_decoders_panic() {
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if !["arrow-", "parquet-", "bytes-", "flatbuffers-"].iter().any(|own| file.contains(own)) {
            abort(panic);
        }
    }));
}
