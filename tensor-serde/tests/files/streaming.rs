//! Appending rows, and reading batches.

use tensor_serde::*;

use crate::samples::*;

#[test]
fn a_streamed_file_has_the_bytes_of_a_saved_one() {
    let (scratch, tensor) = (Scratch::new(), large());
    let mut writer = quick().create(&Sequential, scratch.path("s.tsr")).unwrap();
    for ends in [0, 0, 1, 40_001, 40_001, 149_999, 150_000].windows(2) {
        writer.append("values", tensor.view().slice_rows(ends[0]..ends[1]).unwrap()).unwrap();
    }
    writer.finish().unwrap();
    assert!(std::fs::read(scratch.path("s.tsr")).unwrap() == to_bytes(&tensor).unwrap());
}

#[test]
fn a_refused_call_leaves_the_writer_as_it_was() {
    let scratch = Scratch::new();
    let mut writer = quick().create(&Sequential, scratch.path("s.tsr")).unwrap();
    writer.append("dense", matrix().slice_rows(..2).unwrap()).unwrap();
    writer.append("dense", matrix().slice_rows(2..).unwrap()).unwrap();
    writer.append_row("ids", vec![1, 2]).unwrap();
    assert_fails(writer.append_row("ids", vec![1.0f32]), ErrorKind::Type, "ragged f32 [1, ?]");
    assert_fails(writer.append("ids", vec![1]), ErrorKind::Type, "dense i32 [1]");
    assert_fails(writer.append("x", Tensor::scalar(1)), ErrorKind::Type, "only dense or ragged");
    assert_fails(writer.append("dense", matrix()), ErrorKind::InvalidArgument, "`dense`");
    writer.append("ids", rows_of(&ids(), 1..5)).unwrap();
    writer.finish().unwrap();
    let reader = Reader::open(scratch.path("s.tsr")).unwrap();
    assert_eq!(reader.get::<Tensor<f32>>("dense").unwrap(), matrix());
    assert_eq!(reader.get::<RaggedTensor<i32>>("ids").unwrap(), ids());
}

#[test]
fn batches_have_the_asked_size_across_chunks() {
    let splits = Vec::from_iter((0..=50).map(|row| row * row * 1000));
    let tensor = RaggedTensor::from_row_splits(Vec::from_iter(0..2_500_000u64), splits).unwrap();
    let reader = Reader::from_vec(to_bytes(&tensor).unwrap()).unwrap();
    assert!(Load::new().chunks::<Stored>(&Sequential, &reader).unwrap().count() > 1);
    let batches = Load::new().rows(3..).batches(&Sequential, &reader, 20).unwrap();
    let batches: Vec<RaggedTensor<u64>> = batches.collect::<Result<_>>().unwrap();
    assert!(batches == [3..23, 23..43, 43..50].map(|rows| rows_of(&tensor, rows)));
    assert_fails(
        Load::new().batches::<Stored>(&Sequential, &reader, 0),
        ErrorKind::InvalidArgument,
        "1 row",
    );
}

#[test]
fn batches_end_after_an_error() {
    let mut bytes = to_bytes(ids()).unwrap();
    bytes[64] ^= 1;
    let reader = Reader::from_vec(bytes).unwrap();
    let mut batches = Load::new().batches::<Stored>(&Sequential, &reader, 1).unwrap();
    assert_fails(batches.next().unwrap(), ErrorKind::Corrupt, "checksum");
    assert!(batches.next().is_none());
}
