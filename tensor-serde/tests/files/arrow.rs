//! Arrow's arrays and files, as Arrow's own writers make them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::{
    ArrayRef, Date32Array, DictionaryArray, FixedSizeListArray, Int32Array, ListArray,
    ListViewArray, RecordBatch, StringArray, StringViewArray, StructArray,
    TimestampMicrosecondArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::{Field, Schema};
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
    files_with_field(Field::new("tokens", column.data_type().clone(), true), column)
}

fn files_with_field(field: Field, column: ArrayRef) -> Vec<Reader> {
    let words: DictionaryArray<Int8Type> = std::iter::repeat_n("word", column.len()).collect();
    let numbers = Int32Array::from_iter_values(0..column.len() as i32);
    let columns: Vec<ArrayRef> = vec![Arc::new(words), Arc::new(numbers), column];
    let own = |name, at: usize| Field::new(name, columns[at].data_type().clone(), false);
    let schema = Schema::new(vec![own("text", 0), own("id", 1), field]);
    let table = RecordBatch::try_new(schema.into(), columns).unwrap();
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
    for codec in ["uncompressed", "snappy", "zstd(1)", "gzip(1)", "brotli(1)", "lz4", "lz4_raw"] {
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
        assert_eq!(reader.get::<StringTensor>("text").unwrap(), ["word"; 5]);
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
fn numbers_that_are_not_listed_are_not_passed_over_for_a_label() {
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
        let parts = ["`x", "`text`", "`label`", "pick one by name"];
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    }
    assert_eq!(reader(decimals, lists).only_entry().unwrap().name(), "label");
}

/// Reads a column whole and in batches of one row, which must agree.
#[track_caller]
fn assert_reads(reader: &Reader, options: &Load, expected: impl Into<Stored>) {
    let expected = expected.into();
    assert_eq!(options.read::<Stored>(&Sequential, reader).unwrap(), expected, "{reader:?}");
    let batches = options.batches::<Stored>(&Sequential, reader, 1).unwrap();
    assert_eq!(String::from_iter(batches.map(|row| text_of(row.unwrap()))), text_of(expected));
}

#[test]
fn strings_are_read_in_every_layout_with_their_nulls_skipped_or_filled() {
    let words = [Some("a"), None, Some(""), Some("too long to be held in a view"), Some("\u{e9}")];
    let layouts: [ArrayRef; 3] = [
        Arc::new(StringArray::from_iter(words)),
        Arc::new(StringViewArray::from_iter(words)),
        Arc::new(DictionaryArray::<Int8Type>::from_iter(words)),
    ];
    let (long, options) = (words[3].unwrap(), Load::new().name("tokens"));
    for strings in layouts {
        for reader in files_with(list(strings, &[0, 2, 2, 5], None)) {
            assert_fails(
                options.read::<Stored>(&Sequential, &reader),
                ErrorKind::InvalidArgument,
                "row 0 holds a null",
            );
            assert_reads(
                &reader,
                &options.clone().nulls(Nulls::Skip),
                ragged![["a"], [], ["", long, "\u{e9}"]],
            );
            assert_reads(
                &reader,
                &options.clone().fill("?"),
                ragged![["a", "?"], [], ["", long, "\u{e9}"]],
            );
        }
    }
}

#[test]
fn a_field_is_read_by_its_dotted_name_and_is_null_where_its_struct_is() {
    let numbers: ArrayRef = Arc::new(Int32Array::from(vec![1, 2, 3]));
    let fields = StructArray::try_from(vec![
        ("n", numbers.clone()),
        ("ids", list(numbers, &[0, 2, 3, 3], None)),
    ]);
    let (fields, columns, _) = fields.unwrap().into_parts();
    let structs: ArrayRef =
        Arc::new(StructArray::new(fields, columns, Some(vec![true, false, true].into())));
    for reader in files_with(structs.clone()) {
        assert!(reader.entries().iter().map(Entry::name).eq(["id"]));
        assert_fails(reader.get::<Stored>("tokens.n"), ErrorKind::InvalidArgument, "row 1 is null");
        assert_reads(&reader, &Load::new().name("tokens.n").fill(-1), tensor![1, -1, 3]);
        assert_reads(&reader, &Load::new().name("tokens.ids").fill(-1), ragged![[1, 2], [], []]);
    }
    for reader in files_with(list(structs, &[0, 0, 3], None)) {
        assert_reads(
            &reader,
            &Load::new().name("tokens.n").nulls(Nulls::Skip),
            ragged![[], [1, 3]],
        );
    }
}

#[test]
fn times_dictionaries_and_list_views_give_their_numbers() {
    let values: ArrayRef = Arc::new(Int32Array::from(vec![70, 30, 50]));
    let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    let views =
        ListViewArray::new(item, vec![1, 0, 0].into(), vec![2, 0, 3].into(), values.clone(), None);
    let cases: [(ArrayRef, Stored); 4] = [
        (
            Arc::new(TimestampMicrosecondArray::from(vec![-1, 1 << 50])),
            tensor![-1i64, 1 << 50].into(),
        ),
        (Arc::new(Date32Array::from(vec![19_675, 0])), tensor![19_675, 0].into()),
        (
            Arc::new(DictionaryArray::<Int8Type>::new(vec![2, 0, 2].into(), values)),
            tensor![50, 70, 50].into(),
        ),
        (Arc::new(views), ragged![[30, 50], [], [70, 30, 50]].into()),
    ];
    for (column, expected) in cases {
        assert_eq!(from_arrow::<Stored>(&column, Nulls::Error).unwrap(), expected);
        for reader in files_with(column) {
            assert_reads(&reader, &Load::new().name("tokens"), expected.clone());
        }
    }
}

#[test]
fn a_fixed_shape_tensor_has_its_shape_and_its_order_of_axes() {
    let column = to_arrow(Tensor::from_fn([1, 6], |n| n as i32).unwrap()).unwrap();
    for (extension, expected) in [
        (r#"{"shape":[2,3]}"#, tensor![[[0, 1, 2], [3, 4, 5]]]),
        (r#"{"shape":[2,3],"permutation":[1,0]}"#, tensor![[[0, 3], [1, 4], [2, 5]]]),
        (r#"{"shape":[1,2,3],"permutation":[2,0,1]}"#, tensor![[[[0, 3]], [[1, 4]], [[2, 5]]]]),
    ] {
        let metadata = [("name", "arrow.fixed_shape_tensor"), ("metadata", extension)]
            .map(|(key, value)| (format!("ARROW:extension:{key}"), value.to_owned()));
        let field = Field::new("tokens", column.data_type().clone(), true);
        for reader in files_with_field(field.with_metadata(HashMap::from(metadata)), column.clone())
        {
            assert_reads(&reader, &Load::new(), expected.clone());
        }
    }
}

#[test]
fn a_null_list_of_a_fixed_size_is_filled() {
    let rows = [Some([Some(1), None]), None, Some([Some(5), Some(6)])];
    let column = FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(rows, 2);
    for reader in files_with(Arc::new(column)) {
        assert_reads(&reader, &Load::new().fill(9), tensor![[1, 9], [9, 9], [5, 6]]);
        assert_fails(
            Load::new().fill(0.5).read::<Stored>(&Sequential, &reader),
            ErrorKind::OutOfRange,
            "fill value",
        );
        assert_reads(
            &reader,
            &Load::new().fill(0.5).dtype(DType::F32).rows(..1),
            tensor![[1.0f32, 0.5]],
        );
    }
}

#[test]
fn each_batch_of_a_stream_has_the_dictionary_that_precedes_it() {
    let batch = |words: [&str; 2]| {
        let column: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(words));
        RecordBatch::try_from_iter([("word", column)]).unwrap()
    };
    let mut stream = StreamWriter::try_new(Vec::new(), &batch(["", ""]).schema()).unwrap();
    [["a", "b"], ["c", "c"], ["b", "d"]]
        .into_iter()
        .for_each(|words| stream.write(&batch(words)).unwrap());
    let reader = Reader::from_vec(stream.into_inner().unwrap()).unwrap();
    assert_reads(&reader, &Load::new().rows(1..), tensor_of(["b", "c", "c", "b", "d"]));
    assert_reads(&reader, &Load::new().rows(5..), tensor_of(["d"]));
}

#[test]
fn what_we_write_is_read_by_arrow() {
    let scratch = Scratch::new();
    let grid = tensor_of(["a", "", "c", "\u{e9}"]).reshape([2, 2]).unwrap();
    let tensors: [Stored; 5] = [
        nested().into(),
        matrix().into(),
        ragged![[true], [], [false, true]].into(),
        grid.into(),
        ragged![["a", "bc"], []].into(),
    ];
    for tensor in tensors {
        let open = |name| std::fs::File::open(scratch.save(name, &tensor)).unwrap();
        let batches = [
            arrow_ipc::reader::FileReader::try_new(open("a.arrow"), None).unwrap().next(),
            arrow_ipc::reader::StreamReader::try_new(open("a.arrows"), None).unwrap().next(),
            parquet::arrow::arrow_reader::ParquetRecordBatchReader::try_new(open("a.parquet"), 9)
                .unwrap()
                .next(),
        ];
        for batch in batches {
            assert_eq!(batch.unwrap().unwrap().column(0), &to_arrow(tensor.clone()).unwrap());
        }
    }
}

#[test]
fn a_compressed_buffer_that_claims_too_much_is_refused() {
    let batch =
        RecordBatch::try_from_iter([("x", to_arrow(Tensor::from(vec![0u8; 77_777])).unwrap())])
            .unwrap();
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD));
    let mut stream =
        StreamWriter::try_new_with_options(Vec::new(), &batch.schema(), options.unwrap()).unwrap();
    stream.write(&batch).unwrap();
    let mut file = stream.into_inner().unwrap();
    let claim = file.windows(8).rposition(|bytes| bytes == 77_777u64.to_le_bytes()).unwrap();
    file[claim + 5] = 1;
    assert_fails(
        Reader::from_vec(file).unwrap().get::<Stored>("x"),
        ErrorKind::Corrupt,
        "the limit is 500 times",
    );
}
