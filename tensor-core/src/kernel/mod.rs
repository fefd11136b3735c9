//! What the kernels of the sibling crates are built from. Not part of the API: anything here may
//! change in any release, which is why the siblings pin each other's exact version.
//!
//! There is one mechanism for each job:
//!
//! | Job | Where |
//! |---|---|
//! | Allocate | [`Buffer`] |
//! | Split work over a backend | [`work`] |
//! | Read and check ids or indices of any type | [`Indices`] |
//! | See a view as a matrix | [`Rows`], [`RowsMut`], [`Packed`] |
//! | Move rows and strided data | [`copy`], [`copy_view`] |
//! | Choose vector instructions, and prefetch | [`simd`] |

pub(crate) mod buffer;
mod cache;
pub mod copy;
pub(crate) mod indices;
pub(crate) mod rows;
pub mod simd;
pub(crate) mod tuning;
pub mod work;

pub use buffer::Buffer;
pub use indices::{INDEX_BLOCK, IndexBlock, Indices};
pub use rows::{ByColumns, Rows, RowsMut};

pub use crate::argument::Nested;
pub use crate::construct::{range_len, range_value};
pub use crate::display::{ELIDED_ABOVE, shown_positions, survives_as_text};
pub use crate::element::bits::{Bits, Word, as_bytes, as_bytes_mut, as_words};
pub use crate::element::convert::cast;
pub use crate::element::number::{Arithmetic, Real};
pub use crate::element::same_type::{same_type, same_type_mut};
pub use crate::error::{ensure, operation};
pub use crate::shape::{
    AroundAxis, Shape, broadcast_shapes, check_count, check_rank, element_count, join_shapes,
    resolve_axis, resolve_position, resolve_rows, resolve_shape, unravel,
};
pub use crate::table::{Int8Row, Locator};
pub use crate::view::{Contiguous, Packed, PackedIndices, Steps, copy_view, stepped};
