//! Arrow's arrays and files, as Arrow's own writers make them.

use std::sync::Arc;

use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::{
    ArrayRef, DictionaryArray, FixedSizeListArray, Int32Array, ListArray, RecordBatch,
};
use arrow_buffer::OffsetBuffer;
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::Field;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use tensor_serde::arrow_60::{from_arrow, to_arrow};
use tensor_serde::*;

use crate::samples::*;

fn list(items: ArrayRef, offsets: &[i32], valid: Option<Vec<bool>>) -> ArrayRef {
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Arc::new(ListArray::new(
        field,
        OffsetBuffer::new(offsets.to_vec().into()),
        items,
        valid.map(Into::into),
    ))
}

/// `column` among others that are not wanted, in batches of two rows, in each format and codec.
fn files_with(column: ArrayRef) -> Vec<Reader> {
    let words: DictionaryArray<Int8Type> = std::iter::repeat_n("word", column.len()).collect();
    let numbers = Int32Array::from_iter_values(0..column.len() as i32);
    let columns: [(_, ArrayRef); 3] =
        [("text", Arc::new(words)), ("id", Arc::new(numbers)), ("tokens", column)];
    let table = RecordBatch::try_from_iter(columns).unwrap();
    let (schema, rows) = (table.schema(), table.num_rows());
    let batches =
        Vec::from_iter((0..rows).step_by(2).map(|row| table.slice(row, 2.min(rows - row))));
    let mut files = Vec::new();
    for codec in [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)] {
        let options = IpcWriteOptions::default().try_with_compression(codec).unwrap();
        let mut file =
            FileWriter::try_new_with_options(Vec::new(), &schema, options.clone()).unwrap();
        let mut stream = StreamWriter::try_new_with_options(Vec::new(), &schema, options).unwrap();
        batches.iter().for_each(|batch| file.write(batch).and(stream.write(batch)).unwrap());
        files.extend([file.into_inner().unwrap(), stream.into_inner().unwrap()]);
    }
    for codec in ["uncompressed", "snappy", "zstd(1)", "gzip(1)", "lz4", "lz4_raw"] {
        let properties = WriterProperties::builder()
            .set_compression(codec.parse().unwrap())
            .set_max_row_group_row_count(Some(2));
        let mut writer =
            ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties.build())).unwrap();
        writer.write(&table).unwrap();
        files.push(writer.into_inner().unwrap());
    }
    files.into_iter().map(|file| Reader::from_vec(file).unwrap()).collect()
}

#[test]
fn sliced_and_nested_arrays_share_their_values() {
    let tensor = nested();
    let tail: RaggedTensor<f32> =
        from_arrow(&to_arrow(tensor.clone()).unwrap().slice(1, 2), Nulls::Error).unwrap();
    assert_eq!(tail, rows_of(&tensor, 1..3));
    assert_eq!(
        tail.flat_values().as_slice().as_ptr(),
        tensor.flat_values().as_slice()[4..].as_ptr()
    );
    let rows: Tensor<f32> =
        from_arrow(&to_arrow(matrix()).unwrap().slice(2, 2), Nulls::Error).unwrap();
    assert_eq!(rows, matrix().slice_rows(2..4).unwrap());
}

#[test]
fn a_list_column_is_found_and_read_across_batches_under_every_codec() {
    let column = list(Arc::new(Int32Array::from_iter_values(0..9)), &[1, 3, 6, 7, 7, 8], None);
    for reader in files_with(column) {
        for rows in [0..5, 1..4, 2..4, 4..5, 5..5] {
            let part: RaggedTensor<i32> =
                Load::new().rows(rows.clone()).read(&Sequential, &reader).unwrap();
            assert_eq!(part, rows_of(&ids(), rows));
        }
        assert_eq!(reader.get::<Tensor<i32>>("id").unwrap(), tensor![0, 1, 2, 3, 4]);
        assert_fails(reader.get::<Stored>("text"), ErrorKind::Unsupported, "not numbers");
    }
}

