//! Softmax and selection among the rows that share an id.

use proptest::prelude::*;
use tensor_core::testing::{assert_same_bits, assert_uses_threads, on_every_backend};
use tensor_ops::{
    Order, ScatterArg, SegmentSoftmax, Sequential, Tensor, argmax, argmin, bf16, gather,
    scatter_argmax, segment_softmax, softmax,
};

use crate::dense::message;
use crate::strategies::{Draw, Strided, draw, seeded};

/// Ids below `segments`, sometimes sorted, and the rows that have each.
fn grouped(draw: &mut Draw, len: usize, segments: usize) -> (Vec<i64>, Vec<Vec<usize>>) {
    let mut ids = draw.indices(&[len], segments).into_vec();
    if draw.below(3) == 0 {
        ids.sort_unstable();
    }
    let members = |id| (0..len).filter(|&row| ids[row] == id as i64).collect();
    let members = (0..segments).map(members).collect();
    (ids, members)
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn each_segment_gets_the_softmax_of_its_rows(mut draw in draw()) {
        let (len, width, segments) = (draw.below(150), draw.pick(&[1, 1, 3, 20]), draw.pick(&[1, 7, 900]));
        let (ids, members) = grouped(&mut draw, len, segments);
        let value: fn(&mut Draw) -> f32 = draw.pick(&[
            Draw::float,
            Draw::awkward_float,
            |draw: &mut Draw| draw.float() + 500.0,
            |draw: &mut Draw| if draw.below(3) == 0 { f32::NEG_INFINITY } else { draw.float() * 9.0 },
        ]);
        let x = draw.tensor(&[len, width], value);
        let (strided, got) = (Strided::new(&mut draw, &x), segment_softmax(&x, &ids, segments).unwrap());
        for rows in members.iter().filter(|rows| !rows.is_empty()) {
            let expected = softmax(gather(&x, rows, 0).unwrap().cast::<f64>().unwrap(), 0).unwrap();
            for (&got, expected) in gather(&got, rows, 0).unwrap().iter().zip(expected.iter()) {
                let is_close = (f64::from(got) - expected).abs() <= 1e-5 * expected + 1e-30;
                prop_assert!(is_close || got.is_nan() && expected.is_nan(), "{got} is not {expected}");
            }
        }
        on_every_backend(|backend| {
            let again = SegmentSoftmax::new(segments).run(backend, strided.view(), &ids).unwrap();
            assert_same_bits(again.as_slice(), got.as_slice());
        });
    }

    #[test]
    fn each_cell_gets_the_first_best_of_its_rows(mut draw in draw()) {
        let (len, width, rows) = (draw.below(200), draw.pick(&[1, 1, 3, 6, 19, 40]), draw.pick(&[1, 7, 150]));
        let (index, members) = grouped(&mut draw, len, rows);
        let (src, order) = (draw.tensor(&[len, width], Draw::awkward_float), draw.pick(&[Order::Largest, Order::Smallest]));
        let winners = |rows: &Vec<usize>| {
            let own = gather(&src, rows, 0).unwrap();
            let best = if order == Order::Largest { argmax(&own, 0) } else { argmin(&own, 0) };
            best.map_or(vec![-1; width], |best| best.iter().map(|&at| rows[at as usize] as i64).collect())
        };
        let expected = Vec::from_iter(members.iter().flat_map(winners));
        let value = |(n, &row): (usize, &i64)| if row < 0 { 0.0 } else { src[[row as usize, n % width]] };
        let (values, options) = (Vec::from_iter(expected.iter().enumerate().map(value)), ScatterArg::new(rows).order(order));
        on_every_backend(|backend| {
            let got = options.run_with_values(backend, &index, &src).unwrap();
            assert_eq!(got.indices.as_slice(), expected);
            assert_same_bits(got.values.as_slice(), &values);
            assert_eq!(options.run(backend, &index, src.cast::<f64>().unwrap()).unwrap(), got.indices);
        });
    }
}

#[test]
fn the_worst_value_still_wins_an_empty_cell() {
    on_every_backend(|backend| {
        let got = ScatterArg::new(2).run(backend, [0; 9], [i32::MIN; 9]).unwrap();
        assert_eq!(got, [0, -1]);
    });
}

#[test]
fn halves_are_summed_in_single_precision_and_segments_may_be_countless() {
    let shares =
        segment_softmax(vec![bf16::ONE; 1024], vec![7u64 << 40; 1024], usize::MAX / 2).unwrap();
    assert!(shares.iter().all(|share| share.to_f32() == 1.0 / 1024.0));
}

#[test]
fn large_calls_use_threads() {
    let (x, ids) =
        (Tensor::<f32>::zeros([40_000, 8]).unwrap(), Draw::new(1).indices(&[40_000], 99));
    assert_uses_threads(|on| drop(SegmentSoftmax::new(99).run(on, &x, &ids).unwrap()));
    assert_uses_threads(|on| drop(ScatterArg::new(99).run(on, &ids, &x).unwrap()));
}

#[test]
fn errors_name_the_id_and_its_place() {
    assert_eq!(
        message(SegmentSoftmax::new(2).run(&Sequential, [1.0, 2.0], [0, 2])),
        "segment_softmax: index 2 (at [1]) is outside the 2 segments"
    );
    assert_eq!(
        message(segment_softmax([1.0, 2.0], [0], 1)),
        "segment_softmax: ids of shape [1] are not one for each row of shape [2]"
    );
    assert_eq!(
        message(scatter_argmax([-1], [5], 3)),
        "scatter_arg: index -1 (at [0]) is outside the destination's 3 rows"
    );
    assert_eq!(
        message(scatter_argmax(0, 5, 3)),
        "scatter_arg: ids of shape [] are not one for each row of shape []"
    );
}
