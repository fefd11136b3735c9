use std::collections::HashMap;
use std::hash::Hash;

use proptest::prelude::*;
use tensor_core::testing::{assert_uses_threads, on_every_backend, pretending, with_tiny_caches};
use tensor_ops::*;

use crate::allocator::bytes_allocated_by;
use crate::strategies::{Draw, Strided, draw, seeded};

/// A distinct string for each number. They lie on both sides of every length at which the way to
/// hash changes, and many differ only in their trailing zero bytes.
fn word(n: usize) -> String {
    let stem = ["", "é", "stem-", "a longer stem-", &"x".repeat(70)][n % 5].to_owned();
    format!("{stem}{}{}", n / 20, "\0".repeat(n / 5 % 4))
}

fn integer(n: usize) -> i64 {
    (n as i64).wrapping_mul(0x4000_0000_0000_0001)
}

/// `count` keys of at most `distinct` kinds.
fn keys<K>(draw: &mut Draw, count: usize, distinct: usize, key: fn(usize) -> K) -> Vec<K> {
    (0..count).map(|_| key(draw.below(distinct))).collect()
}

/// The values, the inverse and the counts.
fn naive_unique<K: Clone + Ord + Hash>(keys: &[K], sorted: bool) -> (Vec<K>, Vec<i64>, Vec<i64>) {
    let mut counts = HashMap::new();
    let is_new = |key: &&K| *counts.entry((*key).clone()).and_modify(|n| *n += 1).or_insert(1) == 1;
    let mut values = Vec::from_iter(keys.iter().filter(is_new).cloned());
    if sorted {
        values.sort();
    }
    let ids = HashMap::<_, _>::from_iter(values.iter().zip(0..));
    let inverse = keys.iter().map(|key| ids[key]).collect();
    (values.clone(), inverse, values.iter().map(|key| counts[key]).collect())
}

macro_rules! assert_unique {
    ($backend:expr, $keys:expr, $sorted:expr) => {
        let found = Unique::new().sorted($sorted).run($backend, $keys).unwrap();
        let (values, inverse, counts) = naive_unique($keys, $sorted);
        assert!(found.values == values && found.inverse == inverse && found.counts == counts);
    };
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn unique_matches_a_hash_map(mut draw in draw(), count in 0..700usize, sorted: bool) {
        let distinct = draw.pick(&[1, 5, 40, 1000]);
        let words = keys(&mut draw, count, distinct, word);
        let wide = keys(&mut draw, count, distinct, integer);
        let narrow = Vec::from_iter(wide.iter().map(|&key| key as i32 - 3));
        let unsigned = Vec::from_iter(wide.iter().map(|&key| key as u64));
        on_every_backend(|backend| {
            assert_unique!(backend, &words, sorted);
            assert_unique!(backend, &wide, sorted);
            assert_unique!(backend, &narrow, sorted);
            assert_unique!(backend, &unsigned, sorted);
        });
    }

    #[test]
    fn a_vocabulary_gives_positions_and_then_buckets(mut draw in draw(), len in 0..300usize) {
        let (known, given) = (Vec::from_iter((0..len).map(word)), keys(&mut draw, 300, 400, word));
        let hashed = hash_bucket(&given, 7).unwrap();
        let ids = |unknown: &dyn Fn(usize) -> i64| {
            let position = |key| known.iter().position(|other| other == key).map(|id| id as i64);
            Vec::from_iter(given.iter().enumerate().map(|(n, key)| position(key).unwrap_or(unknown(n))))
        };
        let (defaults, buckets) = (ids(&|_| 99), ids(&|n| len as i64 + hashed[[n]]));
        let plain = Vocabulary::new(&known).unwrap().default_id(99);
        let hashing = plain.clone().oov_buckets(7);
        let check = |backend: &dyn Backend| {
            assert_eq!(plain.lookup_on(backend, &given).unwrap(), defaults);
            let mut out = [0; 300];
            hashing.lookup_into(backend, &given, &mut out).unwrap();
            assert_eq!(out, *buckets);
            assert_eq!(plain.keys_of_on(backend, Vec::from_iter(0..len)).unwrap(), known);
        };
        on_every_backend(check);
        with_tiny_caches(|| check(&Sequential));
    }

    #[test]
    fn growing_and_counting_do_not_show_the_batches(mut draw in draw(), batch in 1..90usize) {
        let given = keys(&mut draw, 200, 60, word);
        let (values, inverse, counts) = naive_unique(&given, false);
        let mut common = Vec::from_iter(counts.iter().zip(&values).filter(|pair| *pair.0 >= 3));
        common.sort_by_key(|pair| -pair.0);
        let common = Vec::from_iter(common.iter().take(batch).map(|pair| pair.1));
        on_every_backend(|backend| {
            let mut builder = VocabularyBuilder::new().min_count(3).max_size(batch);
            let (mut grown, mut ids) = (Vocabulary::default(), Vec::<i64>::new());
            for keys in given.chunks(batch) {
                builder.count_on(backend, keys).unwrap();
                ids.extend(&grown.insert_on(backend, keys).unwrap());
            }
            assert!(ids == inverse && grown.keys().unwrap() == values);
            assert_eq!(builder.build().unwrap().keys().unwrap(), common);
        });
    }

    #[test]
    fn searchsorted_counts_in_the_order_of_sort(mut draw in draw(), len in 0..70usize, right: bool) {
        let sorted = sort(draw.tensor(&[3, len], Draw::awkward_float), 1).unwrap();
        let values = draw.tensor(&[3, 37], Draw::awkward_float);
        let below = |a: f32, b: f32| a < b || (b.is_nan() && !a.is_nan());
        let count = |list: usize, value: f32| {
            let counts = |&&entry: &&f32| if right { !below(value, entry) } else { below(entry, value) };
            sorted.row(list).unwrap().iter().filter(counts).count() as i64
        };
        let expected = |list: fn(usize) -> usize| {
            Tensor::from_fn([3, 37], |n| count(list(n), values.as_slice()[n])).unwrap()
        };
        let (each, first) = (expected(|n| n / 37), expected(|_| 0));
        let (search, strided) = (SearchSorted::new().right(right), Strided::new(&mut draw, &values));
        let [lists, rows] = [&sorted, &values].map(|x| RaggedTensor::from_dense(x.clone()).unwrap());
        on_every_backend(|backend| {
            assert_eq!(search.run(backend, &sorted, strided.view()).unwrap(), each);
            assert_eq!(search.run(backend, sorted.row(0).unwrap(), &values).unwrap(), first);
            assert_eq!(search.run(backend, &lists, &rows).unwrap().as_slice(), each.as_slice());
        });
    }
}

