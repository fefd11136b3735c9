//! The likeliest tokens of one row.
//!
//! A token's weight is `e^((logit - peak) / temperature)`. A few quick passes over the weights find about
//! how many tokens make up the share that is wanted, and only those are selected and sorted.

use fearless_simd::{f32x8, f64x4, prelude::*};
use tensor_core::kernel::copy::cast_values;
use tensor_core::kernel::{Real, SplitMix64, cast, same_type};
use tensor_core::{Element, Error, ErrorKind, Float, Result, vectorize};

use super::lines::fraction;
use super::wheel::Wheel;
use crate::crew::Crew;
use crate::room::Room;
use crate::segments::exp::exponentials;
use crate::stream::BLOCK;
use crate::top_k::TopK;

/// Sorting one token takes about as long as a pass over this many weights.
const WEIGHTS_PER_SORTED: usize = 256;
/// A row this short is sorted whole.
const SHORT: usize = 64;
/// More than rounding can move a weight or a sum of them by, as a fraction.
const SLACK: f64 = 2e-5;
/// Where only sums matter, smaller exponents count as this one, which is quicker to compute with.
const FLOOR: f64 = -80.0;
/// A search that has not narrowed the count down by then is among equal weights.
const MOST_PASSES: usize = 10;

/// Which tokens are kept.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rule {
    pub(super) p: f64,
    pub(super) temperature: f64,
    pub(super) k: Option<usize>,
}

/// The logits of row `number`, and who works on them.
#[derive(Clone, Copy)]
pub(super) struct Row<'a, T> {
    pub(super) crew: Crew<'a>,
    pub(super) logits: &'a [T],
    pub(super) number: usize,
}

/// The tokens that are kept, likeliest first, with their weights and the sum of those.
pub(super) struct Kept<'a, W> {
    pub(super) tokens: &'a [i64],
    pub(super) weights: &'a [W],
    pub(super) mass: f64,
}

/// A task's rule and working memory.
pub(super) struct Decoder<T: Float> {
    rule: Rule,
    weights: Room<T::Wide>,
    logits: Room<T>,
    tokens: Room<i64>,
    sums: Room<f64>,
}

impl<T: Float> Decoder<T> {
    pub(super) fn new(rule: Rule) -> Self {
        let (weights, logits, tokens, sums) = Default::default();
        Self { rule, weights, logits, tokens, sums }
    }

    pub(super) fn keep(&mut self, row: Row<'_, T>) -> Result<Kept<'_, T::Wide>> {
        let (len, Rule { p, k, .. }) = (row.logits.len(), self.rule);
        if k.is_some() || len <= SHORT || p == 1.0 {
            return self.keep_among(row, k.unwrap_or(len).min(len), None);
        }
        self.weigh_all(row)?;
        let (total, _) = mass_from(self.weights.take(len)?, 0.0);
        self.keep_of_weighed(row, total)
    }

    /// Draws one of the tokens that are kept.
    pub(super) fn sample(&mut self, row: Row<'_, T>, mut draws: SplitMix64) -> Result<i64> {
        let (Rule { p, k, .. }, mut guess) = (self.rule, None);
        let kept = if k.is_some() {
            self.keep(row)?
        } else {
            // A draw from all tokens stands if it is one that is kept, which is usually plain to see.
            self.weigh_all(row)?;
            let weights = &*self.weights.take(row.logits.len())?;
            let wheel = Wheel::new(row.crew, weights, None, &mut self.sums)?;
            let (token, total) = (wheel.spin(draws.next()), wheel.total());
            let own: f64 = cast(weights[token]);
            let is_early = || mass_from(weights, own * (1.0 - SLACK)).0 - own < (p - SLACK) * total;
            if row.logits[token] > T::MAX_IDENTITY && (p == 1.0 || is_early()) {
                return Ok(token as i64);
            }
            guess = Some(token as i64);
            self.keep_of_weighed(row, total)?
        };
        if let Some(token) = guess.filter(|token| kept.tokens.contains(token)) {
            return Ok(token);
        }
        let (at, _) = shortest_reaching(kept.weights, fraction(draws.next()) * kept.mass);
        Ok(kept.tokens[at - 1])
    }

    fn weigh_all(&mut self, row: Row<'_, T>) -> Result<()> {
        let (peak, weights) =
            (row.best(&mut [T::default()], &mut [0])?, self.weights.take(row.logits.len())?);
        let temperature = self.rule.temperature;
        row.crew.fill(weights, 3 * size_of::<T::Wide>(), &|start, out| {
            weigh(&row.logits[start..], peak, [temperature, FLOOR], out);
        });
        Ok(())
    }

    fn keep_of_weighed(&mut self, row: Row<'_, T>, total: f64) -> Result<Kept<'_, T::Wide>> {
        let count = enough(self.weights.take(row.logits.len())?, self.rule.p, total);
        self.keep_among(row, count, Some(total))
    }

    /// Cuts the best `count` down to their share of `total`, or else of their own sum.
    fn keep_among(
        &mut self,
        row: Row<'_, T>,
        count: usize,
        total: Option<f64>,
    ) -> Result<Kept<'_, T::Wide>> {
        let (logits, tokens) = (self.logits.take(count)?, self.tokens.take(count)?);
        let peak = row.best(logits, tokens)?;
        let weights =
            self.weights.take(logits.partition_point(|&logit| logit > T::MAX_IDENTITY))?;
        weigh(logits, peak, [self.rule.temperature, f64::NEG_INFINITY], weights);
        let total = total.unwrap_or_else(|| shortest_reaching(weights, f64::INFINITY).1);
        let target = if self.rule.p == 1.0 { f64::INFINITY } else { self.rule.p * total };
        let (len, mass) = shortest_reaching(weights, target);
        Ok(Kept { tokens: &tokens[..len], weights: &weights[..len], mass })
    }
}

impl<T: Float> Row<'_, T> {
    /// Selects the best tokens, and returns the logit of the first once it is known to be finite.
    fn best(self, logits: &mut [T], tokens: &mut [i64]) -> Result<T::Wide> {
        let refusal = |fault| {
            Err(Error::new(ErrorKind::InvalidArgument, format!("row {} {fault}", self.number)))
        };
        if self.logits.is_empty() {
            return refusal("is empty".into());
        }
        TopK::new(logits.len()).run_into(
            self.crew.backend(),
            self.logits,
            &mut *logits,
            &mut *tokens,
        )?;
        match cast::<T, f64>(logits[0]) {
            f64::NEG_INFINITY => refusal("has no logit above -inf".into()),
            peak if peak.is_finite() => Ok(logits[0].to_wide()),
            peak => refusal(format!("has a logit of {peak} at position {}", tokens[0])),
        }
    }
}

