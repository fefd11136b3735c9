use tensor_core::testing::{assert_same_bits, most_tasks, on_every_backend};
use tensor_ops::*;

use super::{dense_rows, skewed, with_lengths};
use crate::strategies::Draw;

const LENGTHS: [&[usize]; 4] = [&[], &[0, 0], &[0, 3, 1, 0, 0, 40, 8, 0], &[2, 4200, 0, 2049, 17]];

#[test]
fn softmax_gives_each_row_the_bits_of_the_dense_row() {
    for (lengths, inner) in LENGTHS.into_iter().flat_map(|all| [(all, &[][..]), (all, &[3])]) {
        let x = with_lengths(&mut Draw::new(9), lengths, inner, Draw::float);
        let expected =
            Vec::from_iter(dense_rows(&x).flat_map(|row| softmax(row, 0).unwrap().to_vec()));
        on_every_backend(|backend| {
            let result = Softmax::along(1).run_ragged(backend, &x).unwrap();
            assert_eq!(result.row_splits(), x.row_splits());
            assert_same_bits(result.flat_values().as_slice(), &expected);
        });
    }
}

#[test]
fn a_uniform_axis_is_that_of_the_flat_values() {
    let x = with_lengths(&mut Draw::new(10), LENGTHS[2], &[2, 5], Draw::float);
    let flat = x.flat_values();
    assert_eq!(*ragged::log_softmax(&x, 2).unwrap().flat_values(), log_softmax(flat, 1).unwrap());
    assert_eq!(
        *ragged::l2_normalize(&x, -1).unwrap().flat_values(),
        l2_normalize(flat, 2).unwrap()
    );
}

#[test]
fn cumsum_matches_a_loop_with_every_option() {
    let options = [(false, false), (true, false), (false, true), (true, true)];
    for (lengths, width) in LENGTHS.into_iter().flat_map(|all| [(all, 1), (all, 2)]) {
        let x = with_lengths(&mut Draw::new(11), lengths, &[width], |draw| draw.bits() as i32);
        for (exclusive, reverse) in options {
            let scan = |row: Tensor<i32>| {
                let (mut out, mut totals) = (row.to_vec(), vec![0i32; width]);
                for n in (0..out.len()).map(|n| if reverse { row.len() - 1 - n } else { n }) {
                    let before = totals[n % width];
                    totals[n % width] = before.wrapping_add(out[n]);
                    out[n] = if exclusive { before } else { totals[n % width] };
                }
                out
            };
            let expected = Vec::from_iter(dense_rows(&x).flat_map(scan));
            let cumsum = Cumsum::along(1).exclusive(exclusive).reverse(reverse);
            on_every_backend(|backend| {
                assert_eq!(
                    cumsum.run_ragged(backend, &x).unwrap().flat_values().as_slice(),
                    expected
                );
            });
        }
    }
}

#[test]
fn cumsum_of_floats_is_the_same_on_every_backend_and_in_a_slice() {
    let x = with_lengths(&mut Draw::new(12), LENGTHS[3], &[], Draw::float);
    let expected = ragged::cumsum(&x, 1).unwrap();
    on_every_backend(|backend| {
        let tail = Cumsum::along(1).run_ragged(backend, x.view().slice_rows(1..).unwrap()).unwrap();
        assert_same_bits(tail.flat_values().as_slice(), &expected.flat_values().as_slice()[2..]);
    });
}

#[test]
fn cumsum_of_halves_accumulates_in_f32() {
    let x = RaggedTensor::from_row_splits(vec![f16::ONE; 3000], vec![0, 3000]).unwrap();
    assert_eq!(ragged::cumsum(&x, 1).unwrap().flat_values()[[2999]], f16::from_f32(3000.0));
}

#[test]
fn one_long_row_is_shared_between_threads() {
    let x = skewed();
    assert!(most_tasks(|backend| drop(Softmax::along(1).run_ragged(backend, &x))) > 3);
    assert!(most_tasks(|backend| drop(Cumsum::along(1).run_ragged(backend, &x))) > 3);
    assert!(most_tasks(|backend| drop(Binary::Add.run_ragged(backend, &x, [[1.0]; 99]))) > 3);
}

#[test]
fn an_axis_across_rows_is_refused() {
    assert_eq!(
        ragged::softmax(ragged![[1.0]], 0).unwrap_err().to_string(),
        "softmax: axis 0 runs across rows; it must be the last ragged axis, 1, or a later one"
    );
}
