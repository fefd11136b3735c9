//! Backends that panic, sizes beyond 32 bits, and types that cross threads.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tensor_ops::*;

/// Panics on one of its threads in place of the second task, while the others are under way.
struct Panicking;

impl Backend for Panicking {
    fn threads(&self) -> NonZeroUsize {
        NonZeroUsize::new(3).unwrap()
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        Parallel::new().run(tasks, &|number| {
            assert_ne!(number, 1, "the backend gave up");
            task(number);
        });
    }
}

#[test]
fn a_panic_in_a_task_reaches_the_caller_and_harms_no_later_call() {
    let x = Tensor::from_fn([4096, 160], |at| (at % 1009) as f32).unwrap();
    let ids = Tensor::from_fn([4096], |at| at * 7 % 4096).unwrap();
    type Call<'a> = &'a dyn Fn(&dyn Backend) -> Result<Tensor<f32>>;
    let calls: [Call<'_>; 5] = [
        &|backend| EmbeddingLookup::new().run(backend, &x, &ids),
        &|backend| EmbeddingBag::new(Combiner::Sum).run(backend, &x, ids.reshape([-1, 8])?),
        &|backend| Ok(TopK::new(1).run(backend, x.as_slice())?.values),
        &|backend| Gather::along(0).run(backend, &x, &ids),
        &|backend| ScatterRows::new().run_copy(backend, &x, &ids, &x),
    ];
    for call in calls {
        let before = call(&Sequential).unwrap();
        assert!(catch_unwind(AssertUnwindSafe(|| call(&Panicking))).is_err());
        assert_eq!(call(&Parallel::new()).unwrap().as_slice(), before.as_slice());
    }
}

/// The table is 2.2 GB of address space, of which only the pages that are used get memory.
#[test]
#[cfg(target_pointer_width = "64")]
fn i32_ids_reach_past_the_first_two_billion_elements() {
    const WIDTH: usize = 64;
    let rows = (1 << 31) / WIDTH + 1_000_000;
    let (mut table, last) = (Tensor::<u8>::zeros([rows, WIDTH]).unwrap(), rows as i32 - 1);
    ScatterRows::new().run(&Sequential, &mut table, [last, 1], [[7; WIDTH], [2; WIDTH]]).unwrap();
    ScatterNd::new().reduce(Reduce::Add).run(&Sequential, &mut table, [[last, 63]], [1]).unwrap();
    assert_eq!(table.as_slice()[table.len() - 2..], [7, 8]);

    let last_row = table.slice_rows(rows - 1..).unwrap();
    assert_eq!(embedding_lookup(&table, [last]).unwrap(), last_row);
    assert_eq!(gather(&table, [last], 0).unwrap(), last_row);
    assert_eq!(gather_nd(&table, [[last, 63], [1, 0]]).unwrap(), [8, 2]);
    assert_eq!(embedding_bag(&table, [[last, 1, 0]], Combiner::Sum).unwrap()[[0, 63]], 10);
    let sharded = Sharded::from_shards([table.clone(), table], Partition::Mod).unwrap();
    assert_eq!(embedding_lookup(&sharded, [2 * last + 1]).unwrap(), last_row);
}

#[test]
fn public_types_cross_threads() {
    fn crosses<T: Send + Sync>() {}
    crosses::<(EmbeddingLookup, EmbeddingBag<'_>, Combiner, OutOfRange)>();
    crosses::<(TopK, ArgBest, Sort, ArgSort, Order, Filter<'_>, TopKMerge<'_, f32>)>();
    crosses::<(Selection<f32>, RaggedSelection<f32>)>();
    crosses::<(Gather, GatherNd, GatherElements, BooleanMask, Nonzero)>();
    crosses::<(Scatter, ScatterRows, ScatterNd, ScatterPlan, Reduce)>();
    crosses::<(Binary, Comparison, Cast<u8>, Map<fn(u8) -> u8>, Concat, Stack, Tile, Cumsum)>();
    crosses::<(ReduceSum, ReduceProd, ReduceMean, ReduceMin, ReduceMax)>();
    crosses::<(Softmax, LogSoftmax, L2Normalize)>();
    #[cfg(feature = "matmul")]
    crosses::<(Matmul, Search, Score, Metric, Hits)>();
}
