//! A table folder holds one whole checkpoint, and loads on any number of shards.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use tensor_serde::*;

use crate::samples::*;

const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/v1-folder");
const PARTITIONS: [Partition; 2] = [Partition::Mod, Partition::Div];

fn files(folder: impl AsRef<Path>) -> Vec<String> {
    let files = std::fs::read_dir(folder).unwrap();
    let mut names =
        Vec::from_iter(files.map(|file| file.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn golden_tensors() -> Vec<(&'static str, Stored)> {
    let thirds = Sharded::split([1i64, 2, 3, 4], 3, Partition::Mod).unwrap();
    [every_kind(), vec![("thirds", thirds.into()), ("words", tensor_of(["a", "bc"]).into())]]
        .concat()
}

fn save_golden(path: &Path) {
    let all = golden_tensors();
    let all = Vec::from_iter(all.iter().map(|(name, tensor)| (*name, tensor as &dyn Saveable)));
    quick().metadata("step", "12").run_folder(&Sequential, path, &all).unwrap();
}

/// Saves a table that is `value` throughout, and the value beside it.
fn save_filled(path: &Path, value: u32, shards: usize) -> Result<()> {
    let table = Sharded::split(Tensor::full([3000, 8], value)?, shards, Partition::Mod)?;
    quick().run_folder(&Sequential, path, &[("table", &table), ("value", &[value])])
}

/// The value of what [`save_filled`] saved, all of which must be of one save.
fn filling(reader: &Reader) -> u32 {
    let value = reader.get::<Tensor<u32>>("value").unwrap()[[0]];
    let table: Sharded<u32> = reader.get("table").unwrap();
    assert!(table.shards().iter().flatten().all(|&own| own == value));
    value
}

#[test]
fn version_1_folders_are_read_and_mapped() {
    for reader in [Reader::open(GOLDEN).unwrap(), mapped(GOLDEN.as_ref())] {
        reader.verify(&Sequential).unwrap();
        assert_eq!(Vec::from_iter(reader.metadata().clone()), [("step".into(), "12".into())]);
        assert_eq!(reader.columns().len(), golden_tensors().len());
        for (name, tensor) in golden_tensors() {
            assert_eq!(reader.get::<Stored>(name).unwrap(), tensor);
        }
        let rows: Tensor<f32> =
            Load::new().name("mod").rows(1..4).read(&Sequential, &reader).unwrap();
        assert_eq!(rows, matrix().slice_rows(1..4).unwrap());
    }
}

#[test]
fn the_same_tensors_give_the_same_folder() {
    let scratch = Scratch::new();
    let path = scratch.path("new/folder");
    save_golden(&path);
    assert_eq!(files(&path), files(GOLDEN));
    for name in files(GOLDEN) {
        let read = |folder: &Path| std::fs::read(folder.join(&name)).unwrap();
        assert_eq!(read(&path), read(GOLDEN.as_ref()), "{name}");
    }
}

#[test]
fn a_table_loads_on_any_shards_whole_or_one_at_a_time() {
    let scratch = Scratch::new();
    let (path, cpu) = (scratch.path("tables"), &Sequential);
    let plain = Tensor::from_fn([11, 2], |n| n as f32).unwrap();
    let layouts = [1, 2, 3, 4, 13].into_iter().flat_map(|n| PARTITIONS.map(|how| (n, how)));
    for (old, old_partition) in layouts.clone() {
        let sharded = Sharded::split(&plain, old, old_partition).unwrap();
        let int8 = Int8Table::quantize(&plain).unwrap().reshard(old, old_partition).unwrap();
        let all: [(_, &dyn Saveable); 3] =
            [("plain", &plain), ("sharded", &sharded), ("int8", &int8)];
        quick().run_folder(cpu, &path, &all).unwrap();
        let reader = &Reader::open(&path).unwrap();
        for (shards, how) in layouts.clone() {
            let (due, packed) =
                (sharded.reshard(shards, how).unwrap(), int8.reshard(shards, how).unwrap());
            for load in ["plain", "sharded"].map(|name| Load::new().name(name)) {
                assert_eq!(load.read_resharded(cpu, reader, shards, how).ok(), Some(due.clone()));
                for (shard, rows) in due.shards().iter().enumerate() {
                    let own = load.clone().shard(shard).read_resharded(cpu, reader, shards, how);
                    assert_eq!(own.ok().as_ref(), Some(rows));
                }
            }
            let load = Load::new().name("int8");
            let last: Int8Table =
                load.clone().shard(shards - 1).read_resharded(cpu, reader, shards, how).unwrap();
            assert_eq!(last.packed().shards(), &packed.packed().shards()[shards - 1..]);
            assert_eq!(load.read_resharded(cpu, reader, shards, how).ok(), Some(packed));
        }
    }
}

#[test]
fn resharding_converts_and_refuses_as_other_reads_do() {
    let reader = &Reader::open(GOLDEN).unwrap();
    let read = |load: Load, shards| {
        load.read_resharded::<Sharded<f64>>(&Sequential, reader, shards, Partition::Div)
    };
    let named = |name| Load::new().name(name);
    let wide = read(named("mod").dtype(DType::F64), 3).unwrap();
    assert_eq!(wide.join().unwrap(), matrix().cast::<f64>().unwrap());
    assert_fails(read(named("mod"), 3), ErrorKind::Type, "f32");
    assert_fails(read(named("int8"), 3), ErrorKind::Type, "Int8Table");
    assert_fails(read(named("ids"), 3), ErrorKind::Type, "not a table");
    assert_fails(read(named("mod"), 0), ErrorKind::InvalidArgument, "at least 1 shard");
    assert_fails(read(named("mod").shard(3), 3), ErrorKind::OutOfRange, "shard 3");
    assert_fails(read(named("mod").rows(1..), 3), ErrorKind::InvalidArgument, "range of rows");
}

#[test]
fn a_save_removes_only_the_previous_one_which_a_reader_goes_on_seeing() {
    let scratch = Scratch::new();
    let path = scratch.0.path();
    scratch.write("save-notes.shard-0", "mine");
    save_filled(path, 1, 3).unwrap();
    let old = Reader::open(path).unwrap();
    save_filled(path, 2, 1).unwrap();
    assert_eq!(files(path), ["save-2.shard-0", "save-notes.shard-0", "tables.manifest"]);
    assert_eq!((filling(&old), filling(&Reader::open(path).unwrap())), (1, 2));
    save_filled(path, 3, 130).unwrap();
    assert_eq!(filling(&Reader::open(path).unwrap()), 3);
}

#[test]
fn a_writer_killed_at_any_time_leaves_a_whole_checkpoint() {
    const CHILD_PATH: &str = "TENSOR_SERDE_TEST_FOLDER";
    if let Some(path) = std::env::var_os(CHILD_PATH) {
        for value in 1.. {
            save_filled(path.as_ref(), value, 1 + value as usize % 4).unwrap();
            println!("saved");
        }
    }
    let scratch = Scratch::new();
    for saves in 1..=8 {
        let mut child = launch(std::env::current_exe().unwrap())
            .args(["a_writer_killed_at_any_time", "--nocapture"])
            .env(CHILD_PATH, scratch.0.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        for done in 1..=saves {
            assert!(lines.any(|line| line.unwrap().ends_with("saved")));
            assert!(filling(&Reader::open(scratch.0.path()).unwrap()) >= done);
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(filling(&Reader::open(scratch.0.path()).unwrap()) >= saves);
    }
    save_filled(scratch.0.path(), 0, 2).unwrap();
    assert_eq!(files(scratch.0.path()).iter().filter(|name| name.starts_with("save-")).count(), 2);
}

#[test]
fn shards_without_a_manifest_are_no_checkpoint() {
    let scratch = Scratch::new();
    save_filled(scratch.0.path(), 1, 2).unwrap();
    std::fs::remove_file(scratch.path("tables.manifest")).unwrap();
    assert_fails(Reader::open(scratch.0.path()), ErrorKind::Missing, "no data file");
    assert!(Reader::open_checkpoint(scratch.0.path()).unwrap().is_none());
}

#[test]
fn a_refused_save_leaves_the_folder_as_it_was() {
    let scratch = Scratch::new();
    let (path, cpu) = (scratch.0.path(), &Sequential);
    save_filled(path, 1, 2).unwrap();
    let before = files(path);
    let of_shards = |shards: &[(&str, &dyn Saveable)]| {
        let writer = quick().create_folder(path)?;
        assert_fails(save_filled(path, 2, 1), ErrorKind::Io, "another save is under way");
        for (shard, &(name, rows)) in shards.iter().enumerate() {
            quick().run_shard(
                cpu,
                path,
                writer.number(),
                shard,
                &[(name, Partition::Mod, rows)],
            )?;
        }
        writer.finish(cpu, 2, &[])
    };
    assert_fails(of_shards(&[("a", &[1])]), ErrorKind::Io, "save-2.shard-1");
    assert_fails(of_shards(&[("a", &[1]), ("b", &[2])]), ErrorKind::InvalidArgument, "but shard 0");
    assert_fails(of_shards(&[("a", &[1]), ("a", &[2, 3])]), ErrorKind::Corrupt, "has 2 such rows");
    assert_fails(of_shards(&[("a", &[1]), ("a", &[2u8])]), ErrorKind::Corrupt, "u8");
    assert_fails(of_shards(&[("a", &ids())]), ErrorKind::Type, "not ragged");

    let table = Sharded::split([1, 2], 2, Partition::Mod).unwrap();
    let twice = save_folder(path, &[("a", &table), ("a", &[1])]);
    assert_fails(twice, ErrorKind::InvalidArgument, "named `a`");
    let with = |options: Save| options.run_folder(cpu, path, &[("a", &table)]);
    assert_fails(with(quick().overwrite(false)), ErrorKind::Io, "overwriting is switched off");
    assert_fails(with(quick().metadata("tables.save", "1")), ErrorKind::InvalidArgument, "kept");
    assert_eq!((files(path), filling(&Reader::open(path).unwrap())), (before, 1));
}

#[test]
fn a_missing_foreign_or_damaged_shard_is_named() {
    let (ours, theirs) = (Scratch::new(), Scratch::new());
    save_filled(ours.0.path(), 1, 2).unwrap();
    save_filled(theirs.0.path(), 2, 2).unwrap();
    let (name, open) = ("save-1.shard-1", || Reader::open(ours.0.path()));
    let mut bytes = std::fs::read(ours.path(name)).unwrap();
    bytes[100] ^= 1;
    ours.write(name, bytes);
    assert_fails(open().unwrap().verify(&Sequential), ErrorKind::Corrupt, name);
    std::fs::copy(theirs.path(name), ours.path(name)).unwrap();
    assert_fails(open(), ErrorKind::Corrupt, "not the file that was saved");
    std::fs::remove_file(ours.path(name)).unwrap();
    assert_fails(Reader::open_checkpoint(ours.0.path()), ErrorKind::Io, name);
}

#[test]
fn a_manifest_that_does_not_fit_its_shards_is_refused() {
    let scratch = Scratch::new();
    save_filled(scratch.0.path(), 1, 2).unwrap();
    let manifest = scratch.path("tables.manifest");
    let metadata = Reader::open(&manifest).unwrap().metadata().clone();
    for (key, value, kind) in [
        ("version", "2", ErrorKind::Unsupported),
        ("save", "../1", ErrorKind::Corrupt),
        ("checksums", "", ErrorKind::Corrupt),
        ("rows", "3001", ErrorKind::Corrupt),
        ("rows", "18446744073709551615", ErrorKind::Corrupt),
        ("rows", "3000 1", ErrorKind::Corrupt),
        ("shards", "0", ErrorKind::Corrupt),
        ("shards", "3", ErrorKind::Corrupt),
    ] {
        let same = metadata.iter().fold(quick(), |save, (key, value)| save.metadata(key, value));
        same.metadata(format!("tables.{key}"), value).run(&Sequential, &manifest, [1]).unwrap();
        assert_fails(Reader::open(scratch.0.path()), kind, "");
    }
}

#[cfg(feature = "cli")]
#[test]
fn tensorfile_lists_and_verifies_a_folder() {
    let run = |verb| {
        let output =
            launch(env!("CARGO_BIN_EXE_tensorfile")).args([verb, GOLDEN]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert!(run("inspect").contains("  step = \"12\"\nmod: sharded f32 [5, 3] in 2 Mod shards\n"));
    assert!(run("verify").ends_with("9 tensors)\n"));
}
