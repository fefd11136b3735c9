//! Bags with a weight for each head, held to a bag for each head.

use proptest::prelude::*;
use tensor_core::testing::{assert_same_bits, assert_uses_threads, on_every_backend};
use tensor_ops::{
    Combiner, EmbeddingBag, Int4Table, Int8Table, Partition, Sequential, Sharded, Tensor,
    embedding_bag_heads, f16, ragged, s, stack,
};

use crate::dense::message;
use crate::ragged::with_lengths;
use crate::strategies::{Draw, draw, seeded};

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn each_head_has_the_bits_of_its_own_bag(mut draw in draw()) {
        let (heads, width) = (draw.pick(&[1, 2, 3, 10]), draw.pick(&[0, 1, 3, 5, 8, 9, 20, 32, 40, 96]));
        let lengths = Vec::from_iter((0..draw.below(5)).map(|_| draw.pick(&[0, 1, 3, 9, 30, 150])));
        let ids = with_lengths(&mut draw, &lengths, &[], |draw| draw.below(12) as i32 - 1);
        let (table, weights) = (draw.tensor(&[11, heads, width], Draw::float), draw.tensor(&[ids.as_slice().len(), heads], Draw::float));
        let bag = EmbeddingBag::new(draw.pick(&[Combiner::Sum, Combiner::Mean, Combiner::SqrtN])).skip_id(-1);
        let by_head = |table: &Tensor<f32>| {
            let pool = |head: usize| {
                let weights = weights.slice(s![.., head]).unwrap();
                bag.clone().weights(&weights).run(&Sequential, table.slice(s![.., head]).unwrap(), &ids).unwrap()
            };
            stack(&Vec::from_iter((0..heads).map(pool)), 1).unwrap()
        };
        let (expected, sharded) = (by_head(&table), Sharded::split(&table, 3, Partition::Mod).unwrap());
        on_every_backend(|on| {
            let got = bag.run_heads(on, &sharded, &ids, ids.with_flat_values(weights.clone()).unwrap()).unwrap();
            assert_eq!(got.shape(), expected.shape());
            assert_same_bits(got.as_slice(), expected.as_slice());
        });

        let (flat, on) = (table.reshape([11, heads * width]).unwrap(), &Sequential);
        let decoded = |rows: Tensor<f32>| by_head(&rows.reshape(table.shape()).unwrap());
        let halves = flat.cast::<f16>().unwrap();
        let expected = decoded(halves.cast().unwrap()).cast::<f16>().unwrap();
        assert_same_bits(bag.run_heads(on, &halves, &ids, &weights).unwrap().as_slice(), expected.as_slice());
        if let Ok(bytes) = Int8Table::quantize(&flat) {
            let expected = decoded(bytes.dequantize().unwrap());
            assert_same_bits(bag.run_heads(on, &bytes, &ids, &weights).unwrap().as_slice(), expected.as_slice());
        }
        if let Ok(nibbles) = Int4Table::quantize(&flat) {
            let expected = decoded(nibbles.dequantize().unwrap());
            assert_same_bits(bag.run_heads(on, &nibbles, &ids, &weights).unwrap().as_slice(), expected.as_slice());
        }
    }
}

#[test]
fn one_huge_bag_is_shared_by_heads() {
    let (table, weights) =
        (Tensor::<f32>::zeros([1, 8, 32]).unwrap(), Tensor::<f32>::zeros([3000, 8]).unwrap());
    let sum = EmbeddingBag::new(Combiner::Sum);
    assert_uses_threads(|on| drop(sum.run_heads(on, &table, [0; 3000], &weights).unwrap()));
}

#[test]
fn errors_name_what_does_not_fit() {
    let pool = |id, weights: &[[f32; 2]], combiner| {
        message(embedding_bag_heads([[1.0f32; 4]], ragged![[], [id]], weights, combiner))
    };
    let errors = [
        (
            pool(1, &[[1.0; 2]], Combiner::Sum),
            "id 1 (bag 1, position 0) is outside the table's 1 rows",
        ),
        (
            pool(0, &[[1.0; 2]; 2], Combiner::Sum),
            "the weights have shape [2, 2], but need the ids' [1] and an axis of heads",
        ),
        (
            pool(0, &[[1.0; 2]], Combiner::Max),
            "weights for each head go with no max combiner, max_norm or other weights",
        ),
        (
            message(embedding_bag_heads([[1.0f32; 4]], [[0]], [[1.0f32; 3]], Combiner::Sum)),
            "the weights are for 3 heads, but the table's rows have shape [4]",
        ),
    ];
    errors
        .iter()
        .for_each(|(got, expected)| assert_eq!(*got, format!("embedding_bag_heads: {expected}")));
}
