use proptest::prelude::*;
use tensor_core::kernel::broadcast_shapes;
use tensor_core::testing::{
    assert_same_bits, assert_uses_threads, most_tasks, on_every_backend, with_tiny_caches,
};
use tensor_ops::*;

use super::{message, narrowed, shape};
use crate::strategies::{Draw, Strided, draw, seeded};

fn check_subtraction(draw: &mut Draw, a: &[usize], b: &[usize]) {
    let (a, b) = (draw.tensor(a, Draw::awkward_float), draw.tensor(b, Draw::awkward_float));
    let shape = broadcast_shapes(a.shape(), b.shape()).unwrap();
    let pairs = a.broadcast_to(&shape).unwrap().iter().zip(b.broadcast_to(&shape).unwrap().iter());
    let expected: Vec<f32> = pairs.map(|(a, b)| a - b).collect();
    let (a, b) = (Strided::new(draw, &a), Strided::new(draw, &b));
    on_every_backend(|backend| {
        let result = Binary::Subtract.run(backend, a.view(), b.view()).unwrap();
        assert_eq!(result.shape(), &shape[..]);
        assert_same_bits(result.as_slice(), &expected);
        let mut out = Strided::new(draw, &Tensor::zeros(&shape).unwrap());
        Binary::Subtract.run_into(backend, a.view(), b.view(), out.view_mut()).unwrap();
        assert_same_bits(&out.view().to_vec().unwrap(), &expected);
    });
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn operands_broadcast_in_any_layout(mut draw in draw(), rank in 0..5usize) {
        let shape = shape(&mut draw, rank);
        let (a, b) = (narrowed(&mut draw, &shape), narrowed(&mut draw, &shape));
        check_subtraction(&mut draw, &a, &b);
    }

    #[test]
    fn map_and_cast_read_and_write_any_layout(mut draw in draw(), rank in 0..4usize) {
        let shape = shape(&mut draw, rank);
        let x = draw.tensor(&shape, |draw| draw.awkward_float() * 100.0);
        let expected = Vec::from_iter(x.as_slice().iter().map(|&value| value as i8));
        let x = Strided::new(&mut draw, &x);
        on_every_backend(|backend| {
            let mapped = Map::new(|value: f32| value as i8).run(backend, x.view()).unwrap();
            assert_eq!((mapped.shape(), mapped.as_slice()), (&shape[..], &expected[..]));
            let mut out = Strided::new(&mut draw, &Tensor::zeros(&shape).unwrap());
            Cast::<i8>::new().run_into(backend, x.view(), out.view_mut()).unwrap();
            assert_eq!(out.view(), mapped);
        });
    }
}

#[test]
fn broadcasting_holds_across_blocks() {
    let mut draw = Draw::new(1);
    for [rows, width] in [[900, 3], [130, 17], [9, 300], [3, 2500]] {
        check_subtraction(&mut draw, &[rows, width], &[width]);
        check_subtraction(&mut draw, &[rows, 1], &[2, rows, width]);
        check_subtraction(&mut draw, &[], &[rows, width]);
        check_subtraction(&mut draw, &[3, 1, width], &[3, rows, width]);
        check_subtraction(&mut draw, &[2, 3, rows, width], &[3, 1, 1]);
    }
}

#[test]
fn integers_wrap_and_divide_rounding_down() {
    assert_eq!(add([i8::MAX], 1).unwrap(), [i8::MIN]);
    assert_eq!(multiply([200u8], 2).unwrap(), [144]);
    let quotients = divide([7, -7, 7, -7, i32::MIN], [2, 2, -2, -2, -1]).unwrap();
    assert_eq!(quotients, [3, -4, -4, 3, i32::MIN]);
}

