//! Packing, batching by length and sliding windows, held to plain loops.

use proptest::prelude::*;
use tensor_core::testing::on_every_backend;
use tensor_ops::{
    BatchByLength, PackSequences, Packing, RaggedTensor, Sequential, SlidingWindows, Tensor,
    batch_by_length, pack_sequences, ragged, sliding_windows,
};

use crate::dense::message;
use crate::ragged::with_lengths;
use crate::strategies::{draw, seeded};

/// The room that best fit leaves in each row, by looking at every row for every sequence.
fn room_left_by_best_fit(lengths: &[usize], len: usize) -> Vec<usize> {
    let (mut lengths, mut rooms) = (lengths.to_vec(), Vec::new());
    lengths.sort_unstable_by(|a, b| b.cmp(a));
    for own in lengths.into_iter().filter(|&own| own > 0) {
        match rooms.iter_mut().filter(|room| **room >= own).min() {
            Some(room) => *room -= own,
            None => rooms.push(len - own),
        }
    }
    rooms.sort_unstable();
    rooms
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn packed_rows_hold_every_item_once_under_its_labels(mut draw in draw()) {
        let (len, packing) = (draw.pick(&[1, 7, 20, 20, 600]), draw.pick(&[Packing::InOrder, Packing::BestFit, Packing::Split]));
        let longest = if packing == Packing::Split { 3 * len } else { len };
        let lengths = Vec::from_iter((0..1 + draw.below(if len > 99 { 4 } else { 30 })).map(|_| draw.below(longest + 1)));
        let whole = with_lengths(&mut draw, &lengths, &[2], |draw| draw.below(1000) as i32);
        let (x, lengths) = (whole.slice_rows(1..).unwrap(), &lengths[1..]);
        let options = PackSequences::new(len).packing(packing).pad(-1);
        let packed = options.run(&Sequential, &x).unwrap();
        let (mut seen, mut rooms) = (Vec::new(), Vec::new());
        for (row, segments) in packed.segment_ids.rows().enumerate() {
            let used = segments.iter().take_while(|&&segment| segment > 0).count();
            prop_assert!(used > 0 && segments[..used].is_sorted() && segments[used - 1] as usize == packed.sequences[row].len());
            for (column, &segment) in segments.iter().enumerate() {
                let (item, position) = (&packed.values.row(row).unwrap()[2 * column..][..2], packed.positions[[row, column]] as usize);
                if column >= used {
                    prop_assert_eq!((item, segment, position), (&[-1, -1][..], 0, 0));
                    continue;
                }
                let sequence = packed.sequences[row][segment as usize - 1] as usize;
                prop_assert_eq!(item, &x[sequence][2 * position..][..2]);
                seen.push((sequence, position));
            }
            rooms.push(len - used);
        }
        match packing {
            Packing::BestFit => {
                seen.sort_unstable();
                rooms.sort_unstable();
                prop_assert_eq!(rooms, room_left_by_best_fit(lengths, len));
            }
            Packing::Split => prop_assert!(rooms.iter().rev().skip(1).all(|&room| room == 0)),
            _ => prop_assert!(rooms.iter().zip(packed.sequences.rows().skip(1)).all(|(&room, next)| room < lengths[next[0] as usize])),
        }
        prop_assert_eq!(seen, Vec::from_iter(lengths.iter().enumerate().flat_map(|(row, &len)| (0..len).map(move |at| (row, at)))));
        on_every_backend(|on| assert_eq!(options.run(on, &x).unwrap(), packed));
    }

    #[test]
    fn a_batch_takes_as_many_of_the_next_shortest_rows_as_fit(mut draw in draw()) {
        let (scale, tokens, max_rows, padded) = (draw.pick(&[1, 1000]), draw.below(40), draw.pick(&[1, 3, usize::MAX]), draw.below(2) == 0);
        let lengths = Vec::from_iter((0..draw.below(60)).map(|_| scale * draw.below(tokens.min(12) + 1)));
        let tokens = scale * tokens;
        let (mut order, mut expected) = (Vec::from_iter(0..lengths.len() as i64), Vec::<Vec<i64>>::new());
        let len = |row: &i64| lengths[*row as usize];
        order.sort_by_key(len);
        for row in order {
            let cost = |batch: &[i64]| len(&row) + if padded { batch.len() * len(&row) } else { batch.iter().map(len).sum() };
            match expected.last_mut() {
                Some(batch) if batch.len() < max_rows && cost(batch) <= tokens => batch.push(row),
                _ => expected.push(vec![row]),
            }
        }
        let (options, expected) = (BatchByLength::new(tokens).max_rows(max_rows).padded(padded), RaggedTensor::from_iter(expected));
        let shuffled = options.clone().shuffle(3).run(&Sequential, &lengths).unwrap();
        on_every_backend(|on| {
            assert_eq!(options.run(on, &lengths).unwrap(), expected);
            assert_eq!(options.clone().shuffle(3).run(on, &lengths).unwrap(), shuffled);
        });
        let profile = |batches: &RaggedTensor<i64>| {
            let mut all = Vec::from_iter(batches.rows().map(|batch| Vec::from_iter(batch.iter().map(len))));
            all.sort();
            (all, tensor_ops::sort(batches.as_slice(), 0).unwrap())
        };
        prop_assert_eq!(profile(&shuffled), profile(&expected));
    }

    #[test]
    fn windows_are_the_slices_of_each_row(mut draw in draw()) {
        let (size, step, pads, width) = (1 + draw.below(5), 1 + draw.below(6), draw.below(2) == 0, draw.pick(&[1, 3]));
        let lengths = Vec::from_iter((0..draw.below(6)).map(|_| draw.below(14)));
        let x = with_lengths(&mut draw, &lengths, &[width], |draw| draw.below(1000) as i32);
        let options = pads.then_some(-1).into_iter().fold(SlidingWindows::new(size).step(step).axis(1), SlidingWindows::pad);
        let windows = |(row, &len): (&[i32], &usize)| {
            let is_kept = |&start: &usize| start + size <= len || pads && (start == 0 || start - step + size < len);
            let window = |start: usize| (start * width..(start + size) * width).map(|at| *row.get(at).unwrap_or(&-1));
            Vec::from_iter((0..len).step_by(step).filter(is_kept).flat_map(window))
        };
        let expected = Vec::from_iter(x.rows().zip(&lengths).map(windows));
        on_every_backend(|on| {
            let got = options.run_ragged(on, &x).unwrap();
            assert_eq!((got.to_vecs(), got.inner_shape()), (expected.clone(), &[size, width][..]));
            for ((row, &len), expected) in x.rows().zip(&lengths).zip(&expected) {
                let dense = options.run(on, Tensor::from_slice(row, [1, len, width]).unwrap()).unwrap();
                assert_eq!((dense.as_slice(), dense.shape()), (&expected[..], &[1, expected.len() / size / width, size, width][..]));
            }
        });
    }
}

