//! Saved vocabularies and optimizers, which every release must take up. The files are never written again.

use tensor_ops::*;
use tensor_serde::{Reader, Save, Writer, to_bytes};

const VOCABULARIES: &[u8] = include_bytes!("../golden/v1-vocabularies.tsr");
const OPTIMIZERS: &[u8] = include_bytes!("../golden/v1-optimizers.tsr");
/// The steps that each optimizer had taken when it was saved.
const SAVED_AT: u64 = 2;

fn file_of(fill: impl FnOnce(&mut Writer) -> Result<()>) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new.tsr");
    let mut writer = Save::new().sync(false).create(&Sequential, &path)?;
    fill(&mut writer)?;
    writer.finish()?;
    Ok(std::fs::read(path).unwrap())
}

fn open(bytes: &[u8], tensors: usize) -> Result<Reader> {
    let reader = Reader::from_vec(bytes.into())?;
    assert_eq!(reader.columns().len(), tensors);
    reader.verify(&Sequential).map(|()| reader)
}

#[test]
fn saved_vocabularies_give_the_same_ids_to_known_and_unknown_keys() -> Result<()> {
    let written = file_of(|writer| {
        let mut words = VocabularyBuilder::new();
        words.count(["", "café", "to", "be", "to", "be", "be"])?;
        writer.add("words", words.build()?.keys()?)?;
        writer.add("codes", Vocabulary::new([u64::MAX, 17, 0])?.keys()?)
    })?;
    assert!(written == VOCABULARIES);

    let saved = open(VOCABULARIES, 2)?;
    let words = Vocabulary::new(saved.get::<StringTensor>("words")?)?.oov_buckets(1000);
    assert_eq!(words.lookup(["be", "to", "", "café", "or"])?, [0, 1, 2, 3, 419]);
    let codes = Vocabulary::new(saved.get::<Tensor<u64>>("codes")?)?.oov_buckets(1000).max_len(10);
    assert_eq!(codes.lookup([u64::MAX, 17, 0, 5])?, [0, 1, 2, 981]);
    Ok(())
}

/// Takes the steps up to number `last`. The rows are wider than a vector, and row 1 is in no even step.
fn train<T: Float>(
    table: &mut Tensor<T>,
    optimizer: &mut Optimizer<GradientOf<T>>,
    last: u64,
) -> Result<()> {
    (optimizer.steps() + 1..=last).try_for_each(|step| {
        let (ids, rows) = ([2, 0, 2, step % 2], Initializer::uniform(-1.0, 1.0).seed(step));
        let rows = rows.run::<f32>(&Sequential, [4, 10])?;
        optimizer.step_lookup(&Sequential, table, &EmbeddingLookup::new(), ids, rows)
    })
}

/// Calls `$check!(name, type, options)` for each optimizer in the file.
macro_rules! each_optimizer {
    ($check:ident) => {
        [
            $check!("sgd", f32, Sgd::new(0.1)),
            $check!("adagrad", f32, Adagrad::new(0.1).initial_accumulator(0.25)),
            $check!("rowwise", f32, RowwiseAdagrad::new(0.1)),
            $check!("adam", f32, Adam::new(0.1)),
            $check!("adam_f64", f64, Adam::new(0.1).betas(0.5, 0.75)),
            $check!("adagrad_f16", f16, Adagrad::new(0.1)),
            $check!("sgd_bf16", bf16, Sgd::new(0.1).seed(7)),
        ]
    };
}

#[test]
fn the_same_steps_give_the_saved_tables_and_states() -> Result<()> {
    let written = file_of(|writer| {
        macro_rules! save {
            ($name:literal, $type:ty, $options:expr) => {{
                let mut table = Initializer::normal(0.0, 1.0).run::<$type>(&Sequential, [3, 10])?;
                let mut optimizer = $options.state_for(&table)?;
                train(&mut table, &mut optimizer, SAVED_AT)?;
                writer.add(concat!($name, ".table"), &table)?;
                writer.add($name, optimizer.state())?;
                writer.add(concat!($name, ".steps"), [optimizer.steps()])
            }};
        }
        each_optimizer!(save).into_iter().collect()
    })?;
    assert!(written == OPTIMIZERS);
    Ok(())
}

/// The tables of half precision also pin the draws of the rounding.
#[test]
fn saved_optimizers_go_on_to_the_same_bits_in_every_release() -> Result<()> {
    let saved = open(OPTIMIZERS, 21)?;
    macro_rules! resume {
        ($name:literal, $type:ty, $options:expr) => {{
            let mut table: Tensor<$type> = saved.get(concat!($name, ".table"))?;
            let steps = saved.get::<Tensor<u64>>(concat!($name, ".steps"))?[[0]];
            let mut optimizer = $options.resume(&table, saved.get($name)?, steps)?;
            train(&mut table, &mut optimizer, SAVED_AT + 3)?;
            let bytes = [to_bytes(&table)?, to_bytes(optimizer.state())?].concat();
            bytes.iter().fold(0u32, |all, &byte| all.wrapping_mul(31).wrapping_add(byte.into()))
        }};
    }
    let pinned = [839543562, 2768174181, 1870375896, 4208909418, 1828059789, 1129535107, 113935476];
    assert_eq!(each_optimizer!(resume), pinned);
    Ok(())
}
