//! Folders of part files.

use tensor_serde::*;

use crate::samples::*;

fn folder(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    for (name, text) in files {
        std::fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        scratch.write(name, text);
    }
    scratch
}

/// The records, whole and in batches, which must agree.
fn rows(folder: &Scratch, load: LoadRecords) -> Result<String> {
    let (data, mut whole, mut batched) = (Reader::open(folder.0.path())?, Vec::new(), Vec::new());
    load.read(&Sequential, &data)?.write_json_lines(&mut whole)?;
    load.batches(Sequential, &data, 2)?
        .try_for_each(|batch| batch?.write_json_lines(&mut batched))?;
    assert_eq!(whole, batched);
    Ok(String::from_utf8(whole).unwrap().replace(['"', '\n'], ""))
}

#[test]
fn parts_are_read_in_the_order_of_their_names_and_nothing_else_is() {
    for extension in ["tsr", "npz", "safetensors", "arrow", "parquet", "jsonl"] {
        let scratch = folder(&[
            ("_SUCCESS", ""),
            (".part-2.crc", "x"),
            ("README.md", "x"),
            ("info.json", "{}"),
            ("_temporary/part-1.tsr", "x"),
        ]);
        for (number, rows) in [(10, 3..5), (2, 0..2), (3, 2..2), (9, 2..3)] {
            scratch.save(&format!("part-{number}.{extension}"), &rows_of(&ids(), rows));
        }
        let reader = Reader::open(scratch.0.path()).unwrap();
        reader.verify(&Sequential).unwrap();
        for rows in [0..5, 1..4, 2..3, 5..5] {
            let read: RaggedTensor<i32> =
                Load::new().rows(rows.clone()).read(&Parallel::new(), &reader).unwrap();
            assert_eq!(read, rows_of(&ids(), rows), "{extension}");
        }
    }
}

#[test]
fn parts_that_disagree_are_named_and_the_other_columns_are_read() {
    let scratch = Scratch::new();
    for (name, x) in [("a.parquet", &[1i32] as &dyn Saveable), ("b.parquet", &[2i64])] {
        let mut writer = quick().create(&Sequential, scratch.path(name)).unwrap();
        writer.append_columns(&[("x", x), ("y", &[7u8])]).and_then(|()| writer.finish()).unwrap();
    }
    let message = r#"dense i32 [1] in "a.parquet", but dense i64 [1] in "b.parquet""#;
    assert_fails(rows(&scratch, LoadRecords::all()), ErrorKind::Unsupported, message);
    assert_eq!(rows(&scratch, LoadRecords::new(["y"])).unwrap(), "{y:7}{y:7}");
    scratch.write("c.parquet", "PAR1\0");
    assert_fails(Reader::open(scratch.0.path()), ErrorKind::Corrupt, "c.parquet");
    scratch.write("d.csv", "x\n1");
    assert_fails(Reader::open(scratch.0.path()), ErrorKind::InvalidArgument, "several formats");
}

