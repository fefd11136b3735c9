//! `report`, on results made up for the purpose.

use std::fs;

use serde_json::json;
use tensor_bench::folders::write;

use crate::program::{Folder, rows};

fn with_estimates() -> Folder {
    let folder = Folder::new();
    for (backend, nanoseconds) in [("sequential", 3e6), ("parallel", 1.5e6)] {
        let path = format!("criterion/bag_cold/{backend}/full/new/estimates.json");
        let estimates = json!({"median": {"point_estimate": nanoseconds}});
        write(&folder.path().join(path), &estimates.to_string()).unwrap();
    }
    folder
}

fn written(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

#[test]
fn without_peers_it_compares_the_backends() {
    let folder = with_estimates();
    let output = folder.output("report --results .");
    assert_eq!(
        rows(&output, "bag_cold")[0][1..],
        ["", "", "", "", "", "", "3.00 ms", "1.50 ms", "2.00x"]
    );
    assert_eq!(written(&folder, "report/performance.md"), output);
    let chart = written(&folder, "report/performance.svg");
    assert!(chart.contains("Parallel over Sequential") && chart.contains("2.00×"));
}

#[test]
fn with_peers_it_shows_losses_as_plainly_as_wins() {
    let folder = with_estimates();
    let peers = json!([
        {"workload": "lookup", "sequential_ms": 2, "parallel_ms": 1, "peers": {"a": 9, "b": 8}},
        {"workload": "bag_hot", "sequential_ms": 9, "parallel_ms": 4, "peers": {"c (form)": 2}},
    ]);
    write(&folder.path().join("peers.json"), &peers.to_string()).unwrap();
    let output = folder.output("report --results . --out docs");
    assert_eq!(
        rows(&output, "`lookup`")[0][2..],
        ["1.00 ms", "b", "8.00 ms", "8.00", "1.2", "yes"]
    );
    assert_eq!(rows(&output, "`bag_hot`")[0][5..], ["0.50", "1.3", "**no**"]);
    assert!(output.contains("geometric mean is 2.00."), "{output}");
    assert!(output.contains("the faster on 1 and meets the target on 1."), "{output}");
    let chart = written(&folder, "docs/performance.svg");
    assert!(chart.contains("8.00×") && chart.contains("0.50×") && chart.contains("c, 2.00 ms"));
}

#[test]
fn missing_or_damaged_results_are_errors() {
    let folder = Folder::new();
    folder.assert_refuses("report --results .", "holds no results: run `cargo bench`");
    write(&folder.path().join("peers.json"), "[{").unwrap();
    folder.assert_refuses("report --results .", "peers.json: EOF while parsing");
    let zero =
        json!([{"workload": "lookup", "sequential_ms": 1, "parallel_ms": 0, "peers": {"a": 1}}]);
    write(&folder.path().join("peers.json"), &zero.to_string()).unwrap();
    folder.assert_refuses("report --results .", "lookup has the ratio inf");
}
