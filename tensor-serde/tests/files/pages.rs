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
        let save = |backend: &dyn Backend| quick().run(backend, &path, &tensor).unwrap();
        // IPC is written from the tensor itself, which leaves nothing to share.
        if name == "a.parquet" {
            assert_uses_threads(save)
        } else {
            save(&Parallel::new())
        }
        assert!(std::fs::read(&path).unwrap() == bytes);
    }
    let (tensor, path) = (&tensors()[8], scratch.path("b.parquet"));
    on_every_backend(|backend| {
        quick().run(backend, &path, tensor).unwrap();
        assert!(Load::new().run::<Stored>(backend, &path).unwrap() == *tensor);
    });
}

/// Each of `columns` under a name of its own, in small pages and two row groups.
fn parquet_of(columns: &[ArrayRef], version: WriterVersion, has_dictionary: bool) -> Vec<u8> {
    let table = RecordBatch::try_from_iter(
        columns.iter().enumerate().map(|(n, own)| (n.to_string(), own.clone())),
    )
    .unwrap();
    let properties = WriterProperties::builder()
        .set_writer_version(version)
        .set_compression(parquet::basic::Compression::SNAPPY)
        .set_dictionary_enabled(has_dictionary)
        .set_write_batch_size(50)
        .set_data_page_row_count_limit(170)
        .set_max_row_group_row_count(Some(table.num_rows() * 2 / 3));
    let mut writer =
        ArrowWriter::try_new(Vec::new(), table.schema(), Some(properties.build())).unwrap();
    writer.write(&table).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn nulls_and_strings_in_pages_are_read_as_from_arrays_in_memory() {
    use arrow_array::builder::{ListBuilder, StringBuilder};
    use arrow_array::{BooleanArray, Int16Array, ListArray, StringArray, types::Int64Type};

    const ROWS: usize = 1500;
    let maybe = |n: usize| Some(n).filter(|n| n % 7 != 3 && n / 200 != 2);
    let rows = || (0..ROWS).map(maybe);
    let mut words = ListBuilder::new(StringBuilder::new());
    words.extend(rows().map(|row| {
        row.map(|row| (row..row + row % 4).map(|n| maybe(n).map(|n| "x".repeat(n % 23))))
    }));
    let lists =
        rows().map(|row| row.map(|row| (row..row + row % 5).map(|n| maybe(n).map(|n| n as i64))));
    let columns: [ArrayRef; 5] = [
        Arc::new(Int16Array::from_iter(rows().map(|row| row.map(|n| n as i16 % 40)))),
        Arc::new(BooleanArray::from_iter(rows().map(|row| row.map(|n| n % 3 == 0)))),
        Arc::new(StringArray::from_iter(rows().map(|row| row.map(|n| (n % 90).to_string())))),
        Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists)),
        Arc::new(words.finish()),
    ];
    let versions = [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0];
    for (version, has_dictionary) in
        versions.into_iter().flat_map(|own| [(own, true), (own, false)])
    {
        let reader = Reader::from_vec(parquet_of(&columns, version, has_dictionary)).unwrap();
        reader.verify(&Sequential).unwrap();
        for (name, column) in columns.iter().enumerate() {
            for rows in [0..ROWS, 333..1201] {
                let expected: Stored =
                    from_arrow(&column.slice(rows.start, rows.len()), Nulls::Skip).unwrap();
                let options = Load::new().name(name.to_string()).rows(rows).nulls(Nulls::Skip);
                assert!(
                    options.read::<Stored>(&Sequential, &reader).unwrap() == expected,
                    "{name}"
                );
                let mut batches = options.batches::<Stored>(&Sequential, &reader, ROWS).unwrap();
                assert!(batches.next().unwrap().unwrap() == expected, "{name}");
            }
        }
    }
}

#[test]
fn long_rows_in_one_place_do_not_make_one_large_chunk() {
    let lengths = (0..100_200).map(|row| if (50_000..50_200).contains(&row) { 20_000 } else { 0 });
    let rows = RaggedTensor::from_row_lengths(
        Tensor::<i64>::zeros([4_000_000]).unwrap(),
        Vec::<i64>::from_iter(lengths),
    );
    let (scratch, rows) = (Scratch::new(), rows.unwrap());
    let reader = Reader::open(scratch.save("a.parquet", &rows)).unwrap();
    let chunks = Load::new().chunks::<RaggedTensor<i64>>(&Sequential, &reader).unwrap();
    let sizes = Vec::from_iter(chunks.map(|chunk| chunk.unwrap().flat_values().len()));
    assert!(
        sizes.iter().sum::<usize>() == 4_000_000 && sizes.iter().all(|&size| size < 1_500_000),
        "{sizes:?}"
    );
}

