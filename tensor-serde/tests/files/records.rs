//! Several columns read together.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tensor_serde::*;

use crate::samples::*;

const ROWS: usize = 3000;

/// A folder of three parts, in which each column tells the row's number.
fn numbered(extension: &str) -> (Scratch, Reader) {
    let scratch = Scratch::new();
    for (part, rows) in [0..1000, 1000..1001, 1001..ROWS as i64].into_iter().enumerate() {
        let lists = Vec::from_iter(rows.clone().map(|row| vec![row; row as usize % 4]));
        let names = StringTensor::from_iter(rows.clone().map(|row| format!("row {row}")));
        let mut writer =
            quick().create(&Sequential, scratch.path(&format!("{part}.{extension}"))).unwrap();
        let lists = RaggedTensor::from_rows(&lists).unwrap();
        writer
            .append_columns(&[("row", &Vec::from_iter(rows)), ("list", &lists), ("name", &names)])
            .unwrap();
        writer.finish().unwrap();
    }
    let data = Reader::open(scratch.0.path()).unwrap();
    (scratch, data)
}

/// The rows' numbers, once it is seen that the columns line up and the batches are full.
fn numbers(batches: Result<RecordBatches>, size: usize) -> Vec<i64> {
    let mut all = Vec::new();
    for batch in batches.unwrap() {
        let batch = batch.unwrap();
        assert!(all.len() % size == 0 && (1..=size).contains(&batch.nrows()));
        let (rows, lists): (Tensor<i64>, RaggedTensor<i64>) =
            (batch.get("row").unwrap(), batch.get("list").unwrap());
        assert!(lists.rows().eq(rows.iter().map(|&row| vec![row; row as usize % 4])));
        assert!(
            batch
                .get::<StringTensor>("name")
                .unwrap()
                .iter()
                .eq(rows.iter().map(|row| format!("row {row}")))
        );
        all.extend(rows.iter());
    }
    all
}

fn sorted(mut numbers: Vec<i64>) -> Vec<i64> {
    numbers.sort_unstable();
    numbers
}

#[test]
fn every_row_comes_once_in_order_or_shuffled_to_one_worker_or_several() {
    let all = Vec::from_iter(0..ROWS as i64);
    for extension in ["tsr", "arrow", "parquet", "jsonl"] {
        let (_scratch, data) = numbered(extension);
        let read = |load: &LoadRecords, size| numbers(load.batches(Sequential, &data, size), size);
        let (plain, shuffled) =
            (LoadRecords::new(["name", "row", "list"]), LoadRecords::all().shuffle(7, 500));
        assert!(
            read(&plain, 64) == all && read(&plain.clone().rows(990..1010), 7) == all[990..1010]
        );

        let order = read(&shuffled, 64);
        assert!(
            sorted(order.clone()) == all
                && order.windows(2).filter(|pair| pair[0] + 1 == pair[1]).count() < 30
        );
        assert!(
            numbers(shuffled.clone().read_ahead(2).batches(Parallel::new(), &data, 999), 999)
                == order
        );
        assert!(read(&shuffled.clone().shuffle(8, 500), 64) != order);
        for load in [plain, shuffled] {
            let shares =
                Vec::from_iter((0..7).map(|worker| read(&load.clone().worker(worker, 7), 100)));
            assert!(
                shares.iter().all(|share| matches!(share.len(), 428 | 429))
                    && sorted(shares.concat()) == all
            );
            for row in [0, 150, 429, 9999] {
                let rest = read(&load.clone().worker(6, 7).resume(row), 100);
                assert!(rest == shares[6][row.min(429)..], "{extension} {row}");
            }
            assert!(read(&load.clone().resume(1234), 50) == read(&load, 64)[1234..]);
        }
    }
}

#[test]
fn a_seed_gives_the_same_order_in_every_release() {
    let data = Reader::from_vec(to_bytes(Vec::from_iter(0..12)).unwrap()).unwrap();
    let records = LoadRecords::all().shuffle(7, 4).read(&Sequential, &data).unwrap();
    assert_eq!(
        records.get::<Tensor<i32>>("values").unwrap(),
        [8, 10, 7, 11, 1, 2, 6, 3, 0, 5, 4, 9]
    );
    let share = LoadRecords::all().shuffle(7, 4).worker(1, 2).read(&Sequential, &data).unwrap();
    assert_eq!(share.get::<Tensor<i32>>("values").unwrap(), [9, 5, 1, 3, 0, 4]);
}

