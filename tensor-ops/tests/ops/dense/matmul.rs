use proptest::prelude::*;
use tensor_core::kernel::broadcast_shapes;
use tensor_core::testing::{assert_same_bits, assert_uses_threads, on_every_backend};
use tensor_ops::*;

use super::{by_coordinates, message, narrowed, shape};
use crate::strategies::{Draw, Strided, draw, seeded};

/// Small whole numbers, whose products add up exactly in any order.
fn whole(draw: &mut Draw) -> f32 {
    draw.float().round()
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn batches_broadcast_in_any_layout(mut draw in draw(), rank in 0..3usize) {
        let (batch, sides) = (shape(&mut draw, rank), shape(&mut draw, 3));
        let batches = [narrowed(&mut draw, &batch), narrowed(&mut draw, &batch)];
        let batch = broadcast_shapes(&batches[0], &batches[1]).unwrap();
        let a = draw.tensor(&[&batches[0], &sides[..2]].concat(), whole);
        let b = draw.tensor(&[&batches[1], &sides[1..]].concat(), whole);
        let left = a.broadcast_to([&batch, &sides[..2]].concat()).unwrap();
        let right = b.broadcast_to([&batch, &sides[1..]].concat()).unwrap();
        let expected = by_coordinates(&[&batch[..], &[sides[0], sides[2]]].concat(), |at| {
            let (outer, &[row, column]) = at.split_last_chunk().unwrap();
            let get =
                |x: &TensorView<'_, f32>, at: [usize; 2]| *x.get([outer, &at].concat()).unwrap();
            (0..sides[1]).map(|k| get(&left, [row, k]) * get(&right, [k, column])).sum::<f32>()
        });
        let (a, b) = (Strided::new(&mut draw, &a), Strided::new(&mut draw, &b));
        on_every_backend(|backend| {
            let stale = Tensor::full(expected.shape(), f32::NAN).unwrap();
            let mut out = Strided::new(&mut draw, &stale);
            Matmul::new().run_into(backend, a.view(), b.view(), out.view_mut()).unwrap();
            assert_eq!(out.view(), expected);
        });
    }
}

#[test]
fn tiles_give_the_same_bits_on_every_backend_and_at_any_alignment() {
    let mut draw = Draw::new(6);
    for [rows, depth, columns] in [[300, 260, 250], [1, 90, 1700], [1100, 70, 1], [9, 40_000, 7]] {
        let a = draw.tensor(&[rows, depth], Draw::float);
        let b = draw.tensor(&[depth, columns], Draw::float);
        let product = Matmul::new().run(&Sequential, &a, &b).unwrap();
        for sample in 0..20 {
            let (row, column) = ((rows - 1) * sample / 19, (columns - 1) * (sample * 7 % 20) / 19);
            let terms = (0..depth)
                .map(|k| a.as_slice()[row * depth + k] * b.as_slice()[k * columns + column]);
            let exact: f64 = terms.map(f64::from).sum();
            assert!((f64::from(product[[row, column]]) - exact).abs() < 1e-2);
        }
        let shifted = [&[0.0], a.as_slice()].concat();
        let a = TensorView::from_slice(&shifted[1..], a.shape()).unwrap();
        on_every_backend(|backend| {
            let again = Matmul::new().run(backend, &a, &b).unwrap();
            assert_same_bits(again.as_slice(), product.as_slice());
        });
    }
}

#[test]
fn an_operand_of_rank_1_loses_its_axis() {
    let (matrix, vector) = ([[1.0, 2.0], [3.0, 4.0]], [1.0, 10.0]);
    assert_eq!(matmul(matrix, vector).unwrap(), [21.0, 43.0]);
    assert_eq!(matmul(vector, matrix).unwrap(), [31.0, 42.0]);
    assert_eq!(matmul(vector, [matrix; 3]).unwrap(), [[31.0, 42.0]; 3]);
    assert_eq!(matmul([matrix; 3], vector).unwrap(), [[21.0, 43.0]; 3]);
    assert_eq!(matmul(vector, vector).unwrap(), 101.0);
}

#[test]
fn halves_accumulate_in_f32() {
    let ones = Tensor::full([3000], f16::ONE).unwrap();
    assert_eq!(matmul(&ones, &ones).unwrap(), f16::from_f32(3000.0));
}

#[test]
fn shapes_that_do_not_fit_are_errors() {
    assert_eq!(
        message(matmul([[1.0, 2.0]], [[1.0, 2.0]])),
        "matmul: shapes [1, 2] and [1, 2] cannot be multiplied: the inner dimensions are 2 and 1"
    );
    assert!(message(matmul(1.0, [1.0])).ends_with("one is a scalar"));
    assert!(message(matmul([[[1.0]]; 2], [[[1.0]]; 3])).ends_with("the batches do not broadcast"));
}

#[test]
fn square_flat_and_deep_products_use_threads() {
    for [rows, depth, columns] in [[256, 256, 256], [1, 512, 2048], [1, 1_000_000, 1]] {
        let zeros = |shape: [usize; 2]| Tensor::<f32>::zeros(shape).unwrap();
        let (a, b) = (zeros([rows, depth]), zeros([depth, columns]));
        assert_uses_threads(|backend| drop(Matmul::new().run(backend, &a, &b)));
    }
}
