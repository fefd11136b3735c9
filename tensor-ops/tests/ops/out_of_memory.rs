//! Whichever allocation fails, a call gives an error and changes nothing. One that could not fail
//! gracefully would abort these tests.

use std::fmt::Debug;

use tensor_core::testing::{pretending, without_cached_memory};
use tensor_ops::*;

use crate::allocator::{LARGE, bytes_allocated_by, refusing_after, with_room_for};
use crate::strategies::Draw;

/// So many items of four bytes or more make a large allocation.
const LEN: usize = LARGE / 4 + 8;
/// As many threads as take each kernel's ways for one, for a few and for many.
const THREADS: [usize; 3] = [1, 2, 16];

/// Refuses the first large allocation, then the second and so on, until `call` succeeds. Of those
/// after the first few dozen, which are the same ones in other tasks, it skips ever more.
#[track_caller]
fn survives_on(backend: &dyn Backend, call: &mut dyn FnMut(&dyn Backend) -> Result<()>) -> usize {
    let mut granted = 0;
    while let Err(error) = without_cached_memory(|| refusing_after(granted, || call(backend))) {
        assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
        granted += 1 + granted / 8;
    }
    granted
}

/// `call` needs memory, and copes with the lack of it.
#[track_caller]
fn survives<R>(mut call: impl FnMut(&dyn Backend) -> Result<R>) {
    let refused =
        THREADS.map(|threads| survives_on(&pretending(threads), &mut |on| call(on).map(drop)));
    assert_ne!(refused, [0; 3], "the call needs no large allocation, so nothing was tried");
}

/// As [`survives`], and a failure leaves `dest` as it was.
#[track_caller]
fn keeps<D: PartialEq + Debug>(
    dest: impl Fn() -> D,
    call: impl Fn(&dyn Backend, &mut D) -> Result<()>,
) {
    let before = dest();
    let refused = THREADS.map(|threads| {
        let mut dest = dest();
        survives_on(&pretending(threads), &mut |backend| {
            call(backend, &mut dest).inspect_err(|_| assert!(dest == before, "a failed call wrote"))
        })
    });
    assert_ne!(refused, [0; 3], "the call needs no large allocation, so nothing was tried");
}

/// One long row, many short ones, and some long columns.
fn shapes() -> [(Tensor<f32>, isize); 3] {
    let mut draw = Draw::new(1);
    [([1, 2 * LEN], 1), ([LEN, 3], 1), ([LEN, 9], 0)]
        .map(|(shape, axis)| (draw.tensor(&shape, Draw::float), axis))
}

/// Many short rows, and one long one.
fn rows() -> RaggedTensor<f32> {
    let lengths = Vec::from_iter((0..LEN).map(|row| if row == 7 { LEN } else { row % 3 }));
    let values = Draw::new(2).tensor(&[lengths.iter().sum()], Draw::float);
    RaggedTensor::from_row_lengths(values, lengths).unwrap()
}

#[test]
fn selections_survive() {
    for (x, axis) in shapes() {
        let len = x.shape()[axis as usize];
        survives(|on| Sort::along(axis).run(on, &x));
        survives(|on| ArgSort::along(axis).run(on, &x));
        for k in [len / 40, len / 2].into_iter().filter(|k| k * x.len() / len >= LEN / 2) {
            survives(|on| TopK::new(k).axis(axis).run(on, &x));
        }
    }
    let ([(long, _), (short, _), _], rows) = (shapes(), rows());
    survives(|on| ArgBest::along(1).run(on, &short));
    survives(|on| Sort::along(1).run_ragged(on, &rows));
    survives(|on| TopK::new(LEN / 2).run_ragged(on, &rows));
    let excluded = RaggedTensor::from_iter(std::iter::once(0..LEN as i64));
    let (allowed, best) = (vec![true; long.len()], top_k(&long, LEN).unwrap());
    let filter = Filter::new().exclude(&excluded).allow(&allowed);
    survives(|on| TopK::new(5).run_filtered(on, &long, &filter));
    let merge = TopKMerge::new(LEN).part(&best.values, &best.indices, 0);
    survives(|on| merge.clone().part(&best.values, &best.indices, 2 * LEN).run(on));
}

