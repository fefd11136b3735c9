//! What calls allocate, seen through a counting allocator.

use tensor_core::testing::most_tasks;
use tensor_ops::*;

#[cfg(feature = "graph")]
use crate::allocator::HELD;
use crate::allocator::bytes_allocated_by;
use crate::strategies::Draw;

/// The first call, which also warms the thread up, shows that no task reaches the backend.
#[track_caller]
fn assert_local_and_free(mut call: impl FnMut(&dyn Backend) -> Result<()>) {
    assert_eq!(most_tasks(|backend| call(backend).unwrap()), 0, "the call left its thread");
    assert_eq!(bytes_allocated_by(|| call(&Parallel::new()).unwrap()), 0, "a warm call allocated");
}

#[test]
fn the_allocator_sees_an_allocating_call() {
    let x = [1.0f32; 1000];
    assert!(bytes_allocated_by(|| drop(sort(x, 0))) >= size_of_val(&x));
}

#[test]
fn a_small_bag_request_allocates_nothing() {
    let mut draw = Draw::new(5);
    let table = draw.tensor(&[100, 64], Draw::float);
    let (sharded, half) =
        (Sharded::split(&table, 40, Partition::Div).unwrap(), table.cast::<f16>().unwrap());
    let int8 = Int8Table::quantize(&table).unwrap();
    let ids = draw.ragged(26, 60, |draw| draw.below(100) as i32);
    let weights =
        ids.with_flat_values(draw.tensor(ids.flat_values().shape(), Draw::float)).unwrap();
    let mut features = Tensor::zeros([26, 100]).unwrap();
    assert_local_and_free(|backend| {
        let bag = EmbeddingBag::new(Combiner::Mean).skip_id(3);
        let mut out = features.slice_mut(s![.., 10..74])?;
        bag.run_into(backend, &table, &ids, &mut out)?;
        bag.run_into(backend, &int8, &ids, &mut out)?;
        bag.run_into_as(backend, &half, &ids, &mut out)?;
        bag.weights(&weights).max_norm(1.0).run_into(backend, &sharded, &ids, &mut out)
    });
}

#[test]
fn a_small_top_k_allocates_nothing() {
    for (rows, len, k) in [(26, 64, 8), (1, 1000, 100), (1, 50_257, 50)] {
        let x = Draw::new(6).tensor(&[rows, len], Draw::float);
        let (mut values, mut indices) = (vec![0.0; rows * k], vec![0; rows * k]);
        assert_local_and_free(|backend| {
            TopK::new(k).run_into(backend, &x, &mut values, &mut indices)
        });
    }
}

#[test]
fn a_small_scatter_allocates_nothing() {
    let mut draw = Draw::new(7);
    let (mut dest, source) =
        (Tensor::zeros([500, 16]).unwrap(), draw.tensor(&[40, 16], Draw::float));
    let (cells, rows) = (draw.indices(&[40, 16], 16), draw.indices(&[40], 500));
    for reduce in
        [Reduce::Replace, Reduce::Add, Reduce::Multiply, Reduce::Mean, Reduce::Min, Reduce::Max]
    {
        for include_self in [true, false] {
            assert_local_and_free(|backend| {
                for axis in [0, 1] {
                    let scatter = Scatter::along(axis).reduce(reduce).include_self(include_self);
                    scatter.run(backend, &mut dest, &cells, &source)?;
                    scatter.run(backend, &mut dest, &cells, 1.0)?;
                }
                let scatter = ScatterRows::new().reduce(reduce).include_self(include_self);
                scatter.run(backend, &mut dest, &rows, &source)
            });
        }
    }
}

#[cfg(feature = "search")]
#[test]
fn a_search_allocates_no_more_for_more_items() {
    let mut draw = Draw::new(8);
    let (items, queries) =
        (draw.tensor(&[8000, 4], Draw::float), draw.tensor(&[8, 4], Draw::float));
    let [_warm_up, few, many] = [1000, 1000, 8000].map(|count| {
        let items = items.slice_rows(..count).unwrap();
        bytes_allocated_by(|| drop(Search::new(5).run(&Sequential, &items, &queries).unwrap()))
    });
    assert_eq!(few, many);
}

#[cfg(feature = "graph")]
#[test]
fn a_graph_frees_each_intermediate_after_its_last_use() {
    use tensor_ops::graph::{Feed, Graph, Session};

    let (input, graph) = ([0i32; 4000], Graph::new());
    let x = graph.placeholder::<i32>("x", [Some(input.len())]);
    let mut chain = vec![&x + 1];
    for step in 1..64 {
        chain.push(&chain[step - 1] + 1);
    }
    let session = Session::new(graph, Sequential).unwrap();
    let tensors_held_for = |fetches: &[_]| {
        let run = || {
            let results = session.run(fetches, Feed::new().with(&x, &input[..])).unwrap();
            assert_eq!(results.last().unwrap(), &[64; 4000]);
        };
        // The first run also makes the plan.
        run();
        HELD.set((0, 0));
        run();
        HELD.get().1 as usize / size_of_val(&input)
    };
    assert!(tensors_held_for(&chain[63..]) <= 4);
    assert!(tensors_held_for(&chain) >= 56, "fetched nodes are kept");
}
