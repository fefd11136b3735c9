//! Gradients of lookups, bags and the loss.

use proptest::prelude::*;
use tensor_core::testing::{assert_same_bits, assert_uses_threads, on_every_backend};
use tensor_ops::*;

use super::{COMBINERS, assert_fails, bags};
use crate::strategies::{Draw, Strided, draw, seeded};

/// In `-1..1`, and never near another, so that no maximum is tied.
fn smooth(draw: &mut Draw) -> f64 {
    draw.bits() as i64 as f64 / i64::MAX as f64
}

/// Holds `gradient` to central differences of `loss` around `x`.
#[track_caller]
fn assert_slopes(x: &Tensor<f64>, gradient: &[f64], loss: impl Fn(&Tensor<f64>) -> f64) {
    const STEP: f64 = 1e-6;
    assert_eq!(gradient.len(), x.len());
    for (at, &found) in gradient.iter().enumerate() {
        let moved =
            |by| Tensor::from_fn(x.shape(), |n| x.as_slice()[n] + if n == at { by } else { 0.0 });
        let slope = (loss(&moved(STEP).unwrap()) - loss(&moved(-STEP).unwrap())) / (2.0 * STEP);
        assert!(
            (slope - found).abs() < 1e-6,
            "element {at} has the gradient {found} and the slope {slope}"
        );
    }
}

fn inner(a: &[f64], b: &Tensor<f64>) -> f64 {
    a.iter().zip(b.as_slice()).map(|(a, b)| a * b).sum()
}

