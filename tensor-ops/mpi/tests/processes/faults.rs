//! Faults that end a job. Each must end it, say why, and leave the last complete checkpoint.

use std::cell::Cell;
use std::path::Path;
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

/// The files of a save that did not complete.
fn strays(folder: &Path) -> usize {
    folder.read_dir().unwrap().count() - 4
}

#[test]
fn a_kill_at_any_point_of_a_save_leaves_a_whole_checkpoint() {
    // `save` makes three tables, of three exchanges each. Its own are then the save's number, the word that
    // all files are written, and the word that the manifest is.
    let launcher = Launcher::new(|world, role, folder| {
        let numbers = Vec::from_iter(role.split(' ').filter_map(|word| word.parse().ok()));
        match numbers[..] {
            [version] => {
                assert_eq!(strays(folder) > 0, role.ends_with("and strays"));
                assert_loads(&world, folder, version)
            }
            [victim, exchanges] => save(
                &doomed(&world, victim, 9 + exchanges, || signal("KILL", process::id())),
                folder,
                2,
            ),
            _ => save(&world, folder, 1),
        }
    });
    for (victim, exchanges, left) in
        [(0, 0, "1"), (0, 1, "1 and strays"), (2, 1, "1 and strays"), (0, 2, "2")]
    {
        launcher.succeeds(3, Transport::SharedMemory, "save");
        launcher.fails(
            3,
            Transport::Tcp,
            &format!("kill {victim} after {exchanges}"),
            &["signal 9"],
        );
        launcher.succeeds(2, Transport::SharedMemory, &format!("load {left}"));
    }
}
