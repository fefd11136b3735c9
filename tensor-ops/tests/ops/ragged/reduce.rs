use proptest::prelude::*;
use tensor_core::testing::{assert_same_bits, assert_uses_threads, most_tasks, on_every_backend};
use tensor_ops::*;

use super::{Tree, dense_rows, nested, skewed, with_lengths, without_first_row};
use crate::strategies::{Draw, draw, seeded};

/// Lays `trees` over each other. `sizes` has the size of each of their axes, 0 for a ragged one.
fn overlay(trees: &[&Tree<f64>], sizes: &[usize], reduce: fn(&[f64]) -> f64) -> Tree<f64> {
    let Some((&size, sizes)) = sizes.split_first() else {
        let value =
            |tree: &&Tree<f64>| if let Tree::Leaf(value) = tree { Some(*value) } else { None };
        return Tree::Leaf(reduce(&Vec::from_iter(trees.iter().filter_map(value))));
    };
    let len = trees.iter().map(|tree| tree.items().len()).max().unwrap_or(size);
    let at = |n| Vec::from_iter(trees.iter().filter_map(|tree| tree.items().get(n)));
    Tree::List((0..len).map(|n| overlay(&at(n), sizes, reduce)).collect())
}

fn at_depth(tree: &Tree<f64>, depth: usize, change: &dyn Fn(&Tree<f64>) -> Tree<f64>) -> Tree<f64> {
    match depth {
        0 => change(tree),
        _ => {
            Tree::List(tree.items().iter().map(|item| at_depth(item, depth - 1, change)).collect())
        }
    }
}

fn check_every_axis(draw: &mut Draw, rows: usize, depth: usize, inner: &[usize]) {
    // Sums and products of these are exact in any order.
    let x = nested(draw, rows + 1, depth, inner, |draw| draw.pick(&[0.5, 1.0, 2.0]));
    let (x, tree) = without_first_row(&x);
    let sizes = [&vec![0; depth + 1], inner].concat();
    for axis in 0..sizes.len() {
        let (keepdims, along) = (draw.below(2) == 0, axis as isize);
        let check = |reduce, run: &dyn Fn(&dyn Backend) -> Result<DenseOrRagged<f64>>| {
            let expected = at_depth(&tree, axis, &|list| {
                let reduced = overlay(&Vec::from_iter(list.items()), &sizes[axis + 1..], reduce);
                if keepdims { Tree::List(vec![reduced]) } else { reduced }
            });
            // As text, NaN equals itself.
            let expected = format!("{expected:?}");
            on_every_backend(|on| {
                assert_eq!(format!("{:?}", Tree::of(run(on).unwrap())), expected)
            });
        };
        match draw.below(5) {
            0 => check(|all| all.iter().fold(0.0, |a, b| a + b), &|on| {
                ReduceSum::along(along).keepdims(keepdims).run_ragged(on, &x)
            }),
            1 => check(|all| all.iter().product(), &|on| {
                ReduceProd::along(along).keepdims(keepdims).run_ragged(on, &x)
            }),
            2 => check(|all| all.iter().fold(f64::INFINITY, |a, &b| a.min(b)), &|on| {
                ReduceMin::along(along).keepdims(keepdims).run_ragged(on, &x)
            }),
            3 => check(|all| all.iter().fold(-f64::INFINITY, |a, &b| a.max(b)), &|on| {
                ReduceMax::along(along).keepdims(keepdims).run_ragged(on, &x)
            }),
            _ => check(|all| all.iter().sum::<f64>() / all.len() as f64, &|on| {
                ReduceMean::along(along).keepdims(keepdims).run_ragged(on, &x)
            }),
        }
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_axis_reduces_as_lists_do(mut draw in draw(), rows in 0..6usize, depth in 1..4usize) {
        let inner = draw.pick(&[&[][..], &[], &[3], &[2, 1], &[0]]);
        check_every_axis(&mut draw, rows, depth, inner);
    }
}

#[test]
fn hundreds_of_rows_reduce_as_nested_lists_do() {
    for seed in 0..4 {
        check_every_axis(&mut Draw::new(seed), 300, 1 + seed as usize % 2, &[]);
    }
}

#[test]
fn a_ragged_row_and_the_same_dense_row_give_the_same_bits() {
    let mut draw = Draw::new(7);
    let short = Vec::from_iter((0..70).map(|row| row % 11));
    for lengths in [&short[..], &[0, 31, 32, 33, 9000, 0, 64, 2048, 2049, 5, 0]] {
        for inner in [&[][..], &[3]] {
            let x = with_lengths(&mut draw, lengths, inner, Draw::float);
            let expected =
                Vec::from_iter(dense_rows(&x).flat_map(|row| sum(row, 0).unwrap().to_vec()));
            on_every_backend(|backend| {
                let sums = ReduceSum::along(1).run_ragged(backend, &x).unwrap();
                assert_same_bits(sums.flat_values().as_slice(), &expected);
            });
        }
    }
}

#[test]
fn a_neighbour_that_is_not_finite_stays_out_of_a_row() {
    let values = Vec::from_iter((0..80).map(|n| if n % 2 == 0 { 1.0 } else { f32::NAN }));
    let x = RaggedTensor::from_row_splits(values.clone(), Vec::from_iter(0..=80)).unwrap();
    for result in [ragged::sum(&x, 1), ragged::prod(&x, 1), ragged::max(&x, 1)] {
        assert_same_bits(result.unwrap().flat_values().as_slice(), &values);
    }
}

#[test]
fn sums_across_rows_are_accurate_and_the_same_on_every_backend() {
    let splits = Vec::from_iter(0..=300_000);
    let x = RaggedTensor::from_row_splits(vec![0.1f32; 300_000], splits).unwrap();
    let total = ragged::sum(&x, 0).unwrap().flat_values().as_slice()[0];
    assert!((total / 3e4 - 1.0).abs() < 1e-5, "{total}");

    let lengths = Vec::from_iter((0..400).map(|row| if row == 200 { 5000 } else { row % 7 }));
    let x = with_lengths(&mut Draw::new(8), &lengths, &[], Draw::float);
    let expected = ragged::sum(&x, 0).unwrap();
    assert_eq!(
        expected.flat_values().as_slice()[7..],
        dense_rows(&x).nth(200).unwrap().as_slice()[7..]
    );
    on_every_backend(|on| assert_eq!(ReduceSum::along(0).run_ragged(on, &x).unwrap(), expected));
}

#[test]
fn one_long_row_is_shared_between_threads() {
    let x = skewed();
    // Three tasks would be the rows before it, the row itself, and those after.
    assert!(most_tasks(|backend| drop(ReduceSum::along(1).run_ragged(backend, &x))) > 3);
    assert_uses_threads(|backend| drop(ReduceSum::along(0).run_ragged(backend, &x)));
}

#[test]
fn an_axis_that_does_not_exist_is_an_error() {
    let error = ragged::max(ragged![[1]], 2).unwrap_err();
    assert_eq!(error.to_string(), "max: axis 2 does not exist at rank 2");
}
