//! Parquet files.
//!
//! The `parquet` crate handles the footer, and decodes whatever is out of the ordinary. Pages of
//! numbers and strings are decoded and encoded here, because only that lets all threads work on one row group.
//!
//! | File | Job |
//! |---|---|
//! | `read`, `write` | the file: its footer and its row groups |
//! | `legacy` | lists as early writers described them |
//! | `direct`, `encode` | a column's pages, from and to rows |
//! | `values` | a page's numbers or strings |
//! | `page` | a page's header, checksum and compression |
//! | `levels` | repetition and definition levels, from and to row splits |
//! | `hybrid` | the runs in which levels and dictionary indices are stored |

mod direct;
mod encode;
mod hybrid;
mod legacy;
mod levels;
mod page;
mod read;
mod values;
mod write;

pub(crate) use read::open;
pub(crate) use write::create;
