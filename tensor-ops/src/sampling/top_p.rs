//! Nucleus sampling.

use tensor_core::kernel::work::{self, SCALAR_STEP};
use tensor_core::kernel::{Buffer, cast, ensure, lists, operation};
use tensor_core::{Backend, Element, ErrorKind, Float, Parallel, Result, Tensor};
use tensor_ragged::kernel::splits_of;
use tensor_ragged::{MaybeRagged, RaggedTensor};

use super::lines::{Lines, Streams};
use super::nucleus::{Decoder, Kept, Row, Rule};
use crate::segments::bounds::Bounds;

/// The tokens that [`top_p`] keeps of each row, likeliest first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Nucleus<T: Element> {
    /// Their positions in the row.
    pub indices: RaggedTensor<i64>,
    /// Their probabilities, which add up to 1 in each row.
    pub probabilities: RaggedTensor<T>,
}

/// The likeliest tokens of each row of logits, or a draw from those, without sorting the vocabulary.
///
/// It takes a row's [`top_k`](Self::top_k), and then `softmax(logits / temperature)` over those. Of that
/// it keeps the shortest prefix, of at least one token, whose sum is at least `p`. Of equal logits the
/// lowest position comes first. A logit of -infinity is never kept, and a `p` of 1 keeps all others.
///
/// The logits are a matrix, ragged rows, or a vector, which is one row.
///
/// ```
/// use tensor_ops::{Sequential, TopP, ragged};
///
/// let (nucleus, logits) = (TopP::new(0.9).temperature(0.5).top_k(3), [[0.0, 5.0, 1.0, 5.0]]);
/// assert_eq!(nucleus.run(&Sequential, logits)?.probabilities, ragged![[0.5, 0.5]]);
///
/// let tokens = nucleus.sample(&Sequential, logits, 7)?;
/// assert!(tokens == [1] || tokens == [3]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TopP {
    rule: Rule,
    first_row: u64,
}

impl TopP {
    /// Keeps the share `p` of all tokens' probability, at a temperature of 1.
    pub fn new(p: f64) -> Self {
        Self { rule: Rule { p, temperature: 1.0, k: None }, first_row: 0 }
    }

