//! Optimizer steps.

use proptest::prelude::*;
use tensor_core::testing::{assert_same_bits, assert_uses_threads, on_every_backend};
use tensor_ops::*;

use super::{COMBINERS, assert_fails, bags};
use crate::allocator::bytes_allocated_by;
use crate::strategies::{Draw, Strided, draw, seeded};

const RATE: f64 = 0.05;

fn start(method: usize, table: &impl Trainable<Element: Float<Wide = f32>>) -> Optimizer {
    match method {
        0 => Sgd::new(RATE).state_for(table),
        1 => Adagrad::new(RATE).initial_accumulator(0.25).state_for(table),
        2 => RowwiseAdagrad::new(RATE).eps(0.5).state_for(table),
        _ => Adam::new(RATE).betas(0.5, 0.75).state_for(table),
    }
    .unwrap()
}

/// The documented formulas, one element at a time in `f64`.
fn naive(method: usize, table: &Tensor<f32>, gradients: &[SparseRows]) -> Vec<f64> {
    let (width, mut x) = (table.shape()[1], table.cast::<f64>().unwrap().as_slice().to_vec());
    let (mut m, mut v) = (vec![0.0; x.len()], vec![if method == 1 { 0.25 } else { 0.0 }; x.len()]);
    for (t, gradient) in (1..).zip(gradients) {
        for (n, &id) in gradient.ids().as_slice().iter().enumerate() {
            let row = gradient.rows().row(n).unwrap().iter().map(|&g| f64::from(g));
            let mean_square = row.clone().map(|g| g * g).sum::<f64>() / width as f64;
            for (at, g) in (id as usize * width..).zip(row) {
                m[at] = 0.5 * m[at] + 0.5 * g;
                v[at] =
                    [0.0, v[at] + g * g, v[at] + mean_square, 0.75 * v[at] + 0.25 * g * g][method];
                let correction = (1.0 - 0.75f64.powi(t)).sqrt() / (1.0 - 0.5f64.powi(t));
                let root = v[at].sqrt();
                x[at] -= RATE
                    * [g, g / (root + 1e-10), g / (root + 0.5), correction * m[at] / (root + 1e-8)]
                        [method];
            }
        }
    }
    x
}

fn train<P: Trainable<Element: Float<Wide = f32>>>(
    backend: &dyn Backend,
    method: usize,
    mut table: P,
    gradients: &[SparseRows],
) -> P {
    let mut optimizer = start(method, &table);
    gradients.iter().for_each(|gradient| optimizer.step(backend, &mut table, gradient).unwrap());
    table
}

