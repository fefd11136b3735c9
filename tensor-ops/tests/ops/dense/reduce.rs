use proptest::prelude::*;
use tensor_core::testing::{assert_same_bits, assert_uses_threads, on_every_backend};
use tensor_ops::*;

use super::{by_coordinates, line, message, shape};
use crate::strategies::{Draw, Strided, draw, seeded};

/// The order that sums are fixed to: 32 lanes folded in halves, in blocks of 2048.
pub fn ordered_sum(values: &[f32]) -> f32 {
    if values.len() > 2048 {
        return ordered_sum(&Vec::from_iter(values.chunks(2048).map(ordered_sum)));
    }
    let mut lanes = [0.0; 32];
    values.iter().enumerate().for_each(|(position, value)| lanes[position % 32] += value);
    for half in [16, 8, 4, 2, 1] {
        (0..half).for_each(|lane| lanes[lane] += lanes[lane + half]);
    }
    lanes[0]
}

pub fn along<T: Element>(x: &Tensor<T>, axis: usize, reduce: impl Fn(&[T]) -> T) -> Tensor<T> {
    let mut shape = x.shape().to_vec();
    shape[axis] = 1;
    by_coordinates(&shape, |at| reduce(&line(x, axis, at))).squeeze(axis as isize).unwrap()
}

fn check_sum(draw: &mut Draw, shape: &[usize], axis: usize) {
    let x = draw.tensor(shape, Draw::float);
    let expected = along(&x, axis, ordered_sum);
    let x = Strided::new(draw, &x);
    on_every_backend(|backend| {
        let mut out = Strided::new(draw, &Tensor::zeros(expected.shape()).unwrap());
        ReduceSum::along(axis as isize).run_into(backend, x.view(), out.view_mut()).unwrap();
        assert_same_bits(&out.view().to_vec().unwrap(), expected.as_slice());
    });
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn sums_have_one_order_on_every_axis(mut draw in draw(), rank in 1..4usize, len in 0..80usize) {
        let (mut shape, axis) = (shape(&mut draw, rank), draw.below(rank));
        shape[axis] = len;
        check_sum(&mut draw, &shape, axis);
    }

    #[test]
    fn the_other_reductions_match_a_loop(mut draw in draw(), rank in 1..4usize, len in 0..40usize) {
        let (mut shape, axis) = (shape(&mut draw, rank), draw.below(rank));
        shape[axis] = len;
        let x = draw.tensor(&shape, |draw| draw.bits() as i64 | 1);
        let floats = draw.tensor(&shape, Draw::float);
        let products = along(&x, axis, |line| line.iter().fold(1, |a, &b| a.wrapping_mul(b)));
        let minima = along(&x, axis, |line| line.iter().copied().min().unwrap_or(i64::MAX));
        let maxima = along(&x, axis, |line| line.iter().copied().max().unwrap_or(i64::MIN));
        let means = along(&floats, axis, |line| ordered_sum(line) / line.len() as f32);
        let axis = axis as isize - rank as isize;
        on_every_backend(|backend| {
            assert_eq!(ReduceProd::along(axis).run(backend, &x).unwrap(), products);
            assert_eq!(ReduceMin::along(axis).run(backend, &x).unwrap(), minima);
            let kept = ReduceMax::along(axis).keepdims(true).run(backend, &x).unwrap();
            assert_eq!(kept.squeeze(axis).unwrap(), maxima);
            let result = ReduceMean::along(axis).run(backend, &floats).unwrap();
            assert_same_bits(result.as_slice(), means.as_slice());
        });
    }
}

#[test]
fn long_and_wide_sums_keep_the_order() {
    let mut draw = Draw::new(3);
    for shape in [[3, 2048, 1], [2, 2049, 1], [1, 9000, 1], [2, 4100, 3], [1, 40, 1100], [70, 8, 1]]
    {
        check_sum(&mut draw, &shape, 1);
    }
    check_sum(&mut draw, &[2050, 65], 0);
    for len in [17 * 2048 + 5, 32 * 2048, 32 * 2048 + 1] {
        check_sum(&mut draw, &[2, len], 1);
    }
}

#[test]
fn columns_of_any_length_and_width_keep_the_order() {
    let mut draw = Draw::new(16);
    for len in [1, 2, 4, 5, 8, 9, 13, 16, 17, 25, 31, 32, 33, 64, 165] {
        let width = draw.pick(&[8, 13, 32, 75, 130]);
        check_sum(&mut draw, &[2, len, width], 1);
        let x = draw.tensor(&[2, len, width], Draw::float);
        let maxima = along(&x, 1, |line| line.iter().copied().fold(f32::MIN, f32::max));
        on_every_backend(|backend| {
            assert_eq!(ReduceMax::along(1).run(backend, &x).unwrap(), maxima)
        });
    }
    assert_same_bits(sum([[-0.0f32; 9]; 8], 0).unwrap().as_slice(), &[0.0; 9]);
}

