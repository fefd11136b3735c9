//! Arguments with more axes than a tensor can have, which ndarray allows.

use std::fmt::Debug;

use ndarray::{ArrayD, Axis};
use tensor_ops::{self as ops, *};

/// Above the limit by one, above the bits of a word, and above a block of indices.
const RANKS: [usize; 3] = [MAX_RANK + 1, 65, 600];

/// `values` on the last of `rank` axes, once adjacent and once with a negative stride.
fn deep<T: Clone>(rank: usize, values: &[T]) -> [ArrayD<T>; 2] {
    let shape = [vec![1; rank - 1], vec![values.len()]].concat();
    let backwards = values.iter().rev().cloned().collect();
    let mut strided = ArrayD::from_shape_vec(shape.clone(), backwards).unwrap();
    strided.invert_axis(Axis(rank - 1));
    [ArrayD::from_shape_vec(shape, values.to_vec()).unwrap(), strided]
}

fn each_case(check: impl Fn(usize, &ArrayD<f32>, &ArrayD<i64>)) {
    for rank in RANKS {
        for (x, ids) in deep(rank, &[3.0, 0.0, 5.0]).iter().zip(&deep(rank, &[2, 0, 1])) {
            check(rank, x, ids);
        }
    }
}

#[track_caller]
fn refused(result: Result<impl Debug>) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Shape, "{error}");
}

#[test]
fn the_error_names_the_operation_the_rank_and_the_limit() {
    let [x, _] = deep(33, &[1, 2]);
    assert_eq!(add(&x, 1).unwrap_err().to_string(), "add: rank 33 is above the limit of 32");
}

#[test]
fn a_result_above_the_rank_limit_is_an_error() {
    each_case(|rank, x, ids| {
        let (table, keep) = (tensor![[1.0f32], [2.0], [3.0]], ReduceSum::along(-1).keepdims(true));
        refused(less(1.0, x));
        refused(map(x, |x: f32| -x));
        refused(softmax(x, -1));
        refused(keep.run(&Sequential, x));
        refused(keep.run_into(&Sequential, x, &mut [0.0]));
        refused(concat(&[x, x], 0));
        refused(stack(&[x, x], 0));
        refused(tile(x, vec![1; rank]));
        refused(top_k(x, 1));
        refused(sort(x, -1));
        refused(argsort(x, -1));
        refused(gather(x, [0], 0));
        refused(gather(&table, ids, 0));
        refused(gather_elements(x, ids, -1));
        refused(boolean_mask(x, [true]));
        refused(embedding_lookup(&table, ids.as_view()));
        refused(embedding_lookup(x.as_view(), [0]));
        refused(embedding_bag(&table, ids.as_view(), Combiner::Sum));
        refused(embedding_bag(x.as_view(), [[0]], Combiner::Sum));
        refused(Scatter::along(-1).run_copy(&Sequential, x, ids, x));
        refused(RaggedTensor::from_rows([x]));
        refused(RaggedTensor::from_padded(x, [1]));
        refused(RaggedTensor::from_padded_by_value(x, 0.0));
        refused(RaggedTensor::group_by_rowids(x, [0], 1));
        refused(RaggedView::from_nested_row_splits(x.as_view(), &[&[0, 1]]));
        refused(ragged![[1], [2], [3]].gather_rows(ids));
        #[cfg(feature = "matmul")]
        refused(matmul(x, &table));
    });
}

#[test]
fn an_argument_that_needs_a_lower_rank_is_an_error_and_changes_nothing() {
    each_case(|rank, x, ids| {
        let (mut dest, mut deep_dest) = (tensor![1.0f32, 2.0, 3.0], x.clone());
        refused(scatter(&mut dest, ids, x, 0));
        refused(scatter_rows(&mut dest, ids, x));
        refused(scatter_rows(&mut dest, [0], x));
        refused(scatter(&mut deep_dest, ids, 9.0, -1));
        assert_eq!((dest, &deep_dest), (tensor![1.0, 2.0, 3.0], x));
        refused(argmax(x, -1));
        refused(gather_nd(x, vec![0; rank]));
        refused(ScatterPlan::elements(&Sequential, ids, x.shape(), -1));
        refused(ops::ragged::add(ragged![[1.0f32]], x.as_view()));
        refused(RaggedTensor::range(0, ids, 1));
        refused(RaggedTensor::from_row_lengths(vec![1, 2, 3], ids));
        #[cfg(feature = "matmul")]
        refused(search(tensor![[1.0f32, 2.0, 3.0]], x, 1));
    });
}

#[test]
fn a_result_within_the_rank_limit_is_right() {
    each_case(|rank, x, ids| {
        let masks = deep(rank, &[true, false, true]);
        assert!(masks.iter().all(|mask| boolean_mask(x, mask).unwrap() == [3.0, 5.0]));
        let found = nonzero(x).unwrap();
        assert_eq!(found.shape(), [2, rank]);
        assert_eq!(found.as_slice(), [vec![0; 2 * rank - 1], vec![2]].concat());
        let columns = ids.view().insert_axis(Axis(rank));
        assert_eq!(scatter_nd(columns, x, [3]).unwrap(), [0.0, 5.0, 3.0]);
        if rank == MAX_RANK + 1 {
            assert_eq!(sum(x, -1).unwrap().as_slice(), [8.0]);
            assert_eq!(gather(x, 2, -1).unwrap().as_slice(), [5.0]);
            assert_eq!(gather_nd(x, [0; MAX_RANK]).unwrap(), [3.0, 0.0, 5.0]);
            #[cfg(feature = "matmul")]
            assert_eq!(matmul(x, [1.0, 1.0, 2.0]).unwrap().as_slice(), [13.0]);
        } else {
            refused(sum(x, -1));
        }
    });
}

#[cfg(feature = "graph")]
#[test]
fn a_feed_above_the_rank_limit_follows_the_same_rules() {
    use tensor_ops::graph::{Dims, Feed, Graph, Session};

    let graph = Graph::new();
    let fed = graph.placeholder::<f32>("x", Dims::unknown());
    let (next, flat) = (&fed + 1.0, fed.boolean_mask(graph.placeholder("mask", Dims::unknown())));
    let session = Session::new(graph, Sequential).unwrap();
    each_case(|rank, x, _| {
        let [mask, _] = deep(rank, &[true, false, true]);
        let feed = Feed::new().with(&fed, x).with("mask", mask);
        refused(session.run(&fed, &feed));
        refused(session.run(&next, &feed));
        assert_eq!(session.run(&flat, &feed).unwrap(), [3.0, 5.0]);
    });
}