#[test]
fn the_first_integer_division_by_zero_is_named() {
    on_every_backend(|backend| {
        let error = Binary::Divide.run(backend, [[5, 6], [7, 8], [9, 9]], [[1], [0], [0]]);
        assert_eq!(error.as_ref().unwrap_err().kind(), ErrorKind::DivisionByZero);
        assert_eq!(message(error), "divide: 7 is divided by zero at [1, 0]");
    });
    assert_eq!(divide([1.0f32], 0.0).unwrap(), [f32::INFINITY]);
}

#[test]
fn minimum_and_maximum_propagate_nan_and_order_zeros() {
    let (a, b) = ([f32::NAN, 1.0, 0.0, -0.0], [1.0, -f32::NAN, -0.0, 0.0]);
    assert_same_bits(minimum(a, b).unwrap().as_slice(), &[f32::NAN, f32::NAN, -0.0, -0.0]);
    assert_same_bits(maximum(a, b).unwrap().as_slice(), &[f32::NAN, f32::NAN, 0.0, 0.0]);
}

#[test]
fn nan_is_only_ever_unequal() {
    let x = [0.0f32, -0.0, -1.0, 1.0, f32::NAN];
    let truths = |result: Result<Tensor<bool>>| result.unwrap().cast::<u8>().unwrap();
    assert_eq!(truths(equal(x, 0.0)), [1, 1, 0, 0, 0]);
    assert_eq!(truths(not_equal(x, 0.0)), [0, 0, 1, 1, 1]);
    assert_eq!(truths(less(x, 0.0)), [0, 0, 1, 0, 0]);
    assert_eq!(truths(less_equal(x, 0.0)), [1, 1, 1, 0, 0]);
    assert_eq!(truths(greater(x, 0.0)), [0, 0, 0, 1, 0]);
    assert_eq!(truths(greater_equal(x, 0.0)), [1, 1, 0, 1, 0]);
}

#[test]
fn shapes_that_do_not_fit_are_errors() {
    assert_eq!(message(add([1, 2], [1, 2, 3])), "add: shapes [2] and [3] do not broadcast");
    assert_eq!(
        message(Binary::Add.run_into(&Sequential, [1, 2], 1, &mut [0; 3])),
        "add: the output has shape [3], but the result has [2]"
    );
    let one = tensor![1];
    let huge = |shape: [usize; 2]| one.broadcast_to(shape).unwrap();
    let error = add(huge([1 << 31, 1]), huge([1, 1 << 31])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory);
}

#[test]
fn countless_rows_of_no_width_take_no_time() {
    let x = Tensor::<f32>::zeros([usize::MAX / 4, 0]).unwrap();
    assert_eq!(add(&x, 1.0).unwrap(), x);
    assert_eq!(softmax(&x, 0).unwrap(), x);
    assert_eq!(softmax(&x, 1).unwrap(), x);
    assert_eq!(sum(&x, 0).unwrap().shape(), [0]);
    assert_eq!(mean(&x, 0).unwrap().shape(), [0]);
    assert_eq!(concat(&[&x, &x], 1).unwrap(), x);
    assert_eq!(tile(&x, [1, 1 << 30]).unwrap(), x);
}

#[test]
fn only_large_calls_use_threads() {
    let x = Tensor::<f32>::zeros([1, 300_000]).unwrap();
    assert_uses_threads(|backend| drop(Binary::Subtract.run(backend, &x, 1.0)));
    assert_eq!(most_tasks(|backend| drop(Binary::Subtract.run(backend, [1.0f32, 2.0], 1.0))), 0);
}

#[test]
fn long_rows_are_read_in_place_and_a_huge_result_is_written_past_the_cache() {
    let rows = 300;
    let row = Vec::from_iter(0..1001i64);
    let column = Tensor::from_fn([rows, 1], |n| n as i64 * 1001).unwrap();
    let mut out = vec![-1; rows * row.len() + 1];
    with_tiny_caches(|| {
        Binary::Add.run_into(&Parallel::new(), &column, &row, &mut out[1..]).unwrap()
    });
    assert!(out.into_iter().eq(-1..(rows * row.len()) as i64));
}