#[test]
fn operations_for_models_survive() {
    let ([(long, _), (short, _), _], rows) = (shapes(), rows());
    let ids = Draw::new(3).indices(&[LEN], LEN);
    survives(|on| SegmentSoftmax::new(LEN).run(on, &short, &ids));
    survives(|on| ScatterArg::new(LEN).run_with_values(on, &ids, &short));
    survives(|on| ReduceLogSumExp::along(1).run(on, &short));
    survives(|on| Cumsum::along(1).run(on, &long));
    #[cfg(feature = "matmul")]
    {
        let (one, many) = ([[[1.0f32; 3]]], short.unsqueeze(1).unwrap());
        survives(|on| GroupedMatmul::new().run(on, short.unsqueeze(0)?, [[[1.0]; 3]]));
        survives(|on| MaxSim::new().run(on, &many, one));
        survives(|on| MaxSimSearch::new(LEN).run(on, &many, one));
    }
    let weights = relu(&long).unwrap();
    survives(|on| TopP::new(0.999).run(on, &long));
    survives(|on| TopP::new(0.5).sample(on, &long, 1));
    survives(|on| Multinomial::new(LEN).run(on, &weights, 1));
    survives(|on| Multinomial::new(2 * LEN).run_distinct(on, &weights, 1));
    survives(|on| NegativeSampler::new(on, weights.as_slice())?.run(on, [2, LEN], 1));
    survives(|on| SampleWithin::new(LEN).run(on, &rows, 1));
    for packing in [Packing::Split, Packing::BestFit] {
        survives(|on| PackSequences::new(LEN).packing(packing).run(on, &rows));
    }
    survives(|on| BatchByLength::new(LEN).shuffle(1).run(on, &ids));
    survives(|on| SlidingWindows::new(2).run_ragged(on, &rows));
}

#[test]
fn dense_operations_survive() {
    for (x, axis) in shapes() {
        let turned = x.transpose([1, 0]).unwrap();
        survives(|on| Softmax::along(axis).run(on, &x));
        survives(|on| LogSoftmax::along(axis).run(on, &x));
        survives(|on| L2Normalize::along(axis).run(on, &x));
        survives(|on| ReduceMean::along(if x.shape()[0] == 1 { 0 } else { 1 }).run(on, &x));
        survives(|on| Binary::Add.run(on, &turned, 1.0));
        survives(|on| Cast::<f64>::new().run(on, &turned));
        survives(|on| Map::new(|x: f32| -x).run(on, &x));
        survives(|on| Tile::new([2, 1]).run(on, &x));
        #[cfg(feature = "matmul")]
        survives(|on| {
            Matmul::new().run(on, &x.as_slice()[..LEN].as_view().reshape([-1, 1])?, [[1.0, 2.0]])
        });
    }
    let parts = vec![[1.0f32]; LEN];
    survives(|on| Concat::along(0).run(on, &parts));
    survives(|on| Stack::along(1).run(on, &parts));
    let long = vec![1.0f32; LARGE];
    survives(|on| Comparison::Less.run(on, &long, 0.0));
}

#[test]
fn gathers_survive() {
    let mut draw = Draw::new(3);
    let (x, ids) = (draw.tensor(&[LEN, 3], Draw::float), draw.indices(&[LEN], LEN));
    let (picks, mask) = (draw.indices(&[3, LEN], 3), vec![true; LEN]);
    let turned = x.transpose([1, 0]).unwrap();
    survives(|on| Gather::along(0).run(on, &x, &ids));
    survives(|on| Gather::along(1).run(on, &turned, ids.slice(s![..;-1])?));
    survives(|on| GatherElements::along(0).run(on, &turned, &picks));
    survives(|on| GatherNd::new().run(on, &x, picks.transpose([1, 0])?.slice(s![.., ..2])?));
    survives(|on| BooleanMask::along(0).run(on, &x, &mask));
    survives(|on| BooleanMask::along(1).run(on, &turned, &mask));
    survives(|on| Nonzero::new().run(on, &turned));
}

