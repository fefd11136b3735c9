//! `gather`, `gather_nd`, `gather_elements`, `boolean_mask` and `nonzero`.

use proptest::prelude::*;
use tensor_core::kernel::unravel;
use tensor_core::testing::{assert_uses_threads, on_every_backend};
use tensor_ops::{
    Backend, BooleanMask, Element, ErrorKind, Gather, GatherElements, GatherNd, Nonzero, Result,
    Sequential, Tensor, TensorViewMut, boolean_mask, gather, gather_elements, gather_nd, nonzero,
    stack, tensor,
};

use crate::strategies::{Draw, Strided, draw, seeded};

/// Mostly short axes and one that may be long, so that both few and many slots are read.
fn input(draw: &mut Draw) -> Tensor<i32> {
    let mut shape = Vec::from_iter((0..=draw.below(4)).map(|_| 1 + draw.below(4)));
    let long = draw.below(shape.len());
    shape[long] = draw.pick(&[1, 3, 20, 150]);
    draw.tensor(&shape, |draw| draw.bits() as i32)
}

fn list_shape(draw: &mut Draw) -> Vec<usize> {
    (0..draw.below(3)).map(|_| draw.below(6)).collect()
}

/// The tensor of `shape` whose element at each place is that of `x` at `origin(place)`.
fn picked(
    x: &Tensor<i32>,
    shape: &[usize],
    origin: impl Fn(&[usize]) -> Vec<usize>,
) -> Tensor<i32> {
    let values = (0..shape.iter().product()).map(|n| *x.get(origin(&unravel(n, shape))).unwrap());
    Tensor::from_vec(values.collect(), shape).unwrap()
}