#[test]
fn a_page_that_claims_too_much_is_refused() {
    let scratch = Scratch::new();
    let mut file = std::fs::read(scratch.save("a.parquet", &vec![0.0f32; 1000])).unwrap();
    // The header starts with the page's type and its size, which becomes 2 GiB, and then
    // its stored size, which becomes less to make room.
    assert_eq!(file[4..7], [0x15, 0, 0x15]);
    file.splice(7..9, [0xfe, 0xff, 0xff, 0xff, 0x0f]);
    file.drain(40..43);
    file[13..15].copy_from_slice(&[0x80, 0x01]);
    assert_fails(
        Reader::from_vec(file).unwrap().get::<Stored>("values"),
        ErrorKind::Corrupt,
        "the limit is 500 times",
    );
}

#[test]
fn lists_of_lists_in_the_form_of_early_writers_are_read() {
    use parquet::file::writer::SerializedFileWriter;

    let schema = "message m { required group a (LIST) { repeated group array (LIST) {
        repeated group array (LIST) { repeated int32 array; } } } }";
    let schema = parquet::schema::parser::parse_message_type(schema).unwrap();
    let mut file =
        SerializedFileWriter::new(Vec::new(), schema.into(), Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let (definition, repetition) = ([3, 3, 3, 3, 0], [0, 3, 2, 1, 0]);
    column
        .typed::<parquet::data_type::Int32Type>()
        .write_batch(&[0, 7, 1, 9], Some(&definition), Some(&repetition))
        .unwrap();
    column.close().and_then(|()| group.close()).unwrap();
    let rows: Stored = Reader::from_vec(file.into_inner().unwrap()).unwrap().get("a").unwrap();
    assert_eq!(rows, ragged![[[[0, 7], [1]], [[9]]], []].into());
}

#[test]
fn a_row_may_go_on_in_the_next_page() {
    use parquet::basic::Encoding;
    use parquet::column::page::{CompressedPage, Page, PageWriter};
    use parquet::file::metadata::*;
    use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
    use parquet::schema::types::SchemaDescriptor;

    /// Enough for a page to be a step of its own.
    const LEN: u32 = 1 << 20;
    let in_runs = |runs: &[(u8, u32)]| {
        let varint = |n: u32| {
            [n as u8 | 0x80, (n >> 7) as u8 | 0x80, (n >> 14) as u8 | 0x80, (n >> 21) as u8]
        };
        let runs =
            runs.iter().flat_map(|&(level, len)| varint(len << 1).into_iter().chain([level]));
        Vec::from_iter((runs.clone().count() as u32).to_le_bytes().into_iter().chain(runs))
    };
    // The first row ends in the third page, after two values.
    let repetitions = [&[(0, 1), (1, LEN - 1)][..], &[(1, LEN)], &[(1, 2), (0, 1), (1, LEN - 3)]];
    let (values, mut file) = (Vec::from_iter(0..3 * i64::from(LEN)), TrackedWrite::new(Vec::new()));
    std::io::Write::write_all(&mut file, b"PAR1").unwrap();
    for (repetition, values) in repetitions.into_iter().zip(values.chunks(LEN as usize)) {
        let bytes =
            [&in_runs(repetition), &in_runs(&[(1, LEN)]), bytemuck::cast_slice(values)].concat();
        let (len, [encoding, levels]) = (bytes.len(), [Encoding::PLAIN, Encoding::RLE]);
        let page = Page::DataPage {
            buf: bytes.into(),
            num_values: LEN,
            encoding,
            def_level_encoding: levels,
            rep_level_encoding: levels,
            statistics: None,
        };
        SerializedPageWriter::new(&mut file).write_page(CompressedPage::new(page, len)).unwrap();
    }
    let schema =
        parquet::schema::parser::parse_message_type("message m { repeated int64 a; }").unwrap();
    let schema = Arc::new(SchemaDescriptor::new(schema.into()));
    let chunk = ColumnChunkMetaData::builder(schema.column(0))
        .set_num_values(values.len() as i64)
        .set_data_page_offset(4)
        .set_total_compressed_size(file.bytes_written() as i64 - 4);
    let group = RowGroupMetaData::builder(schema.clone())
        .set_num_rows(2)
        .add_column_metadata(chunk.build().unwrap());
    let footer = ParquetMetaData::new(
        FileMetaData::new(1, 2, None, None, schema, None),
        vec![group.build().unwrap()],
    );
    let mut file = file.into_inner().unwrap();
    ParquetMetaDataWriter::new(&mut file, &footer).finish().unwrap();

    let (reader, split) = (Reader::from_vec(file).unwrap(), 2 * LEN as usize + 2);
    let rows = Load::new().batches::<RaggedTensor<i64>>(&Sequential, &reader, 1).unwrap();
    assert!(
        rows.map(|row| row.unwrap().as_slice().to_vec()).eq([&values[..split], &values[split..]])
    );
}
