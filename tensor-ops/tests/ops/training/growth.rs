//! Tables that are filled from a seed, grow, and take deltas while they are read.

use std::sync::atomic::{AtomicBool, Ordering};

use tensor_core::testing::{assert_same_bits, on_every_backend};
use tensor_ops::*;

use super::assert_fails;

/// Four rows fill a page.
const WIDE: usize = 512 << 10;

fn set(table: &mut GrowingTable, ids: &[i64], value: f32) {
    let rows = Tensor::full([ids.len(), table.shape()[1]], value).unwrap();
    table.set_rows(&SparseRows::new(ids.to_vec().into(), rows).unwrap()).unwrap();
}

fn ship(table: &mut GrowingTable) -> Delta {
    let delta = table.changes().unwrap();
    table.clear_changes().unwrap();
    delta
}

#[test]
fn seeded_values_never_change() {
    let first = |initializer: Initializer| initializer.run::<f32>(&Sequential, [2]).unwrap();
    // The top 24 bits of SplitMix64's first two draws from state 0.
    assert_eq!(first(Initializer::uniform(0.0, 16_777_216.0)), [0xe220a8 as f32, 0x6e789e as f32]);
    assert_eq!(first(Initializer::uniform(0.0, 16_777_216.0).skip(1))[[0]], 0x6e789e as f32);
    assert_eq!(first(Initializer::normal(0.0, 1.0).seed(7)), [-0.28833488, -0.43849814]);
    let many = Initializer::normal(0.0, 1.0).seed(7).run::<f32>(&Sequential, [1001]).unwrap();
    let sum = many.iter().fold(0u32, |all, x| all.wrapping_mul(31).wrapping_add(x.to_bits()));
    assert_eq!(sum, 1_854_278_264);
}

#[test]
fn seeded_values_have_their_distribution_on_any_backend_and_shards() {
    let normal = Initializer::normal(1.0, 2.0).seed(3);
    let values = normal.run::<f64>(&Sequential, [40_000]).unwrap();
    let share_below =
        |bound| values.as_slice().iter().filter(|&&value| value < bound).count() as f64 / 4e4;
    for (deviations, share) in
        [(-2.0, 0.0228), (-1.0, 0.1587), (0.0, 0.5), (0.5, 0.6915), (3.0, 0.9987)]
    {
        assert!((share_below(1.0 + 2.0 * deviations) - share).abs() < 0.005);
    }
    let whole = normal.run::<f32>(&Sequential, [11, 30]).unwrap();
    for partition in [Partition::Mod, Partition::Div] {
        let layout = ShardLayout::new(11, 3, partition).unwrap();
        on_every_backend(|backend| {
            assert_same_bits(
                normal.run_sharded(backend, &layout, [30]).unwrap().join().unwrap().as_slice(),
                whole.as_slice(),
            );
        });
    }
    assert_fails(
        Initializer::uniform(1.0, 0.0).run::<f32>(&Sequential, [1]),
        ErrorKind::InvalidArgument,
        "1 to 0",
    );
}

