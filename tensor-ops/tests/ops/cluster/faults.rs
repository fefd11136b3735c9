//! Ranks that leave, stall, run out of memory or talk nonsense.

use std::cell::Cell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Barrier, Mutex};
use std::time::Duration;

use tensor_core::testing::without_cached_memory;
use tensor_ops::cluster::{Communicator, Threads, all_reduce};
use tensor_ops::*;

use super::jobs::data::*;
use super::jobs::refusals::assert_says;
use crate::allocator::{LARGE, refusing_after};

/// So many words make a large allocation.
const LEN: usize = LARGE / 8 + 8;

fn sum(world: &dyn Communicator) -> Result<()> {
    all_reduce(world, &mut [1, 2, 3], Reduce::Add)
}

#[test]
fn a_rank_that_returns_early_fails_the_others_and_its_error_is_the_jobs() {
    let result = Threads::new(3).run(|world| {
        if world.rank() == 2 {
            return Tensor::from_vec(vec![1], [2]).map(drop);
        }
        let error = sum(world).unwrap_err();
        assert_eq!(error.to_string(), "all_reduce: rank 2 has left the job");
        assert_eq!(error.io_kind(), Some(io::ErrorKind::ConnectionAborted));
        assert_says(sum(world), ErrorKind::Io, &["an earlier exchange failed"]);
        Err(error)
    });
    assert_says(result, ErrorKind::Shape, &["from_vec"]);
    assert_says(Threads::new(0).run(sum), ErrorKind::InvalidArgument, &["needs a rank"]);
}

#[test]
fn a_rank_that_panics_fails_the_others_and_then_the_caller() {
    let errors = Mutex::new(Vec::new());
    let job = |world: &dyn Communicator| {
        assert!(world.rank() != 1, "on purpose");
        let error = sum(world).unwrap_err();
        errors.lock().unwrap().push(error.kind());
        Ok(())
    };
    let payload = catch_unwind(AssertUnwindSafe(|| Threads::new(3).run(job))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"on purpose"));
    assert_eq!(errors.into_inner().unwrap(), [ErrorKind::Io; 2]);
}

#[test]
fn a_rank_that_stalls_is_given_up_on() {
    let given_up = Barrier::new(2);
    let job = |world: &dyn Communicator| {
        let result = (world.rank() == 0).then(|| sum(world));
        given_up.wait();
        Ok(result.unwrap_or_else(|| sum(world)).unwrap_err())
    };
    let errors = Threads::new(2).timeout(Duration::from_millis(50)).run(job).unwrap();
    assert_eq!(errors[0].to_string(), "all_reduce: rank 1 did not answer within 50ms");
    assert_eq!(errors[0].io_kind(), Some(io::ErrorKind::TimedOut));
    assert_eq!(errors[1].to_string(), "all_reduce: rank 0 has left the job");
}

/// A communicator that has `carry` make each exchange.
struct Relay<'a, F>(&'a dyn Communicator, F);

impl<F: Fn(&[Vec<&[u8]>], &mut [Vec<&mut [u8]>]) -> io::Result<()>> Communicator for Relay<'_, F> {
    fn rank(&self) -> usize {
        self.0.rank()
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn all_to_all(
        &self,
        outgoing: &[Vec<&[u8]>],
        incoming: &mut [Vec<&mut [u8]>],
    ) -> io::Result<()> {
        (self.1)(outgoing, incoming)
    }
}

#[test]
fn a_rank_that_runs_out_of_memory_fails_the_call_on_all() {
    let job = |world: &dyn Communicator| {
        // The transport's own memory is not refused.
        let world = &Relay(world, |out: &[Vec<&[u8]>], into: &mut [Vec<&mut [u8]>]| {
            crate::allocator::unhindered(|| world.all_to_all(out, into))
        });
        let (whole, own) = (floats(0, &[LEN, 2]), ids(world.rank(), LEN, LEN));
        let (mut table, mut data) = (spread(world, &whole, Partition::Mod)?, floats(1, &[2 * LEN]));
        let survives = |call: &mut dyn FnMut() -> Result<()>| {
            let mut refused = (0..).map_while(|granted| {
                let granted = if world.rank() == 1 { granted } else { usize::MAX };
                without_cached_memory(|| refusing_after(granted, &mut *call)).err()
            });
            assert_says::<()>(Err(refused.next().unwrap()), ErrorKind::OutOfMemory, &["rank 1: "]);
            refused.for_each(|error| {
                assert_says::<()>(Err(error), ErrorKind::OutOfMemory, &["rank 1: "])
            });
        };
        survives(&mut || EmbeddingLookup::new().run_distributed(CPU, &table, &own).map(drop));
        survives(&mut || Search::new(LEN).run_distributed(CPU, &table, [1.0, 2.0]).map(drop));
        survives(&mut || ScatterRows::new().run_distributed(CPU, &mut table, &own, 1.0));
        let mut adam = Adam::new(0.1).state_for(table.shard())?;
        let gradient = SparseRows::new(own.clone(), floats(2, &[own.len(), 2]))?;
        survives(&mut || adam.step_distributed(CPU, &mut table, &gradient));
        assert_eq!(adam.steps(), 1);
        survives(&mut || cluster::AllReduce::new(Reduce::Add).run(CPU, world, &mut data));
        assert_same(&data, &multiply(floats(1, &[2 * LEN]), 2.0)?);
        Ok(())
    };
    Threads::new(2).run(job).unwrap();
}

#[test]
fn any_damage_to_what_arrives_gives_an_error_or_a_result_and_no_panic() {
    let calls = |world: &dyn Communicator| {
        let mut table = spread(world, &floats(0, &[5, 1]), Partition::Mod)?;
        EmbeddingLookup::new().run_distributed(CPU, &table, [0, 3])?;
        ScatterRows::new().run_distributed(CPU, &mut table, [4, 1], 1.0)?;
        let (search, seen) = (Search::new(1), ragged![[2, 3]]);
        search.run_distributed_filtered(CPU, &table, [1.0], &Filter::new().exclude(&seen))?;
        EmbeddingLookup::new().run_distributed(CPU, &table, [5 * world.rank()]).map(drop)
    };
    let mut kinds = Vec::new();
    // A word's lowest byte makes it slightly wrong, and its highest absurd.
    for victim in (0..).step_by(8).flat_map(|word| [word, word + 7]) {
        let outcomes = Threads::new(2).run(|world| {
            let seen = Cell::new(0);
            let damaged = Relay(world, |out: &[Vec<&[u8]>], into: &mut [Vec<&mut [u8]>]| {
                world.all_to_all(out, into)?;
                for byte in into[1].iter_mut().flat_map(|part| part.iter_mut()) {
                    *byte ^= if seen.replace(seen.get() + 1) == victim { 0x45 } else { 0 };
                }
                Ok(())
            });
            Ok((calls(&damaged).unwrap_err().kind(), seen.get() > victim))
        });
        match outcomes.unwrap()[0] {
            (kind, true) => kinds.push(kind),
            (_, false) => break,
        }
    }
    for kind in [ErrorKind::Corrupt, ErrorKind::OutOfMemory, ErrorKind::Splits] {
        assert!(kinds.contains(&kind), "{kind:?}");
    }
}
