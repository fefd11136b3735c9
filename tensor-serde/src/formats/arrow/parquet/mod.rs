//! Parquet files.
//!
//! The `parquet` crate handles the footer, and decodes whatever is out of the ordinary. Pages of
//! numbers are decoded and encoded here, because only that lets all threads work on one row group.
//!
//! | File | Job |
//! |---|---|
//! | `read`, `write` | the file: its footer and its row groups |
//! | `direct`, `encode` | a column's pages, from and to rows |
//! | `page` | a page's header, checksum and compression |
//! | `levels` | repetition and definition levels, from and to row splits |
//! | `hybrid` | the runs in which levels and dictionary indices are stored |

mod direct;
mod encode;
mod hybrid;
mod levels;
mod page;
mod read;
mod write;

pub(crate) use read::open;
pub(crate) use write::create;
