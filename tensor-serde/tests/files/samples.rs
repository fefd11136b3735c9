//! Tensors and scratch files that the tests share.

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use tensor_serde::*;

pub fn ids() -> RaggedTensor<i32> {
    RaggedTensor::from_row_splits(vec![1, 2, 3, 4, 5, 6, 7], vec![0, 2, 5, 6, 6, 7]).unwrap()
}

/// Two ragged dimensions, and pairs inside them.
pub fn nested() -> RaggedTensor<f32> {
    let pairs = tensor![[0.5, -1.0], [2.0, 3.25], [1e-3, 7.0]];
    RaggedTensor::from_nested_row_splits(pairs, [vec![0, 2, 2, 3], vec![0, 2, 2, 3]]).unwrap()
}

pub fn matrix() -> Tensor<f32> {
    Tensor::from_fn([5, 3], |n| n as f32 / 4.0 - 1.0).unwrap()
}

/// One of each kind, and a scalar.
pub fn every_kind() -> Vec<(&'static str, Stored)> {
    let sharded = |partition| Sharded::split(matrix(), 2, partition).unwrap().into();
    let int8 = Int8Table::quantize(matrix()).unwrap().reshard(2, Partition::Div).unwrap();
    vec![
        ("ids", Stored::Ragged(ids().into())),
        ("nested", Stored::Ragged(nested().into())),
        ("flags", Stored::Dense(tensor![true, false, true].into())),
        ("scalar", Stored::Dense(Tensor::scalar(f16::from_f32(1.5)).into())),
        ("mod", Stored::Sharded(sharded(Partition::Mod))),
        ("div", Stored::Sharded(sharded(Partition::Div))),
        ("int8", Stored::Int8(int8)),
    ]
}

pub fn every_kind_file() -> Vec<u8> {
    let scratch = Scratch::new();
    let path = scratch.path("all.tsr");
    let options = quick().metadata("source", "golden").metadata("note", "caf\u{e9}");
    let mut writer = options.create(&Sequential, &path).unwrap();
    every_kind().iter().for_each(|(name, tensor)| writer.add(name, tensor).unwrap());
    writer.finish().unwrap();
    std::fs::read(path).unwrap()
}

pub fn quick() -> Save {
    Save::new().sync(false)
}

pub struct Scratch(pub TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    pub fn save(&self, name: &str, tensor: &dyn Saveable) -> PathBuf {
        quick().run(&Sequential, self.path(name), tensor).unwrap();
        self.path(name)
    }
}

/// About 3 MB, so that values and splits both span blocks.
pub fn large() -> RaggedTensor<u32> {
    let mut splits = vec![0];
    (0..150_000).for_each(|row| splits.push(splits[row] + (row * 5 % 7) as i64));
    RaggedTensor::from_row_splits(Vec::from_iter(0..splits[150_000] as u32), splits).unwrap()
}

pub fn rows_of<T: Element>(tensor: &RaggedTensor<T>, rows: Range<usize>) -> RaggedTensor<T> {
    from_bytes(&to_bytes(tensor.view().slice_rows(rows).unwrap()).unwrap()).unwrap()
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, part: &str) {
    let Err(error) = result else { panic!("expected an error with `{part}`") };
    assert!(error.kind() == kind && error.to_string().contains(part), "{error:?}");
}

#[expect(unsafe_code, reason = "mapping is what is tested")]
pub fn mapped(path: &std::path::Path) -> Reader {
    // SAFETY: a test's files are its own, and it only ever replaces those that it maps.
    unsafe { Reader::map(path) }.unwrap()
}

/// A command that starts `program`. Under emulation a child needs the emulator too, which
/// `TENSOR_TEST_RUNNER` then names.
pub fn launch(program: impl Into<OsString>) -> Command {
    let runner = std::env::var("TENSOR_TEST_RUNNER").unwrap_or_default();
    let mut words = runner.split_whitespace().map(OsString::from).chain([program.into()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}

pub fn tensor_of<const N: usize>(strings: [&str; N]) -> StringTensor {
    strings.into_iter().collect()
}

/// The rows as JSON Lines.
#[cfg(feature = "json")]
pub fn text_of(rows: impl Saveable) -> String {
    let mut text = Vec::new();
    write_json_lines(&mut text, rows).unwrap();
    String::from_utf8(text).unwrap()
}
