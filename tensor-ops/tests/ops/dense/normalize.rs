use proptest::prelude::*;
use tensor_core::testing::{assert_same_bits, assert_uses_threads, on_every_backend};
use tensor_ops::*;

use super::{by_coordinates, line, shape};
use crate::strategies::{Draw, Strided, draw, seeded};

/// Holds `run` to `formula`, which gets an element and its line, and to itself on every backend.
fn check(
    x: &Tensor<f32>,
    axis: usize,
    formula: impl Fn(f64, &[f64]) -> f64,
    run: impl Fn(&dyn Backend) -> Result<Tensor<f32>>,
) {
    let (x, result) = (x.cast::<f64>().unwrap(), run(&Sequential).unwrap());
    let expected =
        by_coordinates(x.shape(), |at| formula(*x.get(&at).unwrap(), &line(&x, axis, at)));
    assert_eq!(result.shape(), x.shape());
    for (&actual, &expected) in result.as_slice().iter().zip(expected.as_slice()) {
        assert!((f64::from(actual) - expected).abs() <= 1e-6 * (1.0 + expected.abs()));
    }
    on_every_backend(|backend| {
        assert_same_bits(run(backend).unwrap().as_slice(), result.as_slice())
    });
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn each_follows_its_formula_on_any_axis(mut draw in draw(), rank in 1..4usize) {
        let (shape, axis) = (shape(&mut draw, rank), draw.below(rank));
        let x = draw.tensor(&shape, Draw::float);
        let (strided, along) = (Strided::new(&mut draw, &x), axis as isize);
        let share = |x: f64, line: &[f64]| x.exp() / line.iter().map(|x| x.exp()).sum::<f64>();
        let unit = |x: f64, line: &[f64]| x / line.iter().map(|x| x * x).sum::<f64>().sqrt();
        check(&x, axis, share, |backend| Softmax::along(along).run(backend, strided.view()));
        let logarithm = |x, line: &[f64]| share(x, line).ln();
        check(&x, axis, logarithm, |backend| LogSoftmax::along(along).run(backend, &x));
        check(&x, axis, unit, |backend| L2Normalize::along(along).run(backend, &x));
    }
}

#[test]
fn a_row_gives_the_same_bits_alone_in_a_batch_and_as_a_column() {
    let mut draw = Draw::new(4);
    for [rows, width] in [[2500, 7], [3, 6000]] {
        let x = draw.tensor(&[rows, width], Draw::float);
        let last = softmax(x.row(rows - 1).unwrap(), 0).unwrap();
        let all = softmax(x.transpose([1, 0]).unwrap(), 0).unwrap();
        assert_eq!(all.slice(s![.., -1]).unwrap(), last);
        on_every_backend(|backend| {
            let result = Softmax::along(1).run(backend, &x).unwrap();
            assert_eq!(result, all.transpose([1, 0]).unwrap());
        });
    }
}

#[test]
fn the_exponential_is_accurate_down_to_underflow() {
    // Next to 0, a softmax is `e^x / (1 + e^x)`.
    let x = Tensor::from_fn([2, 4000], |n| n.saturating_sub(4000) as f64 * -0.1875).unwrap();
    let (doubles, singles) =
        (softmax(&x, 0).unwrap(), softmax(x.cast::<f32>().unwrap(), 0).unwrap());
    for (n, &x) in x.row(1).unwrap().iter().enumerate() {
        let exact = x.exp() / (1.0 + x.exp());
        assert!((doubles[[1, n]] - exact).abs() <= 3.0 * f64::EPSILON * exact + 5e-324, "{x}");
        assert!((f64::from(singles[[1, n]]) - exact).abs() <= 3e-7 * exact + 1.5e-45, "{x}");
    }
}

#[test]
fn a_masked_value_changes_no_other_row() {
    let mut x = Tensor::from_fn([600, 2], |n| (n % 2 * n) as f32 * -0.07).unwrap();
    let expected = softmax(&x, 1).unwrap();
    x.slice_mut(s![0, 1]).unwrap().assign(f32::NEG_INFINITY).unwrap();
    on_every_backend(|backend| {
        let masked = Softmax::along(1).run(backend, &x).unwrap();
        assert_same_bits(&masked.as_slice()[2..], &expected.as_slice()[2..]);
    });
}

