use proptest::prelude::*;
use tensor_core::testing::on_every_backend;
use tensor_ops::*;

use super::{Tree, nested, with_lengths, without_first_row};
use crate::dense::message;
use crate::strategies::{Draw, Strided, draw, seeded};

/// `a - b` for trees of one depth, where a list of one item in `b` is repeated.
fn difference(a: &Tree<i32>, b: &Tree<i32>, sign: i32) -> Tree<i32> {
    if let (Tree::Leaf(a), Tree::Leaf(b)) = (a, b) {
        return Tree::Leaf(sign * (a - b));
    }
    let pairs = a.items().iter().zip(b.items().iter().cycle());
    Tree::List(pairs.map(|(a, b)| difference(a, b, sign)).collect())
}

fn check(x: &RaggedView<'_, i32>, other: impl RaggedOperand<i32>, trees: [&Tree<i32>; 2]) {
    on_every_backend(|backend| {
        let forward = Binary::Subtract.run_ragged(backend, x, &other).unwrap();
        assert_eq!(Tree::of(forward), difference(trees[0], trees[1], 1));
        let backward = Binary::Subtract.run_ragged(backend, &other, x).unwrap();
        assert_eq!(Tree::of(backward), difference(trees[0], trees[1], -1));
    });
}

fn small(draw: &mut Draw) -> i32 {
    draw.below(1000) as i32
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn operands_combine_as_lists_do(mut draw in draw(), rows in 0..6usize, depth in 1..4usize) {
        let inner = draw.pick(&[&[][..], &[], &[3], &[2, 2], &[0]]);
        let x = nested(&mut draw, rows + 1, depth, inner, small);
        let (x, tree) = without_first_row(&x);

        let mut shape = [&[rows][..], &vec![1; depth], inner].concat();
        shape.iter_mut().for_each(|len| *len = draw.pick(&[*len, *len, 1]));
        let dense = draw.tensor(&shape, small);
        check(&x, Strided::new(&mut draw, &dense).view(), [&tree, &Tree::of(dense)]);

        let same = ragged::multiply(&x, 3).unwrap();
        check(&x, &same, [&tree, &Tree::of(same.clone())]);

        let axis = depth + draw.below(inner.len() + 1);
        let sum = ReduceSum::along(axis as isize).keepdims(true);
        let sums = sum.run_ragged(&Sequential, &x).unwrap();
        check(&x, &sums, [&tree, &Tree::of(sums.clone())]);
    }
}

#[test]
fn values_per_row_hold_across_blocks() {
    let mut draw = Draw::new(13);
    for (lengths, width) in
        [([1, 0, 2500, 0, 17, 900], 1), ([1, 0, 500, 0, 17, 2], 3), ([1, 2, 0, 1, 0, 0], 1300)]
    {
        let x = with_lengths(&mut draw, &lengths, &[width], small);
        let (x, tree) = without_first_row(&x);
        let per_row = draw.tensor(&[5, 1, width], small);
        check(&x, &per_row, [&tree, &Tree::of(per_row.clone())]);
    }
}

#[test]
fn only_a_zero_that_divides_something_is_an_error() {
    let x = ragged![[4, 6], [], [9, 3, 6]];
    assert_eq!(ragged::divide(&x, [[2], [0], [3]]).unwrap(), ragged![[2, 3], [], [3, 1, 2]]);
    let zero = ragged![[1, 1], [], [1, 0, 0]];
    assert_eq!(message(ragged::divide(&x, zero)), "divide: 3 is divided by zero at [2, 1]");
}

#[test]
fn operands_that_do_not_fit_are_explained() {
    let x = ragged![[1, 2], [3]];
    assert_eq!(
        message(ragged::add(&x, ragged![[1, 2], [3, 4]])),
        "add: row 1 of the second operand has length 2 on axis 1, not 1"
    );
    assert_eq!(
        message(ragged::less(&x, ragged![[1, 2]])),
        "less: the second operand has 1 rows, not 2"
    );
    assert_eq!(
        message(ragged::add(&x, [1, 2])),
        "add: shape [2] does not fit the ragged operand: axis 1 is ragged; \
         one value for each row has shape [2, 1]"
    );
    assert!(message(ragged::add(&x, [[1], [2], [3]])).ends_with("that has 2 rows"));
    assert!(message(ragged::add(&x, [[[1]]])).ends_with("that has only 2 axes"));
    assert_eq!(message(ragged::add(1, 2)), "add: neither operand is ragged");
}
