//! A bitonic sorting network over registers.
//!
//! Key `i` is in register `i % R`, lane `i / R`. Most steps compare near neighbours, and so whole
//! registers, with no shuffle. One transposition at the end puts the keys in memory order.

use fearless_simd::{Avx2, Simd};

use super::avx2::{Vector, lanes};
use crate::rank::order::Key;

/// Twice as many registers would spill so much that another partition is as quick.
const MOST_REGISTERS: usize = 16;

/// The most keys that [`sort`] takes.
pub(super) const fn longest<K>() -> usize {
    MOST_REGISTERS * lanes::<K>()
}

/// Sorts `keys`, which fill at least a vector, into `out` or else in place.
pub(super) fn sort<K: Key>(avx2: Avx2, keys: &mut [K], out: Option<&mut [K]>) {
    match keys.len().div_ceil(lanes::<K>()) {
        ..=4 if const { lanes::<K>() <= 4 } => sort_in::<K, 4>(avx2, keys, out),
        ..=8 => sort_in::<K, 8>(avx2, keys, out),
        _ => sort_in::<K, MOST_REGISTERS>(avx2, keys, out),
    }
}

/// `R` is at least the number of lanes.
#[inline(never)]
fn sort_in<K: Key, const R: usize>(avx2: Avx2, keys: &mut [K], out: Option<&mut [K]>) {
    avx2.vectorize(
        #[inline(always)]
        move || {
            let (lanes, padding) = (lanes::<K>(), Vector::splat(avx2, K::LAST));
            let mut registers = [padding; R];
            for (n, register) in registers.iter_mut().enumerate() {
                // Past the end, the last vector is read again, and what was seen before is padding.
                let start = (n * lanes).min(keys.len() - lanes);
                *register =
                    Vector::load(avx2, &keys[start..]).replace_first(padding, n * lanes - start);
            }
            // A merge compares each half with the other reversed, and then at halving distances.
            macro_rules! steps {
                ($($size:literal: $($distance:literal)*;)*) => {$(
                    if const { $size <= R * self::lanes::<K>() } {
                        compare(&mut registers, $size - 1);
                        $(compare(&mut registers, $distance);)*
                    }
                )*};
            }
            steps! { 2:; 4: 1; 8: 2 1; 16: 4 2 1; 32: 8 4 2 1; 64: 16 8 4 2 1; 128: 32 16 8 4 2 1; }

            exchange(&mut registers, 1);
            exchange(&mut registers, 2);
            if const { self::lanes::<K>() > 4 } {
                exchange(&mut registers, 4);
            }
            let mut sorted = [[K::LAST; 8]; R];
            let sorted = sorted.as_flattened_mut();
            for (n, register) in registers.into_iter().enumerate() {
                register.store(&mut sorted[n % lanes * R + n / lanes * lanes..]);
            }
            let out = out.unwrap_or(keys);
            out.copy_from_slice(&sorted[..out.len()]);
        },
    );
}

/// Orders each key `i` with key `i ^ flip`.
#[inline(always)]
fn compare<K: Key, const R: usize>(registers: &mut [Vector<K>; R], flip: usize) {
    let (across, within) = (flip % R, flip / R);
    for n in 0..R {
        let partner = n ^ across;
        if partner < n {
            continue;
        }
        let (low, high) = registers[n].order(registers[partner].swap_lanes(within));
        // Of two lanes, the one that has the highest flipped bit set holds the later key.
        let later = (within + 1).next_power_of_two() / 2;
        registers[partner] = high.blend(low, later).swap_lanes(within);
        registers[n] = low.blend(high, later);
    }
}

/// Swaps `bit` of each key's register number with that bit of its lane number.
#[inline(always)]
fn exchange<K: Key, const R: usize>(registers: &mut [Vector<K>; R], bit: usize) {
    for n in 0..R {
        if n & bit == 0 {
            let (a, b) = (registers[n], registers[n | bit]);
            registers[n] = a.blend(b.swap_lanes(bit), bit);
            registers[n | bit] = a.swap_lanes(bit).blend(b, bit);
        }
    }
}