#[test]
fn scatters_survive_and_change_nothing() {
    let mut draw = Draw::new(4);
    let (ids, cells) = (draw.indices(&[LEN], LEN), draw.indices(&[LEN, 2], 2));
    let (src, mean) = (draw.tensor(&[LEN, 2], Draw::float), Reduce::Mean);
    let (dest, halves) = (|| Tensor::full([LEN, 2], 1.0f32).unwrap(), src.cast::<f16>().unwrap());
    let by_rows = ScatterRows::new().reduce(mean).include_self(false);
    keeps(dest, |on, dest| by_rows.run(on, dest, &ids, &src));
    keeps(dest, |on, dest| Scatter::along(0).reduce(mean).run(on, dest, &cells, &src));
    keeps(dest, |on, dest| ScatterNd::new().reduce(mean).run(on, dest, &cells, 1.0));
    keeps(dest, |on, dest| ScatterPlan::rows(on, &ids, LEN)?.reduce(mean).run(on, dest, &src));
    keeps(dest, |on, dest| by_rows.run(on, dest.slice_mut(s![.., ..;-1])?, &ids, &src));
    keeps(
        || Sharded::split(dest(), 3, Partition::Mod).unwrap(),
        |on, table| by_rows.run_sharded(on, table, &ids, &src),
    );
    for rows in [LEN, 8 * LEN] {
        keeps(
            || Tensor::<f16>::zeros([rows, 2]).unwrap(),
            |on, dest| by_rows.run(on, dest, &ids, &halves),
        );
    }
}

#[test]
fn tables_survive_wide_rows_and_many_shards() {
    let mut draw = Draw::new(5);
    let (wide, tall) = (draw.tensor(&[4, LEN], Draw::float), draw.tensor(&[LEN, 2], Draw::float));
    let (ids, halves) = (draw.indices(&[LEN, 1], LEN), wide.cast::<f16>().unwrap());
    let (sharded, weights) =
        (Sharded::split(&tall, LEN, Partition::Div).unwrap(), vec![0.5f64; LEN]);
    survives(|on| Sharded::split_on(on, &tall, LEN, Partition::Mod));
    survives(|on| sharded.join_on(on));
    survives(|on| sharded.layout().route_on(on, &ids));
    survives(|on| Int8Table::quantize_on(on, &tall)?.dequantize_on(on));
    survives(|on| EmbeddingLookup::new().max_norm(1.0).run(on, &sharded, &ids));
    survives(|on| EmbeddingBag::new(Combiner::Mean).weights(&weights).run(on, &sharded, &ids));
    survives(|on| EmbeddingBag::new(Combiner::Sum).run(on, &halves, [[0, 3]]));
    #[cfg(feature = "search")]
    {
        let (everything, cosine) = (
            RaggedTensor::from_iter(std::iter::once(0..LEN as i64)),
            Search::new(LEN).metric(Metric::Cosine),
        );
        survives(|on| cosine.run(on, &wide, &wide));
        survives(|on| cosine.run(on, &wide, wide.row(0)?));
        survives(|on| cosine.run(on, &sharded, [1.0, 2.0]));
        survives(|on| Search::new(1).run(on, tall.slice_rows(..2)?, &tall));
        survives(|on| cosine.run_among(on, &tall, [1.0, 2.0], &everything));
        survives(|on| Score::new().run(on, &wide, wide.row(0)?, ragged![[1, 2]]));
    }
}

/// No single allocation is large here, but all of them together are.
#[test]
fn too_many_shards_are_refused() {
    let (table, shards) = (Tensor::<f32>::zeros([LEN, 2]).unwrap(), LEN);
    let split = || Sharded::split_on(&Sequential, &table, shards, Partition::Mod).map(drop);
    let outcomes =
        (1..24).map(|step| with_room_for((step * 20 * shards + 1024) as isize, split).is_ok());
    let outcomes = Vec::from_iter(outcomes);
    assert!(!outcomes[0] && outcomes[outcomes.len() - 1] && outcomes.is_sorted());
}

