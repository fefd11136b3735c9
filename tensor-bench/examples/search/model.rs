//! From text to ragged token ids, and from those to vectors.

use std::path::Path;

use indicatif::ProgressBar;
use tensor_ops::{
    Combiner, DType, EmbeddingBag, L2Normalize, Parallel, Partition, RaggedBuilder, RaggedTensor,
    Sharded, Tensor, release_cached_memory, s,
};
use tensor_serde::Load;
use tokenizers::Tokenizer;

use crate::Result;

/// Lines between updates of the progress bar. More keep the threads busier, and take more memory.
const BATCH: usize = 8192;

pub struct Model {
    tokenizer: Tokenizer,
    table: Sharded<f32>,
}

impl Model {
    /// Reads only the token table from the checkpoint.
    pub fn load(folder: &Path, tensor: &str, shards: usize) -> Result<Self> {
        let path = folder.join("tokenizer.json");
        let mut tokenizer =
            Tokenizer::from_file(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        tokenizer.with_padding(None).with_truncation(None)?;

        let load = Load::new().name(tensor).dtype(DType::F32);
        let table: Tensor<f32> = load.run(&Parallel::new(), folder.join("model.safetensors"))?;
        let (shape, tokens) = (table.shape(), tokenizer.get_vocab_size(true));
        if !matches!(shape, &[rows, _] if rows >= tokens) {
            let problem =
                format!("{tensor} has shape {shape:?}, not a row for each of {tokens} tokens");
            return Err(problem.into());
        }
        let sharded = Sharded::split(&table, shards, Partition::Mod)?;
        // The unsplit table's memory would be kept for reuse, but nothing of its size follows.
        drop(table);
        release_cached_memory();
        Ok(Self { tokenizer, table: sharded })
    }

    /// A row of ids for each text, without special tokens.
    pub fn tokenize(&self, texts: &[&str], progress: &ProgressBar) -> Result<RaggedTensor<u32>> {
        let mut ids = RaggedBuilder::new();
        for batch in texts.chunks(BATCH) {
            for encoding in self.tokenizer.encode_batch_fast(batch.to_vec(), false)? {
                ids.push_row(encoding.get_ids())?;
            }
            progress.inc(batch.len() as u64);
        }
        Ok(ids.finish())
    }

    /// For each row of ids, the mean of their vectors at length 1. An empty row gives zeros.
    pub fn embed(&self, ids: &RaggedTensor<u32>, progress: &ProgressBar) -> Result<Tensor<f32>> {
        let (backend, mean) = (Parallel::new(), EmbeddingBag::new(Combiner::Mean));
        let mut vectors = Tensor::zeros([ids.nrows(), self.table.shape()[1]])?;
        for start in (0..ids.nrows()).step_by(BATCH) {
            let end = ids.nrows().min(start + BATCH);
            let means = mean.run(&backend, &self.table, ids.slice_rows(start..end)?)?;
            L2Normalize::along(1).run_into(&backend, &means, vectors.slice_mut(s![start..end])?)?;
            progress.set_position(end as u64);
        }
        Ok(vectors)
    }
}
