//! Late interaction, held to its definition.

use proptest::prelude::*;
use tensor_core::testing::{assert_same_bits, assert_uses_threads, on_every_backend};
use tensor_ops::{
    Filter, MaxSim, MaxSimSearch, RaggedTensor, Sequential, Tensor, f16, max_sim, ragged,
};

use crate::dense::message;
use crate::ragged::{dense_rows, with_lengths};
use crate::strategies::{Draw, draw, seeded};

fn texts(
    draw: &mut Draw,
    most: usize,
    width: usize,
    value: fn(&mut Draw) -> f32,
) -> RaggedTensor<f32> {
    let len = |draw: &mut Draw| if draw.below(9) == 0 { 55 } else { draw.below(15) };
    let lengths = Vec::from_iter((0..draw.below(most)).map(|_| len(draw)));
    with_lengths(draw, &lengths, &[width], value)
}

fn defined(query: &Tensor<f32>, document: &Tensor<f32>) -> f32 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b);
    let larger = |a: f32, b: f32| if a.is_nan() || a > b { a } else { b };
    let best =
        |token| document.rows().map(|other| dot(token, other)).fold(f32::NEG_INFINITY, larger);
    query.rows().map(best).fold(0.0, |sum, best| sum + best)
}

proptest! {
    #![proptest_config(seeded(24))]

    /// Small integers multiply and add exactly.
    #[test]
    fn scores_lists_and_searches_follow_the_definition(mut draw in draw()) {
        let width = draw.pick(&[0, 1, 3, 9]);
        let value = |draw: &mut Draw| if draw.below(200) == 0 { draw.awkward_float().round() } else { draw.float().round() };
        let (queries, documents) = (texts(&mut draw, 5, width, value), texts(&mut draw, 9, width, value));
        let scores = |query| dense_rows(&documents).map(|document| defined(&query, &document)).collect();
        let expected: Vec<Vec<f32>> = dense_rows(&queries).map(scores).collect();
        let count = documents.nrows();
        let lists = draw.ragged(queries.nrows(), count.min(3), |draw| draw.below(count));
        let listed = Vec::from_iter(lists.rows().zip(&expected).flat_map(|(ids, all)| ids.iter().map(|&id| all[id])));
        let (k, allowed) = (draw.below(5), Vec::from_iter((0..count).map(|_| draw.below(5) > 0)));
        let best = |(all, excluded): (&Vec<f32>, &[usize])| {
            let mut ids = Vec::from_iter((0..count).filter(|id| allowed[*id] && !excluded.contains(id) && !all[*id].is_nan()));
            ids.sort_by(|&a, &b| all[b].total_cmp(&all[a]));
            Vec::from_iter(ids.into_iter().take(k).map(|id| id as i64))
        };
        let hits = RaggedTensor::from_iter(expected.iter().zip(lists.rows()).map(best));
        let filter = Filter::new().allow(&allowed).exclude(&lists);
        on_every_backend(|on| {
            assert_same_bits(MaxSim::new().run(on, &queries, &documents).unwrap().as_slice(), &expected.concat());
            assert_same_bits(MaxSim::new().run_among(on, &queries, &documents, &lists).unwrap().as_slice(), &listed);
            assert_eq!(MaxSimSearch::new(k).run_filtered(on, &documents, &queries, &filter).unwrap().ids, hits);
        });
        let mixed = max_sim(queries.cast::<f64>().unwrap(), documents.cast::<f16>().unwrap()).unwrap();
        assert_same_bits(mixed.cast::<f32>().unwrap().as_slice(), &expected.concat());
    }
}

#[test]
fn a_pair_scores_the_same_bits_alone_and_in_a_batch() {
    let mut draw = Draw::new(5);
    let queries = with_lengths(&mut draw, &[7, 30, 2], &[21], Draw::float);
    let documents = with_lengths(&mut draw, &[13, 60, 5], &[21], Draw::float);
    let all = max_sim(&queries, &documents).unwrap();
    let alone =
        max_sim(queries.slice_rows(1..2).unwrap(), documents.slice_rows(2..).unwrap()).unwrap();
    assert_eq!(alone[[0, 0]].to_bits(), all[[1, 2]].to_bits());
}

#[test]
fn one_query_uses_threads() {
    let (query, documents) =
        (Tensor::<f32>::zeros([1, 16, 32]).unwrap(), Tensor::<f32>::zeros([300, 20, 32]).unwrap());
    assert_uses_threads(|on| drop(MaxSim::new().run(on, &query, &documents).unwrap()));
    assert_uses_threads(|on| {
        assert_eq!(MaxSimSearch::new(2).run(on, &documents, &query).unwrap().ids, ragged![[0, 1]])
    });
}

#[test]
fn errors_name_the_widths_and_the_candidate() {
    assert_eq!(
        message(max_sim([[[1.0]]], [[[1.0, 2.0]]])),
        "max_sim: the queries' tokens have width 1, but the documents' 2"
    );
    assert_eq!(
        message(MaxSim::new().run_among(&Sequential, [[[1.0]]], [[[1.0]]], [[0, 4]])),
        "max_sim: candidate id 4 (query 0, position 1) is outside the 1 items"
    );
}