#[test]
fn ragged_operations_survive() {
    let (rows, mut draw) = (rows(), Draw::new(6));
    let (ids, keep) = (draw.indices(&[LEN], LEN), ragged::greater(&rows, -3.0).unwrap());
    let (parts, window) = (vec![ragged![[1.0f32]]; LEN], rows.slice_rows(1..).unwrap());
    let padded = Pad::new(0.0).length(2).run(&Sequential, &rows).unwrap();
    survives(|on| Binary::Add.run_ragged(on, &rows, &rows));
    survives(|on| Softmax::along(1).run_ragged(on, &rows));
    survives(|on| Cumsum::along(1).run_ragged(on, &rows));
    for axis in [0, 1] {
        survives(|on| ReduceMean::along(axis).run_ragged(on, &rows));
        survives(|on| RaggedConcat::along(axis).run(on, &parts));
        survives(|on| RaggedStack::along(axis).run(on, &[&rows, &rows]));
        survives(|on| RaggedReverse::along(axis).run(on, &rows));
    }
    survives(|on| RaggedGather::new().run_rows(on, &rows, &ids));
    survives(|on| RaggedMask::new().run(on, &rows, &keep));
    survives(|on| RaggedSlice::new(s![..;2, 1..]).run(on, &window));
    survives(|on| RaggedTile::new([2, 2]).run(on, &rows));
    survives(|on| Pad::new(0.0).length(2).run(on, &rows));
    survives(|on| Unpad::new().run_by_value(on, &padded, 0.0));
    survives(|on| GroupByRowids::new(LEN).run(on, &padded, &ids));
    survives(|on| MapValues::new(|x: f32| -x).run(on, &rows));

    let (values, lists) = (rows.flat_values(), rows.to_vecs());
    let (lengths, rowids, sparse) =
        (rows.row_lengths(), rows.value_rowids().unwrap(), rows.to_sparse().unwrap());
    survives(|_| RaggedTensor::from_row_lengths(values.clone(), &lengths));
    survives(|_| RaggedTensor::from_row_starts(values.clone(), rows.row_starts()));
    survives(|_| RaggedTensor::from_value_rowids(values.clone(), &rowids, LEN));
    survives(|_| RaggedTensor::from_sparse(&sparse.indices, values.clone(), LEN));
    survives(|_| RaggedTensor::<f32>::from_nested(&lists));
    survives(|_| RaggedTensor::from_rows(&lists));
    survives(|_| rows.to_nested::<Vec<f32>>());
    survives(|_| window.to_sparse());
    survives(|_| window.to_ragged());
}

/// Distinct strings, as few as make a large allocation of eight bytes each.
fn words() -> Vec<String> {
    (0..LEN / 2).map(|n| format!("Key É {n}")).collect()
}

#[test]
fn keys_survive_and_change_nothing() {
    let (words, ids) = (StringTensor::new(words()).unwrap(), Vec::from_iter(0..LEN as i32 / 2));
    let vocabulary = Vocabulary::new(&words).unwrap();
    survives(|on| Unique::new().run(on, &words));
    survives(|on| Unique::new().sorted(true).run(on, &ids));
    survives(|on| HashBucket::new(9).run(on, &ids));
    survives(|on| {
        HashedCross::new(9).run(on, &[CrossFeature::new(&words)?, CrossFeature::new(&ids)?])
    });
    survives(|on| vocabulary.keys_of_on(on, vocabulary.lookup_on(on, &words)?));
    survives(|on| Bucketize::new().run(on, &ids, [1, 2]));
    survives(|on| Bincount::new().run(on, &ids));
    assert_ne!(survives_on(&Sequential, &mut |_| Vocabulary::new(vocabulary.keys()?).map(drop)), 0);

    let (mut grown, mut builder) = (Vocabulary::new(["a"]).unwrap(), VocabularyBuilder::new());
    let refused = survives_on(&Sequential, &mut |on| {
        grown.insert_on(on, &words).map(drop).inspect_err(|_| assert_eq!(grown.len(), 1))
    });
    assert!(refused > 0 && grown.keys().unwrap().slice_rows(1..).unwrap() == words);
    assert_ne!(survives_on(&Sequential, &mut |on| builder.count_on(on, &words)), 0);
    assert_ne!(survives_on(&Sequential, &mut |_| builder.build().map(drop)), 0);
    assert_eq!(builder.build().unwrap().keys().unwrap(), words);
    assert!(builder.min_count(2).build().unwrap().is_empty());
}

