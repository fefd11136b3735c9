//! Batches of rows of about one length.

use tensor_core::kernel::{
    Buffer, Groups, IndexWords, Indices, PackedIndices, SplitMix64, copy, ensure, lists, operation,
};
use tensor_core::{
    Backend, Error, ErrorKind, Index, Parallel, Result, Tensor, TryAsView, vectorize,
};
use tensor_ragged::{RaggedGather, RaggedTensor};

/// Rows are sorted by counting if that takes at most this many counters for each.
const COUNTERS_PER_ROW: usize = 16;

/// Deals rows to batches by their length, so that each batch stays within a budget of tokens and
/// little of it is padding: fairseq's `batch_by_size`.
///
/// Rows are taken from the shortest to the longest, equal ones in their order, and a batch takes as many
/// as it can. The result lists each batch's rows, ready for
/// [`gather_rows`](crate::RaggedTensor::gather_rows).
///
/// ```
/// use tensor_ops::{BatchByLength, Sequential, ragged};
///
/// let sentences = ragged![[1, 2, 3], [4], [5, 6], [7]];
/// let batches = BatchByLength::new(4).run(&Sequential, sentences.row_lengths())?;
/// assert_eq!(batches, ragged![[1, 3], [2], [0]]);
/// assert_eq!(sentences.gather_rows(&batches[0])?, ragged![[4], [7]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "bucket_by_sequence_length")]
#[must_use]
pub struct BatchByLength {
    tokens: usize,
    max_rows: usize,
    padded: bool,
    seed: Option<u64>,
}

impl BatchByLength {
    /// Batches of at most `tokens` tokens once they are padded to their longest row.
    pub fn new(tokens: usize) -> Self {
        Self { tokens, max_rows: usize::MAX, padded: true, seed: None }
    }

    /// The most rows in a batch.
    pub fn max_rows(self, max_rows: usize) -> Self {
        Self { max_rows, ..self }
    }

    /// With `false`, only the rows' own tokens count, as for batches that stay ragged.
    pub fn padded(self, padded: bool) -> Self {
        Self { padded, ..self }
    }

