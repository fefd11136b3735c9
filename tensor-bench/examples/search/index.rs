//! The documents' vectors, and exact search among them.

use indicatif::ProgressBar;
use tensor_ops::{Filter, Hits, Parallel, RaggedTensor, Search, Tensor};

use crate::{Result, model::Model};

pub struct Index {
    vectors: Tensor<f32>,
    /// A blank line would score 0, and so outrank any text with a negative score.
    has_tokens: Vec<bool>,
}

impl Index {
    pub fn build(model: &Model, ids: &RaggedTensor<u32>, progress: &ProgressBar) -> Result<Self> {
        let has_tokens = ids.rows().map(|row| !row.is_empty()).collect();
        Ok(Self { vectors: model.embed(ids, progress)?, has_tokens })
    }

    /// All vectors have length 1, so their inner products are cosines.
    pub fn search(&self, queries: &Tensor<f32>, k: usize) -> Result<Hits> {
        let filter = Filter::new().allow(&self.has_tokens);
        Ok(Search::new(k).run_filtered(&Parallel::new(), &self.vectors, queries, &filter)?)
    }
}
