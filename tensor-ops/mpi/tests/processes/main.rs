//! Distributed tables on real processes, over shared memory and over TCP on loopback.

mod example;
mod faults;
#[path = "../../../tests/ops/cluster/jobs/mod.rs"]
mod jobs;
mod launch;

use tensor_mpi::World;
use tensor_ops::cluster::Communicator;
use tensor_ops::{ErrorKind, Result};

use jobs::checkpoints::{assert_loads, save};
use launch::{Launcher, TRANSPORTS, Transport};

fn on_processes(job: fn(&dyn Communicator) -> Result<()>) {
    let launcher = Launcher::new(|world, role, _| match role {
        "in pieces" => job(&world.longest_message(100)),
        _ => job(&world),
    });
    for transport in TRANSPORTS {
        launcher.succeeds(2, transport, "whole");
        launcher.succeeds(3, transport, "whole");
    }
    launcher.succeeds(4, Transport::SharedMemory, "in pieces");
}

jobs::test_each_job!(on_processes);

#[test]
fn a_checkpoint_from_three_ranks_loads_on_three_two_or_one() {
    let launcher = Launcher::new(|world, role, folder| match role {
        "save" => save(&world, folder, 1),
        _ => assert_loads(&world, folder, 1),
    });
    for transport in TRANSPORTS {
        launcher.succeeds(3, transport, "save");
        (1..=3).for_each(|ranks| launcher.succeeds(ranks, transport, "load"));
    }
}

/// Swaps blobs whose parts from each rank have these `lengths`.
fn swap_parts(world: &World, lengths: impl Fn(usize) -> Vec<usize>) {
    // Its length is prime, so a piece that is out of place shows.
    let pattern =
        |from: usize, part: usize| Vec::from_iter((0..4099).map(|n| (n + from + 7 * part) as u8));
    let (rank, peer) = (world.rank(), 1 - world.rank());
    let filled = |(part, len): (usize, usize)| {
        let mut bytes = pattern(rank, part).repeat(len.div_ceil(4099));
        bytes.truncate(len);
        bytes
    };
    let sent = Vec::from_iter(lengths(rank).into_iter().enumerate().map(filled));
    let mut received = Vec::from_iter(lengths(peer).into_iter().map(|len| vec![0; len]));
    let (mut outgoing, mut incoming) = ([vec![], vec![]], [vec![], vec![]]);
    outgoing[peer].extend(sent.iter().map(Vec::as_slice));
    incoming[peer].extend(received.iter_mut().map(Vec::as_mut_slice));
    world.all_to_all(&outgoing, &mut incoming).unwrap();
    for (part, bytes) in received.iter().enumerate() {
        let due = pattern(peer, part);
        assert!(bytes.chunks(due.len()).all(|chunk| due.starts_with(chunk)), "part {part}");
    }
}

#[test]
fn parts_of_any_length_arrive_in_their_places() {
    let launcher = Launcher::new(|world, _, _| {
        swap_parts(&world.longest_message(30_000), |from| {
            vec![3, 0, 100_000 + from, 16_383, 16_384, 30_000, 9_000 * from, 30_001, 15_000]
        });
        Ok(())
    });
    TRANSPORTS.into_iter().for_each(|transport| launcher.succeeds(2, transport, "swap"));
}

#[test]
fn a_part_too_long_for_mpis_counts_goes_in_pieces() {
    let launcher = Launcher::new(|world, _, _| {
        swap_parts(&world, |from| vec![from * ((1 << 31) + 5)]);
        Ok(())
    });
    launcher.succeeds(2, Transport::SharedMemory, "swap");
}

#[test]
fn a_process_starts_mpi_once() {
    let launcher = Launcher::new(|_world, _, _| {
        assert_eq!(World::init().unwrap_err().kind(), ErrorKind::InvalidArgument);
        Ok(())
    });
    launcher.succeeds(1, Transport::SharedMemory, "init");
}