#[test]
fn unique_grows_its_table_and_deals_long_lists_into_buckets() {
    let many = keys(&mut Draw::new(1), 140_000, 400_000, integer);
    assert_unique!(&Sequential, &many, false);
    assert_unique!(&pretending(4), &many, false);
}

#[test]
fn results_keep_the_structure_of_the_keys() {
    let rows = ragged![[[5, 9], []], [[5]]];
    assert_eq!(unique(&rows).unwrap().inverse, ragged![[[0, 1], []], [[0]]]);
    assert_eq!(unique(rows.slice_rows(1..).unwrap()).unwrap().inverse, ragged![[[0]]]);
    assert_eq!(
        unique(tensor![[1, 2], [2, 3]].transpose([1, 0]).unwrap()).unwrap().values,
        [1, 2, 3]
    );
    assert_eq!(unique("one").unwrap().inverse, Tensor::scalar(0));
    let vocabulary = Vocabulary::new([9, -5]).unwrap();
    assert_eq!(vocabulary.lookup(&rows).unwrap(), ragged![[[-1, 0], []], [[-1]]]);
    assert_eq!(vocabulary.keys_of([[1], [0]]).unwrap(), [[-5], [9]]);
    assert_eq!(bucketize(&rows, [5, 8]).unwrap(), ragged![[[0, 2], []], [[0]]]);
    assert_eq!(
        searchsorted(ragged![[], [1, 4], [2]], ragged![[3], [], [2, 3]]).unwrap(),
        ragged![[0], [], [0, 1]]
    );
}

#[test]
fn memory_does_not_follow_the_size_of_the_ids() {
    let ids = [u64::MAX, 1 << 60, 0];
    let bytes = bytes_allocated_by(|| {
        assert_eq!(unique(ids).unwrap().values, ids);
        assert_eq!(Vocabulary::new(ids).unwrap().lookup(ids).unwrap(), [0, 1, 2]);
    });
    assert!(bytes < 1 << 17, "{bytes}");
}

