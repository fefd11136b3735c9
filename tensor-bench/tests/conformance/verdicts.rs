//! The runner must fail what is wrong, or its passes mean nothing.

use std::{fs, num::NonZeroUsize};

use serde_json::{Value, json};
use tensor_ops::Backend;

use crate::report::Report;

fn tensor(dtype: &str, shape: &[usize], data: Value) -> Value {
    json!({"dtype": dtype, "shape": shape, "data": data})
}

fn case(op: &str, args: Value, expect: Value) -> String {
    json!({"id": "sample", "op": op, "args": args, "expect": expect}).to_string()
}

fn folder_of(text: impl AsRef<[u8]>) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("any.jsonl"), text).unwrap();
    folder
}

#[track_caller]
fn assert_passes(text: &str) {
    assert_eq!(Report::of_folder(folder_of(text).path()).to_string(), "1 passed, 0 failed\n");
}

#[track_caller]
fn assert_fails(text: impl AsRef<[u8]>, reason: &str) {
    let failures = Report::of_folder(folder_of(text).path()).failures;
    assert!(matches!(&failures[..], [only] if only.contains(reason)), "{failures:?}");
}

#[test]
fn moved_data_must_match_exactly() {
    let args = json!({"x": tensor("f32", &[2], json!([-0.0, "nan"])), "multiples": [1]});
    let tile = |dtype, shape, data| case("tile", args.clone(), json!([tensor(dtype, shape, data)]));
    assert_passes(&tile("f32", &[2], json!([-0.0, "nan"])));
    assert_fails(tile("f32", &[2], json!([0.0, "nan"])), "any.jsonl:1: sample: on Sequential");
    assert_fails(tile("f32", &[2], json!([-0.0, 1.0])), "element 1 is NaN");
    assert_fails(tile("f64", &[2], json!([-0.0, "nan"])), "the type is f32");
    assert_fails(tile("f32", &[1, 2], json!([-0.0, "nan"])), "the shape is [2]");
    assert_fails(case("tile", args.clone(), json!([])), "1 outputs, expected 0");
    assert_fails(case("tile", args, json!("error")), "an error is expected");
}

#[test]
fn arithmetic_must_match_within_the_tolerance() {
    let args = json!({"x": tensor("f32", &[1], json!([3.0])), "axis": 0, "log": false});
    let softmax =
        |y: Value| case("softmax", args.clone(), json!([tensor("f32", &[1], json!([y]))]));
    assert_passes(&softmax(json!(1.000_015)));
    assert_fails(softmax(json!(1.000_025)), "element 0 is 1.0");
    assert_fails(softmax(json!("inf")), "element 0 is 1.0");
}

#[test]
fn ragged_results_are_compared_as_nested_lists() {
    let rows = |splits| json!({"dtype": "i32", "shape": [2], "data": [1, 2], "splits": [splits]});
    let args = json!({"rt": rows([0, 1, 2]), "multiples": [1, 1]});
    let tile = |expected| case("ragged_tile", args.clone(), json!([expected]));
    assert_passes(&tile(tensor("i32", &[2, 1], json!([1, 2]))));
    assert_fails(tile(rows([0, 2, 2])), "list 0 at depth 1 has 1 items");
    assert_fails(tile(tensor("i32", &[2], json!([1, 2]))), "lists nest 2 deep");
}

#[test]
fn strings_must_match_exactly() {
    let args = json!({"rt": tensor("str", &[1, 2], json!(["n", "n"])), "separator": "a"});
    let join =
        |dtype, y| case("string_join", args.clone(), json!([tensor(dtype, &[1], json!([y]))]));
    assert_passes(&join("str", "nan"));
    assert_fails(join("str", "nan "), "element 0 is \"nan\"");
    assert_fails(join("f32", "nan"), "the type is str");
}

#[test]
fn what_cannot_be_run_fails_even_if_an_error_is_expected() {
    let x = tensor("bool", &[1], json!([true]));
    let error = || json!("error");
    assert_fails(case("convolve", json!({}), error()), "unknown operation");
    assert_fails(case("tile", json!({"x": x}), error()), "unreadable: multiples");
    assert_fails(case("softmax", json!({"x": x, "axis": 0, "log": false}), error()), "not take");
    assert_fails("{\"id\": ", "unreadable");
    assert_fails(b"\xff", "unreadable");
    assert_fails("\n", "no *.jsonl file holds a case");
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(Report::of_folder(folder.path()).failures.len(), 1);
    assert_eq!(Report::of_folder(&folder.path().join("missing")).failures.len(), 1);
}

#[test]
fn a_panic_is_a_failure_and_not_a_refusal() {
    struct Panicking;
    impl Backend for Panicking {
        fn threads(&self) -> NonZeroUsize {
            NonZeroUsize::new(2).unwrap()
        }
        fn run(&self, _: usize, _: &(dyn Fn(usize) + Sync)) {
            panic!("no pool");
        }
    }
    let args = json!({"x": tensor("i64", &[1], json!([1])), "multiples": [1 << 21]});
    let folder = folder_of(case("tile", args, json!("error")));
    let report = Report::on_backends(folder.path(), &[("Panicking", &Panicking)]);
    assert_eq!(report.failures, ["any.jsonl:1: sample: panicked: no pool"]);
}
