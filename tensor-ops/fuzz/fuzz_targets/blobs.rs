//! All that reads what other ranks send: headers, explanations, counts, ids, rows and hits.
//!
//! Random bytes would never get past a header. So the other ranks echo this one's blobs, which is a valid
//! conversation, and an input is a choice of call and then a list of edits to the echo.
#![no_main]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io;

use tensor_ops::cluster::{AllReduce, Communicator, Distributed, DistributedBags};
use tensor_ops::*;

const RANKS: usize = 3;
const CPU: &dyn Backend = &Sequential;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some((&choice, edits)) = bytes.split_first() {
        let world = Echo { edits: Cell::new(&[]), passed: Cell::new(0) };
        let outcome = call(&world, choice, edits.as_chunks().0);
        assert!(outcome.is_ok() || edits.len() >= 2, "an echo is valid: {outcome:?}");
    }
});

fn call<'a>(world: &Echo<'a>, choice: u8, edits: &'a [[u8; 2]]) -> Result<()> {
    let partition = if choice < 128 { Partition::Mod } else { Partition::Div };
    let rows = || tensor![[1.0f32, 2.0], [3.0, 4.0]];
    let mut table = Distributed::from_shard(world, rows(), partition)?;
    let mut flags = Distributed::from_shard(world, tensor![true, false], partition)?;
    let codes = Distributed::from_shard(world, Int4Table::quantize_on(CPU, rows())?, partition)?;
    let (ids, peak) = (ragged![[0, 1, 2], [5, 4, 3, 3]], EmbeddingBag::new(Combiner::Max));
    world.edits.set(edits);
    match choice % 9 {
        0 => Distributed::from_shard(world, rows(), partition).map(drop),
        1 => EmbeddingLookup::new().run_distributed(CPU, &flags, &ids).map(drop),
        2 => peak.gradient_distributed(CPU, &table, &ids, rows()).map(drop),
        3 => {
            let bags =
                DistributedBags::new(world).part(&peak, &table, &ids).part(&peak, &codes, &ids);
            bags.run(CPU).map(drop)
        }
        4 => {
            let seen = ragged![[0, 2, 4], []];
            Search::new(2)
                .run_distributed_filtered(CPU, &codes, rows(), &Filter::new().exclude(&seen))
                .map(drop)
        }
        5 => ScatterRows::new().run_distributed(CPU, &mut flags, ids.flat_values(), true),
        6 => {
            ScatterRows::new().reduce(Reduce::Mean).run_distributed(CPU, &mut table, [0, 2, 4], 1.0)
        }
        7 => {
            let mut adam = Adam::new(0.1).state_for(table.shard())?;
            adam.step_bags_distributed(
                CPU,
                &mut table,
                &EmbeddingBag::new(Combiner::Sum),
                &ids,
                rows(),
            )
        }
        _ => AllReduce::new(Reduce::Mean).run(CPU, world, &mut [1i32; 2 * RANKS]),
    }
}

struct Echo<'a> {
    /// Each lets so many bytes pass, and flips these bits of the next.
    edits: Cell<&'a [[u8; 2]]>,
    passed: Cell<u8>,
}

impl Echo<'_> {
    fn next_flip(&self) -> u8 {
        match self.edits.get() {
            [] => 0,
            [[gap, bits], rest @ ..] if *gap == self.passed.get() => {
                self.edits.set(rest);
                self.passed.set(0);
                *bits
            }
            _ => {
                self.passed.update(|passed| passed + 1);
                0
            }
        }
    }
}

impl Communicator for Echo<'_> {
    fn rank(&self) -> usize {
        1
    }

    fn size(&self) -> usize {
        RANKS
    }

    fn all_to_all(
        &self,
        outgoing: &[Vec<&[u8]>],
        incoming: &mut [Vec<&mut [u8]>],
    ) -> io::Result<()> {
        for (sent, place) in outgoing.iter().flatten().zip(incoming.iter_mut().flatten()) {
            for (n, byte) in place.iter_mut().enumerate() {
                *byte = sent.get(n).unwrap_or(&0) ^ self.next_flip();
            }
        }
        Ok(())
    }
}

/// A rank may ask for any amount of memory. This makes that an error soon.
struct Tight;

// SAFETY: every call is refused, or passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Tight {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the ones needed here.
        if layout.size() > 64 << 10 {
            std::ptr::null_mut()
        } else {
            unsafe { System.alloc(layout) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the ones needed here.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Tight = Tight;