#[test]
fn the_first_null_is_named_and_a_skipped_row_loses_the_values_it_covers() {
    let items = Int32Array::from(vec![Some(1), Some(2), None, Some(3), Some(99), Some(4)]);
    let column =
        list(Arc::new(items), &[0, 1, 2, 4, 5, 6], Some(vec![true, true, true, false, true]));
    for reader in files_with(column) {
        let read = |options: Load| options.read::<RaggedTensor<i32>>(&Sequential, &reader);
        assert_fails(read(Load::new()), ErrorKind::InvalidArgument, "row 2 holds a null");
        assert_fails(read(Load::new().rows(3..)), ErrorKind::InvalidArgument, "row 3 is null");
        assert_eq!(read(Load::new().rows(4..)).unwrap(), ragged![[4]]);
        assert_eq!(read(Load::new().nulls(Nulls::Skip)).unwrap(), ragged![[1], [2], [3], [], [4]]);
    }
}

#[test]
fn a_skipped_null_makes_fixed_size_lists_ragged() {
    let pair = |a, b| Some([Some(a), Some(b)]);
    let column = FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(
        [pair(1, 2), pair(3, 4), None],
        2,
    );
    for reader in files_with(Arc::new(column)) {
        let read = |options: Load| {
            options.nulls(Nulls::Skip).read::<Stored>(&Sequential, &reader).unwrap()
        };
        assert_eq!(read(Load::new()), ragged![[1, 2], [3, 4], []].into());
        assert_eq!(read(Load::new().rows(..2)), tensor![[1, 2], [3, 4]].into());
    }
}

#[test]
fn a_list_of_more_nulls_than_memory_holds_is_an_error() {
    let nulls = Arc::new(arrow_array::NullArray::new(1 << 50));
    let field = Arc::new(Field::new_list_field(arrow_schema::DataType::Null, true));
    let offsets = OffsetBuffer::new(vec![0, 1 << 50].into());
    let column: ArrayRef = Arc::new(arrow_array::LargeListArray::new(field, offsets, nulls, None));
    let batch = RecordBatch::try_from_iter([("a", column)]).unwrap();
    let mut file = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    file.write(&batch).unwrap();
    let reader = Reader::from_vec(file.into_inner().unwrap()).unwrap();
    assert_eq!(reader.get::<Stored>("a").unwrap_err().kind(), ErrorKind::OutOfMemory);
}

#[test]
fn numbers_that_cannot_be_read_are_not_passed_over_for_a_label() {
    let reader = |first: ArrayRef, label: ArrayRef| {
        let text: ArrayRef = Arc::new(arrow_array::StringArray::from(vec!["a"]));
        let batch =
            RecordBatch::try_from_iter([("x", first), ("text", text), ("label", label)]).unwrap();
        let mut file = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
        file.write(&batch).unwrap();
        Reader::from_vec(file.into_inner().unwrap()).unwrap()
    };
    let one: ArrayRef = Arc::new(Int32Array::from(vec![1]));
    let lists = list(one.clone(), &[0, 1], None);
    let decimals: ArrayRef = Arc::new(arrow_array::Decimal128Array::from(vec![15]));
    let fields =
        Arc::new(arrow_array::StructArray::try_from(vec![("ids", lists.clone())]).unwrap());
    let coded = Arc::new(DictionaryArray::<Int8Type>::new(vec![0].into(), one.clone()));
    let views = Arc::new(arrow_array::ListViewArray::from_iter_primitive::<Int32Type, _, _>([
        Some([Some(1)]),
    ]));
    for unreadable in
        [decimals.clone(), list(decimals.clone(), &[0, 1], None), fields, coded, views]
    {
        let error = reader(unreadable, one.clone()).only_entry().unwrap_err().to_string();
        let parts = ["`x` cannot be read", "`text` cannot be read", "by name: `label`"];
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    }
    assert_eq!(reader(decimals, lists).only_entry().unwrap().name(), "label");
}
