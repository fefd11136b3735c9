//! Selection: top-k, sorting, filters and merging.

use std::cmp::Ordering;

use proptest::prelude::*;
use tensor_core::kernel::{as_bytes, cast};
use tensor_core::testing::{assert_same_bits, assert_uses_threads, on_every_backend};
use tensor_ops::*;

use crate::strategies::{Draw, Strided, draw, seeded};

const ORDERS: [Order; 2] = [Order::Largest, Order::Smallest];

/// Every position of `line`, best first, by a stable sort.
fn ranked<T: Element>(line: &[T], order: Order) -> Vec<usize> {
    let is_nan = |value: &T| value.partial_cmp(value).is_none();
    let ascending =
        |a: &T, b: &T| -> Ordering { a.partial_cmp(b).unwrap_or(is_nan(a).cmp(&is_nan(b))) };
    let mut positions = Vec::from_iter(0..line.len());
    positions.sort_by(|&a, &b| match order {
        Order::Largest => ascending(&line[b], &line[a]),
        _ => ascending(&line[a], &line[b]),
    });
    positions
}

/// Random, tie-heavy, constant, NaN-heavy, ascending or descending values.
fn values(draw: &mut Draw, shape: &[usize]) -> Tensor<f32> {
    let (pattern, mut step) = (draw.below(7), 0.0);
    draw.tensor(shape, |draw| {
        step += 0.25;
        match pattern {
            0 | 1 => draw.float(),
            2 => draw.awkward_float(),
            3 => 1.0,
            4 => draw.pick(&[f32::NAN, -f32::NAN, -f32::NAN, 2.0]),
            5 => step,
            _ => -step,
        }
    })
}

/// Holds a selection along the middle axis of `x` to [`ranked`].
fn check_middle_axis<T: Element>(draw: &mut Draw, x: &Tensor<T>, k: usize) {
    let ([outer, _, inner], order) = (*x.shape().as_array().unwrap(), draw.pick(&ORDERS));
    let mut values = Tensor::<T>::zeros([outer, k, inner]).unwrap().into_vec();
    let mut indices = vec![0; values.len()];
    for (block, column) in (0..outer * inner).map(|line| (line / inner, line % inner)) {
        let line = x.slice(s![block, .., column]).unwrap().to_vec().unwrap();
        for (rank, &position) in ranked(&line, order)[..k].iter().enumerate() {
            let at = (block * k + rank) * inner + column;
            (values[at], indices[at]) = (line[position], position as i64);
        }
    }
    let strided = Strided::new(draw, x);
    let input = if draw.below(2) == 0 { x.view() } else { strided.view() };
    on_every_backend(|backend| {
        let best = TopK::new(k).axis(1).order(order).run(backend, &input).unwrap();
        assert_eq!(best.indices.shape(), [outer, k, inner]);
        assert_eq!(best.indices.as_slice(), indices);
        assert_same_bits(best.values.as_slice(), &values);
    });
}

/// Shapes and k for each strategy: lanes over rows and columns, whole lines, groups, and panels.
fn shape_and_k(draw: &mut Draw) -> ([usize; 3], usize) {
    let (outer, len, inner, most) = match draw.below(7) {
        0 => (draw.below(4), draw.below(5), draw.below(4), 5),
        1 | 2 => (1 + draw.below(40), 1 + draw.below(40), 1, 34),
        3 => (1 + draw.below(2), 1 + draw.below(50), 2 + draw.below(40), 50),
        4 => (1 + draw.below(2), 1 + draw.below(600), 1, 600),
        5 => (1, 600 + draw.below(3000), 1, 20),
        _ => (1, 300 + draw.below(300), 5, 40),
    };
    ([outer, len, inner], draw.below(most.min(len) + 1))
}

