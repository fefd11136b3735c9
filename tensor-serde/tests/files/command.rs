//! The `tensorfile` command.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use tensor_serde::*;

use crate::samples::*;

fn command(scratch: &Scratch, line: &str) -> Command {
    let mut command = launch(env!("CARGO_BIN_EXE_tensorfile"));
    command.current_dir(scratch.0.path()).args(line.split(' '));
    command
}

/// The standard output of a success, or the standard error of a failure.
fn run(scratch: &Scratch, line: &str) -> Result<String, String> {
    let output = command(scratch, line).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert_eq!(output.status.success(), err.is_empty(), "{err}");
    if output.status.success() { Ok(out) } else { Err(err) }
}

#[test]
fn cat_prints_the_chosen_rows() {
    let scratch = Scratch::new();
    scratch.write("all", every_kind_file());
    scratch.write("nulls", "[1,null]\nnull\n");
    assert_eq!(run(&scratch, "cat all --name ids --rows 2..99").unwrap(), "[6]\n[]\n[7]\n");
    assert_eq!(run(&scratch, "cat all --name mod --rows 1..2").unwrap(), "[-0.25,0.0,0.25]\n");
    assert_eq!(run(&scratch, "cat all --name scalar").unwrap(), "1.5\n");
    assert_eq!(run(&scratch, "cat all --name int8").unwrap().lines().count(), 5);
    assert_eq!(run(&scratch, "cat nulls --nulls skip").unwrap(), "[1]\n[]\n");
    assert!(run(&scratch, "cat nulls").unwrap_err().contains("row 0 holds a null; --nulls skip"));
    assert!(run(&scratch, "cat all").unwrap_err().contains("--name: `ids`, `nested`"));
}

