//! Positions and ranges along an axis, with Python's meaning.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use crate::base::error::{ErrorKind, Result, ensure};
use crate::base::shape::Position;

/// What to take from one axis. Write a list of them with [`s!`](crate::s).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Selector {
    /// One position, which removes the axis. A negative one counts from the end.
    At(isize),
    /// Python's `start:stop:step`. The ends are clamped to the axis.
    Range {
        /// The first position, or `None` for the end that the step leaves from.
        start: Option<isize>,
        /// The position to stop before, or `None` to go all the way.
        stop: Option<isize>,
        /// The distance between positions. Negative goes backwards, and zero is an error.
        step: isize,
    },
}

/// Lists what to take from each leading axis: a position, or a range with an optional `;step`.
///
/// It means what Python means: negative numbers count from the end, ranges are clamped, and with a
/// negative step the range runs from its start *down* to its stop (ndarray reads that differently).
///
/// | Python | Here |
/// |---|---|
/// | `x[1, -1]` | `s![1, -1]` |
/// | `x[:, 1:-1]` | `s![.., 1..-1]` |
/// | `x[::-1]` | `s![..;-1]` |
/// | `x[3:0:-2]` | `s![3..0;-2]` |
///
/// ```
/// use tensor_core::{s, tensor};
///
/// let x = tensor![[1, 2, 3], [4, 5, 6]];
/// assert_eq!(x.slice(s![-1, ..;-2])?, tensor![6, 4]);
/// # Ok::<(), tensor_core::Error>(())
/// ```
#[macro_export]
macro_rules! s {
    (@one $selector:expr) => { $crate::Selector::from($selector) };
    (@one $range:expr; $step:expr) => { $crate::kernel::stepped($range, $step) };
    ($($selector:expr $(; $step:expr)?),* $(,)?) => {{
        #[allow(clippy::reversed_empty_ranges)]
        let selectors: [$crate::Selector; _] = [$($crate::s!(@one $selector $(; $step)?)),*];
        selectors
    }};
}

/// A range type, so that a step on a position does not compile.
pub trait Steppable: Into<Selector> {}

impl<P: Position> Steppable for Range<P> {}
impl<P: Position> Steppable for RangeFrom<P> {}
impl<P: Position> Steppable for RangeTo<P> {}
impl Steppable for RangeFull {}

/// `range;step` in [`s!`](crate::s).
pub fn stepped(range: impl Steppable, step: impl Position) -> Selector {
    match range.into() {
        Selector::Range { start, stop, .. } => {
            Selector::Range { start, stop, step: step.saturate() }
        }
        position => position,
    }
}

impl<P: Position> From<P> for Selector {
    fn from(position: P) -> Self {
        Self::At(position.saturate())
    }
}

impl<P: Position> From<Range<P>> for Selector {
    fn from(Range { start, end }: Range<P>) -> Self {
        Self::Range { start: Some(start.saturate()), stop: Some(end.saturate()), step: 1 }
    }
}

impl<P: Position> From<RangeFrom<P>> for Selector {
    fn from(range: RangeFrom<P>) -> Self {
        Self::Range { start: Some(range.start.saturate()), stop: None, step: 1 }
    }
}

impl<P: Position> From<RangeTo<P>> for Selector {
    fn from(range: RangeTo<P>) -> Self {
        Self::Range { start: None, stop: Some(range.end.saturate()), step: 1 }
    }
}

impl From<RangeFull> for Selector {
    fn from(_: RangeFull) -> Self {
        Self::Range { start: None, stop: None, step: 1 }
    }
}

/// The positions that a range picks from an axis: `count` of them, `step` apart, from `first`.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Steps {
    /// Zero if there are no positions.
    pub first: usize,
    pub count: usize,
    pub step: isize,
}

impl Steps {
    /// Resolves `start:stop:step` against an axis of `len`, as Python's `slice.indices` does.
    #[inline]
    pub fn new(start: Option<isize>, stop: Option<isize>, step: isize, len: usize) -> Result<Self> {
        ensure(step != 0, ErrorKind::InvalidArgument, || "a range's step cannot be 0".into())?;
        Ok(Self::with_valid_step(start, stop, step, len))
    }

    /// [`new`](Self::new) for a step that is not 0.
    #[inline(always)]
    pub fn with_valid_step(
        start: Option<isize>,
        stop: Option<isize>,
        step: isize,
        len: usize,
    ) -> Self {
        let len = len as isize;
        let (low, high) = if step > 0 { (0, len) } else { (-1, len - 1) };
        let clamp = |end: isize| if end < 0 { end + len } else { end }.max(low).min(high);
        let (from, to) = if step > 0 { (low, high) } else { (high, low) };
        let (start, stop) = (start.map_or(from, clamp), stop.map_or(to, clamp));
        let distance = ((stop - start) * step.signum()).max(0) as usize;
        let count = if step == 1 { distance } else { distance.div_ceil(step.unsigned_abs()) };
        Self { first: if count == 0 { 0 } else { start as usize }, count, step }
    }

    /// Position `n`, for `n` below `count`.
    #[inline(always)]
    pub fn position(self, n: usize) -> usize {
        self.first.wrapping_add_signed(n as isize * self.step)
    }
}