#[test]
fn a_seed_shuffles_alike_in_every_release() {
    let batches =
        BatchByLength::new(4).shuffle(7).run(&Sequential, [2, 2, 2, 2, 1, 4, 2, 1]).unwrap();
    assert_eq!(batches, ragged![[0], [1, 3], [7, 4], [5], [2, 6]]);
}

#[test]
fn errors_name_the_row_and_the_limit() {
    let errors = [
        (
            message(pack_sequences(ragged![[1], [2, 3, 4]], 2)),
            "pack_sequences: sequence 1 has 3 items, but a packed row only 2; `Packing::Split` would cut it",
        ),
        (
            message(pack_sequences([[1]], 0)),
            "pack_sequences: the length is 0, but must be at least 1",
        ),
        (
            message(batch_by_length([1, 9], 8)),
            "batch_by_length: length 9 (of row 1) is outside the budget of 8 tokens",
        ),
        (
            message(batch_by_length([-1], usize::MAX)),
            "batch_by_length: length -1 (of row 0) is outside the budget of 18446744073709551615 tokens",
        ),
        (
            message(sliding_windows([1], 2, 0)),
            "sliding_windows: the size is 2 and the step 0, but both must be at least 1",
        ),
    ];
    errors.iter().for_each(|(got, expected)| assert_eq!(got, expected));
    assert!(pack_sequences([[1]], usize::MAX / 2).is_err());
    assert!(SlidingWindows::new(usize::MAX / 2).pad(0).run(&Sequential, [[1], [2]]).is_err());
}