fn rows_of<T: Element>(x: &RaggedTensor<T>) -> Vec<Vec<T>> {
    x.rows().map(<[T]>::to_vec).collect()
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn top_k_is_the_start_of_a_stable_sort(mut draw in draw()) {
        let (shape, k) = shape_and_k(&mut draw);
        let x = values(&mut draw, &shape);
        check_middle_axis(&mut draw, &x, k);
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn every_width_and_signedness_ranks_alike(mut draw in draw()) {
        fn check<T: Element>(draw: &mut Draw, element: impl FnMut(&mut Draw) -> T) {
            let (shape, k) = shape_and_k(draw);
            let x = draw.tensor(&shape, element);
            check_middle_axis(draw, &x, k);
        }
        match draw.below(4) {
            0 => check::<f64>(&mut draw, |draw| cast(draw.awkward_float())),
            1 => check::<f16>(&mut draw, |draw| cast(draw.awkward_float())),
            2 => check::<u32>(&mut draw, |draw| draw.pick(&[0, 1, 1 << 31, u32::MAX - 1, u32::MAX])),
            _ => check::<i64>(&mut draw, |draw| draw.pick(&[i64::MIN, -1, 0, 1 << 40, i64::MAX])),
        }
    }

    #[test]
    fn a_ragged_row_gives_at_most_its_length(mut draw in draw(), k in 0..12usize) {
        let (rows, longest, order) = (1 + draw.below(6), draw.pick(&[3, 40, 700]), draw.pick(&ORDERS));
        let x = draw.ragged(rows, longest, Draw::awkward_float);
        let (sliced, lines) = (x.view().slice_rows(1..).unwrap(), &rows_of(&x)[1..]);
        let positions = |k| Vec::from_iter(lines.iter().map(|line| Vec::from_iter(ranked(line, order).into_iter().take(k).map(|at| at as i64))));
        let (best, all) = (positions(k), positions(usize::MAX));
        let picked = |positions: &[Vec<i64>]| Vec::from_iter(positions.iter().zip(lines).flat_map(|(row, line)| row.iter().map(|&at| line[at as usize])));
        on_every_backend(|backend| {
            let found = TopK::new(k).order(order).run_ragged(backend, &sliced).unwrap();
            assert_eq!(rows_of(&found.indices), best);
            assert_same_bits(found.values.flat_values().as_slice(), &picked(&best));
            assert_eq!(rows_of(&ArgSort::along(1).order(order).run_ragged(backend, &sliced).unwrap()), all);
            let sorted = Sort::along(-1).order(order).run_ragged(backend, &sliced).unwrap();
            assert_same_bits(sorted.flat_values().as_slice(), &picked(&all));
        });
    }

    #[test]
    fn a_filter_applies_inside_the_selection(mut draw in draw(), k in 0..9usize) {
        let (rows, len, order) = (draw.below(4), draw.pick(&[1, 6, 90, 1200]), draw.pick(&ORDERS));
        let (x, one_in) = (values(&mut draw, &[rows, len]), draw.pick(&[1, 2, 300]));
        let allowed = draw.tensor(&[len], |draw| draw.below(one_in) == 0);
        // Excluding near the top is what could leave too few.
        let excluded = Vec::from_iter(x.rows().map(|line| {
            let top = ranked(line, order);
            Vec::from_iter((0..draw.below(8)).map(|_| top[draw.below(len.min(10))]))
        }));
        let expected = Vec::from_iter(x.rows().zip(&excluded).map(|(line, excluded)| {
            let passing = ranked(line, order).into_iter().filter(|at| allowed[[*at]] && !excluded.contains(at));
            Vec::from_iter(passing.take(k).map(|at| at as i64))
        }));
        let excluded = RaggedTensor::from_iter(excluded);
        let filter = Filter::new().allow(&allowed).exclude(&excluded);
        on_every_backend(|backend| {
            let found = TopK::new(k).order(order).run_filtered(backend, &x, &filter).unwrap();
            assert_eq!(rows_of(&found.indices), expected);
        });
    }

    #[test]
    fn merged_parts_equal_one_call(mut draw in draw(), k in 0..9usize, parts in 1..5usize) {
        let (len, order) = (k + draw.below(30), draw.pick(&ORDERS));
        let x = values(&mut draw, &[2, 3, len]);
        let whole = TopK::new(k).order(order).run(&Sequential, &x).unwrap();
        let selections = Vec::from_iter((0..parts).rev().map(|part| {
            let (start, end) = (len * part / parts, len * (part + 1) / parts);
            let best = TopK::new(k.min(end - start)).order(order);
            (best.run(&Sequential, x.slice(s![.., .., start..end]).unwrap()).unwrap(), start)
        }));
        let merge = selections.iter().fold(TopKMerge::new(k).order(order), |merge, (best, offset)| merge.part(&best.values, &best.indices, *offset));
        on_every_backend(|backend| {
            let merged = merge.run(backend).unwrap();
            assert_eq!(merged.indices, whole.indices);
            assert_same_bits(merged.values.as_slice(), whole.values.as_slice());
        });
    }
}

/// Holds `Sort` and `ArgSort` of one line to [`ranked`], bit for bit, NaN payloads included.
fn check_sorts<T: Element>(draw: &mut Draw, line: &Tensor<T>) {
    let (line, order) = (line.as_slice(), draw.pick(&ORDERS));
    let positions = ranked(line, order);
    let values = Vec::from_iter(positions.iter().map(|&position| line[position]));
    let positions = Vec::from_iter(positions.into_iter().map(|position| position as i64));
    on_every_backend(|backend| {
        let sorted = Sort::along(0).order(order).run(backend, line).unwrap();
        assert_eq!(as_bytes(sorted.as_slice()), as_bytes(&values));
        assert_eq!(
            ArgSort::along(0).order(order).run(backend, line).unwrap().as_slice(),
            positions
        );
    });
}

#[test]
fn sorting_is_stable_at_every_length_and_for_every_width() {
    let mut draw = Draw::new(11);
    for len in [0, 1, 3, 4, 7, 8, 9, 16, 17, 32, 33, 63, 64, 65, 127, 128, 129, 300, 2500] {
        let x = values(&mut draw, &[len]);
        check_sorts(&mut draw, &x);
        let x = draw.tensor(&[len], Draw::awkward_float);
        check_sorts(&mut draw, &x.cast::<f64>().unwrap());
        check_sorts(&mut draw, &x.cast::<f16>().unwrap());
        let x = draw.tensor(&[len], |draw| draw.bits() as u32);
        check_sorts(&mut draw, &x);
        // Neighbours differ only in their last bits, which do not fit next to a position.
        let x = draw.tensor(&[len], |draw| {
            draw.pick(&[i64::MIN, 0, i64::MAX - 99]) + draw.below(100) as i64
        });
        check_sorts(&mut draw, &x);
    }
    assert_eq!(sort([true, false, true], 0).unwrap(), [false, true, true]);
    assert_eq!(sort([[3, 1], [2, 4]], 0).unwrap(), [[2, 1], [3, 4]]);
}

#[test]
fn the_first_of_the_best_is_found_in_a_line_of_any_length() {
    let mut draw = Draw::new(12);
    for len in [100, 128, 129, 1000, 17_000] {
        let x = values(&mut draw, &[1, len, 1]);
        check_middle_axis(&mut draw, &x, 1);
        for shift in [-5.0, 0.0, 5.0] {
            let x = draw.tensor(&[1, len.min(1000), 1], |draw| f16::from_f32(draw.float() + shift));
            check_middle_axis(&mut draw, &x, 1);
        }
        let x = draw.tensor(&[1, len, 1], |draw| draw.awkward_float().clamp(-3.0, 3.0) as u32);
        check_middle_axis(&mut draw, &x, 1);
    }
}

#[test]
fn the_first_of_the_best_is_found_in_each_of_many_short_rows() {
    let mut draw = Draw::new(17);
    for (rows, len) in [(70, 16), (9, 21), (30, 72), (6, 256), (5, 257)] {
        let x = values(&mut draw, &[rows, len, 1]);
        check_middle_axis(&mut draw, &x, 1);
        let extremes = draw.tensor(&[rows, len, 1], |draw| draw.pick(&[i64::MIN, i64::MAX]));
        check_middle_axis(&mut draw, &extremes, 1);
    }
}

#[test]
fn long_columns_are_selected_in_place_or_from_a_copy() {
    let mut draw = Draw::new(2);
    let x = draw.tensor(&[1, 9000, 4], Draw::float);
    check_middle_axis(&mut draw, &x, 3);
    check_middle_axis(&mut draw, &x, 33);
}

#[test]
fn nan_of_either_sign_is_above_infinity_and_the_zeros_tie() {
    let x = [0.0, -f32::NAN, f32::INFINITY, -0.0, f32::NAN, f32::NEG_INFINITY];
    assert_eq!(top_k(x, 6).unwrap().indices, [1, 4, 2, 0, 3, 5]);
    assert_eq!(argsort(x, 0).unwrap(), [5, 0, 3, 2, 1, 4]);
    assert_eq!(argsort(x.map(bf16::from_f32), 0).unwrap(), [5, 0, 3, 2, 1, 4]);
    assert_eq!((argmax(x, 0).unwrap()[[]], argmin(x, 0).unwrap()[[]]), (1, 5));
    assert_eq!(argmax([false, true, true], 0).unwrap()[[]], 1);
    assert_eq!(sort([3i8, -128, 127], 0).unwrap(), [-128, 3, 127]);
}

#[test]
fn results_can_be_written_to_the_callers_columns() {
    let x = tensor![[3, 1, 2], [4, 6, 5]];
    let (mut values, mut indices) = (Tensor::zeros([2, 4]).unwrap(), [0; 4]);
    TopK::new(2)
        .run_into(&Sequential, &x, values.slice_mut(s![.., 1..3]).unwrap(), &mut indices)
        .unwrap();
    assert_eq!(values, [[0, 3, 2, 0], [0, 6, 5, 0]]);
    assert_eq!(indices, [0, 2, 1, 2]);
    Sort::along(1).run_into(&Sequential, &x, values.slice_mut(s![.., 1..]).unwrap()).unwrap();
    assert_eq!(values, [[0, 1, 2, 3], [0, 4, 5, 6]]);
    let mut positions = Tensor::zeros([2, 4]).unwrap();
    ArgSort::along(1).run_into(&Sequential, &x, positions.slice_mut(s![.., ..3]).unwrap()).unwrap();
    ArgBest::along(1).run_into(&Sequential, &x, positions.slice_mut(s![.., 3]).unwrap()).unwrap();
    assert_eq!(positions, [[1, 2, 0, 0], [0, 2, 1, 1]]);
}

#[test]
fn nested_rows_keep_their_outer_levels() {
    let x = ragged![[[1, 3, 2], [5]], [], [[4, 9]]];
    assert_eq!(ragged::top_k(&x, 2).unwrap().values, ragged![[[3, 2], [5]], [], [[9, 4]]]);
    assert_eq!(ragged::argmax(&x, -1).unwrap().into_ragged().unwrap(), ragged![[1, 0], [], [1]]);
}

#[test]
fn bad_arguments_are_named() {
    fn message<T: std::fmt::Debug>(result: Result<T>) -> String {
        result.unwrap_err().to_string()
    }
    assert_eq!(message(top_k([[1, 2]], 3)), "top_k: k is 3, but axis 1 has only 2 elements");
    assert_eq!(message(top_k(1, 0)), "top_k: axis -1 does not exist at rank 0");
    assert_eq!(message(argmax([[0; 0]; 2], 1)), "argmax: axis 1 of shape [2, 0] is empty");
    assert_eq!(message(ragged::argmin(ragged![[1], [], [2]], -1)), "argmin: row 1 is empty");

    let filtered = |filter| message(TopK::new(1).run_filtered(&Sequential, [[1, 2, 3]], &filter));
    assert!(filtered(Filter::new().allow(&[true])).contains("shape [1], but there are 3 items"));
    let (two_lists, outside) = (ragged![[0], [1]], ragged![[0, 3]]);
    assert!(
        filtered(Filter::new().exclude(&two_lists))
            .contains("2 lists of excluded ids, but 1 queries")
    );
    assert!(
        filtered(Filter::new().exclude(&outside))
            .contains("id 3 (query 0, position 1) is outside the 3")
    );

    let one = || TopKMerge::new(2).part(&[[5]], &[[0]], 0);
    assert!(message(one().run(&Sequential)).contains("query 0 has only 1"));
    assert!(
        message(one().part(&[[1], [2]], &[[0], [0]], 1).run(&Sequential))
            .contains("2 queries, but part 0 has 1")
    );
    assert!(message(one().part(&[[1]], &[[-1]], 1).run(&Sequential)).contains("index -1"));
    assert!(message(TopKMerge::<f32>::new(1).run(&Sequential)).contains("no part"));
}

#[test]
fn one_long_line_uses_threads() {
    let x = Draw::new(3).tensor(&[600_000], Draw::float);
    assert_uses_threads(|backend| drop(TopK::new(5).run(backend, &x).unwrap()));
    assert_uses_threads(|backend| {
        drop(Sort::along(0).run(backend, &x.as_slice()[..20_000]).unwrap())
    });
    let ragged = RaggedTensor::from_row_splits(x, vec![0, 600_000]).unwrap();
    assert_uses_threads(|backend| drop(TopK::new(5).run_ragged(backend, &ragged).unwrap()));
}

#[test]
fn a_large_k_is_exact_for_keys_of_any_span() {
    let mut draw = Draw::new(10);
    for k in [130, 700, 1500, 3001] {
        let x = values(&mut draw, &[1, 3001, 1]);
        check_middle_axis(&mut draw, &x, k);
        let wide = draw.tensor(&[1, 3001, 1], |draw| draw.bits() as i64 >> (k % 64));
        check_middle_axis(&mut draw, &wide, k);
    }
}
