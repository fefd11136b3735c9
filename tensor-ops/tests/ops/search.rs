//! Fused search, filters and re-ranking, against a plain `f64` loop.

use proptest::prelude::*;
use tensor_core::testing::{assert_same_bits, assert_uses_threads, on_every_backend};
use tensor_ops::*;

use crate::strategies::{Draw, Strided, draw, seeded};

const METRICS: [Metric; 3] = [Metric::InnerProduct, Metric::Cosine, Metric::SquaredL2];

fn naive_score(metric: Metric, query: &[f32], item: &[f32]) -> f32 {
    let sum = |term: fn(f64, f64) -> f64| {
        query.iter().zip(item).fold(0.0, |sum, (&q, &x)| sum + term(q.into(), x.into()))
    };
    let norms = sum(|q, _| q * q).sqrt() * sum(|_, x| x * x).sqrt();
    (match metric {
        Metric::InnerProduct => sum(|q, x| q * x),
        Metric::Cosine if norms == 0.0 => 0.0,
        Metric::Cosine => sum(|q, x| q * x) / norms,
        _ => sum(|q, x| (q - x) * (q - x)),
    }) as f32
}

/// Each query's best `k` among the items that pass, as ids and scores.
fn naive_search(
    (table, queries): (&Tensor<f32>, &Tensor<f32>),
    (metric, k): (Metric, usize),
    passes: impl Fn(usize, usize) -> bool,
) -> (RaggedTensor<i64>, RaggedTensor<f32>) {
    let rows = Vec::from_iter(queries.rows().enumerate().map(|(number, query)| {
        let scored = table.rows().map(|item| naive_score(metric, query, item)).enumerate();
        let mut hits =
            Vec::from_iter(scored.filter(|&(id, score)| !score.is_nan() && passes(number, id)));
        let sign = if metric == Metric::SquaredL2 { 1.0 } else { -1.0 };
        hits.sort_by(|a, b| (sign * a.1).partial_cmp(&(sign * b.1)).unwrap());
        hits.into_iter()
            .take(k)
            .map(|(id, score)| (id as i64, score))
            .unzip::<_, _, Vec<_>, Vec<_>>()
    }));
    (rows.iter().map(|row| row.0.clone()).collect(), rows.into_iter().map(|row| row.1).collect())
}

#[track_caller]
fn assert_hits(hits: Result<Hits>, (ids, scores): &(RaggedTensor<i64>, RaggedTensor<f32>)) {
    let hits = hits.unwrap();
    assert_eq!(hits.ids, *ids);
    assert_same_bits(hits.scores.flat_values().as_slice(), scores.flat_values().as_slice());
}

/// Vectors among which are duplicates, near-ties that `f32` sums would misorder, zeros, NaN,
/// infinities, and magnitudes whose products overflow or vanish in `f32`.
fn vectors(draw: &mut Draw, count: usize, centre: &[f32]) -> Tensor<f32> {
    let (mut rows, style) = (Vec::<Vec<f32>>::new(), draw.below(4));
    for row in 0..count {
        let (kind, scale) = (draw.below(12), draw.pick(&[1e-30, 1e-20, 1e19, 1e30]));
        let earlier = rows.get(draw.below(row + 1)).cloned();
        let fresh = Vec::from_iter(centre.iter().map(|&centre| match (style, kind) {
            (1, _) => centre + draw.float() * 1e-6,
            (2, 1) => draw.awkward_float(),
            (2, 2) => 0.0,
            (3, 1..4) => draw.float() * scale,
            _ => draw.float(),
        }));
        rows.push(earlier.filter(|_| kind == 0).unwrap_or(fresh));
    }
    Tensor::from_vec(rows.concat(), [count, centre.len()]).unwrap()
}

