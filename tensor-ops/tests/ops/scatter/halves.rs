//! Half-precision scatters accumulate in `f32`, and round once.

use proptest::prelude::*;
use tensor_core::testing::{assert_same_bits, on_every_backend};
use tensor_ops::*;

use super::properties::REDUCTIONS;
use crate::strategies::{Strided, draw, seeded};

#[test]
fn a_thousand_ones_add_up() {
    let (ones, index) = ([bf16::ONE; 1000], [0; 1000]);
    for (reduce, expected) in [(Reduce::Add, 1000.0), (Reduce::Mean, 1.0)] {
        let (expected, zero) = ([bf16::from_f32(expected)], [bf16::ZERO]);
        let elements = Scatter::along(0).reduce(reduce).include_self(false);
        assert_eq!(elements.run_copy(&Sequential, zero, index, ones).unwrap(), expected);
        let rows = ScatterRows::new().reduce(reduce).include_self(false);
        assert_eq!(rows.run_copy(&Sequential, zero, index, bf16::ONE).unwrap(), expected);
        let nd = ScatterNd::new().reduce(reduce).include_self(false);
        assert_eq!(nd.run_from_zeros(&Sequential, [[0]; 1000], ones, [1]).unwrap(), expected);
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn each_form_gives_the_rounded_f32_result(mut draw in draw()) {
        let (rows, width, count) = (draw.pick(&[1, 5, 400]), draw.pick(&[1, 3, 19]), draw.pick(&[1, 30]));
        let mut halves = |shape: &[usize]| draw.tensor(shape, |draw| f16::from_f32(draw.float()));
        let (dest, src) = (halves(&[rows, width]), halves(&[count, width]));
        let (ids, picks) = (draw.indices(&[count], rows), draw.indices(&[count, width], rows));
        let (reduce, include_self) = (draw.pick(&REDUCTIONS), draw.below(2) == 0);
        let by_rows = ScatterRows::new().reduce(reduce).include_self(include_self);
        let by_elements = Scatter::along(0).reduce(reduce).include_self(include_self);
        let (wide_dest, wide_src) = (dest.cast::<f32>()?, src.cast::<f32>()?);
        let of_rows = by_rows.run_copy(&Sequential, &wide_dest, &ids, &wide_src)?.cast::<f16>()?;
        let of_elements = by_elements.run_copy(&Sequential, &wide_dest, &picks, &wide_src)?.cast::<f16>()?;
        on_every_backend(|backend| {
            let mut strided = Strided::new(&mut draw, &dest);
            by_rows.run(backend, strided.view_mut(), &ids, &src).unwrap();
            assert_same_bits(&strided.view().to_vec().unwrap(), of_rows.as_slice());
            let mut sharded = Sharded::split(&dest, 3, Partition::Mod).unwrap();
            by_rows.run_sharded(backend, &mut sharded, &ids, &src).unwrap();
            assert_same_bits(sharded.join().unwrap().as_slice(), of_rows.as_slice());
            let mut strided = Strided::new(&mut draw, &dest);
            by_elements.run(backend, strided.view_mut(), &picks, &src).unwrap();
            assert_same_bits(&strided.view().to_vec().unwrap(), of_elements.as_slice());
        });
    }
}

#[test]
fn replacing_keeps_the_bits_of_a_half() {
    let signalling = f16::from_bits(0x7c01);
    for width in [1, 3, 20] {
        let src =
            Tensor::from_fn([1, width], |n| if n == 0 { signalling } else { f16::ONE }).unwrap();
        let dest = Tensor::<f16>::zeros([2, width]).unwrap();
        let rows = ScatterRows::new().run_copy(&Sequential, &dest, [1], &src).unwrap();
        assert_eq!(rows[[1, 0]].to_bits(), 0x7c01);
    }
}
