//! The comparison with peers. Stand-ins take the place of Python.

use serde_json::json;
use tensor_bench::peers::Comparison;
use tensor_bench::workloads::WORKLOADS;

use crate::program::{Folder, rows};

fn comparison(parallel_ms: f64, torch: f64, plain: f64) -> Comparison {
    let peers = [("torch".into(), torch), ("loop".into(), plain)].into();
    Comparison { workload: "lookup".into(), sequential_ms: 9.0, parallel_ms, peers }
}

#[test]
fn several_runs_give_the_median_of_each_time_in_the_documented_form() {
    let runs =
        [comparison(2.0, 30.0, 8.0), comparison(50.0, 10.0, 7.0), comparison(4.0, 20.0, 90.0)];
    let median = Comparison::median_of(&runs);
    assert_eq!(median.ratio(), Some(2.0));
    let peers = json!({"torch": 20.0, "loop": 8.0});
    assert_eq!(
        serde_json::to_value(median).unwrap(),
        json!({"workload": "lookup", "sequential_ms": 9.0, "parallel_ms": 4.0, "peers": peers})
    );
}

#[cfg(unix)]
#[test]
fn a_peer_with_another_result_gets_no_time_and_fails_the_run() {
    let python = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/wrong_peer.sh");
    let folder = Folder::new();
    std::os::unix::fs::symlink(python, folder.path().join("python")).unwrap();
    let output = folder.run("peers bag_cold --size small --milliseconds 0 --python ./python");
    assert_eq!(output.status.code(), Some(1));
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(error.contains("bag_cold, torch (wrong): the shapes are []"), "{error}");
    let table = String::from_utf8(output.stdout).unwrap();
    let peers = rows(&table, "bag_cold")[0][6];
    assert!(peers.starts_with("loop ") && !peers.contains("torch"), "{peers}");
}

#[test]
fn a_python_that_is_missing_or_ends_early_is_named() {
    let folder = Folder::new();
    folder.assert_refuses("peers bag_cold --python ./absent", "error: ./absent: ");
    #[cfg(unix)]
    {
        folder.assert_refuses("peers bag_cold --python false", "false did not list its peers");
        let python = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/wrong_peer.sh");
        std::os::unix::fs::symlink(python, folder.path().join("python")).unwrap();
        let arguments = "peers gather_nd --size small --python ./python";
        folder.assert_refuses(arguments, "numpy: its process ended early");
    }
}

#[test]
fn the_loops_agree_with_us_on_every_fixed_workload_but_the_files_and_the_graph() {
    let output = Folder::new().output("peers --size small --milliseconds 0");
    for workload in WORKLOADS.iter().filter(|workload| workload.target.is_some()) {
        let has_loop = rows(&output, workload.name)[0][6].starts_with("loop ");
        assert_eq!(has_loop, !["save", "load", "gate"].contains(&workload.operation.name));
    }
}
