//! Half-precision scatters accumulate in `f32`, and round once.

use proptest::prelude::*;
use tensor_core::kernel::{Arithmetic, cast};
use tensor_core::testing::{assert_same_bits, on_every_backend};
use tensor_ops::*;

use super::properties::REDUCTIONS;
use crate::strategies::{Draw, Strided, draw, seeded};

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
        let (rows, width, count) = (draw.pick(&[1, 5, 400, 1500]), draw.pick(&[1, 3, 19]), draw.pick(&[1, 30]));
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

/// Every value meets the ends of the order, the zeros and the NaNs, as the cell and as the update.
fn check_extremes<T: Element>(from_bits: fn(u16) -> T, infinity: u16) {
    let all = Vec::from_iter((0..=u16::MAX).map(from_bits));
    let magnitudes = [0, 1, infinity, infinity + 1, 0x7fff];
    let partners = magnitudes.into_iter().flat_map(|bits| [bits, bits | 0x8000]);
    for (n, (bits, width)) in partners.flat_map(|bits| [(bits, 1), (bits, 32)]).enumerate() {
        let same = vec![from_bits(bits); all.len()];
        let (old, sent) = if n % 3 == 0 { (&all, &same) } else { (&same, &all) };
        let shape = [all.len() / width, width];
        let (index, src) = (Vec::from_iter(0..shape[0]), Tensor::from_slice(sent, shape).unwrap());
        for (reduce, pick) in
            [(Reduce::Min, f32::least as fn(_, _) -> _), (Reduce::Max, f32::greatest)]
        {
            let mut dest = Tensor::from_slice(old, shape).unwrap();
            ScatterRows::new().reduce(reduce).run(&Sequential, &mut dest, &index, &src).unwrap();
            let expected = old.iter().zip(sent).map(|(&a, &b)| cast(pick(cast(a), cast(b))));
            assert_same_bits(dest.as_slice(), &Vec::from_iter(expected));
        }
    }
}

#[test]
fn min_and_max_of_halves_are_those_of_singles() {
    check_extremes(f16::from_bits, f16::INFINITY.to_bits());
    check_extremes(bf16::from_bits, bf16::INFINITY.to_bits());
}

#[test]
fn a_few_rows_of_many_give_the_rounded_f32_result() -> Result<()> {
    let mut draw = Draw::new(3);
    for (width, count, spread) in [(1, 1200, 3), (1, 9000, 9000), (3, 300, 90), (300, 90, 60)] {
        let (rows, step) = (count * 40 / width.min(8), count * 40 / width.min(8) / spread);
        let ids = Vec::from_iter((0..count).map(|_| draw.below(spread) * step));
        let mut halves = |len| draw.tensor(&[len, width], |draw| bf16::from_f32(draw.float()));
        let (dest, src) = (halves(rows), halves(count));
        for (reduce, include_self) in [(Reduce::Add, true), (Reduce::Mean, false)] {
            let scatter = ScatterRows::new().reduce(reduce).include_self(include_self);
            let wide =
                scatter.run_copy(&Sequential, dest.cast::<f32>()?, &ids, src.cast::<f32>()?)?;
            let expected = wide.cast::<bf16>()?;
            on_every_backend(|backend| {
                let actual = scatter.run_copy(backend, &dest, &ids, &src).unwrap();
                assert_same_bits(actual.as_slice(), expected.as_slice());
            });
        }
    }
    Ok(())
}
