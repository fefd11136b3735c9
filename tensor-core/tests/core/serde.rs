use std::fmt::Debug;

use serde::{Serialize, de::DeserializeOwned};
use tensor_core::testing::assert_same_bits;
use tensor_core::{AsView, Element, Int8Table, Partition, Sharded, Tensor, tensor};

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
