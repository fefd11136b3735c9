//! Decoding and sampling: the rules, the chances, and that a seed settles the draws.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use proptest::prelude::*;
use tensor_core::testing::{assert_uses_threads, on_every_backend};
use tensor_ops::{
    Multinomial, NegativeSampler, RaggedTensor, SampleWithin, Sequential, Tensor, TopP, bf16,
    multinomial, multinomial_distinct, ragged, s, sample_negatives, sample_within, top_p,
};

use crate::dense::message;
use crate::strategies::{Draw, draw, seeded};

/// Fails if an outcome is more than five standard deviations from its share of the `weights`.
#[track_caller]
fn assert_drawn_by<K: Hash + Eq + std::fmt::Debug>(
    outcomes: impl IntoIterator<Item = K>,
    weights: impl IntoIterator<Item = (K, f64)>,
) {
    let (mut counts, weights) = (HashMap::<K, f64>::new(), Vec::from_iter(weights));
    outcomes.into_iter().for_each(|outcome| *counts.entry(outcome).or_default() += 1.0);
    let scale = counts.values().sum::<f64>() / weights.iter().map(|pair| pair.1).sum::<f64>();
    for (outcome, weight) in weights {
        let (count, expected) = (counts.remove(&outcome).unwrap_or(0.0), weight * scale);
        let slack = if weight > 0.0 { 5.0 * expected.sqrt() + 1.0 } else { 0.0 };
        assert!(
            (count - expected).abs() <= slack,
            "{outcome:?} came {count} times, not {expected}"
        );
    }
    assert!(counts.is_empty(), "{counts:?} should never come");
}

fn numbered(weights: &[f64]) -> impl Iterator<Item = (i64, f64)> {
    (0..).zip(weights.iter().copied())
}

fn repeated(row: &[f64], times: usize) -> Tensor<f64> {
    Tensor::from_vec(row.repeat(times), [times, row.len()]).unwrap()
}

/// `len` weights, of which a dozen all over the row are not zero.
fn sparse_weights(len: usize) -> Vec<f64> {
    let mut weights = vec![0.0; len];
    (1..=12).for_each(|n| weights[(n * len - 1) / 12] = n as f64);
    weights
}

