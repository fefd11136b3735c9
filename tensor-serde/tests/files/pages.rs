//! Our own decoding and encoding of Parquet's pages and Arrow's buffers, against Arrow's.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringViewArray};
use arrow_ipc::writer::FileWriter;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::ColumnOrder;
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::file::statistics::Statistics;
use tensor_core::testing::{assert_uses_threads, on_every_backend};
use tensor_serde::arrow_60::{from_arrow, to_arrow};
use tensor_serde::*;

use crate::samples::*;

/// Splits of about `items` items, in short, empty and long rows.
fn splits(items: usize) -> Vec<i64> {
    let mut splits = vec![0];
    while let row @ 1.. = splits.len()
        && splits[row - 1] < items as i64
    {
        let len = [row * 7 % 5, 0, row % 90][row / 40 % 3];
        splits.push((splits[row - 1] + len as i64).min(items as i64));
    }
    splits
}

/// Every element type, with few and many distinct values, at several depths.
fn tensors() -> Vec<Stored> {
    const LEN: usize = 6000;
    fn lists<T: Element>(value: impl FnMut(usize) -> T) -> Stored {
        RaggedTensor::from_row_splits(Tensor::from_fn([LEN], value).unwrap(), splits(LEN))
            .unwrap()
            .into()
    }
    let (pairs, inner) =
        (Tensor::from_fn([LEN / 2, 2], |n| (n % 300) as i32).unwrap(), splits(LEN / 2));
    vec![
        lists(|n| (n * n % 1009) as i64 - 500),
        lists(|n| u64::MAX - (n / 100) as u64),
        lists(|n| (n as u32).wrapping_mul(0x9e37_79b9)),
        lists(|n| n as i8),
        lists(|n| (n * 37) as u16),
        lists(|n| n % 3 == 0),
        lists(|n| f16::from_f32((n % 50) as f32)),
        lists(|n| n as f64 / 3.0),
        RaggedTensor::from_nested_row_splits(pairs, [splits(inner.len() - 1), inner])
            .unwrap()
            .into(),
        Tensor::from_fn([LEN / 3, 3], |n| n as f32).unwrap().into(),
        Tensor::from_fn([LEN], |n| (n % 17) as i16).unwrap().into(),
    ]
}

/// `tensor` after a column of text.
fn table(tensor: &Stored) -> RecordBatch {
    let text = std::iter::repeat_n("too long to be held in a view", tensor.nrows());
    let text: ArrayRef = Arc::new(StringViewArray::from_iter_values(text));
    RecordBatch::try_from_iter([("text", text), ("x", to_arrow(tensor.clone()).unwrap())]).unwrap()
}

#[test]
fn what_the_parquet_crate_writes_is_read() {
    for tensor in tensors() {
        let table = table(&tensor);
        for (version, codec, dictionary_bytes) in [
            (WriterVersion::PARQUET_1_0, "snappy", 1 << 20),
            (WriterVersion::PARQUET_1_0, "uncompressed", 600),
            (WriterVersion::PARQUET_2_0, "zstd(1)", 1 << 20),
            (WriterVersion::PARQUET_2_0, "snappy", 600),
        ] {
            let properties = WriterProperties::builder()
                .set_writer_version(version)
                .set_compression(codec.parse().unwrap())
                .set_dictionary_page_size_limit(dictionary_bytes)
                .set_write_batch_size(100)
                .set_data_page_size_limit(300)
                .set_max_row_group_row_count(Some(tensor.nrows() * 2 / 3));
            let mut writer =
                ArrowWriter::try_new(Vec::new(), table.schema(), Some(properties.build())).unwrap();
            writer.write(&table).unwrap();
            let reader = Reader::from_vec(writer.into_inner().unwrap()).unwrap();
            assert!(
                reader.get::<Stored>("x").unwrap() == tensor,
                "{} {codec}",
                reader.entries()[0]
            );
        }
    }
}

#[test]
fn what_we_write_is_read_by_the_parquet_crate() {
    let scratch = Scratch::new();
    for tensor in tensors().into_iter().chain([large().into()]) {
        let path = scratch.save("a.parquet", &tensor);
        let file =
            ParquetRecordBatchReaderBuilder::try_new(std::fs::File::open(&path).unwrap()).unwrap();
        let order = file.metadata().file_metadata().column_order(0);
        assert!(matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_)), "older readers know no other");
        let batch = file.with_batch_size(tensor.nrows()).build().unwrap().next().unwrap().unwrap();
        assert!(from_arrow::<Stored>(batch.column(0), Nulls::Error).unwrap() == tensor);
        assert!(load::<Stored>(path).unwrap() == tensor);
    }
}

#[test]
fn integers_are_written_with_their_bounds() {
    let scratch = Scratch::new();
    let statistics = |values: &dyn Saveable| {
        let file = std::fs::File::open(scratch.save("a.parquet", values)).unwrap();
        let file = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
        let bounds = |own: &Statistics| {
            [own.min_bytes_opt(), own.max_bytes_opt()].map(Option::unwrap).concat()
        };
        bounds(file.metadata().row_group(0).column(0).statistics().unwrap())
    };
    assert_eq!(statistics(&[3i8, -2, 0]), [-2i32, 3].map(i32::to_le_bytes).concat());
    assert_eq!(statistics(&[u32::MAX, 1]), [1, u32::MAX].map(u32::to_le_bytes).concat());
    assert_eq!(statistics(&[u64::MAX, 1]), [1, u64::MAX].map(u64::to_le_bytes).concat());
}

#[test]
fn any_rows_of_record_batches_are_read() {
    for tensor in tensors() {
        let (table, rows) = (table(&tensor), tensor.nrows());
        let mut writer = FileWriter::try_new(Vec::new(), &table.schema()).unwrap();
        for ends in [0, 7, 7, rows / 2, rows].windows(2) {
            writer.write(&table.slice(ends[0], ends[1] - ends[0])).unwrap();
        }
        let reader = Reader::from_vec(writer.into_inner().unwrap()).unwrap();
        for range in [0..rows, 3..rows - 5, 8..9] {
            let expected = table.column(1).slice(range.start, range.len());
            let read: Stored = Load::new().rows(range).read(&Sequential, &reader).unwrap();
            assert!(
                read == from_arrow(&expected, Nulls::Error).unwrap(),
                "{}",
                reader.entries()[0]
            );
        }
    }
}

#[test]
fn one_group_of_rows_is_shared_among_threads() {
    let (scratch, tensor) = (Scratch::new(), large());
    for name in ["a.parquet", "a.arrow"] {
        let path = scratch.save(name, &tensor);
        let bytes = std::fs::read(&path).unwrap();
        assert_uses_threads(|backend| drop(Load::new().run::<Stored>(backend, &path).unwrap()));
        assert_uses_threads(|backend| quick().run(backend, &path, &tensor).unwrap());
        assert!(std::fs::read(&path).unwrap() == bytes);
    }
    let (tensor, path) = (&tensors()[8], scratch.path("b.parquet"));
    on_every_backend(|backend| {
        quick().run(backend, &path, tensor).unwrap();
        assert!(Load::new().run::<Stored>(backend, &path).unwrap() == *tensor);
    });
}
