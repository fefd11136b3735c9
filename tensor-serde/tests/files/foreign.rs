//! What holds for all the other tools' formats.

use tensor_serde::*;

use crate::samples::*;

const TYPED: [&str; 5] = ["a.npz", "a.safetensors", "a.arrow", "a.arrows", "a.parquet"];

#[test]
fn ragged_rows_come_back_whole_in_part_and_in_batches() {
    let scratch = Scratch::new();
    for name in TYPED.into_iter().chain(["a.json", "a.jsonl"]) {
        let mut writer = quick().create(&Sequential, scratch.path(name)).unwrap();
        [0..2, 2..2, 2..5]
            .into_iter()
            .for_each(|rows| writer.append("ids", rows_of(&ids(), rows)).unwrap());
        writer.finish().unwrap();
        // Under another name, so that only the content can tell the format.
        let reader =
            Reader::open(scratch.write("data", std::fs::read(scratch.path(name)).unwrap()))
                .unwrap();
        assert_eq!(Some(reader.format()), Format::from_path(name));
        reader.verify(&Sequential).unwrap();
        let batches = Load::new().rows(1..).batches(&Sequential, &reader, 3).unwrap();
        let batches: Vec<RaggedTensor<i32>> = batches.collect::<Result<_>>().unwrap();
        assert_eq!(batches, [rows_of(&ids(), 1..4), rows_of(&ids(), 4..5)], "{name}");
        for tensor in [ids(), rows_of(&ids(), 0..0), rows_of(&ids(), 3..4)] {
            assert_eq!(
                load::<RaggedTensor<i32>>(scratch.save(name, &tensor)).unwrap(),
                tensor,
                "{name}"
            );
        }
    }
}

#[test]
fn element_types_and_inner_dimensions_are_kept() {
    let scratch = Scratch::new();
    let bits = Reader::from_vec(to_bytes(tensor![[1, 0], [0, 1], [1, 1]]).unwrap()).unwrap();
    for name in TYPED {
        assert_eq!(load::<RaggedTensor<f32>>(scratch.save(name, &nested())).unwrap(), nested());
    }
    for name in TYPED.into_iter().chain(["a.npy"]) {
        for &dtype in DType::ALL {
            let tensor: AnyTensor = Load::new().dtype(dtype).read(&Sequential, &bits).unwrap();
            if dtype == DType::BF16 && name != "a.safetensors" {
                assert_fails(save(scratch.path(name), tensor), ErrorKind::Unsupported, "no bf16");
            } else {
                assert_eq!(
                    load::<AnyTensor>(scratch.save(name, &tensor)).unwrap(),
                    tensor,
                    "{name}"
                );
            }
        }
        let table = Sharded::split(matrix(), 2, Partition::Mod).unwrap();
        let mut joined: Tensor<f32> = load(scratch.save(name, &table)).unwrap();
        assert_eq!(joined.as_mut_slice().unwrap(), matrix().as_slice());
        let int8 = Int8Table::quantize(matrix()).unwrap();
        assert_fails(save(scratch.path(name), int8), ErrorKind::Unsupported, "only .tsr");
    }
}

#[test]
fn more_than_a_chunk_comes_back() {
    let splits = Vec::from_iter((0..=40).map(|row| row * row * 700));
    let tensor =
        RaggedTensor::from_row_splits(Vec::from_iter((0..1_120_000u64).map(|n| n % 97)), splits)
            .unwrap();
    let scratch = Scratch::new();
    for name in TYPED.into_iter().chain(["a.jsonl"]) {
        let reader = Reader::open(scratch.save(name, &tensor)).unwrap();
        let batches = Load::new().batches(&Sequential, &reader, 30).unwrap();
        let batches: Vec<RaggedTensor<u64>> = batches.collect::<Result<_>>().unwrap();
        assert!(batches == [rows_of(&tensor, 0..30), rows_of(&tensor, 30..40)], "{name}");
        let last: RaggedTensor<u64> = Load::new().rows(39..).read(&Sequential, &reader).unwrap();
        assert!(last == rows_of(&tensor, 39..40), "{name}");
    }
}

/// Most of these formats have no checksum, so a flipped bit need not be an error.
#[test]
fn a_cut_is_an_error_and_no_damage_is_a_panic() {
    let scratch = Scratch::new();
    let read =
        |bytes: &[u8]| Load::new().read::<Stored>(&Sequential, &Reader::from_vec(bytes.into())?);
    for name in TYPED.into_iter().chain(["a.json", "a.npy"]) {
        let tensor: Stored = if name == "a.npy" { matrix().into() } else { nested().into() };
        let file = std::fs::read(scratch.save(name, &tensor)).unwrap();
        let readable = (0..file.trim_ascii_end().len()).filter(|&len| read(&file[..len]).is_ok());
        // A stream may end after any message: here the schema, or the one batch.
        assert_eq!(readable.count(), if name == "a.arrows" { 2 } else { 0 }, "{name}");
        for (byte, mask) in (0..file.len()).flat_map(|byte| [(byte, 0x80), (byte, 1 << (byte % 7))])
        {
            let mut flipped = file.clone();
            flipped[byte] ^= mask;
            let _ = read(&flipped);
        }
    }
}
