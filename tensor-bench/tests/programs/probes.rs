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
