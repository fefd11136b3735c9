//! Looks up and scans a mapped table that is not in the page cache, and reports what the disk gave.
//! It needs Linux, and GNU `dd` to evict the file.
//!
//! `cargo run --release --example cold_table -- GIGABYTES [FOLDER]`
#![allow(unsafe_code)]

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use rand::{Rng, SeedableRng, rngs::SmallRng};
use tensor_ops::{Initializer, Parallel, Tensor, embedding_lookup, search};
use tensor_serde::Writer;

const WIDTH: usize = 64;
const BATCH_ROWS: usize = 1 << 16;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let gigabytes: f64 =
        arguments.next().ok_or("give the table's size in GB, such as 1")?.parse()?;
    let folder =
        tempfile::tempdir_in(arguments.next().map_or_else(std::env::temp_dir, Into::into))?;
    let path = folder.path().join("table.tsr");

    let batch = Initializer::normal(0.0, 1.0).run::<f32>(&Parallel::new(), [BATCH_ROWS, WIDTH])?;
    let batches = (gigabytes * 1e9 / size_of_val(batch.as_slice()) as f64).ceil().max(1.0) as usize;
    let mut writer = Writer::create(&path)?;
    (0..batches).try_for_each(|_| writer.append("table", &batch))?;
    writer.finish()?;

    let mut random = SmallRng::seed_from_u64(1);
    for count in [2_000, 200_000] {
        let ids = Vec::from_iter((0..count).map(|_| random.random_range(0..batches * BATCH_ROWS)));
        twice(&path, &format!("{count} random rows"), |table| {
            embedding_lookup(table, &ids).map(drop)
        })?;
    }
    twice(&path, "a search of all rows", |table| search(table, [[1.0; WIDTH]], 10).map(drop))
}

/// Times `call` on a table of which nothing is cached, and then again.
fn twice(
    path: &Path,
    name: &str,
    call: impl Fn(&Tensor<f32>) -> tensor_ops::Result<()>,
) -> Result<(), Box<dyn Error>> {
    let evict = [&format!("if={}", path.display()), "iflag=nocache", "count=0", "status=none"];
    Command::new("dd").args(evict).status()?.success().then_some(()).ok_or("dd failed")?;
    // SAFETY: the file is in this program's own folder, and is not written again.
    let table = unsafe { tensor_serde::map(path) }?;
    for state in ["cold", "again"] {
        let (before, start) = (bytes_read()?, Instant::now());
        call(&table)?;
        println!(
            "{name}, {state}: {:.1?}, {:.1} MB from disk",
            start.elapsed(),
            (bytes_read()? - before) / 1e6
        );
    }
    Ok(())
}

fn bytes_read() -> Result<f64, Box<dyn Error>> {
    let counters = std::fs::read_to_string("/proc/self/io")?;
    let line = counters.lines().find_map(|line| line.strip_prefix("read_bytes: "));
    Ok(line.ok_or("this system does not count what is read from disk")?.parse()?)
}