/// Sets `out` to the weights of as many `logits`, with no exponent below `floor`.
fn weigh<T: Float>(
    logits: &[T],
    peak: T::Wide,
    [temperature, floor]: [f64; 2],
    out: &mut [T::Wide],
) {
    // The factor is finite and above 0, so that neither the peak nor -infinity gives NaN.
    let factor = temperature.recip().clamp(f32::MIN_POSITIVE.into(), f32::MAX.into());
    let (factor, floor, zero): (T::Wide, T::Wide, T::Wide) = (cast(factor), cast(floor), cast(0.0));
    let mut exponents = [zero; BLOCK / 2];
    for (logits, out) in logits.chunks(exponents.len()).zip(out.chunks_mut(exponents.len())) {
        let exponents = &mut exponents[..out.len()];
        cast_values(&logits[..out.len()], exponents);
        vectorize!(@256 _simd => for exponent in &mut *exponents {
            let exact = (*exponent - peak) * factor;
            *exponent = if exact > floor { exact } else { floor };
        });
        exponentials(exponents, zero, out, logits.as_ptr_range().end.cast());
    }
}

/// The length and the sum of the shortest prefix, of at least one, that reaches `target`, or of all.
fn shortest_reaching<W: Real>(weights: &[W], target: f64) -> (usize, f64) {
    let mut mass = 0.0;
    let last = weights.iter().position(|&weight| {
        mass += cast::<W, f64>(weight);
        mass >= target
    });
    (last.map_or(weights.len(), |last| last + 1), mass)
}

/// A number of the heaviest `weights` that make up `p` of their `total`, and not many more than do.
fn enough<W: Real>(weights: &[W], p: f64, total: f64) -> usize {
    // All weights below this one together are too light to be needed.
    let mut low = (1.0 - p - SLACK) * total / weights.len() as f64;
    if low <= 0.0 {
        return weights.len();
    }
    let (mut high, mut most, mut least) = (1.0, weights.len(), 0);
    for _ in 0..MOST_PASSES {
        if most - least <= (weights.len() / WEIGHTS_PER_SORTED).max(SHORT / 2) {
            break;
        }
        let middle = (low * high).sqrt();
        match mass_from(weights, middle) {
            (mass, count) if mass >= (p + SLACK) * total => (low, most) = (middle, count),
            (_, count) => (high, least) = (middle, count),
        }
    }
    if most == weights.len() { mass_from(weights, low).1 } else { most }
}

/// The sum and the number of the weights that are at least `least`.
fn mass_from<W: Real>(weights: &[W], least: f64) -> (f64, usize) {
    match (same_type(weights), same_type(weights)) {
        (Some(singles), _) => vectorize!(@256 simd => tally::<_, f32x8<_>>(simd, singles, least)),
        (_, doubles) => {
            vectorize!(@256 simd => tally::<_, f64x4<_>>(simd, doubles.unwrap_or(&[]), least))
        }
    }
}

#[inline(always)]
fn tally<S: Simd, V: SimdFloat<S, Element: Element>>(
    simd: S,
    weights: &[V::Element],
    least: f64,
) -> (f64, usize) {
    /// Vectors that are summed side by side, and how often before their rounding errors could show.
    const STEP: [usize; 2] = [4, 128];
    let [zero, one, least] =
        [V::splat(simd, cast(0.0)), V::splat(simd, cast(1.0)), V::splat(simd, cast(least))];
    let (whole, rest) = weights.split_at(weights.len() - weights.len() % (STEP[0] * V::LEN));
    let (mut mass, mut count) = (0.0, 0.0);
    for block in whole.chunks(STEP[0] * STEP[1] * V::LEN) {
        let (mut sums, mut counts) = ([zero; STEP[0]], [zero; STEP[0]]);
        for step in block.chunks_exact(STEP[0] * V::LEN) {
            for n in 0..STEP[0] {
                let weights = V::from_slice(simd, &step[n * V::LEN..][..V::LEN]);
                sums[n] += weights.simd_ge(least).select(weights, zero);
                counts[n] += weights.simd_ge(least).select(one, zero);
            }
        }
        let (sums, counts) = (
            sums[0] + sums[1] + (sums[2] + sums[3]),
            counts[0] + counts[1] + (counts[2] + counts[3]),
        );
        for (&sum, &own) in sums.as_slice().iter().zip(counts.as_slice()) {
            (mass, count) = (mass + cast::<_, f64>(sum), count + cast::<_, f64>(own));
        }
    }
    for &weight in rest {
        let counts = f64::from(weight >= least.as_slice()[0]);
        (mass, count) = (mass + counts * cast::<_, f64>(weight), count + counts);
    }
    (mass, count as usize)
}
