//! Every scatter gives the bits of a loop over its index, on every backend and in every layout.

use proptest::prelude::*;
use tensor_core::kernel::{Arithmetic, unravel};
use tensor_core::testing::{assert_same_bits, on_every_backend};
use tensor_ops::{
    Backend, Partition, Reduce, Result, Scatter, ScatterNd, ScatterPlan, ScatterRows, Sharded,
    Tensor, TensorViewMut,
};

use crate::strategies::{Draw, Strided, draw, seeded};

pub const REDUCTIONS: [Reduce; 6] =
    [Reduce::Replace, Reduce::Add, Reduce::Multiply, Reduce::Mean, Reduce::Min, Reduce::Max];

/// A destination and the way it is to be reduced.
struct Case {
    dest: Tensor<f32>,
    reduce: Reduce,
    include_self: bool,
}

impl Case {
    fn new(draw: &mut Draw, shape: &[usize]) -> Self {
        let (reduce, include_self) = (draw.pick(&REDUCTIONS), draw.below(2) == 0);
        Self { dest: draw.tensor(shape, Draw::float), reduce, include_self }
    }

    /// A scalar now and then. NaN and infinity would hide the order of sums, so those get none.
    fn source(&self, draw: &mut Draw, shape: &[usize]) -> Tensor<f32> {
        let awkward = matches!(self.reduce, Reduce::Replace | Reduce::Min | Reduce::Max);
        let shape = if draw.below(6) == 0 { &[] } else { shape };
        draw.tensor(shape, if awkward { Draw::awkward_float } else { Draw::float })
    }

    /// The result of sending each value to the element at its row-major position, in order.
    fn expected(&self, updates: impl Iterator<Item = (usize, f32)>) -> Vec<f32> {
        let mut cells = self.dest.to_vec();
        let mut counts = vec![0; cells.len()];
        for (at, value) in updates {
            let old = (self.include_self || counts[at] > 0).then_some(cells[at]);
            counts[at] += 1;
            cells[at] = match (self.reduce, old) {
                (Reduce::Add | Reduce::Mean, _) => old.unwrap_or(0.0) + value,
                (Reduce::Multiply, Some(old)) => old * value,
                (Reduce::Min, Some(old)) => old.least(value),
                (Reduce::Max, Some(old)) => old.greatest(value),
                _ => value,
            };
        }
        for (cell, count) in cells.iter_mut().zip(counts) {
            if self.reduce == Reduce::Mean && count > 0 {
                *cell /= (count + usize::from(self.include_self)) as f32;
            }
        }
        cells
    }

    /// The result of sending the rows of `src`, of `width` elements, to `rows`.
    fn expected_rows(&self, rows: &[i64], width: usize, src: &Tensor<f32>) -> Vec<f32> {
        self.expected(
            (0..rows.len() * width).map(|n| {
                (rows[n / width] as usize * width + n % width, src.as_slice()[n % src.len()])
            }),
        )
    }