#[test]
fn a_large_plane_taken_in_strips_gives_the_bits_of_its_columns() {
    let width = tensor_core::kernel::cache_sizes().own / (8 * 2 * 40) + 500;
    let x = Draw::new(18).tensor(&[40, width], |draw| bf16::from_f32(draw.float()));
    let columns = L2Normalize::along(1).run(&Sequential, x.transpose([1, 0]).unwrap()).unwrap();
    let expected = columns.transpose([1, 0]).unwrap().to_vec().unwrap();
    on_every_backend(|backend| {
        assert_same_bits(L2Normalize::along(0).run(backend, &x).unwrap().as_slice(), &expected);
    });
}

#[test]
fn infinities_and_nan_follow_the_rules() {
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    let x = [[-inf, 3.0], [-inf, -inf], [inf, 0.0], [nan, 0.0], [f32::MAX, f32::MIN]];
    let expected = [0.0, 1.0, nan, nan, nan, nan, nan, nan, 1.0, 0.0];
    assert_same_bits(softmax(x, 1).unwrap().as_slice(), &expected);
    assert_same_bits(log_softmax(x, 1).unwrap().as_slice(), &expected.map(f32::ln));
    assert_eq!(log_softmax([1e30f32, 1e30], 0).unwrap(), [0.5f32.ln(); 2]);
}

#[test]
fn l2_normalize_divides_by_at_least_1e_12() {
    assert_eq!(l2_normalize([[0.0], [5e-13]], 1).unwrap(), [[0.0], [0.5]]);
}

#[test]
fn l2_normalize_of_huge_or_tiny_values_is_that_of_ordinary_ones() {
    fn check<T: Float>(powers: &[i32]) {
        let mut draw = Draw::new(15);
        for (shape, axis) in [([4, 2], 1), ([3, 3000], 1), ([70, 9], 0)] {
            let x = draw.tensor(&shape, |draw| (1.0 + draw.float().abs()).cast::<T>());
            let expected = l2_normalize(&x, axis).unwrap();
            for &power in powers {
                // Only every other line is scaled, and a power of two changes no quotient.
                let is_scaled = |at: &[usize]| at[1 - axis as usize].is_multiple_of(2);
                let scaled = by_coordinates::<T>(&shape, |at| {
                    (x.get(&at).unwrap().cast::<f64>()
                        * 2f64.powi(power * i32::from(is_scaled(&at))))
                    .cast()
                });
                on_every_backend(|backend| {
                    let unit = L2Normalize::along(axis).run(backend, &scaled).unwrap();
                    assert_same_bits(unit.as_slice(), expected.as_slice());
                });
            }
        }
    }
    check::<f32>(&[-39, 62, 125]);
    check::<bf16>(&[125]);
    check::<f16>(&[-13, 13]);
    check::<f64>(&[-39, 510, 1021]);
    let unit = ragged::l2_normalize(ragged![[3e20f32, 4e20], [], [3e38, 3e9], [3e-30]], 1).unwrap();
    for (actual, expected) in
        unit.flat_values().as_slice().iter().zip([0.6, 0.8, 1.0, 1e-29, 3e-18])
    {
        assert!((actual / expected - 1.0).abs() < 1e-6, "{actual} is not {expected}");
    }
    assert_same_bits(l2_normalize([f32::INFINITY, 1.0], 0).unwrap().as_slice(), &[f32::NAN, 0.0]);
}

#[test]
fn halves_compute_in_f32_and_round_once() {
    let x = Draw::new(5).tensor(&[3, 50], |draw| f16::from_f32(draw.float()));
    let expected = softmax(x.cast::<f32>().unwrap(), 1).unwrap().cast::<f16>().unwrap();
    let mut out = [f16::ZERO; 150];
    Softmax::along(1).run_into(&Sequential, &x, &mut out).unwrap();
    assert_eq!(out, expected.as_slice());
}

#[test]
fn one_long_row_uses_threads() {
    let x = Tensor::<f32>::zeros([200_000]).unwrap();
    assert_uses_threads(|backend| drop(Softmax::along(0).run(backend, &x)));
}