/// The tokens that are kept and their probabilities, by sorting all.
fn by_sorting(logits: &[f64], p: f64, temperature: f64, k: usize) -> Vec<(i64, f64)> {
    let mut tokens = Vec::from_iter(numbered(logits).filter(|token| token.1 > f64::NEG_INFINITY));
    tokens.sort_by(|a, b| b.1.partial_cmp(&a.1).unwrap());
    tokens.truncate(k);
    let peak = tokens[0].1;
    tokens.iter_mut().for_each(|token| token.1 = ((token.1 - peak) / temperature).exp());
    let (total, mut mass) = (tokens.iter().map(|token| token.1).sum::<f64>(), 0.0);
    tokens.retain(|token| {
        let is_kept = mass == 0.0 || p == 1.0 || mass < p * total;
        mass += if is_kept { token.1 } else { 0.0 };
        is_kept
    });
    tokens.into_iter().map(|(token, weight)| (token, weight / mass)).collect()
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn top_p_keeps_what_sorting_everything_would(mut draw in draw()) {
        let (len, scale, ties) = (draw.pick(&[1, 9, 65, 400, 3000]), draw.pick(&[0.1, 1.0, 4.0, 400.0]), draw.below(3) == 0);
        let mut logits = draw.tensor(&[2, len], |draw| match f64::from(draw.float()) * scale {
            _ if draw.below(9) == 0 => f64::NEG_INFINITY,
            logit if ties => logit.round(),
            logit => logit,
        });
        logits.as_mut_slice().unwrap().iter_mut().step_by(len).for_each(|first| *first = 0.0);
        let (p, temperature) = (draw.pick(&[0.0, 0.3137, 0.9013, 0.999_973, 1.0]), draw.pick(&[0.3, 1.0, 2.0]));
        let k = (draw.below(3) == 0).then(|| 1 + draw.below(len));
        let options = k.into_iter().fold(TopP::new(p).temperature(temperature), TopP::top_k);
        let (got, tokens) = (options.run(&Sequential, &logits).unwrap(), options.sample(&Sequential, &logits, 1).unwrap());
        for (row, logits) in logits.rows().enumerate() {
            let (indices, shares): (Vec<_>, Vec<_>) = by_sorting(logits, p, temperature, k.unwrap_or(len)).into_iter().unzip();
            prop_assert_eq!(&got.indices[row], &indices[..]);
            prop_assert!(got.probabilities[row].iter().zip(shares).all(|(a, b)| (a - b).abs() < 1e-12));
            prop_assert!(indices.contains(&tokens[[row]]));
        }
        on_every_backend(|on| {
            assert_eq!(options.run(on, &logits).unwrap(), got);
            assert_eq!(options.sample(on, &logits, 1).unwrap(), tokens);
        });
    }

    #[test]
    fn draws_depend_on_neither_threads_nor_the_cut_of_a_batch(mut draw in draw()) {
        let (count, longest) = (draw.pick(&[0, 1, 5, 40]), draw.pick(&[3, 90, 700]));
        let rows = (0..5).map(|_| Vec::from_iter((0..=draw.below(longest)).map(|_| draw.float().exp())));
        let weights = RaggedTensor::from_iter(rows);
        let (tail, on) = (weights.slice_rows(2..).unwrap(), &Sequential);
        let (options, within) = (Multinomial::new(count), SampleWithin::new(count));
        let (with, without) = (options.run(on, &weights, 9).unwrap(), options.run_distinct(on, &weights, 9).unwrap());
        let (items, sampler) = (within.run(on, &weights, 9).unwrap(), NegativeSampler::new(on, weights.as_slice()).unwrap());
        let positives = ragged![[0], [], [1, 0], [2], [0]];
        let (negatives, others) = (sampler.run(on, [5, count], 9).unwrap(), sampler.run_excluding(on, &positives, count, 9).unwrap());
        on_every_backend(|on| {
            assert_eq!(options.run(on, &weights, 9).unwrap(), with);
            assert_eq!(options.run_distinct(on, &weights, 9).unwrap(), without);
            assert_eq!(within.run(on, &weights, 9).unwrap(), items);
            assert_eq!(sampler.run(on, [5, count], 9).unwrap(), negatives);
            assert_eq!(sampler.run_excluding(on, &positives, count, 9).unwrap(), others);
        });
        prop_assert_eq!(options.clone().first_row(2).run(on, &tail, 9).unwrap(), with.slice_rows(2..).unwrap());
        prop_assert_eq!(options.first_row(2).run_distinct(on, &tail, 9).unwrap(), without.slice_rows(2..).unwrap());
        prop_assert_eq!(within.first_row(2).run(on, &tail, 9).unwrap().values, items.values.slice_rows(2..).unwrap());
        prop_assert_eq!(sampler.first_row(2).run(on, [3, count], 9).unwrap(), negatives.slice_rows(2..).unwrap());
        let tokens = TopP::new(0.8).sample(on, &weights, 9).unwrap();
        prop_assert_eq!(TopP::new(0.8).first_row(2).sample(on, &tail, 9).unwrap(), tokens.slice_rows(2..).unwrap());

        prop_assert_eq!(&weights.gather_within(&items.indices).unwrap(), &items.values);
        for (drawn, row) in without.rows().chain(items.indices.rows()).zip(weights.rows().cycle()) {
            prop_assert_eq!([HashSet::<_>::from_iter(drawn).len(), drawn.len()], [count.min(row.len()); 2]);
        }
    }
}

#[test]
fn draws_with_replacement_follow_the_weights() {
    // These count running totals, search them, spin a wheel, and look at a table.
    for (len, rows, count) in [(12, 900, 5), (70, 300, 20), (5000, 60, 70), (70, 1, 20_000)] {
        let weights = sparse_weights(len);
        let drawn = multinomial(repeated(&weights, rows), count, 1).unwrap();
        assert_drawn_by(drawn.into_vec(), numbered(&weights));
        assert_drawn_by(
            sample_negatives(&weights, [4000, 5], 1).unwrap().into_vec(),
            numbered(&weights),
        );
    }
}

