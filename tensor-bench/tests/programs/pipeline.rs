//! The pipeline program, on files made for each test.

use std::fs;

use tensor_bench::Stages;
use tensor_core::{
    Backend, Int8Table, Parallel, Partition, Sequential, Sharded, Tensor, f16, tensor,
};
use tensor_ragged::ragged;
use tensor_serde::{Save, Saveable};

use crate::program::{Folder, rows};

const IDENTICAL: &str = "results were compared, and are identical on both backends";

fn save(folder: &Folder, name: &str, tensor: impl Saveable) {
    Save::new().sync(false).run(&Sequential, folder.path().join(name), tensor).unwrap();
}

/// Row `i` is `[i, 1]`, so the last rows are the best for any bag that is not empty.
fn table() -> Tensor<f32> {
    Tensor::from_fn([20, 2], |n| if n % 2 == 0 { (n / 2) as f32 } else { 1.0 }).unwrap()
}

fn with_files() -> Folder {
    let folder = Folder::new();
    save(&folder, "table.tsr", table());
    save(&folder, "ids.tsr", ragged![[1, 2], [3, 4, 5], [6], [19]]);
    folder
}

#[test]
fn it_prints_each_stage_on_both_backends_and_that_they_agree() {
    let output = with_files().output("--table table.tsr --ids ids.tsr --threads 3 --shards 7");
    let stages = "save load embedding_bag embedding_lookup matmul top_k scatter scatter_rows total";
    for stage in stages.split(' ') {
        let cells = &rows(&output, stage)[0];
        assert!(cells[1].ends_with('s') && cells[2].ends_with('s') && cells[3].ends_with('x'));
    }
    let facts =
        ["20 x 2, shards: 7", "7 in 4 bags", "Threads: 3", "row 10 is", "4 times", IDENTICAL];
    for fact in facts {
        assert!(output.contains(fact), "no `{fact}` in:\n{output}");
    }
}

#[test]
fn every_format_and_kind_of_table_and_ids_gives_the_same_votes() {
    let folder = with_files();
    save(&folder, "table.npy", table().cast::<f64>().unwrap());
    save(&folder, "table.safetensors", table().cast::<f16>().unwrap());
    save(&folder, "sharded.tsr", Sharded::split(table(), 3, Partition::Div).unwrap());
    save(&folder, "int8.tsr", Int8Table::quantize(table()).unwrap());
    save(&folder, "ids.npz", ragged![[1u8, 2], [3], [4], [5]]);
    save(&folder, "matrix.npy", tensor![[1u64, 2], [3, 4], [5, 6], [7, 8]]);
    save(&folder, "vector.safetensors", tensor![1i16, 2, 3, 4]);
    for files in [
        "table.npy --ids ids.npz",
        "table.safetensors --ids matrix.npy",
        "sharded.tsr --ids vector.safetensors --shards 50",
        "int8.tsr --ids ids.tsr",
    ] {
        let output = folder.output(&format!("--table {files}"));
        assert!(output.contains("row 10 is most often among a bag's best: 4 times"), "{output}");
    }
}

#[test]
fn whichever_is_not_given_is_generated_to_fit_the_other() {
    let folder = with_files();
    assert!(folder.output("--ids ids.tsr").contains("Table:   20 x 64"));
    assert!(folder.output("--table table.tsr --bags 30").contains(" in 30 bags"));
}

#[test]
fn without_files_it_trains_on_records_first() {
    let output = Folder::new().output("--bags 40");
    for stage in "read_csv split_whitespace unique train quantize_int4 search top_k".split(' ') {
        assert!(rows(&output, stage)[0][3].ends_with('x'));
    }
    assert!(
        output.contains("In one pass over 40 records") && output.contains(IDENTICAL),
        "{output}"
    );
}

