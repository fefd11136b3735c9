//! Tables as text: CSV, TSV, and numbers between spaces.
//!
//! | File | Job |
//! |---|---|
//! | `cells` | cutting a block of text into rows and cells |
//! | `value` | what a cell holds |
//! | `dialect`, `heading` | the separator, and what precedes the data, from a sample |
//! | `seen`, `survey` | the first pass: each column's type, and where the rows are |
//! | `gather`, `read` | the second pass |

mod cells;
mod dialect;
mod gather;
mod heading;
mod read;
mod seen;
mod survey;
mod value;

pub(super) use read::open;
