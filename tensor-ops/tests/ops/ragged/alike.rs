//! Operations that take dense and ragged tensors alike.

use proptest::prelude::*;
use tensor_core::testing::{assert_same_bits, on_every_backend};
use tensor_ops::{
    Activation, Cumsum, Gather, RaggedTensor, ReduceAll, ReduceAny, ReduceLogSumExp, Select,
    Tensor, f16, gather_nd_ragged, gather_ragged, logsumexp, nonzero_ragged, ragged, relu, select,
    sum, tensor,
};

use super::{dense_rows, with_lengths};
use crate::dense::message;
use crate::strategies::{Draw, Strided, draw, seeded};

fn lengths(draw: &mut Draw) -> Vec<usize> {
    (0..draw.below(8)).map(|_| draw.pick(&[0, 1, 2, 5, 16, 17, 40])).collect()
}

/// Each column of each row.
fn lines<T: tensor_ops::Element>(x: &RaggedTensor<T>, width: usize) -> Vec<Vec<T>> {
    let columns = |row: Tensor<T>| {
        (0..width).map(move |n| row.iter().skip(n).step_by(width).copied().collect())
    };
    dense_rows(x).flat_map(columns).collect()
}

fn plain_logsumexp(line: &[f32]) -> f64 {
    let most = f64::from(line.iter().fold(f32::NEG_INFINITY, |most, &x| most.max(x)));
    match most.is_finite() {
        _ if line.iter().any(|x| x.is_nan()) => f64::NAN,
        true => most + line.iter().map(|&x| (f64::from(x) - most).exp()).sum::<f64>().ln(),
        false => most,
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn any_and_all_follow_a_loop(mut draw in draw()) {
        let (lengths, width, usual) = (lengths(&mut draw), draw.pick(&[1, 1, 3]), draw.below(2) == 0);
        let x = with_lengths(&mut draw, &lengths, &[width], |draw| (draw.below(12) > 0) == usual);
        let any = Vec::from_iter(lines(&x, width).iter().map(|line| line.contains(&true)));
        let all = Vec::from_iter(lines(&x, width).iter().map(|line| !line.contains(&false)));
        on_every_backend(|on| {
            assert_eq!(ReduceAny::along(1).run_ragged(on, &x).unwrap().flat_values().as_slice(), any);
            assert_eq!(ReduceAll::along(1).run_ragged(on, &x).unwrap().flat_values().as_slice(), all);
        });
    }

    #[test]
    fn logsumexp_follows_its_definition(mut draw in draw()) {
        let (mut lengths, width) = (lengths(&mut draw), draw.pick(&[1, 1, 3]));
        lengths.extend((draw.below(8) == 0).then_some(9000));
        let value: fn(&mut Draw) -> f32 = draw.pick(&[Draw::awkward_float, Draw::float, |draw: &mut Draw| draw.float() * 99.0]);
        let x = with_lengths(&mut draw, &lengths, &[width], value);
        let got = ragged::logsumexp(&x, 1).unwrap().into_dense().unwrap();
        for (&got, line) in got.iter().zip(lines(&x, width)) {
            let (got, expected) = (f64::from(got), plain_logsumexp(&line));
            let is_close = (got - expected).abs() < 1e-6 * (1.0 + expected.abs());
            prop_assert!(is_close || got == expected || got.is_nan() && expected.is_nan(), "{got} is not {expected}");
        }
        on_every_backend(|on| {
            let again = ReduceLogSumExp::along(1).run_ragged(on, &x).unwrap();
            assert_same_bits(again.flat_values().as_slice(), got.as_slice());
        });
    }

    #[test]
    fn dense_running_sums_are_the_ragged_ones(mut draw in draw()) {
        let shape = [1 + draw.below(4), draw.pick(&[0, 3, 70, 2500]), draw.pick(&[1, 1, 5])];
        let x = draw.tensor(&shape, Draw::float);
        let cumsum = Cumsum::along(1).exclusive(draw.below(2) == 0).reverse(draw.below(2) == 0);
        let (expected, strided) = (cumsum.run_ragged(&tensor_ops::Sequential, &x).unwrap(), Strided::new(&mut draw, &x));
        on_every_backend(|on| assert_same_bits(cumsum.run(on, strided.view()).unwrap().as_slice(), expected.as_slice()));
    }

    #[test]
    fn select_takes_rows_columns_and_scalars(mut draw in draw()) {
        let lengths = lengths(&mut draw);
        let flags = with_lengths(&mut draw, &lengths, &[], |draw| draw.below(2) == 0);
        let (a, column) = (with_lengths(&mut draw, &lengths, &[], Draw::awkward_float), draw.tensor(&[lengths.len(), 1], Draw::float));
        let rows = flags.value_rowids().unwrap();
        let pick = |n: usize| if flags.as_slice()[n] { a.as_slice()[n] } else { column[[rows[[n]] as usize, 0]] };
        let expected = Vec::from_iter((0..rows.len()).map(pick));
        let spread = tensor_ops::gather(column.squeeze(1).unwrap(), &rows, 0).unwrap();
        on_every_backend(|on| {
            assert_same_bits(Select::new().run_ragged(on, &flags, &a, &column).unwrap().as_slice(), &expected);
            let dense = Select::new().run(on, flags.flat_values(), a.flat_values(), &spread).unwrap();
            assert_same_bits(dense.as_slice(), &expected);
        });
    }
}

#[test]
fn activations_are_accurate_in_both_tails() {
    let x = Tensor::from_fn([601], |n| (n as f32 - 300.0) / 3.5).unwrap();
    on_every_backend(|on| {
        for (&got, &x) in Activation::Sigmoid.run(on, &x).unwrap().iter().zip(&x) {
            assert!(
                (f64::from(got) * (1.0 + f64::from(-x).exp()) - 1.0).abs() < 4e-7,
                "{x} gives {got}"
            );
        }
    });
    assert_same_bits(relu([f32::NAN, -0.0, -1.0]).unwrap().as_slice(), &[f32::NAN, 0.0, 0.0]);
    assert_eq!(tensor_ops::sigmoid([f16::ZERO]).unwrap(), [f16::from_f32(0.5)]);
}

#[test]
fn reductions_also_run_across_rows() {
    assert_eq!(
        ragged::reduce_any(ragged![[false, true], [false]], 0).unwrap(),
        tensor![false, true]
    );
    assert_eq!(
        ragged::reduce_all(ragged![[true, true], [false]], 0).unwrap(),
        tensor![false, true]
    );
    let across = ragged::logsumexp(ragged![[1.0, 5.0], [2.0]], 0).unwrap().into_dense().unwrap();
    assert!(
        (across[[0]] - logsumexp([1.0f64, 2.0], 0).unwrap()[[]]).abs() < 1e-14
            && across[[1]] == 5.0
    );
}

#[test]
fn a_result_goes_straight_into_the_next_call() {
    let totals = ragged::sum(ragged![[1, 2], [3]], 1).unwrap();
    assert_eq!(sum(&totals, 0).unwrap(), 6);
    assert_eq!(select([true, false], &totals, 0).unwrap(), [3, 0]);
    let still_ragged = ragged::sum(ragged![[[1], [2, 3]], []], 2).unwrap();
    assert_eq!(ragged::sum(&still_ragged, 1).unwrap(), tensor![6, 0]);
    assert!(message(sum(&still_ragged, 0)).starts_with("sum: "));
}

#[test]
fn gathers_take_ragged_arguments() {
    let (x, on) = (ragged![[1, 2], [3, 4, 5]], &tensor_ops::Sequential);
    assert_eq!(
        gather_ragged(&x, ragged![[1], [0, 0]], 0).unwrap(),
        ragged![[[3, 4, 5]], [[1, 2], [1, 2]]]
    );
    assert_eq!(gather_ragged(&x, [1, 0], 1).unwrap(), ragged![[2, 1], [4, 3]]);
    let within = Gather::along(1).batch_dims(1);
    assert_eq!(
        within.run_ragged(on, [[7, 8], [9, 6]], ragged![[1, 1], [0]]).unwrap(),
        ragged![[8, 8], [9]]
    );
    assert_eq!(gather_nd_ragged(&x, [[1]]).unwrap(), ragged![[3, 4, 5]]);
    assert_eq!(gather_nd_ragged(&x, [1]).unwrap(), tensor![3, 4, 5]);
    assert_eq!(
        nonzero_ragged(ragged![[[0], [0, 1]], [], [[], [2]]]).unwrap(),
        [[0, 1, 1], [2, 1, 0]]
    );
    assert_eq!(
        message(gather_ragged([7, 8], ragged![[0], [1, 2]], 0)),
        "gather: index 2 (at [1, 1]) is outside the tensor's 2 rows"
    );
    assert_eq!(
        message(gather_nd_ragged(&x, [[0, 2]])),
        "gather_nd: index 2 (at [0, 1]) is outside axis 1, of size 2 there"
    );
    assert!(gather_ragged(7, ragged![[0]], 0).is_err());
}