    fn check(
        &self,
        draw: &mut Draw,
        expected: &[f32],
        scatter: impl Fn(&dyn Backend, TensorViewMut<'_, f32>) -> Result<()>,
    ) {
        on_every_backend(|backend| {
            let mut dest = Strided::new(draw, &self.dest);
            scatter(backend, dest.view_mut()).unwrap();
            assert_same_bits(&dest.view().to_vec().unwrap(), expected);
        });
    }

    fn planned(&self, plan: Result<ScatterPlan>) -> ScatterPlan {
        plan.unwrap().reduce(self.reduce).include_self(self.include_self)
    }
}

/// Indices that are uniform, all the same, mostly the same, crowded at the start, or ascending.
fn skewed(draw: &mut Draw, shape: &[usize], bound: usize) -> Tensor<i64> {
    let (kind, hot, len) = (draw.below(6), draw.below(bound), shape.iter().product::<usize>());
    let mut position = 0;
    draw.tensor(shape, |draw| {
        position += 1;
        let uniform = draw.below(bound);
        (match kind {
            0 => hot,
            1 if draw.below(2) == 0 => hot,
            2 => uniform >> draw.below(8),
            3 => (position - 1) * bound / len,
            _ => uniform,
        }) as i64
    })
}

fn offset(coordinates: &[usize], shape: &[usize]) -> usize {
    coordinates.iter().zip(shape).fold(0, |offset, (at, dim)| offset * dim + at)
}

/// Indices that ascend in runs of any length, and skip some places.
fn sorted(draw: &mut Draw, shape: &[usize], bound: usize) -> Tensor<i64> {
    let mut index = draw.tensor(shape, |draw| (draw.below(bound) & !2) as i64);
    index.as_mut_slice().unwrap().sort_unstable();
    index
}

type Spread = fn(&mut Draw, &[usize], usize) -> Tensor<i64>;

fn check_elements(draw: &mut Draw, shape: &[usize], reach: &[usize], axis: usize) {
    check_elements_by(skewed, draw, [shape, reach], axis);
}

fn check_elements_by(spread: Spread, draw: &mut Draw, [shape, reach]: [&[usize]; 2], axis: usize) {
    let case = Case::new(draw, shape);
    let mut stored = reach.to_vec();
    if draw.below(6) == 0 {
        stored[axis + 1..].fill(1);
    }
    let stored = spread(draw, &stored, shape[axis]);
    let (stored, narrow) = (Strided::new(draw, &stored), stored.cast::<i32>().unwrap());
    let index = stored.view().broadcast_to(reach).unwrap();
    let larger = Vec::from_iter(reach.iter().map(|dim| dim + draw.below(3) / 2));
    let src = case.source(draw, &larger);
    let expected = case.expected(index.iter().enumerate().map(|(n, &pick)| {
        let mut at = unravel(n, reach);
        let value = src.as_slice()[offset(&at, src.shape())];
        at[axis] = pick as usize;
        (offset(&at, shape), value)
    }));

    let (src, axis) = (Strided::new(draw, &src), axis as isize);
    let options = Scatter::along(axis).reduce(case.reduce).include_self(case.include_self);
    let form = draw.below(3);
    case.check(draw, &expected, |backend, dest| match form {
        0 => options.run(backend, dest, &index, src.view()),
        1 => options.run(backend, dest, narrow.broadcast_to(reach)?, src.view()),
        _ => {
            let plan = case.planned(ScatterPlan::elements(backend, &index, shape, axis));
            plan.run(backend, dest, src.view())
        }
    });
}

fn check_rows(draw: &mut Draw, rows: usize, width: usize, count: usize) {
    check_rows_by(skewed, draw, [rows, width], count);
}

fn check_rows_by(spread: Spread, draw: &mut Draw, [rows, width]: [usize; 2], count: usize) {
    let case = Case::new(draw, &[rows, width]);
    let (index, src) = (spread(draw, &[count], rows), case.source(draw, &[count, width]));
    let expected = case.expected_rows(index.as_slice(), width, &src);

    let (narrow, src) = (index.cast::<u32>().unwrap(), Strided::new(draw, &src));
    let options = ScatterRows::new().reduce(case.reduce).include_self(case.include_self);
    let plan = |backend: &dyn Backend| case.planned(ScatterPlan::rows(backend, &index, rows));
    let form = draw.below(3);
    case.check(draw, &expected, |backend, dest| match form {
        0 => options.run(backend, dest, &index, src.view()),
        1 => options.run(backend, dest, &narrow, src.view()),
        _ => plan(backend).run(backend, dest, src.view()),
    });

    let mut shards = draw.below(9);
    on_every_backend(|backend| {
        shards = shards % 9 + 1;
        let partition = draw.pick(&[Partition::Mod, Partition::Div]);
        let mut table = Sharded::split(&case.dest, shards, partition).unwrap();
        match form {
            2 => plan(backend).run_sharded(backend, &mut table, src.view()).unwrap(),
            _ => options.run_sharded(backend, &mut table, &index, src.view()).unwrap(),
        }
        assert_same_bits(table.join().unwrap().as_slice(), &expected);
    });
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn scatter_is_a_loop_over_the_index(mut draw in draw()) {
        let rank = 1 + draw.below(4);
        let mut shape = Vec::from_iter((0..rank).map(|_| 1 + draw.below(4)));
        shape[draw.below(rank)] = draw.pick(&[2, 35, 70, 200]);
        let axis = draw.below(rank);
        let mut reach = shape.clone();
        if draw.below(2) == 0 {
            reach.iter_mut().for_each(|dim| *dim = 1 + draw.below(*dim));
        }
        reach[axis] = draw.pick(&[0, 1, 2, 5, 9]);
        check_elements(&mut draw, &shape, &reach, axis);
    }

    #[test]
    fn scatter_rows_is_a_loop_over_the_index_for_any_shard_count(mut draw in draw()) {
        let (rows, width) = (draw.pick(&[1, 2, 7, 40, 300]), draw.pick(&[0, 1, 1, 3, 16, 37, 70]));
        let count = draw.pick(&[0, 1, 4, 60, 1500 / width.max(1)]);
        check_rows(&mut draw, rows, width, count);
    }

    #[test]
    fn scatter_nd_is_a_loop_over_the_coordinates(mut draw in draw()) {
        let shape = Vec::from_iter((0..=draw.below(5)).map(|_| 1 + draw.below(5)));
        let (bounds, row) = shape.split_at(1 + draw.below(shape.len()));
        let list = Vec::from_iter((0..draw.below(3)).map(|_| draw.below(16)));
        let case = Case::new(&mut draw, &shape);
        let slots = skewed(&mut draw, &list, bounds.iter().product());
        let coordinates = slots.as_slice().iter().flat_map(|&slot| unravel(slot as usize, bounds));
        let indices = Tensor::from_vec(coordinates.collect(), [&list[..], &[bounds.len()]].concat());
        let src = case.source(&mut draw, &[&list, row].concat());
        let expected = case.expected_rows(slots.as_slice(), row.iter().product(), &src);

        let indices = Strided::new(&mut draw, &indices.unwrap());
        let options = ScatterNd::new().reduce(case.reduce).include_self(case.include_self);
        let planned = draw.below(2) == 0;
        case.check(&mut draw, &expected, |backend, dest| match planned {
            true => case.planned(ScatterPlan::nd(backend, indices.view(), &shape)).run(backend, dest, &src),
            false => options.run(backend, dest, indices.view(), &src),
        });
    }
}

#[test]
fn long_indices_and_large_planes_keep_the_order_of_the_loop() {
    let mut draw = Draw::new(1);
    check_rows(&mut draw, 200_000, 1, 20_000);
    for _ in 0..3 {
        check_elements(&mut draw, &[3, 50], &[3, 5000], 1);
        check_elements(&mut draw, &[4000, 35], &[1000, 35], 0);
    }
    for width in [2, 3, 5, 7, 9, 40] {
        check_elements(&mut draw, &[6, width], &[150, width], 0);
        check_rows(&mut draw, 30, width, 600 / width.div_ceil(9));
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_few_wide_rows_give_the_same_result_when_cut_into_strips(mut draw in draw()) {
        let (rows, width) = (draw.pick(&[1, 1, 2, 3]), draw.pick(&[256, 401]));
        check_rows(&mut draw, rows, width, 9);
    }

    #[test]
    fn a_sorted_index_keeps_the_order_of_the_loop(mut draw in draw()) {
        let (rows, width) = (draw.pick(&[9, 40, 900]), draw.pick(&[1, 2, 3, 4, 6]));
        check_rows_by(sorted, &mut draw, [rows, width], 700);
        check_elements_by(sorted, &mut draw, [&[rows, width + 1], &[300, width + 1]], 0);
    }

    #[test]
    fn long_lines_and_narrow_rows_keep_the_order_of_the_loop(mut draw in draw()) {
        let (size, len) = (draw.pick(&[7, 30, 2000]), draw.pick(&[128, 131, 600]));
        check_elements(&mut draw, &[3, size], &[3, len], 1);
        let width = draw.pick(&[2, 3, 4, 15]);
        check_rows(&mut draw, size, width, 2400 / width);
    }
}