/// The expected numbers in this test and the next are TensorFlow 2.22's.
#[test]
fn hashes_are_tensorflows_at_every_length_to_300() {
    let text = |len: usize| (0..len).map(move |at| (32 + (len * 7 + at * at * 31 + at) % 95) as u8);
    let texts =
        StringTensor::from_iter((0..=300).map(|len| String::from_iter(text(len).map(char::from))));
    on_every_backend(|backend| {
        let mut ids = [0; 301];
        HashBucket::new(i64::MAX as u64).run_into(backend, &texts, &mut ids).unwrap();
        assert_eq!([ids[0], ids[128]], [1936946117179621456, 5666998911988450044]);
        let all = ids.iter().fold(0i64, |all, &id| all.wrapping_mul(31).wrapping_add(id));
        assert_eq!(all, 0x1f48_d46d_88b2_f10b);
    });
    let as_text = hash_bucket(["-1", "18446744073709551615"], 1 << 40).unwrap();
    assert_eq!(hash_bucket([-1i32], 1 << 40).unwrap(), [as_text[[0]]]);
    assert_eq!(hash_bucket([u64::MAX], 1 << 40).unwrap(), [as_text[[1]]]);
}

#[test]
fn crosses_are_tensorflows() {
    let (a, b) = (ragged![["a", "é"], [], ["c"]], ragged![[1, -2, 3], [4], [5]]);
    let c = [["x", "y"], ["z", "z"], ["", "w"]];
    let features = [CrossFeature::new(&a), CrossFeature::new(&b), CrossFeature::new(&c)];
    let (features, cross) = (features.map(Result::unwrap), HashedCross::new(1_000_003));
    on_every_backend(|backend| {
        assert_eq!(
            cross.run(backend, &features).unwrap(),
            ragged![
                [
                    73211, 430003, 402672, 951451, 873914, 623165, 669252, 666600, 731904, 392571,
                    688750, 343290
                ],
                [],
                [385364, 273894]
            ]
        );
        assert_eq!(
            cross.clone().hash_key(7).run(backend, &features[..2]).unwrap(),
            ragged![[49205, 686905, 987843, 537160, 40878, 340814], [], [515705]]
        );
    });
}

#[test]
fn a_limit_keeps_the_buckets_in_place_and_a_refused_insert_adds_nothing() {
    let mut vocabulary = Vocabulary::new(["a"]).unwrap().max_len(3).oov_buckets(1);
    assert_eq!(vocabulary.lookup(["a", "z"]).unwrap(), [0, 3]);
    assert_eq!(
        vocabulary.insert(["b", "c", "d"]).unwrap_err().to_string(),
        "Vocabulary::insert: the vocabulary would have 4 keys, above its limit of 3"
    );
    assert_eq!(vocabulary.insert(["d"]).unwrap(), [1]);
    assert_eq!(vocabulary.lookup(["a", "b", "d", "z"]).unwrap(), [0, 3, 1, 3]);
    assert_eq!((vocabulary.keys().unwrap().text(), vocabulary.id_count()), ("ad", 4));
}

#[test]
fn threads_share_a_vocabulary() {
    let vocabulary = &Vocabulary::new(["a", "b"]).unwrap();
    std::thread::scope(|scope| {
        let threads = ["b", "a"].map(|key| scope.spawn(move || vocabulary.lookup([key]).unwrap()));
        assert_eq!(threads.map(|thread| thread.join().unwrap()[[0]]), [1, 0]);
    });
}