/// Of a mean over bags, so that ids repeat. One step is empty.
fn gradients(draw: &mut Draw, table: &Tensor<f32>) -> Vec<SparseRows> {
    let (rows, width) = (table.shape()[0], table.shape()[1]);
    let gradient = |count| {
        let (ids, upstream) = (
            bags(draw, count, if width < 10 { 400 } else { 9 }, rows),
            draw.tensor(&[count, width], Draw::float),
        );
        EmbeddingBag::new(Combiner::Mean)
            .skip_id(-1)
            .gradient(&Sequential, table, ids, upstream)
            .unwrap()
    };
    [5, 0, 2].map(gradient).into()
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn steps_follow_their_formulas_with_the_same_bits_in_any_table(mut draw in draw(), method in 0..4usize) {
        let width = draw.pick(&[0, 1, 3, 8, 21, 70]);
        let table = draw.tensor(&[if width < 10 { 900 } else { 20 }, width], Draw::float);
        let (gradients, copy) = (gradients(&mut draw, &table), || table.view().to_tensor().unwrap());
        let trained = train(&Sequential, method, copy(), &gradients);
        for (&found, due) in trained.as_slice().iter().zip(naive(method, &table, &gradients)) {
            assert!((f64::from(found) - due).abs() < 1e-5, "{found} is not {due}");
        }
        let (shards, partition) = (1 + draw.below(5), draw.pick(&[Partition::Mod, Partition::Div]));
        on_every_backend(|backend| {
            let sharded = train(backend, method, Sharded::split(&table, shards, partition).unwrap(), &gradients);
            assert_same_bits(sharded.join().unwrap().as_slice(), trained.as_slice());
        });
        let mut strided = Strided::new(&mut draw, &table);
        train(&Parallel::new(), method, strided.view_mut(), &gradients);
        assert_same_bits(&strided.view().to_vec().unwrap(), trained.as_slice());
    }

    #[test]
    fn half_tables_are_rounded_alike_on_any_threads_and_shards(mut draw in draw(), method in 0..4usize) {
        let width = draw.pick(&[3, 16, 21]);
        let half = draw.tensor(&[20, width], Draw::float).cast::<f16>().unwrap();
        let gradients = gradients(&mut draw, &half.cast().unwrap());
        let trained = train(&Sequential, method, half.view().to_tensor().unwrap(), &gradients);
        for (&found, due) in trained.as_slice().iter().zip(naive(method, &half.cast().unwrap(), &gradients)) {
            assert!((found.to_f64() - due).abs() < 0.008, "{found} is not {due}");
        }
        on_every_backend(|backend| {
            let sharded = train(backend, method, Sharded::split(&half, 3, Partition::Mod).unwrap(), &gradients);
            assert_same_bits(sharded.join().unwrap().as_slice(), trained.as_slice());
        });
    }

    #[test]
    fn a_fused_step_has_the_bits_of_its_two_halves(mut draw in draw(), method in 0..4usize) {
        let (width, combiner) = (draw.pick(&[1, 12, 70]), draw.pick(&COMBINERS));
        let rows = if width < 10 { 1500 } else { 30 };
        let (table, ids) = (draw.tensor(&[rows, width], Draw::float), bags(&mut draw, 9, rows / 3, rows));
        let (bag, upstream) = (EmbeddingBag::new(combiner).skip_id(-1), draw.tensor(&[9, width], Draw::float));
        let each = draw.tensor(&[ids.flat_values().len(), width], Draw::float);
        let (lookup, copy) = (EmbeddingLookup::new().skip_id(-1), || table.view().to_tensor().unwrap());
        let gradients = [bag.gradient(&Sequential, &table, &ids, &upstream), lookup.gradient(&Sequential, &table, &ids, &each)];
        let expected = train(&Sequential, method, copy(), &gradients.map(Result::unwrap));
        on_every_backend(|backend| {
            let (mut table, mut optimizer) = (copy(), start(method, &table));
            optimizer.step_bags(backend, &mut table, &bag, &ids, &upstream).unwrap();
            optimizer.step_lookup(backend, &mut table, &lookup, &ids, &each).unwrap();
            assert_same_bits(table.as_slice(), expected.as_slice());
        });
    }
}

#[test]
fn repeated_ids_are_summed_before_the_step() {
    let twice = SparseRows::new(tensor![1, 0, 1], tensor![[1.0], [2.0], [3.0]]).unwrap();
    let once = SparseRows::new(tensor![0, 1], tensor![[2.0], [4.0]]).unwrap();
    let trained =
        [twice, once].map(|gradient| train(&Sequential, 1, tensor![[0.0f32], [0.0]], &[gradient]));
    let mut dense = tensor![[0.0f32], [0.0]];
    start(1, &dense).step_dense(&Sequential, &mut dense, [[2.0], [4.0]]).unwrap();
    assert!(trained[0] == trained[1] && trained[0] == dense && dense[[1, 0]] < -0.04);
}

#[test]
fn small_steps_add_up_in_half_precision() {
    fn mean_after<T: Float<Wide = f32>>(first: f32, step: f32) -> f64 {
        let mut table = Tensor::full([4, 64], first.cast::<T>()).unwrap();
        let (mut sgd, gradient) =
            (Sgd::new(1.0).state_for(&table).unwrap(), Tensor::full([4, 64], step).unwrap());
        (0..200).for_each(|_| sgd.step_dense(&Sequential, &mut table, &gradient).unwrap());
        table.as_slice().iter().map(|&value| value.cast::<f64>()).sum::<f64>() / 256.0
    }
    // Each step is a twentieth of the gap between two values, or less.
    assert!((mean_after::<f16>(1.5, 4e-5) - 1.492).abs() < 4e-4);
    assert!((mean_after::<bf16>(-1.5, 4e-4) + 1.58).abs() < 4e-3);
    assert!((mean_after::<f16>(0.0, 2e-9) + 4e-7).abs() < 2e-8);
    assert_eq!(mean_after::<f16>(0.3, 0.0), f16::from_f32(0.3).to_f64());
}