    /// What the logits are divided by.
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.rule.temperature = temperature;
        self
    }

    /// Leaves out all but the `k` largest logits first. A shorter ragged row keeps all.
    pub fn top_k(mut self, k: usize) -> Self {
        self.rule.k = Some(k);
        self
    }

    /// The number of the first row, with which a part of a batch draws what it would in the whole.
    pub fn first_row(self, first_row: u64) -> Self {
        Self { first_row, ..self }
    }

    /// The tokens that are kept.
    ///
    /// # Errors
    ///
    /// If `p` is outside `0..=1`, the temperature is not above 0, `k` is 0 or longer than dense rows, the
    /// logits do not have rank 1 or 2, or a row is empty, all -infinity, or holds NaN or +infinity.
    pub fn run<T: Float>(
        &self,
        backend: &dyn Backend,
        logits: impl MaybeRagged<T>,
    ) -> Result<Nucleus<T>> {
        operation("top_p", || self.keep(backend, &Lines::new(backend, "logits", logits.form())?))
    }

    /// One token for each row, drawn from those that [`run`](Self::run) keeps by their probabilities. It
    /// is quicker than `run`, and depends only on the row, its number and `seed`, which should differ at
    /// each step.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    #[doc(alias = "categorical")]
    pub fn sample<T: Float>(
        &self,
        backend: &dyn Backend,
        logits: impl MaybeRagged<T>,
        seed: u64,
    ) -> Result<Tensor<i64>> {
        operation("top_p", || {
            let lines = &Lines::new(backend, "logits", logits.form())?;
            let (parts, crew) = lines.share(backend, self.costs::<T>(lines.bounds)?);
            let streams = Streams { seed, first_row: self.first_row };
            Tensor::build(&lines.lead, |out| {
                work::try_run(backend, &parts, out, |rows, out| {
                    let mut decoder = Decoder::new(self.rule);
                    rows.zip(out).try_for_each(|(number, token)| {
                        let row = Row { crew: crew(number), logits: lines.row(number), number };
                        decoder.sample(row, streams.of_row(number)).map(|drawn| *token = drawn)
                    })
                })
            })
        })
    }

    /// Checks the options, and gives the cost of a row and of a logit.
    fn costs<T: Float>(&self, bounds: Bounds<'_>) -> Result<[usize; 2]> {
        let Rule { p, temperature, k } = self.rule;
        ensure((0.0..=1.0).contains(&p), ErrorKind::InvalidArgument, || {
            format!("p is {p}, but must be from 0 to 1")
        })?;
        ensure(temperature > 0.0, ErrorKind::InvalidArgument, || {
            format!("the temperature is {temperature}, but must be above 0")
        })?;
        let Some(k) = k else { return Ok([512 * SCALAR_STEP, 5 * size_of::<T::Wide>()]) };
        ensure(k > 0, ErrorKind::InvalidArgument, || "k is 0, but must be at least 1".into())?;
        if let Bounds::Even { len, .. } = bounds {
            ensure(k <= len, ErrorKind::InvalidArgument, || {
                format!("k is {k}, but a row has only {len} logits")
            })?;
        }
        let usual = k.min(bounds.items() / bounds.count().max(1));
        Ok([(256 + 32 * usual) * SCALAR_STEP, size_of::<T>()])
    }

    fn keep<T: Float>(&self, backend: &dyn Backend, lines: &Lines<'_, T>) -> Result<Nucleus<T>> {
        let (parts, crew) = lines.share(backend, self.costs::<T>(lines.bounds)?);
        let mut lengths = Buffer::<usize>::scratch(lines.count())?;
        let pieces = work::map(backend, parts.cut(&mut *lengths), |(rows, lengths)| {
            let (mut decoder, mut indices, mut shares) =
                (Decoder::new(self.rule), Vec::new(), Vec::new());
            for (number, len) in rows.zip(lengths) {
                let row = Row { crew: crew(number), logits: lines.row(number), number };
                let Kept { tokens, weights, mass } = decoder.keep(row)?;
                lists::reserve(&mut indices, tokens.len())?;
                lists::reserve(&mut shares, tokens.len())?;
                indices.extend_from_slice(tokens);
                let mass: T::Wide = cast(mass);
                shares.extend(weights.iter().map(|&weight| T::from_wide(weight / mass)));
                *len = tokens.len();
            }
            Ok((indices, shares))
        });
        let (indices, shares): (Vec<_>, Vec<_>) = lists::try_collect(pieces)?.into_iter().unzip();
        let splits = splits_of(backend, lengths.len(), &|row| lengths[row])?;
        let indices = RaggedTensor::from_trusted(joined(backend, indices)?, vec![splits.clone()])?;
        Ok(Nucleus {
            indices,
            probabilities: RaggedTensor::from_trusted(joined(backend, shares)?, vec![splits])?,
        })
    }
}

fn joined<T: Element>(backend: &dyn Backend, pieces: Vec<Vec<T>>) -> Result<Tensor<T>> {
    match <[_; 1]>::try_from(pieces) {
        Ok([only]) => Ok(only.into()),
        Err(pieces) => crate::Concat::along(0).run(backend, &pieces),
    }
}

/// The fewest tokens of each row whose probabilities reach `p`. [`TopP`] has the options and the rules.
///
/// ```
/// # use tensor_ops::{ragged, top_p};
/// assert_eq!(top_p([[1.0, 9.0, 8.0, 0.0]], 0.9)?.indices, ragged![[1, 2]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`TopP::run`].
#[doc(alias = "nucleus")]
#[expect(clippy::disallowed_methods)]
pub fn top_p<T: Float>(logits: impl MaybeRagged<T>, p: f64) -> Result<Nucleus<T>> {
    TopP::new(p).run(&Parallel::new(), logits)
}
