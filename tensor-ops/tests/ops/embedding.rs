//! Lookup and pooling.

use proptest::prelude::*;
use tensor_core::kernel::{Arithmetic, cast};
use tensor_core::testing::{
    assert_same_bits, assert_uses_threads, most_tasks, on_every_backend, with_tiny_caches,
};
use tensor_ops::*;

use crate::strategies::{Draw, Strided, draw, seeded};

const COMBINERS: [Combiner; 4] = [Combiner::Sum, Combiner::Mean, Combiner::SqrtN, Combiner::Max];
const PARTITIONS: [Partition; 2] = [Partition::Mod, Partition::Div];
const WIDTHS: [usize; 12] = [0, 1, 2, 3, 5, 8, 17, 31, 64, 127, 200, 300];

/// One loop over the ids, in order.
fn naive_bags(
    table: &Tensor<f32>,
    ids: &RaggedTensor<i64>,
    weights: Option<&[f32]>,
    combiner: Combiner,
) -> Vec<f32> {
    let mut out = Vec::new();
    for bag in ids.row_splits().windows(2) {
        let kept = (bag[0] as usize..bag[1] as usize)
            .map(|at| (ids.flat_values()[[at]], weights.map_or(1.0, |weights| weights[at])));
        let kept = Vec::from_iter(kept.filter(|&(id, _)| id >= 0));
        let weights = kept.iter().map(|&(_, weight)| f64::from(weight));
        let divisor = match combiner {
            Combiner::Mean => weights.sum(),
            Combiner::SqrtN => weights.map(|weight| weight * weight).sum::<f64>().sqrt(),
            _ => kept.len().min(1) as f64,
        };
        for column in 0..table.shape()[1] {
            let values = kept.iter().map(|&(id, weight)| table[[id as usize, column]] * weight);
            let total = match combiner {
                Combiner::Max => values.fold(f32::NEG_INFINITY, f32::max),
                _ => values.fold(0.0, |sum, value| sum + value),
            };
            out.push(if divisor == 0.0 { 0.0 } else { total / divisor as f32 });
        }
    }
    out
}

/// Bags over a table of `rows` rows, in which -1 stands for an id to skip.
fn bags(draw: &mut Draw, rows: usize, width: usize, skips: bool) -> RaggedTensor<i64> {
    // Narrow tables can afford bags that span several sheets of ids.
    let (count, longest) = (draw.below(6), if width < 10 { 400 } else { 12 });
    draw.ragged(count, longest, |draw| {
        draw.below(rows + usize::from(skips)) as i64 - i64::from(skips)
    })
}

