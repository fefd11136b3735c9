//! Lines of a label and words, as bags of ids.

#[path = "lines.rs"]
mod lines;

use std::error::Error;
use std::path::Path;

use tensor_ops::{
    Backend, RaggedStrings, RaggedTensor, StringTensor, Tensor, Vocabulary, not_equal, s,
    split_whitespace, unique,
};

use super::recipe::mix;

/// The rows that pairs of neighbouring words are hashed to.
const BUCKETS: usize = 500_000;

pub struct Lines {
    labels: StringTensor,
    words: RaggedStrings,
}

impl Lines {
    pub fn read(backend: &dyn Backend, path: &Path) -> Result<Self, Box<dyn Error>> {
        let tokens = split_whitespace(lines::read(backend, path)?)?;
        let tokens = tokens.mask_rows(not_equal(tokens.row_lengths(), 0)?)?;
        if tokens.nrows() == 0 {
            return Err(format!("{} has only blank lines", path.display()).into());
        }
        let labels = tokens.slice(s![.., ..1])?.into_ragged()?.flat_values().clone();
        Ok(Self { labels, words: tokens.slice(s![.., 1..])?.into_ragged()? })
    }
}

/// The labels and words of the training lines, in order of first appearance.
pub struct Dictionary {
    pub labels: Vocabulary<str>,
    pub words: Vocabulary<str>,
}

impl Dictionary {
    pub fn new(lines: &Lines) -> tensor_ops::Result<Self> {
        let (labels, words) = (unique(&lines.labels)?.values, unique(&lines.words)?.values);
        Ok(Self { labels: Vocabulary::new(labels)?, words: Vocabulary::new(words)? })
    }

    /// How many ids a bag may hold.
    pub fn id_count(&self) -> usize {
        self.words.len() + BUCKETS
    }

    /// Each line's known words and then their pairs, and its label, or -1 for an unknown one.
    pub fn encode(&self, lines: &Lines) -> tensor_ops::Result<(RaggedTensor<i64>, Tensor<i64>)> {
        let bucket = |[a, b]: &[i64; 2]| (mix((a << 32 | b) as u64) % BUCKETS as u64) as i64;
        let bag = |ids: &[i64]| {
            let known = Vec::from_iter(ids.iter().copied().filter(|&id| id >= 0));
            let pairs = known.array_windows().map(|pair| self.words.len() as i64 + bucket(pair));
            Vec::from_iter(known.iter().copied().chain(pairs))
        };
        let bags = self.words.lookup(&lines.words)?.rows().map(bag).collect();
        Ok((bags, self.labels.lookup(&lines.labels)?))
    }
}
