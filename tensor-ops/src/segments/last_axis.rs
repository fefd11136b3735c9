//! The last axis of dense or ragged values, for operations that drop it.

use tensor_core::kernel::Shape;
use tensor_ragged::kernel::Splits;

use super::bounds::Bounds;

pub(crate) struct LastAxis<'a> {
    pub(crate) bounds: Bounds<'a>,
    /// The flat shape of what is left without it.
    pub(crate) lead: Shape,
    /// The ragged levels of what is left.
    pub(crate) outer: &'a [Splits<'a>],
}

impl<'a> LastAxis<'a> {
    /// Of flat values of `shape`, which is not a scalar's, under `levels`.
    #[inline]
    pub(crate) fn of(shape: &[usize], levels: &'a [Splits<'a>]) -> Self {
        match (shape.split_at(shape.len() - 1), levels) {
            (([], _), [outer @ .., last]) => {
                Self { bounds: Bounds::Ragged(*last), lead: [last.nrows()][..].into(), outer }
            }
            ((lead, len), outer) => Self {
                bounds: Bounds::even(lead.iter().product(), len[0]),
                lead: lead.into(),
                outer,
            },
        }
    }
}