#[test]
fn a_resumed_run_gives_the_bits_of_an_unbroken_one() {
    let mut draw = Draw::new(5);
    let first = draw.tensor(&[20, 12], Draw::float);
    let (gradients, adam) = (gradients(&mut draw, &first), Adam::new(RATE).betas(0.5, 0.75));
    let unbroken = train(&Sequential, 3, first.cast::<bf16>().unwrap(), &gradients);
    let mut table = first.cast::<bf16>().unwrap();
    let mut optimizer = adam.state_for(&table).unwrap();
    for gradient in &gradients {
        optimizer.step(&Sequential, &mut table, gradient).unwrap();
        optimizer =
            adam.resume(&table, optimizer.state().to_tensor().unwrap(), optimizer.steps()).unwrap();
    }
    assert_same_bits(table.as_slice(), unbroken.as_slice());
    let state = optimizer.state().to_tensor().unwrap();
    assert_fails(
        Adagrad::new(RATE).resume(&table, state, 3),
        ErrorKind::Shape,
        "[20, 24], but Adagrad's",
    );
}

#[test]
fn a_refused_step_changes_nothing() {
    let mut table = tensor![[1.0f32, 2.0], [3.0, 4.0]];
    let (mut adam, sum) = (start(3, &table), EmbeddingBag::new(Combiner::Sum));
    let rows = |ids, rows| SparseRows::new(ids, rows).unwrap();
    let huge = [f32::MAX, 0.0];
    on_every_backend(|backend| {
        let mut step = |gradient| adam.step(backend, &mut table, &gradient);
        assert_fails(
            step(rows(tensor![0, 2], tensor![[1.0; 2]; 2])),
            ErrorKind::OutOfRange,
            "id 2 (at [1])",
        );
        assert_fails(
            step(rows(tensor![-1, 0], tensor![[1.0; 2]; 2])),
            ErrorKind::OutOfRange,
            "id -1",
        );
        assert_fails(
            step(rows(tensor![0], tensor![[1.0]])),
            ErrorKind::Shape,
            "shape [1], but the table's have [2]",
        );
        let nan = rows(tensor![0, 1], tensor![[1.0, 1.0], [1.0, f32::NAN]]);
        assert_fails(step(nan), ErrorKind::InvalidArgument, "row 1 is NaN in column 1");
        let overflow =
            adam.step_bags(backend, &mut table, &sum, [[0, 1], [1, 1]], [[1.0, 1.0], huge]);
        assert_fails(overflow, ErrorKind::InvalidArgument, "row 1 is inf in column 0");
        let _shared = table.clone();
        assert_fails(
            adam.step_dense(backend, &mut table, [[1.0; 2]; 2]),
            ErrorKind::SharedStorage,
            "make_unique",
        );
        assert_fails(
            adam.step_dense(backend, &mut [[0.0f32; 2]; 3], [[1.0; 2]; 3]),
            ErrorKind::Shape,
            "is for 2 rows",
        );
    });
    assert_eq!((table, adam.steps()), (tensor![[1.0, 2.0], [3.0, 4.0]], 0));
    assert_eq!(adam.state().to_tensor().unwrap(), [[0.0; 4]; 2]);
}

#[test]
fn options_out_of_range_are_refused() {
    let (table, invalid) = ([0.0f32], ErrorKind::InvalidArgument);
    assert_fails(Sgd::new(-0.1).state_for(&table), invalid, "the learning rate is -0.1");
    assert_fails(Adagrad::new(0.1).eps(f64::NAN).state_for(&table), invalid, "eps is NaN");
    assert_fails(Adam::new(0.1).betas(1.0, 0.5).state_for(&table), invalid, "betas are [1.0, 0.5]");
    let (mut table, mut adagrad) =
        ([1.0f64, 1.0], Adagrad::new(1.0).eps(0.0).state_for(&[0.0f64; 2]).unwrap());
    assert_fails(adagrad.set_learning_rate(f64::INFINITY), invalid, "is inf");
    adagrad.set_learning_rate(0.25).unwrap();
    adagrad.step_dense(&Sequential, &mut table, [0.0, 3.0]).unwrap();
    assert_eq!(table, [1.0, 0.75]);
}

#[test]
fn a_fused_step_uses_threads_and_stores_no_gradient() {
    let (mut table, ids) =
        (Tensor::<f32>::zeros([100_000, 128]).unwrap(), Draw::new(1).indices(&[64, 32], 100_000));
    let (bag, upstream) =
        (EmbeddingBag::new(Combiner::Mean), Tensor::full([64, 128], 1.0f32).unwrap());
    let mut optimizer = start(2, &table);
    let mut step = |backend: &dyn Backend| {
        optimizer.step_bags(backend, &mut table, &bag, &ids, &upstream).unwrap()
    };
    let bytes =
        tensor_core::testing::without_cached_memory(|| bytes_allocated_by(|| step(&Sequential)));
    assert!(bytes < 128 * ids.len(), "{bytes} bytes, where a row has 512");
    assert_uses_threads(step);
}
