use tensor_core::{Tensor, tensor};

fn counting(shape: &[usize]) -> Tensor<usize> {
    Tensor::from_fn(shape, |n| n).unwrap()
}

/// The texts are those of NumPy 2.4.6.
#[test]
fn tensors_print_as_numpy_prints_them() {
    assert_eq!(tensor![[1, -20], [300, 4]].to_string(), "[[  1 -20]\n [300   4]]");
    assert_eq!(tensor![0.1f32, 2.0, -3.25, f32::NAN].to_string(), "[ 0.1   2.   -3.25   nan]");
    assert_eq!(tensor![1e-5, 1.5, 1e100].to_string(), "[1.0e-005 1.5e+000 1.0e+100]");
    assert_eq!(tensor![1.0 / 3.0, f64::NEG_INFINITY].to_string(), "[0.33333333       -inf]");
    assert_eq!(tensor![1f32, 2000.5].to_string(), "[1.0000e+00 2.0005e+03]");
    assert_eq!(tensor![2e6f32, 3e6].to_string(), "[2.e+06 3.e+06]");
    assert_eq!(
        counting(&[30]).to_string(),
        "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n\
         \x2024 25 26 27 28 29]"
    );
    assert_eq!(counting(&[2, 2, 2]).to_string(), "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]");
    assert_eq!(
        counting(&[7, 200]).to_string(),
        "[[   0    1    2 ...  197  198  199]\n\
         \x20[ 200  201  202 ...  397  398  399]\n\
         \x20[ 400  401  402 ...  597  598  599]\n\
         \x20...\n\
         \x20[ 800  801  802 ...  997  998  999]\n\
         \x20[1000 1001 1002 ... 1197 1198 1199]\n\
         \x20[1200 1201 1202 ... 1397 1398 1399]]"
    );
    assert_eq!(counting(&[2, 0]).to_string(), "[]");
}

#[test]
fn a_precision_is_honoured_and_debug_elides() {
    assert_eq!(format!("{:.3}", tensor![0.5, -10.0]), "[  0.500 -10.000]");
    assert_eq!(
        format!("{:?}", Tensor::from_iter(0..2000)),
        "i32[2000] [0, 1, 2, ..., 1997, 1998, 1999]"
    );
}
