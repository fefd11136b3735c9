//! Sorting values without their positions: the keys are sorted, and turned back into values.

use std::sync::atomic::{AtomicBool, Ordering};

use tensor_core::kernel::as_bytes_mut;
use tensor_core::{Backend, Element, Result, vectorize};

use super::keys::{Keys, Ranked};
use crate::crew::Crew;
use crate::rank::order::{Key, Order, Ranking, shares_key};
use crate::rank::quicksort;
use crate::room::Room;
use crate::segments::bounds::Segments;

/// The values of short segments that are turned into keys at once, and stay in the L1 cache.
const BATCH: usize = 2048;

/// Sorts each segment of scalars into `out`, stably.
pub(super) fn sort_segments<T: Element>(
    backend: &dyn Backend,
    x: Segments<'_, T>,
    order: Order,
    out: &mut [T],
) -> Result<()> {
    let cost_each = quicksort::cost_each(x.values.len() / x.count().max(1), size_of::<T>());
    x.share_out(backend, cost_each, out, &|crew, x, mut rest| {
        let mut rooms = <[Room; 2]>::default();
        for x in x.batches(BATCH) {
            let out = rest.split_off_mut(..x.values.len()).expect("the output is as long");
            if const { size_of::<T>() <= 4 } {
                sort_batch::<T, i32>(crew, x, order, &mut rooms, out)?;
            } else {
                sort_batch::<T, i64>(crew, x, order, &mut rooms, out)?;
            }
        }
        Ok(())
    })
}

fn sort_batch<T: Element, K: Key>(
    crew: Crew<'_>,
    x: Segments<'_, T>,
    order: Order,
    [keys, spare]: &mut [Room; 2],
    out: &mut [T],
) -> Result<()> {
    let (ranked, keys) = (Ranked::line(x.values, order), keys.take_as::<K>(out.len())?);
    let blurred = AtomicBool::new(false);
    crew.fill(keys, 2 * size_of::<K>(), &|start, keys| {
        for (keys, start) in keys.chunks_mut(BATCH).zip((start..).step_by(BATCH)) {
            let block = start..start + keys.len();
            ranked.write(0..1, block.clone(), keys, 0);
            if const { T::DTYPE.is_float() } && any_shares_key::<T, K>(&x.values[block]) {
                blurred.store(true, Ordering::Relaxed);
            }
        }
    });
    let spare = match as_bytes_mut(out) {
        Some(bytes) if size_of::<T>() == size_of::<K>() => bytemuck::cast_slice_mut(bytes),
        _ => spare.take_as(keys.len())?,
    };
    let places = (0..x.count()).map(|segment| x.offset(segment)..x.offset(segment + 1));
    for place in places.clone() {
        quicksort::sort(crew, &mut keys[place.clone()], &mut spare[place.clone()], place.len());
    }
    let keys = &*keys;
    crew.fill(out, 2 * size_of::<K>(), &|start, out| {
        vectorize!(@256 _simd => {
            let ranking = Ranking::new(order);
            for (value, &key) in out.iter_mut().zip(&keys[start..]) {
                *value = ranking.value(key);
            }
        });
    });
    if const { T::DTYPE.is_float() } && blurred.into_inner() {
        for place in places {
            restore_bits(order, &x.values[place.clone()], &keys[place.clone()], &mut out[place]);
        }
    }
    Ok(())
}

fn any_shares_key<T: Element, K: Key>(values: &[T]) -> bool {
    vectorize!(@256 _simd => {
        let mut any = false;
        for &value in values {
            any |= shares_key::<T, K>(value);
        }
        any
    })
}

/// Overwrites the zeros and the NaNs of `out`, whose `keys` are sorted, with those of `values`.
fn restore_bits<T: Element, K: Key>(order: Order, values: &[T], keys: &[K], out: &mut [T]) {
    let ranking = Ranking::<K>::new(order);
    for shared in [0.0, f32::NAN].map(|value| ranking.key(value.cast::<T>())) {
        let run =
            keys.partition_point(|&key| key < shared)..keys.partition_point(|&key| key <= shared);
        let equals = values.iter().filter(|&&value| ranking.key(value) == shared);
        out[run].iter_mut().zip(equals).for_each(|(slot, &value)| *slot = value);
    }
}
