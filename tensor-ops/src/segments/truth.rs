//! Whether any or all of a segment's flags are set.

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Buffer, as_bytes, copy};
use tensor_core::{Backend, Result};

use super::bounds::Segments;
use super::fold::{Fold, Reducer};

/// A row of up to this many flags is tested as one word, with no branch on its length.
const WORD: usize = size_of::<u128>();

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Truth {
    Any,
    All,
}

impl Truth {
    /// The same reduction on flags as bytes, of whose results all but 0 are true.
    pub(crate) fn fold(self) -> Fold<u8> {
        if self == Self::Any { Fold::max() } else { Fold::min() }
    }

    /// For the first `len` of `onward`. It stops at the first flag that decides.
    #[inline]
    fn of_row(self, onward: &[u8], len: usize) -> bool {
        let deciding = self == Self::Any;
        let decided = match onward.first_chunk() {
            Some(&word) if len <= WORD => {
                let undecided = u128::from_le_bytes([u8::from(!deciding); WORD]);
                (u128::from_le_bytes(word) ^ undecided).trailing_zeros() < 8 * len as u32
            }
            _ => memchr::memchr(deciding.into(), &onward[..len]).is_some(),
        };
        decided == deciding
    }
}

impl Reducer<bool> for Truth {
    fn name(&self) -> &'static str {
        if *self == Self::Any { "any" } else { "all" }
    }

    fn reduce(&self, backend: &dyn Backend, x: Segments<'_, bool>, out: &mut [bool]) -> Result<()> {
        let (bytes, bounds) = (as_bytes(x.values), x.bounds);
        if x.width != 1 {
            let mut totals = Buffer::scratch(out.len())?;
            self.fold().reduce(backend, x.with_values(bytes), &mut totals)?;
            copy::cast_slice(backend, &totals, out);
            return Ok(());
        }
        let cost_before = |row: usize| bounds.start(row) / 2 + row * 2 * SCALAR_STEP;
        work::run(backend, &Parts::by_cost(backend, out.len(), cost_before), out, |rows, out| {
            let mut start = bounds.start(rows.start);
            for (slot, row) in out.iter_mut().zip(rows) {
                let end = bounds.start(row + 1);
                (*slot, start) = (self.of_row(&bytes[start..], end - start), end);
            }
        });
        Ok(())
    }
}
