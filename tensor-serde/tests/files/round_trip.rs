//! What is saved as `.tsr` comes back, whole or in part.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tensor_core::testing::{assert_same_bits, assert_uses_threads, on_every_backend};
use tensor_serde::*;

use crate::samples::*;

#[test]
fn slices_of_ragged_tensors_and_arrays_are_saved_as_what_they_hold() -> Result<()> {
    let rt = ragged![[1, 2, 3], [4]];
    let (tails, first) = (to_bytes(rt.slice(s![.., -2..])?)?, to_bytes(rt.slice(s![0])?)?);
    assert_eq!(from_bytes::<RaggedTensor<i32>>(&tails)?, ragged![[2, 3], [4]]);
    assert_eq!(from_bytes::<Tensor<i32>>(&first)?, [1, 2, 3]);
    assert_eq!(to_bytes([1, 2, 3])?, first);
    Ok(())
}

#[test]
fn every_kind_is_saved_loaded_and_mapped() {
    let scratch = Scratch::new();
    for (name, tensor) in every_kind() {
        let path = scratch.path(name);
        save(&path, &tensor).unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), to_bytes(&tensor).unwrap());
        assert_eq!(load::<Stored>(&path).unwrap(), tensor);
        assert_eq!(mapped(&path).get::<Stored>("values").unwrap(), tensor);
    }
}

#[test]
fn a_file_takes_only_its_values_its_splits_and_a_header() {
    let payload = 4 * large().flat_values().len() + 8 * large().row_splits().len();
    assert!(to_bytes(large()).unwrap().len() < payload + 400);
}

#[test]
fn floats_keep_their_bits_and_views_their_order() {
    let odd = tensor![[f32::from_bits(0xffc0_1234), -0.0], [f32::INFINITY, 1e-42]];
    let back: Tensor<f32> = from_bytes(&to_bytes(odd.transpose([1, 0]).unwrap()).unwrap()).unwrap();
    let bits = |tensor: &Tensor<f32>| Vec::from_iter(tensor.as_slice().iter().map(|x| x.to_bits()));
    assert_eq!(bits(&back), [0, 2, 1, 3].map(|n| bits(&odd)[n]));
}

#[test]
fn dimensions_of_zero_survive() {
    for shape in [[0, 3], [3, 0], [1 << 40, 0]] {
        let empty = Tensor::<f64>::zeros(shape).unwrap();
        let reader = Reader::from_vec(to_bytes(&empty).unwrap()).unwrap();
        reader.verify(&Sequential).unwrap();
        assert_eq!(reader.get::<Tensor<f64>>("values").unwrap().shape(), shape);
    }
}

#[test]
fn a_loaded_tensor_is_writable_and_a_mapped_one_is_shared_and_aligned() {
    let scratch = Scratch::new();
    let path = scratch.save("m.tsr", &matrix());
    assert!(load::<Tensor<f32>>(&path).unwrap().as_mut_slice().is_ok());
    let reader = mapped(&path);
    let [mut first, second] = [(); 2].map(|()| reader.get::<Tensor<f32>>("values").unwrap());
    drop(reader);
    save(&path, tensor![0u8]).unwrap();
    assert_eq!(first.as_slice().as_ptr(), second.as_slice().as_ptr());
    assert_eq!(first.as_slice().as_ptr().addr() % 64, 0);
    assert_fails(first.as_mut_slice(), ErrorKind::SharedStorage, "make_unique");
    assert_eq!(first, matrix());
}

#[test]
fn a_shard_or_a_range_of_ids_is_read_alone() {
    let scratch = Scratch::new();
    for (shards, partition) in [(2, Partition::Mod), (3, Partition::Div), (7, Partition::Mod)] {
        let table = Sharded::split(matrix(), shards, partition).unwrap();
        let int8 = Int8Table::quantize(matrix()).unwrap().reshard(shards, partition).unwrap();
        let (plain, packed) =
            (mapped(&scratch.save("a", &table)), mapped(&scratch.save("b", &int8)));
        for shard in 0..shards {
            let options = Load::new().shard(shard);
            assert_eq!(
                options.read::<Tensor<f32>>(&Sequential, &plain).unwrap(),
                table.shards()[shard]
            );
            let alone: Int8Table = options.read(&Sequential, &packed).unwrap();
            assert_eq!(alone.packed().shards(), &int8.packed().shards()[shard..=shard]);
        }
        let options = Load::new().rows(1..4);
        assert_eq!(
            options.read::<Tensor<f32>>(&Sequential, &plain).unwrap(),
            matrix().slice_rows(1..4).unwrap()
        );
        let rows = options.read::<Int8Table>(&Sequential, &packed).unwrap().dequantize().unwrap();
        assert_eq!(rows, int8.dequantize().unwrap().slice_rows(1..4).unwrap());
        assert_fails(
            Load::new().shard(9).read::<Stored>(&Sequential, &plain),
            ErrorKind::OutOfRange,
            "shard 9",
        );
    }
}

