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

fn with_seeds() -> Folder {
    let folder = Folder::new();
    let setup = json!({"cpu": "Some CPU", "threads": 2, "runs": 1, "versions": {}});
    for (seed, bag, library) in [(1, 0.25, 1.0), (20, 1.0, 4.0)] {
        let timed = |name, peers| json!({"seed": seed, "name": name, "work": "some work", "ours_ms": 1, "peers": peers, "left_out": []});
        let workloads = [
            timed("bag.1", json!({"loop (pool)": bag, "torch (bag)": library})),
            timed("select.1", json!({"numpy (sort)": 8})),
        ];
        let record = json!({"setup": setup, "workloads": workloads});
        write(&folder.path().join(format!("drawn/{seed}.json")), &record.to_string()).unwrap();
    }
    folder
}

#[test]
fn drawn_seeds_are_summed_up_by_family_against_all_peers_and_against_libraries() {
    let folder = with_seeds();
    let output = folder.output("report --results .");
    assert_eq!(rows(&output, "bag")[0][1..], ["0.50", "2.00", "1 of 2", "0.25", "1.00"]);
    assert_eq!(rows(&output, "all")[0][1..4], ["2.00", "4.00", "1 of 4"]);
    assert!(output.contains("ahead: select 8.00.") && output.contains("behind: bag 0.50."));
    let chart = written(&folder, "report/performance.svg");
    assert!(
        chart.contains("0.50×") && chart.contains("2.00×; 1 of 2") && chart.contains("Some CPU")
    );

    assert_eq!(rows(&folder.output("report --results . --seeds 20"), "bag")[0][1], "1.00");
    folder.assert_refuses("report --results . --seeds 1,3", "seed 3 has no results");
}

#[test]
fn publishing_replaces_the_marked_sections_that_have_results_and_nothing_else() {
    let folder = with_seeds();
    let marked = |name| format!("before\n<!-- report: {name} -->\nold\n<!-- end -->\nafter\n");
    write(&folder.path().join("README.md"), &marked("headline")).unwrap();
    write(&folder.path().join("docs/performance.md"), &marked("fixed")).unwrap();
    folder.output("report --results . --publish .");
    let readme = written(&folder, "README.md");
    assert!(
        readme.starts_with("before\n<!-- report: headline -->\n\nOver 4 workloads"),
        "{readme}"
    );
    assert!(readme.ends_with("bag 0.50.\n\n<!-- end -->\nafter\n"), "{readme}");
    assert_eq!(written(&folder, "docs/performance.md"), marked("fixed"));
    assert_eq!(
        written(&folder, "docs/performance.svg"),
        written(&folder, "report/performance.svg")
    );
}