#[test]
fn draws_without_replacement_follow_the_weights_that_are_left() {
    // These take from a wheel, draw again after a repeat, and run a race.
    for (len, count) in [(320, 2), (20, 15), (50, 48)] {
        let weights = sparse_weights(len);
        let (drawn, total) = (
            multinomial_distinct(repeated(&weights, 3000), count, 1).unwrap(),
            weights.iter().sum::<f64>(),
        );
        let pairs = numbered(&weights).flat_map(|(a, first)| {
            numbered(&weights).map(move |(b, second)| {
                ([a, b], if a == b { 0.0 } else { first * second / (total - first) })
            })
        });
        assert_drawn_by(drawn.rows().map(|row| [row[0], row[1]]), pairs);
        assert!(drawn.rows().all(|row| row.len() == count.min(12)));
    }
    for len in [12, 4000] {
        let steep = Vec::from_iter((0..len).map(|n| if n < 12 { 1e-20f64.powi(n) } else { 0.0 }));
        assert_eq!(multinomial_distinct(&steep, 13, 1).unwrap()[0], Vec::from_iter(0..12));
    }
}

#[test]
fn every_ordered_pair_of_a_row_is_as_likely() {
    for len in [4, 33] {
        let drawn =
            sample_within(Tensor::<u8>::zeros([30_000, len]).unwrap(), 2, 1).unwrap().indices;
        let pairs =
            (0..len as i64).flat_map(|a| (0..len as i64).map(move |b| ([a, b], f64::from(a != b))));
        assert_drawn_by(drawn.rows().map(|row| [row[0], row[1]]), pairs);
    }
}

#[test]
fn every_position_of_a_long_row_is_as_likely_to_come_last() {
    for k in [8, 20] {
        let drawn = sample_within(Tensor::<u8>::zeros([8000, 150]).unwrap(), k, 1).unwrap().indices;
        assert_drawn_by(drawn.rows().map(|row| row[k - 1]), numbered(&[1.0; 150]));
        assert!(drawn.rows().all(|row| HashSet::<_>::from_iter(row).len() == k));
    }
}

#[test]
fn tokens_are_drawn_by_the_probabilities_that_are_kept() {
    let logits = [0.0, 2.0, f64::NEG_INFINITY, 1.0, 1.0, 1.5, 1.0, -1.0];
    for (p, k) in [(0.7, None), (1.0, None), (0.85, Some(4))] {
        let options = k.into_iter().fold(TopP::new(p).temperature(1.5), TopP::top_k);
        let tokens = options.sample(&Sequential, repeated(&logits, 4000), 1).unwrap();
        assert_drawn_by(tokens.into_vec(), by_sorting(&logits, p, 1.5, k.unwrap_or(8)));
    }
}

#[test]
fn negatives_leave_out_the_positives_however_heavy() {
    for heavy in [5.0, 1e18] {
        let sampler = NegativeSampler::new(&Sequential, [1.0, heavy, 3.0, 0.0]).unwrap();
        let drawn = sampler.run_excluding(&Sequential, [[1, 1]], 4000, 1).unwrap();
        assert_drawn_by(drawn.into_vec(), numbered(&[1.0, 0.0, 3.0]));
    }
}

#[test]
fn a_seed_gives_the_same_draws_in_every_release() {
    let weights = Vec::from_iter((1..=100).map(f64::from));
    let sampler = NegativeSampler::new(&Sequential, &weights).unwrap();
    let drawn = [
        multinomial(&weights, 4, 7).unwrap().into_vec(),
        multinomial(weights.repeat(9), 4, 7).unwrap().into_vec(),
        multinomial(&weights, 200, 7).unwrap().slice(s![..4]).unwrap().to_vec().unwrap(),
        multinomial_distinct(&weights, 4, 7).unwrap()[0].to_vec(),
        multinomial_distinct(&weights, 50, 7).unwrap()[0][..4].to_vec(),
        sample_within(repeated(&weights.repeat(10), 1), 4, 7).unwrap().indices[0].to_vec(),
        sample_within(repeated(&weights, 1), 50, 7).unwrap().indices[0][..4].to_vec(),
        sampler.run(&Sequential, [2, 2], 7).unwrap().into_vec(),
        TopP::new(0.9)
            .temperature(30.0)
            .sample(&Sequential, repeated(&weights, 4), 7)
            .unwrap()
            .into_vec(),
        TopP::new(1.0)
            .temperature(30.0)
            .sample(&Sequential, repeated(&weights, 4), 7)
            .unwrap()
            .into_vec(),
        TopP::new(0.9)
            .temperature(30.0)
            .top_k(20)
            .sample(&Sequential, repeated(&weights, 4), 7)
            .unwrap()
            .into_vec(),
        multinomial_distinct(weights.repeat(9), 4, 7).unwrap()[0].to_vec(),
        sample_within(repeated(&weights.repeat(10), 1), 500, 7).unwrap().indices[0][496..].to_vec(),
        sampler.run_excluding(&Sequential, [[76, 99], [25, 0]], 2, 7).unwrap().into_vec(),
        sampler
            .run_excluding(&Sequential, RaggedTensor::from_iter([Vec::from_iter(5..100)]), 4, 7)
            .unwrap()
            .into_vec(),
    ];
    let pinned = [
        [77, 63, 99, 31],
        [796, 275, 887, 768],
        [60, 59, 99, 10],
        [77, 63, 99, 31],
        [65, 81, 84, 16],
        [609, 409, 996, 101],
        [60, 40, 97, 9],
        [76, 99, 25, 89],
        [84, 65, 59, 98],
        [84, 65, 59, 98],
        [90, 97, 93, 94],
        [796, 267, 887, 768],
        [411, 950, 940, 554],
        [60, 59, 83, 89],
        [3, 1, 3, 2],
    ];
    assert_eq!(drawn, pinned);
}

