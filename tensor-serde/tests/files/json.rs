//! JSON and JSON Lines.

use tensor_core::testing::{assert_same_bits, assert_uses_threads};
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
        "[-]",
        "[1e]",
        "[1.5.2]",
        "[,1]",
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
    // With text after it, a number takes the quick way.
    for (line, after) in bad.into_iter().flat_map(|line| [(line, 0), (line, 100)]) {
        let error = read(format!("[1]\r\n\n{line}{:after$}", "")).unwrap_err().to_string();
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
    assert_same_bits(back.flat_values().as_slice(), floats.flat_values().as_slice());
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

#[test]
fn values_between_spaces_or_tabs_are_not_taken_for_lines() {
    for text in ["4\t1\t0\n9\t9\t2\n", "0.0 0.5\n1.0 1.5", "[1] 2"] {
        let scratch = Scratch::new();
        let lines = load::<Stored>(scratch.write("a.jsonl", text));
        assert_fails(lines, ErrorKind::Corrupt, "line 1: several values share a line");
    }
    assert_eq!(read("[1] [2]").unwrap(), ragged![[1i64], [2]].into());
}

#[test]
fn a_number_is_never_rounded_to_infinity() {
    let misfit =
        |text: &str, dtype| read_with::<Stored>(Load::new().dtype(dtype), format!("[1]\n[{text}]"));
    for (text, dtype) in [
        ("1e300", DType::F32),
        ("3.4e38", DType::BF16),
        ("65520.0", DType::F16),
        ("70000", DType::F16),
    ] {
        assert_fails(misfit(text, dtype), ErrorKind::OutOfRange, "(row 1) does not fit");
    }
}

/// Bits that are spread evenly, and the same with their lower ones cleared, as in short fractions.
fn spread(count: u64) -> impl Iterator<Item = u64> {
    (0..count)
        .map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15))
        .flat_map(|bits| [bits, bits >> (bits % 53) << (bits % 53)])
}

#[test]
fn numbers_are_printed_and_parsed_as_rust_does() {
    fn check<T: Element + std::str::FromStr>(values: Vec<T>) {
        let mut text = Vec::new();
        write_json_lines(
            &mut text,
            RaggedView::from_row_splits(&values, &[0, 0, values.len() as i64]).unwrap(),
        )
        .unwrap();
        let printed = str::from_utf8(&text).unwrap()[4..].trim_end_matches("]\n").split(',');
        assert!(printed.clone().count() == values.len());
        printed.zip(&values).for_each(|(text, value)| assert_eq!(text, format!("{value:?}")));
        assert_same_bits(
            read_with::<RaggedTensor<T>>(Load::new(), text).unwrap().as_slice(),
            &values,
        );
    }
    let ordinary =
        |bits: u64| f64::from_bits(bits & 0x83ff_ffff_ffff_ffff | 0x3c << 56) * 2f64.powi(50);
    check(Vec::from_iter(spread(20_000).map(ordinary)));
    check(Vec::from_iter(spread(20_000).map(|bits| ordinary(bits) as f32)));
    check(Vec::from_iter((0..0x7c00).map(|bits| f16::from_bits(bits).to_f32())));
    check(Vec::from_iter(spread(2000).map(f64::from_bits).filter(|value| value.is_finite())));
    check(Vec::from_iter(spread(2000).map(|bits| bits as i64 >> (bits % 64))));
    check(Vec::from_iter(spread(2000)));
}

