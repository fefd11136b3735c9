//! One column's rows in the making.

use tensor_core::kernel::{Buffer, lists};
use tensor_core::{AnyTensor, DType, Result, Sequential, Tensor};

use crate::data::{Array, Decoded};
use crate::formats::source::Pick;
use crate::io::corrupt;

const WORD: usize = size_of::<u64>();
/// The size of a vector.
const SHORT: usize = 32;
pub const CHANGED: &str = "the file changed while it was being read";

pub struct Builder {
    pub pick: Pick,
    /// What numbers are gathered as: bools, or a type of 64 bits.
    pub wide: DType,
    /// The bits of each number, and how many numbers or strings there are so far.
    words: Buffer<u8>,
    leaves: usize,
    /// The bytes of the strings, and where each ends.
    text: Vec<u8>,
    ends: Vec<i64>,
    levels: Vec<Vec<i64>>,
    nulls: Vec<usize>,
}

impl Builder {
    /// With room for `most` numbers.
    pub fn new(pick: Pick, wide: DType, most: usize) -> Result<Self> {
        Ok(Self {
            pick,
            wide,
            words: Buffer::scratch(if pick.is_text { 0 } else { most.saturating_mul(WORD) })?,
            leaves: 0,
            text: Vec::new(),
            ends: if pick.is_text { vec![0] } else { Vec::new() },
            levels: vec![vec![0]; pick.depth],
            nulls: Vec::new(),
        })
    }

    /// Adds a number, given as the bits of the wide type.
    #[inline(always)]
    pub fn word(&mut self, word: u64) -> Result<()> {
        let slot = self.words.as_chunks_mut().0.get_mut(self.leaves);
        *slot.ok_or_else(|| corrupt(CHANGED))? = word.to_ne_bytes();
        self.leaves += 1;
        Ok(())
    }

    /// Lends the room for numbers to `fill`, which says how many it has added.
    #[inline(always)]
    pub fn words(&mut self, fill: impl FnOnce(&mut [[u8; WORD]]) -> usize) {
        self.leaves += fill(&mut self.words.as_chunks_mut().0[self.leaves..]);
    }

    /// Makes room for this many strings and bytes.
    pub fn reserve(&mut self, strings: usize, bytes: usize) -> Result<()> {
        lists::reserve(&mut self.ends, strings).and(lists::reserve(&mut self.text, bytes + SHORT))
    }

    #[inline(always)]
    pub fn string(&mut self, bytes: &[u8]) -> Result<()> {
        self.string_in(bytes, bytes.len())
    }

    /// Adds the first `len` of `bytes`. A short string is copied with what follows it, as one vector.
    #[inline(always)]
    pub fn string_in(&mut self, bytes: &[u8], len: usize) -> Result<()> {
        lists::reserve(&mut self.text, len.max(SHORT))?;
        let end = self.text.len() + len;
        match bytes.first_chunk::<SHORT>() {
            Some(vector) if len <= SHORT => self.text.extend_from_slice(vector),
            _ => self.text.extend_from_slice(&bytes[..len]),
        }
        self.text.truncate(end);
        self.leaves += 1;
        lists::push(&mut self.ends, end as i64)
    }

    /// Ends a list that lies inside `depth` others.
    #[inline]
    pub fn close(&mut self, depth: usize) -> Result<()> {
        let end = self.levels.get(depth + 1).map_or(self.leaves, |below| below.len() - 1);
        lists::push(&mut self.levels[depth], end as i64)
    }

    /// Adds a null that lies inside `depth` lists.
    #[inline]
    pub fn null(&mut self, depth: usize) -> Result<()> {
        if depth < self.pick.depth {
            return self.close(depth);
        }
        lists::push(&mut self.nulls, self.leaves)?;
        if self.pick.is_text { self.string(b"") } else { self.word(0) }
    }

    /// The rows in the picked type. An error counts them from `first_row`.
    pub fn finish(mut self, first_row: usize) -> Result<Decoded> {
        let Self { pick: Pick { is_text, dtype, .. }, leaves, .. } = self;
        self.words.truncate(leaves * WORD);
        let values = match self.wide {
            _ if is_text => Tensor::from(self.text).into(),
            DType::Bool => Tensor::from_fn([leaves], |n| self.words[n * WORD] != 0)?.into(),
            wide => AnyTensor::from_bytes(
                Tensor::from_buffer(self.words, &[leaves * WORD])?,
                wide,
                [leaves],
            )?,
        };
        let levels = self.levels.into_iter().chain(is_text.then_some(self.ends));
        let array = Array { values, levels: levels.map(Tensor::from).collect() };
        Ok(Decoded {
            array: array.convert(&Sequential, dtype, first_row)?,
            is_text,
            nulls: self.nulls,
        })
    }
}
