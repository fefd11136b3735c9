//! The serde forms. A program of its own, which `.ci/run` also builds with serde_json's
//! `arbitrary_precision`.
#![cfg(feature = "serde")]

use std::fmt::Debug;

use serde::{Serialize, de::DeserializeOwned};
use tensor_core::testing::assert_same_bits;
use tensor_core::{
    AsView, Element, Int4Table, Int8Table, Partition, Sharded, SparseRows, Tensor, bf16, f16,
    tensor,
};

fn decode<T: Element>(bytes: &[u8]) -> Option<Tensor<T>> {
    Some(bincode::serde::decode_from_slice(bytes, bincode::config::standard()).ok()?.0)
}

#[test]
fn the_binary_form_is_fixed_and_checked() {
    let (x, bytes) = (tensor![[1i16, -2]], b"\x03i16\x02\x01\x02\x04\x01\x00\xfe\xff");
    assert_eq!(bincode::serde::encode_to_vec(&x, bincode::config::standard()).unwrap(), bytes);
    assert_eq!(decode(bytes), Some(x));
    assert!(decode::<u16>(bytes).is_none());
    assert!((0..bytes.len()).all(|len| decode::<i16>(&bytes[..len]).is_none()));
    assert!(decode::<bool>(b"\x04bool\x00\x01\x02").is_none());
    assert!(decode::<u8>(b"\x02u8\x00\xfd\0\0\0\0\0\0\0\x10").is_none());
}

#[test]
fn the_binary_form_of_tables_is_fixed() {
    #[track_caller]
    fn check<T: Serialize + DeserializeOwned + PartialEq + Debug>(table: T, bytes: &[u8]) {
        let config = bincode::config::standard();
        assert_eq!(bincode::serde::encode_to_vec(&table, config).unwrap(), bytes);
        assert_eq!(bincode::serde::decode_from_slice::<T, _>(bytes, config).unwrap().0, table);
    }
    check(
        Sharded::split([7u8, 8, 9], 2, Partition::Div).unwrap(),
        b"\x01\x02\x02u8\x01\x02\x02\x07\x08\x02u8\x01\x01\x01\x09",
    );
    let bytes = b"\x00\x01\x02u8\x02\x01\x0b\x0b\x00\x64\xff\x0a\xd7\x23\x3c\x00\x00\x80\xbf";
    check(Int8Table::quantize([[-1.0, 0.0, 1.55]]).unwrap(), bytes);
    let bytes = b"\x00\x01\x02u8\x02\x01\x06\x06\x50\xfd\x66\x32\x00\xbc";
    check(Int4Table::quantize([[-1.0, 0.0, 1.55, 2.0]]).unwrap(), bytes);
    let bytes = b"\x03i64\x01\x01\x08\x07\0\0\0\0\0\0\0\x02u8\x01\x01\x01\x09";
    check(SparseRows::new(tensor![7], tensor![9u8]).unwrap(), bytes);
}

#[test]
fn json_keeps_every_value_and_shape() {
    let awkward = tensor![f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0, 0.1, 7.038531e-26];
    for x in [awkward, Tensor::zeros([2, 0, 3]).unwrap(), Tensor::scalar(1.0)] {
        let back: Tensor<f32> = serde_json::from_str(&serde_json::to_string(&x).unwrap()).unwrap();
        assert_eq!(back.shape(), x.shape());
        assert_same_bits(back.as_slice(), x.as_slice());
    }
    let read = |data| {
        serde_json::from_str::<Tensor<u8>>(&format!(
            r#"{{"dtype":"u8","shape":[1],"data":[{data}]}}"#
        ))
    };
    assert_eq!(read("255").unwrap(), [255]);
    assert!(
        ["256", "-1", "1.5", "true", "\"nan\"", "1,2", ""]
            .into_iter()
            .all(|data| read(data).is_err())
    );
    let table = Int8Table::quantize([[1.0, 2.0]]).unwrap();
    assert_eq!(
        serde_json::from_str::<Int8Table>(&serde_json::to_string(&table).unwrap()).unwrap(),
        table
    );
}

#[test]
fn a_view_that_could_not_be_read_back_is_not_serialized() {
    let deep = [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[7]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]];
    let error = serde_json::to_string(&deep.as_view()).unwrap_err();
    assert_eq!(error.to_string(), "rank 33 is above the limit of 32");
}