fn table_and_queries(draw: &mut Draw) -> (Tensor<f32>, Tensor<f32>) {
    let (items, width) =
        draw.pick(&[(0, 3), (5, 0), (7, 1), (70, 7), (100, 37), (60, 64), (450, 4)]);
    let (centre, count) =
        (draw.tensor(&[width], Draw::float), draw.pick(&[0, 1, 2, 3, 3, 4, 4, 5, 5]));
    (vectors(draw, items, centre.as_slice()), vectors(draw, count, centre.as_slice()))
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn search_is_exact_for_any_batch_and_shard_count(mut draw in draw(), shards in 1..=9usize, k in 0..9usize) {
        let ((table, queries), metric) = (table_and_queries(&mut draw), draw.pick(&METRICS));
        let (search, expected) = (Search::new(k).metric(metric), naive_search((&table, &queries), (metric, k), |_, _| true));
        let sharded = Sharded::split(&table, shards, draw.pick(&[Partition::Mod, Partition::Div])).unwrap();
        on_every_backend(|backend| assert_hits(search.run(backend, &sharded, &queries), &expected));
        let (table, strided) = (Strided::new(&mut draw, &table), Strided::new(&mut draw, &queries));
        assert_hits(search.run(&Sequential, table.view(), strided.view()), &expected);
        for (number, query) in queries.rows().enumerate() {
            let alone = search.run(&Sequential, table.view(), query).unwrap();
            assert_eq!(alone.ids[0], expected.0[number]);
            assert_same_bits(&alone.scores[0], &expected.1[number]);
        }
    }
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn filters_and_candidate_lists_narrow_the_search(mut draw in draw(), k in 1..9usize) {
        let ((table, queries), metric) = (table_and_queries(&mut draw), draw.pick(&METRICS));
        let (items, search) = (table.shape()[0], Search::new(k).metric(metric));
        let lists = draw.ragged(queries.shape()[0], items, |draw| draw.below(items) as u32);
        let (listed, allowed) = (|query: usize, id| lists[query].contains(&(id as u32)), draw.tensor(&[items], |draw| draw.below(3) > 0));
        let filtered = naive_search((&table, &queries), (metric, k), |query, id| allowed[[id]] && !listed(query, id));
        let among = naive_search((&table, &queries), (metric, k), listed);
        let scores = Vec::from_iter(lists.rows().zip(queries.rows()).flat_map(|(list, query)| {
            list.iter().map(|&id| naive_score(metric, query, table.row(id as usize).unwrap()))
        }));
        let filter = Filter::new().exclude(&lists).allow(&allowed);
        on_every_backend(|backend| {
            assert_hits(search.run_filtered(backend, &table, &queries, &filter), &filtered);
            assert_hits(search.run_among(backend, &table, &queries, &lists), &among);
            let found = Score::new().metric(metric).run(backend, &table, &queries, &lists).unwrap();
            assert_same_bits(found.flat_values().as_slice(), &scores);
        });
    }

    #[test]
    fn compact_tables_are_searched_as_their_decoded_values(mut draw in draw(), width in 1..50usize, count in 1..7usize) {
        let (table, queries) = (draw.tensor(&[40, width], Draw::float), draw.tensor(&[count, width], Draw::float));
        let metric = draw.pick(&METRICS);
        let (half, int8) = (table.cast::<f16>().unwrap(), Int8Table::quantize(&table).unwrap().reshard(3, Partition::Mod).unwrap());
        let (brain, double) = (table.cast::<bf16>().unwrap(), table.cast::<f64>().unwrap());
        let decoded = [half.cast(), int8.dequantize(), brain.cast(), double.cast()];
        let expected = decoded.map(|table| naive_search((&table.unwrap(), &queries), (metric, 4), |_, _| true));
        let search = Search::new(4).metric(metric);
        on_every_backend(|backend| {
            assert_hits(search.run(backend, &half, &queries), &expected[0]);
            assert_hits(search.run(backend, &int8, &queries), &expected[1]);
            assert_hits(search.run(backend, &brain, &queries), &expected[2]);
            assert_hits(search.run(backend, &double, &queries), &expected[3]);
        });
    }

    #[test]
    fn int4_and_growing_tables_are_searched_as_their_values(mut draw in draw(), half in 1..25usize, count in 1..7usize) {
        let (table, queries) = (draw.tensor(&[40, 2 * half], Draw::float), draw.tensor(&[count, 2 * half], Draw::float));
        let (int4, metric) = (Int4Table::quantize(&table).unwrap().reshard(3, Partition::Mod).unwrap(), draw.pick(&METRICS));
        let mut growing = GrowingTable::from_rows(table, Initializer::uniform(0.0, 4.0)).unwrap();
        growing.grow_to(43).unwrap();
        let expected = [int4.dequantize(), growing.to_tensor()].map(|table| naive_search((&table.unwrap(), &queries), (metric, 9), |_, _| true));
        let search = Search::new(9).metric(metric);
        on_every_backend(|backend| {
            assert_hits(search.run(backend, &int4, &queries), &expected[0]);
            assert_hits(search.run(backend, &growing, &queries), &expected[1]);
        });
    }

    #[test]
    fn searches_of_partitions_merge_into_the_search_of_the_whole(mut draw in draw(), k in 0..9usize) {
        let ((table, queries), metric) = (table_and_queries(&mut draw), draw.pick(&METRICS));
        let (search, cut) = (Search::new(k).metric(metric), draw.below(table.shape()[0] + 1));
        let [low, high] = [table.slice_rows(..cut), table.slice_rows(cut..)].map(|part| search.run(&Sequential, part.unwrap(), &queries).unwrap());
        let merge = TopKMerge::new(k).order(metric.order()).part(&high.scores, &high.ids, cut);
        let merged = merge.part(&low.scores, &low.ids, 0).run_ragged(&Sequential).unwrap();
        assert_hits(search.run(&Sequential, &table, &queries), &(merged.indices, merged.values));
    }
}