fn check_into(
    draw: &mut Draw,
    expected: &Tensor<i32>,
    run: impl Fn(&dyn Backend, TensorViewMut<'_, i32>) -> Result<()>,
) {
    on_every_backend(|backend| {
        let mut out = Strided::new(draw, &Tensor::zeros(expected.shape()).unwrap());
        run(backend, out.view_mut()).unwrap();
        assert_eq!(&out.view(), expected);
    });
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn gather_replaces_the_axis_with_the_indices(mut draw in draw()) {
        let x = input(&mut draw);
        let (shape, list) = (x.shape(), list_shape(&mut draw));
        let axis = draw.below(x.rank());
        let (batch, after) = (draw.below(axis + 1), axis + list.len());
        let indices = draw.indices(&[&shape[..batch], &list].concat(), shape[axis]);
        let expected = picked(&x, &[&shape[..axis], &list, &shape[axis + 1..]].concat(), |at| {
            let index = *indices.get([&at[..batch], &at[axis..after]].concat()).unwrap();
            [&at[..axis], &[index as usize], &at[after..]].concat()
        });
        let (x, indices) = (Strided::new(&mut draw, &x), Strided::new(&mut draw, &indices));
        let options = Gather::along(axis as isize).batch_dims(batch);
        check_into(&mut draw, &expected, |on, out| options.run_into(on, x.view(), indices.view(), out));
    }

    #[test]
    fn gather_nd_reads_the_slice_at_each_coordinate(mut draw in draw()) {
        let x = input(&mut draw);
        let (batch, rest) = x.shape().split_at(draw.below(x.rank() + 1));
        let (bounds, row) = rest.split_at(draw.below(rest.len() + 1));
        let list = [batch, &list_shape(&mut draw)].concat();
        let mut axes = bounds.iter().cycle();
        let indices = draw.tensor(&[&list[..], &[bounds.len()]].concat(), |draw| {
            draw.below(*axes.next().unwrap()) as u32
        });
        let expected = picked(&x, &[&list, row].concat(), |at| {
            let (item, within) = at.split_at(list.len());
            let coordinate = |axis| *indices.get([item, &[axis]].concat()).unwrap() as usize;
            [&at[..batch.len()], &Vec::from_iter((0..bounds.len()).map(coordinate)), within].concat()
        });
        let options = GatherNd::new().batch_dims(batch.len());
        let (x, indices) = (Strided::new(&mut draw, &x), Strided::new(&mut draw, &indices));
        check_into(&mut draw, &expected, |on, out| options.run_into(on, x.view(), indices.view(), out));
    }

    #[test]
    fn gather_elements_changes_one_coordinate(mut draw in draw()) {
        let x = input(&mut draw);
        let axis = draw.below(x.rank());
        let mut reach = Vec::from_iter(x.shape().iter().map(|&dim| 1 + draw.below(dim)));
        reach[axis] = draw.below(12);
        let index = draw.indices(&reach, x.shape()[axis]);
        let expected = picked(&x, &reach, |at| {
            [&at[..axis], &[*index.get(at).unwrap() as usize], &at[axis + 1..]].concat()
        });
        let (x, index) = (Strided::new(&mut draw, &x), Strided::new(&mut draw, &index));
        let options = GatherElements::along(axis as isize);
        check_into(&mut draw, &expected, |on, out| options.run_into(on, x.view(), index.view(), out));
    }

    #[test]
    fn a_mask_keeps_what_nonzero_lists(mut draw in draw()) {
        let x = input(&mut draw);
        let (outer, rest) = x.shape().split_at(draw.below(x.rank()));
        let (covered, row) = rest.split_at(1 + draw.below(rest.len()));
        let (axis, percent) = (outer.len(), draw.pick(&[0, 2, 50, 100]));
        let mask = draw.tensor(covered, |draw| draw.below(100) < percent);
        let kept = (0..mask.len()).filter(|&n| mask.as_slice()[n]);
        let kept = Vec::from_iter(kept.map(|n| unravel(n, covered).to_vec()));
        let expected = picked(&x, &[outer, &[kept.len()], row].concat(), |at| {
            [&at[..axis], &kept[at[axis]], &at[axis + 1..]].concat()
        });
        let listed = Tensor::from_vec(kept.concat(), [kept.len(), covered.len()]).unwrap();
        let (x, mask) = (Strided::new(&mut draw, &x), Strided::new(&mut draw, &mask));
        on_every_backend(|backend| {
            let masked = BooleanMask::along(axis as isize).run(backend, x.view(), mask.view());
            assert_eq!(masked.unwrap(), expected);
            assert_eq!(Nonzero::new().run(backend, mask.view()).unwrap(), listed.cast().unwrap());
        });
    }
}

#[test]
fn stacked_coordinates_pick_one_element_of_each_row() -> Result<()> {
    let indices = stack(&[Tensor::arange(0, 2, 1)?.unsqueeze(1)?, tensor![[1], [1]]], 2)?;
    assert_eq!(indices, [[[0, 1]], [[1, 1]]]);
    assert_eq!(gather_nd([[0.2, 0.8], [0.4, 0.6]], &indices)?, [[0.8], [0.6]]);
    Ok(())
}

#[test]
fn the_first_bad_index_is_named_with_its_place_and_its_axis() -> Result<()> {
    let (x, mut indices) = (Tensor::<i32>::zeros([2000, 2])?, vec![1; 4000]);
    (indices[2401], indices[3900]) = (2, -1);
    let indices = Tensor::from_vec(indices, [2000, 2])?;
    on_every_backend(|backend| {
        let refusals = [
            ("gather", Gather::along(-1).run(backend, &x, &indices)),
            ("gather_nd", GatherNd::new().run(backend, &x, &indices)),
            ("gather_elements", GatherElements::along(1).run(backend, &x, &indices)),
        ];
        for (name, refusal) in refusals {
            let expected = format!("{name}: index 2 (at [1200, 1]) is outside axis 1 of size 2");
            assert_eq!(refusal.unwrap_err().to_string(), expected);
        }
    });
    Ok(())
}

#[test]
fn indices_are_checked_even_when_the_result_is_empty() -> Result<()> {
    let x = Tensor::<i32>::zeros([3, 0, 4])?;
    assert_eq!(gather_nd(&x, [[1]])?.shape(), [1, 0, 4]);
    assert_eq!(gather(&x, [3, 0], 2)?.shape(), [3, 0, 2]);
    for refusal in [gather_nd(&x, [[3]]), gather_nd(&x, [[0, 0]]), gather(&x, [4], 2)] {
        assert_eq!(refusal.unwrap_err().kind(), ErrorKind::OutOfRange);
    }
    Ok(())
}

#[test]
fn shapes_that_do_not_fit_are_refused() -> Result<()> {
    let x = tensor![[1, 2], [3, 4]];
    let refusals = [
        gather(&x, [0], 2),
        gather(7, [0], 0),
        Gather::along(0).batch_dims(1).run(&Sequential, &x, [0, 0]),
        Gather::along(1).batch_dims(1).run(&Sequential, &x, [0, 0, 0]),
        gather_nd(&x, 0),
        gather_nd(&x, [0, 0, 0]),
        GatherNd::new().batch_dims(usize::MAX).run(&Sequential, &x, Tensor::<i32>::zeros([2, 0])?),
        gather_elements(&x, [0], 0),
        gather_elements(&x, [[0, 0, 0]], 0),
        boolean_mask(&x, true),
        boolean_mask(&x, [true]),
    ];
    for refusal in refusals {
        assert_eq!(refusal.unwrap_err().kind(), ErrorKind::Shape);
    }
    assert_eq!(gather_elements(&x, Tensor::<i32>::zeros([9, 0, 9])?, 0)?.shape(), [9, 0, 9]);
    Ok(())
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_small_result_costs_little_however_large_the_shapes() -> Result<()> {
    let row = tensor![[1], [2]];
    let huge = row.broadcast_to([2, 1 << 50])?;
    assert_eq!(gather(&huge, [7, 1i64 << 49], 1)?, [[1, 1], [2, 2]]);
    assert_eq!(gather_elements(&huge, [[1, 0]], 0)?, [[2, 1]]);
    let hollow = Tensor::<i32>::zeros([1 << 50, 2, 0])?;
    assert_eq!(gather(&hollow, [1], 1)?.shape(), [1 << 50, 1, 0]);
    assert_eq!(gather_nd([0; 0], &hollow)?.shape(), [1 << 50, 2, 0]);
    Ok(())
}

#[test]
fn nan_is_not_zero_and_a_scalar_has_no_coordinates() -> Result<()> {
    assert_eq!(nonzero([0.0, f32::NAN, -0.0, 1e-40])?, [[1], [3]]);
    assert_eq!(nonzero(1.0f32)?.shape(), [1, 0]);
    assert_eq!(nonzero(0.0f32)?.shape(), [0, 0]);
    Ok(())
}

#[test]
fn large_gathers_use_threads() -> Result<()> {
    let (x, pairs) = (Tensor::<i32>::zeros([1 << 17, 2])?, Tensor::<i64>::zeros([1 << 17, 2])?);
    let mask = Tensor::full([1 << 17, 2], true)?;
    assert_uses_threads(|on| drop(Gather::along(1).run(on, &x, [1, 0]).unwrap()));
    assert_uses_threads(|on| drop(GatherNd::new().run(on, &x, &pairs).unwrap()));
    assert_uses_threads(|on| drop(GatherElements::along(0).run(on, &x, &pairs).unwrap()));
    assert_uses_threads(|on| drop(BooleanMask::along(0).run(on, &x, &mask).unwrap()));
    assert_uses_threads(|on| drop(Nonzero::new().run(on, &mask).unwrap()));
    Ok(())
}

#[test]
fn masks_of_many_words_keep_their_order() -> Result<()> {
    let mut draw = Draw::new(1);
    for (percent, width) in [(1, 1), (50, 1), (97, 1), (3, 5), (60, 5)] {
        let mask = draw.tensor(&[3, 1031], |draw| draw.below(100) < percent);
        let x = draw.tensor(&[3, 1031, width], |draw| draw.bits() as i32);
        let kept = Vec::from_iter((0..mask.len()).filter(|&n| mask.as_slice()[n]));
        let rows =
            Vec::from_iter(kept.iter().flat_map(|n| &x.as_slice()[n * width..][..width]).copied());
        let places = Vec::from_iter(kept.iter().flat_map(|&n| [n as i64 / 1031, n as i64 % 1031]));
        on_every_backend(|backend| {
            assert_eq!(BooleanMask::along(0).run(backend, &x, &mask).unwrap().as_slice(), rows);
            assert_eq!(Nonzero::new().run(backend, &mask).unwrap().as_slice(), places);
        });
    }
    Ok(())
}

#[test]
fn masks_move_elements_of_every_size() {
    fn check<T: Element>(x: &Tensor<i32>, mask: &Tensor<bool>) {
        let x = x.cast::<T>().unwrap();
        let kept = x.as_slice().iter().zip(mask.as_slice()).filter(|(_, kept)| **kept);
        let kept = Vec::from_iter(kept.map(|(&value, _)| value));
        on_every_backend(|backend| {
            assert_eq!(BooleanMask::along(0).run(backend, &x, mask).unwrap().as_slice(), kept)
        });
    }

    let mut draw = Draw::new(3);
    let (x, mask) = (
        draw.tensor(&[2100], |draw| draw.bits() as i32),
        draw.tensor(&[2100], |draw| draw.below(3) > 0),
    );
    check::<u8>(&x, &mask);
    check::<i16>(&x, &mask);
    check::<i64>(&x, &mask);
}

#[test]
fn positions_are_right_across_many_short_rows() {
    let mut draw = Draw::new(4);
    for shape in [&[700][..], &[3, 130, 3], &[2, 3, 50, 7], &[2, 2, 1, 90, 2, 3], &[2, 300, 1]] {
        let mask = draw.tensor(shape, |draw| draw.below(3) == 0);
        let marked =
            (0..mask.len()).filter(|&n| mask.as_slice()[n]).flat_map(|n| unravel(n, shape));
        let marked = Vec::from_iter(marked.map(|at| at as i64));
        let (x, axis) = (draw.tensor(shape, |draw| draw.bits() as i32), draw.below(shape.len()));
        let index = draw.indices(shape, shape[axis]);
        let expected = picked(&x, shape, |at| {
            let position = at.iter().zip(shape).fold(0, |position, (at, dim)| position * dim + at);
            [&at[..axis], &[index.as_slice()[position] as usize], &at[axis + 1..]].concat()
        });
        on_every_backend(|backend| {
            assert_eq!(Nonzero::new().run(backend, &mask).unwrap().as_slice(), marked);
            assert_eq!(
                GatherElements::along(axis as isize).run(backend, &x, &index).unwrap(),
                expected
            );
        });
    }
}

#[test]
fn a_bad_index_is_found_wherever_it_is_in_a_long_list() -> Result<()> {
    let x = Tensor::<f32>::zeros([3, 40, 2])?;
    for (position, bad) in [(0, -1), (517, 40), (1202, i64::MIN), (1202, 1 << 32)] {
        let mut list = vec![7; 1203];
        list[position] = bad;
        let planes = Tensor::from_vec(list.repeat(6), [3, 1203, 2])?;
        on_every_backend(|backend| {
            for result in [
                Gather::along(0).run(backend, [0f32; 40], &list),
                Gather::along(1).run(backend, &x, &list),
                Gather::along(1).run(backend, [[0f32; 40]; 3], &list),
                GatherElements::along(1).run(backend, &x, &planes),
            ] {
                assert_eq!(result.unwrap_err().kind(), ErrorKind::OutOfRange);
            }
        });
    }
    Ok(())
}
