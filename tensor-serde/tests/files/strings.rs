//! Strings in `.tsr`, and in the other formats that hold them.

use tensor_serde::*;

use crate::samples::*;

/// Each arrangement of ragged and uniform dimensions.
fn all() -> Vec<(&'static str, Stored)> {
    let words = tensor_of(["to", "", "b\u{e9}", "\"or\"\n", "not", "\u{1f600}"]);
    let pairs = words.reshape([3, 2]).unwrap();
    vec![
        ("list", words.clone().into()),
        ("grid", words.reshape([3, 1, 2]).unwrap().into()),
        ("rows", RaggedStrings::from_row_splits(words.clone(), vec![0, 2, 2, 6]).unwrap().into()),
        ("pairs", RaggedStrings::from_row_splits(pairs, vec![0, 1, 1, 3]).unwrap().into()),
        (
            "nested",
            RaggedStrings::from_nested_row_splits(words, [vec![0, 0, 3], vec![0, 1, 1, 6]])
                .unwrap()
                .into(),
        ),
    ]
}

fn slice(strings: &Stored, rows: std::ops::Range<usize>) -> Stored {
    match strings {
        Stored::Strings(dense) => dense.slice_rows(rows).unwrap().into(),
        Stored::RaggedStrings(ragged) => ragged.slice_rows(rows).unwrap().into(),
        _ => unreachable!("these are strings"),
    }
}

#[test]
fn strings_are_saved_streamed_loaded_and_mapped_whole_and_in_part() {
    let scratch = Scratch::new();
    let names = if cfg!(feature = "cli") {
        &["a.tsr", "a.arrow", "a.arrows", "a.parquet"][..]
    } else {
        &["a.tsr"]
    };
    for ((_, strings), name) in
        all().into_iter().flat_map(|own| names.iter().map(move |name| (own.clone(), name)))
    {
        let (path, rows) = (scratch.save(name, &strings), strings.nrows());
        let (saved, reader) = (std::fs::read(&path).unwrap(), mapped(&path));
        reader.verify(&Sequential).unwrap();
        assert_eq!(load::<Stored>(&path).unwrap(), strings, "{name}");
        for part in [0..0, 1..2, 1..rows] {
            let read: Stored = Load::new().rows(part.clone()).read(&Sequential, &reader).unwrap();
            assert_eq!(read, slice(&strings, part), "{name}");
        }
        let mut writer = quick().create(&Sequential, &path).unwrap();
        for batch in Load::new().batches::<Stored>(&Sequential, &reader, 1).unwrap() {
            writer.append("values", batch.unwrap()).unwrap();
        }
        writer.finish().unwrap();
        assert!(std::fs::read(&path).unwrap() == saved, "{name}");
    }
}

#[test]
fn a_scalar_and_dimensions_of_zero_survive() {
    let none = |shape: [usize; 2]| tensor_of([]).reshape(shape).unwrap();
    for strings in [tensor_of(["a"]).reshape([0usize; 0]).unwrap(), none([0, 3]), none([3, 0])] {
        assert_eq!(from_bytes::<StringTensor>(&to_bytes(&strings).unwrap()).unwrap(), strings);
    }
}

#[test]
fn mapped_strings_are_used_in_place() {
    let scratch = Scratch::new();
    let reader = mapped(&scratch.save("a.tsr", &tensor_of(["to", "be"])));
    let [first, second] = [(); 2].map(|()| reader.get::<StringTensor>("values").unwrap());
    assert_eq!(first.text().as_ptr(), second.text().as_ptr());
}

#[test]
fn strings_beside_numbers_are_read_by_their_name_or_their_type() {
    let scratch = Scratch::new();
    let (mut writer, path) =
        (quick().create(&Sequential, scratch.path("a.tsr")).unwrap(), scratch.path("a.tsr"));
    writer
        .add("keys", tensor_of(["a", "b"]))
        .and(writer.add("bytes", ragged![[97u8], []]))
        .unwrap();
    [["to", "be"].as_slice(), &[]]
        .map(StringTensor::from_iter)
        .iter()
        .for_each(|row| writer.append_row("words", row).unwrap());
    writer.finish().unwrap();
    assert_eq!(load::<Stored>(&path).unwrap(), ragged![[97u8], []].into());
    assert_eq!(load::<StringTensor>(&path).unwrap(), ["a", "b"]);
    assert_eq!(load::<RaggedStrings>(&path).unwrap(), ragged![["to", "be"], []]);
    let reader = Reader::open(&path).unwrap();
    assert!(reader.entries().iter().map(Entry::name).eq(["bytes"]));
    assert_eq!(reader.entry("words").unwrap().to_string(), "ragged strings [2, ?]");
    assert_fails(
        reader.get::<RaggedTensor<u8>>("keys"),
        ErrorKind::Type,
        "read it as a `StringTensor`",
    );
    assert_fails(reader.get::<StringTensor>("bytes"), ErrorKind::Type, "it is ragged, not strings");
}

/// It is never written again.
#[test]
fn the_golden_file_of_strings_is_read_and_has_the_bytes_that_are_written() {
    let (scratch, golden) = (Scratch::new(), include_bytes!("../golden/v1-strings.tsr"));
    let mut writer = quick().create(&Sequential, scratch.path("a.tsr")).unwrap();
    all().iter().for_each(|(name, strings)| writer.add(name, strings).unwrap());
    writer.add("ids", ids()).and_then(|()| writer.finish()).unwrap();
    assert!(std::fs::read(scratch.path("a.tsr")).unwrap() == golden);
    let reader = Reader::from_vec(golden.into()).unwrap();
    assert_eq!(reader.get::<RaggedTensor<i32>>("ids").unwrap(), ids());
    all()
        .iter()
        .for_each(|(name, strings)| assert_eq!(&reader.get::<Stored>(name).unwrap(), strings));
}

#[cfg(feature = "cli")]
#[test]
fn json_holds_strings_as_lists_and_formats_of_numbers_refuse_them() {
    let (scratch, all) = (Scratch::new(), all());
    assert_eq!(
        Stored::from(load::<StringTensor>(scratch.save("a.jsonl", &all[1].1)).unwrap()),
        all[1].1
    );
    assert_eq!(load::<Stored>(scratch.save("a.json", &all[4].1)).unwrap(), all[4].1);
    for name in ["a.npy", "a.npz", "a.safetensors"] {
        assert_fails(
            save(scratch.path(name), &all[0].1),
            ErrorKind::Unsupported,
            "strings are written to",
        );
    }
}
