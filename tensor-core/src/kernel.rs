//! What the kernels of the sibling crates are built from. Not part of the API: anything here may
//! change in any release, which is why the siblings pin each other's exact version.
//!
//! This module only re-exports, and the crate itself never imports from it. There is one mechanism
//! for each job:
//!
//! | Job | Where |
//! |---|---|
//! | Allocate | [`Buffer`], and [`lists`] for a `Vec` |
//! | Split work over a backend | [`work`], and [`Grid`] by rows and columns |
//! | Read and check ids or indices of any type | [`Indices`] |
//! | Group by key | [`Buckets`], [`Groups`] |
//! | Read the rows of a table | [`RowFormat`], [`RowCodec`] |
//! | Write the rows of a table | [`TableMut`] |
//! | Find rows by id, and copy them | [`RowList`] |
//! | See a view as a matrix | [`Rows`], [`RowsMut`], [`Packed`] |
//! | Move rows and strided data | [`copy`], [`copy_view`] |
//! | Write an output from start to end | [`Spool`], [`RunWriter`] |
//! | Draw from a seed | [`SplitMix64`] |
//! | Choose vector instructions, and prefetch | [`simd`] |

pub use crate::base::divisor::Divisor;
pub use crate::base::error::{ensure, operation};
pub use crate::base::random::SplitMix64;
pub use crate::base::shape::{
    AroundAxis, Shape, broadcast_shapes, check_count, check_rank, element_count, join_shapes,
    resolve_axis, resolve_position, resolve_rows, resolve_shape, unravel,
};
pub use crate::dense::argument::{MaybeDense, Nested};
pub use crate::dense::construct::{range_len, range_value};
pub use crate::dense::display::{ELIDED_ABOVE, shown_positions, survives_as_text};
pub use crate::element::bits::{Bits, Word, as_bytes, as_bytes_mut, as_words};
pub use crate::element::convert::cast;
pub use crate::element::number::{Arithmetic, Real};
pub use crate::element::same_type::{same_type, same_type_mut};
pub use crate::exec::grid::{Cell, Grid, SplitColumns};
pub use crate::exec::work;
pub use crate::index::buckets::Buckets;
pub use crate::index::group::Groups;
pub use crate::index::indices::{INDEX_BLOCK, IndexBlock, IndexWords, Indices};
pub use crate::index::marks::{WORD, compress, for_each_mark, list_marks, marks};
pub use crate::memory::buffer::Buffer;
pub use crate::memory::cache_sizes::{CacheSizes, cache_sizes};
pub use crate::memory::row_list::{RowList, Traffic, Vectors};
pub use crate::memory::rows::{ByColumns, Rows, RowsMut};
pub use crate::memory::runs::RunWriter;
pub use crate::memory::spool::{Spool, spool, spool_items};
pub use crate::memory::take::{take_elements, take_rows};
pub use crate::memory::{copy, lists, simd};
pub use crate::table::{
    Int4Codec, Int8Codec, Locator, Pages, PlainCodec, RowCodec, RowFormat, RowListMut, TableMut,
    encode_rows,
};
pub use crate::view::{Contiguous, Packed, PackedIndices, Steps, copy_view, stepped};
