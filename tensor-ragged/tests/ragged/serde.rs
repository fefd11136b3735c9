use tensor_ragged::{RaggedStrings, RaggedTensor, ragged};

#[test]
fn the_forms_are_fixed_and_splits_are_checked() {
    let json = r#"{"flat_values":{"dtype":"u8","shape":[1],"data":[7]},"nested_row_splits":[{"dtype":"i64","shape":[2],"data":[0,1]}]}"#;
    let rt = ragged![[5u8], [7]];
    let view = rt.slice_rows(1..).unwrap();
    assert_eq!(serde_json::to_string(&view).unwrap(), json);
    assert_eq!(serde_json::from_str::<RaggedTensor<u8>>(json).unwrap(), view);
    assert!(serde_json::from_str::<RaggedTensor<u8>>(&json.replace("[0,1]", "[0,2]")).is_err());

    let bytes = b"\x02u8\x01\x01\x01\x07\x01\x03i64\x01\x02\x10\0\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0";
    let config = bincode::config::standard();
    assert_eq!(bincode::serde::encode_to_vec(&view, config).unwrap(), bytes);
    assert_eq!(
        bincode::serde::decode_from_slice::<RaggedTensor<u8>, _>(bytes, config).unwrap().0,
        view
    );
}

#[test]
fn long_splits_and_values_come_back_from_cbor() {
    let splits = Vec::from_iter((0..=2000).map(|row| row * 3));
    let rt = RaggedTensor::from_row_splits(vec![0.5f32; 6000], splits).unwrap();
    let mut cbor = Vec::new();
    ciborium::into_writer(&rt, &mut cbor).unwrap();
    assert!(ciborium::from_reader::<RaggedTensor<f32>, _>(&*cbor).unwrap() == rt);
}

#[test]
fn the_forms_of_strings_are_fixed_and_checked() {
    let json = r#"{"flat_values":{"dtype":"str","shape":[2],"data":["é",""]},"nested_row_splits":[{"dtype":"i64","shape":[2],"data":[0,2]}]}"#;
    let words = ragged![["é", ""]];
    assert_eq!(serde_json::to_string(&words).unwrap(), json);
    assert_eq!(serde_json::from_str::<RaggedStrings>(json).unwrap(), words);
    for (right, wrong) in [("[0,2]", "[0,3]"), ("str", "u8"), (r#","""#, ""), (r#""""#, "7")] {
        assert!(serde_json::from_str::<RaggedStrings>(&json.replace(right, wrong)).is_err());
    }

    let bytes = b"\x03str\x01\x02\x02\x02\xc3\xa9\0\x01\x03i64\x01\x02\x10\0\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\0";
    let config = bincode::config::standard();
    assert_eq!(bincode::serde::encode_to_vec(&words, config).unwrap(), bytes);
    assert_eq!(
        bincode::serde::decode_from_slice::<RaggedStrings, _>(bytes, config).unwrap().0,
        words
    );
}
