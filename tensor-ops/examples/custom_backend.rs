//! A backend of your own. It has two methods, and runs every operation with the same bits.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use tensor_ops::{Backend, Result, Sequential, Softmax, Tensor, TopK};

/// Starts threads for each call. They take the next task until none is left.
struct Scoped(NonZeroUsize);

impl Backend for Scoped {
    fn threads(&self) -> NonZeroUsize {
        self.0
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        let (next, threads) = (AtomicUsize::new(0), self.0.get().min(tasks));
        let take = || Some(next.fetch_add(1, Relaxed)).filter(|&number| number < tasks);
        println!("{tasks} tasks on {threads} threads");
        thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| std::iter::from_fn(take).for_each(task));
            }
        });
    }
}

fn main() -> Result<()> {
    // A call must be large to reach the backend: a small one stays on the caller's thread.
    let scores = Tensor::from_fn([64, 20_000], |n| (n as f32).sin())?;
    let likeliest = |backend| TopK::new(3).run(backend, Softmax::along(-1).run(backend, &scores)?);

    let scoped = Scoped(NonZeroUsize::new(4).expect("4 is not 0"));
    let best = likeliest(&scoped)?;
    assert_eq!(best, likeliest(&Sequential)?);
    println!("the same as on Sequential; row 0 peaks at {:?}", best.indices.row(0)?);
    Ok(())
}