#[test]
fn a_closed_pipe_ends_cat_quietly() {
    let scratch = Scratch::new();
    scratch.save("large.tsr", &large());
    let mut cat = command(&scratch, "cat large.tsr")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    cat.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = cat.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn inspect_shows_shapes_and_lengths_and_verify_finds_damage() {
    let (scratch, mut file) = (Scratch::new(), every_kind_file());
    scratch.write("all", &file);
    let report = run(&scratch, "inspect all").unwrap();
    for part in [
        "ids: ragged i32 [5, ?]",
        "min 0, median 1, mean 1.40",
        "3 | ####",
        "int8 [5, 3] in 2 Div shards",
        "source = \"golden\"",
    ] {
        assert!(report.contains(part), "{report}");
    }
    assert_eq!(run(&scratch, "verify all").unwrap(), "all: ok (.tsr, 7 tensors)\n");
    file[70] ^= 1;
    scratch.write("bad", file);
    assert!(run(&scratch, "verify bad").unwrap_err().contains("bad: `ids`: verify: bytes 64..92"));
}

#[test]
fn convert_keeps_every_kind_and_passes_through_every_format() {
    let scratch = Scratch::new();
    scratch.write("all", every_kind_file());
    for (name, tensor) in every_kind() {
        run(&scratch, &format!("convert all {name}.tsr --name {name}")).unwrap();
        assert_eq!(load::<Stored>(scratch.path(&format!("{name}.tsr"))).unwrap(), tensor);
    }
    let chain = ["ids.tsr", "a.npz", "a.parquet", "a.jsonl", "a.arrow", "a.safetensors", "a.tsr"];
    for pair in chain.windows(2) {
        run(&scratch, &format!("convert {} {} --dtype i32", pair[0], pair[1])).unwrap();
    }
    assert_eq!(load::<RaggedTensor<i32>>(scratch.path("a.tsr")).unwrap(), ids());
    scratch.write("even", "[1,2]\n[3,4]");
    run(&scratch, "convert even even.npy").unwrap();
    assert_eq!(load::<Tensor<i64>>(scratch.path("even.npy")).unwrap(), tensor![[1, 2], [3, 4]]);
}

#[test]
fn convert_leaves_no_partial_output_and_replaces_only_by_force() {
    let scratch = Scratch::new();
    scratch.write("in", "[1]\n[300]");
    assert!(run(&scratch, "convert in out.tsr --dtype u8").unwrap_err().contains("300 (row 1)"));
    assert!(run(&scratch, "convert in out.csv").unwrap_err().contains("must end in .tsr"));
    assert_eq!(std::fs::read_dir(scratch.0.path()).unwrap().count(), 1);
    let out = scratch.write("out.tsr", "mine");
    assert!(run(&scratch, "convert in out.tsr").unwrap_err().contains("--force"));
    assert_eq!(std::fs::read(&out).unwrap(), b"mine");
    run(&scratch, "convert in out.tsr --force --rows 1..").unwrap();
    assert_eq!(load::<RaggedTensor<i64>>(out).unwrap(), ragged![[300]]);
}

#[test]
fn convert_keeps_the_metadata_that_does_not_describe_the_old_columns() {
    let scratch = Scratch::new();
    let options = quick().metadata("pandas", "{}").metadata("model", "v3");
    options.run(&Sequential, scratch.path("a.parquet"), ids()).unwrap();
    run(&scratch, "convert a.parquet b.parquet").unwrap();
    assert!(Reader::open(scratch.path("b.parquet")).unwrap().metadata().keys().eq(["model"]));
}

#[test]
fn several_columns_are_printed_and_converted_together() {
    let scratch = Scratch::new();
    scratch.write("log", "1\t\tab\n0\t5\t\n1\t7\t007\n");
    let (input, filled) = (
        "log --column-names y,n,s",
        "{\"y\":1,\"n\":-1,\"s\":\"ab\"}\n{\"y\":0,\"n\":5,\"s\":\"-\"}\n",
    );
    assert_eq!(
        run(&scratch, &format!("cat {input} --all --fill -1 --fill - --rows ..2")).unwrap(),
        filled
    );
    run(&scratch, &format!("convert {input} a.parquet --name s --name n --nulls skip --dtype f32"))
        .unwrap();
    assert_eq!(
        run(&scratch, "cat a.parquet --all").unwrap(),
        "{\"s\":\"\",\"n\":5.0}\n{\"s\":\"007\",\"n\":7.0}\n"
    );
    assert_eq!(
        run(&scratch, &format!("cat {input} --name y --text --worker 1/2 --resume 1")).unwrap(),
        "\"1\"\n"
    );
    assert_eq!(
        run(&scratch, &format!("cat {input} --name y --shuffle 3")).unwrap().lines().count(),
        3
    );
}

#[test]
fn standard_input_is_read_and_one_line_is_one_row() {
    let scratch = Scratch::new();
    let mut cat =
        command(&scratch, "cat -").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    cat.stdin.take().unwrap().write_all(b"[4, 1]\n").unwrap();
    assert_eq!(cat.wait_with_output().unwrap().stdout, b"[4,1]\n");
}

#[test]
fn a_message_names_the_flag_that_settles_it() {
    let scratch = Scratch::new();
    for (text, flag, rows) in [
        ("0,1\n2,3", "--no-header", "[0,1]\n[2,3]\n"),
        ("s;x\na;1,5", "--decimal-comma", "1.5\n"),
        ("x\n1\n2\n3x", "--text", "\"1\"\n\"2\"\n\"3x\"\n"),
        ("s,x\n\"a\" b,1", "--no-quotes", "1\n"),
    ] {
        scratch.write("a.csv", text);
        let message = run(&scratch, "cat a.csv").unwrap_err();
        assert!(message.contains(flag), "{message}");
        assert_eq!(run(&scratch, &format!("cat a.csv {flag}")).unwrap(), rows);
    }
}

#[test]
fn no_control_character_from_a_file_reaches_the_terminal() {
    let scratch = Scratch::new();
    scratch
        .write("a.jsonl", r#"{"\u001b[2J":"\u001b\u009b","\u0007":[1,"a"],"b\u001b":[1],"c":[1]}"#);
    for line in ["inspect", "verify", "cat", "cat --name x", "cat --name \u{1b}[2J --name c"] {
        let (Ok(text) | Err(text)) = run(&scratch, &format!("{line} a.jsonl"));
        assert!(
            text.contains("\\u") && !text.replace('\n', "").contains(char::is_control),
            "{text:?}"
        );
    }
}
