//! What must hold of any bytes, in any format.

use tensor_serde::{Load, Nulls, Reader, Sequential, Stored, from_bytes, to_bytes};

/// Reading never panics. Whatever is read is a valid tensor, which survives being saved, and a
/// file that verifies can be read whole, in part and in batches.
pub fn exercise(bytes: Vec<u8>) {
    let Ok(reader) = Reader::from_vec(bytes) else { return };
    let verified = reader.verify(&Sequential).is_ok();
    for entry in reader.entries() {
        let _ = Load::new().name(entry.name()).read::<Stored>(&Sequential, &reader);
        let options = Load::new().name(entry.name()).nulls(Nulls::Skip);
        let rows = entry.nrows();
        let mut reads = vec![
            options.read::<Stored>(&Sequential, &reader),
            options.clone().rows(rows / 3..rows / 2).read(&Sequential, &reader),
        ];
        match options.batches(&Sequential, &reader, 2) {
            Ok(batches) => reads.extend(batches.take(3)),
            Err(error) => reads.push(Err(error)),
        }
        for read in reads {
            match read {
                Ok(stored) => assert_survives(&stored),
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