#[test]
fn parts_of_text_have_the_types_that_all_of_them_need() {
    let parts = folder(&[
        ("part-0.json", r#"{"x":1,"words":[],"late":null}"#),
        ("part-1.json", ""),
        ("part-2.json", r#"{"words":["a"],"x":0.5,"late":[[1]],"new":"b"}"#),
    ]);
    assert_eq!(
        rows(&parts, LoadRecords::all().fill(0).fill("?")).unwrap(),
        "{x:1.0,words:[],late:[],new:?}{x:0.5,words:[a],late:[[1]],new:b}"
    );
    assert_fails(
        rows(&parts, LoadRecords::new(["new"])),
        ErrorKind::InvalidArgument,
        "part-0.json: `new`: read: row 0 lacks",
    );
    let tables =
        folder(&[("0.csv", "id,s\n1,\n"), ("1.csv", "s,id\n"), ("2.csv", "s,id\na,x1\nb,2")]);
    assert_fails(
        rows(&tables, LoadRecords::all()),
        ErrorKind::InvalidArgument,
        r#"in "0.csv", but strings [2] in "2.csv""#,
    );
    assert_eq!(
        rows(&tables, LoadRecords::all().text_column("id")).unwrap(),
        "{id:1,s:}{id:x1,s:a}{id:2,s:b}"
    );
}

#[test]
fn the_keys_of_partitions_are_columns() {
    let parts = folder(&[
        ("day=10/land=7/a.csv", "x\n3"),
        ("day=9/land=a%2Fb/a.csv", "x\n1\n2"),
        ("day=__HIVE_DEFAULT_PARTITION__/land=c/a.csv", "x\n4"),
    ]);
    assert_eq!(
        rows(&parts, LoadRecords::all().fill(-1)).unwrap(),
        "{x:1,day:9,land:a/b}{x:2,day:9,land:a/b}{x:3,day:10,land:7}{x:4,day:-1,land:c}"
    );
    assert_eq!(
        rows(&parts, LoadRecords::new(["day"]).nulls(Nulls::Skip)).unwrap(),
        "{day:9}{day:9}{day:10}"
    );
    assert_eq!(load::<Tensor<i64>>(parts.0.path()).unwrap(), [1, 2, 3, 4]);
}

#[test]
fn a_saved_data_set_and_a_sharded_model_are_read_by_their_lists() {
    let saved = folder(&[(
        "state.json",
        r#"{"_data_files":[{"filename":"b.arrow"},{"filename":"a.arrow"}]}"#,
    )]);
    [("a.arrow", 2), ("b.arrow", 1), ("cache-1.arrow", 9)]
        .into_iter()
        .for_each(|(name, n)| drop(saved.save(name, &[n])));
    assert_eq!(load::<Tensor<i32>>(saved.0.path()).unwrap(), [1, 2]);
    saved.write("state.json", r#"{"_data_files":[{"filename":"../a.arrow"}]}"#);
    assert_fails(Reader::open(saved.0.path()), ErrorKind::Corrupt, "outside its folder");

    let index = "model.safetensors.index.json";
    let model = folder(&[(index, r#"{"weight_map":{"w":"1.safetensors","b":"2.safetensors"}}"#)]);
    quick().name("w").run(&Sequential, model.path("1.safetensors"), matrix()).unwrap();
    assert_fails(Reader::open(model.0.path()), ErrorKind::Io, "2.safetensors");
    quick().name("b").run(&Sequential, model.path("2.safetensors"), Tensor::scalar(1u8)).unwrap();
    for reader in [Reader::open(model.path(index)).unwrap(), mapped(model.0.path())] {
        assert_eq!(reader.get::<Tensor<f32>>("w").unwrap(), matrix());
        assert_eq!(reader.get::<Tensor<u8>>("b").unwrap(), Tensor::scalar(1));
    }
}

#[test]
fn a_folder_that_would_lose_or_gain_rows_is_refused() {
    for (files, kind, message) in [
        (&[][..], ErrorKind::Missing, "no data file"),
        (
            &[("train/a.csv", "x\n1"), ("dataset_dict.json", "{}")],
            ErrorKind::Missing,
            r#"open one of ["train"]"#,
        ),
        (
            &[("a.csv", "x\n1"), ("more/b.csv", "x\n2")],
            ErrorKind::InvalidArgument,
            "would be left out",
        ),
        (&[("a.parquet", ""), ("_delta_log/0.json", "")], ErrorKind::Unsupported, "Delta table"),
        (
            &[("config.json", "{}"), ("pytorch_model.bin", "")],
            ErrorKind::Unsupported,
            "as safetensors",
        ),
    ] {
        assert_fails(Reader::open(folder(files).0.path()), kind, message);
    }
}

#[test]
fn more_parts_than_stay_open_are_read_unless_they_change() {
    let scratch = Scratch::new();
    (0..130).for_each(|n| drop(scratch.save(&format!("{n}.tsr"), &[n])));
    let data = Reader::open(scratch.0.path()).unwrap();
    let mut shuffled = LoadRecords::all()
        .shuffle(1, 8)
        .read(&Sequential, &data)
        .unwrap()
        .get::<Tensor<i32>>("values")
        .unwrap()
        .into_vec();
    shuffled.sort_unstable();
    assert!(shuffled.into_iter().eq(0..130));
    scratch.save("129.tsr", &[1, 2]);
    assert_fails(
        data.get::<Stored>("values"),
        ErrorKind::Io,
        "129.tsr: read: the file has changed",
    );
}