#[test]
fn threads_change_no_row_and_no_message() {
    let (scratch, pool) = (Scratch::new(), Parallel::with_threads(3).unwrap());
    let lines = |row: &dyn Fn(i64) -> String| String::from_iter((0..12_000).map(row));
    let splits = Vec::from_iter((0..=12_000).map(|row| 2 * row));
    let expected = RaggedTensor::from_row_splits(Vec::from_iter(0..24_000i64), splits).unwrap();
    let plain = lines(&|n| format!("{{\"s\": \"row {n}\", \"a\": [{}, {}]}}\n", 2 * n, 2 * n + 1));
    // Here most lines do not start a row, and some look as if they did.
    let spanning =
        lines(&|n| format!("{{\"o\":\n{{\"a\":[0]}}\n,\"a\":[{},\n{}]}}\n", 2 * n, 2 * n + 1));
    let document = format!("[{}]", plain.trim_end().replace('\n', ","));
    for text in [&plain, &spanning, &document] {
        let path = scratch.write("a", text);
        assert_uses_threads(|backend| drop(Open::new().run(backend, scratch.write("b", &plain))));
        assert!(Load::new().run::<RaggedTensor<i64>>(&pool, &path).unwrap() == expected);
        let part: RaggedTensor<i64> = Load::new().rows(5000..9000).run(&pool, &path).unwrap();
        assert!(part == rows_of(&expected, 5000..9000));
    }
    let late = |new: &str| {
        Load::new().run::<Stored>(&pool, scratch.write("a", plain.replace("[22000, ", new)))
    };
    assert!(matches!(late("[0.5, ").unwrap(), Stored::Ragged(rows) if rows.dtype() == DType::F64));
    assert_fails(late("[[1], "), ErrorKind::Unsupported, "line 11001: numbers and lists are mixed");
    assert_fails(late("[1 "), ErrorKind::Corrupt, "line 11001: expected");
    assert_fails(late("[null, "), ErrorKind::InvalidArgument, "line 11001: row 11000 holds a null");
}

#[test]
fn strings_are_read_with_their_escapes_and_written_without_a_control_character() {
    let text =
        r#"["a\"\\\/\n", "\ud83d\ude00\u00e9", "\ud83dx\ude00", "\u001b[0m\u007f\u009b\u00a0"]"#;
    let strings: StringTensor = read_with(Load::new(), text).unwrap();
    assert_eq!(
        strings,
        ["a\"\\/\n", "\u{1f600}\u{e9}", "\u{fffd}x\u{fffd}", "\u{1b}[0m\u{7f}\u{9b}\u{a0}"]
    );
    let written = text_of(&strings);
    assert!(written.ends_with("\"\\u001b[0m\\u007f\\u009b\u{a0}\"\n"), "{written:?}");
    assert_eq!(read(written).unwrap(), strings.into());
    assert_fails(read(b"\"a\"\n\"\xe9\"".as_slice()), ErrorKind::Corrupt, "row 1 is not UTF-8");
}

#[test]
fn a_field_of_an_inner_object_has_a_dotted_name() {
    let text = r#"{"label":1,"in":{"ids":[4,1],"by":{"name":"a"}}}
                  {"in":null,"label":0}
                  {"in":{"by":{"name":"c"},"ids":[]},"label":1}"#;
    let named = |name| Load::new().name(name).fill("").fill(0);
    assert_eq!(
        read_with::<RaggedTensor<i32>>(named("in.ids"), text).unwrap(),
        ragged![[4, 1], [], []]
    );
    assert_eq!(read_with::<StringTensor>(named("in.by.name"), text).unwrap(), ["a", "", "c"]);
    assert_fails(read(text), ErrorKind::InvalidArgument, "`label`, `in.ids`");
}

#[test]
fn an_inner_object_with_ever_new_keys_costs_no_other_field() {
    let text =
        String::from_iter((0..2000).map(|n| format!("{{\"n\":{n},\"map\":{{\"k{n}\":1}}}}\n")));
    let reader = Reader::from_vec(text.into()).unwrap();
    assert_eq!(reader.only_entry().unwrap().to_string(), "dense i64 [2000]");
    assert_fails(reader.get::<Stored>("map"), ErrorKind::Unsupported, "more than 1024 fields");
}

#[test]
fn one_piped_line_has_the_rank_that_two_would() {
    let piped = |options: Open, text: &str| {
        options.read(&Sequential, text.as_bytes()).unwrap().get::<Stored>("values").unwrap()
    };
    assert_eq!(piped(Open::new(), "[1,2]\n"), ragged![[1i64, 2]].into());
    assert_eq!(piped(Open::new(), "[1,\n2]"), tensor![1i64, 2].into());
    assert_eq!(piped(Open::new().format(Format::Json), "[1,2]"), tensor![1i64, 2].into());
}
