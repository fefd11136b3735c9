//! A product for each group of rows.

use proptest::prelude::*;
use tensor_core::testing::{assert_same_bits, assert_uses_threads, on_every_backend};
use tensor_ops::{GroupedMatmul, Tensor, bf16, grouped_matmul, matmul, s};

use super::message;
use crate::ragged::{dense_rows, with_lengths};
use crate::strategies::{Draw, Strided, draw, seeded};

proptest! {
    #![proptest_config(seeded(24))]

    /// Small integers add up exactly in any order.
    #[test]
    fn each_group_is_multiplied_by_its_own_matrix(mut draw in draw()) {
        let lengths = Vec::from_iter((0..draw.below(5)).map(|_| draw.pick(&[0, 1, 2, 3, 5, 8, 13, 66])));
        let (depth, width) = (draw.pick(&[0, 1, 5, 37]), draw.pick(&[0, 1, 7, 16, 41, 270]));
        let integer = |draw: &mut Draw| draw.float().round();
        let x = with_lengths(&mut draw, &lengths, &[depth], integer);
        let weights = draw.tensor(&[lengths.len(), depth, width], integer);
        let product = |(group, rows)| matmul(rows, weights.slice(s![group]).unwrap()).unwrap().into_vec();
        let expected = Vec::from_iter(dense_rows(&x).enumerate().flat_map(product));
        let strided = Strided::new(&mut draw, &weights);
        on_every_backend(|on| {
            let got = GroupedMatmul::new().run(on, &x, strided.view()).unwrap();
            assert_eq!((got.as_slice(), got.row_splits(), got.inner_shape()), (&expected[..], x.row_splits(), &[width][..]));
        });
        let halves = grouped_matmul(x.cast::<bf16>().unwrap(), weights.cast::<bf16>().unwrap()).unwrap();
        prop_assert_eq!(halves.as_slice(), Vec::from_iter(expected.iter().map(|&x| bf16::from_f32(x))));
    }
}

#[test]
fn rounding_does_not_depend_on_the_backend() {
    let mut draw = Draw::new(3);
    let x = with_lengths(&mut draw, &[3, 150, 0, 20], &[48], Draw::float);
    let weights = draw.tensor(&[4, 48, 110], Draw::float);
    let expected = grouped_matmul(&x, &weights).unwrap();
    for threads in [1, 3, 16] {
        let got = GroupedMatmul::new()
            .run(&tensor_core::testing::pretending(threads), &x, &weights)
            .unwrap();
        assert_same_bits(got.as_slice(), expected.as_slice());
    }
}

#[test]
fn one_large_group_uses_threads() {
    let (x, weights) =
        (Tensor::<f32>::zeros([1, 400, 128]).unwrap(), Tensor::zeros([1, 128, 400]).unwrap());
    assert_uses_threads(|on| drop(GroupedMatmul::new().run(on, &x, &weights).unwrap()));
}

#[test]
fn weights_must_fit_the_groups() {
    assert_eq!(
        message(grouped_matmul([[[1.0, 2.0]]], [[[1.0]], [[2.0]]])),
        "grouped_matmul: the weights have shape [2, 1, 1], but 1 groups of width 2 need [1, 2, _]"
    );
}