#[test]
fn ragged_rows_of_vectors_keep_the_order_at_every_width() {
    let mut draw = Draw::new(19);
    for width in [2, 5, 8, 19] {
        let lengths = [3, 0, 8, 9, 1, 70, 6, 33, 0, 2, 40, 1];
        let x = crate::ragged::with_lengths(&mut draw, &lengths, &[width], Draw::float);
        let by_row = |reduce: fn(&[f32]) -> f32| {
            Vec::from_iter(
                crate::ragged::dense_rows(&x).flat_map(|row| along(&row, 0, reduce).to_vec()),
            )
        };
        let means = by_row(|line| ordered_sum(line) / line.len() as f32);
        let maxima = by_row(|line| line.iter().copied().fold(f32::NEG_INFINITY, f32::max));
        on_every_backend(|backend| {
            let result = ReduceMean::along(1).run_ragged(backend, &x).unwrap();
            assert_same_bits(result.flat_values().as_slice(), &means);
            let result = ReduceMax::along(1).run_ragged(backend, &x).unwrap();
            assert_same_bits(result.flat_values().as_slice(), &maxima);
        });
    }
}

#[test]
fn small_integers_wrap_in_rows_of_any_length() {
    for shape in [[40, 0], [40, 5], [3, 70], [2, 5000]] {
        let x = Draw::new(14).tensor(&shape, |draw| draw.bits() as i8);
        let sums = along(&x, 1, |line| line.iter().fold(0, |a, &b| a.wrapping_add(b)));
        let maxima = along(&x, 1, |line| line.iter().copied().max().unwrap_or(i8::MIN));
        on_every_backend(|backend| {
            assert_eq!(ReduceSum::along(1).run(backend, &x).unwrap(), sums);
            assert_eq!(ReduceMax::along(1).run(backend, &x).unwrap(), maxima);
        });
    }
}

#[test]
fn ten_million_tenths_sum_within_1e_5() {
    let total = sum(Tensor::full([10_000_000], 0.1f32).unwrap(), 0).unwrap().as_slice()[0];
    assert!((total / 1e6 - 1.0).abs() < 1e-5, "{total}");
}

#[test]
fn halves_accumulate_in_f32() {
    let ones = Tensor::full([70_000], f16::ONE).unwrap();
    assert_eq!(sum(ones.slice_rows(..3000).unwrap(), 0).unwrap(), f16::from_f32(3000.0));
    assert_eq!(mean(&ones, 0).unwrap(), f16::ONE);
}

#[test]
fn min_and_max_propagate_nan_and_order_zeros() {
    let x = [[1.0, f32::NAN, 2.0], [-f32::NAN, 1.0, 2.0], [0.0, -0.0, 0.0], [-0.0, 0.0, -0.0]];
    assert_same_bits(min(x, 1).unwrap().as_slice(), &[f32::NAN, f32::NAN, -0.0, -0.0]);
    assert_same_bits(max(x, 1).unwrap().as_slice(), &[f32::NAN, f32::NAN, 0.0, 0.0]);
}

#[test]
fn wide_items_give_each_column_its_extreme_or_integer_sum() {
    let mut draw = Draw::new(17);
    for (len, width) in [(1, 129), (3, 160), (4, 1031), (37, 278)] {
        let x = draw.tensor(&[2, len, width], Draw::float);
        let minima = along(&x, 1, |line| line.iter().copied().fold(f32::MAX, f32::min));
        let whole = map(&x, |value: f32| value.to_bits() as i32).unwrap();
        let sums = along(&whole, 1, |line| line.iter().copied().fold(0, i32::wrapping_add));
        on_every_backend(|backend| {
            assert_eq!(ReduceMin::along(1).run(backend, &x).unwrap(), minima);
            assert_eq!(ReduceSum::along(1).run(backend, &whole).unwrap(), sums);
        });
    }
}

#[test]
fn an_empty_axis_gives_the_identity() {
    let x = Tensor::<f32>::zeros([0]).unwrap();
    let results = [sum(&x, 0), prod(&x, 0), mean(&x, 0), min(&x, 0), max(&x, 0)];
    let expected = [0.0, 1.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
    assert_same_bits(&results.map(|result| result.unwrap().as_slice()[0]), &expected);
}

#[test]
fn a_scalar_has_no_axis() {
    assert_eq!(message(sum(1.0f32, 0)), "sum: axis 0 does not exist at rank 0");
}

#[test]
fn every_shape_of_reduction_uses_threads() {
    for shape in [[1, 600_000, 1], [1, 4, 150_000], [200_000, 3, 1]] {
        let x = Tensor::<f32>::zeros(shape).unwrap();
        assert_uses_threads(|backend| drop(ReduceSum::along(1).run(backend, &x)));
    }
}