#[test]
fn a_table_grows_with_a_vocabulary_and_trains_as_a_whole_one_does() {
    let (first, adagrad) =
        (Initializer::uniform(-1.0, 1.0), Adagrad::new(0.1).initial_accumulator(0.5));
    let (mut growing, mut whole) = (
        GrowingTable::<f32>::new([3], first.clone()).unwrap(),
        first.run::<f32>(&Sequential, [4, 3]).unwrap(),
    );
    let (mut for_growing, mut for_whole) =
        (adagrad.state_for(&growing).unwrap(), adagrad.state_for(&whole).unwrap());
    let (mut vocabulary, lookup) = (Vocabulary::<str>::new(["a"]).unwrap(), EmbeddingLookup::new());
    for words in [["a", "b"], ["c", "a"], ["d", "d"]] {
        let (ids, upstream) =
            (vocabulary.insert(words).unwrap(), [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
        growing.grow_to(vocabulary.id_count()).unwrap();
        assert_fails(
            embedding_lookup(&growing, [vocabulary.id_count()]),
            ErrorKind::OutOfRange,
            "outside",
        );
        for_growing.step_lookup(&Sequential, &mut growing, &lookup, &ids, upstream).unwrap();
        for_whole.step_lookup(&Sequential, &mut whole, &lookup, &ids, upstream).unwrap();
    }
    assert_eq!(growing.to_tensor().unwrap(), whole);
}

#[test]
fn no_row_moves_when_a_table_grows() {
    let mut table = GrowingTable::<f32>::new([WIDE], Initializer::zeros()).unwrap();
    table.grow_to(3).unwrap();
    set(&mut table, &[2], 7.0);
    let address = table.row(2).unwrap().as_ptr();
    table.grow_to(10).unwrap();
    set(&mut table, &[9], 8.0);
    assert_eq!(table.row(2).unwrap().as_ptr(), address);
    let rows = embedding_lookup(&table, [9, 4, 2]).unwrap();
    assert_eq!([0, 1, 2].map(|row| rows[[row, WIDE - 1]]), [8.0, 0.0, 7.0]);
}

#[test]
fn deltas_hold_what_changed_and_apply_only_to_their_base() {
    let first = Initializer::normal(0.0, 1.0);
    let base = first.run::<f32>(&Sequential, [200, 3]).unwrap();
    let mut table = GrowingTable::from_rows(base.clone(), first.clone()).unwrap();
    let mut sgd = Sgd::new(1.0).state_for(&table).unwrap();
    sgd.step_lookup(&Sequential, &mut table, &EmbeddingLookup::new(), [150, 3, 150], [[1.0; 3]; 3])
        .unwrap();
    table.grow_to(202).unwrap();
    let one = ship(&mut table);
    set(&mut table, &[201, 3], 5.0);
    let two = ship(&mut table);
    assert_eq!(
        (one.rows().ids(), two.rows().ids()),
        (&tensor![3, 150, 200, 201], &tensor![3, 201])
    );

    let (served, mut copy) = (
        LiveTable::new(base.clone()).unwrap(),
        GrowingTable::from_rows(base.clone(), first).unwrap(),
    );
    let compact = LiveTable::at_version(Int8Table::quantize(&base).unwrap(), one.base()).unwrap();
    assert_fails(served.apply(&two), ErrorKind::InvalidArgument, "out of order");
    assert_fails(
        LiveTable::new(add(&base, 1.0).unwrap()).unwrap().apply(&one),
        ErrorKind::InvalidArgument,
        "another table",
    );
    let before = served.snapshot();
    for delta in [&one, &two] {
        served.apply(delta).and(compact.apply(delta)).and(copy.apply(delta)).unwrap();
    }
    assert_fails(served.apply(&two), ErrorKind::InvalidArgument, "applied already");
    let (all, now) = (Vec::from_iter(0..202), table.to_tensor().unwrap());
    assert_eq!(
        (&embedding_lookup(served.snapshot(), &all).unwrap(), &copy.to_tensor().unwrap()),
        (&now, &now)
    );
    assert_eq!(
        embedding_lookup(compact.snapshot(), &all).unwrap(),
        Int8Table::quantize(&now).unwrap().dequantize().unwrap()
    );
    assert_eq!(embedding_lookup(&before, &all[..200]).unwrap(), base);
    // A server that starts later, from the whole table, is at the same version.
    assert_eq!(LiveTable::new(now).unwrap().snapshot().version(), two.version());
}

#[test]
fn a_reader_sees_all_of_a_delta_or_none() {
    let mut table =
        GrowingTable::from_rows(Tensor::zeros([64, 4]).unwrap(), Initializer::zeros()).unwrap();
    let (served, done) =
        (LiveTable::new(table.to_tensor().unwrap()).unwrap(), AtomicBool::new(false));
    let ids = Vec::from_iter(0..64);
    let read = || {
        let rows = EmbeddingLookup::new().run(&Sequential, served.snapshot(), &ids).unwrap();
        assert!(rows.as_slice().iter().all(|&value| value == rows[[0, 0]]));
        rows[[0, 0]]
    };
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    read();
                }
            });
        }
        let applied = (1..=30).try_for_each(|version| {
            set(&mut table, &ids, version as f32);
            served.apply(&ship(&mut table))
        });
        done.store(true, Ordering::Relaxed);
        applied.unwrap();
    });
    assert_eq!(read(), 30.0);
}
