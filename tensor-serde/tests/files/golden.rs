//! Files of version 1, which every release must read. They are never written again.

use tensor_serde::*;

use crate::samples::*;

const RAGGED: &[u8] = include_bytes!("../golden/v1-ragged.tsr");
const EVERY_KIND: &[u8] = include_bytes!("../golden/v1-every-kind.tsr");

#[test]
fn version_1_files_are_read() {
    assert_eq!(from_bytes::<RaggedTensor<i32>>(RAGGED).unwrap(), ids());
    let reader = Reader::from_vec(EVERY_KIND.into()).unwrap();
    assert_eq!(reader.metadata()["note"], "caf\u{e9}");
    for (name, tensor) in every_kind() {
        assert_eq!(reader.get::<Stored>(name).unwrap(), tensor);
    }
}

#[test]
fn the_same_data_gives_the_same_bytes() {
    assert_eq!(to_bytes(ids()).unwrap(), RAGGED);
    assert_eq!(every_kind_file(), EVERY_KIND);
}

#[test]
fn bincode_alone_decodes_a_file_from_start_to_end() {
    type Pairs = Vec<(String, String)>;
    type Section = (u64, u64, u8, u32, Vec<u32>);
    type Record = (String, String, String, Vec<u64>, Pairs, Vec<Section>);
    type Framed = (Vec<u8>, Vec<u8>);
    type File = (([u8; 8], u32), [Framed; 2], (Vec<Record>, Pairs), (u64, u32, [u8; 4]));

    let ((header, [(_, values), (_, splits)], (records, _), trailer), used): (File, _) =
        bincode::decode_from_slice(RAGGED, bincode::config::legacy()).unwrap();
    assert_eq!((header, used, &trailer.2), ((*b"\x89TSR\r\n\x1a\n", 1), RAGGED.len(), b"TSR\x89"));
    assert_eq!(values, [1, 2, 3, 4, 5, 6, 7].map(i32::to_le_bytes).as_flattened());
    assert_eq!(splits, [0, 2, 5, 6, 6, 7].map(i64::to_le_bytes).as_flattened());
    let (name, kind, dtype, shape, _, sections) = &records[0];
    assert_eq!((&**name, &**kind, &**dtype, &**shape), ("values", "ragged", "i32", &[7][..]));
    assert_eq!(
        (sections[0].0, sections[0].1, sections[0].4[0]),
        (64, 28, crc32fast::hash(&values))
    );
}