#[test]
fn every_backend_writes_and_reads_the_same_bytes() {
    let (scratch, tensor) = (Scratch::new(), large());
    let (path, bytes) = (scratch.path("large.tsr"), to_bytes(&tensor).unwrap());
    on_every_backend(|backend| {
        quick().run(backend, &path, &tensor).unwrap();
        assert!(std::fs::read(&path).unwrap() == bytes);
        assert!(Load::new().run::<RaggedTensor<u32>>(backend, &path).unwrap() == tensor);
    });
    assert_uses_threads(|backend| drop(Load::new().run::<Stored>(backend, &path).unwrap()));
    for rows in [0..0, 1..149_999, 87_000..88_000, 131_071..131_072, 150_000..150_000] {
        let part: RaggedTensor<u32> =
            Load::new().rows(rows.clone()).run(&Sequential, &path).unwrap();
        assert!(part == rows_of(&tensor, rows));
    }
}

#[test]
fn a_wrong_request_names_the_path_and_the_cause() {
    let scratch = Scratch::new();
    let (one, all) = (scratch.save("ids.tsr", &ids()), scratch.write("all.tsr", every_kind_file()));
    let run = |options: Load, path| options.run::<Stored>(&Sequential, path);
    assert_fails(
        load::<RaggedTensor<f32>>(&one),
        ErrorKind::Type,
        "ids.tsr: load: the elements are i32, not f32",
    );
    assert_fails(load::<Tensor<i32>>(&one), ErrorKind::Type, "it is ragged, not dense");
    assert_fails(run(Load::new().rows(2..6), &one), ErrorKind::OutOfRange, "rows 2..6");
    assert_fails(run(Load::new(), &all), ErrorKind::InvalidArgument, "`ids`, `nested`, `flags`");
    assert_fails(run(Load::new().name("id"), &all), ErrorKind::Missing, "the file has `ids`");
    assert_fails(
        load::<Stored>(scratch.path("absent")),
        ErrorKind::Io,
        "absent: load: cannot open",
    );
}

#[test]
fn a_conversion_rounds_floats_and_changes_nothing_else() {
    let convert = |tensor: &dyn Saveable, dtype| {
        let reader = Reader::from_vec(to_bytes(tensor).unwrap()).unwrap();
        Load::new().dtype(dtype).read::<AnyTensor>(&Sequential, &reader)
    };
    assert_same_bits(
        convert(&vec![0.1f64, f64::INFINITY], DType::F32).unwrap().as_slice().unwrap(),
        &[0.1f32, f32::INFINITY],
    );
    assert_eq!(convert(&vec![-128.0f32, 127.0], DType::I8).unwrap(), tensor![-128i8, 127].into());
    assert_eq!(convert(&vec![0, 1], DType::Bool).unwrap(), tensor![false, true].into());
    let misfits: [(&dyn Saveable, DType, &str); 8] = [
        (&tensor![[1, 2], [256, 300]], DType::U8, "256 (row 1) does not fit in u8"),
        (&vec![-1i64], DType::U64, "-1"),
        (&vec![u64::MAX], DType::F64, "18446744073709551615"),
        (&vec![9_223_372_036_854_775_808.0f64], DType::I64, "9.223372036854776e18"),
        (&vec![1.5f32], DType::I32, "1.5"),
        (&vec![f32::NAN], DType::I32, "NaN"),
        (&vec![1e5f32], DType::F16, "100000.0"),
        (&vec![2], DType::Bool, "2"),
    ];
    for (tensor, dtype, message) in misfits {
        assert_fails(convert(tensor, dtype), ErrorKind::OutOfRange, message);
    }
}

#[test]
fn public_types_are_send_and_sync() {
    fn check<T: Send + Sync>() {}
    check::<(Reader, Writer<'_>, Batches<'_, Stored>, Load, Save)>();
    check::<(Entry, Stored, Kind, Format, Nulls)>();
    check::<(Open, Fill, LoadRecords, Records)>();
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_range_of_rows_is_that_of_the_nested_lists(
        lists in prop::collection::vec(prop::collection::vec(prop::collection::vec(any::<i16>(), 0..4), 0..4), 0..8),
        ends in any::<[prop::sample::Index; 2]>(),
    ) {
        let build = |lists: &[Vec<Vec<i16>>]| {
            let splits = |lengths: Vec<usize>| Vec::from_iter((0..=lengths.len()).map(|n| lengths[..n].iter().sum::<usize>() as i64));
            let levels = [lists.iter().map(Vec::len).collect(), lists.concat().iter().map(Vec::len).collect()];
            RaggedTensor::from_nested_row_splits(lists.concat().concat(), levels.map(splits)).unwrap()
        };
        let mut ends = ends.map(|end| end.index(lists.len() + 1));
        ends.sort();
        let (whole, rows) = (build(&lists), ends[0]..ends[1]);
        let reader = Reader::from_vec(to_bytes(&whole).unwrap()).unwrap();
        let part: RaggedTensor<i16> = Load::new().rows(rows.clone()).read(&Sequential, &reader).unwrap();
        prop_assert_eq!(&part, &build(&lists[rows.clone()]));
        prop_assert_eq!(part, rows_of(&whole, rows));
    }
}

#[test]
fn a_view_above_the_rank_limit_is_not_saved() {
    let (scratch, deep) =
        (Scratch::new(), [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[7]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]);
    let (path, message) = (scratch.path("deep.tsr"), "rank 33 is above the limit of 32");
    assert_fails(to_bytes(deep.as_view()), ErrorKind::Shape, message);
    assert_fails(save(&path, deep.as_view()), ErrorKind::Shape, message);
    assert!(!path.exists());
}