#[test]
fn votes_add_up_over_batches() {
    let folder = with_files();
    save(&folder, "one.npy", tensor![[1f32]]);
    save(&folder, "many.npy", Tensor::<i32>::zeros([8200]).unwrap());
    assert!(folder.output("--table one.npy --ids many.npy").contains("best: 8200 times"));
}

#[test]
fn a_name_picks_one_of_several_tensors() {
    let folder = Folder::new();
    let mut writer = Save::new().create(&Sequential, folder.path().join("both.tsr")).unwrap();
    writer.add("weights", table()).unwrap();
    writer.add("bags", ragged![[1], [2, 3]]).unwrap();
    writer.finish().unwrap();
    folder.assert_refuses("--table both.tsr", "`weights`, `bags`");
    let named = "--table both.tsr --table-name weights --ids both.tsr --ids-name bags";
    assert!(folder.output(named).contains("3 in 2 bags"));
}

#[test]
fn bad_files_are_refused_with_their_name_and_the_reason() {
    let folder = with_files();
    let saved = fs::read(folder.path().join("table.tsr")).unwrap();
    fs::write(folder.path().join("cut.tsr"), &saved[..saved.len() / 2]).unwrap();
    fs::write(folder.path().join("empty"), "").unwrap();
    save(&folder, "integers.npy", tensor![[1, 2]]);
    save(&folder, "cube.npy", tensor![[[1f32]]]);
    save(&folder, "hollow.npy", Tensor::<f32>::zeros([3, 0]).unwrap());
    save(&folder, "countless.npy", Tensor::<i32>::zeros([1 << 40, 0]).unwrap());
    save(&folder, "nested.tsr", ragged![[[1], [2]]]);
    save(&folder, "far.tsr", ragged![[0], [1, 20]]);
    save(&folder, "negative.tsr", ragged![[-1]]);
    save(&folder, "huge.npy", tensor![1i64 << 40]);
    save(&folder, "hashed.npy", tensor![u64::MAX]);
    for (arguments, reason) in [
        ("--table absent.npy", "absent.npy: "),
        ("--table cut.tsr", "cut.tsr: "),
        ("--ids empty", "empty: "),
        ("--table integers.npy", "integers.npy: a table holds floats, but this holds i32"),
        ("--table cube.npy", "this has shape [1, 1, 1]"),
        ("--table hollow.npy", "this has shape [3, 0]"),
        ("--table ids.tsr", "ids.tsr: a table is a matrix"),
        ("--ids table.tsr", "table.tsr: ids are integers, but these are f32"),
        ("--ids cube.npy", "ids have 1 or 2 axes"),
        ("--ids countless.npy", "countless.npy: it holds no ids"),
        ("--ids nested.tsr", "hold further lists"),
        ("--table table.tsr --ids far.tsr", "id 20 (bag 1, position 1) is outside"),
        ("--ids negative.tsr", "id -1 (bag 0, position 0) is outside"),
        ("--ids huge.npy", "give one with --table"),
        ("--ids hashed.npy", "id 18446744073709551615 is beyond any table"),
    ] {
        folder.assert_refuses(arguments, reason);
    }
}

#[test]
fn help_lists_the_options_and_bad_counts_are_refused() {
    let folder = Folder::new();
    let help = folder.output("--help");
    for option in ["--threads", "--shards", "--bags"] {
        assert!(help.contains(option));
        for count in ["0", "many", "99999999999"] {
            folder
                .assert_refuses(&format!("{option} {count}"), &format!("'{count}' for '{option}"));
        }
    }
}

#[test]
fn results_that_differ_by_a_bit_fail_the_stage() {
    let parallel = Parallel::with_threads(2).unwrap();
    let zero = |backend: &dyn Backend| Ok(if backend.threads().get() == 1 { 0f32 } else { -0.0 });
    let read = |&value: &f32| Ok(vec![Tensor::scalar(value).into()]);
    let error = Stages::new(&Sequential, &parallel).run("sign", zero, read).unwrap_err();
    assert_eq!(error.to_string(), "the backends' results differ at the stage `sign`");
}