#[test]
fn extreme_temperatures_and_halves_work() {
    let logits = [1.0, 3.0, f32::NEG_INFINITY, 2.0];
    let keep = |temperature| {
        TopP::new(0.9).temperature(temperature).run(&Sequential, logits).unwrap().indices
    };
    assert_eq!((keep(1e-300), keep(f64::INFINITY)), (ragged![[1]], ragged![[1, 3, 0]]));
    let even = top_p(vec![bf16::ONE; 1024], 0.5).unwrap().probabilities;
    assert_eq!(even[0], [bf16::from_f32(1.0 / 512.0); 512]);
}

#[test]
fn one_long_row_uses_threads() {
    let row = Draw::new(1).tensor(&[400_000], |draw| draw.float().exp());
    assert_uses_threads(|on| drop(TopP::new(0.1).run(on, &row).unwrap()));
    assert_uses_threads(|on| drop(Multinomial::new(1).run(on, &row, 1).unwrap()));
}

#[test]
fn errors_name_the_value_and_its_place() {
    let (nan, on) = (f64::NAN, &Sequential);
    let sampler = NegativeSampler::new(on, [1, 0]).unwrap();
    let errors = [
        (message(top_p([1.0], 1.5)), "top_p: p is 1.5, but must be from 0 to 1"),
        (
            message(TopP::new(1.0).temperature(nan).run(on, [1.0])),
            "top_p: the temperature is NaN, but must be above 0",
        ),
        (
            message(TopP::new(1.0).top_k(2).run(on, [1.0])),
            "top_p: k is 2, but a row has only 1 logits",
        ),
        (message(TopP::new(1.0).top_k(0).run(on, [1.0])), "top_p: k is 0, but must be at least 1"),
        (
            message(top_p([[1.0, 2.0], [0.0, nan]], 0.5)),
            "top_p: row 1 has a logit of NaN at position 1",
        ),
        (message(top_p([f64::NEG_INFINITY], 0.5)), "top_p: row 0 has no logit above -inf"),
        (message(TopP::new(0.5).sample(on, ragged![[1.0], []], 1)), "top_p: row 1 is empty"),
        (
            message(top_p([[[1.0]]], 0.5)),
            "top_p: the logits have rank 3, but must be one row or a list of rows",
        ),
        (
            message(multinomial([[1, 2], [3, -4]], 1, 1)),
            "multinomial: weight -4 (at position 1 of row 1) is negative or not finite",
        ),
        (
            message(multinomial([0.0; 9], 1, 1)),
            "multinomial: none of the 9 weights of row 0 is above 0",
        ),
        (
            message(multinomial([f64::MAX; 2], 1, 1)),
            "multinomial: the sum of the weights of row 0 overflows",
        ),
        (
            message(sample_negatives([nan; 9], [1, 1], 1)),
            "sample_negatives: weight NaN (at position 0) is negative or not finite",
        ),
        (
            message(sampler.run_excluding(on, [[1], [0]], 1, 1)),
            "sample_negatives: row 1 excludes every id whose weight is above 0",
        ),
        (
            message(SampleWithin::new(1).run_rows(on, [[1]], [3], 1)),
            "sample_within: index 3 (at [0]) is outside the tensor's 1 rows",
        ),
    ];
    errors.iter().for_each(|(got, expected)| assert_eq!(got, expected));
}