#[test]
fn search_is_exact_where_queries_and_columns_fill_a_vector_or_spill_over() {
    let wave =
        |count, width, step: f32| Tensor::from_fn([count, width], |n| (n as f32 * step).sin());
    for (count, width) in [(8, 31), (9, 32), (16, 35), (17, 16), (32, 9), (33, 67), (49, 17)] {
        let (table, queries) = (wave(25, width, 1.7).unwrap(), wave(count, width, 0.9).unwrap());
        let expected = naive_search((&table, &queries), (Metric::InnerProduct, 2), |_, _| true);
        let search = Search::new(2).metric(Metric::InnerProduct);
        on_every_backend(|backend| assert_hits(search.run(backend, &table, &queries), &expected));
    }
}

#[test]
fn more_queries_than_a_block_are_all_answered() {
    let mut draw = Draw::new(4);
    let (table, queries) =
        (draw.tensor(&[20, 3], Draw::float), draw.tensor(&[300, 3], Draw::float));
    let expected = naive_search((&table, &queries), (Metric::InnerProduct, 2), |_, _| true);
    on_every_backend(|backend| {
        assert_hits(Search::new(2).run(backend, &table, &queries), &expected)
    });
}

#[test]
fn ties_go_to_the_lowest_id_and_nan_is_never_a_hit() {
    let items = tensor![[f32::NAN, 1.0], [0.0, 0.0], [2.0, 0.0], [1.0, 0.0], [-1.0, 0.0]];
    let hits = Search::new(usize::MAX)
        .metric(Metric::Cosine)
        .run(&Sequential, &items, [1.0, 0.0])
        .unwrap();
    assert_eq!(hits.ids, ragged![[2, 3, 1, 4]]);
    assert_eq!(hits.scores, ragged![[1.0, 1.0, 0.0, -1.0]]);
}

#[test]
fn mismatches_give_both_sizes() {
    let (items, query) = (Tensor::<f32>::zeros([4, 3]).unwrap(), [0.0; 3]);
    let message = search(&items, [0.0; 2], 1).unwrap_err().to_string();
    assert_eq!(message, "search: the queries have width 2, but the table's rows 3");
    let message = score(&items, query, ragged![[0], [1]]).unwrap_err().to_string();
    assert_eq!(message, "score: there are 2 lists of candidate ids, but 1 queries");
    let message = score(&items, query, ragged![[0, 4]]).unwrap_err().to_string();
    assert_eq!(message, "score: candidate id 4 (query 0, position 1) is outside the 4 items");
    let masked =
        Search::new(1).run_filtered(&Sequential, &items, query, &Filter::new().allow(&[true; 5]));
    assert_eq!(
        masked.unwrap_err().to_string(),
        "search: the allow mask has shape [5], but there are 4 items"
    );
}

#[test]
fn one_query_uses_threads() {
    let items = Tensor::<f32>::zeros([20_000, 8]).unwrap();
    assert_uses_threads(|backend| drop(Search::new(1).run(backend, &items, [1.0; 8]).unwrap()));
}

#[test]
fn an_f64_row_too_small_for_f32_keeps_its_direction_in_a_batch() {
    let mut rows = Vec::from_iter((1..40).map(|n| [1.0, f64::from(n)]));
    rows.push([1e-60, 0.0]);
    let hits = Search::new(1).metric(Metric::Cosine).run(&Sequential, &rows, [[1.0, 0.0]; 4]);
    assert_eq!(hits.unwrap().ids, ragged![[39], [39], [39], [39]]);
}

