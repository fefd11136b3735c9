//! Tables as text.

use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tensor_core::testing::{assert_uses_threads, on_every_backend};
use tensor_serde::*;

use crate::samples::*;

const CLEAN: &str = "user,score,name,ids\n7,0.5,ann,\"[4, 1]\"\n1800,-1.25,Jos\u{e9} b,[]\n";
const ROWS: &str = "{\"user\":7,\"score\":0.5,\"name\":\"ann\",\"ids\":[4,1]}\n\
                    {\"user\":1800,\"score\":-1.25,\"name\":\"Jos\u{e9} b\",\"ids\":[]}\n";

fn open_with(options: Open, name: &str, bytes: impl AsRef<[u8]>) -> Result<Reader> {
    options.run(&Sequential, Scratch::new().write(name, bytes))
}

fn open(text: &str) -> Result<Reader> {
    open_with(Open::new(), "a.csv", text)
}

/// Every column, as JSON Lines.
fn rows(table: Result<Reader>) -> Result<String> {
    let mut text = Vec::new();
    LoadRecords::all().read(&Sequential, &table?)?.write_json_lines(&mut text)?;
    Ok(String::from_utf8(text).unwrap())
}

/// The values of the column `x`, whose cells are the `cells`.
fn column(options: Load, cells: &[&str]) -> Result<String> {
    let text = String::from_iter(cells.iter().map(|cell| format!("1\t{cell}\n")));
    let rows: Stored = options.name("x").read(&Sequential, &open(&format!("n\tx\n{text}"))?)?;
    Ok(text_of(rows).trim_end().replace('\n', " "))
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

#[test]
fn a_table_is_the_same_however_it_was_saved() {
    let cut_at = |separator| CLEAN.replace(", ", " ").replace(',', separator);
    let utf16 = |text: String| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let texts = [
        CLEAN.trim_end().into(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n \n\n,,,\n"),
        CLEAN.replace('\n', ",\n"),
        cut_at(";").replace('"', ""),
        cut_at("\t"),
        cut_at("|"),
        cut_at(", "),
        format!("\u{feff}sep=;\r\n{}", cut_at(";")),
        format!("Report,,,\n,,,\n{CLEAN}"),
        format!("Sales in 2024\n\n{CLEAN}"),
        format!("# Exported: today\n# By: a, b\n{CLEAN}"),
        CLEAN
            .replace("user,score", "\"user\" , score ")
            .replace("0.5", " 5E-01 ")
            .replace("7,", "\"+7\","),
    ];
    let (head, tail) = CLEAN.as_bytes().split_at(30);
    let files = [
        utf16(format!("\u{feff}{}", cut_at("\t"))),
        [gzipped(head), gzipped(tail)].concat(),
        zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(),
    ];
    for file in texts.into_iter().map(String::into_bytes).chain(files) {
        for name in ["a.csv", "data"] {
            let read = rows(open_with(Open::new(), name, &file));
            assert!(read.as_deref().ok() == Some(ROWS), "{}: {read:?}", file.escape_ascii());
        }
    }
}

#[test]
fn the_cells_settle_the_type() {
    for (cells, expected) in [
        (&["1", "2.5"][..], "1.0 2.5"),
        (&["nan", "-inf", ".5"], "NaN -Infinity 0.5"),
        (&["18446744073709551615", "0"], "18446744073709551615 0"),
        (&["True", "FALSE"], "true false"),
        (&["007", "12"], r#""007" "12""#),
        (&["68fd1e64", "", "12e45678"], r#""68fd1e64" "" "12e45678""#),
        (&[" the", "NA", "a\"b"], r#"" the" "NA" "a\"b""#),
        (&["\"a\t\"\"b\"\"\nc\""], r#""a\t\"b\"\nc""#),
        (&["2024-01-02", "10.0.0.1"], r#""2024-01-02" "10.0.0.1""#),
        (&["[1 2]", "[ 3.  4.5]"], "[1.0,2.0] [3.0,4.5]"),
        (&["[[1], []]", "[]"], "[[1],[]] []"),
        (
            &[r#"['a, b', "c'\n"]"#, r"['\xe9\U0001f600']"],
            "[\"a, b\",\"c'\\n\"] [\"\u{e9}\u{1f600}\"]",
        ),
        (&["[PAD]", "[1"], r#""[PAD]" "[1""#),
    ] {
        assert_eq!(column(Load::new(), cells).unwrap(), expected);
    }
}

#[test]
fn a_column_that_could_be_two_things_names_the_cell_and_the_option() {
    for (odd, option) in [
        ("1,5", "decimal_comma"),
        ("1,234.5", "decimal_comma"),
        ("\u{2212}2", "`text`"),
        ("(3)", "`text`"),
        ("12%", "`text`"),
        ("#DIV/0!", "`text`"),
        ("kg", "`text`"),
    ] {
        let cells = ["1", odd, "3"];
        assert_fails(
            column(Load::new(), &cells),
            ErrorKind::InvalidArgument,
            &format!("line 3: `{odd}`"),
        );
        assert_fails(column(Load::new(), &cells), ErrorKind::InvalidArgument, option);
        assert_fails(column(Load::new().dtype(DType::F32), &cells), ErrorKind::Type, "line 3: ");
        assert_eq!(column(Load::new().text(), &cells).unwrap(), format!("\"1\" \"{odd}\" \"3\""));
    }
    assert_fails(column(Load::new(), &["1", "[2]"]), ErrorKind::InvalidArgument, "are mixed");
    assert_fails(
        column(Load::new(), &["0.5", "9007199254740993"]),
        ErrorKind::InvalidArgument,
        "exactly",
    );
}

#[test]
fn the_type_that_is_loaded_says_how_cells_are_read() {
    let table = open("zip,ids,n\n02134,4 1 5,1.50\n94110,,2\n").unwrap();
    assert_eq!(table.get::<Tensor<u32>>("ZIP").unwrap(), [2134, 94110]);
    assert_eq!(table.get::<StringTensor>("n").unwrap(), ["1.50", "2"]);
    let ids: RaggedTensor<u8> =
        Load::new().name("ids").nulls(Nulls::Skip).read(&Sequential, &table).unwrap();
    assert_eq!(ids, ragged![[4, 1, 5], []]);
    assert_fails(table.get::<Tensor<i32>>("n"), ErrorKind::OutOfRange, "1.5 (row 0)");
}

#[test]
fn decimal_commas_are_read_once_they_are_declared() {
    let text = "n;x\n7;0,5\n1.800;-3.000,25\n";
    assert_fails(
        open(text).unwrap().get::<Tensor<f64>>("n"),
        ErrorKind::InvalidArgument,
        "may group thousands",
    );
    assert_fails(
        rows(open("s;n\na;-1.800\nb;7")),
        ErrorKind::InvalidArgument,
        "may group thousands",
    );
    assert_eq!(
        open("s;n\na;1.800\nb;0.125").unwrap().get::<Tensor<f64>>("n").unwrap(),
        [1.8, 0.125]
    );
    let declared = |comma| rows(open_with(Open::new().decimal_comma(comma), "a.csv", text));
    assert_eq!(declared(true).unwrap(), "{\"n\":7,\"x\":0.5}\n{\"n\":1800,\"x\":-3000.25}\n");
    assert_fails(declared(false), ErrorKind::InvalidArgument, "line 2: `0,5`");
}

#[test]
fn a_missing_number_is_an_error_unless_it_is_skipped_or_filled() {
    let cells = ["1", "", "NA", "4"];
    assert_fails(column(Load::new(), &cells), ErrorKind::InvalidArgument, "line 3: row 1 is null");
    assert_eq!(column(Load::new().nulls(Nulls::Skip), &cells).unwrap(), "1 4");
    assert_eq!(column(Load::new().fill(-1), &cells).unwrap(), "1 -1 -1 4");
    assert_eq!(column(Load::new().fill("?"), &["a", ""]).unwrap(), r#""a" "?""#);
    assert_eq!(column(Load::new().fill("?"), &["", ""]).unwrap(), r#""?" "?""#);
    assert_eq!(column(Load::new().fill(0), &["[1, None]", ""]).unwrap(), "[1,0] []");
    assert_eq!(
        Load::new()
            .fill(9)
            .read::<Tensor<u8>>(&Sequential, &open("x\n1\n\"\"\n").unwrap())
            .unwrap(),
        [1, 9]
    );
}

#[test]
fn a_first_row_is_a_header_only_if_it_looks_like_one() {
    let names = |table: Result<Reader>| {
        table.map(|table| Vec::from_iter(table.columns().map(Column::name)).join(" "))
    };
    for (text, expected) in [
        ("1,a\n2,b", "column_1 column_2"),
        ("u1,i1\nu1,i2\nu1,i3", "column_1 column_2"),
        ("word,tag\nthe,DT", "word tag"),
        (",0,1\n0,0.5,1.5", "column_1 0 1"),
        ("land,2019,2020\n1,2,3", "land 2019 2020"),
        ("# x,x\n1,2", "x x.1"),
        ("x,y\n", "x y"),
        ("5\n6", "values"),
    ] {
        assert_eq!(names(open(text)).unwrap(), expected);
    }
    assert_fails(
        open("0,1,2\n3,4,5"),
        ErrorKind::InvalidArgument,
        "line 1 may be the columns' names or data",
    );
    assert_fails(open("Report,\n1,2\n3,4"), ErrorKind::InvalidArgument, "line 1 may be a title");
    let texts = "name,\nann,x\ncy,y";
    assert_fails(open(texts), ErrorKind::InvalidArgument, "line 1 may be a title");
    assert_eq!(
        names(open_with(Open::new().skip_lines(0), "a.csv", texts)).unwrap(),
        "name column_2"
    );
    let with = |options| names(open_with(options, "a.csv", "0,1\n3,4\n5,6"));
    assert_eq!(with(Open::new().header(true)).unwrap(), "0 1");
    assert_eq!(with(Open::new().column_names(["a", "b"])).unwrap(), "a b");
    assert_eq!(with(Open::new().skip_lines(1).header(true)).unwrap(), "3 4");
    assert_fails(
        with(Open::new().column_names(["a"])),
        ErrorKind::InvalidArgument,
        "has 2 columns",
    );
}

#[test]
fn numbers_without_a_header_are_rows_and_plain_text_is_lines() {
    let only = |name, text: &str| {
        Load::new()
            .nulls(Nulls::Skip)
            .read::<Stored>(&Sequential, &open_with(Open::new(), name, text)?)
    };
    assert_eq!(only("a", "4\t1\t0\n9\t9\t2\n").unwrap(), tensor![[4i64, 1, 0], [9, 9, 2]].into());
    assert_eq!(only("a", "4,,0\n9,9,2.5\n").unwrap(), ragged![[4.0, 0.0], [9.0, 9.0, 2.5]].into());
    assert_eq!(only("a.txt", "# ids\n4  1\n 9\n").unwrap(), ragged![[4i64, 1], [9]].into());
    assert_eq!(only("a.txt", "# label\n1\n0\n").unwrap(), tensor![1i64, 0].into());
    let lines = ["[PAD]", "\"", "# a, b", "to be, or not"];
    assert_eq!(only("a.txt", &lines.join("\n")).unwrap(), tensor_of(lines).into());
    assert_fails(only("a", "to be\nor"), ErrorKind::Corrupt, "in another format");
}

#[test]
fn a_fault_names_its_line() {
    for (row, message) in [
        (&b"3"[..], "line 4: the row that starts with `3` has 1 cell, but the first has 2"),
        (b"3,c,d", "line 4: the row that starts with `3` has 3 cells"),
        (b"3,\"c\" d", "line 4: a cell starts with a quote"),
        (b"3,\"c\n4,d", "line 4: a cell starts with a quote"),
        (b"3,\xe9", "row 1 is not UTF-8"),
    ] {
        let file = [b"n,s\r\n1,\"a\nb\"\r\n", row].concat();
        assert_fails(rows(open_with(Open::new(), "a.csv", file)), ErrorKind::Corrupt, message);
    }
    let literal = open_with(Open::new().quotes(false), "a.tsv", "n\ts\n1\t\"c\" d").unwrap();
    assert_eq!(literal.get::<StringTensor>("s").unwrap(), ["\"c\" d"]);
    let file = gzipped(CLEAN.as_bytes());
    assert_fails(
        open_with(Open::new(), "a.csv.gz", &file[..file.len() - 9]),
        ErrorKind::Corrupt,
        "truncated",
    );
}

#[test]
fn threads_change_no_row_and_no_message() {
    const ROWS: usize = 30_000;
    let (scratch, pool) = (Scratch::new(), Parallel::with_threads(3).unwrap());
    // In the second, most lines do not start a row, and some look as if they did.
    for (cell, string) in [("plain", "plain"), ("\"a\n1,b\r\n2,c\"", "a\n1,b\r\n2,c")] {
        let text =
            "n,s\r\n".to_owned() + &String::from_iter((0..ROWS).map(|n| format!("{n},{cell}\r\n")));
        let path = scratch.write("a.csv", &text);
        assert_uses_threads(|backend| drop(Open::new().run(backend, &path)));
        let part = LoadRecords::all()
            .rows(9000..)
            .read(&pool, &Open::new().run(&pool, &path).unwrap())
            .unwrap();
        assert!(part.get::<Tensor<i64>>("n").unwrap().iter().copied().eq(9000..ROWS as i64));
        assert!(part.get::<StringTensor>("s").unwrap().iter().all(|own| own == string));
        let line = 2 + 25_000 * string.lines().count();
        for (new, message) in [("\n25000,,", "the row that starts"), ("\n25k,", "`25k` is not")] {
            let late = Load::new()
                .name("n")
                .run::<Stored>(&pool, scratch.write("b.csv", text.replace("\n25000,", new)));
            assert!(late.unwrap_err().to_string().contains(&format!("line {line}: {message}")));
        }
    }
    let path = scratch.write("c.csv", CLEAN.replace("\"[4, 1]\"", "[4 1]"));
    on_every_backend(|backend| {
        assert_eq!(rows(Open::new().run(backend, &path)).unwrap(), self::ROWS)
    });
}

#[test]
fn a_row_may_be_longer_than_many_blocks() {
    let long = "x".repeat(3 << 20);
    let table = open(&format!("n,s\n1,a\n2,{long}\n3,\"{long}\"\n4,d")).unwrap();
    assert!(table.get::<StringTensor>("s").unwrap() == ["a", &long, &long, "d"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_comes_back_from_its_cells(
        cells in prop::collection::vec("[a1 ,;\"\r\n\t\u{e9}#\\[]{0,6}", 1..40),
        separator in prop::sample::select(vec![',', ';', '\t']),
        end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
    ) {
        let row = |cell: &String| match cell.contains([separator, '"', '\r', '\n']) {
            true => format!("1{separator}\"{}\"{end}", cell.replace('"', "\"\"")),
            false => format!("1{separator}{cell}{end}"),
        };
        let table = open(&format!("n{separator}s{end}{}", String::from_iter(cells.iter().map(row)))).unwrap();
        prop_assert_eq!(table.get::<StringTensor>("s").unwrap(), StringTensor::from_iter(&cells));
    }
}

#[test]
fn numbers_of_every_length_are_parsed_as_rust_does() {
    let digits = "9071865432109876543";
    let integers =
        (1..digits.len()).flat_map(|len| ["", "-"].map(|sign| format!("{sign}{}", &digits[..len])));
    let floats = (1..=17).flat_map(|whole| {
        (1..=18 - whole).map(move |places| format!("-{}.{}", &digits[..whole], &digits[1..=places]))
    });
    let (integers, floats) = (
        Vec::from_iter(integers),
        Vec::from_iter(floats.chain(["0.000001", "0", "-0.0"].map(String::from))),
    );
    let table = |cells: &[String]| open(&format!("x\n{}", cells.join("\n"))).unwrap();
    assert!(
        table(&integers)
            .get::<Tensor<i64>>("x")
            .unwrap()
            .iter()
            .copied()
            .eq(integers.iter().map(|text| text.parse::<i64>().unwrap()))
    );
    let parsed = floats.iter().map(|text| text.parse::<f64>().unwrap().to_bits());
    assert!(table(&floats).get::<Tensor<f64>>("x").unwrap().iter().map(|x| x.to_bits()).eq(parsed));
    assert_eq!(
        column(Load::new(), &["-", "1.2.3", "1-2", "1:5"]).unwrap(),
        r#""-" "1.2.3" "1-2" "1:5""#
    );
}