    /// Shuffles the rows of each length, and then the batches. The order depends only on `seed` and the
    /// lengths, so workers that share both can each take every n-th batch.
    pub fn shuffle(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// The batches for rows of these `lengths`.
    ///
    /// # Errors
    ///
    /// Unless the lengths are a list, if one is negative or above the budget, or `max_rows` is 0.
    pub fn run<I: Index>(
        &self,
        backend: &dyn Backend,
        lengths: impl TryAsView<I>,
    ) -> Result<RaggedTensor<i64>> {
        operation("batch_by_length", || {
            let lengths = lengths.try_as_view()?;
            ensure(lengths.rank() == 1, ErrorKind::Shape, || {
                format!("the lengths have shape {:?}, but must be a list", lengths.shape())
            })?;
            self.deal(backend, PackedIndices::new(backend, &lengths)?.indices())
        })
    }

    fn deal(&self, backend: &dyn Backend, lengths: Indices<'_>) -> Result<RaggedTensor<i64>> {
        ensure(self.max_rows > 0, ErrorKind::InvalidArgument, || {
            "max_rows is 0, but must be at least 1".into()
        })?;
        let bound = self.tokens.saturating_add(1).min(isize::MAX as usize);
        if let Some(row) = lengths.first_outside(backend, bound) {
            let (len, tokens) = (lengths.value(row), self.tokens);
            let message =
                format!("length {len} (of row {row}) is outside the budget of {tokens} tokens");
            return Err(Error::new(ErrorKind::OutOfRange, message));
        }
        let Sorted { mut rows, runs } = Sorted::new(backend, lengths)?;
        let (splits, mut draws) = (self.cut(&runs)?, self.seed.map(SplitMix64::new));
        if let Some(draws) = &mut draws {
            runs.iter().fold(0, |start, &[_, end]| {
                draws.shuffle(&mut rows[start..end]);
                end
            });
        }
        let rows = Tensor::from_buffer(rows, &[lengths.len()])?;
        let batches = RaggedTensor::from_trusted(rows, vec![splits.into()])?;
        let Some(mut draws) = draws else { return Ok(batches) };
        let mut order = lists::collect(0..batches.nrows())?;
        draws.shuffle(&mut order);
        RaggedGather::new().run_rows(backend, &batches, &order)
    }

    /// Where the batches start among the sorted rows, and where the last one ends.
    fn cut(&self, runs: &[[usize; 2]]) -> Result<Vec<i64>> {
        let (mut splits, mut done, mut rows, mut tokens) = (vec![0], 0, 0, 0);
        for &[len, end] in runs {
            while done < end {
                let used = if self.padded { len.saturating_mul(rows) } else { tokens };
                let fit = self.tokens.saturating_sub(used).checked_div(len).unwrap_or(usize::MAX);
                let more = fit.min(self.max_rows - rows).min(end - done);
                (done, rows, tokens) = (done + more, rows + more, tokens + more * len);
                if done < end {
                    lists::push(&mut splits, done as i64)?;
                    (rows, tokens) = (0, 0);
                }
            }
        }
        if rows > 0 {
            lists::push(&mut splits, done as i64)?;
        }
        Ok(splits)
    }
}

/// Rows in order of their length.
struct Sorted {
    rows: Buffer<i64>,
    /// Each distinct length, and where its rows end.
    runs: Vec<[usize; 2]>,
}

impl Sorted {
    /// No length is negative.
    fn new(backend: &dyn Backend, lengths: Indices<'_>) -> Result<Self> {
        match lengths.words() {
            IndexWords::Narrow(words) => Self::of_words(backend, lengths, words),
            IndexWords::Wide(words) => Self::of_words(backend, lengths, words),
        }
    }

    fn of_words<L: Index>(
        backend: &dyn Backend,
        lengths: Indices<'_>,
        words: &[L],
    ) -> Result<Self> {
        let longest = vectorize!(words.iter().fold(L::default(), |most, &len| most.max(len)));
        let (bound, mut rows) = (longest.cast::<usize>() + 1, Buffer::scratch(words.len())?);
        if bound / COUNTERS_PER_ROW > words.len() {
            let Groups { keys, splits, positions } = Groups::new(backend, lengths, bound)?;
            copy::cast_slice(backend, &positions, &mut rows);
            return Ok(Self {
                rows,
                runs: lists::collect(keys.iter().zip(&splits[1..]).map(|(&len, &end)| [len, end]))?,
            });
        }
        let (mut places, mut runs) =
            (lists::filled(0, bound)?, lists::with_capacity(bound.min(words.len()))?);
        words.iter().for_each(|len| places[len.cast::<usize>()] += 1);
        places.iter_mut().enumerate().fold(0, |start, (len, place)| {
            let end = start + std::mem::replace(place, start);
            runs.extend((end > start).then_some([len, end]));
            end
        });
        let out = &mut *rows;
        for (row, len) in (0..).zip(words) {
            let place = &mut places[len.cast::<usize>()];
            (out[*place], *place) = (row, *place + 1);
        }
        Ok(Self { rows, runs })
    }
}

/// The rows of each batch of at most `tokens` padded tokens. [`BatchByLength`] has the options.
///
/// ```
/// # use tensor_ops::{batch_by_length, ragged};
/// assert_eq!(batch_by_length([9, 2, 5, 3], 10)?, ragged![[1, 3], [2], [0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`BatchByLength::run`].
#[expect(clippy::disallowed_methods)]
pub fn batch_by_length<I: Index>(
    lengths: impl TryAsView<I>,
    tokens: usize,
) -> Result<RaggedTensor<i64>> {
    BatchByLength::new(tokens).run(&Parallel::new(), lengths)
}
