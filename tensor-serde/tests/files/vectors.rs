//! Word vectors, and the `.fvecs` family.

use tensor_serde::*;

use crate::samples::*;

fn binary(keys: &[&str], end: &[u8]) -> Vec<u8> {
    let row = |(key, n): (&&str, u8)| {
        [
            key.as_bytes(),
            b" ",
            [f32::from(n), f32::from(n) + 0.5].map(f32::to_le_bytes).as_flattened(),
            end,
        ]
        .concat()
    };
    format!("{} 2\n", keys.len()).bytes().chain(keys.iter().zip(0..).flat_map(row)).collect()
}

#[test]
fn word_vectors_are_the_same_in_every_form() {
    let (keys, glove) =
        (["1", ",", "caf\u{e9}\u{a0}x"], "1 0.0 0.5\n, 1 1.5\ncaf\u{e9}\u{a0}x 2.0 2.5\n");
    let texts = [
        glove.trim_end().into(),
        format!("3 2\r{}", glove.replace('\n', "\r")),
        format!("\u{feff}3 2\r\n{}", glove.replace('\n', " \r\n\n")),
    ];
    for file in
        texts.map(String::into_bytes).into_iter().chain([binary(&keys, b"\n"), binary(&keys, b"")])
    {
        let reader = Reader::from_vec(file).unwrap();
        reader.verify(&Sequential).unwrap();
        assert_eq!(reader.get::<StringTensor>("keys").unwrap(), keys);
        let rows: Stored = Load::new().rows(1..).read(&Sequential, &reader).unwrap();
        assert_eq!(rows, tensor![[1.0f32, 1.5], [2.0, 2.5]].into());
    }
}

#[test]
fn a_key_may_have_spaces_but_a_row_may_not_have_other_numbers() {
    let read = |last: &str| {
        let reader = Reader::from_vec(format!("a 0.5 1.5\nb 1.5 2.5\n{last}").into())?;
        LoadRecords::all().read(&Sequential, &reader)?.get::<StringTensor>("keys")
    };
    assert_eq!(read(". . . 1.0 2.0").unwrap(), ["a", "b", ". . ."]);
    for last in ["c 1.0", "c 1.0 2.0 3.0", "c 1.0 x", "c 1.0 1e99"] {
        assert_fails(read(last), ErrorKind::Corrupt, "line 3 is not a key and 2 numbers");
    }
    assert_fails(
        Reader::from_vec("3 2\na 0.5 1.5\n".into()),
        ErrorKind::Corrupt,
        "counts 3 vectors, but 1 follow",
    );
    let file = binary(&["a", "b"], b"");
    assert_fails(
        Reader::from_vec(file[..file.len() - 1].into()),
        ErrorKind::Corrupt,
        "row 1 is truncated",
    );
}

#[test]
fn many_blocks_of_word_vectors_are_read_from_any_row() {
    let text = String::from_iter((0..20_000).map(|n| format!("w{n} {n}.5 -1.0\n")));
    let reader = Reader::from_vec(text.into()).unwrap();
    let records = LoadRecords::all().rows(12_345..).read(&Parallel::new(), &reader).unwrap();
    assert!(
        records
            .get::<StringTensor>("keys")
            .unwrap()
            .iter()
            .eq((12_345..20_000).map(|n| format!("w{n}")))
    );
    assert_eq!(records.get::<Tensor<f32>>("vectors").unwrap()[[1, 0]], 12_346.5);
}

#[test]
fn each_row_of_vecs_follows_its_length() {
    let (scratch, words) = (Scratch::new(), |words: &[i32]| {
        Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()))
    });
    let read = |name, bytes: Vec<u8>| load::<Stored>(scratch.write(name, bytes));
    // The first starts as a safetensors file would.
    assert_eq!(
        read("a.ivecs", words(&[2, 0, 123, 2, 3, 4])).unwrap(),
        tensor![[0, 123], [3, 4]].into()
    );
    assert_eq!(
        read("a.fvecs", words(&[1, 1.5f32.to_bits() as i32])).unwrap(),
        tensor![[1.5f32]].into()
    );
    assert_eq!(read("a.bvecs", vec![2, 0, 0, 0, 7, 8]).unwrap(), tensor![[7u8, 8]].into());
    assert_fails(read("a.ivecs", words(&[2, 0, 1, 2, 3])), ErrorKind::Corrupt, "truncated");
    assert_fails(read("a.ivecs", words(&[1, 0, 3, 2])), ErrorKind::Corrupt, "row 1 does not have");
}
