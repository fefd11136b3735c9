use proptest::prelude::*;
use tensor_core::testing::on_every_backend;
use tensor_ops::*;

use super::{by_coordinates, message, shape};
use crate::strategies::{Draw, Strided, draw, seeded};

fn check_concat(draw: &mut Draw, shapes: &[Vec<usize>], axis: usize) {
    let parts = Vec::from_iter(shapes.iter().map(|shape| draw.indices(shape, 1000)));
    let mut shape = shapes[0].clone();
    shape[axis] = shapes.iter().map(|shape| shape[axis]).sum();
    let expected = by_coordinates(&shape, |mut at| {
        let mut part = 0;
        while at[axis] >= shapes[part][axis] {
            at[axis] -= shapes[part][axis];
            part += 1;
        }
        *parts[part].get(at).unwrap()
    });
    let parts = Vec::from_iter(parts.iter().map(|part| Strided::new(draw, part)));
    let views = Vec::from_iter(parts.iter().map(Strided::view));
    on_every_backend(|backend| {
        let mut out = Strided::new(draw, &Tensor::zeros(&shape).unwrap());
        Concat::along(axis as isize).run_into(backend, &views, out.view_mut()).unwrap();
        assert_eq!(out.view(), expected);
    });
}

fn check_tile(draw: &mut Draw, shape: &[usize], multiples: &[usize]) {
    let x = draw.indices(shape, 1000);
    let added = multiples.len() - shape.len();
    let own = [&vec![1; added], shape].concat();
    let tiled = Vec::from_iter(own.iter().zip(multiples).map(|(len, times)| len * times));
    let expected = by_coordinates(&tiled, |at| {
        *x.get(Vec::from_iter(at[added..].iter().zip(shape).map(|(at, len)| at % len))).unwrap()
    });
    let x = Strided::new(draw, &x);
    on_every_backend(|backend| {
        assert_eq!(Tile::new(multiples).run(backend, x.view()).unwrap(), expected);
    });
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn concat_puts_parts_end_to_end(mut draw in draw(), rank in 1..4usize, parts in 1..5usize) {
        let (shape, axis) = (shape(&mut draw, rank), draw.below(rank));
        let mut shapes = vec![shape; parts];
        shapes.iter_mut().for_each(|shape| shape[axis] = draw.below(4));
        check_concat(&mut draw, &shapes, axis);
    }

    #[test]
    fn stack_puts_part_i_at_position_i(mut draw in draw(), rank in 0..4usize, parts in 1..4usize) {
        let (mut shape, axis) = (shape(&mut draw, rank), draw.below(rank + 1));
        let parts = Vec::from_iter((0..parts).map(|_| draw.indices(&shape, 1000)));
        shape.insert(axis, parts.len());
        let expected = by_coordinates(&shape, |mut at| *parts[at.remove(axis)].get(at).unwrap());
        on_every_backend(|backend| {
            assert_eq!(Stack::along(axis as isize).run(backend, &parts).unwrap(), expected);
        });
    }

    #[test]
    fn tile_repeats_along_each_axis(mut draw in draw(), rank in 0..4usize, added in 0..2usize) {
        let shape = shape(&mut draw, rank);
        let choices = [0, 1, 1, 1, 2, 2, 3];
        let multiples = Vec::from_iter((0..rank + added).map(|_| draw.pick(&choices)));
        check_tile(&mut draw, &shape, &multiples);
    }
}

#[test]
fn joins_and_tiles_hold_across_blocks() {
    let mut draw = Draw::new(2);
    for (rows, widths) in [(1500, [1, 1]), (300, [7, 2]), (3, [1500, 700])] {
        check_concat(&mut draw, &widths.map(|width| vec![rows, width]), 1);
    }
    check_tile(&mut draw, &[500, 1], &[1, 7]);
    check_tile(&mut draw, &[3], &[900]);
    check_tile(&mut draw, &[2, 1100], &[2, 2]);
}

#[test]
fn parts_that_do_not_fit_are_named() {
    let parts = [tensor![[1, 2]], tensor![[3, 4]], tensor![[5]]];
    assert_eq!(
        message(concat(&parts, 0)),
        "concat: part 2 has shape [1, 1], but part 0 has [1, 2]: only axis 0 may differ"
    );
    assert_eq!(message(stack(&parts, 0)), "stack: part 2 has shape [1, 1], but part 0 has [1, 2]");
    assert_eq!(message(stack(&parts[..0], 0)), "stack: there are no parts to join");
    assert_eq!(message(concat(&[1, 2], 0)), "concat: axis 0 does not exist at rank 0");
}

#[test]
fn tile_refuses_too_few_multiples_and_results_too_large() {
    assert_eq!(
        message(tile([[1, 2]], [2])),
        "tile: shape [1, 2] needs 2 multiples, but [2] were given"
    );
    for multiple in [usize::MAX, usize::MAX / 16] {
        assert_eq!(tile([1, 2], [multiple]).unwrap_err().kind(), ErrorKind::OutOfMemory);
    }
}

#[test]
fn a_transposed_part_of_any_size_and_type_is_copied_exactly() {
    fn check<T: Element>(draw: &mut Draw, [rows, columns]: [usize; 2], every_backend: bool) {
        let x = draw.tensor(&[rows, columns], |draw| draw.bits().cast::<T>());
        let expected =
            Tensor::from_fn([columns, rows], |n| x.as_slice()[n % rows * columns + n / rows])
                .unwrap();
        let check = |backend: &dyn Backend| {
            let turned = Concat::along(0).run(backend, &[x.transpose([1, 0]).unwrap()]).unwrap();
            assert!(turned == expected, "{rows} by {columns}");
        };
        if every_backend { on_every_backend(check) } else { check(&Sequential) }
    }
    let mut draw = Draw::new(17);
    for shape in [[2, 2], [3, 70], [70, 3], [16, 16], [17, 67], [130, 21]] {
        check::<u8>(&mut draw, shape, true);
        check::<i16>(&mut draw, shape, true);
        check::<i32>(&mut draw, shape, true);
        check::<i64>(&mut draw, shape, true);
    }
    // Tiles are staged once a copy outgrows the cache.
    let rows = 2 * tensor_core::kernel::cache_sizes().own / (8 * 129) + 3;
    check::<i64>(&mut draw, [rows, 129], false);
}
