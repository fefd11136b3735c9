//! Many tables in one call.

use proptest::prelude::*;
use tensor_core::testing::{assert_uses_threads, on_every_backend};
use tensor_ops::*;

use super::{COMBINERS, assert_fails, bags};
use crate::strategies::{Draw, draw, seeded};

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn many_tables_answer_and_learn_as_each_alone(mut draw in draw(), batch in 0..7usize, count in 1..12usize) {
        let parts = Vec::from_iter((0..count).map(|_| {
            let (width, longest) = (draw.pick(&[0, 1, 8, 35]), draw.pick(&[1, 3, 40]));
            let bag = EmbeddingBag::new(draw.pick(&COMBINERS)).skip_id(-1);
            (bag, draw.tensor(&[9, width], Draw::float), bags(&mut draw, batch, longest, 9))
        }));
        let (int4, singles) = (Int4Table::quantize(draw.tensor(&[4, 6], Draw::float)).unwrap(), draw.indices(&[batch], 4));
        let mut alone = vec![embedding_lookup(&int4, &singles).unwrap()];
        alone.extend(parts.iter().map(|(bag, table, ids)| bag.run(&Sequential, table, ids).unwrap()));
        let upstreams = Vec::from_iter(alone.iter().map(|pooled| draw.tensor(pooled.shape(), Draw::float)));
        let (pooled, upstream) = (concat(&alone, 1).unwrap(), concat(&upstreams, 1).unwrap());
        let first = EmbeddingBags::new().part(&EmbeddingBag::new(Combiner::Sum), &int4, &singles);
        let all = parts.iter().fold(first, |all, (bag, table, ids)| all.part(bag, table, ids));
        let fresh = || Vec::from_iter(parts.iter().map(|(_, table, _)| {
            (table.view().to_tensor().unwrap(), Adam::new(0.1).state_for(table).unwrap())
        }));
        let (mut trained, mut gradients) = (fresh(), Vec::new());
        for (((bag, _, ids), (table, adam)), upstream) in parts.iter().zip(&mut trained).zip(&upstreams[1..]) {
            gradients.push(bag.gradient(&Sequential, &*table, ids, upstream).unwrap());
            adam.step_bags(&Sequential, table, bag, ids, upstream).unwrap();
        }
        on_every_backend(|backend| {
            assert_eq!(all.run(backend).unwrap(), pooled);
            assert_eq!(all.gradients(backend, &upstream).unwrap()[1..], gradients);
            let (mut tables, mut steps) = (fresh(), EmbeddingSteps::new().skip(6));
            for ((bag, _, ids), (table, adam)) in parts.iter().zip(&mut tables) {
                steps = steps.part(bag, table, ids, adam);
            }
            steps.run(backend, &upstream).unwrap();
            assert!(tables.iter().zip(&trained).all(|(found, due)| found.0 == due.0));
        });
    }
}

#[test]
fn a_refused_part_is_named_and_no_table_changes() {
    let (mut a, mut b, sum) =
        (tensor![[1.0f32]], tensor![[2.0f32]], EmbeddingBag::new(Combiner::Sum));
    let (mut for_a, mut for_b) =
        (Sgd::new(1.0).state_for(&a).unwrap(), Sgd::new(1.0).state_for(&b).unwrap());
    on_every_backend(|backend| {
        let steps = EmbeddingSteps::new().part(&sum, &mut a, [0], &mut for_a).part(
            &sum,
            &mut b,
            [0],
            &mut for_b,
        );
        assert_fails(steps.run(backend, [[1.0, f32::NAN]]), ErrorKind::InvalidArgument, "part 1");
        let bags = || EmbeddingBags::new().part(&sum, &a, [0]);
        assert_fails(
            bags().part(&sum, &b, [5]).part(&sum, &b, [6]).run(backend),
            ErrorKind::OutOfRange,
            "part 1",
        );
        assert_fails(
            bags().part(&sum, &b, [0, 0]).run(backend),
            ErrorKind::Shape,
            "part 1 has 2 examples, but part 0 has 1",
        );
        assert_fails(bags().part(&sum, &b, [[[0]]]).run(backend), ErrorKind::Shape, "rank 3");
        assert_fails(bags().gradients(backend, [[1.0, 1.0]]), ErrorKind::Shape, "must have [1, 1]");
    });
    assert_eq!((a, for_a.steps()), (tensor![[1.0]], 0));
    assert_fails(EmbeddingBags::new().run(&Sequential), ErrorKind::InvalidArgument, "no table");
}

#[test]
fn many_small_tables_share_the_threads() {
    let (table, sum) = (Tensor::<f32>::zeros([10, 16]).unwrap(), EmbeddingBag::new(Combiner::Sum));
    let all = (0..300).fold(EmbeddingBags::new(), |all, _| all.part(&sum, &table, [[1; 4]; 8]));
    assert_uses_threads(|backend| drop(all.run(backend).unwrap()));
}