#[test]
fn a_row_is_dropped_from_all_columns_or_from_none() {
    let text = "a,b,list,s\n1,,[1],p\n2,20,\"[2,null]\",q\n,30,[3],r\n4,40,,\n";
    let (data, skip) =
        (Reader::from_vec(text.into()).unwrap(), LoadRecords::all().nulls(Nulls::Skip));
    let read = |load: LoadRecords| {
        let mut text = Vec::new();
        load.batches(Sequential, &data, 1)?
            .try_for_each(|batch| batch?.write_json_lines(&mut text))?;
        Ok(String::from_utf8(text).unwrap().replace(['"', '\n'], ""))
    };
    assert_fails(
        read(LoadRecords::new(["s", "b"])),
        ErrorKind::InvalidArgument,
        "`b`: read: line 2: row 0 is null",
    );
    assert_eq!(read(skip.clone()).unwrap(), "{a:2,b:20,list:[2],s:q}{a:4,b:40,list:[],s:}");
    assert_eq!(read(skip.clone().resume(1)).unwrap(), "{a:4,b:40,list:[],s:}");
    let mixed =
        skip.rows(..3).fill_column("b", 0.5).dtype_column("b", DType::F32).text_column("list");
    assert_eq!(read(mixed).unwrap(), "{a:1,b:0.5,list:[1],s:p}{a:2,b:20.0,list:[2,null],s:q}");
}

#[test]
fn records_go_to_another_thread_and_to_a_writer() {
    let (scratch, data) = numbered("parquet");
    let (batches, path) =
        (LoadRecords::all().batches(Sequential, &data, 700).unwrap(), scratch.path("_copy.tsr"));
    let whole = LoadRecords::all().read(&Sequential, &data).unwrap();
    drop(data);
    let mut writer = quick().create(&Sequential, &path).unwrap();
    let copy = move || {
        batches
            .into_iter()
            .try_for_each(|batch| writer.append_records(&batch?))
            .and_then(|()| writer.finish())
    };
    std::thread::spawn(copy).join().unwrap().unwrap();
    assert!(LoadRecords::all().read(&Sequential, &Reader::open(path).unwrap()).unwrap() == whole);
}

#[test]
fn no_rows_still_show_their_types() {
    let (_scratch, data) = numbered("parquet");
    let none = LoadRecords::all().rows(5..5).shuffle(1, 9);
    assert_eq!(none.batches(Sequential, &data, 1).unwrap().count(), 0);
    let chunks = none.chunks(Sequential, &data).unwrap().collect::<Result<Vec<_>>>().unwrap();
    assert_eq!(chunks, [none.read(&Sequential, &data).unwrap()]);
    assert_eq!(chunks[0].get::<StringTensor>("name").unwrap().shape(), [0]);
}

#[test]
fn a_request_that_makes_no_sense_is_refused_at_once() {
    let data = Reader::from_vec(every_kind_file()).unwrap();
    let ids = || LoadRecords::new(["ids"]);
    for (load, kind, message) in [
        (
            LoadRecords::new(["ids", "flags"]),
            ErrorKind::Shape,
            "`flags` has 3 rows, but `ids` has 5",
        ),
        (LoadRecords::new(["ids", "ids"]), ErrorKind::InvalidArgument, "twice"),
        (LoadRecords::new(["int8"]), ErrorKind::Type, "dense or ragged rows"),
        (LoadRecords::new([""; 0]), ErrorKind::InvalidArgument, "need a column"),
        (ids().dtype_column("id", DType::I8), ErrorKind::Missing, "nothing is named `id`"),
        (ids().worker(2, 2), ErrorKind::InvalidArgument, "no worker 2 among 2"),
        (ids().shuffle(1, 0), ErrorKind::InvalidArgument, "a window needs"),
        (ids().rows(..6), ErrorKind::OutOfRange, "rows 0..6"),
    ] {
        assert_fails(load.batches(Sequential, &data, 1), kind, message);
    }
    let records = LoadRecords::new(["ids", "mod"]).read(&Sequential, &data).unwrap();
    assert_eq!(records.get::<Tensor<f32>>("mod").unwrap(), matrix());
    assert_fails(
        records.get::<Tensor<i32>>("mod"),
        ErrorKind::Type,
        "`mod`: get: the elements are f32",
    );
    assert_fails(records.get::<Stored>("flags"), ErrorKind::Missing, "the records have");
}

#[test]
fn a_failure_while_reading_ahead_is_not_taken_for_the_end() {
    struct Panicking;

    impl Backend for Panicking {
        fn threads(&self) -> NonZeroUsize {
            NonZeroUsize::new(2).unwrap()
        }

        fn run(&self, _: usize, _: &(dyn Fn(usize) + Sync)) {
            panic!("the backend gave up");
        }
    }

    let (mut file, load) = (to_bytes(large()).unwrap(), LoadRecords::all().read_ahead(3));
    let mut batches = load.batches(Panicking, &Reader::from_vec(file.clone()).unwrap(), 9).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| batches.next())).is_err());
    file[64] ^= 1;
    let mut batches = load.batches(Sequential, &Reader::from_vec(file).unwrap(), 9).unwrap();
    assert_fails(batches.next().unwrap(), ErrorKind::Corrupt, "checksum");
    assert!(batches.next().is_none());
}
