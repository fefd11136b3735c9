//! The subcommands that measure our code alone.

use tensor_bench::probes::simulation::Profile;

use crate::program::{Folder, rows};

#[test]
fn a_whole_name_picks_one_workload_and_a_part_picks_all_that_hold_it() {
    let output = Folder::new().output("time lookup rows_ --size small --milliseconds 0");
    let names = ["lookup", "lookup_sharded", "scatter_rows_add", "scatter_rows_max", "bag_cold"];
    assert_eq!(names.map(|name| rows(&output, name).len()), [1, 0, 1, 1, 0]);
}

#[test]
fn a_name_that_picks_nothing_is_refused_with_the_choices() {
    for command in ["time", "peers", "simulate", "sweep"] {
        Folder::new()
            .assert_refuses(&format!("{command} bag nope"), "`nope` matches none of lookup");
    }
}

#[test]
fn a_profile_adds_its_serial_part_to_each_round() {
    let profile =
        Profile { serial: 1.0, rounds: vec![vec![2.0, 5.0, 2.0, 4.0], vec![], vec![3.0]] };
    assert_eq!(profile.work(), 17.0);
    assert_eq!(profile.on_threads(1), 17.0);
    assert_eq!(profile.on_threads(2), 1.0 + 8.0 + 3.0);
    assert_eq!(profile.critical_path(), 1.0 + 5.0 + 3.0);
}

#[test]
fn the_simulation_sees_the_tasks_that_a_kernel_makes_for_the_claimed_threads() {
    let tasks = |threads| {
        let output =
            Folder::new().output(&format!("simulate gather_nd --size medium --claim {threads}"));
        rows(&output, "gather_nd")[0][2].parse::<usize>().unwrap()
    };
    assert_eq!(tasks(1), 0);
    assert!(tasks(64) > 1);
}

#[test]
fn latency_shows_each_size_idle_and_busy_and_then_the_nested_scatters() {
    let output = Folder::new().output("latency --size small --milliseconds 0");
    for bags in ["26", "256"] {
        let rows = rows(&output, bags);
        assert_eq!([rows[0][1], rows[1][1]], ["idle", "busy"]);
        assert!(rows.iter().all(|row| row[3..9].iter().all(|time| time.ends_with('s'))));
    }
    assert_eq!(["a plain loop", "par_iter"].map(|name| rows(&output, name).len()), [1, 1]);
}

#[test]
fn every_subcommand_is_listed_and_has_its_own_help() {
    let folder = Folder::new();
    let help = folder.output("--help");
    for (name, about) in tensor_bench::program::SUBCOMMANDS {
        assert!(help.contains(about));
        for arguments in [format!("{name} --help"), format!("help {name}")] {
            let own = folder.output(&arguments);
            assert!(own.contains(about) && own.contains(&format!("Usage: tensor-bench {name}")));
        }
    }
}

#[cfg(unix)]
#[test]
fn a_subcommand_is_built_on_demand_and_gets_its_arguments() {
    let folder = Folder::new();
    let mut command = folder.command("time bag --size small");
    let output = command.env_remove("TENSOR_BENCH_MEASURE").env("CARGO", "echo").output().unwrap();
    let call = String::from_utf8(output.stdout).unwrap();
    assert!(call.starts_with("run --manifest-path "), "{call}");
    assert!(
        call.ends_with("--features measure --bin measure -- time bag --size small\n"),
        "{call}"
    );
}