#[test]
fn text_survives() {
    let (list, numbers) = (words(), vec![0u8; LEN / 2]);
    let words = StringTensor::new(&list).unwrap();
    let digits = format_numbers(&numbers).unwrap();
    let pairs = RaggedStrings::from_row_splits(words.clone(), vec![0, 1, LEN as i64 / 2]).unwrap();
    survives(|_| StringTensor::new(&list));
    survives(|_| RaggedStrings::from_rows(&[&list]));
    survives(|on| SplitStrings::whitespace().run(on, &words));
    survives(|on| JoinStrings::with(" ").run(on, &words));
    survives(|on| NGrams::new(2..=2).run(on, &pairs));
    survives(|on| Lowercase::new().run(on, &words));
    survives(|on| StringLengths::new(TextUnit::Chars).run(on, &words));
    survives(|on| Substring::new(0, 3).run(on, &words));
    survives(|on| ParseNumbers::<f64>::new().run(on, &digits));
    survives(|on| FormatNumbers::new().run(on, &numbers));
    survives(|on| MoveStrings::new().fill("").run(on, &pairs, |at| Pad::new(-1).run(on, at)));
    survives(|on| RaggedGather::new().run_strings(on, &pairs, [1]));
}

#[cfg(feature = "graph")]
#[test]
fn a_session_survives_and_keeps_its_variables() {
    use tensor_ops::graph::{Feed, Graph, Session};

    let graph = Graph::new();
    let (count, v) =
        (graph.variable("count", 0), graph.variable("v", Tensor::full([LEN], 1.0f32).unwrap()));
    let step = (count.assign_add(1), v.assign(v.softmax(0) + 1.0));
    let session = Session::new(graph, Sequential).unwrap();
    survives(|on| session.run_on(on, &step, Feed::new()));
    assert_eq!(session.run(&count, Feed::new()).unwrap(), Tensor::scalar(THREADS.len() as i32));
}

#[test]
fn padding_for_huge_pages_wastes_under_an_eighth() {
    for mebibytes in [2, 4, 6, 16, 34, 68, 70] {
        let bytes = (mebibytes << 20) + 1;
        let taken = bytes_allocated_by(|| drop(Tensor::<u8>::zeros([bytes])));
        assert!((bytes..bytes + bytes / 8).contains(&taken), "{bytes} bytes took {taken}");
    }
}

#[test]
fn training_survives() {
    let (ids, upstream) =
        (Draw::new(3).indices(&[LEN, 2], LEN), Tensor::full([LEN, 2], 1.0f32).unwrap());
    let table = || Draw::new(4).tensor(&[LEN, 2], Draw::float);
    let fixed = table();
    for bag in [EmbeddingBag::new(Combiner::Mean), EmbeddingBag::new(Combiner::Max).max_norm(1.0)] {
        survives(|backend| bag.gradient(backend, &fixed, &ids, &upstream));
        keeps(table, |backend, table| {
            Adam::new(0.1).state_for(table)?.step_bags(backend, table, &bag, &ids, &upstream)
        });
    }
    let labels = vec![1; LEN];
    survives(|backend| SoftmaxCrossEntropy::new().run(backend, &fixed, &labels));
    let logits = vec![0.0f32; LEN];
    survives(|backend| SigmoidCrossEntropy::new().run(backend, &logits, &labels));
}