#[cfg(feature = "serde")]
#[test]
fn the_serde_form_of_a_vocabulary_holds_its_keys_and_options() {
    let json = r#"{"keys":{"dtype":"str","shape":[2],"data":["a","b"]},"options":{"oov_buckets":1,"default_id":-1,"max_len":5}}"#;
    let vocabulary = Vocabulary::new(["a", "b"]).unwrap().oov_buckets(1).max_len(5);
    assert_eq!(serde_json::to_string(&vocabulary).unwrap(), json);
    let read = |json: &str| serde_json::from_str::<Vocabulary>(json);
    assert_eq!(read(json).unwrap().lookup(["b", "z"]).unwrap(), [1, 5]);
    assert!(read(&json.replace(r#""b""#, r#""a""#)).is_err());

    let json = serde_json::to_string(&Vocabulary::new([u64::MAX]).unwrap().default_id(7)).unwrap();
    let codes: Vocabulary<u64> = serde_json::from_str(&json).unwrap();
    assert_eq!(codes.lookup([3, u64::MAX]).unwrap(), [7, 0]);
}

#[test]
fn bincount_adds_in_input_order() {
    let mut draw = Draw::new(2);
    let ids = draw.ragged(40, 30, |draw| draw.below(9) as i32);
    let weights =
        ids.with_flat_values(draw.tensor(ids.flat_values().shape(), Draw::float)).unwrap();
    let (mut counts, mut totals) = ([0; 9], [0.0; 12]);
    for (&id, weight) in ids.as_slice().iter().zip(weights.as_slice()) {
        counts[id as usize] += 1;
        totals[id as usize] += weight;
    }
    on_every_backend(|backend| {
        assert_eq!(Bincount::new().run(backend, &ids).unwrap(), counts);
        assert_eq!(
            Bincount::new().min_length(12).run_weighted(backend, &ids, &weights).unwrap(),
            totals
        );
    });
    assert_eq!(bincount([0u32; 0]).unwrap().shape(), [0]);
}

#[test]
fn large_calls_use_threads() {
    let [words, more] =
        [30_000, 200_000].map(|count| StringTensor::from_iter((0..count).map(|n| word(n % 100))));
    let (vocabulary, numbers) = (Vocabulary::new(["a"]).unwrap(), vec![1; 200_000]);
    assert_uses_threads(|on| drop(Unique::new().run(on, &more)));
    assert_uses_threads(|on| drop(HashBucket::new(9).run(on, &words)));
    assert_uses_threads(|on| drop(vocabulary.lookup_on(on, &words)));
    assert_uses_threads(|on| drop(Bucketize::new().run(on, &numbers, [1, 2])));
}

#[test]
fn bad_input_is_named() {
    fn refusal<T>(result: Result<T>) -> String {
        result.err().expect("the call is refused").to_string()
    }
    let vocabulary = Vocabulary::new([7]).unwrap();
    let features = [CrossFeature::new(&[1, 2]).unwrap(), CrossFeature::new(&["a"]).unwrap()];
    let weigh = |weights| Bincount::new().run_weighted(&Sequential, ragged![[0], [1]], weights);
    let most = i64::MAX;
    for (given, expected) in [
        (
            refusal(Vocabulary::new(["a", "\n", "\n"])),
            r#"Vocabulary::new: the key "\n" is at position 1, and again at 2"#,
        ),
        (
            refusal(Vocabulary::new([-1, -1])),
            "Vocabulary::new: the key -1 is at position 0, and again at 1",
        ),
        (
            refusal(vocabulary.keys_of([0, -1])),
            "Vocabulary::keys_of: index -1 (at [1]) is outside the vocabulary's 1 keys",
        ),
        (
            refusal(vocabulary.oov_buckets(most as u64).lookup([7])),
            &format!("Vocabulary::lookup: {most} buckets from id 1 reach past {most}"),
        ),
        (
            refusal(hash_bucket(["a"], 0)),
            &format!("hash_bucket: the number of buckets is 0, outside 1..={most}"),
        ),
        (
            refusal(hashed_cross(&features, 9)),
            "hashed_cross: feature 1 has 1 rows, but feature 0 has 2",
        ),
        (
            refusal(hashed_cross(&features[..1], 9)),
            "hashed_cross: a cross needs at least 2 features, but 1 were given",
        ),
        (refusal(CrossFeature::new(&"a")), "hashed_cross: a feature has rank 0, not 1 or 2"),
        (refusal(bucketize([1], [2, 2, 1])), "bucketize: boundary 2 is 1, below the 2 before it"),
        (refusal(bucketize([1.0], [f32::NAN])), "bucketize: boundary 0 is NaN"),
        (
            refusal(searchsorted([[1], [2]], [[1]])),
            "searchsorted: sorted entries of shape [2, 1] lack the leading axes of [1, 1]",
        ),
        (
            refusal(searchsorted(ragged![[1]], [[1]])),
            "searchsorted: the sorted tensor has 1 ragged dimensions, not 0",
        ),
        (
            refusal(bincount([[0, -3]])),
            &format!("bincount: index -3 (at [0, 1]) is outside 0..{}", isize::MAX),
        ),
        (
            refusal(weigh(ragged![[1, 2], []])),
            "bincount: row 0 of the weight tensor has length 2 on axis 1, not 1",
        ),
    ] {
        assert_eq!(given, expected);
    }
    assert_eq!(bincount([1u64 << 61]).unwrap_err().kind(), ErrorKind::OutOfMemory);
}