#[test]
fn each_part_of_a_filter_narrows_it_further() -> Result<()> {
    let (items, queries) = ([[5.0], [4.0], [3.0], [2.0], [1.0]], [[1.0], [1.0]]);
    let (seen, blocked) = (ragged![[0u32], []], ragged![[0i64], [2, 0]]);
    let masks = [[true, false, true, true, true], [true, true, true, false, true]];
    let filter = Filter::new().exclude(&seen).allow(&masks[0]).exclude(&blocked).allow(&masks[1]);
    let passing = ragged![[2, 4], [4]];
    assert_eq!(Search::new(5).run_filtered(&Sequential, items, queries, &filter)?.ids, passing);
    let scores = [[5, 4, 3, 2, 1]; 2];
    assert_eq!(TopK::new(5).run_filtered(&Sequential, scores, &filter)?.indices, passing);
    Ok(())
}

#[test]
fn every_item_of_a_long_table_is_seen_once() {
    for items in [384 * 32, 384 * 33, 384 * 65 - 7] {
        let table = Tensor::from_fn([items, 1], |id| id as f32).unwrap();
        let hits = search(&table, [[1.0], [-1.0], [2.0]], items).unwrap();
        assert!(hits.ids[0].iter().rev().copied().eq(0..items as i64));
        assert!(hits.ids[1].iter().copied().eq(0..items as i64));
    }
}

#[test]
fn the_cosine_of_huge_and_tiny_doubles_is_right() {
    let table = [[0.0, 0.0], [3e300, 4e300], [4e-200, 3e-200], [-1.0, 0.0]];
    for queries in [1, 5] {
        let hits = Search::new(3)
            .metric(Metric::Cosine)
            .run(&Sequential, table, vec![[2.0, 0.0]; queries])
            .unwrap();
        assert_eq!((&hits.ids[0], &hits.scores[0]), (&[2, 1, 0][..], &[0.8, 0.6, 0.0][..]));
    }
}

/// Enough items for shortlists to fill and be pruned, and enough queries for several blocks.
#[test]
fn many_queries_and_a_large_k_are_exact() {
    let mut draw = Draw::new(21);
    for (metric, k) in METRICS.into_iter().flat_map(|metric| [(metric, 1), (metric, 30)]) {
        let centre = draw.tensor(&[3], Draw::float);
        let (table, queries) =
            (vectors(&mut draw, 400, centre.as_slice()), vectors(&mut draw, 35, centre.as_slice()));
        let expected = naive_search((&table, &queries), (metric, k), |_, _| true);
        let search = Search::new(k).metric(metric);
        tensor_core::testing::with_tiny_caches(|| {
            assert_hits(search.run(&Sequential, &table, &queries), &expected)
        });
        assert_hits(search.run(&Parallel::new(), &table, &queries), &expected);
    }
}

/// The items differ by about one step of the integer codes that nominate them.
#[test]
fn items_that_rounding_would_misorder_are_told_apart() {
    let mut draw = Draw::new(8);
    for (metric, width) in METRICS.into_iter().flat_map(|metric| [(metric, 2), (metric, 21)]) {
        let (centre, step) = (draw.tensor(&[width], Draw::float), 3e-5 * (width as f32).sqrt());
        let table =
            Tensor::from_fn([700, width], |n| centre.as_slice()[n % width] + step * draw.float())
                .unwrap();
        let queries = draw.tensor(&[9, width], Draw::float);
        let expected = naive_search((&table, &queries), (metric, 2), |_, _| true);
        assert_hits(Search::new(2).metric(metric).run(&Sequential, &table, &queries), &expected);
    }
}

#[test]
fn repeated_candidates_and_excluded_items_take_no_place_among_the_best() -> Result<()> {
    let (table, queries) = (Tensor::from_fn([100, 1], |id| id as f32)?, [[1.0]; 4]);
    let lists = RaggedTensor::from_iter(
        [0; 4].map(|_| Vec::from_iter((0..100).chain([99; 30]).chain([98; 3]))),
    );
    let best = RaggedTensor::from_iter([0; 4].map(|_| Vec::from_iter(60..100)));
    on_every_backend(|backend| {
        assert_eq!(
            Search::new(3).run_among(backend, &table, queries, &lists).unwrap().ids[3],
            [99, 98, 97]
        );
        let hits =
            Search::new(3).run_filtered(backend, &table, queries, &Filter::new().exclude(&best));
        assert_eq!(hits.unwrap().ids[3], [59, 58, 57]);
    });
    Ok(())
}
