//! Faults that end a job. Each must end it, say why, and leave the last complete checkpoint.

use std::cell::Cell;
use std::time::Duration;
use std::{process, thread};

use tensor_mpi::World;
use tensor_ops::cluster::{Communicator, all_reduce};
use tensor_ops::*;

use crate::jobs::checkpoints::{assert_loads, save};
use crate::jobs::data::*;
use crate::jobs::traffic::Watched;
use crate::launch::{Launcher, TRANSPORTS, Transport, signal};

const TIMEOUT: Duration = Duration::from_secs(2);

fn step(world: &dyn Communicator) -> Result<()> {
    let (mut table, own) = (spread(world, &floats(0, &[50, 4]), Partition::Mod)?, ids(1, 20, 50));
    let rows = EmbeddingLookup::new().run_distributed(CPU, &table, &own)?;
    ScatterRows::new().reduce(Reduce::Add).run_distributed(CPU, &mut table, &own, &rows)?;
    all_reduce(world, &mut [1.0; 9], Reduce::Add)
}

/// `world`, where the `victim` meets its `fate` when it has made so many `exchanges`.
fn doomed<'a>(
    world: &'a World,
    victim: usize,
    exchanges: usize,
    fate: impl Fn() + 'a,
) -> impl Communicator + 'a {
    let made = Cell::new(0);
    let watch = move |_| {
        if made.replace(made.get() + 1) == exchanges && world.rank() == victim {
            fate();
        }
    };
    Watched { world, watch }
}

/// A job that saves a checkpoint, and then has `fail` run on all ranks. It must end with these `words`.
fn assert_ends(fail: impl FnOnce(World) -> Result<()>, words: &[&str]) {
    let launcher = Launcher::new(|world, role, folder| match role {
        "load" => assert_loads(&world, folder, 1),
        _ => save(&world, folder, 1).and_then(|()| fail(world)),
    });
    for (ranks, transport) in [2, 3].into_iter().zip(TRANSPORTS) {
        launcher.fails(ranks, transport, "fail", words);
        launcher.succeeds(2, transport, "load");
    }
}

/// The exchanges of [`step`] before the one that carries the scatter's rows.
const BEFORE_THE_UPDATES: usize = 11;

#[test]
fn a_kill_in_the_middle_of_a_step_ends_the_job() {
    let kill = || signal("KILL", process::id());
    let fail =
        |world: World| step(&doomed(&world.timeout(10 * TIMEOUT), 1, BEFORE_THE_UPDATES, kill));
    assert_ends(fail, &["rank 1", "signal 9"]);
}

#[test]
fn a_stall_in_the_middle_of_a_step_ends_the_job() {
    let stall = || thread::sleep(Duration::MAX);
    let fail = |world: World| step(&doomed(&world.timeout(TIMEOUT), 1, BEFORE_THE_UPDATES, stall));
    assert_ends(fail, &["ends the job: rank 1 did not answer within 2s"]);
}

#[test]
fn a_stall_after_the_last_call_ends_the_job() {
    let fail = |world: World| {
        let world = world.timeout(TIMEOUT);
        if world.rank() == 1 {
            thread::sleep(Duration::MAX);
        }
        Ok(())
    };
    assert_ends(fail, &["ends the job: the other ranks did not finish within 2s"]);
}

#[test]
fn an_early_return_ends_the_job_at_once_and_its_error_is_shown() {
    let fail = |world: World| match world.rank() {
        1 => Tensor::from_vec(vec![1], [2]).map(drop),
        _ => step(&world),
    };
    assert_ends(fail, &["rank 1 ends the job: it has left while rank", "Error: from_vec"]);
}

#[test]
fn an_early_return_without_an_error_ends_the_job_too() {
    let fail = |world: World| if world.rank() == 1 { Ok(()) } else { step(&world) };
    assert_ends(fail, &["rank 1 ends the job: it has left while rank"]);
}

#[test]
fn a_panic_ends_the_job_at_once() {
    let fail = |world: World| step(&doomed(&world, 1, BEFORE_THE_UPDATES, || panic!("on purpose")));
    assert_ends(fail, &["on purpose", "rank 1 ends the job: it has panicked"]);
}

/// The exchanges of [`save`] before its own, which tell the save's number, that all the files are written,
/// and that the manifest is.
const BEFORE_THE_SAVE: usize = 9;

/// Has the system kill this process when it writes beyond the first bytes of any file.
fn die_in_the_next_file() {
    let limits = [&format!("--pid={}", process::id()), "--fsize=100", "--core=0"];
    assert!(process::Command::new("prlimit").args(limits).status().unwrap().success());
}

#[test]
fn a_kill_at_any_point_of_a_save_leaves_a_whole_checkpoint() {
    let kill: fn() = || signal("KILL", process::id());
    // Who dies, after how many exchanges, how, and which version is then the checkpoint.
    let deaths = [
        (0, 0, kill, 1),
        (1, 0, die_in_the_next_file, 1),
        (2, 1, kill, 1),
        (0, 1, kill, 1),
        (0, 1, die_in_the_next_file, 1),
        (0, 2, kill, 2),
    ];
    let launcher = Launcher::new(|world, role, folder| {
        let (stage, death) = role.split_once(' ').unwrap();
        let (victim, exchanges, fate, version) = deaths[death.parse::<usize>().unwrap()];
        if stage == "load" {
            return assert_loads(&world, folder, version);
        }
        save(&world, folder, 1)?;
        // Nothing is left of the save that died before.
        assert_eq!(folder.read_dir().unwrap().count(), world.size() + 1);
        save(&doomed(&world, victim, BEFORE_THE_SAVE + exchanges, fate), folder, 2)
    });
    for (death, (victim, ..)) in deaths.into_iter().enumerate() {
        let culprit = format!("process rank {victim} with");
        launcher.fails(
            3,
            TRANSPORTS[death % 2],
            &format!("save {death}"),
            &[&culprit, "exited on signal"],
        );
        launcher.succeeds(2, Transport::SharedMemory, &format!("load {death}"));
    }
}
