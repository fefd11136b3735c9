//! A path holds the old file or all of the new one.

use std::io::{self, BufRead, BufReader, Read};
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, Stdio};

use tensor_serde::*;

use crate::samples::*;

/// Set in a copy of this program that a test starts, to the path that the copy writes.
const CHILD_PATH: &str = "TENSOR_SERDE_TEST_PATH";

fn files_in(scratch: &Scratch) -> usize {
    std::fs::read_dir(scratch.0.path()).unwrap().count()
}

#[test]
fn a_writer_killed_part_way_leaves_the_old_file() {
    if let Some(path) = std::env::var_os(CHILD_PATH) {
        let mut writer = Writer::create(path).unwrap();
        writer.append("values", large()).unwrap();
        println!("part-way");
        std::io::stdin().read_exact(&mut [0]).unwrap();
        return writer.finish().unwrap();
    }
    let scratch = Scratch::new();
    let path = scratch.save("ids.tsr", &ids());
    let mut child = launch(std::env::current_exe().unwrap())
        .args(["a_writer_killed_part_way", "--nocapture"])
        .env(CHILD_PATH, &path)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("part-way")));
    child.kill().unwrap();
    assert!(!child.wait().unwrap().success());
    assert_eq!(load::<RaggedTensor<i32>>(&path).unwrap(), ids());
}

/// A limit on file size stands in for a full disk.
#[cfg(unix)]
#[test]
fn a_failed_write_leaves_the_old_file_and_cannot_be_finished() {
    if let Some(path) = std::env::var_os(CHILD_PATH) {
        assert_fails(save(&path, large()), ErrorKind::Io, "cannot write");
        let mut writer = Writer::create(path).unwrap();
        assert_fails(writer.add("a", large()), ErrorKind::Io, "cannot write");
        return assert_fails(
            writer.finish(),
            ErrorKind::InvalidArgument,
            "an earlier write failed",
        );
    }
    let scratch = Scratch::new();
    let path = scratch.save("ids.tsr", &ids());
    let child = Command::new("sh")
        .args([
            "-c",
            r#"trap '' XFSZ; ulimit -f 64; exec $TENSOR_TEST_RUNNER "$0" a_failed_write_leaves"#,
        ])
        .arg(std::env::current_exe().unwrap())
        .env(CHILD_PATH, &path)
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&child.stdout).contains("ok. 1 passed"), "{child:?}");
    assert_eq!((load(&path).ok(), files_in(&scratch)), (Some(ids()), 1));
}

#[test]
fn a_dropped_writer_leaves_no_trace() {
    let scratch = Scratch::new();
    Writer::create(scratch.path("a.tsr")).unwrap().add("ids", ids()).unwrap();
    assert_eq!(files_in(&scratch), 0);
}

#[test]
fn without_overwrite_even_a_file_that_appears_meanwhile_is_kept() {
    let (scratch, options) = (Scratch::new(), quick().overwrite(false));
    let writer = options.create(&Sequential, scratch.path("a.tsr")).unwrap();
    let path = scratch.write("a.tsr", "mine");
    assert_fails(writer.finish(), ErrorKind::Io, "cannot replace");
    assert_fails(options.run(&Sequential, &path, ids()), ErrorKind::Io, "it exists");
    assert_fails(save(scratch.0.path(), ids()), ErrorKind::Io, "not a regular file");
    assert_eq!((std::fs::read(path).unwrap(), files_in(&scratch)), (b"mine".into(), 1));
}

#[cfg(unix)]
#[test]
fn permissions_are_ordinary_or_kept_and_links_are_followed() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let scratch = Scratch::new();
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let path = scratch.save("a.tsr", &matrix());
    assert_eq!(mode(&path), mode(&scratch.write("plain", "")));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
    symlink("a.tsr", scratch.path("link.tsr")).unwrap();
    assert!(scratch.save("link.tsr", &ids()).is_symlink());
    assert_eq!((load(&path).ok(), mode(&path)), (Some(ids()), 0o640));
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_owner_but_not_the_right_to_run_as_that_owner() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

    let scratch = Scratch::new();
    let path = scratch.save("a.tsr", &matrix());
    // Only root can. For anyone else the owner is the same anyway.
    let _ = chown(&path, Some(12), Some(34));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o6750)).unwrap();
    let (old, new) = (path.metadata().unwrap(), scratch.save("a.tsr", &ids()).metadata().unwrap());
    assert_eq!((new.uid(), new.gid(), new.mode() & 0o7777), (old.uid(), old.gid(), 0o750));
}

#[test]
fn a_read_only_file_is_not_replaced() {
    let scratch = Scratch::new();
    let path = scratch.write("a.tsr", "mine");
    let mut permissions = path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(&path, permissions).unwrap();
    assert_fails(save(&path, ids()), ErrorKind::Io, "it is read-only");
    assert_eq!(std::fs::read(path).unwrap(), b"mine");
}

#[test]
fn a_writer_whose_backend_panicked_does_not_replace_the_file() {
    struct Panicking;

    impl Backend for Panicking {
        fn threads(&self) -> NonZeroUsize {
            NonZeroUsize::new(2).unwrap()
        }

        fn run(&self, _: usize, task: &(dyn Fn(usize) + Sync)) {
            task(0);
            panic!("the backend gave up");
        }
    }

    let scratch = Scratch::new();
    let path = scratch.save("ids.tsr", &ids());
    let mut writer = quick().create(&Panicking, &path).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| writer.add("values", vec![0u8; 8 << 20]))).is_err());
    assert_fails(writer.finish(), ErrorKind::InvalidArgument, "an earlier write failed");
    assert_eq!(load::<RaggedTensor<i32>>(&path).unwrap(), ids());
}

#[test]
fn the_systems_reason_can_be_told_from_an_error() {
    let scratch = Scratch::new();
    let missing = load::<Stored>(scratch.path("none.tsr")).unwrap_err();
    assert_eq!((missing.kind(), missing.io_kind()), (ErrorKind::Io, Some(io::ErrorKind::NotFound)));
    assert_eq!(io::Error::from(missing).kind(), io::ErrorKind::NotFound);
    let path = scratch.save("ids.tsr", &ids());
    let taken = Save::new().overwrite(false).run(&Sequential, path, ids()).unwrap_err();
    assert_eq!(taken.io_kind(), Some(io::ErrorKind::AlreadyExists));
}
