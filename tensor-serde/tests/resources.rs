//! What saving and loading ask of the process: memory, and threads. A program of its own, since it
//! replaces the allocator and watches rayon's global pool.
#![cfg(feature = "cli")]
#![expect(unsafe_code, reason = "an allocator and a mapping are what is tested")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::path::Path;

use tensor_serde::*;

/// Above every buffer of a fixed size, and below all that grows with [`rows`].
const LARGE: usize = 300_000;

thread_local! {
    /// How many more large allocations this thread may make.
    static ALLOWED: Cell<usize> = const { Cell::new(usize::MAX) };
}

struct Rationed;

// SAFETY: it gives the system's memory, or none.
unsafe impl GlobalAlloc for Rationed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= LARGE {
            let Some(left) = ALLOWED.get().checked_sub(1) else { return std::ptr::null_mut() };
            ALLOWED.set(left);
        }
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is the system's.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Rationed = Rationed;

/// Runs `call` with room for no large allocation, then one, and so on until it succeeds. Returns how
/// often it failed.
#[track_caller]
fn starve<T>(mut call: impl FnMut() -> Result<T>) -> (usize, T) {
    (0..)
        .find_map(|allowed| {
            release_cached_memory();
            ALLOWED.set(allowed);
            let outcome = call();
            ALLOWED.set(usize::MAX);
            let fault = outcome.as_ref().err();
            assert!(fault.is_none_or(|error| error.kind() == ErrorKind::OutOfMemory), "{fault:?}");
            Some((allowed, outcome.ok()?))
        })
        .unwrap()
}

/// Many short rows, and one that is large by itself.
fn rows() -> RaggedTensor<i64> {
    let splits = Vec::from_iter((0..=40_000).chain([80_000]));
    RaggedTensor::from_row_splits(Vec::from_iter((0..80_000).map(|n| n * 7 % 5003)), splits)
        .unwrap()
}

fn each_call_fails_or_succeeds(path: &Path, tensor: &Stored) {
    let (save, name) = (Save::new().sync(false), path.display());
    let written = |write: &dyn Fn() -> Result<()>| {
        std::fs::write(path, "old").unwrap();
        starve(|| write().inspect_err(|_| assert_eq!(std::fs::read(path).unwrap(), b"old")));
    };
    written(&|| {
        let mut writer = save.create(&Sequential, path)?;
        writer.append("values", tensor).and_then(|()| writer.finish())
    });
    written(&|| save.run(&Sequential, path, tensor));

    let (failures, loaded) = starve(|| Load::new().run::<Stored>(&Sequential, path));
    assert!(failures > 0 && loaded == *tensor, "{name}");
    starve(|| Load::new().dtype(DType::F64).run::<Stored>(&Sequential, path));
    // SAFETY: nothing writes to the file meanwhile.
    let (_, mapped) =
        starve(|| Load::new().read::<Stored>(&Sequential, &unsafe { Reader::map(path) }?));
    assert!(mapped == *tensor, "{name}");
    starve(|| Load::new().rows(1..).run::<Stored>(&Sequential, path));
    let (_, count) = starve(|| {
        let reader = Reader::open(path)?;
        reader.verify(&Sequential)?;
        let batches = Load::new().batches::<Stored>(&Sequential, &reader, 39_000)?;
        batches.map(|batch| Ok(batch?.nrows())).sum::<Result<usize>>()
    });
    assert_eq!(count, tensor.nrows(), "{name}");
}

/// From a table with nulls, lists and one long string, to each format that holds strings, and back.
fn records_fail_or_succeed(folder: &Path) {
    let rows = (0..40_000).map(|n| format!("{},s{n},[{n}]\n", if n % 3 == 0 { "" } else { "7" }));
    let table = folder.join("a.csv");
    std::fs::write(
        &table,
        format!("n,s,list\n{}1,{},[]", String::from_iter(rows), "x".repeat(LARGE)),
    )
    .unwrap();
    let load = LoadRecords::all().fill(-1).shuffle(1, 1 << 20);
    let read = |path: &Path| starve(|| load.read(&Sequential, &Reader::open(path)?));
    let (failures, records) = read(&table);
    assert!(failures > 0 && records.nrows() == 40_001);
    for extension in ["tsr", "arrow", "parquet", "jsonl"] {
        let path = table.with_extension(extension);
        starve(|| {
            let mut writer = Save::new().sync(false).create(&Sequential, &path)?;
            writer.append_records(&records).and_then(|()| writer.finish())
        });
        assert_eq!(read(&path).1.nrows(), records.nrows());
    }
}

#[test]
fn a_lack_of_memory_is_an_error_and_no_other_thread_is_started() {
    let (folder, ragged) = (tempfile::tempdir().unwrap(), Stored::from(rows()));
    for extension in ["tsr", "npz", "safetensors", "arrow", "arrows", "parquet", "json", "jsonl"] {
        each_call_fails_or_succeeds(&folder.path().join("a").with_extension(extension), &ragged);
    }
    let dense = rows().into_flat_values().reshape([40_000, 2]).unwrap();
    each_call_fails_or_succeeds(&folder.path().join("a.npy"), &dense.clone().into());

    records_fail_or_succeed(folder.path());

    let (save, path) = (Save::new().sync(false), folder.path().join("b.tsr"));
    assert!(starve(|| save.run(&Sequential, &path, dense.transpose([1, 0])?)).0 > 0);
    let shards = Vec::from_iter((0..8000).map(|shard| Tensor::from(vec![shard])));
    let table = Sharded::from_shards(shards, Partition::Mod).unwrap();
    assert!(starve(|| save.run(&Sequential, &path, &table)).0 > 0);

    let lone = rayon::ThreadPoolBuilder::new().num_threads(1).build_global();
    assert!(lone.is_ok(), "a call on `Sequential` started the global pool");
    let (failures, bytes) = starve(|| to_bytes(&ragged));
    assert!(failures > 0 && starve(|| from_bytes::<Stored>(&bytes)).0 > 0);
}
