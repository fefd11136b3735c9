use tensor_core::testing::assert_same_bits;
use tensor_core::{Element, Tensor, bf16, f16, tensor};

/// Every value, and every tie between neighbours with the f32 on either side of it.
fn check_all<H: Element>(of_bits: fn(u16) -> H, widen: fn(H) -> f32, narrow: fn(f32) -> H) {
    let all = Tensor::from_iter((0..=u16::MAX).map(of_bits));
    let wide = Vec::from_iter(all.as_slice().iter().copied().map(widen));
    assert_same_bits(all.cast::<f32>().unwrap().as_slice(), &wide);
    let near = wide.windows(2).flat_map(|pair| {
        let tie = pair[0] + (pair[1] - pair[0]) / 2.0;
        [pair[0], tie.next_down(), tie, tie.next_up()]
    });
    let near = Tensor::from_iter(near.chain([65519.99, 65520.0, f32::MAX]));
    let expected = Vec::from_iter(near.as_slice().iter().copied().map(narrow));
    assert_same_bits(near.cast::<H>().unwrap().as_slice(), &expected);
    assert_same_bits(near.cast::<f64>().unwrap().cast::<H>().unwrap().as_slice(), &expected);
}

#[test]
fn half_precision_casts_agree_with_the_half_crate() {
    check_all(f16::from_bits, f16::to_f32, f16::from_f32);
    check_all(bf16::from_bits, bf16::to_f32, bf16::from_f32);
}

#[test]
fn a_cast_rounds_once_and_saturates() {
    let past_tie = tensor![1.0 + 2f64.powi(-11) + 2f64.powi(-40)];
    assert_eq!(past_tie.cast::<f16>().unwrap(), [f16::from_bits(0x3c01)]);
    assert_eq!(
        tensor![(1i64 << 60) + (1 << 52) + 1].cast::<bf16>().unwrap(),
        [bf16::from_bits(0x5d81)]
    );
    assert_eq!(tensor![-1e9, f64::NAN, -1.9].cast::<i8>().unwrap(), [-128, 0, -1]);
}

#[test]
fn floats_become_small_integers_as_with_as() {
    let edges = [0.0, 0.9, 1.5, 127.5, 128.0, 255.5, 256.0, 32767.5, 32768.0, 65535.5, 65536.0];
    let large =
        [2147483520.0, 2147483647.0, 2147483647.5, 2147483648.0, 1e30, f64::INFINITY, f64::NAN];
    let doubles =
        Tensor::from_iter(edges.into_iter().chain(large).flat_map(|x| [x, -x, x - 1.0, -x - 1.0]));
    let singles = doubles.cast::<f32>().unwrap();
    macro_rules! check {
        ($($integer:ty),*) => {$(
            let expected = Tensor::from_iter(doubles.as_slice().iter().map(|&x| x as $integer));
            assert_eq!(doubles.cast::<$integer>().unwrap(), expected);
            let expected = Tensor::from_iter(singles.as_slice().iter().map(|&x| x as $integer));
            assert_eq!(singles.cast::<$integer>().unwrap(), expected);
        )*};
    }
    check!(i8, u8, i16, u16, i32);
}