proptest! {
    #![proptest_config(seeded(72))]

    #[test]
    fn a_lookup_copies_rows_for_every_shard_count(mut draw in draw(), shards in 1..=9usize) {
        let (rows, width, count) = (1 + draw.below(20), draw.pick(&WIDTHS), draw.pick(&[0, 1, 7, 150]));
        let table = draw.tensor(&[rows, width], Draw::awkward_float);
        let ids = draw.indices(&[if width < 10 { 2 } else { 1 }, count], rows);
        let expected = Vec::from_iter(ids.as_slice().iter().flat_map(|&id| table.row(id as usize).unwrap().to_vec()));
        let sharded = Sharded::split(&table, shards, draw.pick(&PARTITIONS)).unwrap();
        let (strided, narrow_ids) = (Strided::new(&mut draw, &table), Strided::new(&mut draw, &ids.cast::<i32>().unwrap()));
        on_every_backend(|backend| {
            let found = EmbeddingLookup::new().run(backend, &sharded, &ids).unwrap();
            assert_eq!(found.shape(), [ids.shape(), &[width]].concat());
            assert_same_bits(found.as_slice(), &expected);
            let mut out = Strided::new(&mut draw, &Tensor::zeros(found.shape()).unwrap());
            EmbeddingLookup::new().run_into(backend, strided.view(), narrow_ids.view(), out.view_mut()).unwrap();
            assert_same_bits(&out.view().to_vec().unwrap(), &expected);
        });
    }

    #[test]
    fn bags_are_summed_in_id_order_for_every_shard_count(mut draw in draw(), shards in 1..=9usize) {
        let (rows, width, combiner) = (1 + draw.below(20), draw.pick(&WIDTHS), draw.pick(&COMBINERS));
        let (table, skips) = (draw.tensor(&[rows, width], Draw::float), draw.pick(&[false, true]));
        let ids = bags(&mut draw, rows, width, skips);
        let weights = draw.tensor(ids.flat_values().shape(), Draw::float);
        let weights = (combiner != Combiner::Max && draw.below(2) == 0).then_some(weights.as_slice());
        let mut options = EmbeddingBag::new(combiner);
        options = if skips { options.skip_id(-1) } else { options };
        options = weights.into_iter().fold(options, EmbeddingBag::weights);
        let sharded = Sharded::split(&table, shards, draw.pick(&PARTITIONS)).unwrap();
        let expected = naive_bags(&table, &ids, weights, combiner);
        on_every_backend(|backend| {
            let mut out = Strided::new(&mut draw, &Tensor::zeros([ids.nrows(), width]).unwrap());
            options.run_into(backend, &sharded, &ids, out.view_mut()).unwrap();
            assert_same_bits(&out.view().to_vec().unwrap(), &expected);
            assert_same_bits(options.run(backend, &table, &ids).unwrap().as_slice(), &expected);
        });
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn compact_tables_answer_as_their_decoded_values_do(mut draw in draw(), shards in 1..=9usize) {
        let (width, combiner) = (draw.pick(&WIDTHS), draw.pick(&COMBINERS));
        let table = draw.tensor(&[9, width], Draw::float);
        let (ids, bag) = (bags(&mut draw, 9, 100, false), EmbeddingBag::new(combiner));
        let int8 = Int8Table::quantize(&table).unwrap().reshard(shards, Partition::Mod).unwrap();
        let (half, brain) = (table.cast::<f16>().unwrap(), table.cast::<bf16>().unwrap());
        let decoded = [int8.dequantize(), half.cast(), brain.cast()].map(Result::unwrap);
        let [from_int8, from_half, from_brain] = decoded.each_ref().map(|table| naive_bags(table, &ids, None, combiner));
        let rounded_once = Vec::from_iter(from_half.iter().map(|&value| cast::<_, f16>(value)));
        let rows = decoded.each_ref().map(|table| embedding_lookup(table, &ids).unwrap());
        on_every_backend(|backend| {
            assert_same_bits(bag.run(backend, &int8, &ids).unwrap().as_slice(), &from_int8);
            assert_same_bits(bag.run_as::<f32>(backend, &half, &ids).unwrap().as_slice(), &from_half);
            assert_same_bits(bag.run_as::<f32>(backend, &brain, &ids).unwrap().as_slice(), &from_brain);
            assert_same_bits(bag.run(backend, &half, &ids).unwrap().as_slice(), &rounded_once);
            assert_eq!(EmbeddingLookup::new().run(backend, &int8, &ids).unwrap(), rows[0]);
            assert_eq!(EmbeddingLookup::new().run_as::<f32, _>(backend, &half, &ids).unwrap(), rows[1]);
        });
    }

    #[test]
    fn int4_tables_answer_as_their_decoded_values_do(mut draw in draw(), shards in 1..=3usize) {
        let (width, combiner) = (draw.pick(&[0, 2, 4, 6, 8, 10, 18, 34, 64, 66, 126, 300]), draw.pick(&COMBINERS));
        let table = draw.tensor(&[9, width], Draw::float);
        let int4 = Int4Table::quantize(&table).unwrap().reshard(shards, Partition::Div).unwrap();
        let (decoded, ids) = (int4.dequantize().unwrap(), bags(&mut draw, 9, 100, false));
        assert!(table.as_slice().iter().zip(decoded.as_slice()).all(|(x, y)| (x - y).abs() < 0.28));
        let (expected, clipping) = (naive_bags(&decoded, &ids, None, combiner), EmbeddingLookup::new().max_norm(5.0));
        on_every_backend(|backend| {
            assert_same_bits(EmbeddingBag::new(combiner).run(backend, &int4, &ids).unwrap().as_slice(), &expected);
            assert_eq!(clipping.run(backend, &int4, &ids).unwrap(), clipping.run(backend, &decoded, &ids).unwrap());
        });
    }

    #[test]
    fn max_norm_scales_long_rows_before_weighting_and_leaves_the_rest(mut draw in draw()) {
        let width = draw.pick(&WIDTHS[1..]);
        let (table, limit) = (draw.tensor(&[9, width], Draw::float), 2.3 * (width as f64).sqrt());
        let ids = bags(&mut draw, 9, 100, false);
        let weights = draw.tensor(ids.flat_values().shape(), Draw::float);
        let clipped = EmbeddingLookup::new().max_norm(limit).run(&Sequential, &table, Vec::from_iter(0..9)).unwrap();
        for (row, clipped) in table.rows().zip(clipped.rows()) {
            let norm = row.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt();
            if norm <= limit {
                assert_same_bits(clipped, row);
            }
            let scale = (limit / norm).min(1.0);
            assert!(row.iter().zip(clipped).all(|(&x, &y)| (f64::from(x) * scale - f64::from(y)).abs() < 1e-6));
        }
        let expected = naive_bags(&clipped, &ids, Some(weights.as_slice()), Combiner::Mean);
        let bag = EmbeddingBag::new(Combiner::Mean).max_norm(limit).weights(&weights);
        on_every_backend(|backend| assert_same_bits(bag.run(backend, &table, &ids).unwrap().as_slice(), &expected));
        for combiner in [Combiner::Sum, Combiner::Max] {
            let found = EmbeddingBag::new(combiner).max_norm(limit).run(&Sequential, &table, &ids).unwrap();
            assert_same_bits(found.as_slice(), &naive_bags(&clipped, &ids, None, combiner));
        }
    }
}

#[test]
fn shards_are_read_by_their_partition() {
    assert_eq!(embedding_lookup([10, 20, 30, 40], [0, 1, 3]).unwrap(), [10, 20, 40]);
    let lookup = |partition| {
        let table = Sharded::from_shards([tensor![1, 2], tensor![10, 20]], partition).unwrap();
        embedding_lookup(table, [2, 0, 2, 1, 2, 3]).unwrap()
    };
    assert_eq!(lookup(Partition::Mod), [2, 1, 2, 10, 2, 20]);
    assert_eq!(lookup(Partition::Div), [10, 1, 10, 2, 10, 20]);
}

#[test]
fn a_lookup_by_batch_and_field_can_be_regrouped_by_field() {
    let table = tensor![[0, 1], [10, 11], [20, 21]];
    let rows = embedding_lookup(&table, [[0usize, 1, 2], [2, 2, 1]]).unwrap();
    assert_eq!(rows.shape(), [2, 3, 2]);
    let by_field = rows.transpose([1, 0, 2]).unwrap();
    assert_eq!(embedding_lookup(by_field, 1).unwrap(), [[10, 11], [20, 21]]);
}

#[test]
fn ragged_ids_keep_their_structure_even_when_sliced() {
    let ids = ragged![[[0], []], [[2, 1]], []];
    let found = embedding_lookup([true, false, true], ids.view().slice_rows(1..).unwrap());
    assert_eq!(found.unwrap(), ragged![[[true, false]], []]);
}

#[test]
fn the_last_axis_of_the_ids_is_pooled() {
    let (table, sum) = ([1, 10, 100], EmbeddingBag::new(Combiner::Sum));
    assert_eq!(sum.run(&Sequential, table, [0, 2, 2]).unwrap(), Tensor::scalar(201));
    assert_eq!(sum.run(&Sequential, table, [[[0, 1]], [[2, 2]]]).unwrap(), [[11], [200]]);
    let nested = ragged![[[0, 1], []], [[2]]];
    assert_eq!(sum.run_ragged(&Sequential, table, &nested).unwrap(), ragged![[11, 0], [100]]);
    assert!(sum.run(&Sequential, table, &nested).unwrap_err().to_string().contains("run_ragged"));
}

#[test]
fn wide_rows_are_pooled_in_several_passes() {
    let mut draw = Draw::new(1);
    let (table, ids) = (draw.tensor(&[4, 2100], Draw::float), ragged![[3, 0, 1], [], [2]]);
    let expected = naive_bags(&table, &ids, None, Combiner::Mean);
    let mean = EmbeddingBag::new(Combiner::Mean);
    on_every_backend(|backend| {
        assert_same_bits(mean.run(backend, &table, &ids).unwrap().as_slice(), &expected)
    });
}

#[test]
fn the_maximum_keeps_a_nan_and_a_zero_divisor_gives_zeros() {
    let table = tensor![[f32::NAN, -0.0], [1.0, 0.0], [-3.0, -2.0]];
    let maxima = embedding_bag(&table, ragged![[0, 1], [1, 0], [2], []], Combiner::Max).unwrap();
    assert_same_bits(maxima.as_slice(), &[f32::NAN, 0.0, f32::NAN, 0.0, -3.0, -2.0, 0.0, 0.0]);
    let mean = EmbeddingBag::new(Combiner::Mean).weights(&[1.5f64, -1.5]);
    assert_eq!(mean.run(&Sequential, &table, [1, 2]).unwrap(), [0.0, 0.0]);
}

#[test]
fn ids_outside_the_table_follow_the_policy() {
    let (table, ids) = ([1.0f32, 10.0, 100.0], [1, 7, -2, 0]);
    let lookup = |policy| {
        EmbeddingLookup::new().skip_id(0).out_of_range(policy).run(&Sequential, table, ids)
    };
    assert_eq!(lookup(OutOfRange::Skip).unwrap(), [10.0, 0.0, 0.0, 0.0]);
    assert_eq!(lookup(OutOfRange::Row(2)).unwrap(), [10.0, 100.0, 100.0, 0.0]);
    assert_eq!(lookup(OutOfRange::Row(3)).unwrap_err().kind(), ErrorKind::OutOfRange);
    let mean = EmbeddingBag::new(Combiner::Mean).out_of_range(OutOfRange::Skip);
    assert_eq!(mean.run(&Sequential, table, ids).unwrap(), Tensor::scalar(5.5));

    let skipping = |id: i64| EmbeddingLookup::new().skip_id(id).run(&Sequential, table, [u64::MAX]);
    assert!(skipping(-1).is_err(), "the largest u64 is not -1");
    assert_eq!(
        EmbeddingLookup::new().skip_id(u64::MAX).run(&Sequential, table, [u64::MAX]).unwrap(),
        [0.0]
    );
}

#[test]
fn the_first_bad_id_is_named_even_when_there_is_nothing_to_write() {
    let ids = ragged![[0, 1], [], [2, 70000, -1], [9]];
    for width in [0, 40] {
        let table = Tensor::<f32>::zeros([3, width]).unwrap();
        on_every_backend(|backend| {
            let error = EmbeddingBag::new(Combiner::Sum).run(backend, &table, &ids).unwrap_err();
            assert_eq!(
                error.to_string(),
                "embedding_bag: id 70000 (bag 2, position 1) is outside the table's 3 rows"
            );
            let error = EmbeddingLookup::new().run(backend, &table, &ids).unwrap_err();
            assert_eq!(
                error.to_string(),
                "embedding_lookup: id 70000 (at [2, 1]) is outside the table's 3 rows"
            );
        });
    }
}

#[test]
fn options_that_do_not_fit_are_refused() {
    let (table, ids) = (tensor![[1.0f32], [2.0]], ragged![[0, 1], [1]]);
    let refusal =
        |bag: EmbeddingBag<'_>| bag.run(&Sequential, &table, &ids).unwrap_err().to_string();
    let sum = || EmbeddingBag::new(Combiner::Sum);
    assert!(refusal(sum().max_norm(f64::NAN)).contains("max_norm is NaN"));
    assert!(refusal(sum().max_norm(-1.0)).contains("max_norm is -1"));
    assert!(refusal(sum().weights(&[1.0f32])).contains("shape [1], but the ids [3]"));
    assert!(
        refusal(sum().weights(&ragged![[1.0f32], [2.0, 3.0]]))
            .contains("row 0 of the weight tensor has length 1 on axis 1, not 2")
    );
    assert!(refusal(EmbeddingBag::new(Combiner::Max).weights(&[1.0f32; 3])).contains("no weights"));
    assert_eq!(embedding_bag([1, 2], &ids, Combiner::Mean).unwrap_err().kind(), ErrorKind::Type);
    assert_eq!(
        sum().run_into(&Sequential, &table, &ids, &mut [0.0; 3]).unwrap_err().kind(),
        ErrorKind::Shape
    );
    assert_eq!(embedding_lookup(Tensor::scalar(1), [0]).unwrap_err().kind(), ErrorKind::Shape);
}

#[test]
fn large_calls_use_threads_even_for_one_bag_and_small_ones_do_not() {
    let (table, ids) = (Tensor::<f32>::zeros([8, 128]).unwrap(), vec![3; 4000]);
    let sum = EmbeddingBag::new(Combiner::Sum);
    assert_uses_threads(|backend| drop(EmbeddingLookup::new().run(backend, &table, &ids).unwrap()));
    assert_uses_threads(|backend| drop(sum.run(backend, &table, &ids).unwrap()));
    assert_eq!(most_tasks(|backend| drop(sum.run(backend, &table, [[1; 32]; 26]).unwrap())), 0);
}

#[test]
fn a_slice_of_ragged_ids_is_looked_up_as_whichever_kind_it_is() -> Result<()> {
    let (table, ids) = (tensor![[1.0f32], [2.0], [4.0]], ragged![[0, 1, 2], [1]]);
    let (recent, first) = (ids.slice(s![.., -2..])?, ids.slice(s![0])?);
    assert_eq!(embedding_bag(&table, &recent, Combiner::Sum)?, [[6.0], [2.0]]);
    assert_eq!(embedding_lookup(&table, &recent)?, embedding_lookup(&table, ragged![[1, 2], [1]])?);
    assert_eq!(embedding_lookup(&table, &first)?, table);
    Ok(())
}

#[test]
fn an_output_larger_than_the_cache_gets_the_same_rows() {
    let table = Draw::new(9).tensor(&[5, 4096], Draw::float);
    let ids = Vec::from_iter((0..2100).map(|n| n * 7 % 6));
    let rows = EmbeddingLookup::new().skip_id(5).run(&Parallel::new(), &table, &ids).unwrap();
    for (row, id) in rows.rows().zip(ids) {
        assert!(row == table.row(id).unwrap_or(&[0.0; 4096]), "a row of id {id} differs");
    }
}

#[test]
fn bags_written_past_the_cache_get_the_same_sums() {
    let table = Draw::new(11).tensor(&[5, 2064], Draw::float);
    let ids = RaggedTensor::from_iter((0..4100).map(|n| Vec::from_iter(n % 3..n % 5)));
    let sum = EmbeddingBag::new(Combiner::Sum);
    let few = sum.run(&Sequential, &table, ids.slice_rows(..15).unwrap()).unwrap();
    let all = sum.run(&Parallel::new(), &table, &ids).unwrap();
    assert!(all.rows().zip(few.rows().cycle()).all(|(row, due)| row == due));
    let sharded = Sharded::split(&table, 2, Partition::Mod).unwrap();
    assert!(sum.run(&Parallel::new(), &sharded, &ids).unwrap() == all, "shards change the sums");
}

/// Each width takes its own tiles and its own way of copying a row, with and without prefetching
/// and writing past the cache.
#[test]
fn every_width_is_looked_up_and_pooled() {
    let mut draw = Draw::new(12);
    let any = (1..=82).chain([129, 600]).map(|width| (width, &COMBINERS[..]));
    for (width, combiners) in any.chain([128, 135, 136].map(|width| (width, &[Combiner::Sum][..])))
    {
        let (table, combiner) = (draw.tensor(&[40, width], Draw::float), draw.pick(combiners));
        let ids =
            draw.ragged(if width % 16 == 0 { 140 } else { 9 }, 9, |draw| draw.below(41) as i64 - 1);
        let (bytes, pooled) =
            (table.cast::<u8>().unwrap(), naive_bags(&table, &ids, None, combiner));
        let row = |&id: &i64| table.row(id as usize).map_or(vec![0.0; width], <[f32]>::to_vec);
        let rows = Tensor::from_iter(ids.as_slice().iter().flat_map(row));
        let (lookup, bag) =
            (EmbeddingLookup::new().skip_id(-1), EmbeddingBag::new(combiner).skip_id(-1));
        let check = || {
            assert_same_bits(bag.run(&Sequential, &table, &ids).unwrap().as_slice(), &pooled);
            assert_eq!(lookup.run(&Sequential, &table, &ids).unwrap().as_slice(), rows.as_slice());
            assert_eq!(
                lookup.run(&Sequential, &bytes, &ids).unwrap().as_slice(),
                rows.cast::<u8>().unwrap().as_slice()
            );
        };
        check();
        with_tiny_caches(check);
    }
}

#[test]
fn the_maximum_of_a_bag_keeps_nan_and_takes_zero_over_its_negative() {
    let mut draw = Draw::new(5);
    for (width, longest) in [(1, 9), (5, 1200), (20, 9), (70, 9)] {
        for odd in [[f32::NAN, -1.0], [-0.0, 0.0], [f32::INFINITY, f32::NEG_INFINITY]] {
            let table = draw.tensor(&[30, width], |draw| match draw.below(20) {
                0 => draw.pick(&odd),
                _ => draw.float() - 4.0,
            });
            let ids = draw.ragged(6, longest, |draw| draw.below(30) as i64);
            let expected = Vec::from_iter(ids.rows().flat_map(|bag| {
                let table = &table;
                (0..width).map(move |column| {
                    let values = bag.iter().map(|&id| table[[id as usize, column]]);
                    values.reduce(Arithmetic::greatest).unwrap_or(0.0)
                })
            }));
            on_every_backend(|backend| {
                let found = EmbeddingBag::new(Combiner::Max).run(backend, &table, &ids).unwrap();
                assert_same_bits(found.as_slice(), &expected);
            });
        }
    }
}

#[test]
fn a_bag_that_spans_sheets_is_rounded_once() {
    let (table, ids) =
        ([[bf16::ONE; 9]], RaggedTensor::from_iter([3, 1000, 0, 2000].map(|len| vec![0; len])));
    let sums = embedding_bag(table, &ids, Combiner::Sum).unwrap().cast::<f32>().unwrap();
    assert_eq!(sums, [3.0, 1000.0, 0.0, 2000.0].map(|sum| [sum; 9]));
}

#[test]
fn norms_of_huge_and_tiny_doubles_are_right() {
    let close = |actual: &[f64], expected: [f64; 2]| {
        assert!(
            actual.iter().zip(expected).all(|(a, e)| (a / e - 1.0).abs() < 1e-14),
            "{actual:?}"
        );
    };
    for scale in [1e300, 1e-200] {
        let (table, limit) = ([[3.0 * scale, 4.0 * scale]], scale / 2.0);
        let clipped = [0.3 * scale, 0.4 * scale];
        close(
            EmbeddingLookup::new().max_norm(limit).run(&Sequential, table, [0]).unwrap().as_slice(),
            clipped,
        );
        let sum = EmbeddingBag::new(Combiner::Sum).max_norm(limit);
        close(sum.run(&Sequential, table, [0]).unwrap().as_slice(), clipped);
        let sqrtn = EmbeddingBag::new(Combiner::SqrtN).weights(&table[0]);
        close(
            sqrtn.run(&Sequential, [[1.0, 0.0], [0.0, 1.0]], [0, 1]).unwrap().as_slice(),
            [0.6, 0.8],
        );
    }
}