fn from_json<T: Element>(element: &str) -> serde_json::Result<Tensor<T>> {
    let text = format!(r#"{{"dtype":"{}","shape":[],"data":[{element}]}}"#, T::DTYPE);
    let through_value = serde_json::from_str(&text).and_then(serde_json::from_value::<Tensor<T>>);
    let direct = serde_json::from_str(&text);
    assert_eq!(direct.as_ref().ok(), through_value.as_ref().ok(), "{text}");
    direct
}

#[test]
fn a_number_is_rounded_to_a_float_type_but_never_to_infinity() {
    let error = from_json::<f32>("1e300").unwrap_err().to_string();
    assert!(error.contains("expected a value of type f32"), "{error}");
    for element in ["-3.5e38", "1000000000000000000000000000000000000000", "\"1e999\"", "{}"] {
        assert!(from_json::<f32>(element).is_err(), "{element}");
    }
    for element in ["65520", "-70000", "65520.0", "18446744073709551616"] {
        assert!(from_json::<f16>(element).is_err(), "{element}");
    }
    assert!(from_json::<bf16>("3.4e38").is_err() && from_json::<f64>("1e309").is_err());
    assert_eq!(from_json("65519").unwrap(), Tensor::scalar(f16::MAX));
    assert_eq!(from_json("3.4028235e38").unwrap(), Tensor::scalar(f32::MAX));
    assert_eq!(from_json("1e-300").unwrap(), Tensor::scalar(0f32));
    assert_eq!(from_json("18446744073709551616").unwrap(), Tensor::scalar(2f32.powi(64)));
    assert_eq!(from_json("\"-inf\"").unwrap(), Tensor::scalar(bf16::NEG_INFINITY));
}

#[test]
fn json_integers_keep_all_64_bits() {
    assert_eq!(from_json("18446744073709551615").unwrap(), Tensor::scalar(u64::MAX));
    assert_eq!(from_json("-9223372036854775807").unwrap(), Tensor::scalar(-i64::MAX));
    assert!(from_json::<u64>("18446744073709551616").is_err());
    assert!(from_json::<i64>("-9223372036854775809").is_err());
}

/// What each format makes of `value` and reads back, from a slice and from a stream.
fn through_every_format<T: Serialize + DeserializeOwned>(value: &T) -> [T; 11] {
    let json = serde_json::to_vec(value).unwrap();
    let mut cbor = Vec::new();
    ciborium::into_writer(value, &mut cbor).unwrap();
    let (compact, named) =
        (rmp_serde::to_vec(value).unwrap(), rmp_serde::to_vec_named(value).unwrap());
    let config = bincode::config::standard();
    let binary = bincode::serde::encode_to_vec(value, config).unwrap();
    [
        serde_json::from_slice(&json).unwrap(),
        serde_json::from_reader(&*json).unwrap(),
        serde_json::from_value(serde_json::to_value(value).unwrap()).unwrap(),
        ciborium::from_reader(&*cbor).unwrap(),
        ciborium::Value::serialized(value).unwrap().deserialized().unwrap(),
        rmp_serde::from_slice(&compact).unwrap(),
        rmp_serde::from_slice(&named).unwrap(),
        rmp_serde::from_read(&*named).unwrap(),
        postcard::from_bytes(&postcard::to_allocvec(value).unwrap()).unwrap(),
        bincode::serde::decode_from_slice(&binary, config).unwrap().0,
        bincode::serde::decode_from_std_read(&mut &*binary, config).unwrap(),
    ]
}

#[test]
fn every_format_gives_back_small_and_large_tensors() {
    for rows in [0, 1, 20_000] {
        let floats = Tensor::from_fn([rows, 3], |n| n as f32 / 7.0 - 1.0).unwrap();
        let flags = Tensor::from_fn([rows], |n| n % 3 == 0).unwrap();
        let table = Int8Table::quantize(&floats).unwrap().reshard(2, Partition::Div).unwrap();
        let all = (floats, flags, table);
        for (format, back) in through_every_format(&all).iter().enumerate() {
            assert!(*back == all, "format {format}, {rows} rows");
        }
    }
}

#[test]
fn the_bytes_of_each_format_are_fixed() {
    let (x, mut cbor) = (tensor![[1i16, -2]], Vec::new());
    ciborium::into_writer(&x, &mut cbor).unwrap();
    assert_eq!(cbor, b"\xa3\x65dtype\x63i16\x65shape\x82\x01\x02\x64data\x44\x01\x00\xfe\xff");
    assert_eq!(rmp_serde::to_vec(&x).unwrap(), b"\x93\xa3i16\x92\x01\x02\xc4\x04\x01\x00\xfe\xff");
    assert_eq!(postcard::to_allocvec(&x).unwrap(), b"\x03i16\x02\x01\x02\x04\x01\x00\xfe\xff");
}

#[test]
fn a_claimed_length_is_not_allocated() {
    let cbor = b"\xa3\x65dtype\x62u8\x65shape\x80\x64data\x5b\x10\0\0\0\0\0\0\0";
    assert!(ciborium::from_reader::<Tensor<u8>, _>(&cbor[..]).is_err());
    let postcard = b"\x02u8\x00\x80\x80\x80\x80\x80\x80\x80\x80\x10";
    assert!(postcard::from_bytes::<Tensor<u8>>(postcard).is_err());
}
