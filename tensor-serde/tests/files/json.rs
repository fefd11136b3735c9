//! JSON and JSON Lines.

use tensor_serde::*;

use crate::samples::*;

fn read_with<L: Loadable>(options: Load, text: impl Into<Vec<u8>>) -> Result<L> {
    options.read(&Sequential, &Reader::from_vec(text.into())?)
}

fn read(text: impl Into<Vec<u8>>) -> Result<Stored> {
    read_with(Load::new(), text)
}

#[test]
fn layout_and_encoding_make_no_difference() {
    let expected = Stored::from(ragged![[1i64, -2], [], [3]]);
    for text in [
        "[1,-2]\n[]\n[3]\n",
        "\r\n[1, -2]\r\n\r\n[ ]\r\n[3]",
        "[[1,-2],\n [],\n [3]]",
        r#"[{"\ud83d\ude00":[1,-2],"n":1},{"😀":[],"s":"]\"["},{"o":{"😀":[9]},"😀":[3]}]"#,
        r#"{"name": "x", "rows": 3, "ids": [[1,-2],[],[3]]}"#,
    ] {
        let marked = format!("\u{feff}{text}");
        for text in [text, &marked] {
            let utf16 =
                |bytes: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(bytes));
            for bytes in [text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
                assert_eq!(read(bytes).unwrap(), expected, "{text}");
            }
        }
    }
}

#[test]
fn the_numbers_settle_the_type() {
    assert_eq!(read("[1]\n[2.5]").unwrap(), ragged![[1.0f64], [2.5]].into());
    assert_eq!(read("[1]\n[1e2]").unwrap(), ragged![[1.0f64], [100.0]].into());
    assert_eq!(
        read("[9007199254740993]\n[]").unwrap(),
        ragged![[9_007_199_254_740_993i64], []].into()
    );
    assert_eq!(read("[18446744073709551615]\n[]").unwrap(), ragged![[u64::MAX], []].into());
    assert_eq!(read("[]\n[true]").unwrap(), ragged![[], [true]].into());
    assert_eq!(
        read_with::<Tensor<f32>>(Load::new(), "[1,2]\n[3,4]").unwrap(),
        tensor![[1.0, 2.0], [3.0, 4.0]]
    );
    assert_fails(
        read_with::<Tensor<i64>>(Load::new(), "[1,2]\n[3]"),
        ErrorKind::Type,
        "row 1 has a list of 1",
    );
}

#[test]
fn the_extension_says_whether_a_lone_list_is_a_row() {
    let scratch = Scratch::new();
    let objects = scratch.write("objects.jsonl", r#"[{"a":[1]},{"a":[]}]"#);
    assert_eq!(load::<Stored>(objects).unwrap(), ragged![[1i64], []].into());
    assert_eq!(
        load::<Stored>(scratch.write("a.jsonl", "[1,2]\n")).unwrap(),
        ragged![[1i64, 2]].into()
    );
    assert_eq!(
        load::<Stored>(scratch.write("a.json", "[1,2]\n")).unwrap(),
        tensor![1i64, 2].into()
    );
}

#[test]
fn errors_give_the_line() {
    let deep = "[".repeat(100_000);
    let bad = [
        "[1,]",
        "[1 2]",
        "[01]",
        "[1.]",
        "[1",
        "[\"a\"]",
        "[[1]]",
        "3",
        "[true]",
        "{}",
        "[1e999]",
        "[null]",
        "[18446744073709551616]",
        "[9007199254740993,0.5]",
        &deep,
    ];
    for line in bad {
        let error = read(format!("[1]\r\n\n{line}")).unwrap_err().to_string();
        assert!(error.contains("line 3: "), "{error}");
    }
}

#[test]
fn a_null_or_a_missing_field_is_an_error_unless_skipped() {
    let text = "{\"a\":[1]}\n{\"b\":1}\n{\"a\":null}\nnull\n{\"a\":[null,2]}";
    assert_fails(read(text), ErrorKind::InvalidArgument, "line 2: row 1 lacks the field");
    let skipped: RaggedTensor<i64> = read_with(Load::new().nulls(Nulls::Skip), text).unwrap();
    assert_eq!(skipped, ragged![[1], [], [], [], [2]]);
}

#[test]
fn floats_are_written_so_that_they_read_back() {
    let floats = ragged![[0.1f32, -0.0, 1e30, 3.0], [f32::NAN, f32::NEG_INFINITY]];
    let mut text = Vec::new();
    write_json_lines(&mut text, &floats).unwrap();
    assert_eq!(text, b"[0.1,-0.0,1e30,3.0]\n[NaN,-Infinity]\n");
    let back: RaggedTensor<f32> = read_with(Load::new(), text).unwrap();
    tensor_core::testing::assert_same_bits(
        back.flat_values().as_slice(),
        floats.flat_values().as_slice(),
    );
}

#[test]
fn a_faulty_field_is_not_passed_over_for_another() {
    for text in [
        "{\"id\":1,\"tokens\":[1,2]}\n{\"id\":2,\"tokens\":[3,\"x\"]}",
        "{\"id\":[1],\"tokens\":[1,2]}\n{\"id\":[2],\"tokens\":[3,[4]]}",
        "{\"id\":1,\"tokens\":1}\n{\"id\":2,\"tokens\":\"x\"}",
    ] {
        assert_fails(read(text), ErrorKind::Unsupported, "`tokens` cannot be read: line 2");
        assert!(read_with::<Stored>(Load::new().name("id"), text).is_ok());
    }
    let beside = "{\"id\":1,\"words\":[\"a\"],\"ids\":[1]}\n{\"id\":\"b\",\"ids\":[]}";
    assert_eq!(read(beside).unwrap(), ragged![[1i64], []].into());
}

#[test]
fn an_f32_whose_shortest_digits_round_wrongly_comes_back_the_same() {
    let (scratch, rows) = (Scratch::new(), ragged![[f32::from_bits(0x15ae_43fd), 0.1]]);
    assert_eq!(load::<RaggedTensor<f32>>(scratch.save("a.jsonl", &rows)).unwrap(), rows);
}
