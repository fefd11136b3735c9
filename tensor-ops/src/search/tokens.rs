//! The loop of MaxSim: each query token's largest product with some tokens of a document.
//!
//! Query tokens lie across the lanes of a vector, so documents are read where they are and no maximum
//! crosses lanes. Each product is one chain of multiply-adds, whatever it is computed next to.

use fearless_simd::{f32x16, f64x8, prelude::*};
use tensor_core::kernel::simd::{LINE, prefetch_far};
use tensor_core::kernel::{Buffer, Real, Rows, cast, same_type, same_type_mut};
use tensor_core::{Element, Result, vectorize};

/// Document tokens that are multiplied at once. Their sums fill AVX2's registers.
pub(super) const GROUP: usize = 6;
/// Fewer than this would leave the multipliers waiting for each other.
const SMALL_GROUP: usize = 4;

/// Query tokens in panels of one cache line: for each panel, for each column, its tokens' values.
pub(super) struct Panels<W> {
    values: Buffer<W>,
    /// The tokens, and the zeros that fill the last panel.
    pub(super) lanes: usize,
}

/// Memory to ask for while computing, and the bytes of it that go with one element of a token.
#[derive(Clone, Copy)]
pub(super) struct Upcoming {
    pub(super) address: *const u8,
    pub(super) element_size: usize,
}

impl<W: Real> Panels<W> {
    const LANES: usize = LINE / size_of::<W>();

    pub(super) fn new<Q: Element>(tokens: Rows<'_, Q>) -> Result<Self> {
        let lanes = tokens.count().next_multiple_of(Self::LANES);
        let mut values = Buffer::zeroed(lanes.saturating_mul(tokens.width()))?;
        for (n, token) in tokens.iter().enumerate() {
            let panel = &mut values[n / Self::LANES * Self::LANES * token.len()..];
            for (column, &value) in panel.chunks_exact_mut(Self::LANES).zip(token) {
                column[n % Self::LANES] = cast(value);
            }
        }
        Ok(Self { values, lanes })
    }

    /// Raises each lane's maximum by its products with `tokens`. NaN propagates.
    pub(super) fn raise(&self, tokens: Rows<'_, W>, upcoming: Upcoming, maxima: &mut [W]) {
        macro_rules! by {
            ($kernel:ident) => {
                if let (Some(panels), Some(tokens), Some(maxima)) =
                    (same_type(&self.values), tokens.same_type(), same_type_mut(maxima))
                {
                    return $kernel(panels, tokens, upcoming, maxima);
                }
            };
        }
        by!(raise_singles);
        by!(raise_doubles);
    }
}

fn raise_singles(panels: &[f32], tokens: Rows<'_, f32>, upcoming: Upcoming, maxima: &mut [f32]) {
    vectorize!(simd => raise::<_, f32x16<_>>(simd, panels, tokens, upcoming, maxima));
}

fn raise_doubles(panels: &[f64], tokens: Rows<'_, f64>, upcoming: Upcoming, maxima: &mut [f64]) {
    vectorize!(simd => raise::<_, f64x8<_>>(simd, panels, tokens, upcoming, maxima));
}

#[inline(always)]
fn raise<S: Simd, V: SimdFloat<S, Element: Element>>(
    simd: S,
    panels: &[V::Element],
    tokens: Rows<'_, V::Element>,
    Upcoming { address, element_size }: Upcoming,
    maxima: &mut [V::Element],
) {
    let (width, count, mut done) = (tokens.width(), maxima.len() / V::LEN, 0);
    // Requests are spread evenly over the time that all panels take.
    let pace = (GROUP * element_size).div_ceil(count.max(1));
    while done < tokens.count() {
        let left = tokens.count() - done;
        let is_small = left <= 2 * SMALL_GROUP && left.div_ceil(2) * 2 != GROUP;
        let mut upcoming = address.wrapping_add(done * width * element_size);
        let rest = tokens.range(done..tokens.count());
        for (n, maxima) in maxima.chunks_exact_mut(V::LEN).enumerate() {
            let (panel, best) = (&panels[n * V::LEN * width..], V::from_slice(simd, maxima));
            let best = match is_small {
                true => raised::<S, V, SMALL_GROUP>(simd, panel, rest, (upcoming, pace), best),
                false => raised::<S, V, GROUP>(simd, panel, rest, (upcoming, pace), best),
            };
            best.store_slice(maxima);
            upcoming = upcoming.wrapping_add(pace * width);
        }
        done += if is_small { SMALL_GROUP } else { GROUP };
    }
}

/// For one panel and the first `N` tokens. If there are fewer, the last one counts several times.
#[inline(always)]
fn raised<S: Simd, V: SimdFloat<S, Element: Element>, const N: usize>(
    simd: S,
    panel: &[V::Element],
    tokens: Rows<'_, V::Element>,
    (mut upcoming, pace): (*const u8, usize),
    mut best: V,
) -> V {
    let (width, mut rows) = (tokens.width(), [&[][..]; N]);
    for (n, row) in rows.iter_mut().enumerate() {
        *row = &tokens.row(n.min(tokens.count() - 1))[..width];
    }
    let mut sums = [V::splat(simd, cast(0.0)); N];
    for (column, queries) in (0..width).zip(panel[..width * V::LEN].chunks_exact(V::LEN)) {
        prefetch_far(upcoming);
        upcoming = upcoming.wrapping_add(pace);
        let queries = V::from_slice(simd, queries);
        for (sum, row) in sums.iter_mut().zip(rows) {
            *sum = queries.mul_add(V::splat(simd, row[column]), *sum);
        }
    }
    let mut unordered = best.is_nan();
    for sum in sums {
        (best, unordered) = (best.max(sum), unordered | sum.is_nan());
    }
    unordered.select(V::splat(simd, cast(f32::NAN)), best)
}
