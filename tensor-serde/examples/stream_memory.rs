//! Streams a large ragged tensor to a file and back, and reports the peak memory (on Linux).
//!
//! `cargo run --release -p tensor-serde --example stream_memory -- GIGABYTES [FOLDER]`

use std::error::Error;
use std::time::Instant;

use tensor_serde::{Load, Parallel, RaggedTensor, RaggedView, Reader, Save};

const BATCH_ROWS: usize = 1 << 16;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let gigabytes: f64 =
        arguments.next().ok_or("give the file's size in GB, such as 4")?.parse()?;
    let folder =
        tempfile::tempdir_in(arguments.next().map_or_else(std::env::temp_dir, Into::into))?;
    let (backend, path) = (Parallel::new(), folder.path().join("stream.tsr"));

    // Rows of 0 to 32 values.
    let mut splits = vec![0];
    (0..BATCH_ROWS).for_each(|row| splits.push(splits[row] + (row * 7 % 33) as i64));
    let mut values = vec![0u32; splits[BATCH_ROWS] as usize];
    let batch_bytes = size_of_val(&*values) + size_of_val(&*splits);
    let batches = (gigabytes * 1e9 / batch_bytes as f64).ceil() as u32;

    let start = Instant::now();
    let mut writer = Save::new().sync(false).create(&backend, &path)?;
    for batch in 0..batches {
        values.fill(batch);
        writer.append("ids", RaggedView::from_row_splits(&values, &splits)?)?;
    }
    writer.finish()?;
    let (size, rows) = (path.metadata()?.len() as f64 / 1e9, batches as usize * BATCH_ROWS);
    println!("wrote {size:.2} GB, {rows} rows, in {:.1?}; {}", start.elapsed(), peak());

    let (start, reader, mut seen) = (Instant::now(), Reader::open(&path)?, 0);
    for batch in Load::new().batches::<RaggedTensor<u32>>(&backend, &reader, BATCH_ROWS)? {
        let batch = batch?;
        values.fill(seen);
        assert!(batch.row_splits() == splits && batch.flat_values().as_slice() == values);
        seen += 1;
    }
    assert_eq!(seen, batches);
    println!("read and compared them in {:.1?}; {}", start.elapsed(), peak());
    Ok(())
}

/// The most memory that the process has had resident.
fn peak() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    match line.and_then(|kibibytes| kibibytes.trim().parse::<f64>().ok()) {
        Some(kibibytes) => format!("peak memory so far {:.1} MB", kibibytes * 1024.0 / 1e6),
        None => "this system does not report peak memory".into(),
    }
}