fn dense(gradient: &SparseRows<f64>, table: &Tensor<f64>) -> Tensor<f64> {
    assert!(gradient.ids().as_slice().is_sorted_by(|a, b| a < b));
    let mut all = Tensor::zeros(table.shape()).unwrap();
    scatter_rows(&mut all, gradient.ids(), gradient.rows()).unwrap();
    all
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn gradients_of_bags_agree_with_finite_differences(mut draw in draw(), clips: bool) {
        let (width, combiner) = (draw.pick(&[1, 3, 9]), draw.pick(&COMBINERS));
        // Scaled down to one value, rows of one column would tie.
        let clips = clips && width > 1;
        let (table, ids) = (draw.tensor(&[5, width], smooth), bags(&mut draw, 4, 5, 6));
        let weights = draw.tensor(ids.flat_values().shape(), |draw| 1.5 + smooth(draw));
        let upstream = draw.tensor(&[4, width], smooth);
        let plain = EmbeddingBag::new(combiner).skip_id(-1).out_of_range(draw.pick(&[OutOfRange::Skip, OutOfRange::Row(2)]));
        let plain = if clips { plain.max_norm(0.55 * (width as f64).sqrt()) } else { plain };
        let loss = |bag: &EmbeddingBag<'_>, table: &Tensor<f64>| inner(bag.run(&Sequential, table, &ids).unwrap().as_slice(), &upstream);
        let weighted = (combiner != Combiner::Max).then(|| plain.clone().weights(&weights));
        for bag in weighted.iter().chain([&plain]) {
            let gradient = bag.gradient(&Sequential, &table, &ids, &upstream).unwrap();
            assert_slopes(&table, dense(&gradient, &table).as_slice(), |table| loss(bag, table));
            on_every_backend(|backend| assert_eq!(bag.gradient(backend, &table, &ids, &upstream).unwrap(), gradient));
        }
        if let Some(bag) = weighted {
            let gradient = bag.weights_gradient(&Sequential, &table, &ids, &upstream).unwrap();
            assert_slopes(&weights, gradient.as_slice(), |weights| loss(&plain.clone().weights(weights), &table));
            on_every_backend(|backend| assert_eq!(bag.weights_gradient(backend, &table, &ids, &upstream).unwrap(), gradient));
        }
    }

    #[test]
    fn gradients_of_lookups_agree_with_finite_differences(mut draw in draw(), clips: bool) {
        let (table, ids) = (draw.tensor(&[5, 2, 2], smooth), bags(&mut draw, 3, 4, 5));
        let upstream = ids.with_flat_values(draw.tensor(&[ids.flat_values().len(), 2, 2], smooth)).unwrap();
        let lookup = EmbeddingLookup::new().skip_id(-1).max_norm(if clips { 1.1 } else { 9.0 });
        let gradient = lookup.gradient(&Sequential, &table, &ids, &upstream).unwrap();
        assert_slopes(&table, dense(&gradient, &table).as_slice(), |table| {
            inner(lookup.run(&Sequential, table, &ids).unwrap().as_slice(), upstream.flat_values())
        });
        assert_eq!(lookup.gradient(&Sequential, &table, &ids, upstream.flat_values()).unwrap(), gradient);
    }

    #[test]
    fn the_gradient_of_the_loss_agrees_with_finite_differences(mut draw in draw()) {
        let logits = draw.ragged(6, 7, |draw| 3.0 * smooth(draw));
        let label = |row: &[f64]| if row.is_empty() || draw.below(4) == 0 { -1 } else { draw.below(row.len()) as i64 };
        let (labels, options) = (Vec::from_iter(logits.rows().map(label)), SoftmaxCrossEntropy::new().skip_label(-1));
        let loss = options.run(&Sequential, &logits, &labels).unwrap();
        for ((row, &label), found) in logits.rows().zip(&labels).zip(loss.each.as_slice()) {
            let due = row.get(label as usize).map_or(0.0, |own| row.iter().map(|x| x.exp()).sum::<f64>().ln() - own);
            assert!((found - due).abs() < 1e-12);
        }
        assert_slopes(logits.flat_values(), loss.gradient.as_slice(), |values| {
            options.run(&Sequential, logits.with_flat_values(values.clone()).unwrap(), &labels).unwrap().mean
        });
        on_every_backend(|backend| assert_eq!(options.run(backend, &logits, &labels).unwrap(), loss));
    }

    #[test]
    fn the_gradient_of_the_logistic_loss_agrees_with_finite_differences(mut draw in draw()) {
        let (logits, weight) = (draw.ragged(6, 12, |draw| 5.0 * smooth(draw)), draw.pick(&[0.0, 1.0, 2.5]));
        let labels = draw.tensor(logits.flat_values().shape(), |draw| draw.pick(&[0.0, 0.3, 1.0]));
        let options = SigmoidCrossEntropy::new().positive_weight(weight);
        let loss = options.run(&Sequential, &logits, logits.with_flat_values(labels.clone()).unwrap()).unwrap();
        for ((x, label), found) in logits.as_slice().iter().zip(labels.as_slice()).zip(loss.each.as_slice()) {
            let due = weight * label * (-x).exp().ln_1p() + (1.0 - label) * x.exp().ln_1p();
            assert!((found - due).abs() < 1e-13);
        }
        assert_slopes(logits.flat_values(), loss.gradient.as_slice(), |values| {
            options.run(&Sequential, values, &labels).unwrap().mean
        });
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn gradients_are_added_in_the_order_of_the_ids(mut draw in draw()) {
        let (rows, width) = (draw.pick(&[3, 700, 1 << 20]), draw.pick(&[0, 1, 5, 40, 130]));
        let count = if width < 10 { 2500 } else { 60 };
        let (ids, upstream) = (draw.indices(&[count], rows), draw.tensor(&[count, width], Draw::float));
        let mut expected = std::collections::BTreeMap::new();
        for (n, &id) in ids.as_slice().iter().enumerate() {
            let sums = expected.entry(id).or_insert_with(|| vec![0.0; width]);
            sums.iter_mut().zip(upstream.row(n).unwrap()).for_each(|(sum, value)| *sum += value);
        }
        let (table, upstream) = (Tensor::<f16>::zeros([rows, width]).unwrap(), Strided::new(&mut draw, &upstream));
        on_every_backend(|backend| {
            let gradient = EmbeddingLookup::new().gradient(backend, &table, &ids, upstream.view()).unwrap();
            assert!(gradient.ids().as_slice().iter().eq(expected.keys()));
            assert_same_bits(gradient.rows().as_slice(), &Vec::from_iter(expected.values().flatten().copied()));
        });
    }
}

#[test]
fn a_maximum_goes_to_the_first_of_equals_or_the_first_nan() {
    let table = tensor![[1.0f32, 0.0], [1.0, f32::NAN], [0.0, f32::NAN], [0.0, 0.0]];
    let gradient = EmbeddingBag::new(Combiner::Max).gradient(
        &Sequential,
        &table,
        [[3, 2, 1, 0]],
        [[5.0, 7.0]],
    );
    assert_eq!(gradient.unwrap().rows(), &[[0.0, 0.0], [5.0, 0.0], [0.0, 7.0], [0.0, 0.0]]);
}

#[test]
fn a_zero_divisor_gives_zeros_and_still_lists_its_rows() {
    let bag = EmbeddingBag::new(Combiner::Mean).weights(&[1.5f32, -1.5]);
    let (table, upstream) = (tensor![[1.0f32], [2.0]], [[f32::INFINITY]]);
    let gradient = bag.gradient(&Sequential, &table, [[0, 1]], upstream).unwrap();
    assert_eq!(gradient.into_parts(), (tensor![0, 1], tensor![[0.0], [0.0]]));
    assert_eq!(
        bag.weights_gradient(&Sequential, &table, [[0, 1]], upstream).unwrap(),
        [[0.0, 0.0]]
    );
}

#[test]
fn a_loss_is_found_where_its_probability_underflows() {
    let logits = tensor![[0.0f32, 500.0, 500.0], [f32::NEG_INFINITY, 1.0, 1.0]];
    let loss = softmax_cross_entropy(&logits, [0, 2]).unwrap();
    assert!(
        (loss.each[[0]] - 500.0 - 2f64.ln()).abs() < 1e-6
            && (loss.each[[1]] - 2f64.ln()).abs() < 1e-6
    );
    assert_eq!(loss.gradient, [[-0.5, 0.25, 0.25], [0.0, 0.25, -0.25]]);
    assert_eq!(softmax_cross_entropy(logits.cast::<f16>().unwrap(), [0, 2]).unwrap(), loss);
    assert_eq!(softmax_cross_entropy(&logits, [0, 0]).unwrap().mean, f64::INFINITY);
    assert_eq!(
        softmax_cross_entropy(Tensor::<f32>::zeros([0, 3]).unwrap(), [0; 0]).unwrap().mean,
        0.0
    );
}

#[test]
fn the_logistic_loss_keeps_its_digits_on_every_backend() {
    let logits = Tensor::from_fn([3001, 1], |n| (n as f32 - 1500.0) / 20.0).unwrap();
    let (labels, options) =
        (Vec::from_iter((0..3001).map(|n| n % 3 == 0)), SigmoidCrossEntropy::new());
    let loss = options.run(&Sequential, &logits, &labels).unwrap();
    for (n, &label) in labels.iter().enumerate() {
        let sign = if label { -1.0 } else { 1.0 };
        let odds = (sign * f64::from(logits[[n, 0]])).exp();
        assert!((loss.each[[n]] / odds.ln_1p() - 1.0).abs() < 1e-6, "example {n}");
        let slope = sign * odds / (1.0 + odds) / 3001.0;
        assert!((f64::from(loss.gradient[[n, 0]]) / slope - 1.0).abs() < 1e-6, "example {n}");
    }
    on_every_backend(|backend| assert_eq!(options.run(backend, &logits, &labels).unwrap(), loss));
    assert_uses_threads(|backend| {
        drop(options.run(backend, vec![0.0f32; 1 << 16], vec![1; 1 << 16]))
    });
}

#[test]
fn the_logistic_loss_takes_extremes_and_names_bad_labels() {
    const INFINITY: f64 = f64::INFINITY;
    let loss = sigmoid_cross_entropy([INFINITY, -INFINITY, INFINITY, 1e300], [1, 0, 0, 0]).unwrap();
    assert_eq!(loss.each, [0.0, 0.0, INFINITY, 1e300]);
    assert_eq!(loss.gradient, [0.0, 0.0, 0.25, 0.25]);
    let loss = sigmoid_cross_entropy([f16::NAN], [0]).unwrap();
    assert!(loss.mean.is_nan() && loss.gradient[[0]].is_nan());
    assert_eq!(sigmoid_cross_entropy([0.0f32; 0], [0; 0]).unwrap().mean, 0.0);

    let two = [0.0f32; 2];
    assert_fails(sigmoid_cross_entropy(two, [1, -1]), ErrorKind::OutOfRange, "label -1.0 (at [1])");
    assert_fails(
        sigmoid_cross_entropy(two, [f32::NAN, 2.0]),
        ErrorKind::OutOfRange,
        "label NaN (at [0])",
    );
    assert_fails(sigmoid_cross_entropy(two, [[1], [0]]), ErrorKind::Shape, "must have [2]");
    let other_rows = sigmoid_cross_entropy(ragged![[0.0f32], []], ragged![[], [1]]);
    assert_fails(other_rows, ErrorKind::Shape, "labels");
    let negative = SigmoidCrossEntropy::new().positive_weight(-1.0).run(&Sequential, two, two);
    assert_fails(negative, ErrorKind::InvalidArgument, "positive weight is -1");
}

#[test]
fn bad_arguments_are_named() {
    let (table, bag) = (tensor![[1.0f32], [2.0]], EmbeddingBag::new(Combiner::Sum));
    let (ids, one) = (ragged![[0], [1, 2]], [[1.0], [1.0]]);
    assert_fails(
        bag.gradient(&Sequential, &table, &ids, one),
        ErrorKind::OutOfRange,
        "id 2 (bag 1, position 1)",
    );
    assert_fails(
        bag.weights_gradient(&Sequential, &table, &ids, one),
        ErrorKind::OutOfRange,
        "id 2 (bag 1",
    );
    assert_fails(
        bag.gradient(&Sequential, &table, [[0]], one),
        ErrorKind::Shape,
        "shape [2, 1], but must have [1, 1]",
    );
    let max = EmbeddingBag::new(Combiner::Max);
    assert_fails(
        max.weights_gradient(&Sequential, &table, [[0], [1]], one),
        ErrorKind::InvalidArgument,
        "no weights",
    );
    let other_rows =
        EmbeddingLookup::new().gradient(&Sequential, [1.0f32; 3], &ids, ragged![[1.0, 1.0], [1.0]]);
    assert_fails(other_rows, ErrorKind::Shape, "the upstream gradient");
    assert_fails(
        softmax_cross_entropy(&table, [0, 1]),
        ErrorKind::OutOfRange,
        "label 1 (at [1]) is outside its 1 classes",
    );
    assert_fails(softmax_cross_entropy(&table, [0]), ErrorKind::Shape, "must have [2]");
}

#[test]
fn large_gradients_use_threads() {
    let (table, ids) =
        (Tensor::<f32>::zeros([5000, 64]).unwrap(), Draw::new(1).indices(&[1000, 8], 5000));
    let (bag, upstream) =
        (EmbeddingBag::new(Combiner::Sum), Tensor::<f32>::zeros([1000, 64]).unwrap());
    assert_uses_threads(|backend| drop(bag.gradient(backend, &table, &ids, &upstream).unwrap()));
    assert_uses_threads(|backend| {
        drop(bag.weights_gradient(backend, &table, &ids, &upstream).unwrap())
    });
    assert_uses_threads(|backend| {
        drop(SoftmaxCrossEntropy::new().run(backend, &table, vec![0; 5000]).unwrap())
    });
}
