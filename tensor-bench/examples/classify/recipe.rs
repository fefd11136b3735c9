//! How the two-table models start and are trained. All draws come from one SplitMix64 stream: first the
//! tables' values, and then each epoch's order.

use tensor_ops::{Adagrad, Initializer, Result, Tensor, argsort};

pub const WIDTH: usize = 64;
pub const EPOCHS: usize = 4;
pub const BATCH: usize = 256;

pub fn mix(z: u64) -> u64 {
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

/// For a table that follows `rows` rows of others.
pub fn initializer(rows: usize) -> Initializer {
    Initializer::uniform(-0.125, 0.125).skip(rows * WIDTH)
}

pub fn optimizer() -> Adagrad {
    Adagrad::new(0.1)
}

/// Has `step` learn from each batch of examples, and give its loss. The tables have `rows` rows in all.
pub fn train(
    rows: usize,
    examples: usize,
    mut step: impl FnMut(&[i64]) -> Result<f64>,
) -> Result<()> {
    (1..=EPOCHS).try_for_each(|epoch| train_epoch(rows, examples, epoch, true, &mut step))
}

/// One epoch of [`train`], counted from 1. It prints only if it `reports`.
pub fn train_epoch(
    rows: usize,
    examples: usize,
    epoch: usize,
    reports: bool,
    mut step: impl FnMut(&[i64]) -> Result<f64>,
) -> Result<()> {
    let drawn = rows * WIDTH + (epoch - 1) * examples;
    let draw = |n| mix(((drawn + n + 1) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let order = argsort(Tensor::from_fn([examples], draw)?, 0)?;
    let (mut losses, batches) = (Vec::new(), examples.div_ceil(BATCH));
    for (n, batch) in order.as_slice().chunks(BATCH).enumerate() {
        if reports && n % 1000 == 0 {
            eprintln!("training: epoch {epoch} of {EPOCHS}, batch {} of {batches}", n + 1);
        }
        losses.push(step(batch)?);
    }
    if reports && let Some(first) = losses.first() {
        let mean = losses.iter().sum::<f64>() / losses.len() as f64;
        println!("epoch {epoch}: first loss {first:.6}, mean loss {mean:.6}");
    }
    Ok(())
}
